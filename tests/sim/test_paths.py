"""An element of a list is never taken for a cell that is only named like it."""

import pytest

import hwdsl as m

U8 = m.UInt[8]


class Lookalikes(m.Generator2):
    def __init__(self):
        self.r = [m.Register(U8, init=10 + k)() for k in range(2)]
        self.r_1, self.r_2 = (m.Register(U8, init=k)() for k in (91, 92))
        self.taps = {k: m.Register(U8, init=20 + k)() for k in (-1, 1)}
        self.banks = [[m.Memory(1, U8, init=[30])()]]
        self.banks_0_0 = m.Memory(1, U8, init=[93])()

    def __call__(self) -> U8:
        words = self.banks[0][0][0] + self.banks_0_0[0]
        return self.r[0] + self.r[1] + self.r_1 + self.r_2 + self.taps[-1] + self.taps[1] + words


class Outer(m.Generator2):
    def __init__(self):
        self.parts = [Lookalikes()()]

    def __call__(self) -> U8:
        return self.parts[0]()


@pytest.mark.parametrize("how", [{}, {"semantics": m.interp.TwoState}, None])
def test_an_index_reads_that_element(how):
    sim = m.Simulator(m.to_binary(Outer())) if how is None else m.Simulator(Outer(), **how)
    names = ("r[1]", "r_1", "r_1_1", "taps[-1]", "taps[1]")
    assert [sim.peek(f"parts[0].{name}") for name in names] == [11, 91, 11, 19, 21]
    assert sim.dump("parts[0].banks[0][0]") + sim.dump("parts_0.banks_0_0") == [30, 93]
    with pytest.raises(m.HardwareError, match="has no port or signal"):
        sim.peek("parts[0].r[2]")


def test_with_no_record_as_in_an_old_binary_a_doubtful_index_is_refused():
    binary = m.to_binary(Lookalikes())
    del binary.objects[0].interface["elements"]
    sim = m.Simulator(binary)
    assert sim.peek("r[0]") == 10
    with pytest.raises(m.HardwareError, match=r"r\[1\] may be r_1 or r_1_1"):
        sim.peek("r[1]")
