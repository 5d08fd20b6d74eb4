"""Driving an inout from outside: None lets go of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import cast

from hwdsl.interp.values import is_sequence
from hwdsl.ir import Scalar, ones
from hwdsl.ir.errors import KindError
from hwdsl.passes.pins import DRIVEN, VALUE

from .names import Named, Names


def without_none(names: Names, given: Mapping[str, object]) -> Mapping[str, object]:
    """The same inputs, with each pin that may be let go as its value and its driven bits."""
    if not names.pins:
        return given
    found: dict[str, object] = {}
    for name, value in given.items():
        for key, item in _split(names, names.input(name), value):
            if key in found:
                raise KindError(f"{key.removesuffix(VALUE)} is given twice")
            found[key] = item
    return found


def _split(names: Names, named: Named, value: object) -> Iterator[tuple[str, object]]:
    fields = named.fields()
    if names.pins.isdisjoint(named.ports) or not _has_none(value):
        yield named.name, value
    elif isinstance(named.shape, Scalar):
        yield named.ports[0] + VALUE, _filled(value, None)
        yield named.ports[0] + DRIVEN, _filled(value, ones(named.shape.width))
    elif value is None:
        for field in fields.values():
            yield from _split(names, field, None)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _split(names, names.input(f"{named.name}.{key}"), item)
    else:
        what = f"None in a list for {named.name} could mean a field or a cycle"
        raise KindError(what, f"Give each field under its own name, such as {named.ports[0]}.")


def _has_none(value: object) -> bool:
    if isinstance(value, Mapping):
        return any(map(_has_none, value.values()))
    if getattr(getattr(value, "dtype", None), "hasobject", True) and is_sequence(value):
        return any(map(_has_none, cast(Iterable[object], value)))
    return value is None


def _filled(value: object, otherwise: int | None) -> object:
    """0 in place of each None, and `otherwise`, if there is one, in place of the rest."""
    if is_sequence(value):
        return [_filled(item, otherwise) for item in cast(Iterable[object], value)]
    return 0 if value is None else value if otherwise is None else otherwise
