"""`braid` and the functions that regroup ports, against plain Python."""

import itertools

import pytest

import hwdsl as m

Nibble = m.UInt[4]


class Step(m.Circuit):
    """Not commutative, so a chain that runs the wrong way shows."""

    io = m.IO(x=m.In(Nibble), I=m.In(Nibble), O=m.Out(Nibble))
    io.O @= io.I * 3 + io.x


class Swap(m.Circuit):
    io = m.IO(I=m.In(m.Bits[2]), O=m.Out(m.Bits[2]))
    io.O @= io.I[::-1]


class Pair(m.Circuit):
    io = m.IO(I0=m.In(m.Bit), S=m.In(m.Bit), I1=m.In(m.Bit), O=m.Out(m.Bit))
    io.O @= io.S.ite(io.I1, io.I0)


def built(wiring, Result, **inputs):
    class Top(m.Circuit):
        io = m.IO(**{name: m.In(T) for name, T in inputs.items()}, O=m.Out(Result))
        io.O @= wiring(io)

    return m.Simulator(Top)


def running(xs, start):
    return list(itertools.accumulate(xs, lambda total, x: (total * 3 + x) % 16, initial=start))[1:]


XS = [1, 7, 12]
Three = m.Array[3, Nibble]


@pytest.mark.parametrize(
    ("keyword", "Result", "expected"),
    [
        ("foldargs", Nibble, running(XS, 5)[-1]),
        ("rfoldargs", Nibble, running(XS[::-1], 5)[-1]),
        ("scanargs", Three, running(XS, 5)),
        ("rscanargs", Three, running(XS[::-1], 5)[::-1]),
    ],
)
def test_chains(keyword, Result, expected):
    def wiring(io):
        return m.braid(m.map_(Step, 3), **{keyword: {"I": "O"}})(io.xs, io.start)

    assert built(wiring, Result, xs=Three, start=Nibble)(xs=XS, start=5) == expected


def test_a_forked_input_is_shared():
    sim = built(lambda io: m.fold(m.map_(Step, 3), forkargs=["x"])(io.x, 5), Nibble, x=Nibble)
    assert sim(x=7) == running([7, 7, 7], 5)[-1]


@pytest.mark.parametrize("forkargs", [[], ["CLK"]])
def test_scan_takes_a_generator_and_the_clock_around_it(forkargs):
    def wiring(io):
        return m.scan((m.Register(Nibble)() for _ in range(3)), forkargs=forkargs)(io.x)

    sim = built(wiring, Three, x=Nibble, CLK=m.Clock)
    assert [sim(x=x) for x in (1, 2, 3, 4)][-1] == [3, 2, 1]


def test_a_groups_clock_can_be_wired():
    def wiring(io):
        return m.fold(m.map_(m.Register(Nibble), 2))(io.x, CLK=m.ClockGate()()(E=io.en))

    sim = built(wiring, Nibble, x=Nibble, en=m.Bit, CLK=m.Clock)
    assert [sim(x=x, en=en) for x, en in [(1, 1), (2, 0), (3, 0), (4, 1), (5, 0)]] == [0] * 4 + [1]


def test_compose_runs_from_the_last_to_the_first():
    @m.combinational2
    def double(I: Nibble) -> Nibble:
        return I * 2

    @m.combinational2
    def successor(I: Nibble) -> Nibble:
        return I + 1

    def wiring(io):
        return m.compose(double.circuit_definition(), successor.circuit_definition())(io.x)

    assert built(wiring, Nibble, x=Nibble)(x=3) == 8


def test_flat_joins_the_rows():
    sim = built(lambda io: m.flat(m.join(Swap(), Swap()))(io.x), m.Bits[4], x=m.Bits[4])
    assert [sim(x=x) for x in range(16)] == [(x & 5) << 1 | (x & 10) >> 1 for x in range(16)]


def test_uncurry_gathers_inputs_and_curry_splits_one():
    sim = built(lambda io: m.uncurry(Pair())(io.x, io.s), m.Bit, x=m.Bits[2], s=m.Bit)
    for x, s in itertools.product(range(4), range(2)):
        assert sim(x=x, s=s) == x >> s & 1
    assert built(lambda io: m.curry(Swap())(io.a, I1=0), m.Bits[2], a=m.Bit)(a=1) == 0b10


@pytest.mark.parametrize(
    ("wiring", "message"),
    [
        (lambda: m.braid([Step()], forkargs=["y"]), "no input 'y' to fork"),
        (lambda: m.braid([Step()], foldargs={"I": "Q"}), "no output 'Q' to chain"),
        (lambda: m.braid([Step(), Swap()]), "same ports"),
        (lambda: m.compose(Step(), Swap()), r"outputs \(O\) do not pair off"),
        (lambda: m.uncurry(Step(), "q"), "no inputs to join"),
        (lambda: m.curry(Pair(), "S"), "an array or a vector"),
        (lambda: m.compose(Swap, Swap), "expected an instance"),
    ],
)
def test_mistakes(wiring, message):
    with pytest.raises(m.HardwareError, match=message):
        built(lambda io: wiring(), m.Bit)
