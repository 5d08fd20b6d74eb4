"""Which model stands for which builtin, and the models of those that take signals or iterate."""

from __future__ import annotations

import bisect
import collections
import enum
import functools
import heapq
import itertools
import math
import operator
import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from types import GeneratorType
from typing import Any

from hwdsl.ir import here
from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.ir.location import user_frame
from hwdsl.lang.fixed import Fixed
from hwdsl.lang.integers import IntSignal, integer, limits_of, range_of, within
from hwdsl.lang.netlist import Operand
from hwdsl.lang.protocols import HoldsValue
from hwdsl.lang.value import Leaf, Value
from hwdsl.rewrite.syntax import HOOKS

from ..attributes import load_attribute
from ..choice import UNBOUND, Choice
from ..foreign import Survey, born, by_cases, check_address
from ..heap import ATOMS, would_be_state
from ..iteration import VIEWS, adopt, feed, gathered, steps, unchanged
from ..operators import depends_on_signal
from ..origin import is_users_function
from ..runtime import MODELS, Runtime, for_each_option, models
from . import in_python, mappings, objects, sequences, text  # noqa: F401  # for their models
from . import iterators_in_python as iterators

_WRITTEN_AGAIN: dict[object, Callable[..., object]] = {
    map: iterators.map_,
    filter: iterators.filter_,
    hasattr: in_python.hasattr_,
    itertools.accumulate: iterators.accumulate,
    itertools.chain: iterators.chain,
    itertools.chain.from_iterable: iterators.flatten,
    itertools.compress: iterators.compress,
    itertools.dropwhile: iterators.dropwhile,
    itertools.filterfalse: iterators.filterfalse,
    itertools.groupby: iterators.groupby,
    itertools.tee: iterators.tee,
    heapq.merge: iterators.merge,
    itertools.starmap: iterators.starmap,
    itertools.takewhile: iterators.takewhile,
    functools.reduce: in_python.reduce,
    functools.cmp_to_key: in_python.cmp_to_key,
    list.sort: in_python.sort,
    dict.setdefault: in_python.setdefault,
    dict.pop: in_python.pop,
    OrderedDict.pop: in_python.pop,
    collections._count_elements: in_python.count_elements,  # type: ignore[attr-defined]
}
# On plain data, Python's own is quicker, and has its own rules for floats.
_WRITTEN_AGAIN_FOR_SIGNALS: dict[object, Callable[..., object]] = {
    sum: in_python.sum_,
    any: in_python.any_,
    all: in_python.all_,
    min: in_python.min_,
    max: in_python.max_,
    math.prod: in_python.prod,
    bisect.bisect_left: in_python.bisect_left,
    bisect.bisect_right: in_python.bisect_right,
    heapq.nsmallest: in_python.nsmallest,
    heapq.nlargest: in_python.nlargest,
    operator.countOf: in_python.count,
    operator.indexOf: in_python.index,
}


def _in_python(model: object, runtime: Runtime, /, *args: object, **kwargs: object) -> object:
    return runtime.call(model, *args, **kwargs)


def _unless_plain(function: Any, runtime: Runtime, /, *args: object, **kwargs: object) -> object:
    is_endless = any(type(each) is range for each in args)
    if not is_endless and Survey(runtime, (*args, *kwargs.values())).is_plain:
        return born(runtime, function(*args, **kwargs))
    return runtime.call(_WRITTEN_AGAIN_FOR_SIGNALS[function], *args, **kwargs)


MODELS.update({key: functools.partial(_in_python, each) for key, each in _WRITTEN_AGAIN.items()})
MODELS.update({key: functools.partial(_unless_plain, key) for key in _WRITTEN_AGAIN_FOR_SIGNALS})
for _kind in (dict, OrderedDict):
    MODELS[_kind.fromkeys] = functools.partial(
        lambda kind, runtime, *args: runtime.call(in_python.fromkeys, kind, *args), _kind
    )


@models(in_python.clamped, whole=True)
def _clamped(runtime: Runtime, chosen: object, a: Any, b: Any, is_least: bool) -> object:
    are_exact = all(type(each) in (int, IntSignal) and not limits_of(each) for each in (a, b))
    if not are_exact or not isinstance(chosen, IntSignal) or chosen.may_be_bool or chosen.is_bool:
        return chosen
    low, high = map(min if is_least else max, zip(range_of(a), range_of(b), strict=True))
    return integer(runtime.scope, chosen._node, (low, high))


@models(sorted, whole=True)
def _sorted(
    runtime: Runtime, source: object, /, *, key: object = None, reverse: object = False
) -> object:
    def in_order(items: tuple[object, ...], is_reversed: bool) -> tuple[object, ...]:
        ranks = items if key is None else tuple([runtime.call(key, each) for each in items])
        if Survey(runtime, ranks).is_plain:
            order = sorted(range(len(items)), key=ranks.__getitem__, reverse=is_reversed)  # type: ignore[arg-type]
            return tuple([items[index] for index in order])
        step = -1 if is_reversed else 1  # as Python does, to keep equal items in their order
        # Python would compare other pairs, so a comparison must have no effect.
        with runtime.heap.pure("a comparison in a sort"):
            held = runtime.call(list, items[::step])
            keys = held if key is None else runtime.call(list, ranks[::step])
            runtime.call(in_python.sorting_network, held, keys)
        return tuple(held[::step])

    def of(items: tuple[object, ...]) -> object:
        return runtime.branch(
            reverse, lambda: in_order(items, True), lambda: in_order(items, False)
        )

    return runtime.call(list, runtime.each(gathered(runtime, source), of))


# Iterators


def _is_even(runtime: Runtime, source: object) -> bool:
    """Whether it is known to have as many items on every path."""
    if type(source) is Choice:
        return source._are_all(list) and type(gathered(runtime, source)) is tuple
    if isinstance(source, list | deque):
        return not runtime.heap.record(source).has_holes and not runtime.users_methods(type(source))
    return type(source) in (tuple, range, str, bytes, dict, *VIEWS) or isinstance(source, Value)


@models(iter, whole=True)
def _iter(runtime: Runtime, source: object, *sentinel: object) -> object:
    if sentinel:
        return runtime.call(iterators.until, source, *sentinel)
    if id(source) in runtime.cursors:
        return source
    if type(source) is Choice and not source._are_all(list, tuple):
        return source._map_(lambda one: _iter(runtime, one))
    if is_users_function(method := runtime.lookup(type(source), "__iter__")):
        return runtime.call(method, source)
    if _is_even(runtime, source):
        return adopt(runtime, feed(runtime, source))
    if type(source) is not Choice and not any(
        hasattr(type(source), f"__{x}__") for x in ("iter", "getitem")
    ):
        raise TypeError(f"{type(source).__name__!r} object is not iterable")
    return runtime.call(iterators.each_of, source)


@models(next, GeneratorType.__next__, whole=True)
def _next(runtime: Runtime, iterator: object, *default: object) -> object:
    if type(iterator) is Choice:
        return iterator._map_(lambda one: _next(runtime, one, *default))
    if id(iterator) in runtime.cursors:
        return runtime.call(iterators.first, iterator, *default)
    if not is_users_function(method := runtime.lookup(type(iterator), "__next__")):
        if method is UNBOUND:
            raise TypeError(f"{type(iterator).__name__!r} object is not an iterator")
        raise would_be_state("an iterator", here())
    if default:
        return runtime.call(iterators.next_or, iterator, *default)
    return runtime.call(method, iterator)


def _resumer(method: Callable[..., object]) -> Callable[..., object]:
    def model(runtime: Runtime, generator: object, *args: object) -> object:
        if id(generator) not in runtime.cursors:
            raise would_be_state("a generator", here())
        cursor, depth = runtime.cursors[id(generator)], len(runtime.paths.stack)
        if method is GeneratorType.throw:
            error = args[-2] if len(args) == 3 else args[-1]
            args = (runtime.call(error) if isinstance(error, type) else error,)
            runtime.exits.thrown = args[0]  # type: ignore[assignment]
        item = next(cursor.steps(lambda: method(generator, *args)), UNBOUND)
        if len(runtime.paths.stack) != depth:
            raise ControlFlowError("this generator yields under a signal", "Loop over it with for.")
        return runtime.fault(StopIteration(cursor.result)) if item is UNBOUND else item

    return model


@models(GeneratorType.close)
def _close(runtime: Runtime, generator: object) -> None:
    runtime.call(iterators.close, generator)


@models(in_python.returned)
def _returned(runtime: Runtime, iterator: object) -> object:
    return runtime.cursors[id(iterator)].result


@models(sys.exception)
def _no_exception(runtime: Runtime) -> None:
    if runtime.raised:
        raise ControlFlowError("which exception is being handled is not kept", "Use except ... as.")


models(sys.exc_info)(lambda runtime: (_no_exception(runtime),) * 3)


MODELS[GeneratorType.send] = _resumer(GeneratorType.send)
MODELS[GeneratorType.throw] = _resumer(GeneratorType.throw)


def _combiner(function: Callable[..., Iterator[object]], iterables: int) -> Callable[..., object]:
    """One of Python's iterators, which never looks at the items of its first `iterables`."""

    def model(runtime: Runtime, /, *args: object, **kwargs: object) -> object:
        def again(index: int, one: object) -> object:
            return model(runtime, *args[:index], one, *args[index + 1 :], **kwargs)

        for index, arg in enumerate(args):
            is_source = index < iterables
            if type(arg) is Choice and not (is_source and _is_even(runtime, arg)):
                return arg._map_(functools.partial(again, index))
            if is_source and type(arg) in (list, deque) and not _is_even(runtime, arg):
                items = gathered(runtime, arg)  # a choice of one for each length that it can have
                return runtime.each(items, lambda one: again(index, unchanged(runtime, arg, one)))
            if not is_source and function is not itertools.repeat and type(arg) not in ATOMS:
                number = runtime.call(operator.index, arg)
                if type(number) is not IntSignal or (number := runtime.cases(number)):
                    return again(index, number[0] if type(number) is tuple else number)
        sources = [feed(runtime, each) for each in args[:iterables]]
        return adopt(runtime, function(*sources, *args[iterables:], **kwargs))

    return model


for _function in (zip, itertools.zip_longest, itertools.product):
    MODELS[_function] = _combiner(_function, 1 << 30)
for _name in (
    "islice cycle pairwise permutations combinations combinations_with_replacement batched".split()
):
    if hasattr(itertools, _name):
        MODELS[getattr(itertools, _name)] = _combiner(getattr(itertools, _name), 1)
MODELS[itertools.repeat] = _combiner(itertools.repeat, 0)


@models(itertools.count)
def _count(runtime: Runtime, start: object = 0, step: object = 1) -> object:
    return runtime.call(iterators.counting, start, step)


@models(enumerate, whole=True)
def _enumerate(runtime: Runtime, iterable: object, start: object = 0) -> object:
    if type(start) is int and _is_even(runtime, iterable):
        return adopt(runtime, enumerate(feed(runtime, iterable), start))
    return runtime.call(iterators.numbered, iterable, runtime.call(operator.index, start))


@models(reversed, whole=True)
def _reversed(runtime: Runtime, source: Any) -> object:
    if type(source) is Choice and not _is_even(runtime, source):
        return source._map_(lambda one: _reversed(runtime, one))
    if is_users_function(method := runtime.lookup(type(source), "__reversed__")):
        return runtime.call(method, source)
    if isinstance(source, dict) or type(source) in VIEWS:
        return unchanged(runtime, source, tuple(steps(runtime, source))[::-1])
    if type(source) in (tuple, range, str, bytes):
        return adopt(runtime, reversed(source))
    if isinstance(source, list) and not _is_even(runtime, source):
        items = gathered(runtime, source)
        return runtime.each(items, lambda one: unchanged(runtime, source, one[::-1]))
    if type(source) is not Choice and not hasattr(type(source), "__getitem__"):
        raise TypeError(f"{type(source).__name__!r} object is not reversible")
    if isinstance(source, enum.EnumType):
        return adopt(runtime, reversed(source))
    return runtime.call(iterators.backwards, source, runtime.call(len, source))


@models(range)
def _range(runtime: Runtime, *bounds: Any) -> object:
    bounds = tuple(runtime.call(operator.index, x) if type(x) is not int else x for x in bounds)
    if not any(map(depends_on_signal, bounds)):
        return range(*bounds)
    if runtime.cases(*bounds) is None:
        raise KindError(
            "this range depends on a wide signal, so the amount of hardware is too large",
            "Loop over a fixed range, and use if or break on the signal inside it.",
        )
    return by_cases(runtime, range, bounds, {})


# Numbers and objects


def _by_special_method(function: Any, *names: str) -> Callable[..., object]:
    """A builtin that asks its first argument, which may be the user's object or a signal."""

    @for_each_option
    def model(runtime: Runtime, /, *args: object, **kwargs: object) -> object:
        value = args[0] if args else None
        if type(value) in ATOMS and len(args) == 1 and not kwargs:
            return function(value)
        if isinstance(value, HoldsValue):
            return model(runtime, value._value_now_(), *args[1:], **kwargs)
        for name in names:
            if name in runtime.users_methods(type(value)) or (
                function is len and hasattr(type(value), name)
            ):
                return runtime.call(runtime.lookup(type(value), name), *args, **kwargs)
        if isinstance(value, Operand) and len(args) == 1 and function is not float:
            if function is int:
                return value._integer() if isinstance(value, Leaf) else within(+value, None)  # type: ignore[operator]
            if (
                function is not hash
                and isinstance(value, IntSignal | Fixed)
                and function is not len
            ):
                return function(value)
        if function is len:
            return len(value)  # for Python's own error
        return runtime.foreign(function)(*args, **kwargs)

    return model


MODELS[len], MODELS[hash] = _by_special_method(len, "__len__"), _by_special_method(hash, "__hash__")
MODELS[int] = _by_special_method(int, "__int__", "__index__")
MODELS[float], MODELS[round] = (
    _by_special_method(float, "__float__"),
    _by_special_method(round, "__round__"),
)
for _name in ("floor", "ceil", "trunc"):
    MODELS[getattr(math, _name)] = _by_special_method(getattr(math, _name), f"__{_name}__")


@models(id)
def _id(runtime: Runtime, value: object) -> int:
    if isinstance(value, Value | Operand | tuple):
        raise KindError("id() names a Python object, and not what a signal carries", "Use ==.")
    check_address(runtime, [] if type(value) in ATOMS else [value], is_kept=True)
    return id(value)


@models(vars, locals)
def _vars(runtime: Runtime, *owner: object) -> object:
    if owner:
        return load_attribute(runtime, owner[0], "__dict__")
    names = {key: each for key, each in user_frame().f_locals.items() if not key.startswith(HOOKS)}
    runtime.heap.born(names)
    return names


models(globals)(lambda runtime: user_frame().f_globals)
