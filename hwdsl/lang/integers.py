"""Python ints that have come to depend on a signal.

They follow Python's arithmetic exactly and never wrap: each knows the range it lies in, and is as
wide as that range needs. One takes a hardware type only where it meets one.
"""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Callable, Sequence
from numbers import Integral, Number
from types import NotImplementedType
from typing import TYPE_CHECKING, Any

from hwdsl.ir import Node, Op, signed
from hwdsl.ir.errors import KindError, LimitError, RangeError
from hwdsl.ir.ops import BITWISE

from .limits import MAX_WIDTH
from .netlist import Netlist, Operand, netlist_for
from .protocols import HoldsValue

Range = tuple[int, int]
NUMPY_BOOL, NUMPY_INT = (0, 1), (-(1 << 63), (1 << 63) - 1)


class IntSignal(Operand):
    """An int from `low` to `high`. Its node is two's complement if `low` is negative.

    If it stands for a NumPy integer, `limits` is the range outside which NumPy would wrap.
    `may_be_bool` says that it is a bool on some paths and an int on others.
    """

    __slots__ = ("high", "is_bool", "limits", "low", "may_be_bool")
    limits: Range | None
    low: int
    high: int
    is_bool: bool
    may_be_bool: bool

    if TYPE_CHECKING:  # the binary operators are installed from tables

        def _operator(self, other: object, /) -> Any:
            """The operands' types decide whether the result is an int, a bit or a vector."""

        __add__ = __sub__ = __mul__ = __floordiv__ = __mod__ = _operator
        __radd__ = __rsub__ = __rmul__ = __rfloordiv__ = __rmod__ = _operator
        __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = _operator
        __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = _operator
        __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _operator

    def __repr__(self) -> str:
        return f"int from {self.low} to {self.high}"

    def __deepcopy__(self, memo: object) -> IntSignal:
        return self

    def __index__(self) -> int:
        self._not_a_number()

    def __format__(self, spec: str = "") -> str:
        self._not_a_text()

    __str__ = __format__
    __hash__ = Operand.__hash__

    def __neg__(self) -> Integer:
        return 0 - self  # type: ignore[no-any-return]

    def __pos__(self) -> Integer:
        """As an int, if it was a bool."""
        if not self.is_bool and not self.may_be_bool:
            return self
        other = copy.copy(self)
        other.is_bool = other.may_be_bool = False
        return other

    def __round__(self, digits: int | None = None) -> Integer:
        if digits is not None and digits < 0:
            self._refuse(KindError, "a signal cannot be rounded to tens", "Use // and *.")
        return +self

    __floor__ = __ceil__ = __trunc__ = __pos__

    def __invert__(self) -> Integer:
        if self.limits == NUMPY_BOOL:
            return self ^ True  # type: ignore[no-any-return]
        return -1 - self  # type: ignore[no-any-return]

    def __abs__(self) -> Integer:
        if self.low >= 0:
            return +self
        netlist, width = netlist_for(self), self._node.width
        node = netlist.node_of(self)
        negated = netlist.binary(Op.SUB, netlist.const(width, 0), node)
        size = netlist.mux(netlist.slice(node, width - 1, 1), negated, node)
        bounds = (max(0, -self.high), max(-self.low, self.high))
        return _check_numpy_range(integer(netlist, size, bounds), self)

    def __pow__(self, exponent: object) -> Integer:
        if type(exponent) is not int or exponent < 0:
            self._refuse(KindError, "the power of a signal must be a Python int, 0 or more", "")
        return math.prod([self] * exponent)

    def __rpow__(self, base: object) -> Integer:
        if type(base) is not int or self.low < 0:
            self._refuse(KindError, "this power may be a float, which cannot be hardware", "")
        if base > 0 and base.bit_count() == 1:
            power = arithmetic("lshift", 1, within(self, None) * (base.bit_length() - 1))
            return _check_numpy_range(power, self)
        if self.high * base.bit_length() > MAX_WIDTH:
            raise _too_wide()
        bits = range(self.high.bit_length())
        return math.prod(1 + (self >> index & 1) * (base ** (1 << index) - 1) for index in bits)

    def bit_count(self) -> Integer:
        size = abs(self)
        return sum(size >> index & 1 for index in range(range_of(size)[1].bit_length()))

    def bit_length(self) -> Integer:
        size = abs(self)
        netlist, length = netlist_for(self), 0
        for index in range(range_of(size)[1].bit_length()):
            is_set = node_at(netlist, size >> index, 1)
            length = choose_integer(netlist, is_set, index + 1, length)  # type: ignore[assignment]
        return length

    def __divmod__(self, other: Integer) -> tuple[Integer, Integer]:
        return arithmetic("floordiv", self, other), arithmetic("mod", self, other)

    def __rdivmod__(self, other: Integer) -> tuple[Integer, Integer]:
        return arithmetic("floordiv", other, self), arithmetic("mod", other, self)

    def __truediv__(self, other: object) -> NotImplementedType:
        if isinstance(other, int | IntSignal):
            self._refuse(KindError, "/ on ints gives a float, which cannot be hardware", "Use //.")
        return NotImplemented

    __rtruediv__ = __truediv__


Integer = int | IntSignal


def range_of(value: Integer) -> Range:
    return (value.low, value.high) if isinstance(value, IntSignal) else (value, value)


def width_of(low: int, high: int) -> int:
    width = high.bit_length() if low >= 0 else max(~low, high).bit_length() + 1
    if width > MAX_WIDTH:
        raise _too_wide()
    return max(width, 1)


def _too_wide() -> LimitError:
    return LimitError(
        f"this int may need more than the limit of {MAX_WIDTH:,} bits",
        "Give it a type, so that it wraps: m.UInt[32](1) << x",
    )


def integer(netlist: Netlist, node: Node, bounds: Range) -> Integer:
    """The int that `node` holds, known to lie within `bounds`; the node may be wider than that."""
    low, high = bounds
    if node.op is Op.CONST:
        return signed(node.attr, node.width) if low < 0 else int(node.attr)
    if low == high:
        return low
    value = IntSignal()
    value._node = netlist.resize(node, width_of(low, high), low < 0)
    value._netlist, value.low, value.high, value.is_bool = netlist, low, high, False
    value.limits, value.may_be_bool = None, False
    return value


def limits_of(number: object) -> Range | None:
    """The range of a NumPy integer's type; None for anything else."""
    if isinstance(number, IntSignal):
        return number.limits
    if not isinstance(number, Integral) or not hasattr(number, "dtype"):
        return None
    count = 1 << 8 * number.dtype.itemsize
    return (0, count - 1) if number.dtype.kind == "u" else (-count // 2, count // 2 - 1)


def within(number: IntSignal, limits: Range | None) -> IntSignal:
    """The same number, with other limits."""
    if limits == number.limits:
        return number
    other = copy.copy(number)
    other.limits = limits
    return other


def _narrowest_limits(*numbers: object) -> Range | None:
    found = [limits for limits in map(limits_of, numbers) if limits]
    return (max(low for low, _ in found), min(high for _, high in found)) if found else None


def _check_numpy_range(result: Integer, *operands: object) -> Integer:
    """`result`, unless it is of NumPy's integers and NumPy may have given something else."""
    limits = _narrowest_limits(*operands)
    if not limits:
        return result
    if is_bool(result):
        limits = NUMPY_BOOL
    elif numbers := [each for each in operands if not is_bool(each)]:
        limits = _narrowest_limits(*numbers) or NUMPY_INT  # beside a number, a bool takes its type
    low, high = range_of(result)
    if low < limits[0] or high > limits[1]:
        signal = next(each for each in operands if isinstance(each, IntSignal))
        what = f"this may be from {low} to {high}, where NumPy's integers would wrap"
        signal._refuse(RangeError, what, "Convert them first, with int(x) or array.tolist().")
    return within(result, limits) if isinstance(result, IntSignal) else result


def boolean(netlist: Netlist, bit: Node) -> bool | IntSignal:
    value = integer(netlist, bit, (0, 1))
    if not isinstance(value, IntSignal):
        return bool(value)
    value.is_bool = True
    return value


def is_bool(value: object) -> bool:
    return value.is_bool if isinstance(value, IntSignal) else isinstance(value, bool)


def node_at(netlist: Netlist, value: Integer, width: int) -> Node:
    """The low `width` bits of an int in two's complement."""
    if isinstance(value, IntSignal):
        return netlist.resize(netlist.node_of(value), width, value.low < 0)
    return netlist.const(width, value)


def _hull(*ranges: Range) -> Range:
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def choose_integer(netlist: Netlist, select: Node, if_one: Integer, if_zero: Integer) -> Integer:
    limits = _narrowest_limits(if_one, if_zero)
    chosen: Integer
    if is_bool(if_one) and is_bool(if_zero):
        bits = (node_at(netlist, arm, 1) for arm in (if_one, if_zero))
        chosen = boolean(netlist, netlist.mux(select, *bits))
        return within(chosen, limits) if isinstance(chosen, IntSignal) else chosen
    bounds = _hull(range_of(if_one), range_of(if_zero))
    arms = (node_at(netlist, arm, width_of(*bounds)) for arm in (if_one, if_zero))
    chosen = integer(netlist, netlist.mux(select, *arms), bounds)
    if not isinstance(chosen, IntSignal):
        return chosen
    chosen.may_be_bool = _may_be_bool(if_one) or _may_be_bool(if_zero)
    return within(chosen, limits)


def _may_be_bool(value: Integer) -> bool:
    return is_bool(value) or (isinstance(value, IntSignal) and value.may_be_bool)


_COMPARISONS = {  # name: op, whether to swap the operands, whether to invert the result
    "eq": (Op.EQ, False, False),
    "ne": (Op.EQ, False, True),
    "lt": (Op.ULT, False, False),
    "gt": (Op.ULT, True, False),
    "le": (Op.ULT, True, True),
    "ge": (Op.ULT, False, True),
}
COMPARISON_NAMES = tuple(_COMPARISONS)


def compare_nodes(netlist: Netlist, name: str, a: Node, b: Node, is_signed: bool) -> Node:
    op, swap, invert = _COMPARISONS[name]
    op = Op.SLT if is_signed and op is Op.ULT else op
    bit = netlist.binary(op, b, a) if swap else netlist.binary(op, a, b)
    return netlist.not_(bit) if invert else bit


def _corners(function: Callable[[int, int], int]) -> Callable[[Range, Range], Range]:
    """The range of an operation that is monotonic in each operand."""

    def bounds(a: Range, b: Range) -> Range:
        results = [function(x, y) for x in a for y in b]
        return min(results), max(results)

    return bounds


def _any_bits(a: Range, b: Range) -> Range:
    low, high = _hull(a, b)
    width = width_of(low, high)
    return (0, (1 << width) - 1) if low >= 0 else (-(1 << width - 1), (1 << width - 1) - 1)


def _common_bits(a: Range, b: Range) -> Range:
    ceilings = [high for low, high in (a, b) if low >= 0]
    return (0, min(ceilings)) if ceilings else _any_bits(a, b)


def _remainders(a: Range, b: Range) -> Range:
    if b[0] < 0:
        return b[0] + 1, 0
    return 0, (min(a[1], b[1] - 1) if a[0] >= 0 else b[1] - 1)


# These are right in the low bits whatever the high ones hold, so they run at the result's width.
_WRAPPING: dict[str, tuple[Op, Callable[[Range, Range], Range]]] = {
    "add": (Op.ADD, _corners(operator.add)),
    "sub": (Op.SUB, _corners(operator.sub)),
    "mul": (Op.MUL, _corners(operator.mul)),
    "and": (Op.AND, _common_bits),
    "or": (Op.OR, _any_bits),
    "xor": (Op.XOR, _any_bits),
}
ARITHMETIC_NAMES = (*_WRAPPING, "floordiv", "mod", "lshift", "rshift")


def arithmetic(name: str, a: Integer, b: Integer) -> Integer:
    """Python's `operator.__name__(a, b)`, on ints of which any may depend on a signal."""
    signals = [each for each in (a, b) if isinstance(each, IntSignal)]
    if not signals:
        exact: int = getattr(operator, f"__{name}__")(a, b)
        return exact
    netlist = netlist_for(*signals)
    if name in _WRAPPING:
        op, find_bounds = _WRAPPING[name]
        if op in BITWISE and is_bool(a) and is_bool(b):
            return boolean(
                netlist, netlist.binary(op, node_at(netlist, a, 1), node_at(netlist, b, 1))
            )
        bounds = find_bounds(range_of(a), range_of(b))
        operands = (node_at(netlist, each, width_of(*bounds)) for each in (a, b))
        result = integer(netlist, netlist.binary(op, *operands), bounds)
        if op in BITWISE and isinstance(result, IntSignal):
            result.may_be_bool = _may_be_bool(a) and _may_be_bool(b)
        return result
    if name in _COMPARISONS:
        return _compare(netlist, name, a, b)
    return (_shift if name.endswith("shift") else _divide)(netlist, name, a, b)


def _compare(netlist: Netlist, name: str, a: Integer, b: Integer) -> Integer:
    (a_low, a_high), (b_low, b_high) = range_of(a), range_of(b)
    if a_high < b_low or b_high < a_low:
        return arithmetic(name, a_low, b_low)
    low, high = _hull(range_of(a), range_of(b))
    x, y = (node_at(netlist, each, width_of(low, high)) for each in (a, b))
    return boolean(netlist, compare_nodes(netlist, name, x, y, low < 0))


def _shift(netlist: Netlist, name: str, a: Integer, amount: Integer) -> Integer:
    least, most = range_of(amount)
    if least < 0:
        what = f"the shift amount ({amount!r}) may be negative"
        netlist.refuse(RangeError(what, "Use abs() or a mask."))
    count = node_at(netlist, amount, width_of(least, most))
    if name == "lshift":
        if most > MAX_WIDTH:
            raise _too_wide()
        bounds = _corners(operator.lshift)(range_of(a), (least, most))
        op, width = Op.SHL, width_of(*bounds)
    else:
        width = width_of(*range_of(a))
        bounds = _corners(operator.rshift)(range_of(a), (min(least, width), min(most, width)))
        op = Op.ASHR if range_of(a)[0] < 0 else Op.LSHR
    return integer(netlist, netlist.binary(op, node_at(netlist, a, width), count), bounds)


def _divide(netlist: Netlist, name: str, a: Integer, b: Integer) -> Integer:
    least, most = range_of(b)
    if least <= 0 <= most:
        fix = "Give it a type, for which x // 0 is defined: m.UInt[8](divisor)"
        netlist.refuse(RangeError(f"the divisor ({b!r}) may be 0, where Python would raise", fix))
    if isinstance(b, int) and b > 0 and b.bit_count() == 1:
        shift, mask = ("rshift", a, b.bit_length() - 1), ("and", a, b - 1)
        return arithmetic(*(mask if name == "mod" else shift))
    bounds = (_remainders if name == "mod" else _corners(operator.floordiv))(
        range_of(a), (least, most)
    )
    low, high = _hull(range_of(a), (least, most), bounds)
    width = width_of(low, high)
    x, y = node_at(netlist, a, width), node_at(netlist, b, width)
    if low >= 0:
        return integer(netlist, netlist.binary(Op.UREM if name == "mod" else Op.UDIV, x, y), bounds)
    # Hardware rounds toward zero and Python down: they differ for an inexact, negative quotient.
    remainder = netlist.binary(Op.SREM, x, y)
    signs_differ = netlist.slice(netlist.binary(Op.XOR, remainder, y), width - 1, 1)
    if name == "mod":
        plain, step = remainder, y
    else:
        plain, step = netlist.binary(Op.SDIV, x, y), netlist.const(width, -1)
    adjust = netlist.and_(netlist.nonzero(remainder), signs_differ)
    return integer(netlist, netlist.mux(adjust, netlist.binary(Op.ADD, plain, step), plain), bounds)


def _method(name: str, reflected: bool) -> Callable[[IntSignal, object], object]:
    def method(self: IntSignal, other: Any) -> object:
        number = other
        if not isinstance(other, int | IntSignal):
            if isinstance(other, Operand) or isinstance(other, HoldsValue):
                return NotImplemented  # a typed value: it decides
            if self.limits and isinstance(other, Sequence) and not isinstance(other, str):
                what = "NumPy would combine this number with each item"
                self._refuse(KindError, what, "Use int(x), or make the items an array.")
            if getattr(type(other), "__module__", "") == "numpy" and other.shape == ():
                number = other.item()
            if isinstance(number, Number) and not isinstance(number, Integral):
                what = f"a signal cannot be combined with the {type(number).__name__} {number}"
                self._refuse(KindError, what, "Use an int.")
            if not hasattr(type(number), "__index__"):
                return NotImplemented
        if not isinstance(number, IntSignal):
            number = number if type(number) is bool else operator.index(number)
        result = arithmetic(name, number, self) if reflected else arithmetic(name, self, number)
        return _check_numpy_range(result, self, other)

    return method


for _name in (*ARITHMETIC_NAMES, *COMPARISON_NAMES):
    setattr(IntSignal, f"__{_name}__", _method(_name, reflected=False))
for _name in ARITHMETIC_NAMES:
    setattr(IntSignal, f"__r{_name}__", _method(_name, reflected=True))
