"""Single bits and bit vectors, and their operators."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    NoReturn,
    Self,
    SupportsIndex,
    TypeVar,
    cast,
    overload,
)

from hwdsl.ir import Kind, Node, Op, Scalar
from hwdsl.ir.errors import BoundsError, KindError, LimitError, RangeError, WidthError

from .integers import (
    ARITHMETIC_NAMES,
    COMPARISON_NAMES,
    Integer,
    IntSignal,
    arithmetic,
    compare_nodes,
    range_of,
)
from .limits import MAX_WIDTH
from .netlist import Netlist, Operand, netlist_for
from .protocols import Varying
from .value import CONVERTERS, L, Leaf, TypeMeta, V, Value, convert, describe, lift
from .widening import how_to_widen

Vector = TypeVar("Vector", bound="Bits")


class Number(Leaf):
    """The operators that bits and vectors share."""

    __slots__ = ()

    __hash__ = Leaf.__hash__

    if TYPE_CHECKING:  # the binary operators are installed from tables, below

        def _order(self, other: SupportsIndex, /) -> Bit: ...
        def __eq__(self, other: object, /) -> Bit: ...  # type: ignore[override]
        def __ne__(self, other: object, /) -> Bit: ...  # type: ignore[override]
        def _same_type(self, other: SupportsIndex, /) -> Self: ...
        def _exact(self, other: SupportsIndex, /) -> int: ...
        def _either(self, other: SupportsIndex, /) -> Number | int: ...

        __lt__ = __le__ = __gt__ = __ge__ = _order
        __and__ = __or__ = __xor__ = __rand__ = __ror__ = __rxor__ = _same_type
        __rlshift__ = __rrshift__ = _exact
        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _either
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _either
        __lshift__ = __rshift__ = _either

    def __invert__(self) -> Self:
        netlist = netlist_for(self)
        T = _INVERSE_RESET.get(type(self), type(self))
        return T._wrap(netlist.not_(netlist.node_of(self)), netlist)  # type: ignore[return-value]

    @overload
    def ite(self, if_true: V, if_false: V | int) -> V: ...
    @overload
    def ite(self, if_true: int, if_false: V) -> V: ...
    @overload
    def ite(self, if_true: object, if_false: object) -> Any: ...
    def ite(self, if_true: object, if_false: object) -> object:
        """`if_true` where this is not 0, else `if_false`."""
        if isinstance(if_true, Number) and type(if_false) is type(if_true):
            netlist = netlist_for(self, if_true, if_false)
            nodes = (
                netlist.nonzero(netlist.node_of(self)),
                netlist.node_of(if_true),
                netlist.node_of(if_false),
            )
            return if_true._wrap(netlist.make(Op.MUX, nodes[1].width, nodes), netlist)
        from .select import mux  # a cycle: `mux` is built on these types

        return mux([if_false, if_true], self != 0)

    def __neg__(self) -> Self | Integer:
        return cast("Self | Integer", 0 - self)

    def __pos__(self) -> Self:
        return self

    def __divmod__(self, other: SupportsIndex) -> tuple[Number | Integer, Number | Integer]:
        return self // other, self % other

    def __pow__(self, other: object) -> Number | Integer:
        """By repeated `*`, and so in the same type."""
        exponent = lift(other)
        if not isinstance(exponent, int) or exponent < 0:
            raise KindError("the power of a vector must be a Python int, 0 or more", "Use *.")
        if exponent < 2:
            return self if exponent else type(self)(1)
        root = self ** (exponent // 2)
        return root * root * self if exponent % 2 else root * root

    def __rpow__(self, base: int) -> Integer:
        """An exact int, as `1 << x` is."""
        return cast(Integer, lift(base)) ** unsigned(self, "a power")._integer()

    def __abs__(self) -> Self:
        return (self < 0).ite(-self, self) if self._signed else self


class Digital(Number):
    """One bit. In arithmetic it counts as Python's bool does, so `sum(bits)` counts ones."""

    __slots__ = ()

    if TYPE_CHECKING:

        @overload
        def _counted(self, other: Vector, /) -> Vector: ...  # type: ignore[overload-overlap]
        @overload
        def _counted(self, other: SupportsIndex, /) -> int: ...
        def _counted(self, other: SupportsIndex, /) -> SupportsIndex: ...

        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _counted
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _counted
        __lshift__ = __rshift__ = Number._exact

    def __getitem__(self, key: object) -> NoReturn:
        raise KindError(f"a {type(self)!r} has no parts", "Make it a vector first: m.bits(x)")


class Bit(Digital):
    """One bit: `Bit(0)`, `Bit(1)`, or the result of a comparison.

    It has `&`, `|`, `^`, `~` and `ite`. In arithmetic it counts as 0 or 1, as a bool does.
    """

    __slots__ = ()
    _shape = Scalar(1, Kind.BIT)

    @classmethod
    def _accepts(cls, other: type[Leaf]) -> bool:
        return issubclass(other, Bit | Bits)


class Enable(Bit):
    """A `Bit` that lets a register or a memory port act. Any `Bit` can drive one."""

    __slots__ = ()
    _shape = Scalar(1, Kind.ENABLE)


class Clock(Digital):
    """A clock: registers update at its rising edge. `~clock` is the inverted clock.

    An instance's unwired clock takes that of the enclosing circuit. `Clock(bit)` casts a bit.
    """

    __slots__ = ()
    _shape = Scalar(1, Kind.CLOCK)


class Reset(Digital):
    """A synchronous, active-high reset. Give it as a `reset_type`, or as a port's type."""

    __slots__ = ()
    _shape = Scalar(1, Kind.RESET)


class ResetN(Digital):
    """A synchronous, active-low reset. Give it as a `reset_type`, or as a port's type."""

    __slots__ = ()
    _shape = Scalar(1, Kind.RESETN)


class AsyncReset(Digital):
    """An asynchronous, active-high reset: it acts at once, with no clock edge."""

    __slots__ = ()
    _shape = Scalar(1, Kind.ASYNCRESET)


class AsyncResetN(Digital):
    """An asynchronous, active-low reset: it acts at once, with no clock edge."""

    __slots__ = ()
    _shape = Scalar(1, Kind.ASYNCRESETN)


RESET_TYPES = (Reset, ResetN, AsyncReset, AsyncResetN)
_INVERSE_RESET: dict[type[Number], type[Number]] = {
    Reset: ResetN,
    ResetN: Reset,
    AsyncReset: AsyncResetN,
    AsyncResetN: AsyncReset,
}


def check_size(size: object, what: str) -> int:
    """A width, length or count as an int that is not negative."""
    if isinstance(size, bool) or not hasattr(type(size), "__index__"):
        fix = "Divide with //, and not /." if isinstance(size, float) else ""
        raise KindError(f"{what} must be an int, not {describe(size)}", fix)
    number = operator.index(cast(SupportsIndex, size))
    if number < 0:
        raise RangeError(f"{what} cannot be negative, and is {size}")
    return number


class _VectorMeta(TypeMeta):
    _family: type[Bits]
    _sized: dict[int, type[Bits]]
    _kind: Kind

    def _of_width(cls, width: object) -> type[Bits]:
        found: type[Bits] | None = cls._sized.get(width) if type(width) is int else None
        if found and cls is found._family:
            return found
        if hasattr(cls, "_shape"):
            raise KindError(f"{cls!r} already has a width", f"An array is m.Array[n, m.{cls!r}].")
        width = check_size(width, "a width")
        if width > MAX_WIDTH:
            raise LimitError(
                f"a width of {width:,} is past the limit of {MAX_WIDTH:,} bits",
                "Use an Array or a Memory.",
            )
        shape = Scalar(width, cls._kind)
        body = {"__slots__": (), "_shape": shape, "N": width, "_family": cls}
        return cls._sized.setdefault(
            width, cast("type[Bits]", _VectorMeta(str(shape), (cls,), body))
        )

    if not TYPE_CHECKING:  # which keeps the signature of `TypeMeta`
        __getitem__ = _of_width


class Bits(Number, metaclass=_VectorMeta):
    """`Bits[n]`: n bits that mix with either signedness, and by themselves are unsigned."""

    __slots__ = ()
    _kind: ClassVar[Kind] = Kind.BITS
    _sized: ClassVar[dict[int, type[Bits]]] = {}
    _family: ClassVar[type[Bits]]
    N: ClassVar[int]
    T: ClassVar[type[Bit]] = Bit

    if TYPE_CHECKING:

        def __class_getitem__(cls, width: int) -> type[Self]:
            """Makes Pyright accept `UInt[8]` as a type."""

        def _wrapping(self, other: SupportsIndex, /) -> Self: ...
        def __neg__(self) -> Self: ...
        def __pow__(self, other: object) -> Self: ...

        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _wrapping
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _wrapping
        __lshift__ = __rshift__ = _wrapping
        __rlshift__ = __rrshift__ = Number._exact  # again, or mypy would try these first

    @classmethod
    def _accepts(cls, other: type[Leaf]) -> bool:
        if issubclass(other, Bits):
            return Bits in (cls._family, other._family)
        return (issubclass(other, Bit) or other._shape.kind is Kind.ENUM) and not cls._signed

    @classmethod
    def _convert(cls, source: object) -> Self:
        if isinstance(source, list | tuple):
            if len(source) != cls.N:
                raise WidthError(
                    f"expected {cls!r}, not a {type(source).__name__} of {len(source)}"
                )
            return join_leaves(cls, [convert(each, Bit) for each in source])
        return super()._convert(source)

    def __len__(self) -> int:
        return self.N

    def __iter__(self) -> Iterator[Bit]:
        return (self._part(Bit, index) for index in range(self.N))

    def __reversed__(self) -> Iterator[Bit]:
        return (self._part(Bit, index) for index in reversed(range(self.N)))

    @overload
    def __getitem__(self, key: slice) -> Self: ...
    @overload
    def __getitem__(self, key: SupportsIndex) -> Bit: ...
    def __getitem__(self, key: object) -> Bits | Bit:
        if isinstance(key, slice):
            picked = slice_indices(key, self.N, type(self))
            T = self._family[len(picked)]
            if picked.step == 1:
                return self._part(T, picked.start)
            return join_leaves(T, [self._part(Bit, index) for index in picked])
        key = lift(key)
        if isinstance(key, int):
            return self._part(Bit, constant_index(key, self.N, type(self)))
        index = unsigned(key, "an index", wrap_at=self.N)
        netlist = netlist_for(self, index)
        shifted = netlist.binary(Op.LSHR, netlist.node_of(self), netlist.node_of(index))
        return Bit._wrap(netlist.resize(shifted, 1), netlist)

    def __setitem__(self, key: SupportsIndex | slice, value: object) -> None:
        self._refuse_change(value, self[key])

    def _part(self, T: type[L], low: int) -> L:
        netlist, width = netlist_for(self), T._shape.width
        part = T._wrap(netlist.slice(netlist.node_of(self), low, width), netlist)
        part._sink = self._sink and self._sink.part(low, width)
        return part

    def _reduce(self, function: Callable[[Netlist, Node], Node]) -> Bit:
        netlist = netlist_for(self)
        return Bit._wrap(function(netlist, netlist.node_of(self)), netlist)

    def reduce_and(self) -> Bit:
        """1 if every bit is 1."""
        return self._reduce(lambda net, node: net.binary(Op.EQ, node, net.const(node.width, -1)))

    def reduce_or(self) -> Bit:
        """1 if any bit is 1."""
        return self._reduce(Netlist.nonzero)

    def reduce_xor(self) -> Bit:
        """The parity: 1 if an odd number of bits are 1."""
        return self._reduce(lambda net, node: net.make(Op.PARITY, 1, (node,)))

    def bit_count(self) -> Integer:
        """The number of ones, as an int that takes a type where it meets one."""
        counts = [bit._integer() for bit in self]
        while len(counts) > 1:  # a tree of adders, and not a chain
            counts = [sum(counts[index : index + 2]) for index in range(0, len(counts), 2)]
        return counts[0] if counts else 0

    def bit_length(self) -> Integer:
        """As an int's: the bits that its magnitude needs. It takes a type where it meets one."""
        return self._integer().bit_length()

    def zext(self, extra: int) -> Self:
        """This with `extra` zeros above it."""
        return self._resized(self.N + check_size(extra, "the number of bits to add"), False)

    def sext(self, extra: int) -> Self:
        """This with `extra` copies of its top bit above it."""
        return self._resized(self.N + check_size(extra, "the number of bits to add"), True)

    def adc(self, other: SupportsIndex, carry: SupportsIndex) -> tuple[Self, Bit]:
        """Add with carry: the sum of this, `other` and the bit `carry`, and the carry out."""
        a, b = (UInt[self.N](each).zext(1) for each in (self, convert(other, type(self))))
        total = a + b + UInt[1](convert(carry, Bit)).zext(self.N)
        return type(self)(total[:-1]), total[-1]

    def concat(self, high: Bits) -> Bits:
        """This with `high` above it, as `m.concat` gives."""
        other = lift(high)
        if not isinstance(other, Leaf):
            raise KindError(f"expected a vector or a bit, not {describe(other)}", "Use m.concat.")
        family = self._family if getattr(other, "_family", None) is self._family else Bits
        return join_leaves(family[self.N + other._node.width], [self, other])

    def repeat(self, n: int) -> Self:
        """`n` copies side by side, as one vector."""
        copies = [self] * check_size(n, "the number of copies")
        return cast(Self, join_leaves(self._family[self.N * len(copies)], copies))

    def _resized(self, width: int, signed: bool) -> Self:
        netlist, T = netlist_for(self), cast("type[Self]", self._family[width])
        return T._wrap(netlist.resize(netlist.node_of(self), width, signed), netlist)


class UInt(Bits):
    """`UInt[n]`: an unsigned number of n bits."""

    __slots__ = ()
    _kind = Kind.UINT
    _sized: ClassVar[dict[int, type[Bits]]] = {}


class SInt(Bits):
    """`SInt[n]`: a two's complement number of n bits."""

    __slots__ = ()
    _kind = Kind.SINT
    _sized: ClassVar[dict[int, type[Bits]]] = {}
    _signed = True


def _from_hwtypes(source: Any) -> object:
    names = {base.__name__ for base in type(source).__mro__}
    if "BitVector" not in names:
        return Bit(bool(source)) if "Bit" in names else source
    kind = SInt if "SIntVector" in names else UInt if "UIntVector" in names else Bits
    return kind[source.size]._constant(source.as_uint())


CONVERTERS["hwtypes"] = _from_hwtypes


def join_leaves(T: type[L], parts: Sequence[Leaf]) -> L:
    """The bits of `parts`, the first lowest, as a `T`."""
    netlist = netlist_for(*parts)
    return T._wrap(netlist.concat([netlist.node_of(part) for part in parts]), netlist)


def constant_index(index: int, length: int, owner: object) -> int:
    if not -length <= index < length:
        fix = f"Its indices run from 0 to {length - 1}." if length else "It is empty."
        raise BoundsError(f"index {index} is out of range for {owner!r}", fix)
    return index % length


def slice_indices(key: slice, length: int, owner: object) -> range:
    """The indices of a slice. Python would clamp a bound out of range; here that is an error."""
    for bound in (key.start, key.stop):
        if bound is not None and not -length <= operator.index(bound) <= length:
            raise BoundsError(
                f"slice bound {bound} is out of range for {owner!r}",
                f"Slices are half-open: all of it is [0:{length}].",
            )
    picked = range(*key.indices(length))
    if picked.step > 0 and picked.start > picked.stop:
        high = min(picked.start + 1, length)
        raise BoundsError(
            f"the slice [{key.start}:{key.stop}] runs backwards",
            f"The low end is first, and the high is left out: [{picked.stop}:{high}]",
        )
    return picked


def unsigned(source: object, what: str, wrap_at: int | None = None) -> Bits:
    """An index, address or shift amount as a vector.

    With `wrap_at`, an int that depends on a signal counts from the end if negative, as in Python.
    """
    source = lift(source)
    if isinstance(source, Varying):
        source = source._map_(lambda option: unsigned(option, what)._integer())
    if isinstance(source, IntSignal) and source.low < 0 and wrap_at is not None:
        # Still negative after the wrap, its bits are a number past the end.
        width = max(source._node.width, wrap_at.bit_length() + 1) + 1
        number = convert(source, SInt[width])
        return UInt[width]((number < 0).ite(number + wrap_at, number))
    if isinstance(source, int | IntSignal):
        low, high = range_of(source)
        if low < 0:
            netlist = netlist_for(source) if isinstance(source, IntSignal) else Netlist()
            netlist.refuse(RangeError(f"{what} cannot be negative, and this is {source!r}"))
        return UInt[max(1, high.bit_length())]._from_integer(source)
    if isinstance(source, Number) and not source._signed:
        return source if isinstance(source, Bits) else UInt[1](source)
    fix = "Cast it: m.uint(x)"
    if isinstance(source, Leaf) and source._shape.fraction is not None:
        fix = "Round it: x.to(m.UInt[n], rounding=, overflow=)"
    if isinstance(source, SInt):
        fix = "If it is never negative, cast it: m.uint(x)"
        fix += ". For -1 to mean the last, write int(x) inside __call__." if wrap_at else ""
    raise KindError(f"{what} must be unsigned, not {describe(source)}", fix)


_OPS = {  # name: the op if unsigned, the op if signed, and the verb for errors
    "add": (Op.ADD, Op.ADD, "add"),
    "sub": (Op.SUB, Op.SUB, "subtract"),
    "mul": (Op.MUL, Op.MUL, "multiply"),
    "floordiv": (Op.UDIV, Op.SDIV, "divide"),
    "mod": (Op.UREM, Op.SREM, "divide"),
    "and": (Op.AND, Op.AND, "AND"),
    "or": (Op.OR, Op.OR, "OR"),
    "xor": (Op.XOR, Op.XOR, "XOR"),
    "lshift": (Op.SHL, Op.SHL, "shift"),
    "rshift": (Op.LSHR, Op.ASHR, "shift"),
}
_BITWISE = ("and", "or", "xor")


def _common_type(name: str, a: Number, b: Number) -> type[Number]:
    A, B = type(a), type(b)
    problem = f"cannot {_OPS[name][2] if name in _OPS else 'compare'} {A!r} and {B!r}"
    if a._node.width != b._node.width:
        narrow, wide = sorted((a, b), key=lambda each: each._node.width)
        fix = how_to_widen(narrow._node, narrow._signed, wide._node.width)
        raise WidthError(problem, f"The {type(narrow)!r} is too narrow. {fix}")
    for specific, plain in ((A, B), (B, A)):
        if plain is Bits[a._node.width] and issubclass(specific, Bits):
            return specific
    for specific, plain in ((A, B), (B, A)):
        if issubclass(plain, Bit) and not specific._signed:
            return Bit if issubclass(specific, Bit) else specific
    fix = "Cast one side, as with m.uint(x), m.sint(x) or m.bit(x)."
    if A._signed or B._signed:
        fix += (
            " A cast keeps the bits and may change the number. To keep both numbers, write "
            "m.sint(m.zext(u, 1)) for the unsigned one and m.sext(s, 1) for the signed one."
        )
    raise KindError(problem, fix)


def as_integer(operand: Number | Integer) -> Integer:
    return operand._integer() if isinstance(operand, Leaf) else operand


def _counts_as_int(name: str, a: Number | Integer, b: Number | Integer) -> bool:
    """Whether an operation is Python's own, on ints and on bits taken as bools."""
    if name in ("lshift", "rshift"):
        return not isinstance(a, Bits)
    if isinstance(a, Bits) or isinstance(b, Bits):
        return False
    if name in _BITWISE:
        ranges = [range_of(each) for each in (a, b) if not isinstance(each, Leaf)]
        return any(low < -2 or high > 1 for low, high in ranges)
    return name in _OPS or isinstance(a, IntSignal) or isinstance(b, IntSignal)


def _operate(name: str, a: Any, b: Any) -> object:
    """One operator on two operands: at least one is a Number, and the other may be an int."""
    if name in ("lshift", "rshift"):
        b = unsigned(b, "a shift amount") if isinstance(a, Bits) or isinstance(b, Leaf) else b
    if _counts_as_int(name, a, b):
        return arithmetic(name, as_integer(a), as_integer(b))
    if name in ("add", "sub", "mul") and isinstance(a, Bit) != isinstance(b, Bit):
        vector, bit = (b, a) if isinstance(a, Bit) else (a, b)
        if vector.N > 1:
            number = type(vector)._from_integer(bit._integer())
            if name == "mul":
                return bit.ite(vector, type(vector)(0))
            a, b = (number, b) if bit is a else (a, number)
    if not isinstance(a, Number):
        T = type(b)
        a = T._from_integer(a, as_mask=name in _BITWISE)
    elif not isinstance(b, Number):
        T = type(a)
        b = T._from_integer(b, as_mask=name in _BITWISE)
    else:
        T = type(a) if type(a) is type(b) or name.endswith("shift") else _common_type(name, a, b)
    netlist = netlist_for(a, b)
    x, y = netlist.node_of(a), netlist.node_of(b)
    if name in _OPS:
        return T._wrap(
            netlist.make(_OPS[name][1] if T._signed else _OPS[name][0], x.width, (x, y)), netlist
        )
    return Bit._wrap(compare_nodes(netlist, name, x, y, T._signed), netlist)


def _method(name: str, reflected: bool) -> Callable[[Number, object], object]:
    plain_op = _OPS[name][0] if name in ("add", "sub", "mul", *_BITWISE) else None

    def method(self: Number, other: object) -> object:
        T = type(self)
        if type(other) is T and plain_op and not reflected and isinstance(self, Bits):
            # The fast path: two vectors of one type.
            netlist = netlist_for(self, other)
            operands = (netlist.node_of(self), netlist.node_of(other))
            return T._wrap(netlist.make(plain_op, self.N, operands), netlist)
        other = lift(other)
        if name in ("eq", "ne") and isinstance(other, list | tuple) and isinstance(self, Bits):
            other = convert(other, T)
        if isinstance(other, Number | int | IntSignal):
            return _operate(name, other, self) if reflected else _operate(name, self, other)
        if isinstance(other, Leaf) and other._shape.fraction is not None:
            return NotImplemented  # fixed point has the wider rules
        if isinstance(other, Value | Operand | float | complex):
            raise KindError(
                f"cannot combine {T!r} and {describe(other)}",
                "Use an int, and // to divide."
                if isinstance(other, float)
                else "Cast it first: m.as_bits(x)",
            )
        return NotImplemented

    return method


for _name in (*ARITHMETIC_NAMES, *COMPARISON_NAMES):
    setattr(Number, f"__{_name}__", _method(_name, reflected=False))
for _name in ARITHMETIC_NAMES:
    setattr(Number, f"__r{_name}__", _method(_name, reflected=True))
Number.__truediv__ = Number.__floordiv__
Number.__rtruediv__ = Number.__rfloordiv__
