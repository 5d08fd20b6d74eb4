"""Builds a scheduled module: each stage's logic, and the registers after it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from hwdsl import ir
from hwdsl.ir import Direction, Kind, Module, Node, Op, Port, Scalar, here
from hwdsl.ir.errors import UnsupportedError, WiringError

from ..control import with_reset
from ..fold import FoldingBuilder
from .power_up import idle_values
from .schedule import Schedule


def pipelined(schedule: Schedule, reset: Kind | None, inherits_reset: bool) -> Module:
    """The module with the same ports, a clock and perhaps a reset."""
    draft = Draft(schedule, schedule.flow.module.ports, reset)
    inputs = {
        node.attr: draft.build.copy(node, ()) for node in schedule.flow.module.nodes_of(Op.INPUT)
    }
    outputs = draft.add_stages(inputs, [None] * schedule.count)
    if reset or inherits_reset:
        draft.cells = [draft.resettable(cell) for cell in draft.cells]
    return draft.finish("pipelined", outputs, schedule.flow.module.bundles)


def value_name(node: Node) -> str:
    return str(node.attr) if node.op is Op.INPUT else node.hint or node.op.name.lower()


class Draft:
    """A pipeline being built. It adds a clock and a reset to `ports`, if they have none."""

    def __init__(self, schedule: Schedule, ports: Sequence[Port], reset: Kind | None) -> None:
        self.schedule, self.module = schedule, schedule.flow.module
        self.build = FoldingBuilder()
        self.ports = list(ports)
        self.cells: list[ir.Cell] = []
        self.signals: dict[str, ir.Signal] = {}
        self.clock = self._shared_input(Kind.CLOCK, "CLK")
        self.reset = (self._shared_input(reset, reset.upper()), reset) if reset else None
        self._taken = {*self.module.signals, *self.module.bundles}
        self._taken.update(port.name for port in self.ports)
        self._taken.update(cell.name for cell in self.module.cells)
        self._taken.update(each.name for each in self.module.parameters)
        self._repeats: dict[str, int] = {}

    def _shared_input(self, kind: Kind, name: str) -> Node:
        inputs = [port for port in self.ports if port.direction is Direction.INPUT]
        found = [port.name for port in inputs if port.shape.kind is kind]
        if found and (kind is Kind.CLOCK or name in found):
            return self.build.input(found[0] if kind is Kind.CLOCK else name, 1)
        others = [port.name for port in self.ports] + [each.name for each in self.module.parameters]
        if name in (*others, *self.module.bundles):
            what = f"{self.module.name} has a {name} that is not an m.{kind} input"
            where = [self.module.port_locs.get(name), here()]
            raise WiringError(what, "The pipeline needs that name: rename it.", where)
        self.ports.append(Port(name, Direction.INPUT, Scalar(1, kind)))
        return self.build.input(name, 1)

    def add_register(
        self, name: str, shape: Scalar, state: Node, data: Node, enable: Node | None, init: int
    ) -> None:
        wanted = name = re.sub(r"\W+", "_", name)
        while name in self._taken:
            self._repeats[wanted] = self._repeats.get(wanted, 0) + 1
            name = f"{wanted}_{self._repeats[wanted]}"
        self._taken.add(name)
        state.hint = name
        self.signals[name] = ir.Signal(shape, (state,))
        first = self.build.const(shape.width, init)
        self.cells.append(
            ir.Register(name, shape, state, data, self.clock, first, enable, loc=state.loc)
        )

    def resettable(self, cell: ir.Cell) -> ir.Cell:
        """A register with the pipeline's reset, or else with that of the enclosing circuit."""
        if not isinstance(cell, ir.Register):
            return cell
        cell = replace(cell, inherits_reset=True)
        return with_reset(self.build, cell, *self.reset) if self.reset else cell

    def add_stages(
        self, inputs: Mapping[str, Node], enables: Sequence[Node | None]
    ) -> dict[str, Node]:
        """Adds the logic, its registers and its effects, and gives the outputs.

        Assertions and displays read an uncut copy of the logic, which synthesis drops. So they act
        in the cycle of their inputs as before, cost no registers, and never see a stage unfilled.
        """
        module, build, flow = self.module, self.build, self.schedule.flow
        uncut: dict[Node, Node] = {}
        for node in module.nodes:
            args = tuple([uncut[arg] for arg in node.args])
            uncut[node] = inputs[node.attr] if node.op is Op.INPUT else build.copy(node, args)
        self.cells += [cell.remap(uncut.__getitem__) for cell in module.cells]
        ops: list[list[Node]] = [[] for _ in enables]
        for node, stage in zip(flow.nodes, self.schedule.stages, strict=True):
            ops[stage].append(node)
        cuts = self.schedule.cuts()
        names = self._signals_by_stage(cuts)
        shapes, idle = self._shapes(), idle_values(module)
        leaves = {node: new for node, new in uncut.items() if not node.args}
        values: dict[Node, Node] = {}
        for stage, (cut, enable) in enumerate(zip(cuts, enables, strict=True)):
            for node in ops[stage]:
                args = tuple([self._wiring(arg, values, leaves) for arg in node.args])
                values[node] = build.copy(node, args) if args else leaves[node]
            for name in names[stage]:
                signal = module.signals[name]
                nodes = tuple([self._wiring(node, values, leaves) for node in signal.nodes])
                self.signals[name] = replace(signal, nodes=nodes)
            before, values = values, {}
            for vertex, bits in cut.items():
                node = flow.nodes[vertex]
                build.loc = node.loc
                runs = list(_runs(bits))
                data = build.concat([build.slice(before[node], *run) for run in runs])
                state = build.source(Op.STATE, len(bits))
                shape = shapes.get(node) if len(bits) == node.width else None
                name = f"s{stage + 1}_{value_name(node)}"
                init = sum((idle[node] >> bit & 1) << index for index, bit in enumerate(bits))
                self.add_register(name, shape or Scalar(len(bits)), state, data, enable, init)
                values[node] = self._spread(state, runs, node.width)
        return {name: self._wiring(node, values, leaves) for name, node in module.outputs.items()}

    def _wiring(self, root: Node, values: dict[Node, Node], leaves: Mapping[Node, Node]) -> Node:
        """`root` in the stage that has `values`. An op that is not there gives it no bit."""
        flow = self.schedule.flow

        def needs(node: Node) -> Sequence[Node]:
            return node.args if node not in values and flow.is_wiring(node) else ()

        if root in values:
            return values[root]
        for (node,) in ir.components([root], needs):
            if node not in values and flow.is_wiring(node):
                zeros = (values.get(arg) or self.build.const(arg.width, 0) for arg in node.args)
                values[node] = self.build.copy(node, tuple(zeros)) if node.args else leaves[node]
        return values[root]

    def _spread(self, packed: Node, runs: Sequence[tuple[int, int]], width: int) -> Node:
        """Each run of bits back in its place, with zeros for those that nothing reads."""
        parts, taken, end = [], 0, 0
        for low, length in runs:
            parts += [self.build.const(low - end, 0), self.build.slice(packed, taken, length)]
            taken, end = taken + length, low + length
        return self.build.concat([*parts, self.build.const(width - end, 0)])

    def _shapes(self) -> dict[Node, Scalar]:
        """How inputs and named values look, so that their registers look the same."""
        module = self.module
        ports = {port.name: port.shape for port in module.ports}
        shapes = {
            node: shape
            for signal in module.signals.values()
            for node, (_, shape) in zip(signal.nodes, ir.leaves("", signal.shape), strict=True)
        }
        shapes |= {node: ports[name] for name, node in module.outputs.items()}
        return shapes | {node: ports[node.attr] for node in module.nodes_of(Op.INPUT)}

    def _signals_by_stage(self, cuts: Sequence[Mapping[int, Sequence[int]]]) -> list[list[str]]:
        """A named value keeps its name in the stage that finishes it, if it is whole there."""
        flow, stages = self.schedule.flow, self.schedule.stages
        names: list[list[str]] = [[] for _ in cuts]
        for name, signal in self.module.signals.items():
            bits = [(flow.vertex.get(node), bit) for node, bit in flow.sources_of(signal.nodes)]
            stage = max([stages[vertex] for vertex, _ in bits if vertex is not None], default=0)
            if name not in {port.name for port in self.ports} and all(
                vertex is not None
                and (stages[vertex] == stage or bit in cuts[stage - 1].get(vertex, ()))
                for vertex, bit in bits
            ):
                names[stage].append(name)
            elif signal.attributes:
                what = f"no one stage has all of {name}, so it would lose its attributes"
                where = [signal.nodes[0].loc, here()]
                raise UnsupportedError(what, "Put them on a value that one op gives.", where)
        return names

    def finish(
        self, suffix: str, outputs: Mapping[str, Node], bundles: Mapping[str, ir.Shape]
    ) -> Module:
        """It has no origin: a rule that swaps the original must not take this for it."""
        module, names = self.module, {port.name for port in self.ports}
        draft = Module(
            f"{module.name}_{suffix}",
            tuple(self.ports),
            outputs=outputs,
            cells=tuple(self.cells),
            signals={name: each for name, each in self.signals.items() if name not in bundles},
            bundles=bundles,
            parameters=module.parameters,
            loc=module.loc,
            port_locs={name: loc for name, loc in module.port_locs.items() if name in names},
            doc=module.doc,
        )
        return self.build.finish(draft)


def _runs(bits: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The lowest bit and the length of each run of neighbours."""
    for _, group in groupby(enumerate(bits), lambda pair: pair[1] - pair[0]):
        run = list(group)
        yield run[0][1], len(run)
