"""What a sub-circuit does with the enable and the reset that an enclosing circuit gives it."""

import pytest

import hwdsl as m
from tests.support.language import interpreted

U8 = m.UInt[8]


class Counter(m.Generator2):
    def __init__(self):
        self.count = m.Register(U8, has_enable=True)()

    def __call__(self, up: m.Bit) -> U8:
        return self.count(self.count + 1, up)


def around_counter(**settings):
    class Top(m.Generator2, **settings):
        def __init__(self):
            self.counter = Counter()()

        def __call__(self, up: m.Bit) -> U8:
            return self.counter(up)

    sim = interpreted(Top())
    sim.run(up=[1, 1, 1])
    return sim


@pytest.mark.parametrize("order", [(True, False), (False, True)])
def test_one_sub_circuit_serves_classes_of_either_reset_priority(order):
    for priority in order:
        sim = around_counter(reset_type=m.Reset, reset_priority=priority)
        sim(up=0, RESET=1)
        assert sim(up=0, RESET=0) == (0 if priority else 3)


def test_an_asynchronous_reset_never_waits_for_the_enable():
    sim = around_counter(reset_type=m.AsyncReset, reset_priority=False)
    assert sim(up=0, ASYNCRESET=1) == 0


def test_a_sub_circuit_prints_only_in_cycles_that_call_it(capfd):
    class Announcer(m.Circuit):
        io = m.IO(x=m.In(U8), O=m.Out(U8)) + m.ClockIO()
        io.O @= io.x
        m.display("saw %d", io.x).when(m.posedge(io.CLK))

    class Top(m.Generator2):
        def __init__(self):
            self.announcer = Announcer()

        def __call__(self, x: U8) -> U8:
            return self.announcer(x) if x[0] else x

    interpreted(Top()).run(x=[1, 2, 3, 4])
    assert capfd.readouterr().out == "saw 1\nsaw 3\n"
