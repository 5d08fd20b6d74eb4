"""First-in, first-out queues, written in the language itself."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from hwdsl.ir import Assertion, here
from hwdsl.ir.errors import RangeError
from hwdsl.ir.shape import ACTIVE_LOW_KINDS
from hwdsl.lang.attributes import SYNCHRONIZER, GivenAttributes
from hwdsl.lang.bits import Bit, Bits, Clock, Reset, UInt, check_size
from hwdsl.lang.context import current_scope
from hwdsl.lang.directions import Declared, Directed, In, Out, undirected
from hwdsl.lang.functions import as_bits, clog2, concat, from_bits
from hwdsl.lang.instance import Instance
from hwdsl.lang.io import IO, wire
from hwdsl.lang.scope import STANDARD_PORTS, check_reset_type
from hwdsl.lang.static import AsyncQueueOf, QueueOf, Word
from hwdsl.lang.value import Leaf, Value
from hwdsl.lang.when import when
from hwdsl.sequential.generator import Generator2, Primitive

from .memory import Memory
from .register import Register

# From this depth, the head is fetched into a register a cycle early, as block RAM needs.
_PREFETCHED_DEPTH = 16


class _Queue(Instance):
    """`push` and `pop` raise `wr_en` and `rd_en` in the cycles that reach them."""

    def push(self, value: object) -> None:
        self._record("push", {"I": value})

    def pop(self) -> Value:
        """Takes the head, and gives `O`."""
        self._record("pop", {})
        return self._ports["O"]

    def _defaults(self) -> Mapping[str, object]:
        by_methods = self._scope.traced or "push" in self._calls or "pop" in self._calls
        writing = self._idle_defaults(["I", "wr_en"], ["wr_en"], by_methods)
        return writing | self._idle_defaults(["rd_en"], [], by_methods)

    def _is_idle(self) -> bool:
        return False

    def _connect_calls(self) -> None:
        self._strobe("wr_en", "push")
        self._strobe("rd_en", "pop")
        super()._connect_calls()


def _queue_ports(T: Declared) -> IO:
    word = undirected(T)
    return IO(I=In(word), wr_en=In(Bit), rd_en=In(Bit), O=Out(word), full=Out(Bit), empty=Out(Bit))


class FIFO(Primitive[QueueOf[Word]]):
    """A FIFO. Inputs `I wr_en rd_en`; outputs `O full empty [almost_full] [almost_empty]`.

    `O` shows the head, `read_latency` cycles late, and means nothing while `empty`. A write when
    full and a read when empty are ignored, whatever else happens in that cycle.
    """

    _instance_class = _Queue

    def __init__(
        self,
        T: type[Word] | Directed,
        depth: int,
        read_latency: int = 0,
        almost_full: int | None = None,
        almost_empty: int | None = None,
        reset_type: type[Leaf] | None = Reset,
    ) -> None:
        depth = check_size(depth, "a FIFO's depth")
        if not depth:
            raise RangeError("a FIFO needs a depth of 1 or more")
        self.T, self.depth = undirected(T), depth
        self.io = _queue_ports(T)
        self.words = Memory(depth, self.T, read_latency=read_latency)()
        self.head = Register(UInt[clog2(depth)], reset_type=reset_type)()
        self.tail = Register(UInt[clog2(depth)], reset_type=reset_type)()
        self._module_traits_ = {} if read_latency else {"hold_inputs": ("wr_en", "rd_en")}

        full, empty = self.io.full, self.io.empty
        writes, reads = self.io.wr_en & ~full, self.io.rd_en & ~empty
        self.writes, self.reads = writes, reads  # so that the wires have these names
        if read_latency or depth < _PREFETCHED_DEPTH:
            self.io.O @= self.words.read(self.head)
        else:
            self.io.O @= from_bits(self.T, self._prefetched(writes, reads))
        with when(writes):
            self.words.write(self.io.I, self.tail)
            self.tail.I @= _after(self.tail.O, depth)
        with when(reads):
            self.head.I @= _after(self.head.O, depth)

        if almost_full is None and almost_empty is None:
            # The pointers meet when it is full and when it is empty. One bit tells which.
            self.filling = Register(Bit, reset_type=reset_type)()
            with when(writes != reads):
                self.filling.I @= writes
            full @= (self.head == self.tail) & self.filling
            empty @= (self.head == self.tail) & ~self.filling
            return
        self.count = Register(UInt[depth.bit_length()], reset_type=reset_type)()
        with when(writes != reads):
            self.count.I @= self.count + reads.ite(~type(self.count.O)(0), 1)
        full @= self.count == depth
        empty @= self.count == 0
        if almost_full is not None:
            self.io += IO(almost_full=Out(Bit))
            self.io.almost_full @= self.count >= _threshold("almost_full", almost_full, depth)
        if almost_empty is not None:
            self.io += IO(almost_empty=Out(Bit))
            self.io.almost_empty @= self.count <= _threshold("almost_empty", almost_empty, depth)

    def _prefetched(self, writes: Bit, reads: Bit) -> Value:
        """The head's bits. A word that is the head as soon as it is written bypasses the memory."""
        bits = as_bits(self.io.I)
        self.next_head = reads.ite(_after(self.head.O, self.depth), self.head.O)
        self.collides = writes & (self.tail == self.next_head)
        self.fetched = Register(type(bits), reset_type=None, has_enable=True)()
        self.written = Register(type(bits), reset_type=None)()
        self.bypasses = Register(Bit, reset_type=None)()
        # With no read during such a write, synthesis need not add logic to settle which is first.
        fetched = self.fetched(as_bits(self.words.read(self.next_head)), CE=~self.collides)
        head: Value = self.bypasses(self.collides).ite(self.written(bits), fetched)
        return head


def _threshold(name: str, count: int, depth: int) -> int:
    if check_size(count, name) > depth:
        raise RangeError(f"{name} is {count}, and the FIFO holds only {depth}")
    return count


def _after(pointer: Bits, depth: int) -> object:
    if depth == 1:
        return pointer
    return pointer + 1 if depth.bit_count() == 1 else (pointer == depth - 1).ite(0, pointer + 1)


class AsyncFIFO(Primitive[AsyncQueueOf[Word]]):
    """A FIFO between two clocks: `I wr_en full` go with `WCLK`, and `O rd_en empty` with `RCLK`.

    The depth is a power of two, 2 or more. Each side learns of the other through a Gray-coded
    pointer and `sync_stages` registers, so `full` and `empty` clear that many cycles late. With a
    `reset_type` there are two resets, such as `WRESET` and `RRESET`: assert both together.
    If one alone would bring back old words or lose new ones, the simulation fails.
    """

    _instance_class = _Queue

    def __init__(
        self,
        T: type[Word] | Directed,
        depth: int,
        sync_stages: int = 2,
        reset_type: type[Leaf] | None = Reset,
    ) -> None:
        depth = check_size(depth, "a FIFO's depth")
        if depth < 2 or depth.bit_count() != 1:
            raise RangeError(f"an AsyncFIFO's depth is a power of two, 2 or more, and not {depth}")
        if check_size(sync_stages, "sync_stages") < 2:
            raise RangeError("a synchroniser needs 2 stages or more")
        check_reset_type(reset_type)
        self.T, self.depth = undirected(T), depth
        reset = STANDARD_PORTS[reset_type] if reset_type else ""
        self.io = io = (
            _queue_ports(T)
            + IO(WCLK=In(Clock), RCLK=In(Clock))
            + IO(**{side + reset: In(reset_type) for side in "WR" if reset_type})
        )
        bits = clog2(depth)  # a pointer has one more, to tell full from empty

        flops: list[UInt] = []

        def flop(side: str, name: str, attributes: GivenAttributes = None) -> UInt:
            made = Register(UInt[bits + 1], reset_type=reset_type, attributes=attributes)(name=name)
            made.CLK @= io[f"{side}CLK"]
            if reset:
                wire(io[side + reset], getattr(made, reset))
            flops.append(made)
            return made

        def synchronized(side: str, name: str, pointer: Bits) -> Bits:
            for stage in range(sync_stages):
                pointer = flop(side, f"{name}_sync{stage}", SYNCHRONIZER)(pointer)
            return pointer

        tail, tail_gray = flop("W", "tail"), flop("W", "tail_gray")
        head, head_gray = flop("R", "head"), flop("R", "head_gray")
        # A whole lap apart, two Gray codes differ in their top two bits alone.
        full = tail_gray == synchronized("W", "head_gray", head_gray) ^ (0b11 << bits - 1)
        empty = head_gray == synchronized("R", "tail_gray", tail_gray)
        writes, reads = io.wr_en & ~full, io.rd_en & ~empty
        self.writes, self.reads = writes, reads
        for moves, binary, gray in ((writes, tail, tail_gray), (reads, head, head_gray)):
            with when(moves):
                binary.I @= binary + 1
                gray.I @= (binary + 1) ^ ((binary + 1) >> 1)
        self.words = Memory(depth, self.T)()
        self.words.CLK @= io.WCLK
        self.words.write(io.I, tail[:bits], writes)
        if depth < _PREFETCHED_DEPTH:
            io.O @= self.words.read(head[:bits])
        else:  # a word is in the memory for a whole cycle before `empty` falls, so needs no bypass
            self.fetched = Register(Bits[self.T.flat_length()], reset_type=None)()
            word = self.words.read(reads.ite(head + 1, head.O)[:bits])
            io.O @= from_bits(self.T, self.fetched(as_bits(word), CLK=io.RCLK))
        io.full @= full
        io.empty @= empty
        self._module_traits_ = {"hold_inputs": ("wr_en", "rd_en")}
        if reset_type:
            active = int(reset_type._shape.kind not in ACTIVE_LOW_KINDS)
            self.monitor = AsyncFIFOMonitor(bits + 1)()
            self.monitor(
                WCLK=io.WCLK,
                RCLK=io.RCLK,
                tail=tail.O,
                head=head.O,
                cleared=concat(*(each.O for each in flops)) == 0,
                writes=writes & (Bit(io[f"W{reset}"]) != active),
                shows=~empty & (Bit(io[f"R{reset}"]) != active),
                rd_en=io.rd_en,
            )


class AsyncFIFOMonitor(Generator2):
    """Counts words with no reset, to see a pointer jump to 0 while the other side goes on.

    The counts start anew once every register of the FIFO is 0 (`cleared`). Only a write can end
    that, so `WCLK` sees it even if `RCLK` does not.
    """

    _is_monitor_ = True

    def __init__(self, width: int) -> None:
        Count: type[Bits] = UInt[width]
        self.io = io = IO(WCLK=In(Clock), RCLK=In(Clock), tail=In(Count), head=In(Count)) + IO(
            cleared=In(Bit), writes=In(Bit), shows=In(Bit), rd_en=In(Bit)
        )
        self.written, self.read, self.read_before = (
            Register(Count, reset_type=None)() for _ in range(3)
        )
        tail = io.cleared.ite(Count(0), self.written.O)
        self.written(io.writes.ite(tail + 1, tail), CLK=io.WCLK)
        self.read((io.shows & io.rd_en).ite(self.read.O + 1, self.read.O), CLK=io.RCLK)
        self.read_before(io.cleared.ite(self.read.O, self.read_before.O), CLK=io.WCLK)
        head = self.read.O - self.read_before.O
        has_room = io.cleared | (tail - head < 1 << width - 1)

        scope = current_scope("AsyncFIFO")
        for clock, holds, harm in (
            (io.WCLK, ~io.writes | ((io.tail == tail) & has_room), "lose a word"),
            (io.RCLK, ~io.shows | ((io.head == head) & (head != tail)), "give an old word"),
        ):
            text = f"one side of an AsyncFIFO was reset alone, so it would {harm}: reset both"
            scope.effects.append(
                partial(Assertion, scope.node_of(holds), text, scope.node_of(clock), loc=here())
            )
