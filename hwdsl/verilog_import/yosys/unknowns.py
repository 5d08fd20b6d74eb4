"""What Verilog leaves open: X values, and state with no initial value.

A simulation takes all of it for 0. A proof must hold whatever it is.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from hwdsl.ir import Builder, Direction, Memory, Module, Node, Op, Port, Register, Scalar
from hwdsl.passes import FoldingBuilder, link

_Guard = tuple[Node, bool]  # a one-bit node, and the value that it has


class XValues:
    """The X values of one import. `path` is the instance's for a proof, "" for `Unknowns`, or None.

    `unset` has, by path, the bits of each register, latch and memory that may start at any value.
    """

    def __init__(self, build: Builder, path: str | None) -> None:
        self.unset: dict[str, int] = {}
        self.are_kept, self.is_for_proof = path is not None, bool(path)
        self._build, self._path = build, path
        self._inputs: set[str] = set()

    def value(self, width: int) -> Node:
        """A new X. Until `finish` it is an input."""
        name = f"{self._path}$x{len(self._inputs)}".replace(".", "$")
        self._inputs.add(name)
        return self._build.input(name, width)

    def where(self, bits: Node, value: Node) -> Node:
        """`value`, which is 0 in these bits, with X in them. One bit stands for them all."""
        build = self._build
        mask = build.resize(bits, value.width, signed=True)
        return build.or_(value, build.and_(self.value(value.width), mask))

    def leave_unset(self, name: str, bits: int) -> str | None:
        """Notes that these bits have no initial value; gives the path, if that matters."""
        if not (bits and self.are_kept):
            return None
        path = f"{self._path}.{name}"
        self.unset[path] = bits
        return path

    def finish(self, module: Module) -> Module:
        """Each X becomes an input port for a proof, and otherwise 0.

        For `Unknowns` that 0 is the power-up value of a register that is never clocked.
        """
        module = _without_unobservable(module, self._found_in(module))
        found = self._found_in(module)
        if self.is_for_proof:
            ports = (Port(node.attr, Direction.INPUT, Scalar(node.width)) for node in found)
            return replace(module, ports=(*module.ports, *ports))
        zeros = {node: Node(Op.CONST, node.width, attr=0) for node in found}
        if self.are_kept:
            cells, never = list(module.cells), Node(Op.CONST, 1, attr=0)
            for index, (x, zero) in enumerate(list(zeros.items())):
                zeros[x] = state = Node(Op.STATE, x.width, loc=x.loc)
                shape = Scalar(x.width)
                cells.append(Register(f"X#{index}", shape, state, state, never, zero, loc=x.loc))
            module = replace(module, cells=tuple(cells))
        return link(module, zeros) if zeros else module

    def _found_in(self, module: Module) -> list[Node]:
        return [node for node in module.nodes if node.op is Op.INPUT and node.attr in self._inputs]


def _without_unobservable(module: Module, unknowns: list[Node]) -> Module:
    """Drops each mux's arm of X that is chosen only while nothing reads the mux.

    Yosys gives a branch's values such an arm for the times when the branch is not taken.
    """
    is_x = set(unknowns).__contains__
    muxes = {node for node in module.nodes if node.op is Op.MUX and any(map(is_x, node.args[1:]))}
    if not muxes:
        return module
    guards = _guards(module, {node.args[0] for node in muxes})
    build = FoldingBuilder()

    def rewrite(node: Node, args: tuple[Node, ...]) -> Node:
        for arm, value in ((2, False), (1, True)) if node in muxes else ():
            if (node.args[0], value) in guards[node]:
                return args[arm]
        return build.copy(node, args)

    return build.finish(build.copy_module(module, rewrite))


def _guards(module: Module, selects: set[Node]) -> dict[Node, frozenset[_Guard]]:
    """For each node, the values that these selects have whenever its own value matters."""
    guards: dict[Node, frozenset[_Guard]] = {}

    def read(node: Node, known: frozenset[_Guard], *given: _Guard) -> None:
        if more := [each for guard in given for each in _implied(guard) if each[0] in selects]:
            known = known.union(more)
        guards[node] = guards[node] & known if node in guards else known

    always = frozenset[_Guard]()
    memories = [cell for cell in module.cells if isinstance(cell, Memory)]
    others = tuple(cell for cell in module.cells if not isinstance(cell, Memory))
    for node in (*replace(module, cells=others).roots(), *(each.array for each in memories)):
        read(node, always)
    for port in (port for memory in memories for port in memory.writes):
        for node in (port.clock, port.enable):
            read(node, always)
        for node in (port.address, port.data):
            read(node, always, (port.enable, True))
    for node in reversed(module.nodes):
        # A latch takes its data in whether or not anything reads it then.
        known = always if node.op is Op.LATCH else guards[node]
        for index, arg in enumerate(node.args):
            is_chosen = index and node.op in (Op.MUX, Op.LATCH)
            read(arg, known, *([(node.args[0], index == 1)] if is_chosen else []))
    return guards


def _implied(guard: _Guard) -> Iterator[_Guard]:
    """The guard, and for an enable that is a chain of muxes, the choices that make it 1."""
    yield guard
    node, value = guard
    while value and node.op is Op.MUX:
        select, if_one, if_zero = node.args
        if not any(arm.op is Op.CONST and not arm.attr for arm in (if_one, if_zero)):
            return
        chooses_one = if_zero.op is Op.CONST and not if_zero.attr
        node = if_one if chooses_one else if_zero
        yield from ((select, chooses_one), (node, True))
    if node.op is Op.NOT:
        yield node.args[0], not value
