"""Code is made on demand, shared, and improved as it runs."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from hwdsl.sim.engines import loader
from hwdsl.sim.engines.native.device import native_engine
from hwdsl.targets.lowering import plans
from hwdsl.targets.lowering.plans import step_entry
from tests.support.native import counter, take_steps
from tests.support.netlists import NARROW, random_module


def test_simulators_of_one_module_share_code_that_goes_when_it_does():
    module = counter()
    first, second = native_engine(module), native_engine(module)
    assert first.device.program is second.device.program
    take_steps(first, 3)
    assert (first.peek(["O"]), second.peek(["O"])) == ([3], [0])
    library = weakref.ref(first.device.program.entry(plans.OUTPUTS).library)
    del module, first, second
    gc.collect()
    assert library() is None


def test_a_long_run_changes_code_and_keeps_its_state():
    module = random_module(1, ops=30, widths=NARROW)
    long, short = native_engine(module), native_engine(replace(module))
    name = step_entry(long.layout, long.layout.clocks)
    short.device.program.warm_steps = 10**9
    first = [each.device.program.entry(name) for each in (long, short)]
    for each in (long, short):
        take_steps(each, 1_000_000)
    assert [
        long.device.program.entry(name) is first[0],
        short.device.program.entry(name) is first[1],
    ] == [0, 1]
    assert long.snapshot() == short.snapshot()


def test_a_clock_that_is_poked_by_hand_gets_optimised_code_too():
    engine = native_engine(counter())
    engine.device.program.warm_steps, engine.device.program.warm_work = 100, 0
    first = engine.device.program.entry(plans.POKE)
    for level in [1, 0] * 100:
        engine.poke({"CLK": level})
    assert engine.device.program.entry(plans.POKE) is not first
    assert engine.peek(["O"]) == [100]


def test_threads_that_compile_shared_code_at_once_both_get_the_copy_that_is_kept(monkeypatch):
    both, compile_for_host = threading.Barrier(2), loader.compile_for_host

    def together(text, level):
        both.wait()
        return compile_for_host(text, level)

    monkeypatch.setattr(loader, "compile_for_host", together)
    text = "define void @nothing() { ret void }"
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(loader.resident, [text, text])
    assert first is second is loader.resident(text)
