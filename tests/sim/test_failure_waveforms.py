"""A failure's waveform ends at the cycle that it names, and shows what led to it."""

import pytest

import hwdsl as m
from tests.support.tools import need

U16 = m.UInt[16]


class Lagging(m.Generator2):
    def __init__(self):
        self.count, self.late, self.idle = (m.Register(U16)() for _ in range(3))
        self.bulk = m.Memory(5000, m.Bit)()  # too much for an outside simulator to replay

    def __call__(self, limit: U16) -> tuple[U16, m.Bit]:
        assert self.late != limit, "reached"
        self.late = self.count
        self.count += 1
        self.idle += 3
        return self.late.prev() * 2, self.bulk[self.idle.prev()[:12]]


WAYS = {
    "jit": {},
    "lanes": {"lanes": 2},
    "semantics": {"semantics": m.interp.Unknowns},
    "icarus": {"backend": "icarus"},
    "verilator": {"backend": "verilator"},
}
RUNS = {
    "step": lambda sim: sim.step(5000),
    "run": lambda sim: sim.run(5000),
    "until": lambda sim: sim.run_until("O1"),
    "bench": lambda sim: sim.run_benches(sim.until("O1")),
}


@pytest.fixture(params=WAYS)
def sim(request):
    if "backend" in WAYS[request.param]:
        need(request.param.replace("icarus", "iverilog"))
    with m.Simulator(Lagging(), **WAYS[request.param]) as sim:
        yield sim


@pytest.mark.parametrize("run", RUNS)
def test_of_an_assertion(sim, run):
    limit = 20 if run == "bench" else 1100
    sim.poke(limit=limit)
    with pytest.raises(m.SimulationFailure, match=f"in cycle {limit + 1}.*reached") as caught:
        RUNS[run](sim)
    waveform, cycles = caught.value.waveform, range(limit - 6, limit + 2)
    assert (waveform.cycles, waveform["count"]) == (cycles, list(cycles))
    assert waveform["O0"] == [2 * (cycle - 1) for cycle in cycles]
    assert f"where late = {limit}, limit = {limit}" in str(caught.value)
    assert "idle" not in [row.name for row in waveform.rows]


def test_of_an_expect_after_a_restore(sim):
    sim.poke(limit=99)
    sim.step(2)
    saved = sim.snapshot()
    sim.step(20)
    sim.restore(saved)
    sim.step(2)
    with pytest.raises(m.SimulationFailure, match="in cycle 4, O0 is 6") as caught:
        sim.expect(O0=0)
    waveform = caught.value.waveform
    assert (waveform.cycles, waveform["late"], waveform["count"]) == (
        range(2, 5),
        [1, 2, 3],
        [2, 3, 4],
    )


def test_the_one_wrong_element_of_many_is_drawn():
    @m.combinational2
    def same(xs: m.Array[50, U16]) -> m.Array[50, U16]:
        return xs

    with pytest.raises(m.SimulationFailure) as caught:
        m.Simulator(same).expect(O=[0] * 49 + [1])
    assert caught.value.waveform.rows[0].name == "O[49]"


def test_an_expect_gives_the_values_that_an_assertion_read():
    @m.combinational2
    def small(x: U16) -> U16:
        assert x < 5
        return x

    sim = m.Simulator(small)
    sim.poke(x=7)
    with pytest.raises(m.SimulationFailure, match="where x = 7"):
        sim.expect(O=7)
