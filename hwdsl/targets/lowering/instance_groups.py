"""Groups the registers and memories that are likely to be copies of one another, by name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

from hwdsl.ir import Memory, Register

StateCell = TypeVar("StateCell", Register, Memory)
_NUMBER = re.compile(r"\d+")


def instance_groups(cells: Iterable[StateCell]) -> list[list[StateCell]]:
    """Every cell once, with those of its size whose paths differ only in one part's numbers.

    Of `tile_7.port_2.full`, that part is the one that varies the most.
    """
    alike: dict[object, list[StateCell]] = defaultdict(list)
    for cell in cells:
        (node,) = cell.results()
        alike[_NUMBER.sub("0", cell.name), node.width, node.attr].append(cell)
    found: dict[object, list[StateCell]] = defaultdict(list)
    for key, group in alike.items():
        paths = [cell.name.split(".") for cell in group]
        variety = [len(set(parts)) for parts in zip(*paths, strict=True)]
        varying = variety.index(max(variety))
        for cell, path in zip(group, paths, strict=True):
            del path[varying]
            found[key, tuple(path)].append(cell)
    return list(found.values())
