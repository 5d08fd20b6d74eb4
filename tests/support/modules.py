"""Small IR modules built directly, for tests below the front end."""

from hwdsl import ir
from hwdsl.ir import Direction, Kind, Op, Port, Scalar

_KINDS = {
    "CLK": Kind.CLOCK,
    "CLK2": Kind.CLOCK,
    "RESET": Kind.RESET,
    "RESETN": Kind.RESETN,
    "ASYNCRESET": Kind.ASYNCRESET,
}


class Sketch(ir.Builder):
    """A builder that does not fold, and keeps the ports and cells of one module."""

    def __init__(self, name="Top"):
        super().__init__()
        self.name, self.ports, self.cells, self.signals = name, {}, [], {}

    def port(self, name, width=1):
        shape = Scalar(width, _KINDS.get(name, Kind.UINT))
        self.ports[name] = Port(name, Direction.INPUT, shape)
        return self.input(name, width)

    def register(self, name, state, value, clock=None, init=0, **options):
        start = self.const(state.width, init)
        if "reset" in options:
            options["reset_value"] = start
        shape = Scalar(state.width, Kind.UINT)
        clock = clock or self.port("CLK")
        self.cells.append(ir.Register(name, shape, state, value, clock, start, **options))
        self.signals[name] = ir.Signal(shape, (state,))
        return state

    def delay(self, name, value, clock=None, **options):
        return self.register(name, self.source(Op.STATE, value.width), value, clock, **options)

    def instance(self, name, module, parameters=None, **inputs):
        widths = {p.name: p.width for p in module.ports if p.direction is Direction.OUTPUT}
        outputs = {port: self.source(Op.RESULT, width) for port, width in widths.items()}
        self.cells.append(ir.Instance(name, module, inputs, outputs, parameters or {}))
        return outputs

    def draft(self, **outputs):
        ports = [
            Port(name, Direction.OUTPUT, Scalar(node.width, Kind.UINT))
            for name, node in outputs.items()
        ]
        return ir.Module(
            self.name,
            (*self.ports.values(), *ports),
            outputs=outputs,
            cells=tuple(self.cells),
            signals=self.signals,
        )

    def done(self, **outputs):
        return self.finish(self.draft(**outputs))


def evaluate(module, **inputs):
    """The outputs of a flat module with no state."""
    meaning, values = ir.Meaning(), {}
    for node in module.nodes:
        if node.op is Op.INPUT:
            values[node] = inputs[node.attr]
        else:
            values[node] = getattr(meaning, node.op.value)(node, *map(values.get, node.args))
    return {name: values[node] for name, node in module.outputs.items()}


def count(module, op):
    return sum(node.op is op for node in module.nodes)
