"""Finds the bits that a module declares and never reads, to tell linters that this is meant."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from hwdsl.ir import Node, Op, ones

from .syntax import select
from .wires import NAME, Wires


def unread_bits(values: Wires, readers: Mapping[Node, int]) -> Iterator[str]:
    """Each run of them, as an expression. An instance's unread output is named so already."""
    slices, sliced = Counter[Node](), Counter[Node]()
    for node in values.nodes:
        if node.op is Op.SLICE and readers.get(node):
            slices[node.args[0]] += 1
            sliced[node.args[0]] |= ones(node.width) << node.attr
    for node in values.nodes:
        name, binding, _ = values.texts.get(node, ("", 0, 0))
        count = readers.get(node, 0)
        if binding != NAME or count - (node in values.claimed) > slices[node]:
            continue
        if node.op is Op.ARRAY:
            yield from [f"{name}[0]"] * (node not in values.functions)
        elif not sliced[node]:
            yield from [name] * (node.op is not Op.RESULT or count > 0)
        else:
            for run in re.finditer("0+", f"{sliced[node]:0{node.width}b}"):
                yield name + select(node.width - run.end(), len(run[0]))
