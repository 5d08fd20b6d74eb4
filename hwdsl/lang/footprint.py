"""The lasting Python objects that a circuit's calls read and write.

Each `__call__` is run once, by itself, so it would not see what another stores in a global or a
shared object during the cycle. This finds such a pair, once both are in one design.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from hwdsl.ir import Location
from hwdsl.ir.errors import ControlFlowError


@dataclass
class Use:
    """What one call did with one object. A write hides that key from its own later reads."""

    owner: object  # kept, so that its id is not used again
    reads: set[object]
    reads_all: bool
    writes: dict[object, tuple[str, Location]]


@dataclass(eq=False)
class Footprint:
    uses: list[Use] = field(default_factory=list)
    inner: list[Footprint] = field(default_factory=list)
    has_writes: bool = False
    # What Python would raise in some cycles, had a handler been waiting.
    may_raise: set[type[BaseException]] = field(default_factory=set)

    def joined(self, inner: Iterable[Footprint]) -> Footprint:
        """With those of the circuit's instances."""
        inner = list(dict.fromkeys(inner))
        self.may_raise.update(*(each.may_raise for each in inner))
        self.inner = [each for each in inner if each.uses or each.inner]
        self.has_writes = any(use.writes for use in self.uses)
        self.has_writes |= any(each.has_writes for each in self.inner)
        if self.has_writes:
            self._check()
        return self

    def _check(self) -> None:
        found, pending = {self: None}, [self]
        by_owner: dict[int, list[Use]] = {}
        while pending:
            footprint = pending.pop()
            for use in footprint.uses:
                by_owner.setdefault(id(use.owner), []).append(use)
            pending += [each for each in footprint.inner if each not in found]
            found |= dict.fromkeys(footprint.inner)
        for uses in by_owner.values():
            for writer in (each for each in uses if each.writes):
                for reader in (each for each in uses if each is not writer):
                    for key, (name, place) in writer.writes.items():
                        if reader.reads_all or key in reader.reads:
                            raise ControlFlowError(
                                f"{name} is a plain Python object, and another circuit reads it",
                                "Circuits talk only through ports: pass it as an argument.",
                                [place],
                            )
