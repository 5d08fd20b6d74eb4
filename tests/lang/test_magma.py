"""Spellings that are here for designs written in magma, and the errors for the others."""

import itertools
import re

import pytest

import hwdsl as m
from hwdsl.lang import magma_names

Byte = m.UInt[8]


class Op(m.Enum):
    ADD = 0
    SUB = 5
    XOR = 6


class Point(m.Product):
    x = Byte
    values = m.Bit


def test_constants():
    assert m.BitPattern("b10_01").as_bv() == m.Bits[4](9)
    assert m.repeat(1, 3) == m.Bits[3](7)
    assert m.UInt[2](2).repeat(3) == m.UInt[6](0b101010)
    assert m.Bits.concat(m.UInt[2](1), m.Bits[3](4)) == m.Bits[5](0b10001)
    assert m.tuple_(m.bit(1)).to_python() == (1,)
    assert issubclass(Byte, m.Type)
    assert m.In(Byte).undirected_t is Byte.undirected_t is Byte
    assert Point.undirected_t is Point
    with pytest.raises(m.KindError, match="don't-cares"):
        m.BitPattern("b1?").as_bv()
    with pytest.raises(m.KindError, match="2 has no width"):
        m.repeat(2, 3)


def test_a_products_items_do_not_hide_a_field():
    point = Point(x=3, values=1)
    assert [(name, int(field)) for name, field in point.items()] == [("x", 3), ("values", 1)]
    assert point.values == 1
    assert Point.values is m.Bit


def test_a_missing_magma_name_hides_no_field_or_attribute():
    class Request(m.Product):
        size = Byte

    class Stage(m.Circuit):
        io = m.IO()
        rename = 3

    assert (Request.size, Request(size=2).size, Stage.rename) == (Byte, 2, 3)


def test_decl_lists_names_and_types():
    @m.circuit.combinational
    def same(a: Byte) -> Byte:
        return a

    ports = ["a", m.In(Byte), "O", m.Out(Byte)]
    assert m.IO(a=m.In(Byte), O=m.Out(Byte)).decl() == ports
    assert same.circuit_definition.io.decl() == ports


def test_an_io_that_is_only_asked_for_decl_gives_no_ports():
    class Top(m.Circuit):
        listed = m.IO(a=m.In(Byte), O=m.Out(Byte), CLK=m.In(m.Clock)).decl()
        io = m.IO(a=m.In(m.Bit), bus=m.AnonProduct[{"y": listed[3]}], clock=m.In(m.Clock))
        assert len(io.decl()) == 6
        io.bus.y @= m.register(m.uint(io.a, 8))
        assert len(io.decl()) == 6

    sim = m.Simulator(Top)
    assert [sim(a=1), sim(a=0)] == [{"y": 0}, {"y": 1}]


def test_an_array_of_single_ports_can_be_driven():
    class Top(m.Circuit):
        io = m.IO(x=m.In(m.UInt[2]), a=m.Out(m.Bit), b=m.Out(m.Enable), c=m.Out(m.Bit))
        pins = m.array([io.c, io.b, io.a])
        pins[:2] @= io.x
        pins[2] @= pins[:2].value().reduce_xor()

    sim = m.Simulator(Top)
    assert [sim(x=x) for x in range(4)] == [(0, 0, 0), (1, 0, 1), (1, 1, 0), (0, 1, 1)]


def test_add_with_carry():
    for a, b, carry in itertools.product(range(8), range(8), range(2)):
        total, out = m.UInt[3](a).adc(b, carry)
        assert (int(out), int(total)) == divmod(a + b + carry, 8)
    assert m.SInt[3](-1).adc(-4, 0) == (3, 1)


def test_an_enum_has_bits_and_drives_a_vector():
    class Top(m.Circuit):
        io = m.IO(op=m.In(Op), low=m.Out(m.Bit), high=m.Out(m.UInt[2]), code=m.Out(m.UInt[3]))
        io.low @= io.op[0]
        io.high @= io.op[1:]
        io.code @= io.op

    sim = m.Simulator(Top)
    assert [sim(op=code) for code in (0, 5, 6)] == [(0, 0, 0), (1, 2, 5), (0, 3, 6)]


@pytest.mark.parametrize(("Source", "Sink"), [(m.UInt[3], Op), (Op, m.SInt[3])])
def test_wiring_that_could_change_a_number_or_make_no_member_needs_a_cast(Source, Sink):
    with pytest.raises(m.KindError, match="cast it"):

        class Top(m.Circuit):
            io = m.IO(I=m.In(Source), O=m.Out(Sink))
            io.O @= io.I


def test_value_is_the_driver_so_far():
    class Top(m.Circuit):
        io = m.IO(a=m.In(Byte), c=m.In(m.Bit), O=m.Out(Byte), early=m.Out(Byte), top=m.Out(m.Bit))
        io.O @= io.a
        io.early @= io.O.value()
        with m.when(io.c):
            io.O @= 255
        io.top @= io.O[7].value()

    sim = m.Simulator(Top)
    assert [sim(a=9, c=0), sim(a=9, c=1)] == [(9, 9, 0), (255, 9, 1)]


def test_value_needs_a_driver():
    with pytest.raises(m.WiringError, match="no driver yet"):

        class Top(m.Circuit):
            io = m.IO(O=m.Out(Byte))
            io.O[0] @= 1
            io.O.value()


def test_a_generators_methods_work_on_its_instances():
    class Adder(m.Generator2):
        def __init__(self):
            self.io = m.IO(a=m.In(Byte), b=m.In(Byte), O=m.Out(Byte))
            self.io.O @= self.io.a + self.io.b

            def feed(self, a):
                self.a @= a

            self.feed = feed
            self.callback = lambda x: x

        def plus(self, b):
            self.b @= b
            return self.O

    class Top(m.Circuit):
        io = m.IO(x=m.In(Byte), O=m.Out(Byte))
        adder = Adder()()
        adder.feed(io.x)
        io.O @= adder.plus(4)
        assert not hasattr(adder, "callback")

    assert m.Simulator(Top)(x=3) == 7


def test_inline_combinational_wires_under_if():
    class Top(m.Circuit):
        io = m.IO(load=m.In(m.Bit), x=m.In(Byte), O=m.Out(Byte)) + m.ClockIO()
        total = m.Register(Byte)()
        io.O @= total.O

        @m.inline_combinational()
        def logic():
            total.I @= total.O + 1  # noqa: F821
            if io.load:  # noqa: F821
                total.I @= io.x  # noqa: F821

    assert m.Simulator(Top).run(load=[0, 1, 0, 0], x=9)["O"].tolist() == [0, 1, 9, 10]


@pytest.mark.parametrize("n", [1, 3, 4])
def test_mantles_counter(n):
    sim, count = m.Simulator(m.mantle.Counter(n, has_enable=True, has_cout=True)), 0
    for enable in [1, 1, 0, 1] * 3:
        assert sim(CE=enable) == (count, enable and count == n - 1)
        count = (count + enable) % n


def test_a_producer_of_valid_is_an_output_as_an_argument():
    class Stage(m.Generator2):
        def __call__(self, I: m.Consumer(m.Valid[Byte]), O: m.Producer(m.Valid[Byte])) -> None:
            O.valid @= I.valid
            O.data @= I.data + 1

    sim = m.Simulator(Stage())
    sim.poke(I={"valid": 1, "data": 4})
    assert sim.peek("O") == {"valid": 1, "data": 5}


OWNERS = [
    (m, magma_names.IN_PACKAGE),
    (m.circuit, magma_names.IN_CIRCUIT),
    (m.mantle, magma_names.IN_MANTLE),
    (Byte, magma_names.ON_TYPES),
    (Point, magma_names.ON_TYPES),
    (Byte(1), magma_names.ON_VALUES),
    (Point(x=1, values=0), magma_names.ON_VALUES),
    (m.Wire(Byte), magma_names.ON_CIRCUITS),
    (type(m.Wire(Byte)), {"rename": magma_names.ON_CIRCUITS["rename"]}),
    (m.IO(), magma_names.ON_IO),
]


@pytest.mark.parametrize(("owner", "table"), OWNERS, ids=range(len(OWNERS)))
def test_another_magma_name_gives_its_replacement_and_that_exists(owner, table):
    for name, fix in table.items():
        with pytest.raises(m.UnknownNameError) as error:
            getattr(owner, name)
        assert error.value.fix == fix
        assert error.value.where[0].with_text.endswith("getattr(owner, name)")
        for path in re.findall(r"\bm\.(\w+(?:\.\w+)*)", fix):
            assert eval(f"m.{path}") is not None
