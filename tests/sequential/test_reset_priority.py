"""`reset_priority=False`, for the parts inside a class."""

import pytest

import hwdsl as m
from tests.combinational.checks import Byte, check_error, simulate


@pytest.mark.parametrize("T", [m.Reset, m.ResetN])
def test_library_parts_wait_for_the_enable_as_registers_do(T):
    class Top(m.Generator2, reset_type=T, has_enable=True, reset_priority=False):
        def __init__(self):
            self.queue, self.counter = m.FIFO(Byte, 4)(), m.lib.Counter(16)()

        def __call__(self) -> tuple[m.UInt[4], m.Bit]:
            self.queue.push(1)
            return self.counter(en=1)[0], self.queue.empty

    sim, rows = simulate(Top()), [(1, 0), (1, 0), (0, 1), (1, 1), (1, 0)]
    given = [sim(CE=ce, **{T.__name__.upper(): reset ^ (T is m.ResetN)}) for ce, reset in rows]
    assert given == [(0, 1), (1, 0), (2, 0), (2, 0), (0, 1)]


def test_a_reset_that_a_held_circuit_would_miss_is_refused():
    class Sum(m.Generator2):
        def __init__(self):
            self.total = m.Register(Byte)()

        def __call__(self) -> Byte:
            self.total += 1
            return self.total

    class Middle(m.Generator2):
        def __init__(self):
            self.sum = Sum()()

        def __call__(self, go: m.Bit) -> Byte:
            return self.sum() if go else 0  # here

    class Top(m.Generator2, reset_type=m.Reset, has_enable=True, reset_priority=False):
        def __init__(self):
            self.middle = Middle()()

        def __call__(self, go: m.Bit) -> Byte:
            return self.middle(go)

    with pytest.raises(m.ControlFlowError) as caught:
        Top()
    check_error(caught.value, "would miss a reset")
