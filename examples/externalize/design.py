"""Sums bursts of samples. The adder's clock runs only while there is work."""

import hwdsl as m

Sample = m.SInt[8]


class BurstSum(m.Generator2, output_port_names=["ready", "total"]):
    """Queues each `sample` offered with `valid`, and adds one in each cycle that `run` allows."""

    def __init__(self, depth: int):
        self.queue = m.FIFO(Sample, depth)()
        self.gate = m.ClockGate()()
        self.sum = m.Register(m.SInt[16])()
        self.sum.CLK @= self.gate.O

    def __call__(self, sample: Sample, valid: m.Bit, run: m.Bit) -> tuple[m.Bit, m.SInt[16]]:
        if valid:
            self.queue.push(sample)
        working = run and not self.queue.empty
        self.gate.E @= working
        if working:
            self.sum += m.sext_to(self.queue.pop(), 16)
        return ~self.queue.full, self.sum.prev()
