"""Two threads build, write and simulate at once without meeting."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import hwdsl as m
from tests.support.programs import Program


def build_and_run(seed):
    program = Program(random.Random(seed), depth=1)
    circuit = program.circuit()
    return m.to_verilog(circuit), program.simulated(m.Simulator(circuit)) == program.expected()


def test_threads_give_what_one_thread_gives():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(2) as pool:
            together = list(pool.map(build_and_run, range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert all(matches_python for _, matches_python in together)
    assert together == [build_and_run(seed) for seed in range(8)]
