"""Selects, from the objects of a binary, the best that this machine can run."""

from __future__ import annotations

import re
from collections.abc import Sequence

from hwdsl.formats.hwbin import BinaryError
from hwdsl.ir.errors import RangeError, ToolError, suggestion

from . import interface
from .cpu import mismatch
from .cuda_driver import capability
from .elf import missing_functions
from .target import Object

PLACES = ("cpu", "cuda")
# With fewer lanes, most of a GPU is idle and its slow threads lose to the CPU's vectors.
_FEWEST_GPU_LANES = 4096


def check_place(target: object) -> None:
    if target not in PLACES:
        raise RangeError(f"there is no target {target!r}", suggestion(str(target), PLACES))


def place_of(each: Object) -> str | None:
    """The `target=` of a simulator that would run an object; None if none could."""
    if each.interface is None or each.triple.startswith("amdgcn"):
        return None
    return "cuda" if each.triple.startswith("nvptx") else "cpu"


def best(objects: Sequence[Object], lanes: int | None) -> Object:
    """A GPU's object for many lanes; else the one that uses the most of this CPU."""
    wanted = "cuda" if (lanes or 1) >= _FEWEST_GPU_LANES else "cpu"

    def merit(each: Object) -> tuple[object, ...]:
        generation = _generation(each.chip) if place_of(each) == "cuda" else len(each.features)
        is_wanted = place_of(each) == wanted
        return is_wanted, each.level > 0, each.stage == "machine", generation, each.level

    return max(objects, key=merit)


def runnable(
    name: str, objects: Sequence[Object], lanes: int | None, target: str | None
) -> list[Object]:
    """At least one object; otherwise the error says what is wrong with each."""
    if target is not None:
        check_place(target)
    obstacles = [_obstacle(each, lanes, target) for each in objects]
    if all(obstacles):
        reasons = "".join(
            f"\n  {each}: {why}" for each, why in zip(objects, obstacles, strict=True)
        )
        raise BinaryError(
            f"no object of {name} can run here{reasons}",
            'Make the binary again with a target that suits: m.targets.Native(chip="generic") '
            "runs on every CPU of its kind.",
        )
    return [each for each, obstacle in zip(objects, obstacles, strict=True) if not obstacle]


def _obstacle(each: Object, lanes: int | None, target: str | None) -> str | None:
    place = place_of(each)
    if not place or each.interface is None:
        return "hwdsl stores objects of this kind, and does not run them"
    if each.interface.get("version") not in range(1, interface.VERSION + 1):
        return "it needs a newer hwdsl"
    if target not in (None, place):
        return f'it is not for target="{target}"'
    if each.stage != "machine" and (place, each.stage) != ("cuda", "assembly"):
        return f'it was made with stage="{each.stage}", which is for reading'
    if place == "cpu":
        return mismatch(each.triple, each.chip, each.features) or _missing_library(each)
    if not lanes:
        return "a GPU runs only with lanes="

    try:
        own = capability()
    except ToolError as error:
        return str(error)
    return None if _suits(each, own) else f"this GPU is sm_{own}"


def _missing_library(each: Object) -> str | None:
    """LLVM turns some ops, such as 128-bit division, into calls of a C compiler's library."""
    names = ", ".join(missing_functions(each.data))
    return f"a linked function must do without {names}, which this process lacks" if names else None


def _generation(chip: str) -> int:
    return int(re.sub(r"\D", "", chip) or 0)


def _suits(each: Object, own: int) -> bool:
    """PTX runs on later chips; machine code, and PTX for `sm_100f`, only within their family."""
    needed = _generation(each.chip)
    if each.chip.endswith("a"):
        return own == needed
    within_family = each.stage == "machine" or each.chip.endswith("f")
    return own >= needed and (own // 10 == needed // 10 or not within_family)
