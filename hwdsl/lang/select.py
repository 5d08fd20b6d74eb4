"""Multiplexers: choosing between values by a signal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar, cast, overload

from hwdsl.ir import Node
from hwdsl.ir.errors import BoundsError, KindError

from .bits import Bit, Bits, SInt, UInt, as_integer, constant_index, unsigned
from .enums import Enum
from .fixed import Fixed, choose_fixed, in_one_format
from .integers import Integer, IntSignal, choose_integer, integer, range_of
from .netlist import Netlist, netlist_for
from .value import Leaf, V, Value, convert, describe, lift, zero

K = TypeVar("K")
Chooser = Callable[[Netlist, Node, object, object], object]
Zero = Callable[[object], object]  # given an item, the value for an index out of range
MISMATCH = object()


def try_choose(netlist: Netlist, select: Node, if_one: object, if_zero: object) -> object:
    """One value that is `if_one` where `select` is 1; MISMATCH if they have no type in common."""
    if if_one is if_zero:
        return if_one
    if isinstance(if_one, int | IntSignal) and isinstance(if_zero, int | IntSignal):
        if isinstance(if_one, int) and isinstance(if_zero, int) and if_one == if_zero:
            return if_one
        return choose_integer(netlist, select, if_one, if_zero)
    if isinstance(if_one, Fixed) or isinstance(if_zero, Fixed):
        chosen = choose_fixed(netlist, select, if_one, if_zero)
        return MISMATCH if chosen is None else chosen
    T = _common_type(if_one, if_zero)
    if T is None:
        return MISMATCH
    if not issubclass(T, Value):
        one, zero = cast("tuple[Bit | Integer, ...]", (if_one, if_zero))
        return choose_integer(netlist, select, as_integer(one), as_integer(zero))
    arms = [convert(each, T)._leaves() for each in (if_one, if_zero)]
    return T._assemble(
        a._wrap(netlist.mux(select, netlist.node_of(a), netlist.node_of(b)), netlist)
        for a, b in zip(*arms, strict=True)
    )


def _common_type(a: object, b: object) -> type[Value] | type[int] | None:
    if type(a) is type(b):
        return type(a) if isinstance(a, Value) else None
    for typed, other in ((a, b), (b, a)):
        if isinstance(typed, Leaf) and isinstance(other, int | IntSignal):
            (low, high), (least, most) = range_of(other), typed._range()
            if least <= low and high <= most and not isinstance(typed, Enum):
                return type(typed)
            return int if isinstance(typed, Bit) else None
        if isinstance(typed, Bit) and isinstance(other, Bit):
            return Bit
        # Bits and UInt compute alike. Bits and SInt do not, so neither can stand for both.
        if isinstance(typed, UInt) and type(other) is Bits[typed.N]:
            return type(typed)
    return None


def choose(netlist: Netlist, select: Node, if_one: object, if_zero: object) -> object:
    """Like `try_choose`, but field by field through Python containers, and strict."""
    if_one, if_zero = lift(if_one), lift(if_zero)
    chosen = try_choose(netlist, select, if_one, if_zero)
    if chosen is not MISMATCH:
        return chosen
    if isinstance(if_one, Value) or isinstance(if_zero, Value):
        specific = isinstance(if_one, Value) and getattr(if_one, "_family", None) is not Bits
        T = type(cast(Value, if_one if specific or not isinstance(if_zero, Value) else if_zero))
        return try_choose(netlist, select, convert(if_one, T), convert(if_zero, T))
    if type(if_one) is type(if_zero):
        other: Any = if_zero
        if isinstance(if_one, list | tuple) and len(if_one) == len(other):
            parts = [choose(netlist, select, a, b) for a, b in zip(if_one, other, strict=True)]
            return rebuilt(if_one, parts)
        if isinstance(if_one, dict) and if_one.keys() == other.keys():
            return {key: choose(netlist, select, if_one[key], other[key]) for key in if_one}
    raise KindError(f"cannot choose between {describe(if_one)} and {describe(if_zero)}")


def rebuilt(like: object, parts: Iterable[object]) -> object:
    """A list, or a tuple of the same class as `like`, whose own constructor is not run."""
    return tuple.__new__(type(like), parts) if isinstance(like, tuple) else list(parts)


def zero_like(item: Any) -> object:
    if hasattr(type(item), "dtype") and item.dtype.kind in "biu" and item.ndim:
        return item & ~item  # a NumPy array, which must not become a list
    item = lift(item)
    if isinstance(item, Value):
        return zero(type(item))
    if isinstance(item, int | IntSignal):
        return 0
    if isinstance(item, list | tuple):
        return rebuilt(item, map(zero_like, item))
    if isinstance(item, dict):
        return {key: zero_like(each) for key, each in item.items()}
    raise BoundsError(
        f"the index may be out of range, and there is no zero to stand for {describe(item)}",
        "Give an entry for every value of the index.",
    )


def select_by_bits(
    items: Sequence[object], index: Bits, chooser: Chooser, reach: int, zero: Zero = zero_like
) -> object:
    """`items[index]` as a tree of two-way choices. The index is known to be below `reach`."""
    if index._netlist is None:
        return items[int(index)] if int(index) < len(items) else zero(items[0])
    netlist = netlist_for(index)
    node = netlist.node_of(index)
    level = list(islice(items, min(reach, len(items))))
    try:
        beyond = zero(level[0]) if reach > len(level) else MISMATCH
    except BoundsError as error:
        netlist.refuse(error)
    if {type(item) for item in level} == {int}:
        return _table_of_ints(cast("list[int]", level), index, reach)
    used = (len(level) - 1).bit_length()
    for position in range(used):
        bit = netlist.slice(node, position, 1)
        if len(level) % 2:
            level.append(level[-1] if beyond is MISMATCH else beyond)
        level = [chooser(netlist, bit, b, a) for a, b in zip(level[::2], level[1::2], strict=True)]
    if reach <= 1 << used:
        return level[0]
    too_high = netlist.nonzero(netlist.slice(node, used, node.width - used))
    return chooser(netlist, too_high, beyond, level[0])


def _table_of_ints(table: list[int], index: Bits, reach: int) -> Integer:
    """All entries get one width first, so that they can be read and checked in the Verilog."""
    reachable = table + [0] * (reach > len(table))
    low, high = min(reachable), max(reachable)
    T = SInt[max(~low, high).bit_length() + 1] if low < 0 else UInt[high.bit_length()]
    entry = cast(Bits, select_by_bits([T(each) for each in table], index, choose, reach))
    return integer(netlist_for(index), netlist_for(index).node_of(entry), (low, high))


def element_at(
    items: Sequence[object],
    key: object,
    T: type[Value] | None = None,
    chooser: Chooser = choose,
    beyond: Zero = zero_like,
) -> object:
    """`items[key]` for an index that may be a signal; out of range it reads 0."""
    if not items:
        if T is None:
            raise BoundsError("there is nothing to choose from")
        return zero(T)
    key = lift(key)
    index = unsigned(as_index(key), "an index", wrap_at=len(items))
    reach = key.high + 1 if isinstance(key, IntSignal) and key.low >= 0 else 1 << index.N
    return select_by_bits(items, index, chooser, reach, beyond)


def as_index(key: object) -> object:
    return UInt[key._node.width](key) if isinstance(key, Enum) else key


def index_matches(key: object, length: int) -> list[Bit]:
    """For each position that an index can reach, whether it is there."""
    index = unsigned(as_index(lift(key)), "an index", wrap_at=length)
    return [index == position for position in range(min(length, 1 << index.N))]


def listed(items: object) -> list[object]:
    items = lift(items)
    if not isinstance(items, Iterable):
        raise KindError(f"expected a list or an array, not {describe(items)}")
    return [lift(each) for each in items]


@overload
def mux(options: Sequence[int], select: object) -> int: ...  # type: ignore[overload-overlap]
@overload
def mux(options: Sequence[V | int], select: object) -> V: ...
@overload
def mux(options: object, select: object) -> Any: ...
def mux(options: object, select: object) -> object:
    """`options[select]`. Out of range it gives 0."""
    options = in_one_format(listed(options))
    select = lift(select)
    typed = [each for each in options if isinstance(each, Value)]
    # So that the result's type does not depend on which one a constant picks.
    if typed and not all(type(each) is type(typed[0]) for each in options):
        T = type(next((x for x in typed if getattr(x, "_family", None) is not Bits), typed[0]))
        options = [convert(each, T) for each in options]
    if isinstance(select, int):
        return options[constant_index(select, len(options), "these options")]
    return element_at(options, select)


@overload
def list_lookup(items: Sequence[V], select: object, default: object = 0) -> V: ...
@overload
def list_lookup(items: Sequence[object], select: object, default: object = 0) -> Any: ...
def list_lookup(items: Sequence[object], select: object, default: object = 0) -> object:
    """`items[select]`, or `default` out of range."""
    items = listed(items)
    if isinstance(index := lift(select), Leaf) and not isinstance(index, Fixed):
        del items[index._range()[1] + 1 :]
    return dict_lookup(dict(enumerate(items)), select, default)


@overload
def dict_lookup(table: Mapping[K, V], select: object, default: object = 0) -> V: ...
@overload
def dict_lookup(table: Mapping[K, object], select: object, default: object = 0) -> Any: ...
def dict_lookup(table: Mapping[K, object], select: object, default: object = 0) -> object:
    """The value of the first key that equals `select`, or `default`. A key may be a BitPattern."""
    if not isinstance(table, Mapping):
        raise KindError(f"expected a dict, not {describe(table)}", "For a list, use m.list_lookup.")
    result = default
    if table and type(default) is int and default == 0:
        result = zero_like(next(iter(table.values())))
    for key, value in reversed(list(table.items())):
        result = mux([result, value], lift(select) == key)
    return result
