"""What a pipeline holds at power-up: what it would after inputs of 0 for ever.

Registers that all started at 0 would give outputs that the circuit never can, such as an enum that
is no member, or a one-hot code with no bit set.
"""

from __future__ import annotations

from hwdsl.ir import Meaning, Memory, Module, Node, Op, Scalar

_MEANING = Meaning()


def idle_values(module: Module) -> dict[Node, int]:
    """The value of each node with idle inputs, and each parameter at its default."""
    given = {port.name: _idle(port.shape) for port in module.ports}
    given |= {each.name: each.default for each in module.parameters}
    roms = {each.array: each.init for each in module.cells_of(Memory)}
    values: dict[Node, int] = {}
    for node in module.nodes:
        if node.op in (Op.INPUT, Op.PARAMETER):
            values[node] = given[node.attr]
        elif node.op is Op.READ:
            words, address = roms[node.args[0]], values[node.args[1]]
            values[node] = words[address] if address < len(words) else 0
        elif node.op is not Op.ARRAY:
            compute = getattr(_MEANING, node.op.value)
            values[node] = compute(node, *[values[arg] for arg in node.args])
    return values


def _idle(shape: Scalar) -> int:
    """0, or an enum's lowest code."""
    return min((code for _, code in shape.members), default=0)
