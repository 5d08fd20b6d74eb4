"""State with no initial value, and the values that one run gives it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from hwdsl.interp import TwoState, Walker
from hwdsl.interp.semantics import RunningDesign
from hwdsl.ir import Kind, Memory, Module, Node, Op, Register, cone, ones
from hwdsl.ir.shape import RESET_KINDS
from hwdsl.verilog_import import latch_name

Place = tuple[str, int]  # the path of a register, latch, memory or input, and an address or 0
Storage = Register | Memory


@dataclass(frozen=True)
class Unset:
    """`bits` has, by path, those that may start at any value; for a memory, in every word.

    State in `copies` starts as the unset state that it is mapped to does. With `hidden`, what it
    holds after the first reset changes nothing, so it is made a copy again then.
    """

    bits: Mapping[str, int] = field(default_factory=dict)
    copies: Mapping[str, str] = field(default_factory=dict)
    hidden: bool = False

    def source(self, path: str) -> tuple[str, int]:
        """The path whose value this one starts with, and in which bits."""
        source = self.copies.get(path, path)
        return source, self.bits.get(source, 0)


def _size(cell: Storage) -> tuple[int, int | None]:
    return cell.results()[0].width, cell.height if isinstance(cell, Memory) else None


def all_state(flat: Module, top: Module, instances: Sequence[str]) -> dict[str, int]:
    """Every bit of state under these top instances, but for that of ROMs and monitors."""
    pending, monitors = [(f"{each.name}.", each.module) for each in top.instances()], []
    for path, module in pending:
        monitors += [path] * module.is_monitor
        pending += ((f"{path}{each.name}.", each.module) for each in module.instances())
    return {
        cell.name: ones(_size(cell)[0])
        for cell in flat.cells
        if isinstance(cell, Register) or (isinstance(cell, Memory) and not cell.is_rom)
        if cell.name.partition(".")[0] in instances and not cell.name.startswith(tuple(monitors))
    }


def namesakes(flat: Module, bits: Mapping[str, int], instances: Sequence[str]) -> dict[str, str]:
    """Maps the unset state of the second instance to that of the first with its name and size.

    Names are compared as Verilog spells them. No two cells of one instance ever start alike.
    """
    sides: dict[str, dict[object, str]] = {name: {} for name in instances}
    for cell in flat.cells:
        instance, _, path = cell.name.partition(".")
        if isinstance(cell, Storage) and cell.name in bits and instance in sides:
            words = re.findall(r"[a-z0-9]+", path.lower())
            name = [word for word in words if word not in ("reg", "mem", "inst")]
            sides[instance].setdefault((*name, _size(cell)), cell.name)
    first, *others = sides.values()
    return {path: first[key] for side in others for key, path in side.items() if key in first}


def paired(
    flat: Module, bits: Mapping[str, int], may_copy: Callable[[Storage], bool]
) -> dict[str, str]:
    """Maps each cell that may copy to the next unset one of its size, while there is one."""
    storage = [cell for cell in flat.cells if isinstance(cell, Storage)]
    spare: defaultdict[tuple[int, int | None], list[str]] = defaultdict(list)
    for cell in storage:
        if cell.name in bits:
            spare[_size(cell)].append(cell.name)
    takers = (cell for cell in storage if cell.name not in bits and may_copy(cell))
    return {cell.name: spare[_size(cell)].pop(0) for cell in takers if spare[_size(cell)]}


def unset_inputs(flat: Module, bits: Mapping[str, int]) -> dict[str, int]:
    """The inputs that, by being 0 at power-up, could open an unset latch or reset a register.

    They start at any value too. Clocks and resets start idle.
    """
    controls = [node.args[0] for node in flat.nodes if node.op is Op.LATCH and node.attr]
    for cell in flat.cells:
        if isinstance(cell, Register) and cell.reset and cell.async_reset:
            controls += [cell.reset] * (cell.name in bits or "$loaded" in cell.name)
    idle = {port.name for port in flat.ports if port.shape.kind in (Kind.CLOCK, *RESET_KINDS)}
    inputs = (node for node in cone(controls) if node.op is Op.INPUT and node.attr not in idle)
    return {_input_path(node.attr): ones(node.width) for node in inputs} if bits else {}


def _input_path(name: str) -> str:
    return f"the input {name}"


def paths_of(flat: Module) -> dict[Node, str]:
    """The path of each register's, memory's and input's node, and of each latch that has one."""
    paths = {node: latch_name(node) for node in flat.nodes if node.op is Op.LATCH and node.attr}
    paths |= {node: _input_path(node.attr) for node in flat.nodes if node.op is Op.INPUT}
    return paths | {node: cell.name for cell in flat.cells for node in cell.results()}


class PowerUp(dict[Place, int]):
    """Draws each value when it is first needed, as a run reads few words of a tall memory."""

    def __init__(self, draw: Callable[[Place, int], int]) -> None:
        self._draw = draw

    def value(self, place: Place, width: int) -> int:
        if place not in self:
            self[place] = self._draw(place, width)
        return self[place]


class UnsetWords(dict[int, int]):
    """A memory for `TwoState`, whose unwritten words are those of `power_up`."""

    def __init__(self, memory: Memory, path: str, power_up: PowerUp) -> None:
        self._memory, self._path, self._power_up = memory, path, power_up

    def get(self, address: int, default: object = None) -> int:
        if address in self:
            return self[address]
        if address >= self._memory.height:
            return 0
        return self._power_up.value((self._path, address), self._memory.array.width)


class PoweredUp(TwoState):
    """The interpreter's semantics, with unset state starting at these values, or else at 0."""

    def __init__(self, unset: Unset, values: Mapping[Place, int]) -> None:
        self._unset, self._values = unset, values

    def _first(self, path: str, init: int) -> int:
        source, bits = self._unset.source(path)
        return init & ~bits | self._values.get((source, 0), 0) & bits

    def start(self, walker: RunningDesign[int]) -> None:
        """Powers up again if an input is to start at another value than it has."""
        first = {name: walker.value(node) for name, node in walker.inputs.items()}
        wanted = {name: self._first(_input_path(name), value) for name, value in first.items()}
        if wanted != first:
            walker.restore(Walker(walker.module, self, wanted).snapshot())

    def power_up(self, register: Register, init: int) -> int:
        return self._first(register.name, init)

    def latch_power_up(self, node: Node) -> int:
        return self._first(latch_name(node), 0) & ones(node.width) if node.attr else 0

    def array(self, memory: Memory) -> dict[int, int]:
        source, bits = self._unset.source(memory.name)
        if not bits:
            return super().array(memory)
        return {at: value for (path, at), value in self._values.items() if path == source}
