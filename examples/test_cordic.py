import numpy as np
import pytest

import hwdsl as m
from examples.cordic import GAIN, ONE, Cordic, rotate


def test_it_rotates_a_vector_in_every_cycle(simulator):
    rng = np.random.default_rng(0)
    x, y = rng.integers(-ONE // 2, ONE // 2, (2, 200))
    angle = rng.integers(-ONE * 3 // 2, ONE * 3 // 2, 200)
    outputs = simulator(Cordic).run(x=x, y=y, angle=angle)
    expected = (x + 1j * y) * np.exp(1j * angle / ONE) * GAIN
    found = outputs["O0"] + 1j * outputs["O1"]
    # Each of the 16 steps may be off by a unit in the last place.
    assert abs(found[Cordic.latency :] - expected[: -Cordic.latency]).max() < 16


def test_the_pipeline_is_the_function():
    pytest.importorskip("bitwuzla")
    assert m.verify.equivalent(rotate, Cordic, latency=8)
