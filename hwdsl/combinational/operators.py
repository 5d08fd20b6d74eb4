"""Operators, by Python's own protocol, and the tests of identity and class."""

from __future__ import annotations

import functools
import operator
import typing
from collections.abc import Callable
from numbers import Integral, Number
from types import UnionType
from typing import Any

from hwdsl.ir import Node, here
from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.lang.aggregates import Aggregate, Product
from hwdsl.lang.bits import Bits, Digital
from hwdsl.lang.enums import Enum
from hwdsl.lang.fixed import REAL_NUMBERS, Fixed
from hwdsl.lang.integers import IntSignal, integer, limits_of, range_of
from hwdsl.lang.netlist import Operand
from hwdsl.lang.protocols import HoldsValue
from hwdsl.lang.value import Leaf, Value, is_constant, lift

from .aliases import Storage
from .choice import UNBOUND, Choice
from .heap import ATOMS
from .iteration import gathered
from .models import in_python
from .origin import is_users_function
from .runtime import MODELS, Runtime, models

_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor".split()
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_FUNCTIONS = {name: getattr(operator, f"__{name}__") for name in (*_ARITHMETIC, *_MIRRORED)}
_DIVISIONS = ("truediv", "floordiv", "mod")


def _is_number(runtime: Runtime, value: object) -> bool:
    """Whether its operators are Python's, NumPy's or ours, and touch nothing else."""
    kind = type(value)
    if kind is int or kind is bool or kind is IntSignal:
        return True
    if issubclass(kind, Leaf):
        return not runtime.users_methods(kind)
    return kind.__module__ == "numpy" and issubclass(kind, Integral)


def binary(runtime: Runtime, name: str, a: object, b: object) -> object:
    if _is_number(runtime, a) and _is_number(runtime, b):
        return _divide(runtime, name, a, b) if name in _DIVISIONS else _FUNCTIONS[name](a, b)
    if type(a) in ATOMS and type(b) in ATOMS:
        return _FUNCTIONS[name](a, b)
    if type(a) is Choice or type(b) is Choice:
        each = runtime.each
        result = each(a, lambda x: each(b, lambda y: binary(runtime, name, x, y)))
        are_lists = all(type(x) is list or (type(x) is Choice and x._are_all(list)) for x in (a, b))
        return new_list(runtime, result) if are_lists and name == "add" else result
    if isinstance(a, HoldsValue) or isinstance(b, HoldsValue):
        a, b = (x._value_now_() if isinstance(x, HoldsValue) else x for x in (a, b))
        return binary(runtime, name, a, b)
    for number, other in ((a, b), (b, a)):
        is_numpy = type(other).__module__ == "numpy" and isinstance(other, Number)
        if isinstance(number, Fixed) and (is_numpy or type(other) in REAL_NUMBERS):
            return _FUNCTIONS[name](a, b)
        is_inexact = isinstance(other, Number) and not isinstance(other, Integral)
        if type(number) is IntSignal and is_inexact and (cases := runtime.cases(a, b)):
            return binary(runtime, name, *cases)
    if name in ("eq", "ne") and (
        _hides_equality(runtime, type(a)) or _hides_equality(runtime, type(b))
    ):
        what = "this compares bits, and would pass over the __eq__ of a field"
        raise KindError(what, "Compare the fields one by one.")
    return _by_methods(runtime, name, a, b)


def _hides_equality(runtime: Runtime, kind: type) -> bool:
    if not issubclass(kind, Aggregate) or "__eq__" in runtime.users_methods(kind):
        return False
    fields = set(kind._types.values())
    return any("__eq__" in runtime.users_methods(T) or _hides_equality(runtime, T) for T in fields)


def new_list(runtime: Runtime, lists: object) -> object:
    """New lists have no other names, so the paths can share one, and do not multiply."""
    return runtime.call(list, gathered(runtime, lists)) if type(lists) is Choice else lists


def _by_methods(runtime: Runtime, name: str, a: object, b: object) -> object:
    A, B = type(a), type(b)
    reflected = f"__{_MIRRORED.get(name) or 'r' + name}__"
    attempts = [(a, f"__{name}__", b), (b, reflected, a)]
    if A is B and name not in _MIRRORED:
        del attempts[1]
    elif A is not B and issubclass(B, A):
        if name in _MIRRORED or runtime.lookup(B, reflected) is not runtime.lookup(A, reflected):
            attempts.reverse()

    def attempt(index: int) -> object:
        if index == len(attempts):
            return _unsupported(runtime, name, a, b)
        owner, method_name, other = attempts[index]
        method = runtime.special(owner, method_name)
        if method is None or _leaves_it_to(
            runtime, owner, method_name, other, attempts[-1 - index][1]
        ):
            return attempt(index + 1)
        return _unless_declined(runtime, method(other), lambda: attempt(index + 1))

    return attempt(0)


def _leaves_it_to(
    runtime: Runtime, owner: object, method: str, other: object, reflected: str
) -> bool:
    """Numbers know nothing of the user's classes, and ours only of one that stands for an int."""
    theirs, declared = runtime.users_methods(type(other)), runtime.lookup(type(owner), method)
    base = getattr(declared, "__objclass__", None)
    if base in (int, bool, float, complex) or (base in ATOMS and method[2:-2] in _MIRRORED):
        return not isinstance(other, (*ATOMS, bytearray))
    is_ours = isinstance(owner, Value | Operand)
    if is_users_function(declared) or not (is_ours or _is_number(runtime, owner)):
        return False
    if isinstance(other, Value):
        return not is_ours or (
            reflected in theirs
            and isinstance(other, Aggregate)
            and method[2:-2] not in ("eq", "ne")
        )
    return is_ours and bool(theirs) and "__index__" not in theirs and not isinstance(other, int)


def _unless_declined(runtime: Runtime, result: object, otherwise: Callable[[], object]) -> object:
    if type(result) is Choice and any(each is NotImplemented for _, each in result._options):
        return result._map_(lambda one: _unless_declined(runtime, one, otherwise))
    return otherwise() if result is NotImplemented else result


def _unsupported(runtime: Runtime, name: str, a: object, b: object) -> object:
    if name in ("eq", "ne"):
        for memory, other in ((a, b), (b, a)):
            if (
                isinstance(memory, Storage)
                and isinstance(other, Storage | list | tuple)
                and a is not b
            ):
                raise KindError("a memory cannot be compared whole", "Compare list(mem).")
        return runtime.registers.are_one(a, b) == (name == "eq")
    kinds = " and ".join(repr(python_type(each).__name__) for each in (a, b))
    what = f"unsupported operand types for {name}: {kinds}"
    if isinstance(a, Value | Operand) or isinstance(b, Value | Operand):
        raise KindError(what)
    raise TypeError(what)


def _divide(runtime: Runtime, name: str, a: object, b: object) -> object:
    is_exact = not isinstance(a, Bits) and not isinstance(b, Bits)
    if isinstance(a, Operand) or isinstance(b, Operand):
        if is_exact and (limits_of(a) or limits_of(b)):
            pass  # NumPy's integers do not raise
        elif runtime.exits.catches(ZeroDivisionError):
            runtime.fault_where(b == 0, ZeroDivisionError("division by zero"))
        elif not is_exact and (depends_on_signal(b) or not b):
            runtime.scope.footprint.may_raise.add(ZeroDivisionError)
        if is_exact and name == "truediv" and (cases := runtime.cases(a, b)):
            if not isinstance(a, Leaf) and not isinstance(b, Leaf):
                return binary(runtime, name, *cases)
    if is_exact and isinstance(b, Operand) and b._netlist:
        divisor: Any = b._integer() if isinstance(b, Leaf) else b
        (low, high), is_zero = range_of(divisor), runtime.truth(divisor == 0)
        if low <= 0 <= high and isinstance(is_zero, Node) and not runtime.scope.reachable(is_zero):

            def by(bounds: tuple[int, int]) -> object:
                return _FUNCTIONS[name](a, integer(runtime.scope, divisor._node, bounds))

            is_positive = low == 0 or (high > 0 and divisor > 0)
            return runtime.branch(is_positive, lambda: by((1, high)), lambda: by((low, -1)))
    return _FUNCTIONS[name](a, b)


def in_place(runtime: Runtime, name: str, a: object, b: object) -> object:
    if type(a) is Choice:
        return a._map_(lambda one: in_place(runtime, name, one, b))
    method = None if type(a) in ATOMS else runtime.special(a, f"__i{name}__")
    if method is None:
        return binary(runtime, name, a, b)
    return _unless_declined(runtime, method(b), lambda: binary(runtime, name, a, b))


def unary(runtime: Runtime, name: str, value: object) -> object:
    if _is_number(runtime, value) and hasattr(value, f"__{name}__"):
        return getattr(value, f"__{name}__")()
    if type(value) is Choice:
        return value._map_(lambda one: unary(runtime, name, one))
    method = runtime.special(value, f"__{name}__")
    if method is None:
        raise TypeError(f"bad operand type for {name}: {type(value).__name__!r}")
    return method()


def compare(runtime: Runtime, name: str, a: object, b: object) -> object:
    if name in _MIRRORED:
        return binary(runtime, name, a, b)
    result = same(runtime, a, b) if name.startswith("is") else contains(runtime, b, a)
    return runtime.negate(result) if "not" in name else result


@models(operator.contains, whole=True)
def contains(runtime: Runtime, container: object, item: object) -> object:
    def within(one: object) -> object:
        if isinstance(one, Product) and type(item) is str:  # as the dict that it may be made from
            return item in one._types
        method = runtime.special(one, "__contains__")
        return runtime.to_bool(method(item) if method else runtime.call(in_python.has, one, item))

    return runtime.each(container, within)


@models(in_python.matches, whole=True)
def _matches(runtime: Runtime, a: object, b: object) -> object:
    original = runtime.registers.copies.original
    if original(a) is original(b) and type(a) is not Choice:
        return True
    if type(a) is Choice or type(b) is Choice:
        return runtime.each(a, lambda x: runtime.each(b, lambda y: _matches(runtime, x, y)))
    return runtime.to_bool(binary(runtime, "eq", a, b))


@models(operator.is_, whole=True)
def same(runtime: Runtime, a: object, b: object) -> object:
    if (a is None or b is None) and (found := runtime.borrowed.get(id(b if a is None else a))):
        raise ControlFlowError(
            "this is None only where an enum holds no member's code",
            "If that is meant, end the function with: return None",
            [here(), found[1]],
        )
    return runtime.each(a, lambda x: runtime.each(b, lambda y: _same(runtime, x, y)))


def _same(runtime: Runtime, a: Any, b: Any) -> object:
    if a is b or a is None or b is None:
        return a is b
    if type(a) is type(b) and isinstance(a, tuple) and len(a) == len(b):
        if all(map(_may_be_equal, a, b)):
            raise KindError("`is` cannot tell tuples apart once paths have merged them", "Use ==.")
    for x, y in ((a, b), (b, a)):
        if type(x) is IntSignal and (x.limits or type(y).__module__ == "numpy"):
            raise KindError("`is` cannot tell NumPy's numbers from Python's here", "Use ==.")
    for x, y in ((a, b), (b, a)):
        is_bool = isinstance(x, Digital) or (type(x) is IntSignal and x.is_bool)
        if (isinstance(x, Enum) and type(y) is type(x)) or (is_bool and type(y) is bool):
            return runtime.to_bool(Enum.__eq__(x, y) if isinstance(x, Enum) else x == y)
    for x, y in ((a, b), (b, a)):
        is_number = isinstance(y, Operand | Value | HoldsValue) or type(y) in (int, bool)
        if isinstance(x, Operand | Value | HoldsValue) and is_number:
            raise KindError("`is` compares Python objects, and not what signals carry", "Use ==.")
    return runtime.registers.are_one(a, b)


def _may_be_equal(a: object, b: object) -> bool:
    return a is b or depends_on_signal(a) or depends_on_signal(b)


def depends_on_signal(value: object) -> bool:
    """For a key or an index: it looks into tuples and slices, and no further."""
    kind = type(value)
    if kind in ATOMS:
        return False
    if isinstance(value, slice):
        return any(map(depends_on_signal, (value.start, value.stop, value.step)))
    if isinstance(value, tuple):
        return any(map(depends_on_signal, tuple.__iter__(value)))
    if isinstance(value, Value):
        return not is_constant(value)
    return kind is Choice or isinstance(value, Operand | HoldsValue)


def python_type(value: object) -> type:
    """The class that the value has in each cycle."""
    if type(value) is not IntSignal:
        return type(lift(value) if isinstance(value, HoldsValue) else value)
    return bool if value.is_bool else int


def exact_type(value: object) -> type:
    if type(value) is IntSignal and (value.may_be_bool or value.limits):
        value._refuse(KindError, "the class of this number is not known", "Convert it with int(x).")
    return python_type(value)


@models(isinstance)
def is_instance(runtime: Runtime, value: object, kinds: Any) -> object:
    if isinstance(kinds, tuple | UnionType) or typing.get_origin(kinds) is typing.Union:
        listed = kinds if isinstance(kinds, tuple) else typing.get_args(kinds)
        return runtime.call(in_python.is_any_instance, value, listed)
    if is_users_function(check := runtime.lookup(type(kinds), "__instancecheck__")):
        return runtime.to_bool(runtime.call(check, kinds, value))
    if getattr(kinds, "_is_protocol", False) and type(value) not in ATOMS:
        what = "isinstance with a Protocol reads attributes in a way that cannot be followed"
        raise ControlFlowError(what, "Use hasattr.")
    if type(value) is IntSignal:
        is_settled = not value.limits and issubclass(int, kinds) == issubclass(bool, kinds)
        return issubclass(python_type(value) if is_settled else exact_type(value), kinds)
    return isinstance(lift(value) if isinstance(value, HoldsValue) else value, kinds)


@models(object.__ne__)
def _not_equal(runtime: Runtime, a: object, b: object) -> object:
    equal = runtime.call(runtime.bind(runtime.lookup(type(a), "__eq__"), a, type(a)), b)
    return runtime.each(equal, lambda one: one if one is NotImplemented else runtime.negate(one))


@models(divmod)
def _divmod(runtime: Runtime, a: object, b: object) -> object:
    if _is_number(runtime, a) and _is_number(runtime, b):
        return binary(runtime, "floordiv", a, b), binary(runtime, "mod", a, b)
    return _by_methods(runtime, "divmod", a, b)


@models(pow)
def _pow(runtime: Runtime, base: object, exp: object, mod: object = UNBOUND) -> object:
    if mod is UNBOUND:
        return binary(runtime, "pow", base, exp)
    return runtime.foreign(pow)(base, exp, mod)


def _named(function: Callable[..., object], name: str, runtime: Runtime, *args: object) -> object:
    return function(runtime, name, *args)


for _name, _function in _FUNCTIONS.items():
    MODELS[_function] = functools.partial(_named, binary, _name)
for _name in _ARITHMETIC:
    MODELS[getattr(operator, f"__i{_name}__")] = functools.partial(_named, in_place, _name)
for _name in ("neg", "pos", "invert", "abs"):
    MODELS[getattr(operator, _name)] = functools.partial(_named, unary, _name)
MODELS[abs], MODELS[operator.inv] = MODELS[operator.abs], MODELS[operator.invert]
MODELS[operator.is_not] = functools.partial(_named, compare, "is not")
MODELS[operator.not_], MODELS[operator.truth] = Runtime.negate, Runtime.to_bool
MODELS[bool] = lambda runtime, value=False: runtime.to_bool(value)
