"""Icarus and Verilator behind the engine interface, against the interpreter."""

import gc
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from hwdsl import ir
from hwdsl.interp import TwoState, Walker
from hwdsl.interp.events import Failure, OscillationError, Printed
from hwdsl.ir import Direction, Op, Port, Scalar
from hwdsl.ir.clocking import initial_inputs
from hwdsl.ir.errors import ToolError, UnsupportedError
from hwdsl.ir.ops import ARITHMETIC, COMPARISONS, SHIFTS
from hwdsl.sim.engines.external import cache, programs
from hwdsl.sim.engines.external.icarus import IcarusEngine
from hwdsl.sim.engines.external.verilator import VerilatorEngine
from tests.emit.designs import half_signed, side_by_side
from tests.support.modules import Sketch, evaluate
from tests.support.netlists import clocks_of, everything, random_stimulus
from tests.support.tools import need

CLK = ("CLK",)


@pytest.fixture(params=["iverilog", "verilator"])
def start(request):
    need(request.param)
    kind = IcarusEngine if request.param == "iverilog" else VerilatorEngine
    return lambda module: closing(kind(module))


def test_random_designs_agree_in_every_signal_and_event(start):
    parts = [everything(seed, assertions=2, displays=2, races=seed == 2) for seed in (1, 2)]
    design = side_by_side([half_signed(parts[0], 0), parts[1]])
    with start(design) as engine:
        flat = engine.flat
        walker = Walker(flat, TwoState(), initial_inputs(design))
        for cycle, row in enumerate(random_stimulus(design, 0, 60)):
            if cycle == 10:
                saved = engine.snapshot(), walker.snapshot()
            if cycle == 30:
                engine.restore(saved[0])
                walker.restore(saved[1])
            expected = [list(map(walker.value, each.nodes)) for each in flat.signals.values()]
            assert engine.probe(list(flat.signals)) == expected, cycle
            for each in (engine, walker):
                each.poke(row)
            assert engine.peek(list(flat.outputs)) == list(map(walker.value, flat.outputs.values()))
            clocks = clocks_of(design)[: 1 + cycle % 2]
            engine.step(clocks, 1)
            walker.step(clocks)
        assert {type(event) for event in walker.events} == {Failure, Printed}
        assert engine.events == walker.events


def test_ops_at_the_widths_where_simulators_go_wrong(start):
    build, outputs = Sketch(), {}
    for width in (32, 64, 65, 1100):
        a, b = build.port(f"a{width}", width), build.port(f"b{width}", width)
        for op in sorted(ARITHMETIC | SHIFTS | COMPARISONS, key=str):
            outputs[f"{op.name}{width}"] = build.binary(op, a, b)
        outputs[f"far{width}"] = build.binary(Op.SHL, a, build.port("b65", 65))
    design = build.done(**outputs)
    rows = random_stimulus(design, 0, 60)
    for divisor in (-1, 0, 1, 64):  # of the least signed number
        values = {
            "a": lambda width: 1 << (width - 1),
            "b": lambda width, d=divisor: d % (1 << width),
        }
        rows.append({name: values[name[0]](int(name[1:])) for name in rows[0]})
    with start(design) as engine:
        for row in rows:
            engine.poke(row)
            assert dict(zip(outputs, engine.peek(list(outputs)), strict=True)) == evaluate(
                design, **row
            )


def counter():
    """Counts by `a`, and may not reach 1000. Its state also addresses a memory."""
    build = Sketch()
    count, array = build.source(Op.STATE, 32), build.source(Op.ARRAY, 70, 3000)
    build.register("count", count, build.binary(Op.ADD, count, build.port("a", 32)))
    allowed = build.not_(build.binary(Op.EQ, count, build.const(32, 1000)))
    build.cells += [
        ir.Memory("mem", Scalar(70), array),
        ir.Assertion(allowed, "1000", build.port("CLK")),
    ]
    return build.done(o=count, word=build.read(array, count), big=build.slice(count, 8, 1))


def test_batches_stop_at_a_failure_or_a_watched_output(start):
    with start(counter()) as engine:
        words = np.array([3**40 + n for n in range(2990)], dtype=object)
        engine.load("mem", 5, words)
        assert engine.dump("mem", 4, 2992) == [0, *words, 0]
        engine.poke({"a": 1})
        assert engine.run_until("big", CLK, 5000) == 256
        assert engine.peek(["o", "word"]) == [256, 3**40 + 251]
        assert engine.step(CLK, 5000) == 1001 - 256
        assert engine.events == [Failure("1000")]
        seen = np.zeros(4, np.uint64)
        assert (
            engine.run({"a": np.array([2**32 - 1, 7, 8, 9], np.uint64)}, {"o": seen}, CLK, 4) == 2
        )
        assert list(seen) == [1001, 1000, 0, 0]
        assert engine.peek(["a", "o"]) == [7, 1007]


def test_power_up_has_no_edges_but_obeys_an_asynchronous_reset(start):
    build = Sketch()
    one, clock = build.const(4, 1), build.port("CLK")
    high = build.delay("high", build.const(1, 1), init=1)
    held = build.delay("held", one, reset=high, async_reset=True)
    build.cells[-1] = replace(build.cells[-1], reset_value=build.const(4, 9))
    falling, derived = build.delay("f", one, build.not_(clock)), build.delay("d", one, high)
    with start(build.done(held=held, falling=falling, derived=derived)) as engine:
        assert engine.peek(["held", "falling", "derived"]) == [9, 0, 0]
        engine.step(CLK, 1)
        assert engine.peek(["held", "falling", "derived"]) == [9, 1, 0]


def test_an_oscillation_is_an_error_and_not_a_hang(start):
    build = Sketch()
    a, b = build.source(Op.STATE, 1), build.source(Op.STATE, 1)
    tick = build.binary(Op.XOR, build.binary(Op.XOR, a, b), build.port("go"))
    build.register("a", a, build.not_(a), tick)
    build.register("b", b, build.not_(b), build.not_(tick))
    with start(build.done(o=a)) as engine, pytest.raises(OscillationError):
        engine.poke({"go": 1})


def vendor(folder, body):
    """A design around a foreign module that needs an include folder and a define."""
    (folder / "my include").mkdir(exist_ok=True)
    source = folder / "vendor cell.sv"
    source.write_text(
        '`include "step.svh"\nmodule vendor #(parameter W = 1) '
        f"(input logic CLK, inout wire pad, output logic [W-1:0] q);\n{body}\nendmodule\n"
    )
    foreign = ir.Foreign((("W", 8),), (str(source),), (str(folder / "my include"),), (("N", "2"),))
    build = Sketch()
    clock, pad = build.port("CLK"), build.port("pad")
    build.ports["pad"] = Port("pad", Direction.INOUT, Scalar(1))
    ports = (*build.ports.values(), Port("q", Direction.OUTPUT, Scalar(8)))
    q = build.instance("u", ir.Module("vendor", ports, foreign=foreign), CLK=clock, pad=pad)["q"]
    return build.done(q=q, late=build.delay("late", q), pin=pad)


def test_foreign_sources_are_found_and_a_changed_include_is_seen(start, tmp_path):
    body = """initial q = 0;
    always @(posedge CLK) begin
      q <= #1 q + `STEP * `N;
      if (q != 0 && pad) $display("q is %0d", q);
      if (q > 30) $finish;
    end"""
    design = vendor(tmp_path, body)
    for step in (3, 5):
        (tmp_path / "my include" / "step.svh").write_text(f"`define STEP {step}\n")
        with start(design) as engine:
            engine.poke({"pad": 1})
            engine.step(CLK, 2)
            assert engine.peek(["q", "late", "pad"]) == [4 * step, 2 * step, 1]
            assert engine.events == [Printed(f"q is {2 * step}")]
            with pytest.raises(UnsupportedError, match="snapshot of foreign Verilog"):
                engine.snapshot()
            with pytest.raises(ToolError, match=r"has finished(.|\n)*q is"):
                engine.step(CLK, 10)


def test_a_fault_in_a_foreign_source_is_quoted(start, tmp_path):
    design = vendor(tmp_path, "assign = ;")
    (tmp_path / "my include" / "step.svh").touch()
    with pytest.raises(ToolError, match=r"vendor.*:3"):
        start(design)
    (tmp_path / "vendor cell.sv").unlink()
    with pytest.raises(ToolError, match=r"vendor cell\.sv does not exist"):
        start(design)


def test_a_missing_program_says_how_to_install_it(start, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolError, match=r"is not installed: apt-get install (iverilog|verilator)"):
        start(counter())


def test_a_crash_is_an_error(start):
    with start(counter()) as engine:
        engine._process.kill()
        with pytest.raises(ToolError, match="crashed"):
            engine.step(CLK, 1)
        with pytest.raises(ToolError, match="no longer running"):
            engine.peek(["o"])


def test_a_dropped_engine_leaves_no_child(start):
    process = start(counter()).thing._process
    gc.collect()
    assert process.returncode is not None


def test_ctrl_c_ends_a_simulator_that_hangs(tmp_path):
    need("iverilog")
    design = vendor(tmp_path, "always @(posedge CLK) forever q = q + 1;")
    (tmp_path / "my include" / "step.svh").touch()
    engine = IcarusEngine(design)
    interrupt = threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        interrupt.start()
        engine.step(CLK, 1)
    assert engine._process.returncode is not None


def test_verilator_builds_a_design_once(monkeypatch):
    need("verilator")
    VerilatorEngine(counter()).close()
    monkeypatch.setattr(programs, "run", lambda *command: pytest.fail(f"ran {command}"))
    with closing(VerilatorEngine(counter())) as engine:
        assert engine.peek(["o"]) == [0]


DAMAGE = {
    "truncated": lambda file: os.truncate(file, 2),
    "changed": lambda file: file.write_text("worng"),
    "removed": lambda file: file.unlink(),
    "not executable": lambda file: file.chmod(0o644),
    "no folder": lambda file: (file.unlink(), file.parent.rmdir(), file.parent.touch()),
    "no checksum": lambda file: file.parent.with_suffix(".lock").write_bytes(b"\xff"),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_entry_of_the_cache_is_built_again(damage, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    builds = []

    def make(folder):
        builds.append(folder)
        (folder / "model").write_text("right")
        (folder / "model").chmod(0o755)

    damage(cache.cached("models", "key", make) / "model")
    for _ in range(2):
        model = cache.cached("models", "key", make) / "model"
        assert (model.read_text(), os.access(model, os.X_OK), len(builds)) == ("right", True, 2)


def test_the_cache_builds_once_for_all_and_keeps_no_failure(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    builds = []

    def make(folder):
        builds.append(folder)
        (folder / "half").touch()
        if len(builds) == 1:
            raise ToolError("failed")
        threading.Event().wait(0.05)
        (folder / "whole").touch()

    with pytest.raises(ToolError):
        cache.cached("runtime", "key", make)
    assert not list(tmp_path.rglob("half"))
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda _: os.listdir(cache.cached("runtime", "key", make)), range(4))
    assert [sorted(each) for each in found] == [["half", "whole"]] * 4
    assert len(builds) == 2
    for index in range(10):
        cache.cached("runtime", f"key{index}", lambda folder: (folder / "other").touch())
    assert len(list(tmp_path.rglob("other"))) == 4
    assert not list(tmp_path.rglob("whole"))
