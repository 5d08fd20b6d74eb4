"""Reads and writes of a memory instance, by method or by index, and the ports that they take.

Each access that a cycle can reach together with another gets a port of its own. A `Memory` that
needs more than it has becomes a `MultiportMemory` when its circuit is finished.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, cast

from hwdsl import ir
from hwdsl.combinational.aliases import Storage
from hwdsl.ir import here
from hwdsl.ir.errors import ControlFlowError, HardwareError, KindError, WidthError, WiringError
from hwdsl.lang.bits import Bit, Bits, Enable, constant_index, unsigned
from hwdsl.lang.definition import Definition
from hwdsl.lang.directions import Declared, In, Out
from hwdsl.lang.functions import as_bits, clog2, concat, from_bits, zext_to
from hwdsl.lang.select import as_index, mux
from hwdsl.lang.sink import Sink
from hwdsl.lang.value import Leaf, Value, convert, lift, zero


@dataclass(frozen=True)
class MemoryShape:
    height: int
    T: type[Value]
    read_latency: int
    has_read_enable: bool
    lane_width: int | None
    readers: list[str]  # the suffix of each read port's names
    writers: list[str]
    grown: Callable[..., Any]  # the same memory with other numbers of ports
    clock_per_port: bool

    def clock(self, side: str, suffix: str) -> str:
        return f"{side}CLK{suffix}" if self.clock_per_port else "CLK"

    def clocks(self) -> list[str]:
        """A read with no latency has none of its own."""
        reads = [f"RCLK{each}" for each in self.readers if self.read_latency]
        return (
            [*reads, *(f"WCLK{each}" for each in self.writers)] if self.clock_per_port else ["CLK"]
        )

    @property
    def Address(self) -> type[Bits]:
        return Bits[clog2(self.height)]

    def read_ports(self) -> dict[str, Declared]:
        enable = {"RE": In(Enable)} if self.has_read_enable else {}
        return {"RADDR": In(self.Address), "RDATA": Out(self.T), **enable}

    def write_ports(self) -> dict[str, Declared]:
        mask = (
            {"WMASK": In(Bits[self.T.flat_length() // self.lane_width])} if self.lane_width else {}
        )
        return {"WADDR": In(self.Address), "WDATA": In(self.T), "WE": In(Enable), **mask}


@dataclass(frozen=True)
class _Write:
    method: str
    enable: Bit
    address: Bits
    data: Value
    mask: Bits | None


class MemoryInstance(Storage):
    def _declared_ports(self) -> Mapping[str, Declared]:
        self._shape: MemoryShape = self._definition._shape_
        self._readers, self._writers = list(self._shape.readers), list(self._shape.writers)
        self._read_at: dict[ir.Node, str] = {}  # the port that reads each address, at latency 0
        self._next_reader = 0
        self._written: list[_Write] = []
        self._words: list[_Word] = []
        # Words whose value depends on aliasing: when, the address, and the error for reading one.
        self._ambiguous: list[tuple[Bit, Bits, HardwareError]] = []
        return super()._declared_ports()

    def __len__(self) -> int:
        return self._shape.height

    def __iter__(self) -> Iterator[object]:  # type: ignore[override]
        return (self[address] for address in range(len(self)))

    def _address(self, source: object) -> tuple[Bits, Bit]:
        """The address at the port's width, and whether the bits cut off were all 0."""
        source, shape = lift(source), self._shape
        if isinstance(source, int):
            source = constant_index(source, shape.height, f"a memory of height {shape.height}")
        index, width = unsigned(as_index(source), "an address", shape.height), shape.Address.N
        if index.N <= width:
            return shape.Address(zext_to(index, width)), Bit(1)
        return shape.Address(index[:width]), index[width:] == 0

    def _free_port(
        self,
        suffixes: list[str],
        first: int,
        ports: Mapping[str, Declared],
        is_free: Callable[[str], bool] = lambda suffix: True,
    ) -> int:
        for index in range(first, len(suffixes)):
            suffix = suffixes[index]
            if not any(self._is_wired(name + suffix) for name in ports) and is_free(suffix):
                return index
        if self._shape.clock_per_port:
            raise WiringError(
                "this access needs one more port, and a new port would have no clock",
                "Use an m.MultiportMemory with enough ports, and wire each one's clock.",
            )
        suffixes.append(f"_extra{len(suffixes)}")
        for name, declared in ports.items():
            self._add_port(name + suffixes[-1], declared)
        return len(suffixes) - 1

    def _is_busy(self, method: str) -> bool:
        return self._overlapping_call(method, self._scope.reachable) is not None

    def _on_this_path(self) -> Bit:
        return Bit._wrap(self._condition(), self._scope)

    def read(self, addr: object, enable: object = 1) -> Value:
        """The word at `addr` as the read port gives it: before this cycle's writes, or late.

        With a latency, the port holds its word in the cycles where `enable` is 0.
        """
        self._scope.check_is_current(repr(self))
        shape, (address, in_range) = self._shape, self._address(addr)
        node = self._scope.node_of(address)
        if not shape.read_latency:
            # Sharing a port between addresses would put a mux before it, and could make a loop.
            if node not in self._read_at:
                port = self._free_port(self._readers, self._next_reader, shape.read_ports())
                self._next_reader = port + 1
                self._read_at[node] = self._readers[port]
            return mux([zero(shape.T), self._ports["RDATA" + self._read_at[node]]], in_range)
        if in_range._netlist or not in_range:
            raise WidthError(
                f"this address is wider than the memory's {shape.Address!r}",
                f"Slice it, where it is known to be in range: a[:{shape.Address.N}]",
            )
        port = self._free_port(
            self._readers, 0, shape.read_ports(), lambda each: not self._is_busy("read" + each)
        )
        suffix = self._readers[port]
        with self._scope.paths.narrowed(self._scope.node_of(convert(enable, Bit))):
            self._record("read" + suffix, {"RADDR" + suffix: address})
        return self._ports["RDATA" + suffix]

    def write(self, data: object, addr: object, when: object = 1, mask: object = None) -> None:
        """Stores `data` at the clock edge, if `when` is 1; with `mask`, only the chosen lanes."""
        scope, shape = self._scope, self._shape
        scope.check_is_current(repr(self))
        if not shape.writers:
            raise WiringError("this memory is read-only", "Make it without read_only=True.")
        if mask is not None and not shape.lane_width:
            raise KindError("this memory has no write mask", "Give it a lane_width.")
        address, in_range = self._address(addr)
        enable = self._on_this_path() & convert(when, Bit) & in_range
        last = self._written[-1] if self._written else None
        if (
            last
            and mask is None
            and all(
                scope.node_of(a) is scope.node_of(b)
                for a, b in ((last.enable, enable), (last.address, address))
            )
        ):
            # It hides the write before it, as when the fields of a word are assigned in turn.
            self._forget_last_call(self._written.pop().method)
        # A later write must win, so it takes a higher port than any that it can meet.
        from_the_top = reversed(range(len(self._writers)))
        busy = next((at for at in from_the_top if self._is_busy("write" + self._writers[at])), -1)
        port = self._free_port(self._writers, busy + 1, shape.write_ports())
        lanes: Bits | None = None
        inputs = {"WADDR": address, "WDATA": convert(data, shape.T)._copy(), "WE": enable}
        if shape.lane_width:
            Mask: type[Bits] = Bits[shape.T.flat_length() // shape.lane_width]
            inputs["WMASK"] = lanes = ~Mask(0) if mask is None else convert(mask, Mask)
        suffix = self._writers[port]
        if mask is None:
            self._ambiguous = [
                (pending & ~(enable & (address == at)), at, error)
                for pending, at, error in self._ambiguous
            ]
        self._record("write" + suffix, {name + suffix: each for name, each in inputs.items()})
        self._written.append(_Write("write" + suffix, enable, address, inputs["WDATA"], lanes))

    def __getitem__(self, key: object) -> object:
        if isinstance(key, str):
            return super().__getitem__(key)
        scope, shape = self._scope, self._shape
        if not scope.tracing:
            self._words.append(_Word(self, key))
            return self._words[-1].value
        if shape.read_latency:
            raise ControlFlowError(
                f"mem[a] is the word now, and this memory has a latency of {shape.read_latency}",
                "Use mem.read(a), which gives what the port does.",
            )
        word, (address, in_range) = self.read(key), self._address(key)
        exists = in_range & (address <= shape.height - 1)
        for pending, at, error in self._ambiguous:
            if scope.reachable(scope.node_of(pending & (address == at))):
                raise error
        for write in self._written:
            if scope.reachable(scope.node_of(write.enable)):
                hit = write.enable & (write.address == address) & exists
                word = mux([word, self._masked(write, word)], hit)
        return word

    def _doubt(self, key: object, error: HardwareError) -> None:
        address, in_range = self._address(key)
        if self._shape.writers:
            self._ambiguous.append((self._on_this_path() & in_range, address, error))

    def _masked(self, write: _Write, old: Value) -> object:
        lane = self._shape.lane_width
        if not lane or write.mask is None:
            return write.data
        lanes = [
            mux(
                [as_bits(each)[index * lane : (index + 1) * lane] for each in (old, write.data)],
                chosen,
            )
            for index, chosen in enumerate(write.mask)
        ]
        return from_bits(self._shape.T, concat(*lanes))

    def __setitem__(self, key: object, value: object) -> None:
        if isinstance(key, str):
            super().__setitem__(key, value)
        elif self._scope.tracing:
            self.write(value, key)
        elif not any(value is word.value for word in reversed(self._words)):
            raise WiringError(
                "a memory is assigned only inside __call__", "Here, use mem[a] @= value."
            )

    def _is_idle(self) -> bool:
        return not self._read_at and not self._words and super()._is_idle()

    def _defaults(self) -> Mapping[str, object]:
        shape, by_methods = self._shape, bool(self._read_at or self._calls.keys() - {"call"})
        defaults: dict[str, object] = (
            {} if shape.writers or shape.read_latency else dict.fromkeys(shape.clocks(), 0)
        )
        for names, suffixes in (
            (("RADDR", "RE"), self._readers),
            (shape.write_ports(), self._writers),
        ):
            for suffix in suffixes:
                group = [name + suffix for name in names if name + suffix in self._ports]
                strobes = [name + suffix for name in ("RE", "WE", "WMASK")]
                defaults |= self._idle_defaults(group, strobes, by_methods)
        return defaults

    def _cells(self, name: str) -> list[ir.Cell]:
        scope, shape = self._scope, self._shape
        for pending, _, error in self._ambiguous:
            if scope.possible(scope.node_of(pending)):
                raise error
        for word in self._words:
            word.connect()
        for node, suffix in self._read_at.items():
            self._drive("RADDR" + suffix, [node], self._loc)
            if shape.has_read_enable:
                self._set_default("RE" + suffix, 1)
        readers = self._readers
        sometimes = [
            each
            for each in readers
            if "read" + each in self._calls
            and scope.possible(scope.not_(self._reached("read" + each)))
        ]
        # A late read changes the port's register, so one that is not reached must hold it.
        has_read_enable = shape.has_read_enable or bool(sometimes)
        original = self._definition._module_
        for suffix in readers if has_read_enable else ():
            if "RE" + suffix not in self._ports:
                self._add_port("RE" + suffix, In(Enable))
                if "read" + suffix not in self._calls:
                    self._set_default("RE" + suffix, 1)
            if not self._is_wired("RE" + suffix):
                self._strobe("RE" + suffix, "read" + suffix)
        grew = (readers, self._writers) != (shape.readers, shape.writers)
        if grew or has_read_enable != shape.has_read_enable:
            self._grow(readers, has_read_enable)
        return [
            replace(cell, replaces=original) if grew and isinstance(cell, ir.Instance) else cell
            for cell in super()._cells(name)
        ]

    def _grow(self, readers: list[str], has_read_enable: bool) -> None:
        self._connect_calls()
        self._calls = {
            key: [replace(each, inputs={}) for each in calls] for key, calls in self._calls.items()
        }
        origin = self._definition._module_.origin
        assert origin
        if (readers, self._writers) == (self._shape.readers, self._shape.writers):
            generator = cast("Callable[..., Definition]", origin.generator)
            self._definition = generator(**{**origin.arguments, "has_read_enable": True})
        else:
            self._definition = self._shape.grown(len(readers), len(self._writers), has_read_enable)
        shape: MemoryShape = self._definition._shape_
        groups = (
            (shape.read_ports(), readers, shape.readers),
            (shape.write_ports(), self._writers, shape.writers),
        )
        self._ports = {name: self._ports[name] for name in shape.clocks()} | {
            name + new: self._ports[name + old]
            for names, olds, news in groups
            for old, new in zip(olds, news, strict=True)
            for name in names
        }


class _Word:
    """`mem[a]` in structural code. Only when the circuit is finished is it known to be a read."""

    def __init__(self, memory: MemoryInstance, key: object) -> None:
        scope, T = memory._scope, memory._shape.T
        memory._address(key)
        self.memory, self.key = memory, key
        self.condition, self.loc = memory._condition(), here()
        self.placeholders = [scope.sink(leaf, "a word") for leaf in T._leaf_types()]
        self.written: dict[int, Leaf] = {}
        self.is_read = True
        leaves = [each._copy() for each in self.placeholders]
        for index, leaf in enumerate(leaves):
            leaf._sink = _WordPart(self, index)
        self.value = T._assemble(iter(leaves))

    def drive(self, index: int, source: Leaf) -> None:
        condition = self.memory._scope.paths.condition()
        if self.written and (condition is not self.condition or index in self.written):
            raise self._partly_driven()
        self.written[index], self.condition, self.is_read = source, condition, False
        if len(self.written) == len(self.placeholders):
            data = type(self.value)._assemble(leaf for _, leaf in sorted(self.written.items()))
            self.written = {}
            self.memory.write(data, self.key)

    def _partly_driven(self) -> WiringError:
        fix = "Drive it whole, under one condition."
        return WiringError("only part of a memory's word is driven", fix, [self.loc])

    def connect(self) -> None:
        scope = self.memory._scope
        if self.written:
            raise self._partly_driven()
        if not self.is_read:
            return
        with scope.paths.narrowed(self.condition):
            word = self.memory.read(self.key)
        for placeholder, leaf in zip(self.placeholders, word._leaves(), strict=True):
            assert isinstance(placeholder._sink, Sink)
            placeholder._sink.drive_always(scope.node_of(leaf), self.loc)


@dataclass(frozen=True)
class _WordPart:
    word: _Word
    index: int

    def drive(self, source: Leaf) -> None:
        self.word.drive(self.index, source)

    def part(self, low: int, width: int) -> None:
        return None

    def driver_so_far(self) -> NoReturn:
        raise KindError("a word of a memory has no value()", "Use the word itself.")
