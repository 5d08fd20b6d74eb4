"""Writes a design as MLIR for CIRCT, in its `hw`, `comb` and `seq` dialects.

What those lack (memories with known contents, latches, assertions and displays) is in `sv`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from hwdsl import ir
from hwdsl.ir import Assertion, Direction, Display, Instance, Memory, Module, Node, Op, Register
from hwdsl.ir.errors import UnsupportedError
from hwdsl.ir.module import address_width
from hwdsl.passes import for_output

from .lowering import lower
from .names import Namespace, copied_texts, module_symbols, parameter_names, plain, port_names
from .verilog.checks import (
    ASSERTION_MACROS,
    AT_REST_MODULE,
    SETTLE,
    at_rest,
    display_template,
    failure_message,
)
from .verilog.syntax import parameter_value, string

_COMB = {
    **{op: op.value.rstrip("_") for op in (Op.AND, Op.OR, Op.XOR, Op.ADD, Op.SUB, Op.MUL, Op.SHL)},
    **{op: f"icmp {op.value}" for op in (Op.EQ, Op.ULT, Op.SLT)},
    Op.UDIV: "divu",
    Op.UREM: "modu",
    Op.SDIV: "divs",
    Op.SREM: "mods",
    Op.LSHR: "shru",
    Op.ASHR: "shrs",
    Op.PARITY: "parity",
    Op.MUX: "mux",
}
_STANDARD_OUTPUT = 0x8000_0001  # Verilog's file descriptor
_SUBSTITUTION = re.compile(r"(?<=\{\{)(?=\d+(:\w*)?\}\})")


def to_mlir(design: object) -> str:
    """The design as MLIR for CIRCT, in its `hw`, `comb`, `seq` and `sv` dialects."""
    top = for_output(ir.module_of(design))
    top = ir.map_hierarchy(top, lambda module: lower(module, remainders=True, sync_resets=True))
    modules = ir.hierarchy(top)
    symbols = module_symbols(modules)
    texts = [_Module(module, symbols).write() for module in modules]
    if any(not cell.clock for module in modules for cell in module.cells_of(Assertion)):
        texts.insert(0, f"sv.verbatim {_string(ASSERTION_MACROS + AT_REST_MODULE)}\n")
    return "\n".join(texts + [f"sv.verbatim {_verbatim([t])}\n" for t in copied_texts(modules)])


def _string(text: str) -> str:
    chars = map(chr, text.encode(errors="replace"))
    spelt = (c if " " <= c <= "~" and c not in '"\\' else f"\\{ord(c):02X}" for c in chars)
    return f'"{"".join(spelt)}"'


def _name(name: str) -> str:
    return name if name and plain(name) == name else _string(name)


def _verbatim(texts: Iterable[str]) -> str:
    """Texts with operands between them. A space keeps Verilog's own `{{1}}` from being one."""
    spaced = [_SUBSTITUTION.sub(" ", text) for text in texts]
    marked = (f"{text}{{{{{index}}}}}" for index, text in enumerate(spaced[:-1]))
    return _string("".join(marked) + spaced[-1])


def _assertion(cell: Assertion, holds: str) -> str:
    """As text, since CIRCT renames its ops for this. X fails too, once time 0 is past."""
    message = string(failure_message(cell)).replace("{{", r"\173\173")  # braces mark an operand
    test = "({{0}}) === 1'b0 || (({{0}}) !== 1'b1 && $realtime > 0)"
    return f"sv.verbatim {_string(f'if ({test}) $fatal(1, {message});')}({holds}) : i1"


def _types(nodes: Iterable[Node]) -> str:
    return ", ".join(f"i{node.width}" for node in nodes)


def _integer(value: int) -> str:
    return str(value) if value < 1 << 16 else hex(value)


def _angled(items: Iterable[str]) -> str:
    listed = ", ".join(items)
    return f"<{listed}>" if listed else ""


def _region(head: str, body: Iterable[str]) -> list[str]:
    return [f"{head} {{", *(f"  {line}" for line in body), "}"]


def _foreign_parameters(module: Module) -> Iterator[tuple[str, str]]:
    """Each parameter with its type, and its value."""
    for name, value in module.foreign.parameters if module.foreign else ():
        if isinstance(value, int) and not isinstance(value, ir.Sized) and 0 <= value < 1 << 31:
            yield f"{_name(name)}: i32", str(int(value))
        elif isinstance(value, str):
            yield f"{_name(name)}: none", _string(value)
        else:  # CIRCT would print a negative number as unsigned, and round a real
            yield f"{_name(name)}: none", f"#hw.param.verbatim<{_string(parameter_value(value))}>"


class _Module:
    def __init__(self, module: Module, symbols: Mapping[Module, str]) -> None:
        self.module, self.symbols = module, symbols
        self.scope = Namespace()
        self.inputs = {port.name: f"%{self.scope.claim(port.name)}" for port in module.ports}
        self.parameters = parameter_names(module)
        self.values: dict[Node, str] = {}
        self.variables: dict[Register, str] = {}
        self.clocks: dict[Node, str] = {}
        self.constants: dict[tuple[int, int], str] = {}
        self.lines: list[str] = []

    def write(self) -> str:
        module = self.module
        if module.foreign:
            declared = _angled(declaration for declaration, _ in _foreign_parameters(module))
            head = f"hw.module.extern @{_name(self.symbols[module])}{declared}({self._ports()})"
            return f"{head} attributes {{verilogName = {_string(module.name)}}}\n"
        self._name_values()
        # CIRCT writes illegal Verilog for an `sv.reg` that is read above its declaration.
        for node in module.nodes:
            if not node.args:
                self._operation(node)
        for register in module.cells_of(Register):
            # A `seq` register cannot power up at a parameter, or at more than a machine word.
            if register.init.op is not Op.CONST or register.init.attr >> 63:
                init = self.values[register.init]
                if (
                    register.init.op is Op.PARAMETER
                ):  # a shared one would be a wire, unknown at first
                    init = self._define(
                        f"hw.param.value i{register.init.width} = {self._parameter(register.init)}"
                    )
                self.variables[register] = self._variable(register.state, init)
        for node in module.nodes:
            if node.args:
                self._operation(node)
        for cell in module.cells:
            if isinstance(cell, Register):
                self._register(cell)
            elif isinstance(cell, Memory):
                self._memory(cell)
            elif isinstance(cell, Instance):
                self._instance(cell)
            elif isinstance(cell, ir.Tristate):
                raise UnsupportedError("MLIR has no tristate", "Write Verilog instead.", [cell.loc])
            elif isinstance(cell, ir.InlineVerilog):
                names = [self._read(v, at in cell.signed) for at, v in enumerate(cell.values)]
                operands = f"({', '.join(names)}) : {_types(cell.values)}" if names else ""
                self.lines.append(f"sv.verbatim {_verbatim(cell.texts)}{operands}")
        self._effects()
        outputs = [module.outputs[p.name] for p in module.ports if p.name in module.outputs]
        results = f" {self._list(outputs)} : {_types(outputs)}" if outputs else ""
        self.lines.append(f"hw.output{results}")
        declared = _angled(
            f"{self.parameters[each.name]}: i{each.shape.width} = {_integer(each.default)}"
            for each in module.parameters
            if each.shape.width
        )
        head = f"hw.module @{_name(self.symbols[module])}{declared}({self._ports()})"
        return "\n".join(_region(head, self.lines)) + "\n"

    def _ports(self) -> str:
        names, ports = port_names(self.module), []
        for port in filter(lambda port: port.width, self.module.ports):
            name, value = names[port.name], self.inputs[port.name]
            if port.direction is Direction.OUTPUT:
                ports.append(f"out {_name(name)} : i{port.width}")
            else:
                label = "" if value == f"%{name}" else f" {_string(name)}"
                ports.append(f"in {value}{label} : {_port_type(port)}")
        return ", ".join(ports)

    def _name_values(self) -> None:
        for cell in self.module.cells:
            if isinstance(cell, Register | Memory):
                self.values[cell.results()[0]] = f"%{self.scope.claim(cell.name or 'state')}"
        for node in self.module.nodes:
            if node.op is Op.INPUT:
                self.values[node] = self.inputs[node.attr]
            elif node.op is Op.CONST:
                self.values[node] = self._constant(node.width, node.attr) if node.width else ""
            elif node not in self.values:
                self.values[node] = f"%{self.scope.claim(node.hint)}" if node.hint else self._new()

    def _new(self) -> str:
        # MLIR takes a name that is not all digits as a hint for the Verilog's.
        return f"%{self.scope.numbered('')[1:]}"

    def _define(self, operation: str, name: str = "") -> str:
        name = name or self._new()
        self.lines.append(f"{name} = {operation}")
        return name

    def _constant(self, width: int, value: int) -> str:
        if (width, value) not in self.constants:
            literal = f"{_integer(value)} : i{width}"
            self.constants[width, value] = self._define(f"hw.constant {literal}")
        return self.constants[width, value]

    def _list(self, nodes: Iterable[Node]) -> str:
        return ", ".join(self.values[node] for node in nodes)

    def _not(self, node: Node, name: str = "") -> str:
        all_ones = self._constant(node.width, (1 << node.width) - 1)
        return self._define(f"comb.xor {self.values[node]}, {all_ones} : i{node.width}", name)

    def _parameter(self, node: Node) -> str:
        if node.op is Op.CONST:
            return _integer(node.attr)
        return f"#hw.param.decl.ref<{_string(self.parameters[node.attr])}>"

    def _operation(self, node: Node) -> None:
        op, args, width, name = node.op, node.args, node.width, self.values[node]
        if op in (Op.SDIV, Op.SREM):  # with no wire, CIRCT 1.62 lets `?:` make it unsigned
            result = self._define(f"comb.{_COMB[op]} {self._list(args)} : i{width}")
            self._define(f"hw.wire {result} : i{width}", name)
        elif op in _COMB:
            self._define(f"comb.{_COMB[op]} {self._list(args)} : i{args[-1].width}", name)
        elif op is Op.NOT:
            self._not(args[0], name)
        elif op is Op.CONCAT:
            self._define(f"comb.concat {self._list(args[::-1])} : {_types(args[::-1])}", name)
        elif op is Op.SLICE:
            self._extract(args[0], node.attr, width, name)
        elif op is Op.SEXT:
            added, top = width - args[0].width, self._extract(args[0], args[0].width - 1, 1)
            fill = self._define(f"comb.replicate {top} : (i1) -> i{added}")
            self._define(f"comb.concat {fill}, {self._list(args)} : i{added}, {_types(args)}", name)
        elif op is Op.PARAMETER:
            self._define(f"hw.param.value i{width} = {self._parameter(node)}", name)
        elif op is Op.ARRAY:
            self._define(f"sv.reg : {_array_type(node)}", name)
        elif op is Op.READ:
            word = self._word(args[0], self.values[args[1]])
            self._define(f"sv.read_inout {self._define(word)} : !hw.inout<i{width}>", name)
        elif op is Op.LATCH:
            held = self._variable(node, self._constant(width, 0))
            store = f"sv.bpassign {held}, {self.values[args[1]]} : i{width}"
            self.lines += _region("sv.always", _region(f"sv.if {self.values[args[0]]}", [store]))

    def _extract(self, node: Node, low: int, width: int, name: str = "") -> str:
        types = f"(i{node.width}) -> i{width}"
        return self._define(f"comb.extract {self.values[node]} from {low} : {types}", name)

    def _variable(self, node: Node, init: str) -> str:
        """A Verilog `reg` that holds a node's value."""
        name = self.values[node]
        kind = f"!hw.inout<i{node.width}>"
        label = _string(plain(name[1:]))
        variable = self._define(f"sv.reg init {init} name {label} : {kind}")
        self._define(f"sv.read_inout {variable} : {kind}", name)
        return variable

    def _register(self, register: Register) -> None:
        values, kind = self.values, f"i{register.state.width}"
        if register in self.variables:
            self._sv_register(register)
            return
        if register.clock not in self.clocks:
            self.clocks[register.clock] = self._define(f"seq.to_clock {values[register.clock]}")
        operation = f"seq.firreg {values[register.next]} clock {self.clocks[register.clock]}"
        if register.reset and register.reset_value:
            style = "async" if register.async_reset else "sync"
            operation += f" reset {style} {self._list((register.reset, register.reset_value))}"
        preset = _integer(register.init.attr)
        self._define(f"{operation} preset {preset} : {kind}", values[register.state])

    def _sv_register(self, register: Register) -> None:
        variable = self.variables[register]

        def store(node: Node) -> list[str]:
            return [f"sv.passign {variable}, {self.values[node]} : i{node.width}"]

        events, body = f"posedge {self.values[register.clock]}", store(register.next)
        if register.reset and register.reset_value:
            reset = self.values[register.reset]
            events += f", posedge {reset}" * register.async_reset
            in_reset = _region(f"sv.if {reset}", store(register.reset_value))
            body = in_reset[:-1] + _region("} else", body)
        self.lines += _region(f"sv.always {events}", body)

    def _word(self, array: Node, index: str) -> str:
        kinds = f"{_array_type(array)}, i{address_width(array.attr)}"
        return f"sv.array_index_inout {self.values[array]}[{index}] : {kinds}"

    def _memory(self, memory: Memory) -> None:
        array, bits, kind = memory.array, address_width(memory.height), f"i{memory.array.width}"
        start, stop, step = (self._constant(bits + 1, each) for each in (0, memory.height, 1))
        counter, index, word = self._new(), self._new(), self._new()
        clear = [
            f"{index} = comb.extract {counter} from 0 : (i{bits + 1}) -> i{bits}",
            f"{word} = {self._word(array, index)}",
            f"sv.bpassign {word}, {self._constant(array.width, 0)} : {kind}",
        ]
        fill = _region(f"sv.for {counter} = {start} to {stop} step {step} : i{bits + 1}", clear)
        for address, value in enumerate(memory.init):
            if value:
                word = self._define(self._word(array, self._constant(bits, address)))
                fill.append(f"sv.bpassign {word}, {self._constant(array.width, value)} : {kind}")
        self.lines += _region("sv.initial", fill)

        by_clock: dict[Node, list[str]] = {}
        for write in memory.writes:
            word = self._define(self._word(array, self.values[write.address]))
            width = write.data.width
            if width < array.width:
                lane = f"{word}[{self._constant(32, write.low)} : {width}]"
                word = self._define(f"sv.indexed_part_select_inout {lane} : !hw.inout<{kind}>, i32")
            store = f"sv.passign {word}, {self.values[write.data]} : i{width}"
            body = by_clock.setdefault(write.clock, [])
            body += _region(f"sv.if {self.values[write.enable]}", [store])
        for clock, body in by_clock.items():
            self.lines += _region(f"sv.always posedge {self.values[clock]}", body)

    def _instance(self, instance: Instance) -> None:
        module, inputs, outputs, results = instance.module, [], [], []
        names, parameters = port_names(module), parameter_names(module)
        for port in filter(lambda port: port.width, module.ports):
            name, kind = _name(names[port.name]), _port_type(port)
            if port.direction is Direction.OUTPUT:
                outputs.append(f"{name}: {kind}")
                results.append(instance.outputs[port.name])
            else:
                inputs.append(f"{name}: {self.values[instance.inputs[port.name]]} : {kind}")
        chosen = [f"{declaration} = {value}" for declaration, value in _foreign_parameters(module)]
        for each in filter(lambda each: each.shape.width, module.parameters):
            node = instance.parameters.get(each.name)
            value = self._parameter(node) if node else _integer(each.default)
            chosen.append(f"{parameters[each.name]}: i{each.shape.width} = {value}")
        label, symbol = _string(plain(instance.name or module.name)), _name(self.symbols[module])
        self.lines.append(
            f"{self._list(results)}{' = ' * bool(results)}hw.instance {label} "
            f"@{symbol}{_angled(chosen)}({', '.join(inputs)}) -> ({', '.join(outputs)})"
        )

    def _effects(self) -> None:
        by_clock: dict[Node | None, list[str]] = {}
        for cell in self.module.cells:
            if isinstance(cell, Assertion):
                lines = [_assertion(cell, self.values[cell.holds])]
            elif isinstance(cell, Display):
                lines = _region(f"sv.if {self.values[cell.enable]}", [self._display(cell)])
            else:
                continue
            by_clock.setdefault(cell.clock, []).extend(lines)
        for index, cell in enumerate(c for c in self.module.cells_of(Assertion) if not c.clock):
            check = at_rest(cell, f"hwdsl_at_rest_{index}").replace("{{", r"\173\173")
            text = f"`ifdef HWDSL_AT_REST\n{check} ({{{{0}}}});\n`endif"
            self.lines.append(f"sv.verbatim {_string(text)}({self.values[cell.holds]}) : i1")
        # No spelling of `sv.ifdef` suits both old and new CIRCT. The guards go inside each block,
        # since CIRCT may merge it with another of the same clock.
        for clock, body in by_clock.items():
            if not clock:
                body[:0] = (f"sv.verbatim {_string(line.strip())}" for line in SETTLE)
            self.lines += _region(
                f"sv.always posedge {self.values[clock]}" if clock else "sv.always",
                ['sv.verbatim "`ifndef SYNTHESIS"', *body, 'sv.verbatim "`endif"'],
            )

    def _read(self, node: Node, signed: bool) -> str:
        name, kind = self.values[node], f"i{node.width}"
        return self._define(f'sv.system "signed"({name}) : ({kind}) -> {kind}') if signed else name

    def _display(self, cell: Display) -> str:
        operands = [
            self._read(node, signed=style == "s")
            for node, style in zip(cell.values, cell.formats, strict=True)
        ]
        template = _string(display_template(cell) + "\n")
        arguments = f"({', '.join(operands)}) : {_types(cell.values)}" * bool(operands)
        return f"sv.fwrite {self._constant(32, _STANDARD_OUTPUT)}, {template}{arguments}"


def _port_type(port: ir.Port) -> str:
    kind = f"i{port.width}"
    return f"!hw.inout<{kind}>" if port.direction is Direction.INOUT else kind


def _array_type(array: Node) -> str:
    return f"!hw.inout<uarray<{max(2, array.attr)}xi{array.width}>>"
