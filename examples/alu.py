"""A 32-bit ALU. The same function is a circuit and, called on ints, its own model."""

import hwdsl as m

Word = m.UInt[32]


class Op(m.Enum):
    ADD = 0
    SUB = 1
    AND = 2
    OR = 3
    XOR = 4
    SLL = 5
    SRL = 6
    SRA = 7
    SLT = 8
    SLTU = 9


@m.combinational2(output_port_names=["result", "zero"])
def alu(op: Op, a: Word, b: Word) -> tuple[Word, m.Bit]:
    match op:
        case Op.ADD:
            result = a + b
        case Op.SUB:
            result = a - b
        case Op.AND:
            result = a & b
        case Op.OR:
            result = a | b
        case Op.XOR:
            result = a ^ b
        case Op.SLL:
            result = a << b[:5]
        case Op.SRL:
            result = a >> b[:5]
        case Op.SRA:
            result = m.uint(m.sint(a) >> b[:5])
        case Op.SLT:
            result = m.uint(m.sint(a) < m.sint(b), 32)
        case Op.SLTU:
            result = m.uint(a < b, 32)
    return result, result == 0
