"""The advice for a value that is too narrow. Extending a result that has wrapped is too late."""

from __future__ import annotations

from hwdsl.ir import Node, Op, reachable
from hwdsl.ir.ops import COMPARISONS

_WRAPPING = {Op.MUL: "*", Op.SHL: "<<", Op.ADD: "+", Op.SUB: "-"}
_DRIVEN_ELSEWHERE = {Op.STATE, Op.RESULT, Op.WIRE, Op.READ}


def _data_operands(node: Node) -> tuple[Node, ...]:
    """The operands whose bits reach the result: not a select, an amount or an address."""
    if node.op in COMPARISONS or node.op in (Op.PARITY, Op.READ):
        return ()
    if node.op in (Op.SHL, Op.LSHR, Op.ASHR):
        return node.args[:1]
    return node.args[1:] if node.op is Op.MUX else node.args


def how_to_widen(node: Node, signed: bool, width: int) -> str:
    extend = "m.sext_to" if signed else "m.zext_to"
    result = f"{extend}({node.hint or 'x'}, {width})"
    ops = {each.op for each in reachable([node], _data_operands)}
    if op := next((each for each in (node.op, *_WRAPPING) if each in ops & _WRAPPING.keys()), None):
        right = "b" if op is Op.SHL else f"{extend}(b, {width})"
        return (
            f"Its {_WRAPPING[op]} may have wrapped already, so widen the inputs of the arithmetic, "
            "each by its own sign, and not the result: "
            f"{extend}(a, {width}) {_WRAPPING[op]} {right}"
        )
    if ops & _DRIVEN_ELSEWHERE:
        return (
            "If it holds the result of +, -, * or <<, that may have wrapped already: widen the "
            f"operands, and the register, memory or port that holds it. If not, widen it: {result}"
        )
    return f"Widen it: {result}"
