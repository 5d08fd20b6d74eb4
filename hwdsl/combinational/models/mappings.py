"""Models of dicts and sets, whose keys may be signals."""

from __future__ import annotations

import functools
import operator
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from types import MappingProxyType
from typing import Any

from hwdsl.ir import here
from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.lang.bits import Number
from hwdsl.lang.functions import BitPattern
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.memo_key import memo_key
from hwdsl.lang.value import Value, lift

from ..choice import UNBOUND, Choice, is_hole
from ..foreign import Survey, change_unseen, check_address, only_for_messages
from ..heap import ATOMS, changed_under_signal, would_be_state
from ..iteration import VIEWS, spread, viewed
from ..operators import depends_on_signal
from ..runtime import MODELS, Runtime, for_each_option, models
from ..slots import KEYS
from . import in_python

_OWN_EQUALITY = frozenset({"__eq__", "__hash__", "__ne__"})


def is_hashed_plainly(runtime: Runtime, key: object) -> bool:
    if type(key) in ATOMS:
        return True
    survey = Survey(runtime, [key])
    if survey.has_shown:
        raise only_for_messages()
    check_address(runtime, survey.objects, is_kept=False)
    return not survey.has_signal and not survey.methods & _OWN_EQUALITY


def plain_key(runtime: Runtime, key: object) -> object:
    """A key or a member, for Python itself to put in a new dict or set."""
    if not is_hashed_plainly(runtime, key):
        what = "a signal, or an object with its own ==, cannot be a new key or member"
        raise KindError(what, "Make the dict or set in __init__, or use a list.")
    return key


def _is_found_by_hash(runtime: Runtime, table: dict[object, object], key: object) -> bool:
    """If not, the keys are compared with it in turn."""
    if not is_hashed_plainly(runtime, key):
        return False
    record = runtime.heap.record(table)
    if isinstance(key, Value) or record.is_lasting:  # those that the call makes have plain keys
        kinds = runtime.memos.setdefault("kinds of key", {})
        if id(table) not in kinds or not record.is_lasting:
            kinds[id(table)] = set(map(type, _keys(table)))
        found: Any = kinds[id(table)]
        if isinstance(key, Value) and BitPattern in found:
            return False
        return not any(runtime.users_methods(each) & _OWN_EQUALITY for each in found)
    return True


def _keys(table: dict[object, object]) -> list[object]:
    if isinstance(table, dict):
        return list(dict.keys(table))
    base: Any = set if isinstance(table, set) else frozenset
    return sorted(base.__iter__(table), key=lambda each: repr(each) if type(each) in ATOMS else "")


def _find(
    runtime: Runtime,
    table: dict[object, object],
    key: object,
    found: Callable[[object], object],
    missing: Callable[[object], object],
) -> object:
    """`found(k)` for the table's own `k` that equals `key`, whichever that is; else `missing`."""
    heap, branching, paths = runtime.heap, runtime.branching, runtime.paths
    if type(key) is Choice:
        return key._map_(lambda one: _find(runtime, table, one, found, missing))

    def at(known: object) -> object:
        value = dict.get(table, known, UNBOUND)
        if not is_hole(value):
            return found(known)
        return branching.split(value, lambda one: (missing if one is UNBOUND else found)(known))

    record = heap.record(table)
    if _is_found_by_hash(runtime, table, key):
        return at(key)
    record.reads_all = True
    paths.begin()
    for candidate in _keys(table):
        if paths.next():
            branching.run(_try_key, runtime, key, candidate, at)
    if paths.next():
        branching.run(missing, key)
    return branching.close()


def _try_key(
    runtime: Runtime, key: object, known: object, at: Callable[[object], object]
) -> object:
    if any(runtime.users_methods(type(each)) & _OWN_EQUALITY for each in (key, known)):
        is_by_address = object.__hash__ in (type(key).__hash__, type(known).__hash__)
        if is_by_address and key is not known:
            return None
    matches = runtime.truth(runtime.call(in_python.matches, key, known))
    return at(known) if runtime.paths.test(matches) else None


def _value(runtime: Runtime, table: dict[object, object], key: object) -> object:
    runtime.heap.note_read(runtime.heap.record(table), key)
    return runtime.resolved(dict.__getitem__(table, key), "this item")


@models(dict.__getitem__, whole=True)
def load_from_dict(runtime: Runtime, table: dict[object, object], key: object) -> object:
    def missing(key: object) -> object:
        _note_absence(runtime, table, key)
        method = runtime.special(table, "__missing__")
        if method is None and not depends_on_signal(key):
            raise KeyError(key)
        return method(key) if method else runtime.fault(KeyError(key))

    return _find(runtime, table, key, functools.partial(_value, runtime, table), missing)


def _note_absence(runtime: Runtime, table: object, key: object) -> None:
    if is_hashed_plainly(runtime, key):
        runtime.heap.note_read(runtime.heap.record(table), key)


@models(dict.get, whole=True)
def _get(
    runtime: Runtime, table: dict[object, object], key: object, default: object = None
) -> object:
    runtime.heap.read_keys(table)
    return _find(runtime, table, key, functools.partial(_value, runtime, table), lambda _: default)


@models(dict.__contains__, whole=True)
def _has_key(runtime: Runtime, table: dict[object, object], key: object) -> object:
    runtime.heap.read_keys(table)
    return _find(runtime, table, key, lambda _: True, lambda _: False)


@models(dict.__len__)
def _length(runtime: Runtime, table: dict[object, object]) -> object:
    if not runtime.heap.read_keys(table).order:
        return dict.__len__(table)
    present = lambda one: one is not UNBOUND  # noqa: E731
    return sum(runtime.branching.split(each, present) for each in list(dict.values(table)))


def store_in_dict(runtime: Runtime, table: Any, key: object, value: object, name: str) -> None:
    heap = runtime.heap

    def store(known: object) -> None:
        spelled = f"{name}[{known!r}]" if type(known) in ATOMS else name
        slot = heap.slot(heap.record(table), known)
        if slot.key is not known and is_hole(slot.get()) and memo_key(slot.key) != memo_key(known):
            what = f"the keys {slot.key!r} and {known!r} are equal, and differ in type"
            raise KindError(what, "Spell the key in one way.")
        runtime.store(slot, value, spelled)

    def missing(key: object) -> None:
        if not runtime.scope.matters(runtime.paths.condition()):
            return
        if value is UNBOUND:
            runtime.fault(KeyError(key))
        cases = runtime.cases(key) or [key]
        runtime.each(cases[0], lambda one: store(plain_key(runtime, one)))

    _find(runtime, table, key, store, missing)


@models(dict.__setitem__, dict.__delitem__, whole=True)
@models(OrderedDict.__setitem__, OrderedDict.__delitem__, whole=True)
def _set_item(runtime: Runtime, table: object, key: object, value: object = UNBOUND) -> None:
    runtime.each(table, lambda one: store_in_dict(runtime, one, key, value, "this dict"))


@models(defaultdict.__missing__, whole=True)
def _default(runtime: Runtime, table: Any, key: object) -> object:
    """Where the key cannot be added, a constant is given all the same, and the keys are hidden."""
    heap, record = runtime.heap, runtime.heap.record(table)
    if table.default_factory is None:
        runtime.fault(KeyError(key))
    is_constant = record.is_lasting or table.default_factory in (int, bool, float, str, tuple)
    if not record.is_lasting and (is_hashed_plainly(runtime, key) or not is_constant):
        value = runtime.call(table.default_factory)
        runtime.call(type(table).__setitem__, table, key, value)
        return value
    with heap.pure("the factory of this defaultdict", is_constant=True):
        value = runtime.call(table.default_factory)
    what = "this defaultdict"
    error = would_be_state(what, here()) if record.is_lasting else changed_under_signal(what)
    survey = Survey(runtime, [value])
    if KEYS in record.reads or survey.mutable or survey.objects or survey.has_signal:
        raise error
    record.hidden = error
    return value


@models(defaultdict.__init__)
def _initialize(
    runtime: Runtime, table: Any, factory: Any = None, *args: object, **named: object
) -> None:
    runtime.heap.check_private(runtime.heap.record(table), "this dict")
    table.default_factory = factory
    _update(runtime, table, *args, **named)


@models(dict.__init__, dict.update, OrderedDict.__init__, OrderedDict.update, whole=True)
def _update(runtime: Runtime, table: object, /, *args: object, **named: object) -> None:
    put = operator.setitem if isinstance(table, OrderedDict) else dict.__setitem__
    runtime.call(in_python.update, put, table, *args, **named)


def _reorder(
    method: Callable[..., object], runtime: Runtime, table: object, *args: object, **kwargs: object
) -> object:
    runtime.heap.read_all(table)
    change_unseen(runtime, table)
    return method(table, *(plain_key(runtime, each) for each in args), **kwargs)


for _method in (dict.popitem, OrderedDict.popitem, OrderedDict.move_to_end):
    MODELS[_method] = for_each_option(functools.partial(_reorder, _method))


@models(dict.__ior__, OrderedDict.__ior__)
def _update_in_place(runtime: Runtime, table: object, source: object) -> object:
    _update(runtime, table, source)
    return table


@models(dict.copy, OrderedDict.copy, defaultdict.copy, defaultdict.__copy__)
def copy_of_dict(runtime: Runtime, table: Any) -> object:
    runtime.heap.read_all(table)
    base: Any = next(each for each in (OrderedDict, defaultdict, dict) if isinstance(table, each))
    if type(table) is not base and base is not dict:
        raise ControlFlowError(f"a {type(table).__name__} cannot be copied", "Use dict(x).")
    for key in dict.keys(table):
        plain_key(runtime, key)
    copy = dict(dict.items(table)) if base is dict else table.copy()
    runtime.heap.born(copy)
    return copy


@models(dict.__or__, OrderedDict.__or__, defaultdict.__or__)
def _union(runtime: Runtime, a: object, b: object) -> object:
    return (
        _update_in_place(runtime, copy_of_dict(runtime, a), b)
        if isinstance(b, dict)
        else NotImplemented
    )


@models(dict.__eq__)
def _equal(runtime: Runtime, a: object, b: object) -> object:
    return (
        runtime.call(in_python.have_equal_entries, a, b) if isinstance(b, dict) else NotImplemented
    )


@models(OrderedDict.__eq__)
def _equal_in_order(runtime: Runtime, a: object, b: object) -> object:
    if not isinstance(b, OrderedDict):
        return _equal(runtime, a, b)
    entries = (runtime.call(tuple, runtime.call(OrderedDict.items, each)) for each in (a, b))
    return runtime.call(in_python.are_equal, *entries)


@models(dict.__ne__)
def _not_equal(runtime: Runtime, a: object, b: object) -> object:
    return runtime.negate(_equal(runtime, a, b)) if isinstance(b, dict) else NotImplemented


def keywords(runtime: Runtime, source: object) -> object:
    """`**source`. Dicts that a signal chose are merged key by key."""
    if type(source) is dict:
        return copy_of_dict(runtime, source)
    pairs = runtime.each(source, lambda one: tuple(runtime.call(dict, one).items()))
    entries: Any = spread(runtime, pairs)
    return {plain_key(runtime, key): value for key, value in entries}


@models(set.__contains__, frozenset.__contains__)
def _has_member(runtime: Runtime, members: Any, item: object) -> object:
    runtime.heap.read_all(members)
    if _is_found_by_hash(runtime, members, item):
        return (set if isinstance(members, set) else frozenset).__contains__(members, item)
    return runtime.call(in_python.has, tuple(_keys(members)), item)


@models(range.__contains__, bytes.__contains__)
def _in_numbers(runtime: Runtime, numbers: Any, item: object) -> object:
    number = lift(item) if depends_on_signal(item) else item
    if not isinstance(number, Number | IntSignal) or not depends_on_signal(number):
        return runtime.foreign(type(numbers).__contains__)(numbers, item)
    exact = number._integer() if isinstance(number, Number) else number
    if isinstance(numbers, range) and numbers.step == 1:
        return (exact >= numbers.start) & (exact < numbers.stop)
    return runtime.call(in_python.has, numbers, exact)


def _through_view(name: str) -> Callable[..., object]:
    """A read-only proxy, or a view, asks the mapping behind it."""

    def model(runtime: Runtime, view: object, *args: object) -> object:
        table = viewed(view)
        if name == "__contains__" and VIEWS[type(view)][1]:
            return runtime.call(in_python.has, view, *args)
        method = getattr(type(table) if type(view) is MappingProxyType else dict, name)
        return runtime.call(method, table, *args)

    return for_each_option(model)


for _view in VIEWS:
    for _name in ("__len__", "__contains__", "__getitem__", "get", "keys", "values", "items"):
        if _name in vars(_view):
            MODELS[vars(_view)[_name]] = _through_view(_name)
