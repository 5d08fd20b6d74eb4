"""A counter that wraps at any modulus."""

import hwdsl as m


class Counter(m.Generator2, reset_type=m.Reset):
    """Counts the cycles in which `en` is high. `wraps` marks the one that takes it back to 0."""

    value: m.Register[m.UInt]

    def __init__(self, modulus: int):
        Count: type[m.UInt] = m.UInt[m.clog2(modulus)]
        self.io = m.IO(en=m.In(m.Bit), count=m.Out(Count), wraps=m.Out(m.Bit))
        self.last = modulus - 1
        self.value = m.Register(Count)()

    def __call__(self, en: m.Bit) -> tuple[m.UInt, m.Bit]:
        wraps = en and self.value == self.last
        if wraps:
            self.value = 0
        elif en:
            self.value += 1
        return self.value.prev(), wraps
