"""`Circuit`: a class whose body is run once, to wire a circuit."""

from __future__ import annotations

import sys
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from hwdsl.ir.errors import KindError

from .context import enter, leave, scope_if_any
from .definition import Definition
from .directions import Declared
from .finish import finish
from .scope import Scope


class _Body(dict[str, object]):
    scope: Scope


class _CircuitMeta(type):
    @classmethod
    def __prepare__(meta, name: str, bases: tuple[type, ...], /, **keywords: object) -> _Body:
        body = _Body()
        if bases:
            frame = sys._getframe(1)
            earlier = scope_if_any()
            if earlier and earlier.class_statement == (frame, frame.f_lasti):
                leave(earlier)  # the same statement again: its body raised last time
            body.scope = Scope(name)
            enter(body.scope)
            body.scope.class_statement = (frame, frame.f_lasti)
        return body

    def __new__(meta, name: str, bases: tuple[type, ...], body: _Body) -> Definition:  # type: ignore[misc]
        if not bases:
            return super().__new__(meta, name, bases, body)  # type: ignore[return-value]
        scope = body.scope
        try:
            scope.name = checked_name(body.get("name", name))
            doc = body.get("__doc__") or ""
            definition = finish(scope, body.get("io"), SimpleNamespace(**body), None, doc=doc)
        finally:
            leave(scope)
        definition._set_self_as_origin()
        definition.__doc__ = cast("str | None", body.get("__doc__"))
        return definition

    def __instancecheck__(cls, candidate: object) -> bool:
        return isinstance(candidate, Definition)

    __subclasscheck__ = __instancecheck__

    if TYPE_CHECKING:

        def __getattr__(cls, name: str) -> Declared: ...


class Circuit(metaclass=_CircuitMeta):
    """Subclass it, set `io = m.IO(...)` in the body, and wire the ports there.

    The class statement gives the finished circuit, not a class. `name = "..."` renames it.
    """

    if TYPE_CHECKING:  # which takes an instance of the circuit for one of this class

        def __init__(self, name: str | None = None, **parameters: object) -> None: ...
        def __call__(self, /, *args: object, **kwargs: object) -> Any: ...
        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: object) -> None: ...


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not name:
        raise KindError(
            f"a circuit's name is a string, not {name!r}", "Call that attribute something else."
        )
    return name
