"""NumPy's functions on lists of signals give what NumPy gives on numbers."""

import numpy as np
import pytest

import hwdsl as m
from tests.combinational.checks import Byte, agrees, like_python, program, refused, simulate

TAPS = np.array([1, 2, 3])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: np.sum([x, y, 3]),
        lambda x, y: np.sum([x > 2, y > 2]),
        lambda x, y: np.sum([[x, 1], [y, 2]], axis=0)[0],
        lambda x, y: np.dot(TAPS, [x, y, x]),
        lambda x, y: np.dot([int(x) & 15, int(y) & 15], [2, 1]),
        lambda x, y: TAPS @ np.array([x, y, 1]),
        lambda x, y: (np.array([x, y, x]) * TAPS).sum(),
        lambda x, y: (TAPS * x + 1)[2],
        lambda x, y: np.where(x > y, x, y) + 0,
        lambda x, y: np.where([x > 1, y > 1], [x, y], 7)[1],
        lambda x, y: np.where(np.array([x, y]) > 3, 1, 2).sum(),
        lambda x, y: np.clip(x, 2, 6),
        lambda x, y: np.clip([x, y], a_min=None, a_max=5)[1],
        lambda x, y: np.roll([x, y, 2], 1)[1],
        lambda x, y: np.flip([x, y, 2])[1],
        lambda x, y: np.cumsum([x, y, 2])[1],
        lambda x, y: np.maximum([x, 2], [y, y])[1] + np.minimum(x, y),
        lambda x, y: np.max([x, y, 4]) + np.argmax([x, y, 4]),
        lambda x, y: np.convolve([x, y], [1, 2])[1],
        lambda x, y: np.sort([x, y, 4])[1],
        lambda x, y: np.count_nonzero([x, y]),
        lambda x, y: np.add.reduce(TAPS) + np.bitwise_xor(x, y),
    ],
)
def test_it_is_modelled(function):
    agrees(function)


def test_registers_shift_by_roll():
    @agrees
    class Design:
        def __init__(self, reg):
            self.taps = [reg(), reg(), reg()]

        def __call__(self, a, x):
            if a:
                self.taps = np.roll(self.taps, 1)
                self.taps[0] = x
            return np.dot(self.taps, TAPS)


def test_wiring_code_takes_a_vector_as_one_element():
    class Design(m.Circuit):
        io = m.IO(x=m.In(Byte), y=m.In(Byte), O=m.Out(Byte))
        io.O @= np.sum([io.x, io.y])

    assert simulate(Design)(x=100, y=20) == 120


@program(refused(m.ControlFlowError, "numpy", "cannot take signals"))
def test_the_rest_is_refused(x, y):
    return np.median([x, y])  # here


@program(refused(m.ControlFlowError, "array", "cannot be merged"))
def test_a_function_cannot_write_an_older_array_under_a_signal(a):
    table = np.zeros(2, int)
    if a:
        np.add(table, 1, table)  # here
    return int(table[0])


SMALL = np.array([1, 2, 3, 9], np.uint8)
RECORDS = SMALL.view(np.recarray)
POLYNOMIAL = np.poly1d([1, 2, 3])


@like_python
def test_an_overflow_is_raised_in_just_the_cycles_that_have_it(i):
    try:
        return int((SMALL + (int(i) - 2))[0])
    except OverflowError:
        return 99


@like_python
def test_a_row_is_in_an_array_as_numpy_judges_it(i):
    return int([int(i), 7] in np.array([[1, 2], [3, 4]]))


@like_python
def test_a_polynomial_of_a_narrow_signal_is_a_table(i):
    return int(POLYNOMIAL(int(i))) + int(np.sum(SMALL[int(i)]))


@program(refused(m.RangeError, "would wrap"))
def test_a_power_of_a_numpy_integer_may_not_wrap(i):
    return 2 ** SMALL[int(i)] > 255  # here


@program(refused(m.KindError, "each item"))
def test_a_numpy_integer_is_not_compared_with_a_list(i):
    return np.sum(SMALL[int(i)] == [1, 2])  # here


@program(refused(m.KindError, "NumPy's numbers"))
def test_a_numpy_bool_is_not_tested_by_identity(i):
    return (SMALL[int(i)] > 2) is True  # here


@program(refused(m.KindError, "operators of its own"))
def test_a_subclass_of_array_takes_no_signals(i):
    return (RECORDS * [int(i)])[0]  # here
