"""Every operator of the language beside its meaning in plain Python, and operands to try."""

import operator
from dataclasses import dataclass

from hypothesis import strategies as st

import hwdsl as m

WIDTHS = (0, 1, 7, 32, 64, 65, 200)
AMOUNT_WIDTH = 9


@dataclass(frozen=True)
class Vector:
    width: int
    signed: bool

    def __str__(self):
        return f"{'s' if self.signed else 'u'}{self.width}"

    @property
    def T(self):
        return (m.SInt if self.signed else m.UInt)[self.width]

    def bits(self, number):
        return number % 2**self.width

    def wrap(self, number):
        bits = self.bits(number)
        return bits - 2**self.width if self.signed and 2 * bits >= 2**self.width else bits

    def numbers(self):
        half = 2**self.width // 2
        corners = st.sampled_from([0, 1, -1, 2, -2, half, half - 1, half + 1, 2**63, 2**64 - 1])
        return (corners | st.integers(0, 2**self.width - 1) | st.integers(-9, 9)).map(self.wrap)

    def operands(self):
        """Two numbers, and a shift amount or index that is often near the width."""
        near = st.integers(0, self.width + 1)
        return st.tuples(self.numbers(), self.numbers(), near | st.integers(0, 2**AMOUNT_WIDTH - 1))


VECTORS = [Vector(width, signed) for width in WIDTHS for signed in (False, True)]


def _quotient(a, b):
    return -1 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _with_bits(number, part, low, width):
    return number & ~(2**width - 1 << low) | part % 2**width << low


_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_WRAPPING = ("add", "sub", "mul", "and_", "or_", "xor")


def in_hardware(a, b, k):
    """Takes signals or constants."""
    width, third = len(a), len(a) // 3
    return {
        **{name: getattr(operator, name)(a, b) for name in (*_WRAPPING, *_COMPARISONS)},
        "floordiv": a // b,
        "truediv": a / b,
        "mod": a % b,
        "neg": -a,
        "invert": ~a,
        "abs": abs(a),
        "shl": a << k,
        "shr": a >> k,
        "shl_wide": a << m.uint(b),
        "shr_wide": a >> m.uint(b),
        "shl_const": a << third,
        "shr_const": a >> third,
        "shr_all": a >> width + 5,
        "masked": a & -1 << third,
        "index": a[k],
        "slice": a[third : width - third],
        "reversed": a[::-1],
        "all": a.reduce_and(),
        "any": a.reduce_or(),
        "parity": a.reduce_xor(),
        "concat": m.as_bits(m.concat(a, b)),
        "zext": m.zext(a, 3),
        "sext": m.as_bits(m.sext(a, 3)),
        "mux": m.mux([a, b, a ^ b], k[:2]),
        "ite": k[0].ite(a, b),
        "get_slice": m.as_bits(m.get_slice(a, k, third)),
        "set_slice": m.set_slice(a, b[:third], k, third),
        "set_index": m.set_index(a, k[0], k[1:]),
        "halved_sum": (a + b) >> 1,
        "shifted_and": (a >> 1) & b,
    }


def in_python(vector, a, b, k):
    wrap, bits, width, third = vector.wrap, vector.bits, vector.width, vector.width // 3
    sign_extended = Vector(width, True).wrap(a) if width else 0
    return {
        **{name: wrap(getattr(operator, name)(a, b)) for name in _WRAPPING},
        **{name: int(getattr(operator, name)(a, b)) for name in _COMPARISONS},
        "floordiv": wrap(_quotient(a, b)),
        "truediv": wrap(_quotient(a, b)),
        "mod": wrap(a - b * _quotient(a, b)),
        "neg": wrap(-a),
        "invert": wrap(~a),
        "abs": wrap(abs(a)),
        "shl": wrap(a << k),
        "shr": a >> k,
        "shl_wide": wrap(a << min(bits(b), width)),
        "shr_wide": a >> min(bits(b), width),
        "shl_const": wrap(a << third),
        "shr_const": a >> third,
        "shr_all": a >> width + 5,
        "masked": a >> third << third,
        "index": bits(a) >> k & 1,
        "slice": Vector(width - 2 * third, vector.signed).wrap(a >> third),
        "reversed": wrap(sum((a >> i & 1) << width - 1 - i for i in range(width))),
        "all": int(bits(a) == 2**width - 1),
        "any": int(a != 0),
        "parity": bits(a).bit_count() % 2,
        "concat": bits(a) | bits(b) << width,
        "zext": bits(a),
        "sext": sign_extended % 2 ** (width + 3),
        "mux": [a, b, a ^ b, 0][k % 4],
        "ite": a if k % 2 else b,
        "get_slice": (bits(a) >> k) % 2**third,
        "set_slice": wrap(_with_bits(a, b, k, third)),
        "set_index": wrap(_with_bits(a, k, k >> 1, 1)),
        "halved_sum": wrap(a + b) >> 1,
        "shifted_and": (a >> 1) & b,
    }
