"""NumPy in a call. On Python values it runs as it is; signals go in arrays of objects.

So each element is worked out by its own type's operators, as it would be in a list.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from hwdsl.ir.errors import BoundsError, ControlFlowError, KindError
from hwdsl.lang.integers import NUMPY_BOOL, NUMPY_INT, IntSignal, limits_of, within
from hwdsl.lang.io import HasPorts
from hwdsl.lang.netlist import Operand
from hwdsl.lang.value import Leaf, lift

from ..choice import Choice
from ..foreign import Survey, born, by_cases, check_inert
from ..heap import changed_under_signal
from ..libraries import name_of
from ..operators import depends_on_signal
from ..runtime import Runtime
from . import in_python
from .sequences import item_at

# These only move elements about, or add and multiply them.
_ON_OBJECTS = frozenset(
    """array asarray copy reshape ravel flatten transpose T tolist item roll flip flipud fliplr
    concatenate stack hstack vstack append insert delete tile repeat take split pad shape size ndim
    sum cumsum prod cumprod dot inner outer matmul __matmul__ __rmatmul__ convolve correlate diff
    trace diag __len__ __getitem__ __setitem__ __repr__ __str__""".split()
)
_COUNT_BOOLS = ("sum", "cumsum", "prod", "cumprod", "trace")
_OPERATORS = {
    "add": "add", "subtract": "sub", "multiply": "mul", "floor_divide": "floordiv",
    "remainder": "mod", "left_shift": "lshift", "right_shift": "rshift", "bitwise_and": "and",
    "bitwise_or": "or", "bitwise_xor": "xor", "invert": "invert", "negative": "neg",
    "absolute": "abs", "equal": "eq", "not_equal": "ne", "less": "lt", "less_equal": "le",
    "greater": "gt", "greater_equal": "ge", "power": "pow",
}  # fmt: skip
_ELEMENTWISE: dict[str, Callable[..., object]] = {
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
_OF_ALL: dict[str, Callable[..., object]] = {
    "max": max, "amax": max, "min": min, "amin": min, "any": any, "all": all,
    "argmax": in_python.argmax, "argmin": in_python.argmin,
    "count_nonzero": in_python.count_true,
}  # fmt: skip


def call_numpy(runtime: Runtime, function: Any, survey: Survey, args: Any, kwargs: Any) -> object:
    if isinstance(function, np.ufunc) or function.__name__ != "__call__":
        name = function.__name__
    else:  # of a ufunc, or of the wrapper that most functions have
        function, *args = args
        name, survey.objects = function.__name__, [x for x in survey.objects if x is not function]
        if "random" in name_of(function) or runtime.foreign(function).args[1:2] == ():  # type: ignore[attr-defined]
            return runtime.foreign(function)()
    if name in ("reduce", "accumulate") and args and isinstance(args[0], np.ufunc):
        survey.objects = [each for each in survey.objects if each is not args[0]]
    check_inert(function, survey)
    if name == "__getitem__" and depends_on_signal(args[1]):
        return _part(runtime, _protected(runtime, args[0]), np.index_exp[args[1]])
    if name == "__contains__" and survey.has_signal:
        return runtime.call(in_python.has, tuple(args[0].ravel().tolist()), args[1])
    if name.startswith(("__i", "__set")) and name not in (
        "__invert__",
        "__index__",
        "__int__",
        "__iter__",
    ):
        runtime.heap.check_private(runtime.heap.record(args[0]), "this array")
        if survey.has_value and args[0].dtype != object:
            raise KindError("an array of numbers cannot hold a signal", "Give it dtype=object.")
    if not survey.has_value and not survey.has_signal:
        return _run(runtime, function, args, kwargs)
    return _on_signals(runtime, function, name, args, kwargs)


def _protected(runtime: Runtime, value: object) -> Any:
    if isinstance(value, np.ndarray) and not runtime.heap.is_private(runtime.heap.record(value)):
        value = value.view()
        value.flags.writeable = False
    return tuple(_protected(runtime, each) for each in value) if type(value) is tuple else value


def _run(runtime: Runtime, function: Any, args: Any, kwargs: Any) -> object:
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


def _on_signals(runtime: Runtime, function: Any, name: str, args: Any, kwargs: Any) -> object:
    if name.startswith("__r") and f"__{name[3:]}" in _ELEMENTWISE:
        name, args = f"__{name[3:]}", args[::-1]
    if name.startswith("__i") and f"__{name[3:]}" in _ELEMENTWISE:
        args[0][...] = _on_signals(runtime, function, f"__{name[3:]}", args, kwargs)
        return args[0]
    if name == "clip":
        bounds = [kwargs.pop(f"a_{end}", kwargs.pop(end, None)) for end in ("min", "max")]
        args = [*args, *bounds[len(args) - 1 :]]
    if name in _ELEMENTWISE and not kwargs and (name != "where" or len(args) == 3):
        arrays = [_objects(each, keeps_types=True) for each in args]
        each = np.frompyfunc(functools.partial(runtime.call, _ELEMENTWISE[name]), len(args), 1)
        return born(runtime, each(*arrays))
    if name in _OF_ALL and len(args) == 1 and not kwargs:
        return runtime.call(_OF_ALL[name], tuple(_objects(args[0], keeps_types=True).flat))
    if name == "sort" and len(args) == 1 and np.ndim(args[0]) == 1 and function is np.sort:
        return born(runtime, _objects(runtime.call(sorted, tuple(_objects(args[0])))))
    if name in _ON_OBJECTS and kwargs.get("dtype", object) is object:
        is_setting = name in ("roll", "__setitem__") and depends_on_signal(
            args[1] if args[1:] else 0
        )
        if not is_setting:
            ready = (_numbers(each, name in _COUNT_BOOLS) for each in args)
            return _run(runtime, function, [*ready], kwargs)
    if runtime.cases(*args, *kwargs.values()) and name != "__setitem__":
        return by_cases(runtime, function, args, kwargs)
    if not any(map(depends_on_signal, (*args, *kwargs.values()))) and name not in _ON_OBJECTS:
        if not Survey(runtime, (*args, *kwargs.values())).has_signal:
            return _run(runtime, function, [lift_constants(each) for each in args], kwargs)
    raise ControlFlowError(
        f"{name_of(function)} cannot take signals in this way",
        "Write it as a loop or a comprehension over the elements.",
    )


def lift_constants(value: Any) -> object:
    if isinstance(value, list | tuple):
        return type(value)(map(lift_constants, value))
    return int(value) if isinstance(value, Leaf) else value


def _numbers(value: Any, counts_bools: bool = False) -> Any:
    """With each exact int marked as NumPy would hold it, so that it is an error if it may wrap."""
    if type(value) is IntSignal:
        is_bool = value.is_bool and not counts_bools
        limits = None if counts_bools else value.limits
        return within(value, limits or (NUMPY_BOOL if is_bool else NUMPY_INT))
    if type(value) is Choice:
        value._refuse()
    if isinstance(value, HasPorts):
        return (
            list(value) if hasattr(type(value), "__len__") and lift(value) is value else lift(value)  # type: ignore[call-overload]
        )
    if isinstance(value, np.ndarray) and value.dtype == object and counts_bools:
        return np.fromiter((_numbers(x, True) for x in value.flat), object).reshape(value.shape)
    if type(value) in (list, tuple):
        return type(value)(_numbers(each, counts_bools) for each in value)
    return value


def _objects(value: object, keeps_types: bool = False) -> Any:
    if isinstance(value, np.ndarray) and keeps_types:  # NumPy's own numbers, which wrap
        return np.fromiter(value.flat, object).reshape(value.shape)
    return np.array(_numbers(value) if isinstance(value, list | tuple) else value, dtype=object)


def _part(runtime: Runtime, array: Any, key: tuple[Any, ...]) -> object:
    """NumPy's own answer for each value of the signals in `key`, merged."""
    axis = next((axis for axis, each in enumerate(key) if depends_on_signal(each)), None)
    if axis is None:
        return born(runtime, array[tuple(lift_constants(each) for each in key)])
    if not all(isinstance(lift_constants(lift(each)), int | slice) for each in key[:axis]):
        raise KindError("only ints and slices can come before a signal in an array's index")
    if axis >= array.ndim:
        raise BoundsError(f"there are {len(key)} indices, for an array of {array.ndim} axes")

    def at(index: object) -> object:
        return _part(runtime, array, (*key[:axis], index, *key[axis + 1 :]))

    if type(key[axis]) is Choice:
        return runtime.each(key[axis], at)
    if not isinstance(lift(key[axis]), Operand) or getattr(key[axis], "is_bool", False):
        raise KindError("an array's index can be a signal, but not a slice of signals or a bool")
    parts = [at(index) for index in range(array.shape[axis])]
    limits = limits_of(parts[0]) if parts else None
    if not limits:
        return item_at(runtime, parts, key[axis], "array")
    # As ints they make one table, where NumPy's own numbers would each stay an option.
    number = item_at(runtime, [lift(part) for part in parts], key[axis], "array")
    return within(number, limits) if isinstance(number, IntSignal) else array.dtype.type(number)
