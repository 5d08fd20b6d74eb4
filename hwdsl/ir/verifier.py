"""Checks the rules that every pass and back end may rely on."""

from __future__ import annotations

from collections import Counter

from .errors import InternalError
from .graph import hierarchy
from .module import (
    Assertion,
    Cell,
    Direction,
    Display,
    Instance,
    Memory,
    Module,
    Register,
    Tristate,
)
from .ops import ARITHMETIC, BITWISE, COMPARISONS, SHIFTS, Node, Op
from .shape import leaves

_OWNED = (Op.STATE, Op.RESULT, Op.ARRAY)
_FIXED = (Op.CONST, Op.PARAMETER)
_FORMATS = frozenset("dsxbc")


def verify(top: Module) -> None:
    """Raises InternalError if any module under `top` is malformed."""
    for module in hierarchy(top):
        fault = _module_fault(module)
        if fault:
            raise InternalError(f"invalid IR in module {module.name}: {fault}")


def _module_fault(module: Module) -> str | None:
    names = [port.name for port in module.ports]
    if len(set(names)) != len(names):
        return "two ports have one name"
    flat_names = {leaf for bundle in module.bundles.items() for leaf, _ in leaves(*bundle)}
    if not flat_names.issubset(names):
        return "a leaf of an aggregate port is not among the ports"
    if module.foreign:
        return "a foreign module has a body" if module.nodes or module.cells else None

    seen: set[Node] = set()
    declared = {(Op.INPUT, *port) for port in _widths(module, outputs=False).items()}
    declared |= {(Op.PARAMETER, each.name, each.shape.width) for each in module.parameters}
    for node in module.nodes:
        if node in seen or not seen.issuperset(node.args):
            return f"{node} is listed twice, or before an operand"
        if node.op in (Op.INPUT, Op.PARAMETER):
            if (node.op, node.attr, node.width) not in declared:
                return f"{node} is not declared, or has two nodes"
            declared.remove((node.op, node.attr, node.width))
        if not _well_formed(node):
            return f"{node} is malformed, with operands {node.args}"
        seen.add(node)

    if not seen.issuperset(module.roots()):
        return "an output, cell or signal refers to a node that is not listed"
    if {name: node.width for name, node in module.outputs.items()} != _widths(module, outputs=True):
        return "the outputs do not match the ports"
    used = [*module.outputs.values(), *(node for cell in module.cells for node in cell.operands())]
    if any(node.op is Op.ARRAY for node in used):
        return "an array is used as a value"
    owners = Counter(node for cell in module.cells for node in cell.results())
    if owners != Counter(node for node in module.nodes if node.op in _OWNED):
        return "a state, result or array does not belong to exactly one cell"
    for cell in module.cells:
        if not _cell_well_formed(cell):
            return f"{type(cell).__name__} {cell.name!r} is malformed"
    for name, signal in module.signals.items():
        widths = [leaf.width for _, leaf in leaves(name, signal.shape)]
        if widths != [node.width for node in signal.nodes]:
            return f"signal {name!r} does not match its shape"
    return None


def _widths(module: Module, outputs: bool) -> dict[str, int]:
    return {
        port.name: port.width
        for port in module.ports
        if port.width and (port.direction is Direction.OUTPUT) == outputs
    }


def _well_formed(node: Node) -> bool:
    op, width = node.op, node.width
    widths = [arg.width for arg in node.args]
    if op is Op.CONST:
        return not widths and width >= 0 and bool(0 <= node.attr < 1 << width)
    if width < 1 or 0 in widths:
        return False
    arrays = [arg.op is Op.ARRAY for arg in node.args]
    if op is Op.READ:
        return arrays == [True, False] and widths[0] == width
    if any(arrays):
        return False
    if op in BITWISE or op in ARITHMETIC:
        return widths == [width] * (1 if op is Op.NOT else 2)
    if op in SHIFTS:
        return len(widths) == 2 and widths[0] == width
    if op in COMPARISONS:
        return width == 1 and len(widths) == 2 and widths[0] == widths[1]
    match op:
        case Op.PARITY:
            return width == 1 and len(widths) == 1
        case Op.MUX:
            return widths == [1, width, width]
        case Op.LATCH:
            return widths == [1, width]
        case Op.CONCAT:
            return len(widths) > 1 and sum(widths) == width
        case Op.SLICE:
            return len(widths) == 1 and bool(0 <= node.attr <= widths[0] - width)
        case Op.SEXT:
            return len(widths) == 1 and widths[0] < width
        case Op.ARRAY:
            return not widths and bool(node.attr > 0)
    return op is not Op.WIRE and not widths


def _single_bits(*nodes: Node | None) -> bool:
    return all(node.width == 1 for node in nodes if node)


def _cell_well_formed(cell: Cell) -> bool:
    match cell:
        case Register():
            fixed = list(filter(None, (cell.init, cell.reset_value)))
            return (
                cell.state.op is Op.STATE
                and {node.width for node in (cell.state, cell.next, *fixed)} == {cell.shape.width}
                and all(node.op in _FIXED for node in fixed)
                and (cell.reset is None) == (cell.reset_value is None)
                and _single_bits(cell.clock, cell.enable, cell.reset)
            )
        case Memory():
            width = cell.array.width
            return (
                cell.array.op is Op.ARRAY
                and cell.shape.width == width
                and len(cell.init) <= cell.height
                and all(0 <= word < 1 << width for word in cell.init)
                and all(
                    _single_bits(write.clock, write.enable)
                    and write.address.width > 0
                    and 0 <= write.low < write.low + write.data.width <= width
                    for write in cell.writes
                )
            )
        case Instance():
            declared = {(each.name, each.shape.width) for each in cell.module.parameters}
            return (
                all(
                    {name: node.width for name, node in nodes.items()} == _widths(cell.module, side)
                    for nodes, side in ((cell.inputs, False), (cell.outputs, True))
                )
                and all(node.op is Op.RESULT for node in cell.results())
                and all(
                    node.op in _FIXED and (name, node.width) in declared
                    for name, node in cell.parameters.items()
                )
            )
        case Assertion():
            return _single_bits(cell.holds, cell.clock)
        case Tristate():
            return cell.value.width == cell.pin.width and cell.enable.width in (1, cell.pin.width)
        case Display():
            has_formats = len(cell.formats) == len(cell.values) and _FORMATS >= set(cell.formats)
            if not (has_formats and _single_bits(cell.clock, cell.enable)):
                return False
    return len(cell.texts) == len(cell.values) + 1 and all(node.width for node in cell.values)
