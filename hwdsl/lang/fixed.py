"""Fixed-point numbers: `SFixed` and `UFixed`.

Each operator turns its operands into the terms of `fixed_terms.py`, and a term back into a value.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, ClassVar, NoReturn, Self, cast

from hwdsl.ir import Kind, Node, Scalar
from hwdsl.ir.errors import KindError, LimitError, RangeError, WidthError
from hwdsl.support.rationals import decimal_text, exact_number, fraction_bits

from .bits import Bit, SInt, UInt, check_size
from .directions import undirected
from .fixed_terms import Term, aligned, arithmetic, untyped_term
from .integers import (
    COMPARISON_NAMES,
    Integer,
    IntSignal,
    Range,
    integer,
    node_at,
    within,
)
from .limits import MAX_WIDTH
from .netlist import Netlist, Operand, netlist_for
from .protocols import Varying
from .rounding import Overflow, Rounding, check_modes, divided, saturated
from .value import L, Leaf, TypeMeta, V, Value, cannot_convert, check_type, describe, lift

REAL_NUMBERS = (float, Fraction, Decimal)
# A float with more significant bits stands for another number, as 0.1 does for a tenth.
_EXACT_FLOAT_BITS = 32


class Fixed(Leaf):
    """What `SFixed` and `UFixed` share."""

    __slots__ = ("_bounds", "_format_varies")
    _bounds: Range
    _format_varies: bool  # it is a merge of several formats, so its bits have no one meaning
    _converts_to_itself = False

    integer_bits: ClassVar[int]
    fraction_bits: ClassVar[int]
    min: ClassVar[Fraction]
    max: ClassVar[Fraction]
    step: ClassVar[Fraction]

    def __class_getitem__(cls, key: object) -> type[Fixed]:
        if hasattr(cls, "_shape"):
            raise KindError(f"{cls!r} already has a format", f"An array is m.Array[n, m.{cls!r}].")
        if not isinstance(key, tuple) or len(key) != 2:
            what = f"{cls!r} takes its integer bits and its fraction bits"
            raise KindError(what, f"Write m.{cls!r}[4, 12].")
        whole, fraction = (check_size(each, "a number of bits") for each in key)
        if cls._signed and not whole:
            raise RangeError("SFixed needs an integer bit, for the sign", "Write m.SFixed[1, f].")
        if not whole + fraction:
            raise RangeError("UFixed needs at least one bit")
        return _format(cls._signed, whole, fraction)

    def __new__(
        cls, source: object, *, rounding: Rounding | None = None, overflow: Overflow | None = None
    ) -> Self:
        """The same number in this format. The keywords are those of `to`."""
        check_type(cls)
        if isinstance(source, Varying):
            return source._map_(lambda one: cls(one, rounding=rounding, overflow=overflow))
        return _fitted(lift(source), cls, rounding, overflow)

    def to(
        self, T: type[V], *, rounding: Rounding | None = None, overflow: Overflow | None = None
    ) -> V:
        """This number as a `T`, which is fixed point, `UInt` or `SInt`.

        `rounding` is "floor", "zero", "half_up" or "half_even", and `overflow`, which applies after
        it, is "wrap" or "saturate". Each is required if it can matter.
        """
        target = undirected(T)
        if not issubclass(target, Fixed | UInt | SInt):
            what = f"a number cannot be converted to {target!r}"
            raise KindError(what, "Give SFixed, UFixed, SInt or UInt. For the bits: m.as_bits(x)")
        return cast(V, _fitted(self, target, rounding, overflow))

    @classmethod
    def _wrap(cls, node: Node, netlist: Netlist | None) -> Self:
        value = super()._wrap(node, netlist)
        value._bounds, value._format_varies = cls._range(), False
        return value

    def _copy(self) -> Self:
        value = super()._copy()
        value._bounds, value._format_varies = self._bounds, self._format_varies
        return value

    @classmethod
    def _convert(cls, source: object) -> Self:
        if type(source) is cls and source._bounds == cls._range() and not source._format_varies:
            return source
        return _fitted(source, cls, None, None)

    def _check_bits(self) -> None:
        if self._format_varies:
            what = "the format of this number depends on the path taken, and so do its bits"
            self._refuse_use(what, f"Say which is meant: x.to(m.{type(self)!r})")

    def _refuse_use(self, what: str, fix: str) -> NoReturn:
        netlist_for(self).refuse(KindError(what, fix))

    def _term(self) -> Term:
        steps = integer(netlist_for(self), self._node, self._bounds)
        format = (self._signed, self.integer_bits, self.fraction_bits)
        return Term(steps, self._bounds, *format, self._format_varies)

    def _integer(self) -> NoReturn:
        self._refuse_use(
            f"{type(self)!r} is not an int",
            "Round it, with math.floor(x), math.trunc(x) or round(x). For its bits: m.as_bits(x)",
        )

    def to_python(self) -> Fraction:  # type: ignore[override]
        """A constant as a `Fraction`."""
        steps = self._not_a_number() if self._netlist else self._term().steps
        return cast(int, steps) * self.step

    def __float__(self) -> float:
        return float(self.to_python())

    def __hash__(self) -> int:
        return Operand.__hash__(self) if self._netlist else hash(self.to_python())

    def __repr__(self) -> str:
        return super().__repr__() if self._netlist else f"{type(self)!r}({self})"

    def __format__(self, spec: str = "") -> str:
        if self._netlist:
            return super().__format__(spec)
        text = decimal_text(self.to_python())
        return format(Decimal(text), spec) if spec else text

    __str__ = __format__

    if TYPE_CHECKING:  # the binary operators are installed from a table, below

        def _exact(self, other: object, /) -> Fixed: ...
        def _order(self, other: object, /) -> Bit: ...

        __add__ = __sub__ = __mul__ = __radd__ = __rsub__ = __rmul__ = _exact
        __lt__ = __le__ = __gt__ = __ge__ = _order

        def __eq__(self, other: object, /) -> Bit: ...  # type: ignore[override]
        def __ne__(self, other: object, /) -> Bit: ...  # type: ignore[override]

    def __pos__(self) -> Self:
        return self

    def __neg__(self) -> Fixed:
        a = self._term()
        bounds = (-a.bounds[1], -a.bounds[0])
        return _value(replace(a, steps=-a.steps, bounds=bounds, signed=True, whole=a.whole + 1))

    def __abs__(self) -> Fixed:
        a, (low, high) = self._term(), self._bounds
        bounds = (max(0, low, -high), max(-low, high))
        return _value(replace(a, steps=abs(a.steps), bounds=bounds, signed=False))

    def __lshift__(self, amount: object) -> Fixed:
        return self._times_power_of_two(self._constant_count(amount, "a shift amount"))

    def __rshift__(self, amount: object) -> Fixed:
        return self._times_power_of_two(-self._constant_count(amount, "a shift amount"))

    def __truediv__(self, other: object) -> Fixed:
        divisor = _constant_number(lift(other))
        if not divisor or (divisor.numerator * divisor.denominator).bit_count() != 1:
            self._no_division()
        exponent = divisor.denominator.bit_length() - divisor.numerator.bit_length()
        quotient = self._times_power_of_two(exponent)
        return -quotient if divisor < 0 else quotient

    def __pow__(self, exponent: object) -> Fixed:
        count = self._constant_count(exponent, "an exponent")
        if count < 2:
            return self if count else UFixed[1, 0](1)
        root = self ** (count // 2)
        return root * root * self if count % 2 else root * root

    def __floor__(self) -> Integer:
        return self._rounded("floor")

    def __ceil__(self) -> Integer:
        return -(-self)._rounded("floor")

    def __trunc__(self) -> Integer:
        return self._rounded("zero")

    def __round__(self, digits: None = None) -> Integer:
        if digits is not None:
            self._refuse_use("decimal places have no fixed-point format", "Use x.to(T, rounding=).")
        return self._rounded("half_even")

    def _rounded(self, rounding: Rounding) -> Integer:
        return divided(self._term().steps, 1 << self.fraction_bits, rounding)

    def _constant_count(self, count: object, what: str) -> int:
        count = lift(count)
        if isinstance(count, Operand) and count._netlist:
            fix = "Choose among constants, as in m.mux([x >> k for k in range(4)], amount)."
            self._refuse_use(f"{what} of a fixed-point number must be a constant", fix)
        number = check_size(count, what)
        _check_width(number)
        return number

    def _times_power_of_two(self, exponent: int) -> Fixed:
        """Moves the point, and so loses no bit."""
        a = self._term().scaled(max(self.fraction_bits, exponent))
        whole = max(a.whole + exponent, int(a.signed))
        return _value(replace(a, whole=whole, fraction=a.fraction - exponent))

    def _no_division(self, other: object = None) -> NoReturn:
        self._refuse_use(
            "a fixed-point quotient is exact only for / by a constant power of two",
            'Multiply by a rounded reciprocal: x * m.UFixed[0, 16](1 / 3, rounding="half_even")',
        )

    def _no_logic(self, other: object = None) -> NoReturn:
        what = f"{type(self)!r} is a number, and has no operators on bits"
        self._refuse_use(what, "Work on m.as_bits(x), and go back with m.from_bits(T, bits).")

    __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _no_division
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = _no_logic
    __invert__ = __rlshift__ = __rrshift__ = __getitem__ = _no_logic


class SFixed(Fixed):
    """`SFixed[i, f]`: two's complement, with `i` integer bits (the sign is one) and `f` below them.

    `+`, `-` and `*` are exact and widen; `to` narrows. `T(x)` keeps the number, never the bits.
    A type has `integer_bits` and `fraction_bits`, and `min`, `max` and `step` as `Fraction`s.
    """

    __slots__ = ()
    _signed = True


class UFixed(Fixed):
    """`UFixed[i, f]`: unsigned, with `i` integer bits and `f` fraction bits. See `SFixed`."""

    __slots__ = ()


def _check_width(width: int) -> None:
    if width > MAX_WIDTH:
        what = f"a width of {width:,} is past the limit of {MAX_WIDTH:,} bits"
        raise LimitError(what, "Narrow the intermediate results: x.to(T, rounding=, overflow=)")


_FORMATS: dict[Scalar, type[Fixed]] = {}


def _format(signed: bool, whole: int, fraction: int) -> type[Fixed]:
    return fixed_type(
        Scalar(whole + fraction, Kind.SINT if signed else Kind.UINT, fraction=fraction)
    )


def fixed_type(shape: Scalar) -> type[Fixed]:
    if shape in _FORMATS:
        return _FORMATS[shape]
    _check_width(shape.width)
    base, fraction = SFixed if shape.kind is Kind.SINT else UFixed, shape.fraction or 0
    T = cast("type[Fixed]", TypeMeta(str(shape), (base,), {"__slots__": (), "_shape": shape}))
    T.integer_bits, T.fraction_bits = shape.width - fraction, fraction
    T.step = Fraction(1, 1 << fraction)
    T.min, T.max = (steps * T.step for steps in T._range())
    return _FORMATS.setdefault(shape, T)


def _value(term: Term) -> Fixed:
    value = _from_steps(_format(term.signed, term.whole, term.fraction), term.steps)
    value._bounds, value._format_varies = term.bounds, term.format_varies
    return value


def _from_steps(T: type[L], steps: Integer) -> L:
    """The low bits of `steps`."""
    if not isinstance(steps, IntSignal):
        return T._constant(steps)
    netlist = netlist_for(steps)
    return T._wrap(node_at(netlist, steps, T._shape.width), netlist)


# Operands


def _constant_number(source: object) -> Fraction | None:
    if isinstance(source, Fixed | UInt | SInt) and source._netlist is None:
        source = source.to_python()
    return exact_number(source) if isinstance(source, (int, *REAL_NUMBERS)) else None


def _term_of(source: object, fraction: int = 0) -> Term | None:
    """None if it is no number, or has no format. A float may always have `fraction` places."""
    if isinstance(source, Fixed):
        return source._term()
    if isinstance(source, UInt | SInt | Bit):
        return Term(source._integer(), source._range(), source._signed, source._node.width, 0)
    if isinstance(source, IntSignal):
        return untyped_term(within(source, None), 0)
    number = _constant_number(source)
    places = None if number is None else fraction_bits(number)
    if number is None or places is None:
        return None
    if isinstance(source, float) and places > fraction:
        if number.numerator.bit_length() > _EXACT_FLOAT_BITS:
            return None
    return untyped_term(number.numerator, places)


def _terms_beside_fixed(values: Sequence[object]) -> list[Term] | None:
    fraction = max(each.fraction_bits for each in values if isinstance(each, Fixed))
    terms = [_term_of(each, fraction) for each in values]
    return cast("list[Term]", terms) if all(terms) else None


def in_one_format(values: Sequence[object]) -> Sequence[object]:
    """If these are numbers, some of them fixed point, each in the format that holds them all."""
    terms = any(isinstance(each, Fixed) for each in values) and _terms_beside_fixed(values)
    return [_value(each) for each in aligned(terms)] if terms else values


def choose_fixed(netlist: Netlist, select: Node, if_one: object, if_zero: object) -> Fixed | None:
    """A mux of a fixed-point value and another, or an untyped number. None for anything else."""
    arms = (if_one, if_zero)
    if any(isinstance(arm, Value) and not isinstance(arm, Fixed) for arm in arms):
        return None  # a vector's own arithmetic wraps, so it must keep its type
    if not (terms := _terms_beside_fixed(arms)):
        return None
    a, b = aligned(terms)
    one, zero = _value(a), _value(b)
    chosen = one._wrap(netlist.mux(select, netlist.node_of(one), netlist.node_of(zero)), netlist)
    chosen._bounds = (min(a.bounds[0], b.bounds[0]), max(a.bounds[1], b.bounds[1]))
    widened = any(isinstance(arm, Fixed) and type(arm) is not type(chosen) for arm in arms)
    chosen._format_varies = a.format_varies or widened
    return chosen


# Narrowing


def _fitted(source: object, T: type[L], rounding: Rounding | None, overflow: Overflow | None) -> L:
    check_modes(rounding, overflow)
    fraction, (least, most) = T._shape.fraction or 0, T._range()
    is_constant = not isinstance(source, Operand)
    if is_constant and (number := _constant_number(source)) is not None:
        scaled = number * (1 << fraction)
        steps: Integer = scaled.numerator
        bounds, divisor = (scaled.numerator, scaled.numerator), scaled.denominator
    elif term := _term_of(source):
        term = term.scaled(max(term.fraction, fraction))
        steps, bounds, divisor = term.steps, term.bounds, 1 << term.fraction - fraction
    else:
        fix = "To take its bits as this type: m.from_bits(T, x)" if not is_constant else ""
        raise cannot_convert(source, T, fix)
    low, high = (cast(int, divided(each, divisor, rounding or "floor")) for each in bounds)
    may_round, may_overflow = divisor > 1, low < least or high > most
    if (may_round and not rounding) or (may_overflow and not overflow):
        if not rounding:  # so that the advice, which rounds to the nearest, is complete
            may_overflow |= cast(int, divided(bounds[1], divisor, "half_even")) > most
        raise _misfit(source, T, may_round and (rounding or "half_even"), may_overflow, overflow)
    steps = divided(steps, divisor, rounding)
    if overflow == "saturate":
        steps = saturated(steps, (low, high), (least, most))
    return _from_steps(T, steps)


def _misfit(
    source: object, T: type[Leaf], rounding: object, may_overflow: bool, overflow: Overflow | None
) -> RangeError | WidthError:
    step = Fraction(1, 1 << (T._shape.fraction or 0))
    least, most = (decimal_text(each * step) for each in T._range())
    holds = f"{T!r}, which holds {least} to {most} in steps of {decimal_text(step)}"
    modes = f', rounding="{rounding}"' if rounding else ""
    modes += f', overflow="{overflow or "saturate"}"' if may_overflow else ""
    if not isinstance(source, Operand):
        fix = f"Say how to fit it: m.{T!r}(x{modes})"
        return RangeError(f"{describe(source)} does not fit in {holds}", fix)
    if isinstance(source, Fixed):
        fix = f"Say how to narrow it: x.to(m.{T!r}{modes})"
    else:
        fix = f"To keep its number: m.{T!r}(x{modes}). To keep its bits: m.from_bits(m.{T!r}, x)"
    return WidthError(f"{describe(source)} may not fit in {holds}", fix)


# Operators


def _compare_with_constant(name: str, a: Fixed, other: float | Fraction | Decimal) -> Bit:
    """Exact for any number, since the steps are compared with the nearest int on the right side."""
    compare, number = getattr(operator, name), exact_number(other)
    if number is None:  # infinity or NaN
        return Bit(compare(0, other))
    scaled = number / a.step
    if name in ("eq", "ne") and scaled.denominator > 1:
        return Bit(name == "ne")
    limit = math.ceil(scaled) if name in ("lt", "ge") else math.floor(scaled)
    return Bit(compare(a._term().steps, limit))


def _operate(name: str, reflected: bool, self: Fixed, other: object) -> object:
    other = lift(other)
    if name in COMPARISON_NAMES and isinstance(other, REAL_NUMBERS):
        return _compare_with_constant(name, self, other)
    a, b = self._term(), _term_of(other, self.fraction_bits)
    if b is None and isinstance(other, REAL_NUMBERS):
        fix = f'Round it to a format: m.SFixed[i, f]({other}, rounding="half_even")'
        raise RangeError(f"{other} has no exact fixed-point format", fix)
    if b is None and isinstance(other, Value):
        fix = "Say what its bits mean: m.uint(x), m.sint(x) or m.from_bits(T, x)"
        raise KindError(f"cannot combine {type(self)!r} and {describe(other)}", fix)
    if b is None:
        return NotImplemented
    if name in COMPARISON_NAMES:
        a, b = aligned([a, b])
        return Bit(getattr(operator, name)(a.steps, b.steps))
    return _value(arithmetic(name, b, a) if reflected else arithmetic(name, a, b))


def _method(name: str, reflected: bool) -> Callable[[Fixed, object], object]:
    return lambda self, other: _operate(name, reflected, self, other)


for _name in ("add", "sub", "mul", *COMPARISON_NAMES):
    setattr(Fixed, f"__{_name}__", _method(_name, reflected=False))
for _name in ("add", "sub", "mul"):
    setattr(Fixed, f"__r{_name}__", _method(_name, reflected=True))
