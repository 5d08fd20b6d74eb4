"""LFSRs and CRCs. Both multiply their state by x, modulo a polynomial over GF(2).

A polynomial is written as CRC catalogues write it: bit k is the term x**k, and the highest term,
x**width, is left out.
"""

from collections.abc import Iterable

import hwdsl as m

from .checks import ResetType, int_argument

# For each width from 2, the least primitive polynomial among those with the fewest terms.
_PRIMITIVE = """
3 3 3 5 3 3 1d 11 9 5 53 1b 2b 3 2d 9 81 27 9 5 3 21 1b 9 47 27 9 5 53 9 c5 2001 119 5 801
53 63 11 39 9 99 59 65 1b 1c1 21 291 201 1d 4b 9 47 149 1000001 95 81 80001 95 3 27 69 3 1b
"""
_MAXIMAL = {width: int(each, 16) for width, each in enumerate(_PRIMITIVE.split(), start=2)}


class LFSR(m.Generator2):
    """A Galois LFSR that shifts `steps` times in each cycle where `en` is high. `O` is its state.

    With no `polynomial`, single steps pass through every state but 0 before they repeat.
    """

    def __init__(
        self,
        width: int,
        polynomial: int | None = None,
        init: int = 1,
        steps: int = 1,
        reset_type: ResetType = m.Reset,
    ) -> None:
        if polynomial is None and int_argument("width", width) not in _MAXIMAL:
            what = f"polynomials are known for widths 2 to {max(_MAXIMAL)}, and not for {width}"
            raise m.RangeError(what, "Give one: polynomial=...")
        self.polynomial = _checked(_MAXIMAL[width] if polynomial is None else polynomial, width)
        if not int_argument("init", init, least=0, bits=width):
            raise m.RangeError("an LFSR that starts at 0 stays there", "Give another init.")
        self.steps = int_argument("steps", steps)
        self.io = m.IO(en=m.In(m.Bit), O=m.Out(m.Bits[width]))
        self.state = m.Register(m.Bits[width], init, reset_type)()

    def __call__(self, en: m.Bit) -> m.Bits:
        if en:
            inputs = _inputs_of_each_bit(len(self.state), self.polynomial, [0] * self.steps)
            self.state = _parities(self.state, inputs)
        return self.state.prev()


class CRC(m.Generator2):
    """A CRC unit. `O` is the CRC of the words taken before this cycle.

    A word is taken where `valid` is high. `start` begins a new message, with this cycle's word if
    there is one. With `reflect_in` a word goes in from its lowest bit, and otherwise its highest.
    """

    def __init__(
        self,
        width: int,
        polynomial: int,
        init: int = 0,
        reflect_in: bool = False,
        reflect_out: bool = False,
        xor_out: int = 0,
        data_width: int = 8,
        reset_type: ResetType = m.Reset,
    ) -> None:
        self.polynomial = _checked(polynomial, width)
        self.init = m.Bits[width](int_argument("init", init, least=0, bits=width))
        self.xor_out = int_argument("xor_out", xor_out, least=0, bits=width)
        self.reflect_in, self.reflect_out = reflect_in, reflect_out
        Data: type[m.Bits] = m.Bits[int_argument("data_width", data_width)]
        self.io = m.IO(
            data=m.In(Data), valid=m.In(m.Bit), start=m.In(m.Bit), O=m.Out(m.Bits[width])
        )
        self.remainder = m.Register(m.Bits[width], init, reset_type)()

    def __call__(self, data: m.Bits, valid: m.Bit, start: m.Bit | int = 0) -> m.Bits:
        result = (self.remainder[::-1] if self.reflect_out else self.remainder) ^ self.xor_out
        if start:
            self.remainder = self.init
        if valid:
            width = len(self.remainder)
            fed = [1 << width + index for index in range(len(data))]
            inputs = _inputs_of_each_bit(
                width, self.polynomial, fed if self.reflect_in else fed[::-1]
            )
            self.remainder = _parities(m.concat(self.remainder, data), inputs)
        return result


def _checked(polynomial: int, width: int) -> int:
    width = int_argument("width", width)
    if int_argument("polynomial", polynomial) >> width == 1:
        what = f"the polynomial {polynomial:#x} includes its highest term"
        raise m.RangeError(what, f"Leave that out: {polynomial ^ 1 << width:#x}")
    polynomial = int_argument("polynomial", polynomial, bits=width)
    if not polynomial & 1:
        mirrored = int(f"{polynomial:0{width}b}"[::-1], 2)
        fix = f"If it is written for shifting right, reverse its bits: {mirrored:#x}"
        raise m.RangeError(
            f"the polynomial {polynomial:#x} is even, so it lacks the term 1", fix * (mirrored & 1)
        )
    return polynomial


def _inputs_of_each_bit(width: int, polynomial: int, fed: Iterable[int]) -> list[int]:
    """Shifts once for each of `fed`, and gives for each bit the set of bits whose XOR it then is.

    A set is a mask, in which the state's own bits are the lowest. Working on sets gives one flat
    XOR for each bit, however many shifts there are.
    """
    state = [1 << index for index in range(width)]
    for each in fed:
        feedback = state.pop() ^ each
        state = [mask ^ feedback * (polynomial >> k & 1) for k, mask in enumerate([0, *state])]
    return state


def _parities(value: m.Bits, masks: list[int]) -> m.Bits:
    bits = list(value)
    chosen = ([bit for index, bit in enumerate(bits) if mask >> index & 1] for mask in masks)
    return m.concat(*(m.concat(*group).reduce_xor() for group in chosen))
