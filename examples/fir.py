"""A fixed-point FIR filter for any coefficients."""

import hwdsl as m


class FIR(m.Generator2):
    """`y[n]` is the sum of `coefficients[k] * x[n - k]`: exact, then rounded once and saturated."""

    def __init__(self, coefficients: list[float], Sample: type[m.SFixed], Tap: type[m.SFixed]):
        self.Sample = Sample
        self.taps = [Tap(each, rounding="half_even") for each in coefficients]
        self.io = m.IO(x=m.In(Sample), y=m.Out(Sample))
        self.history = [m.Register(Sample)() for _ in coefficients[1:]]

    def __call__(self, x: m.SFixed) -> m.SFixed:
        window = [x, *self.history]
        self.history = window[:-1]
        first, *others = (sample * tap for sample, tap in zip(window, self.taps, strict=True))
        return sum(others, first).to(self.Sample, rounding="half_even", overflow="saturate")
