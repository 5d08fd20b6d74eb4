"""Writes one module: its header, declarations, instances and `always` blocks."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from hwdsl import ir
from hwdsl.ir import Assertion, InlineVerilog, Instance, Memory, Module, Node, Op, Register
from hwdsl.ir.module import Attributes
from hwdsl.ir.shape import ASYNC_KINDS, RESET_KINDS
from hwdsl.passes.pins import inouts
from hwdsl.passes.tables import TABLE

from ..keywords import CPP_WORDS
from ..names import Namespace, escaped
from . import memories, syntax
from .blocks import block, branches, conditional_arms
from .checks import SETTLE, at_rest, effect, sva, waits
from .expressions import ExpressionWriter
from .functions import case_function
from .pins import connection, tristate
from .plan import Plan, Process
from .statements import Assign, Condition, If, Statement, condition
from .style import Style
from .syntax import (
    INDENT,
    assignment,
    attribute_lines,
    doc_comment,
    filled,
    is_signed,
    listed,
    number,
    vector,
)
from .unused import unread_bits
from .wires import NAME

_BODY = INDENT * 2
_UNNAMED_OUTPUT = re.compile(r"O\d*")  # says less than `total_next` does


def _stem(name: str) -> str:
    return name.rstrip("0123456789").rstrip("_").lower()


class ModuleNames(NamedTuple):
    """What a module, its ports and its parameters are called, before escaping."""

    name: str
    ports: Mapping[str, str]
    parameters: Mapping[str, str]
    scope: Namespace  # all the names in it, once it has been written


class ModuleWriter:
    """A simulator's subclass may override `observed`, `always`, `latch` and `effects`."""

    def __init__(
        self,
        module: Module,
        interfaces: Mapping[Module, ModuleNames],
        style: Style = Style(),  # noqa: B008
        derived_clocks: Collection[Node] = (),
    ) -> None:
        self.module, self.style, self.derived_clocks = module, style, derived_clocks
        self.interfaces = interfaces
        self.interface = own = interfaces[module]
        self.scope = own.scope
        self.values = ExpressionWriter(module.nodes, self.scope, style, self.latch)
        self.names: dict[ir.Cell, str] = {}  # of registers, memories and instances
        # Wires with attributes, whose values have other names or need none.
        self._aliases: list[tuple[str, Node, Attributes]] = []

    def write(self) -> str:
        module, values = self.module, self.values
        self._name_cells()
        self._name_signals()
        plan = Plan(module, values, self.observed(), [node for _, node, _ in self._aliases])
        declarations = self._instance_wires(plan.readers) + self._variables(plan)
        values.render(plan.readers)
        arrays = [
            (memories.rom if cell.array in values.functions else memories.array)(
                values, cell, self.names[cell]
            )
            for cell in module.cells_of(Memory)
        ]
        enums = plan.enum_registers() if self.style.sv else set()
        registers = [
            line
            for cell in module.cells_of(Register)
            for line in self._register(cell, cell in enums)
        ]
        logic = [
            *(self._case(node, each.state, body) for node, (each, body) in plan.cases.items()),
            *map(self._instance, module.cells_of(Instance)),
            *map(self._process, plan.processes),
            list(self._outputs()),
            *(tristate(values, cell) for cell in module.cells_of(ir.Tristate)),
        ]
        effects = [self.effects(), *map(self._inline, module.cells_of(InlineVerilog))]
        unused = self._unused(plan.readers, is_empty=not any(logic))
        header = self._header()
        # Only now is it known which wires and state names are needed.
        sections = [values.enums(), registers, *arrays, declarations, values.lines]
        body = "\n\n".join(
            ["\n".join(each) for each in (*sections, *logic, unused, *effects) if each]
        )
        return f"{header}\n{body}\nendmodule\n"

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
                if cell.name == TABLE or not (cell.writes or self.style.power_up):
                    values.functions.add(cell.array)
            elif isinstance(cell, Instance):
                wanted = cell.name or cell.module.name
                # Linters say that a signal hides an instance of its own name around it.
                hides = self.style.is_linted and self.interfaces[cell.module].scope.is_taken(wanted)
                self.names[cell] = self.scope.claim(*[wanted] * (not hides), f"{wanted}_inst")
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
        signals, pins = self.module.signals.items(), {port.name for port in inouts(self.module)}
        for name, signal in sorted(signals, key=lambda each: not each[1].attributes):
            for (leaf, shape), node in zip(
                ir.leaves(name, signal.shape), signal.nodes, strict=True
            ):
                if signal.attributes and node.width:
                    self._mark(node, self.scope.claim(leaf), shape, signal.attributes)
                if not (node.args or node.op is Op.RESULT) or node in values.claimed:
                    continue
                if node.op is Op.SLICE and node.args[0].attr in pins and not node.args[0].args:
                    continue  # a pin goes by its port's name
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
            self.scope.reserve(re.findall(r"\w+", " ".join(inline.texts)))
        values.spread_enums()

    def _mark(self, node: Node, name: str, shape: ir.Scalar, attributes: Attributes) -> None:
        values = self.values
        if node.args and node.op is not Op.LATCH and node not in values.claimed:
            values.claimed[node], values.attributes[node] = name, attributes
            values.shapes[node] = shape
        else:
            self._aliases.append((name, node, attributes))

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
        declarations = []
        for port, bits in zip(ports, vectors, strict=True):
            net = "wire" if port.direction is ir.Direction.INOUT else self.style.wire
            line = f"{port.direction:6} {net} {bits:{column}}{escaped(own.ports[port.name])}"
            if own.ports[port.name] in CPP_WORDS:
                off, on = (f"/* verilator lint_{each} SYMRSVDWORD */" for each in ("off", "on"))
                line = f"{off} {line} {on}"
            declarations.append(line)
        chosen = f"#{listed(parameters, '')} " if parameters else ""
        comment = self.values.comment(self.module.loc).lstrip()
        header = f"module {escaped(own.name)} {chosen}{listed(declarations, '')};"
        return "\n".join([*doc_comment(self.module.doc), *filter(None, [comment]), header])

    def _register(self, register: Register, is_enum: bool) -> list[str]:
        values, shape = self.values, register.shape
        kind = f"{self.style.reg} {vector(shape.width, is_signed(shape))}"
        left = (f"{values.enum_type(shape)} " if is_enum else kind) + self.names[register]
        line = f"{INDENT}{left};"
        if self.style.power_up:
            line = assignment(f"{left} =", values.value(register.init, shape))
        return [*attribute_lines(register.attributes), line + values.comment(register.loc)]

    def _variables(self, plan: Plan) -> list[str]:
        """Declares what the combinational `case` statements set."""
        values, lines = self.values, []
        for node, (variable, _) in plan.cases.items():
            if node in values.ports and node not in values.claimed:
                name, shape = values.ports[node]
            else:
                name, shape = values.new_name(node), variable.shape
                lines += attribute_lines(values.attributes.get(node, ()))
                bits = vector(node.width, is_signed(shape))
                lines.append(f"{INDENT}{self.style.wire} {bits}{name};")
            values.bind(variable.state, name, shape)
            values.bind(node, name, shape)
            values.combinational.add(variable.state)
        return lines

    def _unused(self, readers: Mapping[Node, int], is_empty: bool) -> list[str]:
        """One wire that reads whatever nothing else does. Linters know its name.

        Plain Verilog has it only in a module that would be empty, and so be taken for a black box.
        """
        values, own, lines = self.values, self.interface, []
        for name, node, attributes in self._aliases:
            lines += attribute_lines(attributes)
            lines.append(values.wire(vector(node.width), name, values.value(node)))
        if not (is_empty or self.style.is_linted):
            return lines
        read = {(node.op, node.attr) for node in self.module.nodes if not node.args}
        inputs = (
            p.name for p in self.module.ports if p.direction is ir.Direction.INPUT and p.width
        )
        bits = [escaped(own.ports[name]) for name in inputs if (Op.INPUT, name) not in read]
        bits += (name for key, name in own.parameters.items() if (Op.PARAMETER, key) not in read)
        bits += (*unread_bits(values, readers), *(name for name, _, _ in self._aliases))
        if bits or is_empty:
            parts = filled(["1'b0", *bits])
            lines.append(values.wire("", self.scope.claim("unused"), f"&{{{parts}}}"))
        return lines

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
            lines.append(f"{INDENT}{self.style.wire} {vector(node.width, is_signed(shape))}{name};")
        return lines

    # Behaviour

    def _case(self, node: Node, variable: Node, body: list[Statement]) -> list[str]:
        if not self.style.sv:
            return case_function(self.values, node, variable, body)
        return [f"{INDENT}always_comb begin", *block(self.values, body, _BODY), f"{INDENT}end"]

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
            f".{escaped(theirs.ports[port.name])}({connection(values, nodes[port.name], port)})"
            for port in module.ports
            if port.width
        ]
        supplies = []
        for pin, bit in module.foreign.power if module.foreign else ():
            net = "" if bit is None else values.scope.claim(f"{instance.name}_{pin}")
            supplies += [f"{INDENT}wire {net} = 1'b{bit};"] if net else []  # an inout needs a net
            connections.append(f".{escaped(pin)}({net})")
        head = f"{INDENT}{escaped(theirs.name)} "
        head += f"#{listed(parameters, INDENT)} " if parameters else ""
        tail = f"{listed(connections, INDENT)};{values.comment(instance.loc)}"
        return [
            *supplies,
            *attribute_lines(instance.attributes),
            f"{head}{self.names[instance]} {tail}",
        ]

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

    def _clocked(self, process: Process, events: str, reset: str, body: list[str]) -> list[str]:
        head, *rest = self.always(events, reset, body)
        # What an `always_ff` block writes, no other block may.
        shares = any(
            self.style.power_up or any(write.clock is not process.clock for write in memory.writes)
            for memory, _ in process.writes
        )
        strict = head.replace("always", "always_ff", 1) if self.style.sv and not shares else head
        if process.clock not in self.derived_clocks:
            return [strict, *rest]
        note = "`ifdef __ICARUS__  // a register makes this clock: let other logic settle first"
        return [note, f"{head} #0;", "`else", strict, "`endif", *rest]

    def latch(self, enable: str, store: str) -> list[str]:
        if self.style.sv:
            return [f"{INDENT}always_latch if ({enable}) {store}"]
        return [
            f"{INDENT}// verilator lint_off LATCH",
            f"{INDENT}always @* if ({enable}) {store}",
            f"{INDENT}// verilator lint_on LATCH",
            *self.style.power_up
            * [
                "`ifdef __ICARUS__  // where @* can miss the values at power-up",
                f"{INDENT}initial if ({enable}) {store}",
                "`endif",
            ],
        ]

    def _process(self, process: Process) -> list[str]:
        values = self.values
        if not (process.reset or process.statements or process.writes):
            return []
        events = self._edge(process.clock)
        if not process.reset:
            body = block(values, process.statements, _BODY)
            for memory, write in process.writes:
                body += self._write(memory, write)
            return self._clocked(process, events, "", body)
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
        return self._clocked(process, events, test if process.is_async else "", body)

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
        lines = []
        for cell in self.module.cells:
            holds = self._holds(cell) if isinstance(cell, Assertion) else ""
            if isinstance(cell, Assertion) and self.style.sv:
                lines += sva(cell, holds, self._edge(cell.clock) if cell.clock else "")
            elif isinstance(cell, Assertion | ir.Display):
                by_clock.setdefault(cell.clock, []).extend(effect(self.values, cell, holds))
        for clock, body in by_clock.items():
            if clock:
                head = f"always @({self._edge(clock)})"
                body[:0] = SETTLE * (clock in self.derived_clocks)
            else:
                checked = (cell.holds for cell in self.module.cells_of(Assertion) if not cell.clock)
                head = "initial" if all(n.op is Op.CONST for n in checked) else "always @*"
                body[:0] = SETTLE
            lines += [f"{INDENT}{head} begin", *body, f"{INDENT}end"]
        if waiting := [c for c in self.module.cells_of(Assertion) if waits(c, self.style)]:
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

    def _holds(self, cell: Assertion) -> str:
        holds = self.values.line(cell.holds)
        if self.style.power_up or any(p.shape.kind in RESET_KINDS for p in self.module.ports):
            return holds
        return f"({holds}) !== 1'b0"  # with no reset to see, X may be that of power-up

    def _inline(self, cell: InlineVerilog) -> list[str]:
        signs = (index in cell.signed for index in range(len(cell.values)))
        names = [*map(self.values.name_with_sign, cell.values, signs), ""]
        text = "".join(chain.from_iterable(zip(cell.texts, names, strict=True)))
        return [text.strip("\n") if "\n" in text else INDENT + text]
