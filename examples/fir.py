"""A FIR filter for any coefficients, as wide at its output as they need."""

import hwdsl as m


class FIR(m.Generator2):
    """`y[n]` is the sum of `coefficients[k] * x[n - k]`, and never overflows."""

    def __init__(self, coefficients: list[int], width: int):
        self.coefficients = coefficients
        self.sum_width = width + sum(map(abs, coefficients)).bit_length()
        self.io = m.IO(x=m.In(m.SInt[width]), y=m.Out(m.SInt[self.sum_width]))
        self.history = [m.Register(m.SInt[width])() for _ in coefficients[1:]]

    def __call__(self, x):
        window = [x, *self.history]
        self.history = window[:-1]
        return sum(
            m.sext_to(sample, self.sum_width) * coefficient
            for sample, coefficient in zip(window, self.coefficients, strict=True)
        )
