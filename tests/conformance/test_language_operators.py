"""Every operator, at every awkward width, against plain Python."""

import functools

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import hwdsl as m
from tests.support.language import wired
from tests.support.operators import AMOUNT_WIDTH, VECTORS, in_hardware, in_python


@functools.cache
def every_operator():
    def results(**ports):
        return {
            f"{vector}_{name}": value
            for vector in VECTORS
            for name, value in in_hardware(*(ports[f"{vector}_{x}"] for x in "abk")).items()
        }

    inputs = {}
    for vector in VECTORS:
        inputs |= {f"{vector}_a": vector.T, f"{vector}_b": vector.T}
        inputs[f"{vector}_k"] = m.UInt[AMOUNT_WIDTH]
    return wired(results, **inputs)


def check(sim, operands):
    for vector, values in zip(VECTORS, operands, strict=True):
        sim.poke({f"{vector}_{name}": value for name, value in zip("abk", values, strict=True)})
    sim.expect(
        {
            f"{vector}_{name}": value
            for vector, values in zip(VECTORS, operands, strict=True)
            for name, value in in_python(vector, *values).items()
        }
    )


def test_every_operator_on_signals_agrees_with_python(simulator):
    sim = simulator(every_operator(), history=0)
    for a, b in [(-7, 2), (7, -2), (5, 0), (-5, 0), (-1, -1), (200, 100)]:
        check(sim, [(vector.wrap(a), vector.wrap(b), vector.width) for vector in VECTORS])
    check(sim, [(v.wrap(2**v.width // 2), v.wrap(-1), max(v.width - 1, 0)) for v in VECTORS])

    # The failure names its port and inputs, so shrinking would only add time.
    @settings(max_examples=25, phases=[Phase.generate])
    @given(st.tuples(*(vector.operands() for vector in VECTORS)))
    def random_operands(operands):
        check(sim, operands)

    random_operands()
