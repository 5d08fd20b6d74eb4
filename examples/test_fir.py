import numpy as np

import hwdsl as m
from examples.fir import FIR

Sample, Tap = m.SFixed[1, 15], m.SFixed[1, 17]
LOW_PASS = (0.25 * np.sinc(0.25 * np.arange(-7, 8)) * np.hamming(15)).tolist()


def noise(count):
    return np.random.default_rng(0).integers(-(2**15), 2**15, count) / 2**15


def test_it_follows_a_floating_point_model(simulator):
    x = noise(300)
    y = simulator(FIR(LOW_PASS, Sample, Tap)).run(x=x)["y"].astype(float)
    model = np.convolve(x, LOW_PASS)[: len(x)]
    # Half a step from the output's rounding, and half a step from that of each tap.
    assert np.abs(y - model).max() <= (Sample.step + len(LOW_PASS) * Tap.step) / 2


def test_it_rounds_to_even_and_saturates(simulator):
    x, coefficients = noise(300), [0.75, -0.5, 0.875]  # so that floats are exact too
    y = simulator(FIR(coefficients, Sample, Tap)).run(x=x)["y"]
    model = np.round(np.convolve(x, coefficients)[: len(x)] * 2**15) / 2**15
    assert model.min() < -1 and model.max() > 1
    assert y.tolist() == np.clip(model, -1, 1 - 2**-15).tolist()
