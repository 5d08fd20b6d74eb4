import binascii
import random
import subprocess
import zlib

import pytest

import hwdsl as m
from hwdsl import lib
from tests.support.tools import need

CRC32 = {"width": 32, "polynomial": 0x04C11DB7, "init": 2**32 - 1, "xor_out": 2**32 - 1}
CRC32 |= {"reflect_in": True, "reflect_out": True}
XMODEM = {"width": 16, "polynomial": 0x1021}


def times(a, b, width, polynomial):
    """A product of polynomials, modulo another."""
    product = 0
    for digit in f"{b:b}":
        product = product << 1 ^ a * int(digit)
        product ^= (product >> width) * (1 << width | polynomial)
    return product


def x_to_the(exponent, *modulus):
    power = 1
    for digit in f"{exponent:b}":
        power = times(times(power, power, *modulus), 1 + int(digit), *modulus)
    return power


def test_an_lfsr_visits_every_state_but_zero(simulator):
    states = simulator(lib.LFSR(7)).run(128, en=1)["O"].tolist()
    assert sorted(states[:127]) == list(range(1, 128))
    assert states[127] == 1


def test_an_lfsr_takes_several_steps_in_each_enabled_cycle(simulator):
    sim, state = simulator(lib.LFSR(16, 0x6801, init=0xACE1, steps=20)), 0xACE1
    for en in (1, 1, 0, 1, 0, 0, 1, 1):
        assert sim(en) == state
        state = times(state, x_to_the(20 * en, 16, 0x6801), 16, 0x6801)
    sim.reset()
    sim.expect(O=0xACE1)


def test_every_built_in_polynomial_has_the_longest_period():
    need("factor")
    for width, polynomial in lib.polynomials._MAXIMAL.items():
        period = 2**width - 1
        primes = set(map(int, subprocess.check_output(["factor", str(period)]).split()[1:]))
        assert x_to_the(period, width, polynomial) == 1
        assert all(x_to_the(period // prime, width, polynomial) != 1 for prime in primes)


@pytest.mark.parametrize(
    ("settings", "size", "order", "reference"),
    [
        (CRC32, 1, "little", zlib.crc32),
        (CRC32, 8, "little", zlib.crc32),
        (XMODEM, 1, "big", lambda data: binascii.crc_hqx(data, 0)),
        (XMODEM | {"init": 0x1D0F}, 4, "big", lambda data: binascii.crc_hqx(data, 0x1D0F)),
    ],
)
def test_crc_of_several_messages(simulator, settings, size, order, reference):
    sim, rng, message = simulator(lib.CRC(**settings, data_width=8 * size)), random.Random(0), b""
    for _ in range(50):
        word, valid, start = rng.randbytes(size), rng.random() < 0.7, rng.random() < 0.2
        assert sim(int.from_bytes(word, order), valid, start) == reference(message)
        message = (b"" if start else message) + word * valid


def test_crc_bit_by_bit(simulator):
    sim = simulator(lib.CRC(**CRC32, data_width=1))
    sim.run(data=[byte >> index & 1 for byte in b"123" for index in range(8)], valid=1)
    sim.expect(O=zlib.crc32(b"123"))


def test_reflection_of_the_result_is_apart_from_that_of_the_data():
    sim = m.Simulator(lib.CRC(**XMODEM, reflect_out=True), "interp")
    sim.run(data=list(b"123"), valid=1)
    sim.expect(O=int(f"{binascii.crc_hqx(b'123', 0):016b}"[::-1], 2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lib.LFSR(65), "known for widths 2 to 64, and not for 65"),
        (lambda: lib.LFSR(8, init=0), "starts at 0 stays there"),
        (lambda: lib.CRC(16, 0x11021), "Leave that out: 0x1021"),
        (lambda: lib.CRC(32, 0xEDB88320), "reverse its bits: 0x4c11db7"),
        (lambda: lib.LFSR(16, 0xB400), "0xb400 is even"),
        (lambda: lib.CRC(8, 0x1021), "polynomial is 0x1021, which does not fit in 8 bits"),
        (lambda: lib.CRC(8, 7, xor_out=256), "xor_out is 0x100"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(m.RangeError, match=message):
        make()
