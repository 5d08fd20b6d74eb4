"""The smallest design that has state, for tests that are not about the design."""

from __future__ import annotations

import hwdsl as m


class Accumulator(m.Generator2):
    def __init__(self, width: int):
        self.total = m.Register(m.UInt[width], reset_type=m.Reset)()

    def __call__(self, x: m.UInt[width], en: m.Bit) -> m.UInt[width]:  # noqa: F821
        if en:
            self.total += x
        return self.total
