"""Circuit classes, ports, instances and parameters, and the wrong ways to wire them."""

import pytest

import hwdsl as m
from hwdsl.ir import module_of
from tests.support.language import interpreted, refused

U4, U8 = m.UInt[4], m.UInt[8]
Flag, Byte, Result = m.In(m.Bit), m.In(U8), m.Out(U8)


class Increment(m.Circuit):
    """Adds STEP."""

    io = m.IO(I=Byte, O=Result)
    io.O @= io.I + m.Parameter(U8, "STEP", default=1)


class Request(m.Product):
    address = m.Out(U4)
    grant = m.In(m.Bit)


def ports(circuit):
    return {port.name: port.direction.name for port in module_of(circuit).ports}


def test_a_class_statement_gives_a_finished_circuit():
    assert isinstance(Increment, m.Circuit)
    assert (Increment.name, Increment.__doc__) == ("Increment", "Adds STEP.")
    assert interpreted(Increment)(4) == 5


def test_a_circuit_and_its_instances_take_the_names_that_they_are_given():
    class Top(m.Circuit):
        name = "chip"
        io = m.IO(I=Byte, O=Result)
        first = Increment()
        io.O @= Increment(name="second", STEP=10)(first(io.I))

    sim = interpreted(Top)
    sim.expect({"first.O": 1, "second.O": 11})
    assert Top.name == "chip" and "module chip" in m.to_verilog(Top)


def test_aggregate_ports_flatten_and_flip():
    class Top(m.Circuit):
        io = m.IO(p=Request, q=m.Flip(Request), t=m.In(m.Tuple[U4, m.Array[2, U8]]))
        io.p @= io.q

    assert ports(Top) == {
        **{"p_address": "OUTPUT", "p_grant": "INPUT", "q_address": "INPUT", "q_grant": "OUTPUT"},
        **dict.fromkeys(["t_0", "t_1_0", "t_1_1"], "INPUT"),
    }
    sim = interpreted(Top)
    sim.poke(p={"grant": 1}, q={"address": 9})
    sim.expect(p={"address": 9}, q={"grant": 1})
    assert m.Flip(Byte) == Result and m.Flip(m.Flip(Request)) is Request


def test_clock_io_lists_what_is_asked_for():
    class Top(m.Circuit):
        io = m.ClockIO(has_async_resetn=True, has_enable=True, has_reset=True)

    assert list(ports(Top)) == ["CLK", "CE", "RESET", "ASYNCRESETN"]


def test_an_io_made_outside_any_circuit_can_be_shared():
    shared = m.IO(I=Byte, O=Result)

    def adder(k):
        class Adder(m.Circuit):
            io = shared
            io.O @= io.I + k

        return Adder

    assert [interpreted(adder(k))(1) for k in (1, 2)] == [2, 3]


def test_wire_takes_its_two_sides_in_either_order():
    class Top(m.Circuit):
        io = m.IO(I=Byte, O=Result, P=Result, Q=Result)
        m.wire(io.I, io.O)
        m.wire(io.P, io.I)
        m.wire(io.Q, 7)

    assert interpreted(Top)(3) == (3, 3, 7)


def test_parts_are_driven_one_by_one_and_outputs_can_be_read():
    class Top(m.Circuit):
        io = m.IO(I=Byte, O=m.Out(m.Array[3, U8]), P=m.Out(m.AnonProduct[{"a": U4, "b": m.Bit}]))
        io.P @= {"b": io.O[2][0], "a": io.O[0][4:]}
        io.O[1:] @= [io.O[0] + 1, 3]
        io.O[0][4:][:2] @= 1
        io.O[0][6:] @= [0, 1]
        io.O[0][:4] @= io.I[:4]

    assert interpreted(Top)(0xF2) == ([0x92, 0x93, 3], {"a": 9, "b": 1})


def test_the_spellings_of_magma_for_loose_ends_work():
    class Top(m.Circuit):
        io = m.IO(I=Byte, O=Result, high=m.Out(m.Bit), low=m.Out(m.Bit))
        io.I.unused()
        io.O.undriven()
        io.high @= m.VCC
        io.low @= m.GND

    assert interpreted(Top)(7) == (0, 1, 0) and Byte.N == len(Byte) == 8


def test_ports_with_no_bits_need_no_driver():
    class Top(m.Circuit):
        io = m.IO(I=m.In(m.Bits[0]), unused=m.Out(m.UInt[0]), O=m.Out(m.Bit))
        io.O @= io.I.reduce_or()

    assert interpreted(Top).peek("O") == 0


def test_a_path_through_an_instance_is_no_loop_if_its_bits_differ():
    class Pass(m.Circuit):
        io = m.IO(I=m.In(m.Bits[2]), O=m.Out(m.Bits[2]))
        io.O @= ~io.I

    class Top(m.Circuit):
        io = m.IO(I=Flag, O=m.Out(m.Bit))
        inner = Pass()
        inner.I @= [io.I, inner.O[0]]
        io.O @= inner.O[1]

    sim = interpreted(Top)
    assert [sim(0), sim(1)] == [0, 1]


def test_a_loop_across_a_module_boundary_is_listed():
    class Invert(m.Circuit):
        io = m.IO(I=Flag, O=m.Out(m.Bit))
        io.O @= ~io.I

    with refused(m.LoopError, "inner"):

        class Top(m.Circuit):
            io = m.IO(O=m.Out(m.Bit))
            inner = Invert()
            inner.I @= inner.O  # here
            io.O @= inner.O


def test_a_loop_of_wires_names_each_line():
    with refused(m.LoopError, marked=2):

        class Top(m.Circuit):
            io = m.IO(O=m.Out(m.Bit))
            a, b = m.Bit(name="a"), m.Bit(name="b")
            a @= ~b  # here
            b @= a  # here
            io.O @= a


def undriven_output(io):
    io += m.IO(forgotten=Result)  # here
    io.O @= 0
    return io


def undriven_bits(io):
    io.O[:5] @= 0  # here


def undriven_input(io):
    idle = Increment()  # here
    io.O @= idle.O


def undriven_wire(io):
    io.O @= U8(name="loose")  # here


def driven_twice(io):
    io.O @= 1  # here
    io.O @= 2  # here


def overlapping_parts(io):
    io.O[:2] @= 0
    io.O[2:6] @= 0  # here
    io.O[5:] @= 0  # here


def called_and_wired(io):
    inner = Increment()
    io.O @= inner(io.I)  # here
    inner.I @= 0  # here


def called_twice(io):
    inner = Increment()
    once = inner(io.I)  # here
    io.O @= inner(once)  # here


def input_driven(io):
    io.I @= io.O  # here


def expression_driven(io):
    m.wire(io.I, io.O + 1)  # here


def assigned(io):
    io.O = io.I  # here


def too_narrow(io):
    io.O @= io.I[:4]  # here


def too_wide(io):
    io.O[:4] @= io.I  # here


def wrong_sign(io):
    io.O @= m.sint(io.I)  # here


def too_large(io):
    io.O @= 256  # here


def misspelt_port(io):
    io.o @= 0  # here


def bit_as_clock(io):
    m.Register(U8)().CLK @= io.I[0]  # here


def no_clock(io):
    io.O @= m.register(io.I)  # here


def two_clocks(io):
    io += m.IO(fast=m.In(m.Clock), slow=m.In(m.Clock))
    io.O @= m.register(io.I)  # here
    return io


def too_many_arguments(io):
    Increment()(io.I, io.I)  # here


def circuit_called_on_a_signal(io):
    Increment(I=io.I)  # here


def one_name_twice(io):
    a = Increment(name="u")  # here
    io.O @= Increment(name="u")(a(io.I))  # here


def clashing_flat_names(io):
    io += m.IO(p=m.In(m.AnonProduct[{"x": U8}]))  # here
    io += m.IO(p_x=Byte)  # here
    io.O @= 0
    return io


def port_declared_twice(io):
    return io + m.IO(I=Byte)  # here


def port_with_no_direction(io):
    m.IO(x=U8)  # here


def ports_left_out_of_io(io):
    io.O @= m.IO(stray=Byte).stray  # here


def outer_signal_used_inside(io):
    outer = io.I

    class Inner(m.Circuit):
        io = m.IO(O=Result)
        io.O @= outer  # here


def outer_port_driven_inside(io):
    outer = io

    class Inner(m.Circuit):
        io = m.IO(I=Byte)
        outer.O @= 1  # here


def finished_signal_used(io):
    io.O @= Increment.io.I + 1  # here


def unknown_parameter(io):
    Increment(STEPS=2)  # here


def signal_as_parameter(io):
    Increment(STEP=io.I)  # here


def parameter_too_large(io):
    Increment(STEP=256)  # here


def inout_as_value(io):
    io += m.IO(pad=m.InOut(U8))  # here
    io.O @= io.pad
    return io


BAD = [
    (undriven_output, m.WiringError, 1, "forgotten is not driven", "@="),
    (undriven_bits, m.WiringError, 1, "bit 5 of O is not driven", "@="),
    (undriven_input, m.WiringError, 1, "idle.I is not driven", "@="),
    (undriven_wire, m.WiringError, 1, "loose is not driven", "@="),
    (driven_twice, m.WiringError, 2, "O is driven twice", "Keep one driver"),
    (overlapping_parts, m.WiringError, 2, "O is driven twice", "Keep one driver"),
    (called_and_wired, m.WiringError, 2, "inner.I is driven twice", "Keep one driver"),
    (called_twice, m.ControlFlowError, 2, "called twice", "Make two"),
    (input_driven, m.WiringError, 1, "cannot be driven", "swapped"),
    (expression_driven, m.WiringError, 1, "cannot be driven", "outputs"),
    (assigned, m.WiringError, 1, "cannot be assigned", "O @= value"),
    (too_narrow, m.WidthError, 1, "expected UInt[8], not UInt[4]", "m.zext_to"),
    (too_wide, m.WidthError, 1, "expected UInt[4], not UInt[8]", "I[:4]"),
    (wrong_sign, TypeError, 1, "expected UInt[8], not SInt[8]", "m.UInt[8](x)"),
    (too_large, ValueError, 1, "256 does not fit", "wider type"),
    (misspelt_port, AttributeError, 1, "no port 'o'", "Did you mean 'O'?"),
    (bit_as_clock, TypeError, 1, "expected Clock, not Bit", "m.Clock(x)"),
    (no_clock, m.WiringError, 1, "has no Clock input", "m.ClockIO"),
    (two_clocks, m.WiringError, 1, "could mean fast or slow", "@="),
    (too_many_arguments, TypeError, 1, "takes 1 input", "Its inputs: I"),
    (circuit_called_on_a_signal, m.HardwareError, 1, "no parameter 'I'", ""),
    (one_name_twice, m.WiringError, 2, "'u' is used twice", "Rename"),
    (clashing_flat_names, m.WiringError, 2, "p_x and p.x", "Rename"),
    (port_declared_twice, m.WiringError, 1, "two ports are named I", "Rename"),
    (port_with_no_direction, TypeError, 1, "x has no direction", "m.In("),
    (ports_left_out_of_io, m.WiringError, 1, "stray is not part", "with +"),
    (outer_signal_used_inside, m.WiringError, 1, "another circuit, Top", "ports of an instance"),
    (outer_port_driven_inside, m.WiringError, 1, "another circuit, Top", "Make an instance"),
    (finished_signal_used, m.WiringError, 1, "another circuit, Increment", "ports of an instance"),
    (unknown_parameter, AttributeError, 1, "no parameter 'STEPS'", "Did you mean 'STEP'?"),
    (signal_as_parameter, TypeError, 1, "must be a constant", "Use a port"),
    (parameter_too_large, ValueError, 1, "256 does not fit", "wider type"),
    (inout_as_value, m.WiringError, 1, "pad is used as a value", "m.tristate"),
]


@pytest.mark.parametrize(
    ("body", "kind", "marked", "what", "mend"), BAD, ids=[each[0].__name__ for each in BAD]
)
def test_bad_wiring_is_refused_with_its_lines_and_a_mend(body, kind, marked, what, mend):
    with refused(kind, what, mend, marked=marked):

        class Top(m.Circuit):
            io = m.IO(I=Byte, O=Result)
            io = body(io) or io


def test_a_circuit_without_ports_is_refused():
    with refused(TypeError, "has no ports", "io = m.IO(...)"):

        class Top(m.Circuit):  # here
            pass


def test_an_instance_needs_a_circuit_around_it():
    with refused(m.WiringError, "only while a circuit is being built", "__init__"):
        Increment()  # here


def test_endless_nesting_meets_a_limit():
    class Endless(m.Generator2):
        def __init__(self, n):
            Endless(n + 1)  # here

    with refused(m.LimitError, "nested more than 64 deep", "ends the recursion"):
        Endless(0)


def test_class_bodies_that_raise_leave_nothing_behind_however_often():
    for _ in range(70):
        try:

            class Broken(m.Circuit):
                io = m.IO(O=Result)
                io.O @= 256

        except m.RangeError:
            pass
    with refused(m.WiringError, "only while a circuit is being built"):
        Increment()  # here


def test_an_inout_is_handed_on_to_a_foreign_module(tmp_path):
    source = tmp_path / "pad.v"
    source.write_text("module pad(inout p, output o); assign o = p; endmodule\n")
    Pad = m.from_verilog([source], top="pad")

    class Top(m.Circuit):
        io = m.IO(pin=m.InOut(m.Bit), O=m.Out(m.Bit))
        cell = Pad()
        m.wire(io.pin, cell.p)
        io.O @= cell.o

    text = " ".join(m.to_verilog(Top).split())
    assert ports(Top)["pin"] == "INOUT" and ".p(pin)" in text.replace(" ", "")


def test_a_signed_parameter_is_handed_down():
    class Leaf(m.Circuit):
        io = m.IO(O=m.Out(m.SInt[8]))
        io.O @= m.Parameter(m.SInt[8], "K", default=-2) >> 1

    class Middle(m.Circuit):
        io = m.IO(O=m.Out(m.SInt[8]))
        io.O @= Leaf(K=m.Parameter(m.SInt[8], "J", default=-6))()

    class Top(m.Circuit):
        io = m.IO(O=m.Out(m.Array[3, m.SInt[8]]))
        io.O @= [Leaf()(), Middle()(), Middle(J=-128)()]

    assert interpreted(Top)() == [-1, -3, -64]


def test_a_valid_stream_fires_without_a_ready():
    class Top(m.Circuit):
        io = m.IO(I=m.Consumer(m.Valid[U8]), O=Result)
        io.O @= io.I.fired().ite(io.I.data, 0)

    sim = interpreted(Top)
    assert [sim({"valid": valid, "data": 7}) for valid in (0, 1)] == [0, 7]


def test_two_producers_cannot_be_wired_together():
    with refused(m.WiringError):

        class Top(m.Circuit):
            io = m.IO(a=m.Producer(m.ReadyValid[U8]), b=m.Producer(m.ReadyValid[U8]))
            io.a @= io.b  # here


def test_fold_chains_the_ports_that_it_is_told_to():
    class FullAdder(m.Circuit):
        io = m.IO(a=Flag, b=Flag, cin=Flag, s=m.Out(m.Bit), cout=m.Out(m.Bit))
        io.s @= io.a ^ io.b ^ io.cin
        io.cout @= io.a + io.b + io.cin > 1

    class Adder(m.Circuit):
        io = m.IO(a=Byte, b=Byte, O=m.Out(m.Bits[9]))
        io.O @= m.concat(*m.fold(m.map_(FullAdder, 8), foldargs={"cin": "cout"})(io.a, io.b, 1))

    sim = interpreted(Adder)
    assert [sim(200, 100), sim(255, 255), sim(0, 0)] == [301, 511, 1]
