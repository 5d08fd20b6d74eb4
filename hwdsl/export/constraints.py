"""Timing constraints, as SDC and as Vivado's XDC.

Clocks are never declared asynchronous as a whole. Only a crossing that the CDC check accepts is
relaxed, so that any other still fails timing.
"""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Iterator, Mapping

from hwdsl import ir
from hwdsl.emit.verilog import Verilog
from hwdsl.ir import Op
from hwdsl.ir.errors import KindError, RangeError, UnknownNameError, UnsupportedError, suggestion
from hwdsl.passes.pins import inouts, pulls
from hwdsl.verify.cdc.accepted import Accepted, DividedClock, End, clocking

_DEFAULT_PERIOD = 10.0
_TITLES = {
    "bit": "A synchroniser",
    "gray": "A Gray-coded pointer",
    "reset": "A reset synchroniser",
    "memory": "The words of an AsyncFIFO",
}


def constraint_files(top: ir.Module, written: Verilog, periods: object) -> dict[str, str]:
    """The text of each file, by its suffix. `periods` is True, or each clock's period in ns."""
    writer = _Writer(top, written, periods)
    for clock in writer.found.divided:
        if not writer.is_constrained(clock):
            what = f"the constraints leave out the clock that {clock.register.name} makes"
            text = f"{what} ({clock.loc}): add a create_generated_clock"
            warnings.warn(text, stacklevel=3)
    return {suffix: "\n".join([*writer.lines(suffix == ".xdc"), ""]) for suffix in (".sdc", ".xdc")}


class _Writer:
    def __init__(self, top: ir.Module, written: Verilog, periods: object) -> None:
        self.top, self.found = top, clocking(top)
        self.ports = written.interfaces[written.top].ports
        self.cells = dict(_cell_paths(written, written.top, "", ""))
        self.periods = _checked(top, self.found.clocks, periods)

    def is_constrained(self, clock: DividedClock) -> bool:
        return bool(clock.ratio) and clock.register.name in self.cells

    def lines(self, is_xdc: bool) -> Iterator[str]:
        yield _comment(f"Timing constraints for {self.top.name}. Times are in ns.")
        for clock in self.found.clocks:
            name, period = self._port(clock), self.periods.get(clock)
            yield ""
            yield from [] if period else ["# A placeholder: set this clock's real period."]
            yield f"set {name}_period {period or _DEFAULT_PERIOD:g}"
            yield f"create_clock -name {name} -period ${name}_period [get_ports {{{name}}}]"
        for clock in self.found.foreign_clocks:
            yield "\n" + _comment(f"Not constrained: the clock {clock}, from a foreign module.")
        for divided in self.found.divided:
            yield "\n" + self._generated(divided)
        for each in self.found.accepted:
            yield "\n" + _comment(f"{_TITLES[each.kind]}: {_described(each)}")
            yield from self._relaxed(each, is_xdc)
        for crossing in self.found.unsafe:
            ends = f"{crossing.source} ({crossing.source_clock}) to {crossing.sink}"
            yield "\n" + _comment(f"Not shown safe, and so still timed: {ends}")
        yield from self._pulls() if is_xdc else ()

    def _generated(self, clock: DividedClock) -> str:
        end = clock.register
        if not self.is_constrained(clock):
            return _comment(f"Not constrained: the clock that {end.name} makes.")
        (cell,) = self._patterns(end)
        name = re.sub(r"\W+", "_", cell).strip("_")
        source = f"-source [get_ports {{{self._port(end.clock)}}}] -divide_by {clock.ratio}"
        return f"create_generated_clock -name {name} {source} [get_pins {{{cell}/Q}}]"

    def _relaxed(self, crossing: Accepted, is_xdc: bool) -> Iterator[str]:
        kind, source, sink = crossing
        is_timed = kind != "reset" and source.op is not Op.INPUT
        if not all(end.op is Op.INPUT or end.name in self.cells for end in (source, sink)):
            yield "# Not constrained: one end is in a foreign module."
        elif not is_timed:
            yield f"set_false_path -from {self._objects(source)} -to {self._objects(sink)}"
        elif not {source.clock, sink.clock} <= set(self.found.clocks):
            yield "# Not constrained: one of its clocks is not an input."
        else:
            first, second = self._port(source.clock), self._port(sink.clock)
            limit = f"[expr {{min(${first}_period, ${second}_period)}}]"
            path = f"-from {self._objects(source)} -to {self._objects(sink)}"
            if kind == "memory":
                path = f"-from [get_clocks {first}] -through {self._objects(source)}"
                path += f" -to [get_clocks {second}]"
            if is_xdc:  # -datapath_only also turns off the hold check
                yield f"set_max_delay -datapath_only {path} {limit}"
                yield from [f"set_bus_skew {path} {limit}"] * (kind == "gray")
            else:
                yield f"set_max_delay -ignore_clock_latency {path} {limit}"
                yield f"set_false_path -hold {path}"

    def _pulls(self) -> Iterator[str]:
        found = pulls(self.top)
        for port in inouts(self.top):
            for setting, mask in zip(("PULLUP", "PULLDOWN"), found[port.name], strict=True):
                for index in (index for index in range(port.width) if mask >> index & 1):
                    bit = self._port(port.name) + f"[{index}]" * (port.width > 1)
                    yield f"\nset_property {setting} TRUE [get_ports {{{bit}}}]"

    def _port(self, name: str) -> str:
        if not re.fullmatch(r"\w+", self.ports[name]):
            what = f"the port {name} cannot be named in constraints"
            fix = "Use only letters, digits and _."
            raise UnsupportedError(what, fix, [self.top.port_locs.get(name, self.top.loc)])
        return self.ports[name]

    def _objects(self, end: End) -> str:
        if end.op is Op.INPUT:
            return f"[get_ports {{{self._port(end.name)}{'[*]' * (end.width > 1)}}}]"
        return f"[get_cells {{{' '.join(self._patterns(end))}}}]"

    def _patterns(self, end: End) -> list[str]:
        """Synthesis tools call the flip-flops of `x` `x_reg`, or `x_reg[0]` and so on."""
        stem = f"{self.cells[end.name]}_reg"
        if end.op is Op.ARRAY:
            return [f"{stem}*"]
        return [f"{stem}[{index}]" for index in end.bits or "*"] if end.width > 1 else [stem]


def _cell_paths(
    written: Verilog, module: ir.Module, dotted: str, slashed: str
) -> Iterator[tuple[str, str]]:
    """The flat name of each register and memory, and its path in the Verilog."""
    for cell, name in written.writers[module].names.items() if not module.foreign else ():
        if isinstance(cell, ir.Instance):
            yield from _cell_paths(
                written, cell.module, f"{dotted}{cell.name}.", f"{slashed}{name}/"
            )
        else:
            yield dotted + cell.name, slashed + name


def _checked(top: ir.Module, clocks: list[str], periods: object) -> Mapping[str, float]:
    if periods is True:
        return {}
    if not isinstance(periods, Mapping):
        fix = 'Write: constraints={"CLK": 10}'
        raise KindError("constraints is True, or gives each clock's period in ns", fix)
    for name, period in periods.items():
        if name not in clocks:
            raise UnknownNameError(
                f"{top.name} has no clock {name!r}", suggestion(str(name), clocks)
            )
        if isinstance(period, bool) or not isinstance(period, int | float):
            raise KindError(f"the period of {name} is a number of ns, not {period!r}")
        if not 0 < period < math.inf:
            raise RangeError(f"the period of {name} must be above 0, not {period}")
    return periods


def _described(crossing: Accepted) -> str:
    _, source, sink = crossing
    clock = f" ({source.clock})" * bool(source.clock)
    reader = sink.clock if crossing.kind == "memory" else f"{sink.name} ({sink.clock})"
    return f"{source.name}{clock} to {reader}"


def _comment(text: str) -> str:
    """Names are the user's text, and in Tcl a newline or a backslash would end a comment early."""
    return "# " + re.sub(r"[^ -~]|[\\{}]", "?", text)
