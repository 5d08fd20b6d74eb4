import numpy as np
import pytest

from examples.fir import FIR


@pytest.mark.parametrize("coefficients", [[5], [3, -7, 12, 40, 12, -7, 3]])
def test_it_is_a_convolution(simulator, coefficients):
    samples = np.random.default_rng(0).integers(-128, 128, 300)
    samples[:10] = -128
    outputs = simulator(FIR(coefficients, 8)).run(x=samples)
    assert outputs["y"].tolist() == np.convolve(samples, coefficients)[: len(samples)].tolist()
