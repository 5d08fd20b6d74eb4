"""A compiled circuit: its ports, and an object from each target."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from hwdsl.formats import hwbin
from hwdsl.formats.hwbin import BinaryError, scalar_from_json, shape_from_json, shape_to_json
from hwdsl.ir import Direction, Module, Port, module_of
from hwdsl.ir.errors import KindError, RangeError
from hwdsl.passes.pins import resolve_pins
from hwdsl.support.files import write_atomically

from .cpu import Native
from .selection import best, runnable
from .target import Object, Target

Policy = Callable[[Sequence[Object], int | None], Object]
_DIRECTIONS = {"in": Direction.INPUT, "out": Direction.OUTPUT, "inout": Direction.INOUT}
_DIRECTION_NAMES = {direction: name for name, direction in _DIRECTIONS.items()}


@dataclass(frozen=True, eq=False, repr=False)
class Binary:
    """A compiled circuit, from `to_binary` or `load`. `Simulator` runs it with no source.

    `policy(objects, lanes)` picks one of the objects that this machine can run.
    """

    header: Module  # a name, ports and bundles, for the simulator
    objects: tuple[Object, ...]
    policy: Policy = field(default=best, kw_only=True)

    def __post_init__(self) -> None:
        if not callable(self.policy):
            raise KindError(f"policy must be a function of (objects, lanes), not {self.policy!r}")

    @property
    def name(self) -> str:
        """The circuit's name."""
        return self.header.name

    @property
    def ports(self) -> list[tuple[str, str, str]]:
        """The name, direction and type of each flat port: `("x", "in", "UInt[8]")`."""
        return [(p.name, _DIRECTION_NAMES[p.direction], str(p.shape)) for p in self.header.ports]

    def __repr__(self) -> str:
        return f"<Binary of {self.name}: {'; '.join(map(str, self.objects))}>"

    def select(self, lanes: int | None = None, target: str | None = None) -> Object:
        """The object that a `Simulator` with these options would run."""
        candidates = runnable(self.name, self.objects, lanes, target)
        chosen = self.policy(candidates, lanes)
        if chosen not in candidates:
            what = f"the policy must return one of the objects that it is given, not {chosen!r}"
            raise KindError(what)
        return chosen

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file whole, or not at all."""
        header = self.header
        manifest = {
            "name": header.name,
            "ports": [
                {
                    "name": port.name,
                    "direction": _DIRECTION_NAMES[port.direction],
                    "type": shape_to_json(port.shape),
                }
                for port in header.ports
            ],
            "bundles": {name: shape_to_json(shape) for name, shape in header.bundles.items()},
            "objects": list(map(_described, self.objects)),
        }
        data = b"".join(each.data for each in self.objects)
        write_atomically(path, hwbin.pack(manifest, data))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, policy: Policy = best) -> Binary:
        """Reads a file. To simulate it is to run its native code, so load only what you trust."""
        name = os.fspath(path)
        with open(name, "rb") as file:
            try:
                manifest, data = hwbin.unpack(file, name)
                header, objects = _header(manifest), _objects(manifest, data)
            except BinaryError:
                raise
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise BinaryError(f"{name} has a malformed manifest: {error!r}") from None
        return cls(header, objects, policy=policy)


def to_binary(
    top: object, targets: Target | Iterable[Target] | None = None, *, policy: Policy = best
) -> Binary:
    """Compiles a circuit ahead of time for each target; by default, for this machine's CPU."""
    module = resolve_pins(module_of(top))
    if targets is None:
        targets = Native()
    listed = (
        [targets] if isinstance(targets, str) or not isinstance(targets, Iterable) else [*targets]
    )
    if not listed:
        raise RangeError("to_binary() was given no targets", "Give one: [m.targets.Native()]")
    for target in listed:
        if not isinstance(target, Target):
            fix = "Make one, such as m.targets.Native(), or subclass m.targets.Target."
            raise KindError(f"expected a target, not {target!r}", fix)
    objects = tuple(_serialized(target, top) for target in listed)
    return Binary(Module(module.name, module.ports, bundles=module.bundles), objects, policy=policy)


def _serialized(target: Target, top: object) -> Object:
    made = target.serialize(top)
    if not isinstance(made, Object) or not isinstance(made.data, bytes):
        found = (
            f"one of {type(made.data).__name__}" if isinstance(made, Object) else repr(made)[:80]
        )
        what = f"{type(target).__name__}.serialize() must return an Object of bytes, not {found}"
        raise KindError(what, 'Write: return m.targets.Object("name", data)')
    return made


def _described(each: Object) -> dict[str, object]:
    return {
        "target": each.target,
        "size": len(each.data),
        "stage": each.stage,
        "triple": each.triple,
        "chip": each.chip,
        "features": each.features,
        "level": each.level,
        "interface": each.interface,
    }


def _header(manifest: dict[str, Any]) -> Module:
    ports = tuple(
        Port(port["name"], _DIRECTIONS[port["direction"]], scalar_from_json(port["type"]))
        for port in manifest["ports"]
    )
    bundles = {name: shape_from_json(shape) for name, shape in manifest["bundles"].items()}
    return Module(manifest["name"], ports, bundles=bundles)


def _objects(manifest: dict[str, Any], data: bytes) -> tuple[Object, ...]:
    objects, end = [], 0
    for each in manifest["objects"]:
        start, end = end, end + each["size"]
        objects.append(
            Object(
                each["target"],
                data[start:end],
                stage=each["stage"],
                triple=each["triple"],
                chip=each["chip"],
                features=tuple(each["features"]),
                level=each["level"],
                interface=each["interface"],
            )
        )
    if end != len(data):
        raise ValueError(f"the objects take {end} bytes of {len(data)}")
    return tuple(objects)
