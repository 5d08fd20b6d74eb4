"""Writes a design as CoreIR JSON, in the primitives of its `coreir` library."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from itertools import pairwise

from hwdsl import ir
from hwdsl.ir import Direction, Instance, Kind, Memory, Module, Node, Op, Port, Register
from hwdsl.ir.errors import UnsupportedError
from hwdsl.ir.module import address_width
from hwdsl.passes import for_output, without_monitors

from .lowering import lower, specialise
from .names import Namespace, module_symbols, plain
from .verilog.syntax import parameter_value, string

_REFUSED = {
    ir.Assertion: "an assertion",
    ir.Display: "a display",
    ir.InlineVerilog: "inline Verilog",
}
_CLOCK, _RESET = "coreir.clk", "coreir.arst"
_NAMED_TYPES = {Kind.CLOCK: _CLOCK, Kind.ASYNCRESET: _RESET}


def to_coreir(design: object) -> str:
    """The design as CoreIR JSON. Raises UnsupportedError for what CoreIR cannot express."""
    top = specialise(for_output(ir.map_hierarchy(ir.module_of(design), without_monitors)))
    top = ir.map_hierarchy(top, lambda module: lower(module, remainders=False, sync_resets=False))
    modules = ir.hierarchy(top)
    keys = module_symbols(modules)
    copied = {""}
    declared: dict[str, dict[str, object]] = {}
    for module in modules:
        entry = declared[keys[module]] = {"type": _record(module)}
        if not module.foreign:
            entry |= _Definition(module, keys).write()
            continue
        if parameters := _foreign_parameters(module):
            entry["modparams"] = {name: kind for name, (kind, _) in parameters.items()}
        metadata: dict[str, object] = {"verilog_name": module.name}
        entry["metadata"] = metadata
        if module.foreign.text not in copied:
            copied.add(module.foreign.text)
            metadata["verilog"] = {"verilog_string": module.foreign.text}
    document = {"top": f"global.{keys[top]}", "namespaces": {"global": {"modules": declared}}}
    return "".join(_layout(document, 0)) + "\n"


def _layout(value: object, depth: int) -> Iterator[str]:
    """JSON with a line for each instance and connection."""
    if depth > 5 or not isinstance(value, dict | tuple) or not value:
        yield json.dumps(value)
        return
    is_dict = isinstance(value, dict)
    yield "{" if is_dict else "["
    for index, item in enumerate(value):
        yield f"{',' * bool(index)}\n{' ' * (depth + 1)}"
        yield f"{json.dumps(item)}: " if is_dict else ""
        yield from _layout(value[item] if isinstance(value, dict) else item, depth + 1)
    yield f"\n{' ' * depth}{'}' if is_dict else ']'}"


def _refusal(what: str, module: Module, loc: ir.Location | None) -> UnsupportedError:
    return UnsupportedError(
        f"CoreIR cannot express {what}, in {module.name}",
        'Use output="verilog" or "mlir".',
        [loc or module.loc],
    )


def _port_names(module: Module) -> dict[str, str]:
    """CoreIR's names are simple identifiers. It escapes keywords itself."""
    names = [port.name for port in module.ports if port.width]
    scope = Namespace(names)
    odd = [name for name in names if plain(name) != name]
    if odd and module.foreign:
        raise _refusal(f"the port name {odd[0]!r}", module, None)
    return {name: scope.claim(name) if name in odd else name for name in names}


def _record(module: Module) -> list[object]:
    names, fields = _port_names(module), []
    for port in filter(lambda port: port.width, module.ports):
        if port.direction is Direction.INOUT:
            raise _refusal(f"the inout port {port.name}", module, None)
        suffix = "In" * (port.direction is Direction.INPUT)
        if port.shape.kind in _NAMED_TYPES:
            kind: object = ["Named", _NAMED_TYPES[port.shape.kind] + suffix]
        else:
            kind = f"Bit{suffix}" if port.width == 1 else ["Array", port.width, f"Bit{suffix}"]
        fields.append([names[port.name], kind])
    return ["Record", fields]


def _bits(width: int, value: int) -> list[object]:
    return [["BitVector", width], f"{width}'h{value:x}"]


def _foreign_parameters(module: Module) -> dict[str, list[object]]:
    parameters: dict[str, list[object]] = {}
    for name, value in module.foreign.parameters if module.foreign else ():
        sized = ir.Sized.needed_for(value)
        if isinstance(value, str):  # CoreIR puts it between quotes as it is
            parameters[name] = ["String", string(value)[1:-1]]
        elif sized is not None and not sized.is_signed:
            parameters[name] = _bits(sized.width, sized)
        elif isinstance(value, int) and (sized is None or sized.width == 32 or value == -(1 << 31)):
            parameters[name] = ["Int", int(value)]
        else:
            raise _refusal(f"the parameter {name} = {parameter_value(value)}", module, None)
    return parameters


class _Definition:
    """The body of one module. A value of one bit is a `Bit`, and any other an array."""

    def __init__(self, module: Module, keys: Mapping[Module, str]) -> None:
        self.module, self.keys = module, keys
        self.ports = _port_names(module)
        self.scope = Namespace(["self", *self.ports.values()])
        self.names = {cell: self.scope.claim(cell.name or "cell") for cell in module.cells}
        self.memories = {cell.array: cell for cell in module.cells_of(Memory)}
        self.reads: list[tuple[Memory, int, int, str]] = []  # with a lane's place, width and name
        self.instances: dict[str, dict[str, object]] = {}
        self.connections: list[list[str]] = []
        self.paths: dict[Node, str] = {}
        self.typed: dict[tuple[Node, str], str] = {}  # a bit as a clock or as a reset
        self.started: dict[Node, str] = {}  # for a clock, whether it has ticked yet

    def write(self) -> dict[str, object]:
        module = self.module
        for cell in module.cells:
            if type(cell) in _REFUSED:
                raise _refusal(_REFUSED[type(cell)], module, cell.loc)
        ports = {port.name: port for port in module.ports}
        for node in module.nodes_of(Op.INPUT):
            self._receive(node, ports[node.attr], f"self.{self.ports[node.attr]}")
        for cell in module.cells:
            if isinstance(cell, Register):
                self._declare_register(cell)
            elif isinstance(cell, Instance):
                self._declare_instance(cell)
        for node in module.nodes:
            if node not in self.paths and node.op is not Op.ARRAY:
                self.paths[node] = self._operation(node)
        self._connect_cells()
        for name, node in module.outputs.items():
            self._send(node, ports[name], f"self.{self.ports[name]}")
        return {"instances": self.instances, "connections": tuple(self.connections)}

    def _add(
        self, op: str, arguments: Mapping[str, object], name: str = "", **modargs: object
    ) -> str:
        """A new primitive. `arguments` are those of its generator."""
        name = name or self.scope.numbered(op)
        genargs = {key: ["Int", v] if isinstance(v, int) else v for key, v in arguments.items()}
        self.instances[name] = {"genref": f"coreir.{op}", "genargs": genargs}
        if modargs:
            self.instances[name]["modargs"] = modargs
        return name

    def _connect(self, source: str, sink: str) -> None:
        self.connections.append([source, sink])

    def _feed(self, node: Node, array: str) -> None:
        self._connect(self.paths[node], _whole(array, node.width))

    def _constant(self, width: int, value: int) -> str:
        name = self._add("const", {"width": width}, value=_bits(width, value))
        return _whole(f"{name}.out", width)

    def _wrap(self, source: str, kind: str) -> str:
        name = self._add("wrap", {"type": ["CoreIRType", ["Named", kind]]})
        self._connect(source, f"{name}.in")
        return f"{name}.out"

    def _as(self, node: Node, kind: str) -> str:
        if (node, kind) not in self.typed:
            self.typed[node, kind] = self._wrap(self.paths[node], kind)
        return self.typed[node, kind]

    def _receive(self, node: Node, port: Port, path: str) -> None:
        if kind := _NAMED_TYPES.get(port.shape.kind):
            self.typed[node, kind], path = path, self._wrap(path, f"{kind}In")
        self.paths[node] = path

    def _send(self, node: Node, port: Port, path: str) -> None:
        kind = _NAMED_TYPES.get(port.shape.kind)
        self._connect(self._as(node, kind) if kind else self.paths[node], path)

    def _declare_register(self, register: Register) -> None:
        width, name = register.state.width, self.names[register]
        op, init = "reg_arst" if register.reset else "reg", register.init.attr
        self._add(op, {"width": width}, name, init=_bits(width, init))
        self.paths[register.state] = _whole(f"{name}.out", width)
        if not register.reset_value:
            return
        if register.reset_value.attr != init:
            what = "an asynchronous reset to another value than that at power-up"
            raise _refusal(what, self.module, register.loc)
        # `reg_arst` powers up unknown, so its value is passed over until its clock first ticks.
        if register.clock not in self.started:
            self.started[register.clock] = flag = self.scope.claim("started")
            self._add("reg", {"width": 1}, flag, init=_bits(1, 0))
            self._connect(self._constant(1, 1), f"{flag}.in.0")
        mux = self._add("mux", {"width": width})
        self._connect(f"{self.started[register.clock]}.out.0", f"{mux}.sel")
        self._connect(f"{name}.out", f"{mux}.in1")
        self._connect(self._constant(width, init), _whole(f"{mux}.in0", width))
        self.paths[register.state] = _whole(f"{mux}.out", width)

    def _declare_instance(self, instance: Instance) -> None:
        name, ports = self.names[instance], _port_names(instance.module)
        self.instances[name] = {"modref": f"global.{self.keys[instance.module]}"}
        if parameters := _foreign_parameters(instance.module):
            self.instances[name]["modargs"] = parameters
        for port in instance.module.ports:
            if port.name in instance.outputs:
                self._receive(instance.outputs[port.name], port, f"{name}.{ports[port.name]}")

    def _connect_cells(self) -> None:
        for cell, name in self.names.items():
            if isinstance(cell, Register):
                self._feed(cell.next, f"{name}.in")
                self._connect(self._as(cell.clock, _CLOCK), f"{name}.clk")
                if cell.reset:
                    self._connect(self._as(cell.reset, _RESET), f"{name}.arst")
            elif isinstance(cell, Instance):
                ports = _port_names(cell.module)
                for port in cell.module.ports:
                    if port.name in cell.inputs:
                        self._send(cell.inputs[port.name], port, f"{name}.{ports[port.name]}")
        for clock, flag in self.started.items():
            self._connect(self._as(clock, _CLOCK), f"{flag}.clk")
        for read in self.reads:
            self._connect_write(*read)

    def _operation(self, node: Node) -> str:
        op, width, args = node.op, node.width, node.args
        if op is Op.CONST:
            return self._constant(width, node.attr)
        if op is Op.LATCH:
            raise _refusal("a latch, such as a clock gate's", self.module, node.loc)
        if op is Op.SLICE:
            return self._slice(args[0], node.attr, width)
        if op is Op.CONCAT:
            return self._concat([(self.paths[arg], arg.width) for arg in args])
        if op is Op.READ:
            return self._read(self.memories[args[0]], args[1])
        arguments = {"width": args[-1].width}
        if op is Op.SEXT:
            arguments = {"width_in": args[0].width, "width_out": width}
        name = self._add("xorr" if op is Op.PARITY else op.value.rstrip("_"), arguments)
        if op is Op.MUX:
            self._connect(self.paths[args[0]], f"{name}.sel")
            args = (args[2], args[1])
        for index, arg in enumerate(args):
            self._feed(arg, f"{name}.in{index}" if len(args) > 1 else f"{name}.in")
        is_bit = op in (Op.EQ, Op.ULT, Op.SLT, Op.PARITY)
        return f"{name}.out" if is_bit else _whole(f"{name}.out", width)

    def _slice(self, node: Node, low: int, width: int) -> str:
        if width == node.width:
            return self.paths[node]
        name = self._add("slice", {"width": node.width, "lo": low, "hi": low + width})
        self._feed(node, f"{name}.in")
        return _whole(f"{name}.out", width)

    def _concat(self, parts: list[tuple[str, int]]) -> str:
        while len(parts) > 1:  # a balanced tree, so that the widths add up to n log n
            joined = []
            for low, high in zip(parts[::2], parts[1::2], strict=False):
                name = self._add("concat", {"width0": low[1], "width1": high[1]})
                self._connect(low[0], _whole(f"{name}.in0", low[1]))
                self._connect(high[0], _whole(f"{name}.in1", high[1]))
                joined.append((f"{name}.out", low[1] + high[1]))
            parts = joined + parts[2 * len(joined) :]
        return parts[0][0]

    def _read(self, memory: Memory, address: Node) -> str:
        """`coreir.mem` has one port each way, so each read has its own copy of each write lane."""
        width, depth = memory.array.width, max(2, memory.height)
        cuts = {0, width}
        cuts.update(at for each in memory.writes for at in (each.low, each.low + each.data.width))
        # CoreIR reads initial words as C ints, and writes illegal Verilog for those of 32 bits.
        sizes = [high - low for low, high in pairwise(sorted(cuts))]
        if 32 in sizes or any(word >> 31 for word in memory.init):
            cuts.update(range(0, width, 16))
        lanes = []
        for low, high in pairwise(sorted(cuts)):
            name = self.names[memory]
            name = self.scope.numbered(name) if name in self.instances else name
            words = [word >> low & ir.ones(high - low) for word in memory.init]
            arguments = {"width": high - low, "depth": depth, "has_init": ["Bool", True]}
            self._add("mem", arguments, name, init=["Json", words + [0] * (depth - len(words))])
            self._feed(address, f"{name}.raddr")
            self.reads.append((memory, low, high - low, name))
            lanes.append((_whole(f"{name}.rdata", high - low), high - low))
        return self._concat(lanes)

    def _connect_write(self, memory: Memory, low: int, width: int, name: str) -> None:
        writes = [each for each in memory.writes if each.low <= low < each.low + each.data.width]
        if len(writes) > 1:
            what = f"more than one write port on the memory {memory.name}"
            raise _refusal(what, self.module, memory.loc)
        bits = address_width(memory.height)
        if writes:
            (write,) = writes
            clock, enable = self._as(write.clock, _CLOCK), self.paths[write.enable]
            address = self.paths[write.address]
            data = self._slice(write.data, low - write.low, width)
        else:
            enable, address, data = (self._constant(each, 0) for each in (1, bits, width))
            clock = self._wrap(enable, _CLOCK)
        self._connect(clock, f"{name}.clk")
        self._connect(enable, f"{name}.wen")
        self._connect(address, _whole(f"{name}.waddr", bits))
        self._connect(data, _whole(f"{name}.wdata", width))


def _whole(array: str, width: int) -> str:
    """A primitive's array as one of our values."""
    return f"{array}.0" if width == 1 else array
