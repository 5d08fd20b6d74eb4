"""Runs an engine beside the interpreter's walker, through a random mix of everything it can do."""

import random

import numpy as np

from hwdsl.interp import TwoState, Walker
from hwdsl.ir import Memory
from hwdsl.ir.clocking import initial_inputs
from hwdsl.passes import for_simulation
from tests.support.netlists import clocks_of, random_stimulus


def _told(events):
    told = [
        (*map(str, (getattr(e, key, "") for key in ("text", "message", "path"))),) for e in events
    ]
    events.clear()
    return told


def assert_in_lockstep(engine, seed, actions=40, poke_clocks=True):
    """After each action, every output, signal, memory and event must be the walker's."""
    module, rng = engine.module, random.Random(seed)
    flat = for_simulation(module)
    walker = Walker(flat, TwoState(), initial_inputs(module))
    outputs, clocks = list(flat.outputs), clocks_of(module)
    rows = iter(random_stimulus(module, seed, 4 * actions))
    widths = {port.name: port.width for port in module.ports}

    def expected_outputs():
        return [walker.value(flat.outputs[name]) for name in outputs]

    def column(name, values):
        return np.array(values, np.uint64 if widths[name] <= 64 else object)

    def call():
        row = next(rows)
        walker.poke(row)
        expected = expected_outputs()
        walker.step(clocks)
        assert list(engine.caller(list(row), outputs, clocks)(*row.values())) == expected

    def run():
        batch = [next(rows) for _ in range(4)]
        given = {name: column(name, [row[name] for row in batch]) for name in batch[0]}
        results = {name: column(name, [0] * 4) for name in outputs}
        for index, row in enumerate(batch[: engine.run(given, results, clocks, 4)]):
            walker.poke(row)
            assert [int(results[name][index]) for name in outputs] == expected_outputs()
            walker.step(clocks)

    def poke():
        row = next(rows)
        walker.poke(row)
        engine.poke(row)

    def step():
        chosen = rng.choice([clocks, clocks, clocks[:1]])
        for _ in range(engine.step(chosen, 3)):
            walker.step(chosen)

    def by_hand():
        """One clock goes high with new data, the others step, and it falls again."""
        first, *others = rng.sample(clocks, len(clocks))
        row = next(rows) | {first: 1}
        walker.poke(row)
        engine.poke(row)
        for _ in range(engine.step(tuple(others), 1)):
            walker.step(others)
        walker.poke({first: 0})
        engine.poke({first: 0})

    choices = [call, run, poke, step, *([by_hand] if poke_clocks else [])]
    for _ in range(actions):
        assert list(engine.peek(outputs)) == expected_outputs()
        signals = [list(map(walker.value, signal.nodes)) for signal in flat.signals.values()]
        assert list(map(list, engine.probe(list(flat.signals)))) == signals
        for cell in flat.cells:
            if isinstance(cell, Memory):
                words = [walker.value(cell.array).get(at, 0) for at in range(cell.height)]
                assert list(engine.dump(cell.name, 0, cell.height)) == words
        assert _told(engine.events) == _told(walker.events)
        rng.choice(choices)()
