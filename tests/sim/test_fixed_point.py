"""Fixed-point numbers going into and out of simulators, waveforms and checks."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from vcd.reader import TokenKind, tokenize

import hwdsl as m
from hwdsl.sim import XValue
from hwdsl.targets import Binary
from tests.support.language import interpreted, wired
from tests.support.tools import need
from tests.support.vendor_rules import push_pop

Q = m.SFixed[4, 4]


def through(T):
    return wired(lambda x: {"y": x}, x=T)


@pytest.mark.parametrize(
    "three", [3, 3.0, Fraction(3), Decimal(3), np.int8(3), np.float16(3), Q(3), m.UInt[2](3)]
)
def test_any_exact_number_goes_in_and_a_fraction_comes_out(three):
    sim = interpreted(through(Q))
    assert repr(sim(three)) == "Fraction(3, 1)"
    sim.poke(x=-1)
    sim.poke(x=three)
    assert repr(sim.peek("y")) == "Fraction(3, 1)"
    assert sim.run(x=[three, -0.5])["y"].tolist() == [3, -0.5]


@pytest.mark.parametrize("dtype", ["i1", "u8", "f2", "f4", "f8", np.longdouble, object])
def test_an_array_of_any_dtype_is_stimulus(dtype):
    rows = m.Simulator(through(Q), lanes=2).run(x=np.array([[0, 7], [3, 1]], dtype))["y"]
    assert rows.tolist() == [[0, 7], [3, 1]] and type(rows[0, 0]) is Fraction


@pytest.mark.parametrize("T", [m.UFixed[62, 2], m.SFixed[63, 1], m.SFixed[70, 70]])
def test_wide_numbers_lose_no_bit(T):
    sim = m.Simulator(through(T))
    assert sim.run(x=np.array([2**60 + 1, 1]))["y"].tolist() == [2**60 + 1, 1]
    assert sim.run(x=np.array([0.5, 1]))["y"].tolist() == [0.5, 1]
    assert sim.run(x=[T.min, T.max])["y"].tolist() == [T.min, T.max]


@pytest.mark.parametrize(
    ("number", "kind", "message"),
    [
        (0.1, m.RangeError, r"(?s)0.1 does not fit x, a SFixed\[4, 4\].*round\(x \* 2\*\*4\)"),
        (8, m.RangeError, "from -8 to 7.9375"),
        (-8.0625, m.RangeError, "from -8 to 7.9375"),
        (math.nan, m.KindError, "finite number"),
        (math.inf, m.KindError, "finite number"),
        ("1", m.KindError, "finite number"),
    ],
)
def test_a_number_that_the_type_does_not_hold_is_refused(number, kind, message):
    sim = interpreted(through(Q))
    for give in (sim, lambda x: sim.poke(x=x), lambda x: sim.run(x=np.array([x]))):
        with pytest.raises(kind, match=message):
            give(number)
    assert sim.cycle == 0


def test_a_fixed_point_constant_is_not_taken_for_an_int():
    with pytest.raises(m.KindError):
        interpreted(through(m.SInt[8]))(Q(0.5))


def test_waveforms_and_failures_show_numbers():
    sim = interpreted(through(Q))
    sim.run(x=[-0.0625, 2, 1.5])
    assert str(sim.waveform("y")).splitlines()[1].split() == ["y", "|-0.0625", "|2", "|1.5"]
    with pytest.raises(m.SimulationFailure, match=r"y is 1\.5, expected -0\.25"):
        sim.expect(y=-0.25)


@pytest.mark.parametrize(
    ("T", "kind", "expected"),
    [(Q, TokenKind.CHANGE_REAL, -1.25), (m.SFixed[40, 40], TokenKind.CHANGE_STRING, "-1.25")],
)
def test_a_trace_has_numbers(tmp_path, T, kind, expected):
    with interpreted(through(T), trace=tmp_path / "run.vcd") as sim:
        sim.run(x=[1, -1.25])
    with open(tmp_path / "run.vcd", "rb") as file:
        changes = [token.data.value for token in tokenize(file) if token.kind is kind]
    assert changes[-2:] == [expected, expected]


def test_an_unknown_number_is_an_x_and_in_a_trace_nan(tmp_path):
    need("iverilog", "vvp")
    (source,) = m.define_from_verilog("module u(output [7:0] o); assign o = 8'bx; endmodule")
    design = wired(lambda x: {"y": m.from_bits(Q, source().o)}, x=Q)
    with m.Simulator(design, "icarus", trace=tmp_path / "run.vcd") as sim:
        assert type(sim(0)) is type(sim.run(x=[1])["y"][0]) is XValue
    assert "rnan " in (tmp_path / "run.vcd").read_text()


def test_a_fifo_of_fixed_point_can_be_swapped_for_verilog():
    class Buffer(m.Generator2):
        def __init__(self):
            self.queue = m.FIFO(Q, 4)()

        def __call__(self, x: Q, read: m.Bit) -> Q:
            if read:
                return self.queue.pop()
            self.queue.push(x)
            return 0

    for design in (Buffer(), m.externalize.apply(Buffer(), [push_pop()])):
        sim = interpreted(design)
        assert [sim(-1.5, 0), sim(0.25, 0), sim(0, 1), sim(0, 1)] == [0, 0, -1.5, 0.25]


def halving(rounding, T=Q):
    return wired(lambda x: {"y": (x >> 1).to(T, rounding=rounding)}, x=Q)


def test_compare_works_in_numbers():
    found = m.verify.compare(halving("floor"), lambda x: x / 2, tolerance={"y": Q.step / 2})
    assert found and found.largest_errors == {"y": Fraction(1, 32)}
    found = m.verify.compare(halving("floor"), lambda x: float(x) / 2, {"x": [1, -0.0625]})
    assert (found.cycle, found.values) == (1, (-0.0625, -0.03125))
    assert found.inputs == {"x": [1, -0.0625]}


def test_a_proof_works_in_numbers():
    pytest.importorskip("bitwuzla")
    verdict = m.verify.equivalent(halving("floor"), halving("zero"))
    assert not verdict
    x = verdict.counterexample.inputs[0]["x"]
    assert x < 0 and x.denominator == 16


def test_equal_bits_in_different_formats_are_not_called_equal():
    moved = wired(lambda x: {"y": x >> 1}, x=Q)
    with pytest.raises(m.WidthError, match="equal bits are different numbers"):
        m.verify.compare(through(Q), moved)


@pytest.mark.parametrize(
    ("T", "value", "version"), [(m.SInt[8], -3, 1), (Q, -1.5, 2), (m.Array[1, Q], [0.25], 2)]
)
def test_a_binary_is_stored_in_the_oldest_format_that_holds_it(tmp_path, T, value, version):
    m.to_binary(through(T)).save(tmp_path / "a.hwbin")
    assert (tmp_path / "a.hwbin").read_bytes()[8] == version
    assert m.Simulator(Binary.load(tmp_path / "a.hwbin"))(value) == value
