"""Where each bit of a flat module is wired from, and which registers hold a Gray-coded count."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from hwdsl.ir import Module, Node, Op, Register, cone

NodeBit = tuple[Node, int]
_Wire = tuple[NodeBit | None, bool]  # with whether it is inverted on the way


def is_wiring(node: Node) -> bool:
    """Whether each bit is a constant or follows one bit; a reset to a constant is let through."""
    if node.op is Op.MUX:
        return (node.args[1].op is Op.CONST) != (node.args[2].op is Op.CONST)
    if node.op in (Op.SHL, Op.LSHR):
        return node.args[1].op is Op.CONST
    return node.op in (Op.SLICE, Op.CONCAT, Op.SEXT, Op.NOT)


class Wiring:
    """For each bit of a node, the bit of logic, state or input behind it; None if constant."""

    def __init__(self, flat: Module) -> None:
        self._wires: dict[Node, list[_Wire]] = {}
        for node in filter(is_wiring, flat.nodes):
            self._wires[node] = self._followed(node)

    def bits(self, node: Node) -> list[NodeBit | None]:
        return [bit for bit, _ in self.wires(node)]

    def wires(self, node: Node) -> list[_Wire]:
        if node in self._wires:
            return self._wires[node]
        if node.op is Op.CONST:
            return [(None, bool(node.attr >> index & 1)) for index in range(node.width)]
        return [((node, index), False) for index in range(node.width)]

    def _followed(self, node: Node) -> list[_Wire]:
        op, width, args = node.op, node.width, node.args
        if op is Op.CONCAT:
            return [wire for arg in args for wire in self.wires(arg)]
        if op is Op.MUX:
            return self.wires(args[2] if args[1].op is Op.CONST else args[1])
        if op is Op.SLICE and args[0] not in self._wires:
            return [((args[0], node.attr + index), False) for index in range(width)]
        wires = self.wires(args[0])
        if op is Op.NOT:
            return [(bit, not inverted) for bit, inverted in wires]
        if op in (Op.SHL, Op.LSHR):
            zeros: list[_Wire] = [(None, False)] * min(args[1].attr, width)
            return (zeros + wires)[:width] if op is Op.SHL else (wires + zeros)[-width:]
        if op is Op.SLICE:
            return wires[node.attr : node.attr + width]
        return wires + wires[-1:] * (width - len(wires))

    def is_gray_count(self, register: Register, registers: Mapping[Node, Register]) -> bool:
        """Whether it takes `x ^ (x >> 1)` of a count that moves by one, or is held, or is reset."""
        width = register.state.width
        choices = _MuxTree(register.next, register, width)
        for value in choices.values:
            binary = self._decoded(value)
            if not binary or binary != [(binary[0][0], index) for index in range(width)]:
                return False
            for base in self._bases(_MuxTree(binary[0][0], register, width), width):
                if base and base in registers:
                    count = _MuxTree(registers[base].next, registers[base], width)
                    if set(self._bases(count, width)) - {base} or choices.holds - count.holds:
                        return False
                elif not base or _leaves(base) != {register.state}:  # its own code, decoded
                    return False
        return bool(choices.values) and not choices.wraps

    def _bases(self, choices: _MuxTree, width: int) -> Iterator[Node | None]:
        """What each value is at most one away from; None if it may jump."""
        if choices.wraps:
            yield None
        for value in choices.values:
            if value.op in (Op.ADD, Op.SUB):
                a, b = value.args
                if value.op is Op.ADD and self._is_step(a, width):
                    a, b = b, a
                yield _low_bits_source(a, width) if self._is_step(b, width) else None
            else:
                yield value

    def _is_step(self, node: Node, width: int, or_back: bool = True) -> bool:
        """Whether its low bits are 0 or 1, or with `or_back`, -1."""
        if node.op is Op.MUX:
            return all(self._is_step(arm, width, or_back) for arm in node.args[1:])
        if node.op in (Op.AND, Op.OR, Op.XOR):
            steps = (self._is_step(arg, width, False) for arg in node.args)
            return any(steps) if node.op is Op.AND else all(steps)
        wires = self.wires(node)[:width]
        return set(wires[1:]) <= {(None, False)} or (or_back and len(set(wires)) == 1)

    def _decoded(self, node: Node) -> list[NodeBit]:
        """Undoes the code from the top bit down, which must leave one new bit in each place."""
        binary: set[NodeBit | None] = set()
        found: list[NodeBit] = []
        for bit in reversed(self.bits(node)):
            terms = {bit}
            if bit and bit[0].op is Op.XOR:
                terms = {self.bits(arg)[bit[1]] for arg in bit[0].args}
            above, binary = binary, binary ^ (terms - {None})
            if len(binary) != 1 or binary == above:
                return []
            found += filter(None, binary)
        return found[::-1]


class _MuxTree:
    """What the muxes before a register choose from, apart from its own value and constants."""

    def __init__(self, root: Node, register: Register, width: int) -> None:
        self.values: list[Node] = []
        self.holds = {register.enable} - {None}  # the conditions under which it is held
        self.wraps = False  # whether it takes a constant on account of a value, and not of a reset
        pending, seen, clears = [root], {register.state}, []
        for node in (_low_bits_source(each, width) for each in pending):
            if node in seen or node.op is Op.CONST:
                continue
            seen.add(node)
            if node.op is not Op.MUX:
                self.values.append(node)
                continue
            select, *arms = node.args
            pending += arms
            self.holds |= {select} if register.state in arms else set()
            clears += [select] * any(arm.op is Op.CONST for arm in arms)
        counts = {leaf for leaf in _leaves(*self.values) if leaf.width >= width}
        clears += [register.reset] if register.reset else []
        self.wraps = not _leaves(*clears).isdisjoint(counts | {register.state})


def _low_bits_source(node: Node, width: int) -> Node:
    """Looks through cuts and extensions that keep the low bits."""
    while node.op in (Op.SLICE, Op.CONCAT) and not node.attr and node.args[0].width >= width:
        node = node.args[0]
    return node


def _leaves(*nodes: Node) -> set[Node]:
    return {node for node in cone(nodes) if not node.args and node.op is not Op.CONST}
