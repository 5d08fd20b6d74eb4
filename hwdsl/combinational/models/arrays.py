"""NumPy in a call. On Python values it runs as it is; signals go in arrays of objects.

Typed values are objects to NumPy anyway, so each is worked out by its own type's operators. Exact
ints stand for numbers of a dtype. They are worked out exactly, once NumPy has given the same on
samples. That also tells the result's dtype, and it is an error if the result may not fit that.
"""

from __future__ import annotations

import array
import functools
import operator
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from hwdsl.ir.errors import BoundsError, ControlFlowError, KindError, RangeError
from hwdsl.lang.bits import Bit
from hwdsl.lang.integers import NUMPY_BOOL, IntSignal, is_bool, limits_of, range_of, within
from hwdsl.lang.netlist import Operand
from hwdsl.lang.protocols import HoldsValue
from hwdsl.lang.value import Leaf, Value, lift

from ..aliases import Storage
from ..choice import Choice
from ..foreign import Survey, born, by_cases, check_inert
from ..heap import changed_under_signal
from ..libraries import name_of, use_of
from ..operators import depends_on_signal
from ..runtime import Function, Runtime
from . import in_python
from .sequences import item_at

Array = np.ndarray[Any, Any]
# These move the elements of their first argument about, and those below also add and multiply.
_MOVERS = frozenset(
    """array asarray copy reshape ravel flatten transpose T tolist roll flip flipud fliplr tile
    concatenate stack hstack vstack append shape size ndim __len__ __getitem__""".split()
)
_SUMS = frozenset(
    "sum cumsum prod cumprod dot inner outer matmul __matmul__ __rmatmul__ convolve diff".split()
)
_OPERATORS = {
    "add": "add", "subtract": "sub", "multiply": "mul", "floor_divide": "floordiv",
    "remainder": "mod", "left_shift": "lshift", "right_shift": "rshift", "bitwise_and": "and",
    "bitwise_or": "or", "bitwise_xor": "xor", "invert": "invert", "negative": "neg",
    "absolute": "abs", "equal": "eq", "not_equal": "ne", "less": "lt", "less_equal": "le",
    "greater": "gt", "greater_equal": "ge",
}  # fmt: skip
_ELEMENTWISE: dict[str, Function] = {
    **{name: getattr(operator, f"__{op}__") for name, op in _OPERATORS.items()},
    **{f"__{op}__": getattr(operator, f"__{op}__") for op in _OPERATORS.values()},
    "maximum": max,
    "minimum": min,
    "where": in_python.where,
    "clip": in_python.clip,
    "logical_not": operator.not_,
    "logical_and": in_python.both,
    "logical_or": in_python.either,
}
_OF_ALL: dict[str, Function] = {
    "max": max, "amax": max, "min": min, "amin": min, "any": any, "all": all,
    "argmax": in_python.argmax, "argmin": in_python.argmin, "count_nonzero": in_python.count_true,
}  # fmt: skip
_GIVE_BOOLS = frozenset(
    """any all equal not_equal less less_equal greater greater_equal __eq__ __ne__ __lt__ __le__
    __gt__ __ge__ logical_not logical_and logical_or""".split()
)
_SAMPLES = 3
_IN_PLACE = {f"__i{op}__": f"__{op}__" for op in (*_OPERATORS.values(), "pow", "truediv", "matmul")}
_TAKE_TWO = ("append", "dot", "inner", "outer", "matmul", "__matmul__", "__rmatmul__", "convolve")


def call_numpy(
    runtime: Runtime,
    function: Callable[..., object],
    survey: Survey,
    args: Sequence[Any],
    kwargs: dict[str, object],
) -> object:
    if function.__name__ == "__call__" and not hasattr(args[0], "__name__"):  # as a poly1d is
        survey.objects = [each for each in survey.objects if each is not args[0]]
        if survey.has_signal:
            return by_cases(runtime, function, args, kwargs)
    elif function.__name__ == "__call__":  # of a ufunc, or of the wrapper that most functions have
        function, *args = args
        if use_of(function) is None:
            return runtime.foreign(function)()
    name = function.__name__
    if hasattr(function, "__set__"):  # an attribute, such as `shape`
        if name not in _MOVERS and survey.has_signal:
            raise ControlFlowError(f"an array of signals has no {name} that can be known")
        function = lambda owner: getattr(owner, name)  # noqa: E731
        function.__name__ = name
    survey.objects = [x for x in survey.objects if x is not function and type(x) is not np.ufunc]
    if name in _MOVERS and survey.has_value and not survey.objects:
        survey.methods &= {"__getitem__", "__len__", "__iter__"}
    check_inert(function, survey)
    if any(isinstance(each.owner, bytearray | array.array) for each in survey.mutable):
        raise ControlFlowError("NumPy would share this buffer", "Give it bytes(x) or list(x).")
    kinds = {type(each.owner) for each in survey.mutable if isinstance(each.owner, np.ndarray)}
    if survey.has_signal and (others := kinds - {np.ndarray}):
        what = f"a {others.pop().__name__} has operators of its own, which cannot take signals"
        raise KindError(what, "Convert it first: np.asarray(x).")
    if name == "__getitem__" and depends_on_signal(args[1]):
        return _part(runtime, _protected(runtime, args[0]), np.index_exp[args[1]])
    if name == "__contains__" and survey.has_signal:
        return runtime.to_bool(runtime.call(np.any, runtime.call(np.equal, *args)))
    if name in _IN_PLACE or name == "__setitem__":
        runtime.heap.check_private(runtime.heap.record(args[0]), "this array")
        runtime.registers.copies.before_change(args[0])
    if not survey.has_value and not survey.has_signal:
        return _run(runtime, function, args, kwargs)
    if name in _IN_PLACE or name == "__setitem__":
        return _store(runtime, function, *args)
    args = [_as_values(each) for each in args]
    args = _with_bits_as_bools(runtime, name, args)
    if any(isinstance(each, Value) for each in _elements([args, list(kwargs.values())])):
        result = _on_objects(runtime, function, args, dict(kwargs))
    else:
        result = _on_exact_ints(runtime, function, args, kwargs)
    if result is not NotImplemented:
        return born(runtime, result)
    if runtime.cases(*args, *kwargs.values()):
        return by_cases(runtime, function, args, kwargs)
    if not survey.has_signal and not any(isinstance(each, np.ndarray) for each in args):
        return _run(runtime, function, [_mapped(_as_int, each) for each in args], kwargs)
    raise ControlFlowError(
        f"{name_of(function)} cannot take signals in this way",
        "Write it as a loop or a comprehension over the elements.",
    )


def _protected(runtime: Runtime, value: object) -> Any:
    if isinstance(value, np.ndarray) and (
        not runtime.heap.is_private(runtime.heap.record(value))
        or runtime.registers.copies.is_tied_to_registers(value)
    ):
        value = value.view()
        value.flags.writeable = False
    return tuple(_protected(runtime, each) for each in value) if type(value) is tuple else value


def _run(
    runtime: Runtime, function: Function, args: Sequence[object], kwargs: dict[str, object]
) -> object:
    named = {name: _protected(runtime, each) for name, each in kwargs.items()}
    if function.__name__ == "at":  # it ignores that an array is read-only
        runtime.heap.check_private(runtime.heap.record(args[1]), "this array")
    try:
        result = function(*_protected(runtime, tuple(args)), **named)
    except ValueError as error:
        if "read-only" in str(error):
            raise changed_under_signal("an array that is older than this call or arm") from None
        raise
    return born(runtime, result)


def _elements(value: object) -> Iterator[object]:
    if isinstance(value, np.ndarray):
        yield from _elements(list(value.flat)) if value.dtype == object else ()
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _elements(each)
    else:
        yield value


def _mapped(function: Callable[[Any], object], value: object) -> object:
    if isinstance(value, np.ndarray):
        return np.fromiter(map(function, value.flat), object).reshape(value.shape)
    if type(value) is list or type(value) is tuple:
        return type(value)(_mapped(function, each) for each in value)
    return function(value)


def _as_values(value: object) -> object:
    def of(element: object) -> object:
        if type(element) is Choice:
            element._refuse()
        return lift(element) if isinstance(element, HoldsValue) else element

    if isinstance(value, Storage):
        return list(value)  # type: ignore[call-overload]
    is_ready = not any(isinstance(each, HoldsValue | Choice) for each in _elements(value))
    return value if is_ready else _mapped(of, value)


def _with_bits_as_bools(runtime: Runtime, name: str, args: Sequence[object]) -> Sequence[object]:
    """A condition, or a bit beside numbers of a dtype, must leave them that dtype."""

    def as_bool(element: object) -> object:
        return _as_numpy_bool(runtime, element) if isinstance(element, Value) else element

    if name == "where":
        return [_mapped(as_bool, args[0]), *args[1:]]
    typed = [each for each in _elements(list(args)) if isinstance(each, Value)]
    are_bits = typed and all(isinstance(each, Bit) for each in typed)
    has_dtype = any(isinstance(x, np.ndarray) and x.dtype != object for x in args)
    if are_bits and (has_dtype or any(map(limits_of, _elements(list(args))))):
        return [_mapped(as_bool, x) if Survey(runtime, [x]).has_value else x for x in args]
    return args


def _as_numpy_bool(runtime: Runtime, element: object) -> object:
    truth = runtime.to_bool(element)
    return within(truth, NUMPY_BOOL) if isinstance(truth, IntSignal) else np.bool_(truth)


def _as_int(element: object) -> object:
    return int(element) if isinstance(element, Leaf) else element


def _stands_for_dtype(value: object) -> bool:
    return any(type(each) is IntSignal and each.limits for each in _elements(value))


def _store(runtime: Runtime, function: Function, target: Array, *rest: object) -> object:
    name = function.__name__
    if target.dtype != object or _stands_for_dtype(target):
        raise KindError("an array of numbers cannot hold a signal", "Give it dtype=object.")
    if name == "__setitem__":
        key, value = rest
    else:
        key, value = ..., runtime.call(getattr(operator, _IN_PLACE[name]), target, *rest)
    if Survey(runtime, [key]).has_signal or _stands_for_dtype(value):
        raise KindError("an array cannot be assigned at a signal, or from one of numbers")
    _run(runtime, operator.setitem, [target, _mapped(_as_int, key), value], {})
    return None if name == "__setitem__" else target


def _on_objects(
    runtime: Runtime, function: Function, args: Sequence[Any], kwargs: dict[str, object]
) -> object:
    """NotImplemented if there is no model. Even of objects, some results have a dtype."""
    result, name = _by_model(runtime, function, args, kwargs), function.__name__
    if result is NotImplemented or name not in _GIVE_BOOLS:
        return result
    truths = _mapped(functools.partial(_as_numpy_bool, runtime), result)
    is_known = isinstance(truths, np.ndarray) and not _stands_for_dtype(truths)
    return np.array(truths, dtype=bool) if is_known else truths


def _by_model(
    runtime: Runtime, function: Function, args: Sequence[Any], kwargs: dict[str, object]
) -> object:
    name = function.__name__
    if name.startswith("__r") and f"__{name[3:]}" in _ELEMENTWISE:
        name, args = f"__{name[3:]}", args[::-1]
    if name == "clip":
        bounds = [kwargs.pop(f"a_{end}", kwargs.pop(end, None)) for end in ("min", "max")]
        args = [*args, *bounds[len(args) - 1 :]]
    arity = 3 if name in ("where", "clip") else getattr(function, "nin", len(args))
    if name in _ELEMENTWISE and not kwargs and len(args) == arity:
        each = np.frompyfunc(functools.partial(runtime.call, _ELEMENTWISE[name]), len(args), 1)
        return each(*(np.array(arg, dtype=object) for arg in args))
    if name in _OF_ALL and len(args) == 1 and not kwargs:
        return runtime.call(_OF_ALL[name], tuple(np.array(args[0], dtype=object).flat))
    if function is np.sort and len(args) == 1 and not kwargs and np.ndim(args[0]) == 1:
        return np.array(runtime.call(sorted, tuple(args[0])), dtype=object)
    settings = [args[1 + (name in _TAKE_TWO) :], list(kwargs.values())]
    if (
        name in _MOVERS | _SUMS
        and "where" not in kwargs
        and not Survey(runtime, [settings]).has_value
    ):
        if kwargs.get("dtype", object) is object and not any(
            isinstance(x, np.ndarray) for x in (*settings[0][name == "__getitem__" :], *settings[1])
        ):
            first = np.array(args[0], dtype=object) if isinstance(args[0], Operand) else args[0]
            return _run(runtime, function, [first, *args[1:]], kwargs)
    return NotImplemented


def _on_exact_ints(
    runtime: Runtime, function: Function, args: Sequence[Any], kwargs: dict[str, object]
) -> object:
    name = function.__name__
    are_objects = [
        isinstance(x, np.ndarray) and x.dtype == object and not _stands_for_dtype(x) for x in args
    ]
    if any(are_objects) or kwargs.get("dtype") is object:
        return _on_objects(runtime, function, args, dict(kwargs))
    if any(word in name for word in ("div", "mod", "remainder")):  # NumPy gives 0 for x // 0
        divisors = _elements(_mapped(_exact, args[-1 - name.startswith("__r")]))
        if any(low <= 0 <= high for low, high in map(range_of, divisors)):  # type: ignore[arg-type]
            return NotImplemented
    if any(isinstance(each, float) for each in _elements([_mapped(_exact, x) for x in args])):
        return NotImplemented
    if "invert" in name and np.asarray(_stand_in(args[0], lambda each: each.high)).dtype == bool:
        return _on_objects(runtime, np.logical_not, args, kwargs)
    like = _confirmed(runtime, function, args, kwargs)
    result = like if like is NotImplemented else _exactly(runtime, function, args, kwargs)
    if result is NotImplemented:
        return result
    if not isinstance(like, np.ndarray | np.generic):
        return result  # Python's own numbers, as from tolist
    if like.dtype.kind not in "biu":
        return NotImplemented
    typed: Any = _mapped(functools.partial(_as_dtype, runtime, like.dtype), result)
    if isinstance(typed, np.ndarray) and not _stands_for_dtype(typed):
        typed = typed.astype(like.dtype)
        typed.flags.writeable = False  # NumPy's own may be a view, and this is none
    return typed


def _exactly(
    runtime: Runtime, function: Function, args: Sequence[object], kwargs: dict[str, object]
) -> object:
    name = function.__name__
    count = 1 + (name in _TAKE_TWO or name not in _MOVERS | _SUMS) * 2  # the rest are settings
    exact = [_mapped(_exact, each) if k < count else each for k, each in enumerate(args)]
    options = {key: each for key, each in kwargs.items() if key != "dtype"}
    return _by_model(runtime, function, exact, options)


def _confirmed(
    runtime: Runtime, function: Function, args: Sequence[object], kwargs: dict[str, object]
) -> object:
    """NumPy's own result for one sample of the signals; NotImplemented unless the model gives
    NumPy's for every sample. They are the ends of the ranges, and numbers in between."""
    between = random.Random(0)
    picks: list[Callable[[IntSignal], int]] = [lambda each: each.low, lambda each: each.high]
    picks += [lambda each: between.randint(each.low, each.high)] * _SAMPLES
    first: object = NotImplemented
    for pick in picks:
        given = [_stand_in(each, pick) for each in args]
        named = {key: _stand_in(each, pick) for key, each in kwargs.items()}
        try:
            with np.errstate(all="ignore"):
                real = function(*given, **named)
            modelled = _exactly(runtime, function, given, named)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            return NotImplemented
        if modelled is NotImplemented or np.shape(real) != np.shape(modelled):  # type: ignore[call-overload]
            return NotImplemented
        first = real if first is NotImplemented else first
        dtype = np.asarray(real).dtype
        ours, theirs = (_wrapped(each, dtype) for each in (modelled, real))
        if dtype != np.asarray(first).dtype or ours != theirs:
            return NotImplemented
    return first


def _wrapped(numbers: object, dtype: np.dtype[Any]) -> list[object]:
    """What would wrap is refused later, by its whole range."""
    exact = [_exact(each) for each in np.array(numbers, dtype=object).flat]
    if dtype.kind not in "biu":
        return exact
    return [bool(x) if dtype.kind == "b" else x % (1 << 8 * dtype.itemsize) for x in exact]  # type: ignore[operator]


def _exact(element: object) -> object:
    if type(element) is IntSignal:
        return within(element, None)
    return element.item() if isinstance(element, np.generic) else element


def _stand_in(value: object, pick: Callable[[IntSignal], int]) -> object:
    def of(element: object) -> object:
        if type(element) is not IntSignal:
            return element
        if element.may_be_bool:
            element._refuse(KindError, "this may be a bool or an int", "Convert it with int(x).")
        if element.limits in (None, NUMPY_BOOL):
            kind = (np.bool_ if element.limits else bool) if element.is_bool else int
            return kind(pick(element))
        return np.min_scalar_type(element.limits[0] or element.limits[1]).type(pick(element))

    if isinstance(value, np.ndarray):
        return np.array(_mapped(of, value).tolist()) if value.dtype == object else value  # type: ignore[attr-defined]
    return _mapped(of, value)


def _as_dtype(runtime: Runtime, dtype: np.dtype[Any], number: int | IntSignal) -> object:
    limits = NUMPY_BOOL if dtype.kind == "b" else limits_of(dtype.type(0))
    low, high = range_of(number)
    assert limits
    if low < limits[0] or high > limits[1] or (dtype.kind == "b" and not is_bool(number)):
        what = f"this may be from {low} to {high}, where NumPy's {dtype} would wrap"
        runtime.refuse(RangeError(what, "Convert them first, with int(x) or array.tolist()."))
    if not isinstance(number, IntSignal):
        return dtype.type(number)
    return within(number if dtype.kind == "b" else +number, limits)  # type: ignore[arg-type]


def _part(runtime: Runtime, table: Array, key: tuple[Any, ...]) -> object:
    """NumPy's own answer for each value of the signals in `key`, merged."""
    axis = next((axis for axis, each in enumerate(key) if depends_on_signal(each)), None)
    if axis is None:
        return runtime.call(operator.getitem, table, _mapped(_as_int, key))
    if not all(isinstance(_as_int(lift(each)), int | slice) for each in key[:axis]):
        raise KindError("only ints and slices can come before a signal in an array's index")
    if axis >= table.ndim:
        raise BoundsError(f"there are {len(key)} indices, for an array of {table.ndim} axes")

    def at(index: object) -> object:
        return _part(runtime, table, (*key[:axis], index, *key[axis + 1 :]))

    if type(key[axis]) is Choice:
        return runtime.each(key[axis], at)
    if not isinstance(lift(key[axis]), Leaf | IntSignal) or is_bool(key[axis]):
        raise KindError("an array's index can be a signal, but not a slice of signals or a bool")
    parts = [at(index) for index in range(table.shape[axis])]
    limits = limits_of(parts[0]) if parts and table.dtype != object else None
    if not limits:
        return item_at(runtime, parts, key[axis], "array")
    # As ints they make one table, where NumPy's own numbers would each stay an option.
    number = item_at(runtime, [lift(part) for part in parts], key[axis], "array")
    return within(number, limits) if isinstance(number, IntSignal) else table.dtype.type(number)
