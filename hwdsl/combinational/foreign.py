"""Code that is not rewritten and has no model. It runs only if the tables here allow it.

What it is handed is surveyed first, to any depth. So it never meets a signal that it could mistake
for an object, never runs the user's methods, and changes only what no other path or cycle can see.
"""

from __future__ import annotations

import array
import dataclasses
import enum
import functools
import operator
import sys
from collections import deque
from collections.abc import Callable, Iterable
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, TypeVar

from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.lang.io import HasPorts
from hwdsl.lang.netlist import Operand
from hwdsl.lang.protocols import HoldsValue
from hwdsl.lang.value import TypeMeta, Value, describe, is_constant
from hwdsl.rewrite.syntax import ENTER

from .choice import Choice, Missing
from .heap import ATOMS
from .iteration import VIEWS, adopt, gathered, viewed
from .libraries import Use, is_immutable, name_of, takes_whole_iterables, use_of
from .origin import LANGUAGE, library_of
from .runtime import Function, Runtime, for_each_option, models
from .slots import Record
from .static import static

T = TypeVar("T")
_MUTABLE = (list, dict, set, deque, bytearray, array.array)
# What the language asks of an object. It must not ask one that is inside another.
_ASKED_BY_THE_LANGUAGE = frozenset({"__index__", "__iter__", "__getitem__", "__eq__"})
_ONLY_COMPARE = ("builtins.set", "builtins.frozenset", "builtins.repr", "builtins.hash")
_COMPARING = frozenset({"__eq__", "__hash__", "__repr__", "__lt__"})
_GIVING = frozenset({"__iter__", "__getitem__"})
USE_STATIC = "If it gives the same in every cycle, call it in __init__, or as m.static(f, *args)."


class Shown(str):
    """Text with the name of a signal in it. It is for people, so nothing may compute with it."""

    __slots__ = ()


class Survey:
    """What some arguments hold. Making one counts as reading all of that."""

    def __init__(self, runtime: Runtime, values: Iterable[object], deep: bool = False) -> None:
        self.has_signal = self.has_value = self.has_shown = False
        self.methods: set[str] = set()  # the user's special methods
        self.objects: list[object] = []  # whatever is not data
        self.mutable: list[Record] = []
        self._runtime, self._deep = runtime, deep
        self._seen: set[int] = set()
        pending = [each for each in values if type(each) not in ATOMS]
        while pending:
            value = pending.pop()
            if id(value) not in self._seen:
                self._seen.add(id(value))
                pending += [each for each in self._parts(value) if type(each) not in ATOMS]

    @property
    def is_plain(self) -> bool:
        return not (self.has_signal or self.has_shown or self.methods or self.objects)

    def _parts(self, value: Any) -> Iterable[object]:
        runtime, kind = self._runtime, type(value)
        if kind is Choice:
            self.has_signal = True
            return [each for _, each in value._options if not isinstance(each, Missing)]
        methods = runtime.users_methods(kind)
        if isinstance(value, Value):
            self.has_value, self.has_signal = True, self.has_signal or not is_constant(value)
            self.methods |= methods - {"__eq__"} | ({"__ne__"} if "__eq__" in methods else set())
            return ()
        self.methods |= methods
        if isinstance(value, Operand | HoldsValue | HasPorts | Missing):
            self.has_value = self.has_signal = True
        elif kind is Shown:
            self.has_shown = True
        elif isinstance(value, tuple | frozenset):
            return tuple.__iter__(value) if isinstance(value, tuple) else frozenset.__iter__(value)
        elif kind is slice:
            return value.start, value.stop, value.step
        elif kind in VIEWS:
            return [viewed(value)]
        elif isinstance(value, enum.Enum):
            return [value._value_]
        elif isinstance(value, _MUTABLE) or is_array(value):
            return self._items(value)
        elif not is_immutable(value):
            self.objects.append(value)
            runtime.heap.record(value)  # so that it is not taken to be new, if it comes back
            if isinstance(value, BaseException):
                return value.args
            if isinstance(value, SimpleNamespace):
                return [vars(value)]
            if dataclasses.is_dataclass(kind) or (self._deep and not callable(value)):
                slots = () if kind is ModuleType else runtime.heap.slots_of(value).values()
                return [runtime.heap.load(slot) for slot in slots]
        return ()

    def _items(self, container: Any) -> Iterable[object]:
        record = self._runtime.heap.read_all(container)
        self.mutable.append(record)
        if isinstance(container, dict):
            return [*dict.keys(container), *dict.values(container)]
        if isinstance(container, list | deque):
            return () if record.is_flat else self._runtime.heap.items(container)
        if isinstance(container, set):
            return set.__iter__(container)
        return container.flat if getattr(container, "dtype", None) == object else ()  # noqa: E721


def foreign(runtime: Runtime, function: Any) -> Function:
    """What to call in place of a function that is neither the user's nor modelled."""
    if type(function) is FunctionType and library_of(function) == LANGUAGE:
        return functools.partial(_call_language, runtime, function)
    use = use_of(function)
    if use is Use.DEBUGS:  # it wants the user's own frame
        return function  # type: ignore[no-any-return]
    if use is None:
        return functools.partial(_refuse, function)
    return functools.partial(_call_library, runtime, function, use)


def _refuse(function: object, /, *args: object, **kwargs: object) -> None:
    raise ControlFlowError(
        f"{name_of(function)} cannot be rewritten, and may read or change state that is hidden",
        USE_STATIC,
    )


def as_data(runtime: Runtime, value: object) -> object:
    """An index, or an argument for the language, with the user's own methods run already."""
    kind = type(value)
    if "__index__" in runtime.users_methods(kind) and not isinstance(value, Value):
        return runtime.call(runtime.lookup(kind, "__index__"), value)
    return as_list(runtime, value)


def as_list(runtime: Runtime, value: object) -> object:
    """A list in place of an iterable whose items only the runtime can get."""
    kind = type(value)
    if kind in ATOMS or isinstance(value, Value | Operand | type):
        return value
    has_holes = isinstance(value, list | deque) and runtime.heap.record(value).has_holes
    is_iterable = hasattr(kind, "__next__") or "__iter__" in runtime.users_methods(kind)
    if has_holes or (is_iterable and not isinstance(value, dict) and not hasattr(kind, "write")):
        return runtime.each(gathered(runtime, value), lambda items: born(runtime, list(items)))
    return value


def for_language(runtime: Runtime, value: object) -> object:
    if type(value) in ATOMS or isinstance(value, Value | Operand):
        return value
    value = as_data(runtime, value)
    survey = Survey(runtime, [value])
    if type(value) is Choice and survey.methods & _ASKED_BY_THE_LANGUAGE:
        return value._map_(lambda one: for_language(runtime, one))
    is_lazy = any(hasattr(type(each), "__next__") for each in survey.objects)
    if is_lazy or survey.methods & _ASKED_BY_THE_LANGUAGE:
        what = f"{describe(value)} holds an object whose own methods would give its value"
        raise KindError(what, "Convert that object first, as with int(x) or list(x).")
    return value


def _call_language(
    runtime: Runtime, function: Callable[..., object], /, *args: object, **kwargs: object
) -> object:
    if not kwargs and all(type(x) in ATOMS or isinstance(x, Value | Operand) for x in args):
        return born(runtime, function(*args))
    if args and isinstance(args[0], type) and not isinstance(args[0], TypeMeta):
        # A generator: it is handed its arguments as they are, and builds once for all cycles.
        Survey(runtime, (*args, *kwargs.values()), deep=True)
        return _run_language(runtime, function, *args, **kwargs)

    def ready(value: object) -> object:
        """A function of the user's, as for `m.reduce`, comes back through the runtime."""
        is_callback = isinstance(value, FunctionType | MethodType | functools.partial)
        if is_callback or "__call__" in runtime.users_methods(type(value)):
            if not isinstance(value, Value):
                return functools.partial(runtime.call, value)
        return for_language(runtime, value)

    named = {name: ready(each) for name, each in kwargs.items()}
    return _run_language(runtime, function, *map(ready, args), **named)


@for_each_option
def _run_language(
    runtime: Runtime, function: Callable[..., object], /, *args: object, **kwargs: object
) -> object:
    return born(runtime, function(*args, **kwargs))


def _call_library(
    runtime: Runtime, function: Callable[..., object], use: Use, /, *args: object, **kwargs: object
) -> object:
    if use in (Use.MAKES, Use.TELLS, Use.FILLS_FIRST):
        return _run_holder(runtime, function, use, *args, **kwargs)
    takes_all = takes_whole_iterables(function)
    first = int(use is Use.CHANGES_FIRST)

    def ready(value: object) -> object:
        is_list = type(value) is list and runtime.heap.record(value).has_holes
        return as_list(runtime, value) if is_list or takes_all else value

    return _run_library(runtime, function, use, *args[:first], *map(ready, args[first:]), **kwargs)


@for_each_option
def _run_holder(
    runtime: Runtime, function: Callable[..., object], use: Use, /, *args: object, **kwargs: object
) -> object:
    if function.__name__ in ("__eq__", "__ne__", "__hash__"):
        owners = [getattr(x, "__self__", x) if type(x) is MethodType else x for x in args]
        if function is object.__eq__:
            return runtime.registers.are_one(*args) or NotImplemented
        check_address(runtime, owners, is_kept=function.__name__ == "__hash__")
    if use is Use.FILLS_FIRST and args:
        runtime.heap.check_private(runtime.heap.record(args[0]), describe(args[0]))
    result = function(*args, **kwargs)
    if use is Use.MAKES and not isinstance(result, type):
        runtime.heap.born(result)
    return result


@for_each_option
def _run_library(
    runtime: Runtime, function: Any, use: Use, /, *args: object, **kwargs: object
) -> object:
    heap, given = runtime.heap, (*args, *kwargs.values())
    if function is set.add and (record := heap.record(args[0])).is_lasting:
        if Survey(runtime, given[1:]).is_plain:
            heap.append_to_log(record, "this set")
            return set.add(args[0], args[1])
    # A class of the user's may derive from int, and so be handed to int's own __new__.
    survey = Survey(runtime, given[function.__name__ == "__new__" :])
    if use is Use.NUMPY:
        from .models.arrays import call_numpy  # it imports NumPy, which this call has done anyway

        return call_numpy(runtime, function, survey, args, kwargs)
    if survey.has_signal:
        return by_cases(runtime, function, args, kwargs)
    if use is not Use.READS:
        survey.objects = [each for each in survey.objects if each is not args[0]]
        if use is Use.CHANGES_FIRST or heap.record(args[0]).is_lasting:
            count = 2 if function.__name__ in ("shuffle", "readinto", "pack_into") else 1
            for each in (x for x in args[:count] if type(x) is not str):
                change_unseen(runtime, each)
    check_inert(function, survey)
    if survey.objects and use is not Use.READS_FIRST and function is not repr:
        check_address(runtime, survey.objects, is_kept=function is hash)
    result = born(runtime, function(*args, **kwargs))
    if survey.has_shown and type(result) is not str and result is not NotImplemented:
        raise only_for_messages()
    return Shown(result) if survey.has_shown and type(result) is str else result


def change_unseen(runtime: Runtime, owner: object) -> None:
    """Call before other code changes an object, since that cannot be merged."""
    record = runtime.heap.record(owner)
    if runtime.registers.layout(owner):
        raise ControlFlowError("this call cannot write registers", "Assign to them.")
    runtime.heap.check_private(record, f"this {type(owner).__name__}")
    runtime.registers.copies.before_change(owner)
    record.changes += 1


def check_address(runtime: Runtime, objects: Iterable[object], is_kept: bool) -> None:
    """Before code that goes by where these lie. If that `is_kept`, as a number, it must also hold
    for later cycles, in which registers have moved and a state machine's objects are new."""
    for each in objects:
        is_new = is_kept and runtime.is_trial and not runtime.heap.record(each).is_lasting
        if (
            is_new
            or runtime.registers.copies.is_copy(each)
            or (is_kept and runtime.registers.layout(each))
        ):
            raise KindError(
                f"this goes by the identity of {describe(each)}, which the circuit does not keep",
                "Use an index, or a field that tells them apart.",
            )


def only_for_messages() -> KindError:
    what = "this text is only for messages: it names a signal, or is not worded as Python's is"
    return KindError(what)


def check_inert(function: object, survey: Survey) -> None:
    """Data may go in. Dataclasses and plain objects may too, where only `==` or `repr` is asked."""
    name = name_of(function)
    if name.rpartition(".")[0] in _ONLY_COMPARE or name in _ONLY_COMPARE:
        are_lazy = any(hasattr(type(each), "__next__") for each in survey.objects)
        is_single = name.endswith((".add", ".discard", ".remove", ".pop", "__"))
        if not are_lazy and not survey.methods & (
            _COMPARING if is_single else _COMPARING | _GIVING
        ):
            return
    if survey.methods or survey.objects:
        what = describe(survey.objects[0]) if survey.objects else "an object with its own methods"
        raise ControlFlowError(f"{name} cannot be rewritten, and so cannot take {what}", USE_STATIC)


def by_cases(runtime: Runtime, function: object, args: Any, kwargs: Any) -> object:
    """A pure function of a few bits is a table: it is called for each value that they can have."""
    cases = runtime.cases(*args, *kwargs.values())
    if cases is None:
        raise KindError(
            f"{name_of(function)} cannot be rewritten, and so cannot take these signals",
            "Write it in Python, or call it on signals of 8 bits or fewer in all, for a table.",
        )
    named = dict(zip(kwargs, cases[len(args) :], strict=True))
    return _call_each(runtime, function, *cases[: len(args)], **named)


@for_each_option
def _call_each(runtime: Runtime, function: object, /, *args: object, **kwargs: object) -> object:
    return runtime.call(function, *args, **kwargs)


def born(runtime: Runtime, result: T) -> T:
    """What other code gives back is new, but for what it was handed, which has a record."""
    if type(result) in ATOMS or isinstance(result, Value | Operand | HasPorts | enum.Enum):
        return result
    if hasattr(type(result), "__next__") and not hasattr(result, "write"):
        return adopt(runtime, iter(born(runtime, list(result))))  # type: ignore[call-overload,return-value]
    pending: list[Any] = [result]
    while pending:
        made = pending.pop()
        if id(made) not in runtime.heap.records and not isinstance(made, Value | Operand | Choice):
            if not isinstance(made, tuple) and not callable(made) and not is_immutable(made):
                runtime.heap.born(made)
            if isinstance(made, list | tuple | dict):
                parts = made.values() if isinstance(made, dict) else made
                pending += [each for each in parts if type(each) not in ATOMS]
    return result


@models(static)
def _static(
    runtime: Runtime, function: Callable[..., object], /, *args: object, **kwargs: object
) -> object:
    plain = getattr(function, "__func__", function)
    if type(plain) is FunctionType and ENTER in plain.__code__.co_freevars:
        return runtime.call(function, *args, **kwargs)  # nested in the call, and so rewritten
    cells: Iterable[CellType] = getattr(plain, "__closure__", None) or ()
    captured = [runtime.heap.load(runtime.heap.cell(each)) for each in cells]
    if Survey(runtime, (*args, *kwargs.values(), *captured)).has_signal:
        what = "m.static runs its function once, and so cannot give it a signal"
        raise KindError(what, "Make a table with it, and index that.")
    return function(*args, **kwargs)


@models(operator.index)
def index_of(runtime: Runtime, value: Any) -> object:
    """`__index__`, as an exact int if it is a signal."""
    value = as_data(runtime, value) if "__index__" in runtime.users_methods(type(value)) else value
    if isinstance(value, Operand | HoldsValue | Choice):
        return runtime.call(int, value)
    return operator.index(value)


def is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray)
