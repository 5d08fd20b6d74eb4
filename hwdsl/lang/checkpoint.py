"""Takes back what a trial run has added to a circuit under construction."""

from __future__ import annotations

from .instance import Instance
from .scope import Scope
from .sink import Sink

# Ports stay: a run adds only a clock or a reset, which the real run would add too.
_OF_A_SCOPE = ("sinks", "wires", "instances", "effects", "checks", "names")


class Checkpoint:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._held = self._now()

    def _now(self) -> list[tuple[object, dict[str, object]]]:
        scope = self._scope
        parts: list[tuple[object, dict[str, object]]] = [
            (scope, {name: getattr(scope, name) for name in _OF_A_SCOPE}),
            *((each, vars(each)) for each in (scope.footprint, *scope.instances)),
            *((x, {key: getattr(x, key) for key in Sink.__slots__}) for x in scope.sinks.values()),
        ]
        return [(owner, {key: _copied(x) for key, x in held.items()}) for owner, held in parts]

    def has_hardware_changed(self) -> bool:
        """Whether anything has been made, called or driven since."""
        before, now = self._held, self._now()
        return len(before) != len(now) or not all(
            _are_same(value, old.get(key))
            for (owner, old), (_, new) in zip(before, now, strict=True)
            for key, value in new.items()
            if owner is not self._scope.footprint and key not in ("names", "_named_port")
        )

    def restore(self) -> None:
        self._scope.refusal = None
        for owner, held in self._held:
            if isinstance(owner, Instance):
                vars(owner).clear()
            for key, value in held.items():
                object.__setattr__(owner, key, _copied(value))


def _copied(value: object) -> object:
    if type(value) is dict:
        return {key: _copied(each) for key, each in value.items()}
    return value.copy() if isinstance(value, list | set) else value


def _are_same(a: object, b: object) -> bool:
    """By identity, since `==` on a signal makes hardware."""
    if type(a) is dict and type(b) is dict:
        return list(a) == list(b) and all(_are_same(a[key], b[key]) for key in a)
    if type(a) is list and type(b) is list:
        return list(map(id, a)) == list(map(id, b))
    return a is b or (type(a) in (set, int) and a == b)
