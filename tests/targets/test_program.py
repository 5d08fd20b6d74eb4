"""Code is made on demand, shared, improved as it runs, and can be stored apart from the IR."""

import gc
import json
import weakref
from dataclasses import replace

import pytest

from hwdsl.ir import Module
from hwdsl.passes import for_simulation
from hwdsl.sim.native import NativeEngine
from hwdsl.targets import lowering
from hwdsl.targets.lowering import Design, Layout, OptimizingLowering, plan, step_entry
from hwdsl.targets.machine_code import compile_for_host
from hwdsl.targets.program import StoredProgram, symbol
from tests.support.lockstep import assert_in_lockstep
from tests.support.machines import machine
from tests.support.native import take_steps
from tests.support.netlists import NARROW, everything, random_module


@pytest.mark.parametrize("with_step", [True, False])
def test_an_object_and_its_layout_are_enough_to_run(with_step):
    module = everything(3, widths=(1, 8, 70), depth=0, assertions=1, displays=1)
    design = Design(for_simulation(module))
    code, steps = OptimizingLowering(design), step_entry(design.layout, design.layout.clocks)
    for name in [*lowering.FIXED_ENTRIES, *[steps] * with_step]:
        code.add_entry(symbol(name), plan(design, name))
    layout = Layout.from_plain(json.loads(json.dumps(design.layout.to_plain())))
    assert layout == design.layout

    stored = StoredProgram(layout, compile_for_host(code.text(), 0), code.scratch_size)
    engine = NativeEngine(Module(module.name, module.ports), stored)
    engine.module = module  # for the walker
    assert_in_lockstep(engine, seed=0)


def test_simulators_of_one_module_share_code_that_goes_when_it_does():
    module = replace(machine())
    first, second = NativeEngine(module), NativeEngine(module)
    assert first.program is second.program
    first.poke({"CE": 1})
    take_steps(first, 3)
    assert (first.peek(["count"]), second.peek(["count"])) != ([0], [0])
    assert second.peek(["count"]) == NativeEngine(module).peek(["count"])
    library = weakref.ref(first.program.entry(lowering.OUTPUTS).library)
    del module, first, second
    gc.collect()
    assert library() is None


def test_a_long_run_changes_code_and_keeps_its_state():
    module = random_module(1, ops=30, widths=NARROW)
    long, short = NativeEngine(module), NativeEngine(replace(module))
    name = step_entry(long.layout, long.layout.clocks)
    short.program.warm_steps = 10**9
    first = [each.program.entry(name) for each in (long, short)]
    for each in (long, short):
        take_steps(each, 1_000_000)
    assert [long.program.entry(name) is first[0], short.program.entry(name) is first[1]] == [0, 1]
    assert long.snapshot() == short.snapshot()
