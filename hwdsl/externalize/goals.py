"""What must hold of a swap, as harnesses around the foreign module and the default body."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hwdsl import ir
from hwdsl.ir import Node, Op
from hwdsl.ir.errors import RangeError
from hwdsl.passes import flatten, for_simulation
from hwdsl.sequential.fifo import FIFO, AsyncFIFO
from hwdsl.sequential.memory import Memory, MultiportMemory
from hwdsl.sequential.single_port import SinglePortMemory
from hwdsl.verify.formal.conditions import add_conditions, add_output_conditions
from hwdsl.verify.formal.problem import Match
from hwdsl.verify.formal.prover import Goals, Guide
from hwdsl.verify.ports import flat_outputs

from .arguments import Arguments
from .monitor import Monitor
from .queues import scenarios
from .stream import SAME_WORD, Ports, Queue, own_latency, packed, stream_goals, tag_of

_SHALLOW = 4  # a FIFO up to this depth needs no guide, and gets the shortest counterexample
_DEEPEST_FOLLOWED = 4096  # the simulated states take memory as the square of the depth


def is_fifo(module: ir.Module) -> bool:
    return module.origin is not None and module.origin.generator in (FIFO, AsyncFIFO)


def _is_memory(module: ir.Module) -> bool:
    generators = (Memory, MultiportMemory, SinglePortMemory)
    return module.origin is not None and module.origin.generator in generators


@dataclass(frozen=True)
class Miter:
    """`foreign` has the ports of `circuit`, and `imported` a body too. See `check`."""

    circuit: object
    c: Arguments
    foreign: ir.Module
    imported: ir.Module
    assume: object | Sequence[object]
    when: Mapping[str, object] | None
    read_latency: int | None
    patience: int
    power_up: bool
    local_reset: bool

    def guide(self, mode: str) -> Guide:
        default = self.c._module
        if _is_memory(default):
            return Guide(write_enables=[p.name for p in default.ports if p.name.startswith("WE")])
        if not is_fifo(default) or self.c.depth <= _SHALLOW:
            return Guide()
        tag = tag_of(default) if self.c.depth <= _DEEPEST_FOLLOWED else None
        guide = Guide(scenarios(default, self.c.depth), tag=tag)
        if mode == "stream":
            return guide._replace(tested=self.stream(scoreboard=True))
        return guide._replace(tagged=self.cycle(one_word=True))

    def _start(self) -> tuple[Monitor, dict[str, Node]]:
        default = self.c._module
        monitor = Monitor("check", default, self.local_reset or not is_fifo(default))
        return monitor, monitor.place("foreign", self.foreign, monitor.inputs)

    def _finish(self, monitor: Monitor, matches: list[Match], ports: Ports) -> Goals:
        assumed = add_conditions(monitor, self.assume, self.circuit, ports)
        return Goals(monitor.finish(), matches, assumed)

    def stream(self, scoreboard: bool = False) -> Goals:
        (monitor, theirs), fifo = self._start(), self.c._module
        ports = monitor.inputs | theirs
        needed = {"full", "empty", *flat_outputs(fifo, "O")} & fifo.outputs.keys()
        for name in sorted(needed - ports.keys()):
            raise RangeError(f"a stream cannot be checked with {name} left out", "Map it in ports.")
        settings = self.c, self.read_latency, self.patience, scoreboard
        return self._finish(monitor, stream_goals(monitor, self.imported, ports, *settings), ports)

    def cycle(self, one_word: bool = False) -> Goals:
        """With `one_word`, a FIFO's `O` is compared only for a word that the prover picks.

        That implies the rest, given the goals that the FIFO shows only words that it was given.
        """
        (monitor, theirs), c, default = self._start(), self.c, self.c._module
        if not theirs:
            raise RangeError(f"there is nothing to compare: the rule maps no output of {c!r}")
        build, ours = monitor.build, monitor.place("default", default, monitor.inputs)
        ports, matches = monitor.inputs | ours, []
        specified = {name: [monitor.checking] for name in theirs}
        conditions = add_output_conditions(monitor, self.when, self.circuit, ports)
        for name in specified.keys() & conditions.keys():
            specified[name].append(monitor.outputs[conditions[name]])
        words: list[str] = []
        if is_fifo(default):
            shows = build.not_(ours["empty"])
            if one_word:
                queue = Queue(monitor, default, ports, c.depth)
                word, shows = queue.follow_a_word()
                matches = [
                    Match(label, monitor.output(label, bit)) for label, bit in queue.goals.items()
                ]
            words = flat_outputs(default, "O")
            meant = monitor.delayed("has_word", shows, own_latency(c), monitor.clocks[-1])
            if one_word:  # true of the default body, and the invariant is about this word
                same = build.binary(Op.EQ, word, packed(build, default, "O", ours))
                due = monitor.output("word_is_due", build.and_(monitor.checking, meant))
                matches.append(Match(SAME_WORD, monitor.output("same_word", same), when=due))
        elif _is_memory(default) and not c._values.get("holds_data", True):
            words, reads = (
                flat_outputs(default, "RDATA"),
                build.and_(ports["EN"], build.not_(ports["WE"])),
            )
            meant = monitor.delayed("has_word", reads, 1, monitor.clocks[-1])
        for name in specified.keys() & words:
            specified[name].append(meant)
        if _is_memory(default) and not self.power_up and not self._has_our_memory():
            for name, unwritten in self._unwritten(monitor).items():
                for side in (side for side in (ours, theirs) if name in side):
                    side[name] = build.and_(side[name], build.not_(unwritten))
        for port in (port for port in default.ports if port.name in theirs):
            one = monitor.output(f"default.{port.name}", ours[port.name], port.shape)
            other = monitor.output(f"foreign.{port.name}", theirs[port.name], port.shape)
            when = monitor.output(f"compared.{port.name}", monitor.all_of(*specified[port.name]))
            matches.append(Match(port.name, one, other, when))
        return self._finish(monitor, matches, ports)

    def _has_our_memory(self) -> bool:
        """Whether the module keeps its words as the default body does, so that both start alike."""
        ours, theirs = (
            [(cell.height, cell.array.width) for cell in flatten(each).cells_of(ir.Memory)]
            for each in (self.c._module, self.imported)
        )
        return ours == theirs or self.c._values.get("init") is not None

    def _unwritten(self, monitor: Monitor) -> dict[str, Node]:
        """The bits of each output never written: a copy starts with ones, and is given zeros."""
        flat, build = for_simulation(self.c._module), ir.Builder()
        draft = build.copy_module(flat)

        def with_ones(cell: ir.Cell) -> ir.Cell:
            if isinstance(cell, ir.Memory) and cell.writes:
                return replace(cell, init=(ir.ones(cell.array.width),) * cell.height)
            if isinstance(cell, ir.Register):
                return replace(cell, init=build.const(cell.state.width, -1))
            return cell

        copy = build.finish(replace(draft, cells=tuple(map(with_ones, draft.cells)), origin=None))
        inputs = {
            name: monitor.build.const(node.width, 0) if name.startswith("WDATA") else node
            for name, node in monitor.inputs.items()
        }
        return monitor.place("unwritten", copy, inputs)
