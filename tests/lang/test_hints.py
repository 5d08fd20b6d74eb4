"""Each error's mend, applied as written, gives what the Python meant."""

import itertools
import re

import pytest

import hwdsl as m
from tests.support.language import interpreted

U8, S8, S16, S32 = m.UInt[8], m.SInt[8], m.SInt[16], m.SInt[32]
Stream = m.ReadyValid[U8]


def hint(build, *args):
    with pytest.raises(m.HardwareError) as caught:
        build(*args)
    return caught.value.fix


def circuit(function, A, B, Result):
    class Top(m.Generator2):
        def __call__(self, a: A, b: B) -> Result:
            return function(a, b)

    return Top()


def corners(T):
    least = -(1 << T.N - 1) if issubclass(T, m.SInt) else 0
    most = least + (1 << T.N) - 1
    return sorted({least, least + 1, 0, 1, min(1000, most // 2), most - 1, most})


def assert_agrees(mended, meant, A, B, Result):
    sim = interpreted(circuit(mended, A, B, Result))
    for a, b in itertools.product(corners(A), corners(B)):
        assert sim(a, b) == meant(a, b), (a, b)


ARITHMETIC = {
    "signed product": (lambda a, b: a * b, S16, S16, S32),
    "unsigned product": (lambda a, b: a * b, U8, U8, m.UInt[16]),
    "sum": (lambda a, b: a + b, U8, U8, m.UInt[9]),
    "difference": (lambda a, b: a - b, S8, S8, m.SInt[9]),
    "shift": (lambda a, b: a << b, U8, m.UInt[3], m.UInt[16]),
    "signed input": (lambda a, b: a, S8, S8, S16),
    "unsigned input": (lambda a, b: a, U8, U8, m.UInt[16]),
}


@pytest.mark.parametrize("case", ARITHMETIC)
def test_the_code_in_a_width_hint_gives_pythons_result(case):
    meant, A, B, Result = ARITHMETIC[case]
    code = hint(circuit, meant, A, B, Result).rpartition(": ")[2]

    class Mended(m.Circuit):
        io = m.IO(a=m.In(A), b=m.In(B), O=m.Out(Result))
        io.O @= eval(code, {"m": m, "a": io.a, "b": io.b})

    sim = interpreted(Mended)
    for a, b in itertools.product(corners(A), corners(B)):
        assert sim(a=a, b=b) == meant(a, b), (a, b)


def s32(x):
    return m.sext_to(x, 32)


INDIRECT = {
    "muxed": (lambda a, b: a * b if a > 0 else b, "*"),
    "halved": (lambda a, b: (a + b) >> 1, "+"),
    "masked": (lambda a, b: (a * b) & -2, "*"),
    "shifted by a constant": (lambda a, b: a << 4, "<<"),
    "negated": (lambda a, b: -a, "-"),
    "in a list": (lambda a, b: [a - b, b][a > 0], "-"),
}


@pytest.mark.parametrize("case", INDIRECT)
def test_a_wrap_is_found_behind_other_logic(case):
    meant, symbol = INDIRECT[case]
    fix = hint(circuit, meant, S16, S16, S32)
    assert f"Its {symbol} may have wrapped" in fix and "m.sext_to(a, 32)" in fix
    assert_agrees(lambda a, b: meant(s32(a), s32(b)), meant, S16, S16, S32)


def test_arithmetic_that_only_selects_is_not_blamed():
    fix = hint(circuit, lambda a, b: a if a + 1 == 0 else b, S16, S16, S32)
    assert fix.startswith("Widen it: m.sext_to(")


def test_a_product_added_to_a_wider_sum_widens_its_operands():
    fix = hint(circuit, lambda a, b: b + a * a, S16, S32, S32)
    assert fix.endswith("m.sext_to(a, 32) * m.sext_to(b, 32)")
    sim = interpreted(circuit(lambda a, b: b + s32(a) * s32(a), S16, S32, S32))
    assert sim(1000, 7) == 7 + 1000 * 1000


def test_a_stored_product_widens_its_operands_and_its_register():
    class Multiplier(m.Generator2):
        def __init__(self, T):
            self.product = m.Register(T)()

        def __call__(self, a: S16, b: S16) -> S32:
            width = len(self.product)
            self.product = m.sext_to(a, width) * m.sext_to(b, width)
            return self.product.prev()

    assert "widen the operands, and the register" in hint(Multiplier, S16)
    sim = interpreted(Multiplier(S32))
    assert [sim(1000, -1000), sim(0, 0)] == [0, 1000 * -1000]


# What was written, its types, the hint, the mended code, and the meaning on Python's ints.
MENDS = {
    "mixed signs": (
        lambda a, b: a < b,
        (U8, S8, m.Bit),
        "m.sint(m.zext(u, 1)) for the unsigned one and m.sext(s, 1)",
        lambda a, b: m.sint(m.zext(a, 1)) < m.sext(b, 1),
        lambda a, b: a < b,
    ),
    "operands of two widths": (
        lambda a, b: a < b,
        (S8, S16, m.Bit),
        "m.sext_to(a, 16)",
        lambda a, b: m.sext_to(a, 16) < b,
        lambda a, b: a < b,
    ),
    "too wide": (
        lambda a, b: a,
        (U8, U8, m.UInt[4]),
        "a[:4]",
        lambda a, b: a[:4],
        lambda a, b: a % 16,
    ),
    "extended to fewer bits": (
        lambda a, b: m.zext_to(a, 4),
        (U8, U8, m.UInt[4]),
        "x[:4]",
        lambda a, b: a[:4],
        lambda a, b: a % 16,
    ),
    "Verilog's slice": (
        lambda a, b: a[5:2],
        (U8, U8, m.UInt[4]),
        "[2:6]",
        lambda a, b: a[2:6],
        lambda a, b: a >> 2 & 15,
    ),
    "backwards from the width": (
        lambda a, b: a[8:0],
        (U8, U8, U8),
        "[0:8]",
        lambda a, b: a[0:8],
        lambda a, b: a,
    ),
    "signed index": (
        lambda a, b: a[b],
        (U8, m.SInt[3], m.Bit),
        "int(x)",
        lambda a, b: a[int(b)],
        lambda a, b: [a >> index & 1 for index in range(8)][b],
    ),
    "constant too large": (
        lambda a, b: a + 300,
        (U8, U8, m.UInt[10]),
        "wider type",
        lambda a, b: m.zext_to(a, 10) + 300,
        lambda a, b: a + 300,
    ),
    "int with no width": (
        lambda a, b: m.concat(a, 5),
        (U8, U8, m.UInt[16]),
        "m.UInt[8](x)",
        lambda a, b: m.concat(a, U8(5)),
        lambda a, b: a + 5 * 256,
    ),
    "float": (
        lambda a, b: a * 0.5,
        (U8, U8, U8),
        "// to divide",
        lambda a, b: a // 2,
        lambda a, b: int(a * 0.5),
    ),
    "true division of ints": (
        lambda a, b: int(a) / 3,
        (S8, S8, S8),
        "//",
        lambda a, b: int(a) // 3,
        lambda a, b: a // 3,
    ),
    "float result": (
        lambda a, b: int(a) / 3,
        (S8, S8, S8),
        "round(x)",
        lambda a, b: round(int(a) / 3),
        lambda a, b: round(a / 3),
    ),
    "int past the limit": (
        lambda a, b: 1 << b,
        (U8, m.UInt[24], m.UInt[32]),
        "m.UInt[32](1) << x",
        lambda a, b: m.UInt[32](1) << b,
        lambda a, b: (1 << b) % 2**32,
    ),
    "divisor that may be 0": (
        lambda a, b: int(a) // int(b),
        (U8, U8, U8),
        "m.UInt[8](divisor)",
        lambda a, b: int(a) // U8(int(b)) if b else 0,
        lambda a, b: a // b if b else 0,
    ),
    "part of a bit": (
        lambda a, b: (a < b)[0],
        (U8, U8, m.Bit),
        "m.bits(x)",
        lambda a, b: m.bits(a < b)[0],
        lambda a, b: a < b,
    ),
    "arithmetic on an array": (
        lambda a, b: m.array([a, b]) >> 4,
        (U8, U8, m.UInt[16]),
        "m.uint(x)",
        lambda a, b: m.uint(m.array([a, b])) >> 4,
        lambda a, b: (a + 256 * b) >> 4,
    ),
    "list for a dict": (
        lambda a, b: m.dict_lookup([a, a + 1], b),
        (U8, U8, U8),
        "m.list_lookup",
        lambda a, b: m.list_lookup([a, a + 1], b),
        lambda a, b: [a, (a + 1) % 256][b] if b < 2 else 0,
    ),
}


@pytest.mark.parametrize("case", MENDS)
def test_a_mended_expression_agrees_with_python(case):
    written, types, words, mended, meant = MENDS[case]
    assert words in hint(circuit, written, *types)
    assert_agrees(mended, meant, *types)


def test_assigning_a_field_of_a_port_offers_wiring():
    class Argument(m.Generator2):
        def __call__(self, I: m.Consumer(Stream), O: m.Producer(Stream)):
            I.ready @= O.ready
            O.data @= I.data
            O.valid = 1

    class Attribute(m.Generator2):
        def __init__(self):
            self.io = m.IO(O=m.Producer(Stream))

        def __call__(self):
            self.io.O.valid = 1

    class Structural(m.Generator2):
        def __init__(self):
            self.io = m.IO(O=m.Producer(Stream))
            self.io.O.valid = 1

    class Mended(m.Generator2):
        def __call__(self, I: m.Consumer(Stream), O: m.Producer(Stream)):
            I.ready @= O.ready
            O.data @= I.data
            O.valid @= 1

    assert "@= in place of =" in hint(Argument)
    assert "O.field @= value" in hint(Attribute)
    assert "Wire it with @=" in hint(Structural)
    sim = interpreted(Mended())
    sim.poke({"I.data": 7})
    assert (sim.peek("O.valid"), sim.peek("O.data")) == (1, 7)


def test_a_register_is_driven_through_its_port():
    class Delay(m.Generator2):
        def __init__(self, is_mended):
            self.io = m.IO(I=m.In(U8), O=m.Out(U8))
            reg = m.Register(U8)()
            if is_mended:
                reg.I @= self.io.I
            else:
                reg @= self.io.I
            self.io.O @= reg.O

    assert "reg.I @= value" in hint(Delay, False)
    sim = interpreted(Delay(True))
    assert [sim(I=each) for each in (3, 4, 5)] == [0, 3, 4]


def test_a_default_before_the_conditions_removes_a_latch():
    class Gate(m.Generator2):
        def __init__(self, is_mended):
            self.io = io = m.IO(a=m.In(U8), O=m.Out(U8))
            if is_mended:
                io.O @= 9
            with m.when(io.a > 3):
                io.O @= io.a

    assert "default before the conditions" in hint(Gate, False)
    sim = interpreted(Gate(True))
    assert [sim(a=a) for a in range(6)] == [a if a > 3 else 9 for a in range(6)]


def test_a_late_memory_is_read_by_its_method_at_a_sliced_address():
    words = [10, 11, 12, 13]

    class Table(m.Generator2):
        def __init__(self, read):
            self.read = read
            self.rom = m.Memory(4, U8, read_latency=1, read_only=True, init=words)()

        def __call__(self, a: U8) -> U8:
            return self.read(self.rom, a)

    assert "mem.read(a)" in hint(Table, lambda rom, a: rom[a])
    assert "a[:2]" in hint(Table, lambda rom, a: rom.read(a))
    sim = interpreted(Table(lambda rom, a: rom.read(a[:2])))
    assert [sim(a) for a in (2, 3, 1, 0)][1:] == [words[a] for a in (2, 3, 1)]


def test_an_enum_register_starts_at_the_member_that_the_hint_names():
    class State(m.Enum):
        IDLE = 1
        BUSY = 2

    class Holder(m.Generator2):
        def __init__(self, init):
            self.state = m.Register(State, init=init)()

        def __call__(self) -> m.Bit:
            return self.state == State.IDLE

    (member,) = re.findall(r"State\.(\w+)", hint(Holder, None))
    assert interpreted(Holder(getattr(State, member)))() == 1
