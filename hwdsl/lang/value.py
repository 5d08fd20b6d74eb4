"""What all types and values have in common, and the one rule for giving a value a type.

A type is a class. A value never changes, like an int: it is one node (a `Leaf`), or fields that
are values in turn.
"""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Iterator
from types import UnionType
from typing import (
    TYPE_CHECKING,
    ClassVar,
    Protocol,
    Self,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    overload,
)

from hwdsl.ir import Kind, Node, Op, Scalar, Shape
from hwdsl.ir.errors import KindError, RangeError, UnknownNameError, WidthError, WiringError

from .context import current_scope
from .integers import ARITHMETIC_NAMES, Integer, IntSignal, integer, node_at, range_of
from .magma_names import ON_TYPES, ON_VALUES, Missing
from .netlist import Netlist, Operand, netlist_for
from .protocols import HoldsValue, Source, Varying
from .widening import how_to_widen

if TYPE_CHECKING:
    from .bits import AsyncReset, AsyncResetN, Clock, Enable, Reset, ResetN

V = TypeVar("V", bound="Value")
L = TypeVar("L", bound="Leaf")
CONVERTERS: dict[str, Callable[[object], object]] = {}  # of other packages' constants, by package
_ONLY_REGISTERS = "Only a whole register has it. For a part, write self.r.prev()[i] or the like."


class Drivable(Protocol):
    """Bits that wiring can drive: a port, a wire, or a part of one."""

    def drive(self, source: Leaf) -> None: ...

    def part(self, low: int, width: int) -> Drivable | None: ...

    def driver_so_far(self) -> Node: ...


class TypeMeta(type):
    """The class of all hardware types."""

    _shape: Shape

    def _construct(cls, /, *args: object, **kwargs: object) -> object:
        """With no value, or only a `name=`, makes a wire: drive it with `@=`."""
        if args or kwargs.keys() - {"name"} or (kwargs and "name" in getattr(cls, "_types", ())):
            return super().__call__(*args, **kwargs)
        return current_scope("a wire").wire(check_type(cls), cast("str | None", kwargs.get("name")))

    def __getitem__(cls: type[V], key: object) -> type[V]:  # type: ignore[misc]
        if not hasattr(cls, "__class_getitem__"):
            raise KindError(f"{cls!r} takes no size", f"An array of them is m.Array[n, {cls!r}].")
        return cast("type[V]", cls.__class_getitem__(key))  # type: ignore[attr-defined]

    def __repr__(cls) -> str:
        return cls.__name__

    def __bool__(cls) -> bool:
        return True

    def __len__(cls) -> int:
        return int(getattr(cls, "N", None) or cls.flat_length())

    def flat_length(cls) -> int:
        """The number of bits in a value of this type."""
        return check_type(cls)._shape.width

    if not TYPE_CHECKING:  # a type checker is to go by `__new__`
        __call__ = _construct

    @property
    def undirected_t(cls) -> type[Value]:
        """This type. In magma, the type of a port has a direction too."""
        return cast("type[Value]", cls)


for _name, _fix in ON_TYPES.items():
    setattr(TypeMeta, _name, Missing(_name, _fix))


def unaliased(T: object) -> object:
    """What a `type Byte = ...` statement names, or the `Bit` of `Bit | bool`."""
    while type(T).__name__ == "TypeAliasType":
        T = T.__value__  # type: ignore[attr-defined]
    if get_origin(T) in (Union, UnionType):  # tells a type checker that ints will be converted
        others = [each for each in get_args(T) if each not in (int, bool)]
        if len(others) == 1:
            return unaliased(others[0])
    return T


def check_type(T: object) -> type[Value]:
    """`T`, if it is a complete hardware type."""
    T = unaliased(T)
    if isinstance(T, type) and issubclass(T, Value):
        if hasattr(T, "_shape"):
            return T
        raise KindError(f"{T!r} is not a complete type", "Give its size, as in m.UInt[8].")
    fix = (
        "Subclass m.Enum."
        if isinstance(T, enum.EnumType)
        else "Use one such as m.Bit or m.UInt[8]."
    )
    raise KindError(f"expected a hardware type, not {T!r}", fix)


class Value(metaclass=TypeMeta):
    """A signal or a constant."""

    __slots__ = ()
    _shape: ClassVar[Shape]
    _converts_to_itself: ClassVar[bool] = True  # whether `convert` may skip a value of this type
    _register: Source | None

    @classmethod
    def _convert(cls, source: object) -> Self:
        """`source` as this type, if that loses nothing and changes no meaning."""
        raise NotImplementedError

    @classmethod
    def _assemble(cls, leaves: Iterator[Leaf]) -> Self:
        """A value made of the next of `leaves`, which have the right types."""
        raise NotImplementedError

    @classmethod
    def _leaf_types(cls) -> Iterator[type[Leaf]]:
        raise NotImplementedError

    def _leaves(self) -> Iterator[Leaf]:
        raise NotImplementedError

    def _copy(self) -> Self:
        """The same value as a new object, which is no register and cannot be driven."""
        raise NotImplementedError

    def to_python(self) -> object:
        """A constant as an int, or as a list, tuple or dict of them."""
        raise NotImplementedError

    def _drive(self, source: object) -> None:
        raise NotImplementedError

    def __imatmul__(self, source: object) -> Self:
        self._drive(source)
        return self

    def _driver_so_far(self) -> Self:
        """magma's `port.value()`. Reading the port itself gives its final driver."""
        return self._assemble(
            leaf._wrap(cast(Drivable, leaf._sink).driver_so_far(), leaf._netlist)
            for leaf in self._leaves()
        )

    def unused(self) -> None:
        """Marks this as unread. It has no effect, and is here for code written for magma."""

    def undriven(self) -> None:
        """Drives this with zeros, where nothing else will."""
        self._drive(zero(type(self)))

    if TYPE_CHECKING:  # which takes a register for its value, so these are a register's alone
        I: Self
        O: Self
        CLK: Clock
        CE: Enable
        RESET: Reset
        RESETN: ResetN
        ASYNCRESET: AsyncReset
        ASYNCRESETN: AsyncResetN

        def prev(self) -> Self:
            """A register's value at the start of the cycle, whatever has been written since."""

        def __new__(cls, /, *sources: object, **named: object) -> Self: ...

    else:

        def __getattr__(self, name):
            if name == "value" and all(leaf._sink for leaf in self._leaves()):
                return self._driver_so_far
            if name.startswith("_") or self._register is None:
                fix = _ONLY_REGISTERS if name == "prev" else ON_VALUES.get(name, "")
                raise UnknownNameError(f"{type(self)!r} has no attribute {name!r}", fix)
            return self._register.attribute(name)

    def __call__(self, *args: object, **kwargs: object) -> Self:
        """Gives a register's value so far, and writes the argument to it."""
        if self._register is None:
            raise KindError(f"a value of type {type(self)!r} cannot be called")
        register = self._register.attribute("__call__")
        assert callable(register)
        return cast(Self, register(*args, **kwargs))

    def __copy__(self, memo: object = None) -> Self:
        return self if self._register is None else self._copy()

    __deepcopy__ = __copy__

    def _refuse_change(self, stored: object, current: Value) -> None:
        """`x[i] @= y` ends by storing x[i] back, which is fine. Any other store is not."""
        drivers = [leaf._sink for leaf in current._leaves()]
        if isinstance(stored, Value) and None not in drivers:
            if drivers == [leaf._sink for leaf in stored._leaves()]:
                return
        raise KindError(
            f"part of a {type(self)!r} can be assigned only in rewritten code such as __call__",
            "Wire it with @=, or make a new value with m.set_index or m.set_slice.",
        )


class Leaf(Operand, Value):
    """A value that is one bit vector."""

    __slots__ = ("_register", "_sink")
    _shape: ClassVar[Scalar]
    _signed: ClassVar[bool] = False
    _sink: Drivable | None

    @overload
    def __new__(cls, source: object) -> Self: ...
    @overload
    def __new__(cls, *, name: str | None = None) -> Self: ...
    def __new__(cls, source: object) -> Self:  # type: ignore[misc]  # `TypeMeta` makes the wires
        """A constant, or a value of the same width taken as this type."""
        check_type(cls)
        source = lift(source)
        if isinstance(source, Leaf):
            _refuse_fixed_point(source, cls)
            if source._node.width != cls._shape.width:
                raise width_mismatch(source, cls)
            return cls._wrap(source._node, source._netlist)
        return convert(source, cls)

    @classmethod
    def _wrap(cls, node: Node, netlist: Netlist | None) -> Self:
        value = object.__new__(cls)
        value._node = node
        value._netlist = None if node.op is _CONST else netlist
        value._sink = value._register = None
        return value

    @classmethod
    def _constant(cls, number: int) -> Self:
        width = cls._shape.width
        return cls._wrap(Node(_CONST, width, (), number & ((1 << width) - 1)), None)

    @classmethod
    def _range(cls) -> tuple[int, int]:
        count = 1 << cls._shape.width
        least = -(count // 2) if cls._signed else 0
        return least, least + count - 1

    @classmethod
    def _from_integer(cls, number: Integer, as_mask: bool = False) -> Self:
        low, high = range_of(number)
        least, most = cls._range()
        if high > most or low < (-(1 << cls._shape.width) if as_mask else least):
            misfit = f"not fit in {cls!r}, which holds {_short(least)} to {_short(most)}"
            fix = "Use a wider type, or mask the int first."
            if isinstance(number, IntSignal):
                number._refuse(RangeError, f"an {number!r} may {misfit}", fix)
            raise RangeError(f"{_short(number)} does {misfit}", fix)
        if isinstance(number, IntSignal):
            netlist = netlist_for(number)
            return cls._wrap(node_at(netlist, number, cls._shape.width), netlist)
        return cls._constant(number)

    @classmethod
    def _accepts(cls, other: type[Leaf]) -> bool:
        """Whether a value of type `other`, if as wide, can stand for one of this type."""
        return other is cls

    @classmethod
    def _convert(cls, source: object) -> Self:
        if isinstance(source, int | IntSignal):
            return cls._from_integer(source)
        if not isinstance(source, Leaf):
            fix = "Divide with //, or round it: round(x)" if isinstance(source, float) else ""
            raise cannot_convert(source, cls, fix)
        _refuse_fixed_point(source, cls)
        if source._node.width != cls._shape.width:
            raise width_mismatch(source, cls)
        if not cls._accepts(type(source)):
            raise cannot_convert(source, cls, f"If that is meant, cast it: {_spelled(cls)}(x)")
        return cls._wrap(source._node, source._netlist)

    @classmethod
    def _assemble(cls, leaves: Iterator[Leaf]) -> Self:
        return next(leaves)  # type: ignore[return-value]

    @classmethod
    def _leaf_types(cls) -> Iterator[type[Leaf]]:
        yield cls

    def _leaves(self) -> Iterator[Leaf]:
        yield self

    def _copy(self) -> Self:
        value = object.__new__(type(self))
        value._node, value._netlist = self._node, self._netlist
        value._sink = value._register = None
        return value

    def _check_bits(self) -> None:
        """Refuses a look at its bits, if they are not the ones that it has in Python."""

    def _integer(self) -> Integer:
        """The number that this holds, with no type."""
        return integer(netlist_for(self), self._node, self._range())

    def _drive(self, source: object) -> None:
        if self._register is not None:
            raise WiringError("@= does not write a register here", "Assign it: self.r = x")
        if self._sink is None:
            raise WiringError(
                f"{self!r} cannot be driven",
                "Only a circuit's outputs, an instance's inputs and a Wire's input can. "
                "Are the two sides swapped?",
            )
        self._sink.drive(convert(source, type(self)))

    def __index__(self) -> int:
        number = self._integer()
        return self._not_a_number() if isinstance(number, IntSignal) else number

    def to_python(self) -> int:
        return self.__index__()

    def __hash__(self) -> int:
        return Operand.__hash__(self) if self._netlist else hash(self.__index__())

    def __repr__(self) -> str:
        if self._netlist is None:
            return f"{type(self)!r}({_short(self.__index__())})"
        return f"{self._node.hint or 'a signal'} ({type(self)!r})"

    def __format__(self, spec: str = "") -> str:
        # In a call, the text might become a key, and would be the same in every cycle.
        is_name = (
            self._shape.members
            if self._netlist is None
            else not getattr(self._netlist, "tracing", None)
        )
        if is_name and not spec:
            return repr(self)
        return self._not_a_text() if self._netlist else format(self.__index__(), spec)

    __str__ = __format__


_CONST = Op.CONST


def _no_arithmetic(self: Value, *other: object) -> object:
    if other and isinstance(other[0], Varying):
        return NotImplemented
    raise KindError(
        f"{type(self)!r} can be compared with == and !=, and has no other operators",
        "Work on its fields or elements, or on its bits: m.uint(x)",
    )


for _name in (*ARITHMETIC_NAMES, *(f"r{each}" for each in ARITHMETIC_NAMES)):
    setattr(Value, f"__{_name}__", _no_arithmetic)
for _name in ("lt", "le", "gt", "ge", "neg", "invert"):
    setattr(Value, f"__{_name}__", _no_arithmetic)


def lift(source: object) -> object:
    """A register as its value now, an hwtypes value as our constant, a NumPy int as an int."""
    if isinstance(source, Operand | int):
        return source
    kind = type(source)
    if isinstance(source, HoldsValue):
        return source._value_now_()
    package = kind.__module__.partition(".")[0]
    if package in CONVERTERS:
        return CONVERTERS[package](source)
    if package == "numpy" and hasattr(source, "tolist"):
        return source.tolist()
    return operator.index(source) if hasattr(kind, "__index__") else source  # type: ignore[arg-type]


def convert(source: object, T: type[V]) -> V:
    """`source` as a `T`. Wiring, register writes, arguments and results all follow this rule."""
    if type(source) is T and T._converts_to_itself:
        return source
    if isinstance(source, Varying):
        return source._map_(lambda option: convert(option, T))
    source = lift(source)
    return source if type(source) is T and T._converts_to_itself else T._convert(source)


def zero(T: type[V]) -> V:
    return T._assemble(leaf._constant(0) for leaf in T._leaf_types())


def is_constant(value: Value) -> bool:
    return all(leaf._netlist is None for leaf in value._leaves())


def describe(source: object) -> str:
    """A value's type, or a Python object, as an error message names it."""
    if isinstance(source, Value):
        return repr(type(source))
    text = repr(source)
    return text if len(text) <= 40 else f"a {type(source).__name__}"


def cannot_convert(source: object, T: type[Value], fix: str = "") -> KindError:
    return KindError(f"expected {T!r}, not {describe(source)}", fix)


def _refuse_fixed_point(source: Leaf, T: type[Leaf]) -> None:
    if source._shape.fraction is not None:
        number = _spelled(T) if T._shape.kind in (Kind.UINT, Kind.SINT) else "T"
        fix = f"For its number: x.to({number}, rounding=, overflow=). For its bits: m.as_bits(x)"
        raise cannot_convert(source, T, fix)


def width_mismatch(source: Leaf, T: type[Leaf]) -> WidthError:
    name, width = source._node.hint or "x", T._shape.width
    if source._node.width > width:
        fix = f"Say which bits are meant: {name}[:{width}]"
    else:
        fix = how_to_widen(source._node, source._signed, width)
    return WidthError(f"expected {T!r}, not {type(source)!r}", fix)


def _spelled(T: type[Leaf]) -> str:
    return repr(T) if T._shape.enum_name else f"m.{T!r}"


def _short(number: int) -> str:
    bits = number.bit_length()
    return str(number) if bits <= 128 else f"{'-' if number < 0 else ''}(a {bits}-bit number)"
