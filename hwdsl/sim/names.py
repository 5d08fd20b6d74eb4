"""Resolves the names that a user gives a simulator: ports, their fields, and paths inside."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import cast

from hwdsl.interp.x_value import Reading
from hwdsl.ir import Aggregate, Direction, Memory, Module, Scalar, Shape, leaves
from hwdsl.ir.clocking import clock_inputs, default_clocks
from hwdsl.ir.errors import KindError, UnknownNameError, suggestion
from hwdsl.ir.shape import RESET_KINDS, dotted_leaves
from hwdsl.passes.pins import DRIVEN, VALUE

from .engine import Clocks, Engine, Key, Value


@dataclass(frozen=True, slots=True)
class Named:
    """Some flat ports; or, with a `path`, the leaves of that signal from `first` on."""

    name: str
    shape: Shape
    ports: tuple[str, ...] = ()
    path: str | None = None
    first: int = 0

    @property
    def key(self) -> Key:
        """Of one leaf."""
        return self.ports[0] if self.path is None else (self.path, self.first)

    def scalars(self) -> list[Scalar]:
        return [scalar for _, scalar in leaves("", self.shape)]

    def fields(self) -> dict[str, Named]:
        found, first = {}, 0
        for key, shape in self.shape.fields if isinstance(self.shape, Aggregate) else ():
            stop = first + sum(1 for _ in leaves("", shape))
            ports = self.ports[first:stop]
            found[key] = Named(f"{self.name}.{key}", shape, ports, self.path, self.first + first)
            first = stop
        return found

    def leaves(self) -> Iterator[Named]:
        """Each scalar in it, under a dotted name."""
        for index, (name, scalar) in enumerate(dotted_leaves(self.name, self.shape)):
            yield Named(name, scalar, self.ports[index : index + 1], self.path, self.first + index)


class Reader:
    """Reads the leaves of some names from an engine, in at most two calls."""

    def __init__(self, names: Iterable[Named]) -> None:
        self.leaves = [leaf for named in names for leaf in named.leaves()]
        wide = [leaf for leaf in self.leaves if leaf.shape.width]
        self._ports = list(dict.fromkeys(leaf.ports[0] for leaf in wide if leaf.path is None))
        self._paths = list(dict.fromkeys(leaf.path for leaf in wide if leaf.path is not None))
        ports = {port: index for index, port in enumerate(self._ports)}
        paths = {path: index for index, path in enumerate(self._paths)}

        def place(leaf: Named) -> tuple[int, int]:
            if not leaf.shape.width:
                return 0, 0
            if leaf.path is None:
                return 1, ports[leaf.ports[0]]
            return 2 + paths[leaf.path], leaf.first

        self._places = [place(leaf) for leaf in self.leaves]

    def read(self, engine: Engine) -> list[Value]:
        groups = [(0,), engine.peek(self._ports) if self._ports else ()]
        groups += engine.probe(self._paths) if self._paths else ()
        return [groups[group][index] for group, index in self._places]

    def read_lane(self, engine: Engine, lane: int) -> list[Reading]:
        """The values in one lane; for an engine with none, the only values."""
        if not engine.lanes:
            return cast(list[Reading], self.read(engine))
        groups = [(0,), *engine.read_lane(self._ports, self._paths, lane)]
        return [groups[group][index] for group, index in self._places]


class Names:
    """A name is a port's before it is a signal's."""

    def __init__(self, engine: Engine) -> None:
        module = engine.module
        self._engine = engine
        self.design, self.has_x = module.name, engine.has_x
        self.flat_ports = {port.name: port for port in module.ports}
        self.ports = list(whole_ports(module))
        self._known = {
            port.name: Named(port.name, port.shape, (port.name,)) for port in module.ports
        } | {named.name: named for named in self.ports}
        self._readers: dict[str, tuple[Named, Reader]] = {}
        inputs = [port for port in module.ports if port.direction is not Direction.OUTPUT]
        # The inouts, which are driven through two more inputs.
        self.pins = {name for name in self.flat_ports if name + DRIVEN in self.flat_ports}
        self.scalar_inputs = {
            p.name: p.shape for p in inputs if p.width and p.name not in self.pins
        }
        self.clocks = clock_inputs(module)
        self.resets = [port for port in inputs if port.shape.kind in RESET_KINDS]
        self.outputs = list(filter(None, map(self._output_part, self.ports)))
        self.results = list(filter(None, (self._output_part(p, self.pins) for p in self.ports)))

    def is_port(self, name: str) -> bool:
        return name in self._known

    def is_inside(self, name: str) -> bool:
        return name in self._engine.flat.signals or name in self._memories()

    def is_output(self, port: str) -> bool:
        return self.flat_ports[port].direction is Direction.OUTPUT

    def arguments(self, clocks: Clocks) -> list[str]:
        """The inputs to which a call's positional arguments go."""
        left_out = {*clocks, *self.clocks, *(port.name for port in self.resets)}
        left_out.update(pin + suffix for pin in self.pins for suffix in (VALUE, DRIVEN))
        return [
            named.name
            for named in self.ports
            if named.name not in left_out and self._has_input(named)
        ]

    def input(self, name: str) -> Named:
        named = self._known.get(name) or self._field_of(name, inside=False)
        if named is None:
            inputs = [key for key, each in self._known.items() if self._has_input(each)]
            raise UnknownNameError(f"{self.design} has no input {name!r}", suggestion(name, inputs))
        if named.ports and not self._has_input(named):
            raise KindError(f"{name} is an output of {self.design}", "Only inputs can be poked.")
        return named

    def find(self, name: str) -> Named:
        """A port, a signal, or a field of either: `p.x`, `core.regs[3]`."""
        if not isinstance(name, str):
            raise KindError(f"a port or signal is named by a string, not by {name!r}")
        named = self._whole(name, inside=True) or self._field_of(name, inside=True)
        if named is None:
            for memory in {name, name.rpartition("[")[0]}.intersection(self._memories()):
                raise KindError(f"{memory} is a memory", f"Read it with dump({memory!r}).")
            choices = [*self._known, *self._engine.flat.signals]
            raise UnknownNameError(
                f"{self.design} has no port or signal {name!r}", suggestion(name, choices)
            )
        return named

    def reader(self, name: str) -> tuple[Named, Reader]:
        if not isinstance(name, str) or name not in self._readers:
            named = self.find(name)
            self._readers[name] = named, Reader([named])
        return self._readers[name]

    def signals(self) -> list[Named]:
        return [Named(path, s.shape, path=path) for path, s in self._engine.flat.signals.items()]

    def memory(self, name: str) -> Memory:
        memories = self._memories()
        for spelling in (name, self._cell_path(str(name))):
            if spelling in memories:
                return memories[spelling]
        raise UnknownNameError(
            f"{self.design} has no memory {name!r}", suggestion(str(name), memories)
        )

    def engine_name(self, name: str) -> str | None:
        """What `Engine.run_until` would call a scalar; None if it cannot watch this one."""
        named = self.find(name)
        if named.path is None:
            return named.ports[0] if named.shape.width else None
        whole = isinstance(self._engine.flat.signals[named.path].shape, Scalar)
        return named.path if whole and named.shape.width and named.path not in self._known else None

    def default_clocks(self) -> Clocks:
        """The Clock inputs. Verilog has no such type: there, the inputs that clock cells."""
        if self.clocks or not (self._engine.module.cells or self._engine.module.foreign):
            return self.clocks
        return default_clocks(self._engine.flat)

    def clocks_named(self, clock: str | Sequence[str]) -> Clocks:
        """Any one-bit input may serve as a clock."""
        chosen: list[str] = []
        for name in [clock] if isinstance(clock, str) else clock:
            named = self._known.get(name) or self._field_of(name, inside=False)
            if (
                named is None
                or len(named.ports) != 1
                or named.shape.width != 1
                or not self._has_input(named)
            ):
                raise UnknownNameError(
                    f"{self.design} has no clock {name!r}", suggestion(name, self.clocks)
                )
            chosen += named.ports
        return tuple(dict.fromkeys(chosen))

    def _memories(self) -> dict[str, Memory]:
        """A memory that is the whole design has no instance to name it; its Verilog says `mem`."""
        cells = self._engine.flat.cells
        return {cell.name or "mem": cell for cell in cells if isinstance(cell, Memory)}

    def _has_input(self, named: Named) -> bool:
        return any(port in self.pins or not self.is_output(port) for port in named.ports)

    def _whole(self, name: str, inside: bool) -> Named | None:
        if name in self._known or not inside:
            return self._known.get(name)
        signal = self._engine.flat.signals.get(name)
        return Named(name, signal.shape, path=name) if signal else None

    def _field_of(self, name: str, inside: bool) -> Named | None:
        """`row[3]` is an element of the signal `row`; or, if there is none, of the list `row`."""
        ends = [mark.start() for mark in re.finditer(r"\.|\[|$", name)][::-1]
        heads = [(name[:end], end) for end in ends]
        listed = ((self._cell_path(head), end) for head, end in heads if inside)
        for head, end in chain(heads, listed):
            if named := self._whole(head, inside):
                unread, *keys = _indexed(name[end:], ".").split(".")
                if unread:  # as in `x[7:4]`, which must not stand for all of `x`
                    raise UnknownNameError(
                        f"cannot read the index in {name!r}",
                        f"An index is one number from 0. For anything else, use all of {head}.",
                    )
                for key in keys:
                    named = named and named.fields().get(key)
                return named and replace(named, name=name)
        return None

    def _cell_path(self, path: str) -> str:
        """`path`, with each element of a list or a dict under the name that its cell was given."""
        flat, found = self._engine.flat, ""
        for part in path.split("."):
            found += f".{part}" if found else part
            if flat.elements is not None:
                found = flat.elements.get(found, found)
            elif "[" in part:
                found = self._usual_name(found)
        return found

    def _usual_name(self, element: str) -> str:
        """With no record of the elements, `r[1]` is `r_1`, unless two cells wanted that name."""
        name, flat = _indexed(element, "_"), self._engine.flat
        taken = (*flat.signals, *self._memories())
        if any(f"{each}.".startswith(f"{name}_1.") for each in taken):
            if any(f"{each}.".startswith(f"{name}.") for each in taken):
                what = f"{element} may be {name} or {name}_1"
                raise UnknownNameError(what, "Give one of those names.")
        return name

    def _output_part(self, named: Named, left_out: Collection[str] = ()) -> Named | None:
        """A port without its inputs; a mixed one becomes a product of what is left."""
        outputs = tuple(
            port for port in named.ports if self.is_output(port) and port not in left_out
        )
        if outputs == named.ports or not outputs:
            return named if outputs else None
        assert isinstance(named.shape, Aggregate)
        parts = {key: self._output_part(field, left_out) for key, field in named.fields().items()}
        fields = tuple((key, part.shape) for key, part in parts.items() if part)
        kind = named.shape.kind if all(parts.values()) else "product"
        return Named(named.name, Aggregate(kind, fields), outputs)


def whole_ports(module: Module) -> Iterator[Named]:
    """The ports as they were declared, in order: an aggregate is one."""
    owners: dict[str, Named] = {}
    for name, shape in module.bundles.items():
        named = Named(name, shape, tuple(leaf for leaf, _ in leaves(name, shape)))
        owners.update(dict.fromkeys(named.ports, named))
    seen = set()
    for port in module.ports:
        named = owners.get(port.name) or Named(port.name, port.shape, (port.name,))
        if named.name not in seen:
            seen.add(named.name)
            yield named


def _indexed(name: str, separator: str) -> str:
    return re.sub(r"\[(\w+)\]", separator + r"\1", name)
