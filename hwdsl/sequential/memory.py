"""`Memory` and `MultiportMemory`, and their use as arrays inside `__call__`."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Mapping
from typing import Any, cast

from hwdsl import ir
from hwdsl.ir import Op
from hwdsl.ir.errors import KindError, LimitError, RangeError
from hwdsl.lang.attributes import GivenAttributes, checked_attributes
from hwdsl.lang.bits import Bits, Clock, check_size
from hwdsl.lang.context import current_scope
from hwdsl.lang.directions import Declared, Directed, In, undirected
from hwdsl.lang.functions import as_bits, from_bits
from hwdsl.lang.io import IO
from hwdsl.lang.limits import MAX_MEMORY_HEIGHT
from hwdsl.lang.static import MemoryOf, Word
from hwdsl.lang.value import Leaf, Value, convert, is_constant, lift
from hwdsl.sequential.generator import Primitive

from .memory_access import MemoryInstance, MemoryShape
from .register import Register


class MultiportMemory(Primitive[MemoryOf[Word]]):
    """A RAM with ports `RADDR_i RDATA_i [RE_i]`, `WADDR_i WDATA_i WE_i [WMASK_i]` and `CLK`.

    With `lane_width`, bit k of a mask lets the k-th group of that many bits be written. Of two
    writes to one bit in one cycle, the higher-numbered port's wins. With `clock_per_port`, `RCLK_i`
    and `WCLK_i` stand in place of `CLK`.
    """

    _instance_class = MemoryInstance

    def __init__(
        self,
        height: int,
        T: type[Word] | Directed,
        num_read_ports: int = 1,
        num_write_ports: int = 1,
        has_read_enable: bool = False,
        read_latency: int = 0,
        init: Iterable[object] | None = None,
        lane_width: int | None = None,
        *,
        clock_per_port: bool = False,
        attributes: GivenAttributes = None,
    ) -> None:
        self._attributes_ = checked_attributes(attributes)
        readers, writers = [
            [f"_{index}" for index in range(check_size(count, "a number of ports"))]
            for count in (num_read_ports, num_write_ports)
        ]
        _build(
            self,
            height,
            T,
            readers,
            writers,
            has_read_enable,
            read_latency,
            init,
            lane_width,
            clock_per_port,
        )


class Memory(Primitive[MemoryOf[Word]]):
    """A RAM or ROM, with ports `RADDR RDATA [RE] WADDR WDATA WE [WMASK] CLK`.

    Unwritten words are 0. With `lane_width`, each bit of the mask lets that many bits be written.
    Through the ports, a read and a write of one address in one cycle gives the old word. With
    `clock_per_port`, `RCLK` and `WCLK` stand in place of `CLK`.
    """

    _instance_class = MemoryInstance

    def __init__(
        self,
        height: int,
        T: type[Word] | Directed,
        read_latency: int = 0,
        read_only: bool = False,
        init: Iterable[object] | None = None,
        has_read_enable: bool = False,
        lane_width: int | None = None,
        *,
        clock_per_port: bool = False,
        attributes: GivenAttributes = None,
    ) -> None:
        self._attributes_ = checked_attributes(attributes)
        writers = [] if read_only else [""]
        _build(
            self,
            height,
            T,
            [""],
            writers,
            has_read_enable,
            read_latency,
            init,
            lane_width,
            clock_per_port,
        )


def _build(
    owner: Any,
    height: int,
    declared: Declared,
    readers: list[str],
    writers: list[str],
    has_read_enable: bool,
    read_latency: int,
    init: Iterable[object] | None,
    lane_width: int | None,
    clock_per_port: bool,
) -> None:
    T, height = undirected(declared), check_size(height, "a memory's height")
    if not height:
        raise RangeError("a memory needs a height of 1 or more")
    if height > MAX_MEMORY_HEIGHT:
        raise LimitError(f"a height of {height:,} is past the limit of {MAX_MEMORY_HEIGHT:,} words")
    if lane_width is not None and (
        not check_size(lane_width, "lane_width") or T.flat_length() % lane_width
    ):
        raise RangeError(f"{T!r} does not divide into lanes of {lane_width} bits")
    given = cast("Collection[object]", () if init is None else lift(init))
    words = _initial_words(given, T, height)
    latency = check_size(read_latency, "read_latency")
    alike = functools.partial(MultiportMemory, height, T, read_latency=read_latency)
    grown = functools.partial(alike, init=[*given] or None, lane_width=lane_width)
    shape = MemoryShape(
        height, T, latency, has_read_enable, lane_width, readers, writers, grown, clock_per_port
    )
    owner.height, owner.T, owner._shape_ = height, T, shape
    ports: dict[str, Declared] = {}
    for suffix in readers:
        ports |= {name + suffix: each for name, each in shape.read_ports().items()}
    for suffix in writers:
        ports |= {name + suffix: each for name, each in shape.write_ports().items()}
    owner.io = io = IO(**ports, **dict.fromkeys(shape.clocks(), In(Clock)))
    strobes = [f"WE{each}" for each in writers]
    if read_latency:
        strobes = [*strobes, *(f"RE{each}" for each in readers)] if has_read_enable else []
    owner._module_traits_ = {"inline": True, "hold_inputs": tuple(strobes)}
    _wire_up(io, shape, words)


def _initial_words(given: Collection[object], T: type[Value], height: int) -> tuple[int, ...]:
    if isinstance(given, Mapping | str) or not hasattr(given, "__len__"):
        fix = "For a $readmemh file, give m.read_memory_file(path, T)."
        raise KindError("a memory's init is a list of words, from address 0", fix)
    if len(given) > height:
        raise RangeError(f"{len(given)} initial words do not fit in a memory of height {height}")
    if issubclass(T, Bits) and not T._signed and all(type(word) is int for word in given):
        numbers = cast("tuple[int, ...]", tuple(given))
        for extreme in (min(numbers, default=0), max(numbers, default=0)):
            convert(extreme, T)
        return numbers
    values = [convert(word, T) for word in given]
    if not all(map(is_constant, values)):
        raise KindError("a memory's initial words must be constants")
    return tuple(int(as_bits(value)) for value in values)


def _wire_up(io: IO, shape: MemoryShape, words: tuple[int, ...]) -> None:
    scope, T = current_scope("a memory"), shape.T
    width = T.flat_length()
    array = scope.source(Op.ARRAY, width, shape.height) if width else scope.const(0, 0)

    def node(value: Value) -> ir.Node:
        return scope.node_of(as_bits(value))

    def address(port: str) -> ir.Node:
        return node(io[port]) if shape.height > 1 else scope.const(1, 0)

    for suffix in shape.readers:
        word: Leaf = Bits[width]._wrap(scope.read(array, address(f"RADDR{suffix}")), scope)
        for stage in range(shape.read_latency):
            name = f"read{suffix}" + (f"_stage{stage}" if shape.read_latency > 1 else "")
            Delay = Register(Bits[width], reset_type=None, has_enable=shape.has_read_enable)
            enables = {"CE": io[f"RE{suffix}"]} if shape.has_read_enable else {}
            word = Delay(name=name)(word, CLK=io[shape.clock("R", suffix)], **enables)
        io[f"RDATA{suffix}"] @= from_bits(T, word)
    if not width:
        return
    writes, lane = [], shape.lane_width or width
    for suffix in shape.writers:
        for low in range(0, width, lane):
            mask = io[f"WMASK{suffix}"][low // lane] if shape.lane_width else 1
            enable = io[f"WE{suffix}"] & mask
            data = scope.slice(node(io[f"WDATA{suffix}"]), low, lane)
            clock = node(io[shape.clock("W", suffix)])
            port = ir.WritePort(clock, node(enable), address(f"WADDR{suffix}"), data, low)
            writes.append(port)
    cell = ir.Memory("", T._shape, array, tuple(writes), words, scope.made_at)
    scope.effects.append(lambda: cell)
