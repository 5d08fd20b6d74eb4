"""Writes one module: its header, declarations, instances and `always` blocks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from hwdsl import ir
from hwdsl.ir import Assertion, InlineVerilog, Instance, Memory, Module, Node, Op, Register
from hwdsl.ir.shape import ASYNC_KINDS

from ..names import Namespace, escaped
from . import syntax
from .blocks import SETTLE, at_rest, block, branches, conditional_arms, effect
from .expressions import ExpressionWriter
from .statements import Assign, Condition, If, Planner, Statement, condition, operands
from .syntax import INDENT, assignment, is_signed, listed, number, vector
from .wires import NAME

_BODY = INDENT * 2
_UNNAMED_OUTPUT = re.compile(r"O\d*")  # says less than `total_next` does


def _stem(name: str) -> str:
    return name.rstrip("0123456789").rstrip("_")


class ModuleNames(NamedTuple):
    """What a module, its ports and its parameters are called, before escaping."""

    name: str
    ports: Mapping[str, str]
    parameters: Mapping[str, str]


@dataclass
class _Process:
    """An `always` block: all that one clock and reset update."""

    clock: Node
    reset: Node | None
    is_async: bool
    registers: list[Register] = field(default_factory=list)
    writes: list[tuple[Memory, ir.WritePort]] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)


class ModuleWriter:
    """A simulator's subclass may override `observed`, `always`, `latch` and `effects`."""

    def __init__(
        self, module: Module, interfaces: Mapping[Module, ModuleNames], source_lines: bool = False
    ) -> None:
        self.module = module
        self.interfaces = interfaces
        self.interface = own = interfaces[module]
        # Verilator refuses a signal that has the name of the top module.
        self.scope = Namespace([own.name, *own.ports.values(), *own.parameters.values()])
        self.values = ExpressionWriter(module.nodes, self.scope, source_lines, self.latch)
        self.names: dict[ir.Cell, str] = {}  # of registers, memories and instances

    def write(self) -> str:
        self._name_cells()
        self._name_signals()
        processes, readers = self._plan()
        declarations = self._instance_wires(readers)
        self.values.render(readers)
        memories = [self._memory(memory) for memory in self.module.cells_of(Memory)]
        registers = [self._register(register) for register in self.module.cells_of(Register)]
        behaviour = [
            *map(self._instance, self.module.cells_of(Instance)),
            *map(self._process, processes),
            list(self._outputs()),
            self.effects(),
            *map(self._inline, self.module.cells_of(InlineVerilog)),
        ]
        header = self._header()
        values = self.values  # only now is it known which wires and state names are needed
        sections = [values.localparams(), registers, *memories, declarations, values.lines]
        body = "\n\n".join(["\n".join(lines) for lines in sections + behaviour if lines])
        return f"{header}\n{body}\nendmodule\n" if body else f"{header}\nendmodule\n"

    def observed(self) -> Iterable[Node]:
        """Values that must be rendered although the design may have no use for them."""
        return ()

    # Names

    def _name_cells(self) -> None:
        module, values, own = self.module, self.values, self.interface
        ports = {port.name: port.shape for port in module.ports}
        parameters = {each.name: each.shape for each in module.parameters}
        for node in [node for node in module.nodes if not node.args]:
            if node.op is Op.INPUT:
                values.bind(node, escaped(own.ports[node.attr]), ports[node.attr])
            elif node.op is Op.PARAMETER:
                values.bind(node, own.parameters[node.attr], parameters[node.attr])
        for cell in module.cells:
            if isinstance(cell, Register):
                wanted = cell.name or "r"
                self.names[cell] = name = self.scope.claim(wanted, f"{wanted}_reg")
                values.bind(cell.state, name, cell.shape)
                if cell.next.args:
                    values.preferred.setdefault(cell.next, f"{name}_next")
                    values.shapes.setdefault(cell.next, cell.shape)
            elif isinstance(cell, Memory):
                wanted = cell.name or "mem"
                self.names[cell] = name = self.scope.claim(wanted, f"{wanted}_mem")
                values.bind(cell.array, name, ir.Scalar(cell.array.width))
            elif isinstance(cell, Instance):
                wanted = cell.name or cell.module.name
                self.names[cell] = self.scope.claim(wanted, f"{wanted}_inst")
        for name, node in module.outputs.items():
            if node.args or node.op is Op.RESULT:
                values.shapes.setdefault(node, ports[name])
                if node not in values.preferred or not _UNNAMED_OUTPUT.fullmatch(name):
                    values.ports.setdefault(node, (escaped(own.ports[name]), ports[name]))

    def _name_signals(self) -> None:
        """A wire is named after its driver in preference to its reader."""
        values = self.values
        for instance in self.module.cells_of(Instance):
            for port_name, node in instance.outputs.items():
                values.preferred.setdefault(node, f"{self.names[instance]}_{port_name}")
        for name, signal in self.module.signals.items():
            for (leaf, shape), node in zip(
                ir.leaves(name, signal.shape), signal.nodes, strict=True
            ):
                if not (node.args or node.op is Op.RESULT) or node in values.claimed:
                    continue
                values.shapes[node] = shape
                if "." in name:  # inside a primitive: no reason for a wire
                    values.preferred.setdefault(node, leaf)
                elif node in values.ports and _stem(leaf) == _stem(values.ports[node][0]):
                    continue  # a variable that is returned under its own name
                elif node.op is not Op.SLICE or not values.is_loop_variable(node):
                    values.claimed[node] = self.scope.claim(leaf)
        for instance in self.module.cells_of(Instance):
            for port in instance.module.ports:
                net = instance.inputs.get(port.name) or instance.outputs.get(port.name)
                if net and (net.args or port.direction is ir.Direction.OUTPUT):
                    values.shapes.setdefault(net, port.shape)
                    values.preferred.setdefault(net, f"{self.names[instance]}_{port.name}")
        for inline in self.module.cells_of(InlineVerilog):  # it may declare names of its own
            self.scope.taken.update(re.findall(r"\w+", " ".join(inline.texts)))
        values.spread_enums()

    # Planning

    def _plan(self) -> tuple[list[_Process], Counter[Node]]:
        """The `always` blocks, and how often the text will mention each node."""
        module, values = self.module, self.values
        processes: dict[tuple[Node, Node | None, bool], _Process] = {}

        def process(clock: Node, reset: Node | None = None, is_async: bool = False) -> _Process:
            key = (clock, reset, is_async)
            return processes.get(key) or processes.setdefault(key, _Process(*key))

        readers = Counter(chain.from_iterable(map(attrgetter("args"), module.nodes)))
        readers.update(chain(module.outputs.values(), values.claimed))
        replaced: list[Node] = []  # what statements will mention in another way, or not at all
        for cell in module.cells:
            if isinstance(cell, Register):
                is_async = bool(cell.reset) and cell.async_reset
                process(cell.clock, cell.reset, is_async).registers.append(cell)
                replaced += filter(None, (cell.next, cell.enable, cell.reset))
            elif isinstance(cell, Memory):
                for write in cell.writes:
                    process(write.clock).writes.append((cell, write))
        readers.update(chain.from_iterable(cell.operands() for cell in module.cells))

        planner = Planner(lambda mux: readers[mux] == 1, values.is_enum)
        for each in processes.values():
            each.statements = planner.updates(each.registers)
        for node in self.observed():
            readers[node] += 2  # as good as shared
        for each in processes.values():
            readers.update(operands(each.statements))
            readers.update([each.reset] if each.reset else ())
        while replaced:
            node = replaced.pop()
            readers[node] -= 1
            if not readers[node]:
                replaced += node.args
        return list(processes.values()), readers

    # Declarations

    def _header(self) -> str:
        own = self.interface
        parameters = [
            f"parameter {vector(each.shape.width, is_signed(each.shape)) or '[0:0] '}"
            f"{own.parameters[each.name]} = {number(each.shape.width, each.default)}"
            for each in self.module.parameters
            if each.shape.width
        ]
        ports = [port for port in self.module.ports if port.width]
        vectors = [vector(port.width, is_signed(port.shape)) for port in ports]
        column = max(map(len, vectors), default=0)
        declarations = [
            f"{port.direction:6} wire {bits:{column}}{escaped(own.ports[port.name])}"
            for port, bits in zip(ports, vectors, strict=True)
        ]
        chosen = f"#{listed(parameters, '')} " if parameters else ""
        comment = self.values.comment(self.module.loc).lstrip()
        header = f"module {escaped(own.name)} {chosen}{listed(declarations, '')};"
        return f"{comment}\n{header}" if comment else header

    def _register(self, register: Register) -> str:
        shape = register.shape
        left = f"reg {vector(shape.width, is_signed(shape))}{self.names[register]} ="
        line = assignment(left, self.values.value(register.init, shape))
        return line + self.values.comment(register.loc)

    def _memory(self, memory: Memory) -> list[str]:
        name, width, height = self.names[memory], memory.array.width, memory.height
        lines = [f"{INDENT}reg {vector(width)}{name} [0:{height - 1}];"]
        lines[0] += self.values.comment(memory.loc)
        is_full = len(memory.init) == height and any(memory.init)
        fill = [
            f"{_BODY}{name}[{address}] = {number(width, word, hexadecimal=True)};"
            for address, word in enumerate(memory.init)
            if word or is_full
        ]
        if not is_full:
            i = self.scope.claim(f"{name}_i")
            lines.append(f"{INDENT}integer {i};")
            loop = f"for ({i} = 0; {i} < {height}; {i} = {i} + 1) {name}[{i}] = {number(width, 0)};"
            if not fill:
                return [*lines, f"{INDENT}initial {loop}"]
            fill.insert(0, _BODY + loop)
        if len({write.clock for write in memory.writes}) > 1:
            lines.insert(0, f"{INDENT}// verilator lint_off MULTIDRIVEN")
            lines.insert(2, f"{INDENT}// verilator lint_on MULTIDRIVEN")
        return [*lines, f"{INDENT}initial begin", *fill, f"{INDENT}end"]

    def _instance_wires(self, readers: Mapping[Node, int]) -> list[str]:
        values, lines = self.values, []
        for node in chain.from_iterable(each.results() for each in self.module.cells_of(Instance)):
            if node in values.ports and node not in values.claimed:
                values.bind(node, *values.ports[node])
                continue
            if not readers.get(node):  # linters know this prefix
                name = self.scope.claim(f"unused_{values.preferred[node]}")
            else:
                name = values.new_name(node)
            shape = values.shapes[node]
            values.bind(node, name, shape)
            lines.append(f"{INDENT}wire {vector(node.width, is_signed(shape))}{name};")
        return lines

    # Behaviour

    def _outputs(self) -> Iterator[str]:
        for port in self.module.ports:
            if node := self.module.outputs.get(port.name):
                name = escaped(self.interface.ports[port.name])
                value = self.values.value(node, port.shape)
                if value != name:
                    line = assignment(f"assign {name} =", value)
                    yield line + self.values.comment(node.loc if node.args else None)

    def _instance(self, instance: Instance) -> list[str]:
        module, values = instance.module, self.values
        theirs = self.interfaces[module]
        fixed = module.foreign.parameters if module.foreign else ()
        chosen = {name: syntax.parameter_value(value) for name, value in fixed}
        for name, node in instance.parameters.items():
            if node.width:
                chosen[theirs.parameters[name]] = values.line(node)
        parameters = [f".{escaped(name)}({value})" for name, value in chosen.items()]
        nodes = {**instance.inputs, **instance.outputs}
        connections = [
            f".{escaped(theirs.ports[port.name])}"
            f"({values.connection(nodes[port.name], port.shape)})"
            for port in module.ports
            if port.width
        ]
        head = f"{INDENT}{escaped(theirs.name)} "
        head += f"#{listed(parameters, INDENT)} " if parameters else ""
        tail = f"{listed(connections, INDENT)};{values.comment(instance.loc)}"
        return [f"{head}{self.names[instance]} {tail}"]

    def _level(self, node: Node) -> Condition:
        """A clock or an asynchronous reset as a name, and whether it is active low."""
        level = condition(node) if self.values.texts[node][1] != NAME else Condition(node)
        self.values.name(level.node)
        return level

    def _edge(self, node: Node) -> str:
        node, falling = self._level(node)
        return f"{'negedge' if falling else 'posedge'} {self.values.name(node)}"

    def always(self, events: str, reset: str, body: list[str]) -> list[str]:
        """A clocked block. `reset` is the test of its asynchronous reset, if it has one."""
        return [f"{INDENT}always @({events}) begin", *body, f"{INDENT}end"]

    def latch(self, enable: str, store: str) -> list[str]:
        return [
            f"{INDENT}// verilator lint_off LATCH",
            f"{INDENT}always @* if ({enable}) {store}",
            f"{INDENT}// verilator lint_on LATCH",
            "`ifdef __ICARUS__  // where @* can miss the values at power-up",
            f"{INDENT}initial if ({enable}) {store}",
            "`endif",
        ]

    def _process(self, process: _Process) -> list[str]:
        values = self.values
        if not (process.reset or process.statements or process.writes):
            return []
        events = self._edge(process.clock)
        if not process.reset:
            body = block(values, process.statements, _BODY)
            for memory, write in process.writes:
                body += self._write(memory, write)
            return self.always(events, "", body)
        if process.is_async:
            events += f" or {self._edge(process.reset)}"
            node, low = self._level(process.reset)
            test = "!" * low + values.name(node)
        else:
            test = values.line(process.reset)
        resets = [Assign(r, r.reset_value or r.init, r.state) for r in process.registers]
        arm = (test, block(values, resets, _BODY + INDENT))
        arms, otherwise = [arm], process.statements
        if len(otherwise) == 1 and isinstance(otherwise[0], If):
            arms += conditional_arms(values, otherwise[0], _BODY)
            otherwise = otherwise[0].otherwise
        body = branches(arms, block(values, otherwise, _BODY + INDENT), _BODY)
        return self.always(events, test if process.is_async else "", body)

    def _write(self, memory: Memory, write: ir.WritePort) -> list[str]:
        values = self.values
        word, exists = values.word(memory.array, write.address)
        if write.data.width < memory.array.width:
            word += syntax.select(write.low, write.data.width)
        test = values.both(write.enable, exists)
        store = assignment(f"{word} <=", values.value(write.data), _BODY + INDENT * bool(test))
        return branches([(test, [store])], [], _BODY) if test else [store]

    def effects(self) -> list[str]:
        """The assertions and displays, which are kept from synthesis."""
        by_clock: dict[Node | None, list[str]] = {}
        for cell in self.module.cells:
            if isinstance(cell, Assertion | ir.Display):
                by_clock.setdefault(cell.clock, []).extend(effect(self.values, cell, _BODY))
        lines = []
        for clock, body in by_clock.items():
            if clock:
                head = f"always @({self._edge(clock)})"
            else:
                checked = (cell.holds for cell in self.module.cells_of(Assertion) if not cell.clock)
                head = "initial" if all(n.op is Op.CONST for n in checked) else "always @*"
                body[:0] = SETTLE
            lines += [f"{INDENT}{head} begin", *body, f"{INDENT}end"]
        if waiting := [c for c in self.module.cells_of(Assertion) if not c.clock]:
            checks = (
                f"{INDENT}{at_rest(c, self.scope.claim('at_rest'))} ({self.values.line(c.holds)});"
                for c in waiting
            )
            lines += ["`ifdef __ICARUS__", *checks, "`endif"]
        if lines and any(port.shape.kind in ASYNC_KINDS for port in self.module.ports):
            # Checks sample the reset, as no flip-flop does.
            off, on = (f"{INDENT}// verilator lint_{each} SYNCASYNCNET" for each in ("off", "on"))
            lines = [off, *lines, on]
        return ["`ifndef SYNTHESIS", *lines, "`endif"] if lines else []

    def _inline(self, cell: InlineVerilog) -> list[str]:
        signs = (index in cell.signed for index in range(len(cell.values)))
        names = [*map(self.values.name_with_sign, cell.values, signs), ""]
        text = "".join(chain.from_iterable(zip(cell.texts, names, strict=True)))
        return [text.strip("\n") if "\n" in text else INDENT + text]
