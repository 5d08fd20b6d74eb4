"""Walks over nodes and over the hierarchy. None recurses, so depth is no limit."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from .module import Module
from .ops import Node

T = TypeVar("T", bound=Hashable)


def cone(roots: Iterable[Node]) -> set[Node]:
    """The fan-in cone: the roots and every node that they read. A hot case of `reachable`."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        for arg in pending.pop().args:
            if arg not in seen:
                seen.add(arg)
                pending.append(arg)
    return seen


def reachable(roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> set[T]:
    """The roots and everything that `successors` leads to from them."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        for item in successors(pending.pop()):
            if item not in seen:
                seen.add(item)
                pending.append(item)
    return seen


def components(roots: Iterable[T], needs: Callable[[T], Iterable[T]]) -> Iterator[list[T]]:
    """Strongly connected components, each after all that it needs (Tarjan's algorithm)."""
    finished = -1
    position: dict[T, int] = {}  # on `open_items`, or `finished`
    open_items: list[T] = []
    for root in roots:
        if root in position:
            continue
        position[root] = 0
        open_items.append(root)
        path = [(0, iter(needs(root)))]
        lowest = [0]
        while path:
            start, remaining = path[-1]
            for item in remaining:
                found = position.get(item)
                if found is None:
                    position[item] = found = len(open_items)
                    open_items.append(item)
                    path.append((found, iter(needs(item))))
                    lowest.append(found)
                    break
                if finished < found < lowest[-1]:
                    lowest[-1] = found
            else:
                path.pop()
                low = lowest.pop()
                if low == start:
                    component = open_items[start:]
                    del open_items[start:]
                    for item in component:
                        position[item] = finished
                    yield component
                elif low < lowest[-1]:
                    lowest[-1] = low


def hierarchy(top: Module) -> list[Module]:
    """Each module under `top` once, after the modules that it uses; `top` is last."""
    found = components([top], lambda module: [each.module for each in module.instances()])
    return [module for (module,) in found]


def map_hierarchy(top: Module, transform: Callable[[Module], Module]) -> Module:
    """Transforms each module once, from the leaves up; it sees its children transformed."""
    done: dict[Module, Module] = {}
    for module in hierarchy(top):
        updated = module
        if any(done[each.module] is not each.module for each in module.instances()):
            updated = module.map_instances(lambda each: replace(each, module=done[each.module]))
        done[module] = transform(updated)
    return done[top]
