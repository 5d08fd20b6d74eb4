"""Generates the test bench: Verilog that obeys commands on its standard input.

Commands and replies are hexadecimal numbers between spaces. The bench does one thing each time that
its `request` input changes, and the simulator's own main loop lets the design settle in between.
Replies share the standard output with whatever foreign Verilog prints, and so carry a mark.
In a design that may have X or Z, the values in them are binary.

`errors` counts the calls of `$error`, if the simulator can: a step in which it rises is the last.
"""

from __future__ import annotations

import string
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import IntEnum

from hwdsl.emit.names import escaped
from hwdsl.emit.verilog.syntax import number, parameter_value, select
from hwdsl.interp.x_value import XValue
from hwdsl.ir import Assertion, Direction, Port, ones
from hwdsl.ir.clocking import initial_inputs
from hwdsl.ir.errors import InternalError, LimitError
from hwdsl.passes import for_simulation
from hwdsl.passes.pins import DRIVEN, VALUE
from hwdsl.sim.causes import Causes
from hwdsl.sim.engine import RECENT_STEPS, Key

from .instrument import BENCH, Instrumented, Net, WriteNets

MARK = "@hwdsl@"
_CHUNK = 1024  # bits in one number: Verilator limits what it scans and prints at once
_GROUP = 32  # nets that are read or written together
_MOST_REPLAYED_VALUES = 4096
_MOST_RECORDED = 16  # of the signals behind the assertions, and of those behind the outputs


class Command(IntEnum):
    SYNC = 0  # replies "s", with the steps taken since the last one
    POKE = 1  # all inputs as one value
    STEP = 2  # a count, an output to watch (from 1), and a mask of the clocks among the inputs
    CHECK = 3  # the unclocked assertions
    READ = 4  # a group; replies "v"
    WRITE = 5  # a group of state, and its values
    LOAD = 6  # a memory, an address and a word
    DUMP = 7  # a memory, an address and a count; replies "v"
    MODE = 8  # 0 is frozen; in 1, latches and asynchronous resets act; 2 is live
    BEGIN = 9  # what comes before a step: records the recent values, and checks
    RECENT = 10  # replies "v" for each record, oldest first


def encode(value: int, width: int) -> str:
    if width <= _CHUNK:
        return f"{value:x}"
    return " ".join(f"{value >> low & ones(_CHUNK):x}" for low in range(0, width, _CHUNK))


def decode(numbers: Iterator[str], width: int, has_x: bool) -> int | XValue:
    chunks = {low: next(numbers) for low in range(0, width, _CHUNK)}
    if has_x:
        return XValue.parse("".join(reversed(chunks.values())))
    if any(chunk.strip(string.hexdigits) for chunk in chunks.values()):
        raise InternalError("the simulator found an X in Verilog that should have none")
    # Verilator may print stray bits above the width.
    return sum(int(chunk, 16) << low for low, chunk in chunks.items()) & ones(width)


def _chunks(name: str, width: int) -> list[str]:
    if width <= _CHUNK:
        return [name]
    return [name + select(low, min(_CHUNK, width - low)) for low in range(0, width, _CHUNK)]


def _scan(name: str, width: int = 32) -> str:
    """Statements that read a value into one of the bench's variables."""
    if width <= _CHUNK:
        return f'found = $fscanf(STDIN, "%h", {name});'
    return " ".join(f"{_scan('chunk')} {each} = chunk;" for each in _chunks(name, width))


def _spoil(write: WriteNets) -> str:
    """Verilog drops a write whose enable or address is X. The words that it may reach become X."""
    memory, height, _, enable, address, lane = write
    every = f"for (spoilt = 0; spoilt < {height}; spoilt = spoilt + 1)"
    return (
        f"if ({enable} !== 1'b0 && ^{address} === 1'bx) {every} {memory}[spoilt]{lane} <= 'bx; "
        f"else if (^{enable} === 1'bx && {address} < {height}) {memory}[{address}]{lane} <= 'bx;"
    )


def _case(subject: str, arms: Iterable[str], start: int = 0) -> str:
    items = "".join(f"        {index}: begin {arm} end\n" for index, arm in enumerate(arms, start))
    return f"case ({subject})\n{items}        default: ;\n      endcase"


def _worth_recording(design: Instrumented) -> dict[Key, Net]:
    top = design.verilog.top
    nets: dict[Key, Net] = {
        port.name: Net(f"port{index}", port.width) for index, port in enumerate(top.ports)
    }
    with suppress(LimitError):  # too large to flatten
        causes = Causes(flat := for_simulation(top))
        for roots in (causes.conditions(), list(flat.outputs.values())):
            leaves = (*causes.nearest(roots), *causes.behind(roots, _MOST_RECORDED))
            nets |= {e.key: design.signals[e.path][e.first] for e in leaves if e.path is not None}
    return {key: net for key, net in nets.items() if net.width}


class Harness:
    """The bench for one design, and the numbers by which commands name its parts.

    A design that cannot be replayed has its ports and nearest signals recorded before each step.
    """

    def __init__(self, design: Instrumented) -> None:
        self.design = design
        top = design.verilog.top
        self.offsets: dict[str, int] = {}  # of each input among them all
        self.outputs: dict[str, Net] = {}  # inout ports too: foreign Verilog may overdrive them
        self.width = self.initial = 0
        levels = initial_inputs(top)
        for index, port in enumerate(top.ports):
            if port.name in levels:
                self.offsets[port.name] = self.width
                self.initial |= levels[port.name] << self.width
                self.width += port.width
            if port.width and port.direction is not Direction.INPUT:
                self.outputs[port.name] = Net(f"port{index}", port.width)
        self.width = max(self.width, 2)  # so that it is a vector

        size = len(design.state) + sum(height for _, height in design.memories.values())
        self.replays = not design.has_other_verilog and size <= _MOST_REPLAYED_VALUES
        self.recorded = {} if self.replays else _worth_recording(design)

        self.groups: list[Sequence[Net]] = []
        self.group_of: dict[Net, int] = {}
        self.state_groups = self._add_groups(design.state) + self._add_groups(design.latches)
        self._add_groups(self.outputs.values())
        self._add_groups(net for nets in design.signals.values() for net in nets if net.width)

    def _add_groups(self, nets: Iterable[Net]) -> list[int]:
        new = [net for net in dict.fromkeys(nets) if net not in self.group_of]
        first = len(self.groups)
        for start in range(0, len(new), _GROUP):
            self.group_of.update(dict.fromkeys(new[start : start + _GROUP], len(self.groups)))
            self.groups.append(new[start : start + _GROUP])
        return list(range(first, len(self.groups)))

    def _write(self, nets: Iterable[Net]) -> str:
        chunks = [chunk for net in nets for chunk in _chunks(*net)]
        formats = (" %b" if self.design.has_x else " %h") * len(chunks)
        return f'$write("{formats}", {", ".join(chunks)});' if chunks else ""

    def text(self) -> str:
        design = self.design
        memories = [net for net, _ in design.memories.values()]
        widest = max([2, *(net.width for net in (*design.state, *design.latches, *memories))])
        latches = set(design.latches)

        def store(net: Net) -> str:
            assign = "=" if net in latches else "<="  # as the design itself does
            return f"{_scan('word', net.width)} {net.name} {assign} word[{net.width - 1}:0];"

        writes = (" ".join(map(store, self.groups[group])) for group in self.state_groups)
        words = [Net(f"{net.name}[address]", net.width) for net in memories]
        watches = (f"if ({net.name} !== 0) steps = 0;" for net in self.outputs.values())
        reports = self._reports()
        recorded = list(self.recorded.values())
        rings = "".join(
            f"  reg [{net.width - 1}:0] ring{at} [0:{RECENT_STEPS - 1}];\n"
            for at, net in enumerate(recorded)
        )
        slots = [Net(f"ring{at}[slot]", net.width) for at, net in enumerate(recorded)]
        record = (f"{slot.name} = {net.name};" for slot, net in zip(slots, recorded, strict=True))
        clocked = "".join(
            f"  always @(posedge {clock}) {design.settle}if (live) begin\n    {body}\n  end\n"
            for clock, body in [*reports.items(), *((w.clock, _spoil(w)) for w in design.writes)]
            if clock
        )
        return f"""\
module {BENCH} (input wire request, input wire [31:0] errors);
  localparam [31:0] STDIN = 32'h8000_0000;
  reg [{self.width - 1}:0] inputs = {number(self.width, self.initial)};
  reg [{self.width - 1}:0] poked, clocks;
  reg [{widest - 1}:0] word;
  reg [{_CHUNK - 1}:0] chunk;
  reg live = 0, waking = 0, failed = 0, halted = 0, high = 0, stepped = 0;
  reg [31:0] command, index, address, count, watched, steps = 0, taken = 0, seen = 0;
  reg [63:0] round = 0, edges = 0;
  integer found, spoilt, slot = 0;
{rings}{self._instance()}
{clocked}
  task check;
    begin
      {reports[None]}
    end
  endtask

  task begin_step;
    begin
      {" ".join(record)}
      slot = (slot + 1) % {RECENT_STEPS};
      check;
    end
  endtask

  task obey;
    begin
      {_scan("command")}
      if (found != 1) $finish;
      else if (command == {Command.SYNC}) begin
        $display("{MARK}s %h", taken);
        $fflush;
        taken = 0; halted = 0; failed <= 0; seen = errors;
      end else if (command == {Command.POKE}) begin
        {_scan("poked", self.width)}
        if (!halted) inputs <= poked;
      end else if (command == {Command.STEP}) begin
        {_scan("steps")} {_scan("watched")} {_scan("clocks", self.width)}
        if (halted) steps = 0;
      end else if (command == {Command.CHECK}) begin
        check;
      end else if (command == {Command.BEGIN}) begin
        begin_step;
      end else if (command == {Command.RECENT}) begin
        repeat ({RECENT_STEPS}) begin
          $write("{MARK}v"); {self._write(slots)} $write("\\n");
          slot = (slot + 1) % {RECENT_STEPS};
        end
      end else begin
        {_scan("index")}
        if (command == {Command.MODE}) begin
          waking <= index == 1; live <= index == 2;
        end else if (command == {Command.READ}) begin
          $write("{MARK}v");
          {_case("index", map(self._write, self.groups))}
          $write("\\n");
        end else if (command == {Command.WRITE}) begin
          {_case("index", writes)}
        end else if (command == {Command.LOAD}) begin
          {_scan("address")}
          {_case("index", map(store, words))}
        end else begin
          {_scan("address")} {_scan("count")}
          $write("{MARK}v");
          for (count = address + count; address < count; address = address + 1)
            {_case("index", (self._write([word]) for word in words))}
          $write("\\n");
        end
      end
    end
  endtask

  always @(posedge request or negedge request) begin
    edges = 0;
    if (high) begin
      inputs <= inputs & ~clocks;
      high = 0; stepped = 1;
    end else begin
      if (stepped) begin
        stepped = 0; halted = failed || errors != seen; taken = taken + 1;
        steps = halted ? 0 : steps - 1;
        if (watched != 0) {_case("watched", watches, 1)}
      end
      if (steps == 0) obey;
      if (steps != 0) begin
        begin_step;
        inputs <= inputs | clocks;
        high = 1;
      end
    end
  end
endmodule
"""

    def _instance(self) -> str:
        top = self.design.verilog.top
        interface = self.design.verilog.interfaces[top]
        lines, connections = [], []
        for index, port in enumerate(top.ports):
            if port.width:
                lines.append(f"  wire [{port.width - 1}:0] port{index};")
                connections.append(f".{escaped(interface.ports[port.name])}(port{index})")
            if port.name in self.offsets:
                strength = "(weak0, weak1) " if port.direction is Direction.INOUT else ""
                bits = select(self.offsets[port.name], port.width)
                line = f"  assign {strength}port{index} = inputs{bits};"
                is_pin = port.name + DRIVEN in self.offsets
                lines += self._pin_drivers(port, f"port{index}", line) if is_pin else [line]
        fixed = top.foreign.parameters if top.foreign else ()
        chosen = ", ".join(f".{escaped(name)}({parameter_value(value)})" for name, value in fixed)
        head = escaped(interface.name) + (f" #({chosen})" if chosen else "")
        return "\n".join([*lines, f"  {head} dut ({', '.join(connections)});"])

    def _pin_drivers(self, port: Port, net: str, at_rest: str) -> list[str]:
        """A driver that disagrees shows in Icarus as an X, and in Verilator by winning."""
        value, driven = (self.offsets[port.name + suffix] for suffix in (VALUE, DRIVEN))
        bits = [f"inputs[{driven + i}] ? inputs[{value + i}] : 1'bz" for i in range(port.width)]
        drive = f"{net} = {{{', '.join(reversed(bits))}}};"
        weak = f"  assign (weak0, weak1) {drive}"
        return ["`ifdef VERILATOR", weak, "`else", f"  assign {drive}", at_rest, "`endif"]

    def _reports(self) -> dict[str | None, str]:
        """For each clock, the statements that reply "e" for an assertion or a display.

        All that report between two commits of the state see one value of `round`.
        """
        by_clock: dict[str | None, list[str]] = {None: []}
        for index, effect in enumerate(self.design.effects):
            fail = "failed <= 1;" * isinstance(effect.cell, Assertion)
            by_clock.setdefault(effect.clock, []).append(
                f'if ({effect.trigger}) begin $write("{MARK}e %h {index:x}", round); '
                f'{self._write(effect.values)} $write("\\n"); round <= round + 1; {fail} end'
            )
        return {clock: "\n    ".join(reports) for clock, reports in by_clock.items()}
