"""Waveforms as text, SVG and VCD, and the history from which they are made."""

import random
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from vcd.reader import TokenKind, tokenize

from hwdsl import ir
from hwdsl.interp import TwoState
from hwdsl.ir.errors import UnsupportedError
from hwdsl.sim import SimulationFailure, Simulator
from tests.support.machines import AWKWARD_TEXT, machine
from tests.support.modules import Sketch

REMEMBERING = {"replayed": {"backend": "jit"}, "sampled": {"semantics": TwoState}}


def delay_line(name="x"):
    s = Sketch()
    return s.done(O=s.delay("r", s.port(name, 8), enable=s.port("en")))


def read_vcd(path):
    """The changes of each variable, by its dotted name, as pairs of nanoseconds and value."""
    scope, by_code, changes, time = [], {}, {}, 0
    with open(path, "rb") as file:
        for token in tokenize(file):
            if token.kind is TokenKind.SCOPE:
                scope.append(token.scope.ident)
            elif token.kind is TokenKind.UPSCOPE:
                scope.pop()
            elif token.kind is TokenKind.VAR:
                name = ".".join([*scope, token.var.reference])
                by_code[token.var.id_code] = changes[name] = {}
            elif token.kind is TokenKind.CHANGE_TIME:
                time = token.time_change / 1000
            elif token.kind.name.startswith("CHANGE_"):
                by_code[token.data.id_code][time] = token.data.value
    return {name: list(values.items()) for name, values in changes.items()}


@pytest.mark.parametrize("options", REMEMBERING.values(), ids=REMEMBERING)
def test_a_failed_expect_shows_the_cycle_the_line_both_values_and_a_waveform(options):
    sim = Simulator(delay_line(), **options)
    sim.run(x=[7, 7, 200], en=[1, 0, 1])
    with pytest.raises(AssertionError) as caught:
        sim.expect(O=7)
    assert str(caught.value).splitlines() == [
        "in cycle 3, O is 200, expected 7",
        f"  {caught.value.where[0]}   sim.expect(O=7)",
        "",
        "  cycle   0    1    2    3",
        "  O      |0   |7        |200",
        "  x      |7        |200",
        "  en     ‾‾‾‾‾\\____/‾‾‾‾‾‾‾‾‾",
    ]


def test_a_failed_assertion_shows_the_values_that_it_read():
    sim = Simulator(machine())
    sim.poke(CE=1, limit=9)
    with pytest.raises(SimulationFailure, match="where counter = 9, limit = 9\n"):
        sim.step(10)


def test_a_failed_expect_names_fields_and_members():
    sim = Simulator(machine())
    with pytest.raises(SimulationFailure, match=r"RED, expected AMBER; row\[1\] is 0, expected -2"):
        sim.expect(shown=2, row=[0, -2, 0])


@pytest.mark.parametrize("options", REMEMBERING.values(), ids=REMEMBERING)
def test_history_is_right_after_any_mix_of_calls(options):
    rng, sim, given = random.Random(0), Simulator(delay_line(), history=12, **options), []
    sim.poke(en=1)
    while len(given) < 8_000:
        x, count = rng.randrange(256), rng.choice([0, 1, 1, 1, 3, 20])
        way = rng.randrange(4)
        if way == 0:
            given += [x for _ in range(count) if sim(x=x) >= 0]
        elif way == 1:
            rows = np.array([rng.randrange(256) for _ in range(count)], np.uint64)
            sim.run(x=rows)
            given += rows.tolist()
            rows[:] = 0  # the user's array is theirs to reuse
        else:
            sim.poke(x=x)
            given += [x] * count
            sim.step(count) if way == 2 or not count else sim.run_benches(sim.edge(cycles=count))
        if rng.random() < 0.1:
            waveform = sim.waveform()
            assert waveform.cycles == range(len(given))[-12:]
            assert (waveform["x"], waveform["O"]) == (given[-12:], [0, *given][-13:-1])


def test_a_replay_leaves_no_mark(capsys):
    sim = Simulator(machine())
    sim.poke(CE=1, say=1)
    sim.step(2)
    sim.load("store.small", [4])
    sim.step()
    sim.poke(at=1)
    assert sim.waveform("store.doubled")["store.doubled"] == [20, 20, 8]
    sim.expect(count=8, byte=20)
    assert len(capsys.readouterr().out.splitlines()) == 3


def test_a_failure_after_millions_of_cycles_has_its_waveform():
    sim = Simulator(machine())
    sim.step(3_000_000)
    with pytest.raises(SimulationFailure) as caught:
        sim.expect(ticks=0)
    assert caught.value.waveform["ticks"] == list(range(2_999_993, 3_000_001))


@pytest.mark.parametrize("options", REMEMBERING.values(), ids=REMEMBERING)
def test_history_starts_again_at_a_restore(options):
    sim = Simulator(delay_line(), **options)
    sim(x=1)
    saved = sim.snapshot()
    sim(x=2)
    sim.restore(saved)
    sim(x=3)
    assert (sim.waveform().cycles, sim.waveform()["x"]) == (range(1, 2), [3])


def test_an_engine_that_cannot_replay_still_takes_long_strides(monkeypatch):
    monkeypatch.setattr("hwdsl.sim.timeline.LARGEST_STATE_BYTES", 0)
    sim = Simulator(machine(), history=4)
    sim.step(5_000_000)
    assert sim.waveform()["ticks"] == list(range(4_999_996, 5_000_000))
    sim.poke(CE=1)
    sim.run_until("done")
    sim()
    assert (sim.waveform().cycles, sim.waveform()["count"]) == (range(5_000_195, 5_000_196), [200])


def test_without_replay_only_ports_are_remembered():
    sim = Simulator(delay_line(), semantics=TwoState)
    sim.step()
    with pytest.raises(UnsupportedError, match="and not r"):
        sim.waveform("r")
    with pytest.raises(SimulationFailure, match="r is 0, expected 1"):
        sim.expect(r=1)


def test_svg_holds_names_as_text():
    name = "<a>&\x00"
    sim = Simulator(delay_line(name), "interp")
    sim.run(**{name: [5, 5, 6]})
    root = ElementTree.fromstring(sim.waveform(name)._repr_svg_())
    texts = [each.text for each in root.iter("{http://www.w3.org/2000/svg}text")]
    assert texts == ["cycle", "0", "1", "2", "<a>&\\x00", "5", "6"]


def test_a_trace_has_scopes_and_enum_names_and_is_readable_before_it_is_closed(tmp_path):
    path = tmp_path / "new folder" / "run.vcd"
    sim = Simulator(machine(), trace=path)
    sim(light="GREEN", at=1)
    sim(light="AMBER", row=[0, -1, 0])
    changes = read_vcd(path)
    assert changes["Machine.CLK"] == [(0, "0"), (5, "1"), (10, "0"), (15, "1"), (20, "0")]
    assert changes["Machine.lamp"] == [(0, "RED"), (5, "GREEN"), (15, "AMBER")]
    assert changes["Machine.store.held"] == [(0, 0), (5, 20)]
    assert changes["Machine.row_1"] == [(0, 0), (10, 255)]


def test_a_trace_shows_pokes_between_steps_and_clocks_with_periods(tmp_path):
    with Simulator(delay_line(), trace=tmp_path / "run.vcd") as sim:
        saved = sim.snapshot()
        sim.poke(x=1)
        sim.poke(x=2)
        sim.run_benches(sim.edge(), periods={"CLK": 4})
        sim.restore(saved)
    changes = read_vcd(tmp_path / "run.vcd")
    assert changes["Top.x"] == [(0, 1), (1, 2), (15, 0)]
    assert changes["Top.CLK"] == [(0, "0"), (3, "1"), (5, "0")]


def test_odd_names_stay_one_word_in_a_trace(tmp_path):
    module = delay_line(f"$end {AWKWARD_TEXT}\n")
    signals = {"O": ir.Signal(ir.Scalar(8), (module.outputs["O"],))}
    Simulator(replace(module, name="a b", signals=signals), trace=tmp_path / "run.vcd").close()
    assert len(read_vcd(tmp_path / "run.vcd")) == 5
