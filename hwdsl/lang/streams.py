"""Handshake types. Each is declared from the side that sends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from hwdsl.ir.errors import KindError

from .aggregates import Array, Product
from .bits import Bit
from .directions import Declared, Flip, In, Out, undirected
from .value import Value


class _Stream(Product):
    _handshake: ClassVar[dict[str, Declared]]

    if TYPE_CHECKING:  # at run time, `[T]` declares the fields
        valid: Bit
        data: Any

    def __class_getitem__(cls, T: Declared) -> type[Product]:
        payload = undirected(T)
        return cls.from_fields(
            f"{cls.__name__}[{payload!r}]", {**cls._handshake, "data": Out(payload)}
        )


class Valid(_Stream):
    """`Valid[T]`: `data`, which counts in the cycles where `valid` is high."""

    _handshake: ClassVar[dict[str, Declared]] = {"valid": Out(Bit)}

    def fired(self) -> Bit:
        """1 in the cycles where a word is transferred."""
        return self.valid


class ReadyValid(_Stream):
    """`ReadyValid[T]`: `data` moves in the cycles where both `valid` and `ready` are high."""

    _handshake: ClassVar[dict[str, Declared]] = {"valid": Out(Bit), "ready": In(Bit)}

    if TYPE_CHECKING:
        ready: Bit

    def fired(self) -> Bit:
        """1 in the cycles where a word is transferred."""
        return self.valid & self.ready


class Decoupled(ReadyValid):
    """`ReadyValid` under its other name; the two wire together."""


def is_stream(T: type[Value]) -> bool:
    """Whether `T` is a stream, or an array of them."""
    return is_stream(T.T) if issubclass(T, Array) else issubclass(T, _Stream)


def _stream(T: Declared) -> type[_Stream]:
    stream = undirected(T)
    if not issubclass(stream, _Stream):
        raise KindError(f"{stream!r} is not a stream", f"Wrap it: m.ReadyValid[{stream!r}]")
    return stream


def Producer(T: Declared) -> Declared:
    """A port that sends the stream `T`."""
    stream = _stream(T)
    # As an argument, a bare `Valid[T]` is an input, as any one-way type is.
    return Out(stream) if issubclass(stream, Valid) else stream


def Consumer(T: Declared) -> Declared:
    """A port that receives the stream `T`."""
    return Flip(_stream(T))
