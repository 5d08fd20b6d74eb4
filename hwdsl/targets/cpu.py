"""The target for CPUs, and the test of whether this one can run an object.

Where the features that matter are known, code is made for the plainest chip of its kind plus a list
of features, and only tuned for the chip that was named. So the list holds all that it needs.
"""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from . import interface
from .lanes.vectors import VectorLowering, vector_for
from .llvm_target import LLVMTarget, ask_llvm, check_texts, linked_design
from .lowering.optimizing import OptimizingLowering
from .lowering.slp import vectorized
from .machine_code import host, llvm
from .target import Object


class _Family(NamedTuple):
    plainest: str
    features: list[str]  # those that code for a circuit gains from


_FAMILIES = {
    "x86_64": _Family(
        "x86-64",
        "sse3 ssse3 sse4.1 sse4.2 popcnt avx avx2 fma f16c bmi bmi2 lzcnt movbe gfni "
        "avx512f avx512bw avx512cd avx512dq avx512vl avx512vbmi avx512vbmi2 avx512bitalg "
        "avx512vpopcntdq".split(),
    ),
    "aarch64": _Family("generic", ["sha3", "sve", "sve2"]),
}
_SYSTEM_NAMES = {"macosx": "darwin", "macos": "darwin"}


@dataclass(frozen=True, kw_only=True)
class Native(LLVMTarget):
    """Code for a CPU, with lanes and without. By default it is for this machine's.

    `chip` is LLVM's name for one ("znver4", "x86-64-v3"), or "generic" for any of its kind, which
    is the default once `triple` is given. `features` adds to it or takes away: "+avx2,-bmi".
    """

    triple: str | None = None
    chip: str | None = None
    features: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_texts(triple=self.triple or "", chip=self.chip or "", features=self.features)

    def serialize(self, top: object) -> Object:
        triple, chip, features = self._resolved()
        family = _FAMILIES.get(_kind(triple)[0])
        design = linked_design(top)
        plans = interface.stored_plans(design)
        scalar = OptimizingLowering(design)
        lanes = VectorLowering(design, vector_for(features))
        for number, plan in enumerate(plans.values(), 1):
            scalar.add_entry(interface.symbol(number, lanes=False), vectorized(design, plan))
            lanes.add_entry(interface.symbol(number, lanes=True), plan)
        texts = [design.with_calls(scalar.text(), 0), design.with_calls(lanes.text(), lanes.vector)]
        if family and chip != "generic":
            texts = [
                text.replace("nounwind {", f'nounwind "tune-cpu"="{chip}" {{') for text in texts
            ]
        data = self._compile(
            design,
            texts,
            exported=[
                interface.symbol(n + 1, each) for n in range(len(plans)) for each in (False, True)
            ],
            triple=triple,
            chip=family.plainest if family else chip.replace("generic", ""),
            features=",".join(f"+{each}" for each in features) if family else self._changes(),
            optimize=False,  # the lowering leaves LLVM's passes nothing that is worth their time
        )
        sizes = lanes.vector, lanes.scratch_size, scalar.scratch_size
        return Object(
            "Native",
            data,
            stage=self.stage,
            triple=triple,
            chip=chip,
            features=features,
            level=self.level,
            interface=interface.describe(design, plans, *sizes),
        )

    def _changes(self) -> str:
        names = re.findall(r"[^\s,]+", self.features)
        return ",".join(name if name[0] in "+-" else f"+{name}" for name in names)

    def _resolved(self) -> tuple[str, str, tuple[str, ...]]:
        """The triple, the chip, and every feature that the code may use."""
        triple = self.triple or host()[0]
        is_host = self.chip == "native" or not (self.chip or self.triple)
        chip = host()[1] if is_host else self.chip or "generic"
        family, changes = _FAMILIES.get(_kind(triple)[0]), self._changes()
        added = [name[1:] for name in changes.split(",") if name.startswith("+")]
        if not family:
            return triple, chip, tuple(added)
        # A virtual machine may hide features that its chip has.
        own = [name for name in family.features if name in host_features()] if is_host else []
        start = family.plainest if is_host or chip == "generic" else chip
        if not changes and start == family.plainest:
            return triple, chip, tuple(own)
        given = ",".join(filter(None, [*(f"+{name}" for name in own), changes]))
        asked = tuple(dict.fromkeys([*family.features, *added]))
        return triple, chip, _implied(triple, start, given, asked)


def host_features() -> Collection[str]:
    return {name[1:] for name in host()[2].split(",") if name.startswith("+")}


def mismatch(triple: str, chip: str, features: Sequence[str]) -> str | None:
    """Why this CPU cannot run such code; None if it can."""
    own_triple, own_chip, _ = host()
    if _kind(triple) != _kind(own_triple):
        return f"this machine is {own_triple}"
    if _kind(triple)[0] not in _FAMILIES and chip not in ("generic", own_chip):
        return f"this CPU is {own_chip}"
    own = host_features()
    missing = [name for name in features if name not in own]
    return f"this CPU ({own_chip}) lacks {', '.join(missing)}" if missing else None


def _kind(triple: str) -> tuple[str, str, str, bool]:
    """The parts of a triple that decide whether code can be loaded and called."""
    parts = llvm().get_triple_parts(triple)
    has_short_pointers = parts.Env.endswith(("x32", "ilp32"))
    return parts.Arch, _SYSTEM_NAMES.get(parts.OS, parts.OS), parts.ObjectFormat, has_short_pointers


@functools.cache
def _implied(triple: str, chip: str, features: str, asked: tuple[str, ...]) -> tuple[str, ...]:
    found = ask_llvm("implied", triple=triple, chip=chip, features=features, asked=asked)
    return tuple(json.loads(found))
