"""Models of lists, tuples and deques: their items at a signal index, and changes under signals."""

from __future__ import annotations

import array
import operator
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from hwdsl.ir.errors import BoundsError
from hwdsl.lang.enums import Enum
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.netlist import Operand
from hwdsl.lang.select import as_index, element_at, index_matches, zero_like
from hwdsl.lang.value import Leaf, is_constant, lift

from ..choice import UNBOUND, Choice, is_hole
from ..foreign import Survey, as_data, born
from ..heap import ATOMS, is_built_in
from ..iteration import gathered
from ..operators import depends_on_signal, new_list
from ..runtime import MODELS, Runtime, for_each_option, models
from ..slots import sequence_class
from . import in_python
from . import iterators_in_python as iterators


def _index(runtime: Runtime, key: object) -> Any:
    """An int, a signal, a slice or a choice of them."""
    key = lift(as_data(runtime, key)) if type(key) is not int else key
    if type(key) is slice:
        bounds = [as_data(runtime, each) for each in (key.start, key.stop, key.step)]
        return slice_by_cases(runtime, *bounds)
    return int(key) if isinstance(key, Leaf) and is_constant(key) else key


def slice_by_cases(runtime: Runtime, *bounds: object) -> object:
    """A slice or, if signals bound it, a choice of slices."""
    return _slice(runtime, *(runtime.cases(*bounds) or bounds))


@for_each_option
def _slice(runtime: Runtime, *bounds: object) -> slice:
    return slice(*bounds)


def check_range(runtime: Runtime, key: object, length: int, what: str) -> None:
    """Raises IndexError in the cycles in which a signal index is past the end."""
    if isinstance(key, Enum) and key._netlist:
        runtime.scope.note_valid_codes(key._node, tuple(key._members))
    index = as_index(key)
    number = index._integer() if isinstance(index, Leaf) else index
    if isinstance(number, IntSignal | int):
        is_outside = (number >= length) | (number < -length)
        runtime.fault_where(is_outside, IndexError(f"{what} index out of range"))


def item_at(runtime: Runtime, items: Sequence[object], key: object, what: str) -> object:
    """Out of range, which fails the simulation, it is 0 or else any item."""

    def beyond(item: object) -> object:
        try:
            return born(runtime, zero_like(item)) if not Survey(runtime, [item]).methods else item
        except BoundsError:
            return item

    check_range(runtime, key, len(items), what)
    if not items:
        runtime.fault(IndexError(f"{what} index out of range"))
    merge = runtime.branching.merge
    found = element_at(items, key, None, lambda _, select, a, b: merge(select, a, b), beyond)
    return runtime.resolved(found, "this item")


@models(*(each.__getitem__ for each in (list, deque, tuple, str, bytes, range)), whole=True)
@models(bytearray.__getitem__, array.array.__getitem__, whole=True)
def load_from_sequence(runtime: Runtime, items: object, key: object) -> object:
    heap, key = runtime.heap, _index(runtime, key)
    if type(items) is Choice or type(key) is Choice:
        each = runtime.each
        found = each(items, lambda x: each(key, lambda k: load_from_sequence(runtime, x, k)))
        are_slices = type(key) is slice or (type(key) is Choice and key._are_all(slice))
        are_lists = type(found) is Choice and found._are_all(list)
        return new_list(runtime, found) if are_slices and are_lists else found
    base: Any = next(each for each in type(items).__mro__ if is_built_in(each))
    if base in (list, deque):
        record = heap.record(items)
        if type(key) is int and not record.has_holes and not record.hidden:
            if not -base.__len__(items) <= key < base.__len__(items) or key < 0:
                heap.read_keys(items)
            value = base.__getitem__(items, key)
            heap.note_read(record, key % base.__len__(items))
            return runtime.resolved(value, "this item")
        if type(key) is slice and base is not list:
            return base.__getitem__(items, key)  # for Python's own error
        found = load_from_sequence(runtime, heap.contents(items), key)
        return runtime.call(list, found) if type(key) is slice else found
    if base in (bytearray, array.array):
        heap.read_all(items)
    if isinstance(key, Operand):
        return item_at(runtime, base.__getitem__(items, slice(None)), key, "list")
    found = base.__getitem__(items, key)
    return (
        born(runtime, found)
        if base in (bytearray, array.array)
        else runtime.resolved(found, "this item")
    )


def store_in_sequence(
    runtime: Runtime, items: object, key: object, value: object, name: str
) -> None:
    heap, key = runtime.heap, _index(runtime, key)
    base, record = sequence_class(items), heap.record(items)
    if type(key) is Choice:
        key._map_(lambda one: store_in_sequence(runtime, items, one, value, name))
    elif record.has_holes and any(map(is_hole, heap.items(items))):
        _with_no_holes(runtime, items, lambda: store_in_sequence(runtime, items, key, value, name))
    elif isinstance(key, Operand):
        check_range(runtime, key, base.__len__(items), "list assignment")
        for position, matches in enumerate(index_matches(key, base.__len__(items))):
            runtime.branch(
                matches, lambda: store_in_sequence(runtime, items, position, value, name)
            )
    elif value is UNBOUND:
        change(runtime, base.__delitem__, items, key)
    elif type(key) is slice:
        change(runtime, base.__setitem__, items, key, gathered(runtime, value))
    else:
        if record.hidden:
            raise record.hidden
        base.__getitem__(items, key)  # for Python's own error, if the index is bad
        runtime.store(heap.slot(record, operator.index(key) % base.__len__(items)), value, name)


@models(list.__setitem__, list.__delitem__, deque.__setitem__, deque.__delitem__, whole=True)
def _set_item(runtime: Runtime, items: object, key: object, value: object = UNBOUND) -> None:
    runtime.each(items, lambda one: store_in_sequence(runtime, one, key, value, "this list"))


def _with_no_holes(runtime: Runtime, items: object, action: Callable[[], object]) -> object:
    """Runs `action` for each length that a list can have, with its items moved together."""

    def packed(contents: tuple[object, ...]) -> object:
        heap, record = runtime.heap, runtime.heap.record(items)
        record.repacks += 1
        for index in reversed(range(len(heap.items(items)))):
            heap.write(
                heap.slot(record, index), contents[index] if index < len(contents) else UNBOUND
            )
        return action()

    return runtime.each(runtime.heap.contents(items), packed)


@for_each_option
def change(runtime: Runtime, method: Callable[..., object], items: Any, *args: object) -> object:
    """Tries one of Python's own methods on a copy, and stores what it has changed."""
    heap, registers = runtime.heap, runtime.registers
    record, layout, before = heap.read_all(items), registers.layout(items), heap.items(items)
    if record.has_holes and any(map(is_hole, before)):
        return _with_no_holes(runtime, items, lambda: change(runtime, method, items, *args))
    trial = list(before) if isinstance(items, list) else deque(before, items.maxlen)
    result = method(trial, *args)
    after = tuple(trial)
    record.repacks += isinstance(items, deque)  # Python would end a loop over it with an error
    if layout and len(after) != len(layout.keys):
        registers.resize(items, layout, after)
        return runtime.resolved(result, "this item")
    is_back = bool(layout) and len(before) != len(after)
    if layout and is_back:  # with blanks, so that each store below is seen as a change
        registers.resize(items, layout, (None,) * len(after))
    for index in reversed(range(len(after), len(heap.items(items)))):
        runtime.store(heap.slot(record, index), UNBOUND, "this list")
    for index, item in enumerate(after):
        if is_back or index >= len(before) or item is not before[index]:
            runtime.store(heap.slot(record, index), item, "this list")
    return runtime.resolved(result, "this item")


def _changer(method: Callable[..., object], takes_index: bool) -> Callable[..., object]:
    def model(runtime: Runtime, items: object, *args: object) -> object:
        if takes_index and args:
            index = _index(runtime, args[0])
            args = (*(runtime.cases(index) or [index]), *args[1:])
        held = args[int(takes_index) :]  # these go in as they are, choices too
        call = lambda trial, *index: method(trial, *index, *held)  # noqa: E731
        return change(runtime, call, items, *args[: int(takes_index)])

    return model


for _method in (list.insert, list.pop, deque.insert, deque.rotate):
    MODELS[_method] = _changer(_method, takes_index=True)
for _method in (list.reverse, deque.reverse, deque.pop, deque.popleft, deque.clear):  # type: ignore[assignment]
    MODELS[_method] = _changer(_method, takes_index=False)
MODELS[deque.append], MODELS[deque.appendleft] = (
    _changer(each, takes_index=False) for each in (deque.append, deque.appendleft)
)


@models(list.append, whole=True)
def append(runtime: Runtime, items: Any, item: object) -> None:
    heap = runtime.heap
    if type(items) is Choice:
        return items._map_(lambda one: append(runtime, one, item))
    record = heap.record(items)
    if runtime.registers.layout(items) if record.is_lasting or record.slots else None:
        change(runtime, lambda trial: trial.append(item), items)
    elif record.is_lasting:
        runtime.registers.copies.before_change(items)
        heap.append_to_log(record, "this list")
        list.append(items, item)
    else:
        runtime.store(heap.slot(record, list.__len__(items)), item, "this list")


@models(list.clear, dict.clear)
def _clear(runtime: Runtime, items: Any) -> None:
    """A lasting container that is emptied before it is read is as good as new."""
    heap, record = runtime.heap, runtime.heap.record(items)
    is_unread = not (record.reads or record.reads_all or record.slots or record.hidden)
    if record.is_lasting and is_unread and not runtime.paths.conditional:
        heap.append_to_log(record, f"this {type(items).__name__}")
        del heap.records[id(items)]
        heap.born(items)
    if isinstance(items, list):
        change(runtime, list.clear, items)
    else:
        for key in list(dict.keys(items)):
            runtime.store(heap.slot(heap.record(items), key), UNBOUND, "this dict")


@models(list.__imul__)
def _repeat_in_place(runtime: Runtime, items: object, count: object) -> object:
    repeated = runtime.call(list.__mul__, items, count)
    store_in_sequence(runtime, items, slice(None), repeated, "this list")
    return items


@models(list.remove, deque.remove, whole=True)
def _remove(runtime: Runtime, items: object, item: object) -> None:
    def remove(one: object) -> None:
        found = runtime.each(
            runtime.heap.contents(one), lambda held: runtime.call(in_python.index, held, item)
        )
        position = (runtime.cases(found) or [found])[0]
        change(runtime, sequence_class(one).__delitem__, one, position)

    runtime.each(items, remove)


@models(list.__len__, deque.__len__)
def _length(runtime: Runtime, items: object) -> object:
    if not runtime.heap.read_keys(items).has_holes:
        return sequence_class(items).__len__(items)
    present = lambda one: one is not UNBOUND  # noqa: E731
    return sum(runtime.branching.split(each, present) for each in runtime.heap.items(items))


def _own_items(runtime: Runtime, items: object) -> object:
    """As a tuple, whatever a subclass has overridden."""
    if isinstance(items, tuple):
        return tuple(tuple.__iter__(items))
    return runtime.heap.contents(items)


@models(list, whole=True)
def _list(runtime: Runtime, source: object = ()) -> object:
    if id(source) in runtime.cursors or (
        type(source) is list and runtime.heap.record(source).has_holes
    ):
        return runtime.call(iterators.collect, source)  # with its holes, which is cheaper
    return runtime.each(gathered(runtime, source), lambda items: _made(runtime, list(items)))


def _made(runtime: Runtime, container: object) -> object:
    runtime.heap.born(container)
    return container


@models(tuple, whole=True)
def _tuple(runtime: Runtime, source: object = ()) -> object:
    return gathered(runtime, source)


@models(tuple.__new__, whole=True)
def _new_tuple(runtime: Runtime, kind: type, source: object = ()) -> object:
    return runtime.each(gathered(runtime, source), lambda items: tuple.__new__(kind, items))


@models(list.__init__, deque.__init__)
def _initialize(
    runtime: Runtime, items: object, iterable: object = (), maxlen: object = None
) -> None:
    runtime.heap.check_private(runtime.heap.record(items), "this list")
    base = sequence_class(items)
    base.__init__(items, *([(), maxlen] if base is deque else []))
    runtime.call(in_python.extend, items, iterable, base.append)


@models(list.copy, deque.copy, deque.__copy__)
def _copy(runtime: Runtime, items: Any) -> object:
    contents = _own_items(runtime, items)
    if isinstance(items, list):
        return runtime.call(list, contents)
    return runtime.call(type(items), contents, *([] if items.maxlen is None else [items.maxlen]))


def _extender(append: object, gives_it: bool) -> Callable[..., object]:
    def model(runtime: Runtime, items: object, source: object) -> object:
        extended = runtime.call(in_python.extend, items, source, append)
        return extended if gives_it else None

    return model


for _base in (list, deque):
    MODELS[_base.extend] = _extender(_base.append, gives_it=False)
    MODELS[_base.__iadd__] = _extender(_base.append, gives_it=True)
MODELS[deque.extendleft] = _extender(deque.appendleft, gives_it=False)


def _operator(base: type, name: str) -> Callable[..., object]:
    """`+`, `*` and the comparisons, on the items as tuples."""

    @for_each_option
    def on_tuples(runtime: Runtime, a: tuple[object, ...], b: Any) -> object:
        if name in ("add", "mul", "rmul"):
            joined = a + b if name == "add" else a * b
            return joined if base is tuple else _made(runtime, list(joined))
        if all(type(each) in ATOMS for each in (*a, *b)):
            return getattr(operator, name)(a, b)
        if name in ("eq", "ne"):
            is_equal = runtime.call(in_python.are_equal, a, b)
            return is_equal if name == "eq" else runtime.negate(is_equal)
        return runtime.to_bool(runtime.call(in_python.order, a, b, getattr(operator, name)))

    @for_each_option
    def model(runtime: Runtime, a: object, b: Any) -> object:
        if not name.endswith("mul"):
            if not isinstance(b, base):
                return NotImplemented
            b = _own_items(runtime, b)
        elif not hasattr(type(b), "__index__"):
            return NotImplemented
        elif depends_on_signal(b := as_data(runtime, b)):
            b = (runtime.cases(b) or [b])[0]
        result = on_tuples(runtime, _own_items(runtime, a), b)
        return (
            new_list(runtime, result)
            if type(result) is Choice and result._are_all(list)
            else result
        )

    return model


for _base in (list, tuple, deque):  # type: ignore[assignment]
    _names = ["eq", "ne", "lt", "le", "gt", "ge"] + ["add", "mul", "rmul"] * (_base is not deque)
    MODELS.update({getattr(_base, f"__{each}__"): _operator(_base, each) for each in _names})


def _searcher(model: object) -> Callable[..., object]:
    def search(runtime: Runtime, items: object, *args: object) -> object:
        def within(one: object) -> object:
            is_own = type(one) in (list, deque) and model is not in_python.index
            held = one if is_own else _own_items(runtime, one)
            return runtime.each(held, lambda them: runtime.call(model, them, *args))

        return runtime.each(items, within)

    return search


for _base in (list, tuple, deque):  # type: ignore[assignment]
    MODELS[_base.__contains__] = _searcher(in_python.has)
    MODELS[_base.count], MODELS[_base.index] = map(_searcher, (in_python.count, in_python.index))
models(tuple.__len__)(lambda runtime, items: tuple.__len__(items))
