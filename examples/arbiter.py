"""A round-robin arbiter."""

import hwdsl as m


class RoundRobin(m.Generator2, reset_type=m.Reset):
    """Grants one of `n` requests a cycle: the first after the one that it granted last."""

    last: m.Register[m.UInt]

    def __init__(self, n: int):
        self.io = m.IO(requests=m.In(m.Bits[n]), grants=m.Out(m.Bits[n]))
        self.last = m.Register(m.UInt[m.clog2(n)], init=n - 1)()

    def __call__(self, requests: m.Bits) -> int:
        for after_last_only in (True, False):
            for index, request in enumerate(requests):
                if request and (not after_last_only or index > self.last):
                    self.last = index
                    return 1 << index
        return 0
