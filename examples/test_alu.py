import itertools

from examples.alu import Op, alu


def signed(word):
    return word - (word >> 31 << 32)


MODEL = {
    Op.ADD: lambda a, b: a + b,
    Op.SUB: lambda a, b: a - b,
    Op.AND: lambda a, b: a & b,
    Op.OR: lambda a, b: a | b,
    Op.XOR: lambda a, b: a ^ b,
    Op.SLL: lambda a, b: a << b % 32,
    Op.SRL: lambda a, b: a >> b % 32,
    Op.SRA: lambda a, b: signed(a) >> b % 32,
    Op.SLT: lambda a, b: signed(a) < signed(b),
    Op.SLTU: lambda a, b: a < b,
}
WORDS = [0, 1, 33, 0x7FFF_FFFF, 0x8000_0000, 0xDEAD_BEEF, 0xFFFF_FFFF]


def test_every_operation(simulator):
    sim = simulator(alu)
    for op, a, b in itertools.product(Op, WORDS, WORDS):
        result = MODEL[op](a, b) % 2**32
        assert sim(op=op, a=a, b=b) == (result, result == 0)


def test_it_computes_on_ints_too():
    assert alu(Op.SUB, 3, 5) == (2**32 - 2, 0)
