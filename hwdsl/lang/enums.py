"""Enums: named codes in a vector as wide as the largest needs."""

from __future__ import annotations

import enum
import sys
from typing import TYPE_CHECKING, ClassVar, Self, SupportsIndex, TypeVar, overload

from hwdsl.ir import Kind, Node, Op, Scalar
from hwdsl.ir.errors import KindError, RangeError

from .bits import Bit, UInt
from .identity import check_test_of_member
from .integers import Integer
from .netlist import Netlist, netlist_for
from .value import Leaf, TypeMeta, Value, cannot_convert, convert, lift

E = TypeVar("E", bound="Enum")

if TYPE_CHECKING:  # so that `IDLE = 0` declares a member, and a `match` can be seen to cover all
    from enum import Enum as _Members
    from enum import EnumType as _MembersMeta
else:
    _Members, _MembersMeta = object, type


class Member:
    """Stands for a member in its class, to see wiring code that is about to test it by `is`."""

    __slots__ = ("member", "name")

    def __init__(self, name: str, member: Enum) -> None:
        self.name, self.member = name, member

    def __get__(self, owner: object, kind: object = None) -> Enum:
        check_test_of_member(sys._getframe(1), self.name)
        return self.member


class EnumMeta(TypeMeta, _MembersMeta):  # type: ignore[misc]
    _members: dict[int, Enum]

    def __new__(meta, name: str, bases: tuple[type, ...], body: dict[str, object]) -> EnumMeta:
        codes: dict[str, int] = {}
        for key, code in body.items():
            if isinstance(code, enum.auto):
                code = max(codes.values(), default=-1) + 1
            if key.startswith("_") or callable(code) or hasattr(code, "__get__"):
                continue
            if not isinstance(code, int) or code < 0:
                raise RangeError(f"{name}.{key} is {code!r}", "A code is an int, 0 or more.")
            codes[key] = int(code)
        cls = super().__new__(meta, name, bases, {"__slots__": (), **body})  # type: ignore[arg-type]
        if codes:
            if hasattr(cls, "_shape"):
                raise KindError(f"{name} cannot add members to an enum that has some")
            width = UInt[max(1, max(codes.values()).bit_length())].N
            cls._shape = Scalar(width, Kind.ENUM, name, tuple(codes.items()))
            cls._members = {}
            for key, code in codes.items():
                member = cls._members.setdefault(code, cls._constant(code))  # type: ignore[attr-defined]
                setattr(cls, key, Member(key, member))
        return cls

    def __getitem__(cls: type[E], name: str) -> E:  # type: ignore[misc, override]
        return cls._members[dict(cls._shape.members)[name]]

    if not TYPE_CHECKING:  # mypy knows an enum's members only through the standard signature

        def __iter__(cls):
            return iter(cls._members.values())

    def __len__(cls) -> int:
        return len(cls._members)


class Enum(Leaf, _Members, metaclass=EnumMeta):
    """Subclass it with members such as `IDLE = 0`, or `IDLE = enum.auto()` to count from 0."""

    _members: ClassVar[dict[int, Self]]

    @classmethod
    def _wrap(cls, node: Node, netlist: Netlist | None) -> Self:
        # One object for each member, so that `is` works on constants as it does on Python's enums.
        member: Self | None = cls._members.get(node.attr) if node.op is Op.CONST else None
        return super()._wrap(node, netlist) if member is None else member

    @classmethod
    def _convert(cls, source: object) -> Self:
        if isinstance(source, int) and source not in cls._members:
            raise RangeError(f"{source} is not the code of a member of {cls!r}")
        if isinstance(source, int | Leaf):
            return super()._convert(source)
        raise cannot_convert(source, cls, f"Use a member of {cls!r}.")

    @property
    def value(self) -> Integer:
        """Its code, as an int that takes a type where it meets one."""
        return self._integer()

    @property
    def name(self) -> str:
        """Its member's name. That of a signal is known only inside `__call__`."""
        if self._netlist:
            what = "the name of an enum signal differs from cycle to cycle"
            self._refuse(KindError, what, "Compare it with a member, by ==.")
        for name, code in self._shape.members:
            if code == self._node.attr:
                return name
        raise RangeError(f"{self._node.attr} is not the code of a member of {type(self)!r}")

    @overload
    def __getitem__(self, key: slice) -> UInt: ...
    @overload
    def __getitem__(self, key: SupportsIndex) -> Bit: ...
    def __getitem__(self, key: slice | SupportsIndex) -> UInt | Bit:
        """Bits of its code."""
        return UInt[self._shape.width](self)[key]

    if TYPE_CHECKING:  # mypy does not see that a class with overloads here can be iterated

        def __new__(cls, source: object = ..., *, name: str | None = None) -> Self: ...

    else:
        __iter__ = None  # or Python would make one from __getitem__

    def __eq__(self, other: object) -> Bit:  # type: ignore[override]
        other = lift(other)
        if not isinstance(other, Value | int) and not hasattr(other, "_node"):
            return NotImplemented
        sides = (self, convert(other, type(self)))
        netlist = netlist_for(*sides)
        nodes = [netlist.node_of(side) for side in sides]
        for node in nodes:
            netlist.note_valid_codes(node, tuple(self._members))
        return Bit._wrap(netlist.binary(Op.EQ, *nodes), netlist)

    def __ne__(self, other: object) -> Bit:  # type: ignore[override]
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else ~equal

    __hash__ = Leaf.__hash__

    def __repr__(self) -> str:
        for name, code in () if self._netlist else self._shape.members:
            if code == self._node.attr:
                return f"{type(self)!r}.{name}"
        return super().__repr__()
