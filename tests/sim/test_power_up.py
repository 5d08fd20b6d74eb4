"""`power_up=False`, in simulators and in proofs."""

import pytest

import hwdsl as m
from tests.support.tools import need

Word = m.UInt[32]


class Part(m.Generator2):
    def __init__(self, reset_type):
        self.count = m.Register(Word, reset_type=reset_type)()

    def __call__(self, en: m.Bit) -> Word:
        if en:
            self.count += 1
        return self.count.prev()


class Design(m.Generator2, output_port_names=["a", "b", "known", "ram", "rom"]):
    def __init__(self):
        self.one, self.other, self.third = Part(None)(), Part(None)(), Part(m.AsyncReset)()
        self.words = m.Memory(4, m.UInt[80])()
        self.table = m.Memory(4, Word, read_only=True, init=[7])()

    def __call__(self, en: m.Bit) -> tuple[Word, Word, Word, m.UInt[80], Word]:
        if en:
            self.words[1] = 0
        return self.one(en), self.other(en), self.third(en), self.words[0], self.table[0]


@pytest.mark.parametrize("backend", ["jit", "interp", "icarus"])
def test_state_starts_random_and_then_behaves(backend):
    if backend == "icarus":
        need("iverilog")
    with m.Simulator(Design(), backend, power_up=False) as sim:
        a, b, known, ram, rom = first = sim(0)
        assert len({0, a, b, known, ram}) == 5
        assert (rom, sim.peek("one.count")) == (7, a)
        sim.reset()
        assert [sim(1), sim(1)] == [(a, b, 0, ram, 7), (a + 1, b + 1, 1, ram, 7)]
    assert m.Simulator(Design(), "interp", power_up=False)(0) == first
    assert m.Simulator(Design(), "interp", power_up=False, seed=1)(0)[0] != a


def test_each_lane_starts_from_other_state():
    sim = m.Simulator(Design(), lanes=5, power_up=False)
    assert [len(set(sim.peek(name).tolist())) for name in ("a", "known", "ram", "rom")] == [
        5,
        5,
        5,
        1,
    ]


def test_a_monitor_raises_no_false_alarm():
    m.Simulator(m.lib.PulseSynchronizer(), "interp", power_up=False).step(4)
    sim = m.Simulator(m.AsyncFIFO(Word, 16), "interp", power_up=False)
    sim.reset()
    rows = sim.run(I=range(8), wr_en=1, rd_en=1)
    assert rows["O"][rows["empty"] == 0].tolist() == [0, 1, 2, 3, 4]


def test_a_binary_is_refused():
    with pytest.raises(m.UnsupportedError, match="built in"):
        m.Simulator(m.to_binary(Part(None)), power_up=False)


class Ring(m.Generator2):
    def __init__(self, is_reset):
        self.io = m.IO(O=m.Out(m.UInt[4])) + m.ClockIO(has_reset=True)
        self.value = m.Register(m.UInt[4], reset_type=m.Reset if is_reset else None)()

    def __call__(self):
        assert not self.value[0]
        self.value += 2
        return self.value.prev()


@pytest.mark.parametrize(("is_reset", "status"), [(True, "proved"), (False, "different")])
def test_a_proof_starts_from_any_state_and_then_resets(is_reset, status):
    assert m.verify.prove(Ring(is_reset)).status == "proved"
    assert m.verify.prove(Ring(is_reset), power_up=False).status == status


def test_equivalence_sees_a_missing_reset():
    class Still(m.Generator2):
        def __init__(self, reset_type):
            self.io = m.IO(en=m.In(m.Bit), O=m.Out(Word)) + m.ClockIO(has_reset=True)
            self.io.O @= Part(reset_type)(name="part")(self.io.en & ~m.Bit(self.io.RESET))

    pair, running = (Still(m.Reset), Still(None)), {"assume": lambda RESET: ~m.Bit(RESET)}
    assert m.verify.equivalent(*pair, **running).status == "proved"
    assert m.verify.equivalent(*pair, **running, power_up=False).status == "different"
    assert m.verify.equivalent(Design(), Design(), power_up=False).status == "proved"
