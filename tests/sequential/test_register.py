"""Registers: their ports, first values, and what they inherit from the class around them."""

import pytest

import hwdsl as m
from hwdsl.ir import module_of
from tests.support.language import interpreted, refused

U8 = m.UInt[8]
Pair = m.AnonProduct[{"a": U8, "b": m.SInt[4]}]


class OneHot(m.Enum):
    LEFT = 1
    RIGHT = 2


class Counter(m.Generator2):
    def __init__(self, **settings):
        self.count = m.Register(U8, **settings)()

    def __call__(self) -> U8:
        self.count += 1
        return self.count.prev()


def port_names(circuit):
    return [port.name for port in module_of(circuit).ports]


def test_a_register_has_only_the_ports_asked_for():
    assert port_names(m.Register(U8)) == ["I", "O", "CLK"]
    full = m.Register(U8, reset_type=m.AsyncResetN, has_enable=True)
    assert port_names(full) == ["I", "O", "CLK", "CE", "ASYNCRESETN"]


@pytest.mark.parametrize(
    ("circuit", "first"),
    [
        (m.Register(U8), 0),
        (m.Register(init=m.SInt[4](-2)), -2),
        (m.Register(init=True), 1),
        (m.Register(init=OneHot.RIGHT), 2),
        (m.Register(Pair), {"a": 0, "b": 0}),
        (
            m.Register(m.Array[2, Pair], init=[(1, -1), Pair(2, 3)]),
            [{"a": 1, "b": -1}, {"a": 2, "b": 3}],
        ),
        (m.Register(m.UInt[4096], init=2**4095), 2**4095),
        (m.Register(m.UInt[0]), 0),
    ],
    ids=["zero", "typed", "bool", "enum", "product", "array", "wide", "empty"],
)
def test_init_is_the_power_up_value(circuit, first):
    assert interpreted(circuit).peek("O") == first


def test_a_register_that_is_never_written_reads_its_init():
    class Idle(m.Generator2):
        def __init__(self):
            self.five = m.Register(U8, init=5)()

        def __call__(self) -> U8:
            return self.five

    sim = interpreted(Idle())
    assert [sim(), sim()] == [5, 5]


def test_in_verilog_a_register_is_a_reg_named_after_its_attribute():
    text = m.to_verilog(Counter())
    assert text.count("endmodule") == 1 and "reg [7:0] count" in " ".join(text.split())


def test_a_register_stands_wherever_a_value_can():
    class Top(m.Circuit):
        io = m.IO(O=m.Out(m.Array[6, U8])) + m.ClockIO()
        r, p = m.Register(U8, init=6)(), m.Register(Pair, init=(3, 0))()
        r.I @= r
        p.I @= p
        io.O @= [10 - r, r * r, m.zext(r[1:], 1), p.a, m.mux([r, 1], r[0]), U8(64) >> r]

    assert interpreted(Top)() == [4, 36, 3, 3, 6, 1]


def test_the_register_function_delays_a_value():
    class Top(m.Circuit):
        io = m.IO(x=m.In(U8), en=m.In(m.Bit), O=m.Out(U8)) + m.ClockIO(has_reset=True)
        io.O @= m.register(io.x, enable=io.en, init=9, reset_type=m.Reset, name="held")

    sim = interpreted(Top)
    assert [sim(1, 0), sim(2, 1), sim(3, 0), sim.peek("held")] == [9, 9, 2, 2]
    sim.reset()
    sim.expect(O=9)


def test_an_unwired_enable_is_the_circuits_own():
    class Top(m.Circuit):
        io = m.IO(x=m.In(U8), O=m.Out(U8)) + m.ClockIO(has_enable=True)
        io.O @= m.Register(U8, has_enable=True)()(io.x)

    sim = interpreted(Top)
    assert [sim(x=1, CE=0), sim(x=2, CE=1), sim(x=3, CE=0), sim(x=4)] == [0, 0, 2, 2]


def test_a_class_enable_reaches_a_register_that_is_only_wired():
    class Top(m.Generator2, has_enable=True):
        def __init__(self):
            self.io = m.IO(x=m.In(U8), O=m.Out(U8))
            held = m.Register(U8)()
            held.I @= self.io.x
            self.io.O @= held

    sim = interpreted(Top())
    assert [sim(x=1, CE=0), sim(x=2, CE=1), sim(x=3, CE=0), sim(x=4)] == [0, 0, 2, 2]


@pytest.mark.parametrize("priority", [True, False])
def test_class_settings_reach_own_and_nested_registers_alike(priority):
    class Top(m.Generator2, reset_type=m.ResetN, has_enable=True, reset_priority=priority):
        def __init__(self):
            self.own = m.Register(U8)()
            self.nested, self.exempt = Counter()(), Counter(reset_type=None)()

        def __call__(self) -> (U8, U8, U8):
            self.own += 1
            return self.own.prev(), self.nested(), self.exempt()

    sim = interpreted(Top())
    sim.run(CE=[1, 1, 0, 1])
    assert sim(CE=0, RESETN=0) == (3, 3, 3)
    assert sim(CE=1, RESETN=0) == ((0, 0, 3) if priority else (3, 3, 3))
    assert sim() == (0, 0, 4)
    assert port_names(Counter()) == ["O", "CLK"]


def test_a_code_outside_an_enum_still_takes_the_else_arm():
    class Op(m.Enum):
        ADD, SUB, AND = 0, 1, 2

    class Decoder(m.Generator2):
        def __init__(self):
            self.retired, self.log = Counter()(), m.Memory(2, U8)()

        def __call__(self, code: m.UInt[2]) -> (U8, U8):
            op = Op(code)
            if op == Op.ADD or op == Op.SUB or op == Op.AND:
                self.retired()
            else:
                self.log[0] += 1
            return self.retired.O, self.log[0]

    sim = interpreted(Decoder())
    assert [sim(3), sim(3), sim(2), sim(0)] == [(0, 1), (0, 2), (0, 2), (1, 2)]


def never_driven(io):
    return m.Register(U8)(name="loose")  # here


def driven_without_its_port(io):
    held = m.Register(U8)()
    held @= io.x  # here


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda io: m.Register(), "needs a type"),  # here
        (lambda io: m.Register(m.UInt), "not a complete type"),  # here
        (lambda io: m.Register(U8, init=256), "256 does not fit"),  # here
        (lambda io: m.Register(U8, init=m.UInt[4](1)), "not UInt[4]"),  # here
        (lambda io: m.Register(U8, init=io.x), "must be a constant"),  # here
        (lambda io: m.Register(OneHot), "init="),  # here
        (lambda io: m.Register(U8, reset_type=m.Bit), "Use m.Reset"),  # here
        (lambda io: m.Register(U8, reset=m.Reset), "'reset'"),  # here
        (lambda io: m.register(io.x, reset_type=m.Reset), "has no Reset input"),  # here
        (never_driven, "loose.I is not driven"),
        (driven_without_its_port, "reg.I @= value"),
    ],
)
def test_a_bad_register_is_refused_with_its_line(mistake, words):
    with refused(m.HardwareError, words):

        class Top(m.Circuit):
            io = m.IO(x=m.In(U8)) + m.ClockIO()
            mistake(io)


def test_an_enable_given_in_one_call_does_not_gate_other_writes():
    class Top(m.Generator2):
        def __init__(self):
            self.held = m.Register(U8, has_enable=True)()

        def __call__(self, load: m.Bit, en: m.Bit) -> U8:
            if load:
                self.held(1, CE=en)
            else:
                self.held = 2
            return self.held.prev()

    sim = interpreted(Top())
    assert [sim(0, 0), sim(1, 0), sim(1, 1), sim(1, 1)] == [0, 2, 2, 1]


def test_a_reset_given_in_a_call_acts_only_where_the_call_is_reached():
    class Top(m.Generator2):
        def __init__(self):
            self.own = m.Register(U8, reset_type=m.ResetN)()
            self.nested = Counter(reset_type=m.Reset)()

        def __call__(self, go: m.Bit, clear: m.Bit) -> (U8, U8):
            if go:
                self.own(7, RESETN=~m.reset(clear))
                self.nested(RESET=m.reset(clear))
            return self.own.prev(), self.nested.O

    sim = interpreted(Top())
    assert [sim(1, 0), sim(0, 1), sim(1, 1), sim(0, 0)] == [(0, 0), (7, 1), (7, 1), (0, 0)]


def test_a_class_holds_a_sub_circuit_whole_and_its_priority_goes_with_its_reset():
    class Top(m.Generator2, has_enable=True, reset_type=m.Reset, reset_priority=False):
        def __init__(self):
            self.held = Counter(has_enable=False)()
            self.inheriting = Counter(reset_priority=True)()
            self.own_reset = Counter(reset_type=m.Reset)()

        def __call__(self) -> (U8, U8, U8):
            return self.held(), self.inheriting(), self.own_reset()

    sim = interpreted(Top())
    sim.run(CE=[1, 0])
    assert [sim(RESET=1), sim()] == [(1, 1, 1), (1, 1, 0)]
