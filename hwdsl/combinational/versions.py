"""The rewritten version of a function, as the user's code sees it."""

from __future__ import annotations

from types import FunctionType, MethodType
from typing import Any


class Version:
    """Calling it runs `rewritten`. In every other way it is `original`: as a key, for instance."""

    __slots__ = ("original", "rewritten")

    def __init__(self, original: FunctionType, rewritten: FunctionType) -> None:
        object.__setattr__(self, "original", original)
        object.__setattr__(self, "rewritten", rewritten)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.rewritten(*args, **kwargs)

    def __get__(self, owner: Any, cls: type | None = None) -> Any:
        return self if owner is None else MethodType(self, owner)

    def __getattribute__(self, name: str) -> Any:
        own = object.__getattribute__
        return (
            own(self, name) if name in Version.__slots__ else getattr(own(self, "original"), name)
        )

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.original, name, value)

    def __eq__(self, other: object) -> bool:
        return self.original is original(other)

    def __hash__(self) -> int:
        return hash(self.original)


def original(value: Any) -> Any:
    return value.original if type(value) is Version else value


def runnable(value: Any) -> Any:
    """The rewritten function itself, so that no frame of ours stands in the user's traceback."""
    if isinstance(value, MethodType) and type(value.__func__) is Version:
        return MethodType(value.__func__.rewritten, value.__self__)
    return value.rewritten if type(value) is Version else value
