"""The state machine that proofs are about does what the interpreter does."""

import math
import random
from dataclasses import replace

import pytest

from hwdsl import passes
from hwdsl.interp import TwoState, Walker
from hwdsl.ir import Direction, Op, Port, Scalar
from hwdsl.ir.clocking import initial_inputs
from hwdsl.verify.formal import recorder
from hwdsl.verify.formal.machine import Evaluator, Recording
from hwdsl.verify.formal.problem import Cycle, Match, Problem
from tests.support.netlists import everything, random_value


def with_guess(flat):
    """The module, with all its outputs as one, and an input that is a guess at that."""
    build = passes.FoldingBuilder()
    outputs = build.concat(list(flat.outputs.values()))
    shape = Scalar(outputs.width)
    ports = [port for port in flat.ports if port.direction is Direction.INPUT]
    ports += [Port("guess", Direction.INPUT, shape)]
    ports += [Port(name, Direction.OUTPUT, shape) for name in ("real", "guessed")]
    both = {"real": outputs, "guessed": build.make(Op.INPUT, shape.width, (), "guess")}
    return passes.link(replace(flat, ports=tuple(ports), outputs=both), {})


@pytest.mark.parametrize("seed", range(24))
def test_it_follows_every_kind_of_clock_latch_reset_and_memory(seed, monkeypatch):
    if seed % 3 == 0:  # memories as arrays, as tall ones are
        monkeypatch.setattr(recorder, "_MOST_SEPARATE_WORDS", 1)
    rng, within_cycle = random.Random(seed), seed % 4 < 2
    design = everything(seed, races=seed % 2 == 1, depth=seed % 2, ops=30, widths=(1, 2, 5, 8))
    flat = with_guess(passes.for_simulation(design))
    problem = Problem(flat, flat, [Match("", "real", "guessed")], (), within_cycle)
    walker = Walker(flat, TwoState(), initial_inputs(flat))
    machine = Recording(problem, math.inf).machine()
    runner = Evaluator(machine, TwoState())
    state, verdicts = runner.start(None, None), set()

    def values(ports):
        return {
            p.name: int(rng.random() < 0.1) ^ p.name.endswith("N")
            if "RESET" in p.name
            else random_value(rng, p.width)
            for p in ports
        }

    def outputs_in(cycle):
        moments = problem.drive(walker, cycle)
        return [walker.value(flat.outputs["real"]) for moment in moments if moment.compared]

    for _ in range(40):
        ticks = dict(zip(problem.clocks, rng.choice([(0, 1), (1, 0), (1, 1)]), strict=True))
        held = {name: ticks[name] & rng.getrandbits(1) for name in machine.stimulus.held}
        cycle = Cycle(values(problem.inputs), ticks, values(problem.late_inputs), held)
        seen = outputs_in(cycle)
        # The guesses are right before the edge and at the end, unless one is spoilt.
        spoilt = rng.random() < 0.2
        cycle.inputs["guess"] = seen[0] ^ spoilt
        cycle.late["guess"] = seen[-1]
        free, given = machine.stimulus, {}
        for nodes, bits in zip(vars(free).values(), vars(cycle).values(), strict=True):
            given |= {node: bits[name] for name, node in nodes.items()}
        state, fails, _ = runner.step(state, [given[node] for node in machine.inputs])
        assert fails == (spoilt or (within_cycle and seen[1] != seen[0]))
        verdicts.add(fails)
    assert 1 in verdicts and (0 in verdicts or within_cycle)
