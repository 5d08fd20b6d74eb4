"""From the 32 bits of an instruction to what the pipeline must do with it."""

import hwdsl as m
from examples.alu import Op, Word

RegisterNumber = m.UInt[5]


class Kind(m.Enum):
    COMPUTE = 0
    MULTIPLY = 1
    LOAD = 2
    STORE = 3
    BRANCH = 4
    JUMP = 5
    STOP = 6  # ecall, ebreak, and whatever is not an instruction


class Instruction(m.Product):
    """A register that the instruction does not use is given as x0, which makes no hazard."""

    kind = Kind
    op = Op
    funct3 = m.UInt[3]
    rs1 = RegisterNumber
    rs2 = RegisterNumber
    rd = RegisterNumber
    immediate = Word
    uses_pc = m.Bit  # the ALU's first operand is the pc, not rs1
    uses_immediate = m.Bit  # its second is the immediate, not rs2


LUI, AUIPC, JAL, JALR, BRANCH = 0b0110111, 0b0010111, 0b1101111, 0b1100111, 0b1100011
LOAD, STORE, OP_IMM, OP, FENCE = 0b0000011, 0b0100011, 0b0010011, 0b0110011, 0b0001111

OPS = [Op.ADD, Op.SLL, Op.SLT, Op.SLTU, Op.XOR, Op.SRL, Op.OR, Op.AND]  # by funct3
ALTERNATE, MULTIPLY = 0b0100000, 0b0000001  # values of funct7


def signed(*fields):
    """An immediate from its fields, the lowest first."""
    return m.uint(m.sext_to(m.concat(*fields), 32))


@m.combinational2
def decode(word: Word) -> Instruction:
    opcode, funct3, funct7 = word[0:7], word[12:15], word[25:32]
    rd, rs1, rs2 = word[7:12], word[15:20], word[20:25]

    i_immediate = signed(word[20:32])
    s_immediate = signed(word[7:12], word[25:32])
    b_immediate = signed(m.Bit(0), word[8:12], word[25:31], word[7], word[31])
    u_immediate = signed(m.UInt[12](0), word[12:32])
    j_immediate = signed(m.Bit(0), word[21:31], word[20], word[12:20], word[31])

    def instruction(kind, op=Op.ADD, rd=0, rs1=0, rs2=0, immediate=None, uses_pc=False):
        return Instruction(
            kind=kind,
            op=op,
            funct3=funct3,
            rs1=rs1,
            rs2=rs2,
            rd=rd,
            immediate=i_immediate if immediate is None else immediate,
            uses_pc=uses_pc,
            uses_immediate=immediate is not None,
        )

    op = OPS[funct3]
    is_shift = op in (Op.SLL, Op.SRL)
    if funct7 == ALTERNATE and op == Op.SRL:
        op = Op.SRA
    elif funct7 == ALTERNATE and op == Op.ADD and opcode == OP:
        op = Op.SUB
    funct7_is_legal = funct7 == 0 or op in (Op.SRA, Op.SUB)

    if opcode == LUI:
        return instruction(Kind.COMPUTE, rd=rd, immediate=u_immediate)
    if opcode == AUIPC:
        return instruction(Kind.COMPUTE, rd=rd, immediate=u_immediate, uses_pc=True)
    if opcode == JAL:
        return instruction(Kind.JUMP, rd=rd, immediate=j_immediate, uses_pc=True)
    if opcode == JALR and funct3 == 0:
        return instruction(Kind.JUMP, rd=rd, rs1=rs1, immediate=i_immediate)
    if opcode == BRANCH and funct3 not in (2, 3):
        return instruction(Kind.BRANCH, rs1=rs1, rs2=rs2, immediate=b_immediate, uses_pc=True)
    if opcode == LOAD and funct3 in (0, 1, 2, 4, 5):
        return instruction(Kind.LOAD, rd=rd, rs1=rs1, immediate=i_immediate)
    if opcode == STORE and funct3 <= 2:
        return instruction(Kind.STORE, rs1=rs1, rs2=rs2, immediate=s_immediate)
    if opcode == OP_IMM and (funct7_is_legal or not is_shift):
        return instruction(Kind.COMPUTE, op, rd=rd, rs1=rs1, immediate=i_immediate)
    if opcode == OP and funct7_is_legal:
        return instruction(Kind.COMPUTE, op, rd=rd, rs1=rs1, rs2=rs2)
    if opcode == OP and funct7 == MULTIPLY and funct3 < 4:
        return instruction(Kind.MULTIPLY, rd=rd, rs1=rs1, rs2=rs2)
    if opcode == FENCE and funct3 == 0:
        return instruction(Kind.COMPUTE)  # memory is used in order, so there is nothing to wait for
    return instruction(Kind.STOP)
