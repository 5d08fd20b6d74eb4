"""From the 32 bits of an instruction to what the pipeline must do with it."""

import hwdsl as m
from examples.alu import Op, Word

RegisterNumber = m.UInt[5]
X0 = RegisterNumber(0)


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

    kind: Kind
    op: Op = Op.ADD
    funct3: m.UInt[3] = m.UInt[3](0)
    rs1: RegisterNumber = X0
    rs2: RegisterNumber = X0
    rd: RegisterNumber = X0
    imm: Word = Word(0)
    uses_pc: m.Bit = m.GND  # the ALU's first operand is the pc, not rs1
    uses_rs2: m.Bit = m.GND  # its second is rs2, not the immediate


LUI, AUIPC, JAL, JALR, BRANCH = 0b0110111, 0b0010111, 0b1101111, 0b1100111, 0b1100011
LOAD, STORE, OP_IMM, OP, FENCE = 0b0000011, 0b0100011, 0b0010011, 0b0110011, 0b0001111

OPS = [Op.ADD, Op.SLL, Op.SLT, Op.SLTU, Op.XOR, Op.SRL, Op.OR, Op.AND]  # by funct3
ALTERNATE, MULTIPLY = 0b0100000, 0b0000001  # values of funct7


def signed(*fields: m.Type) -> Word:
    """An immediate from its fields, the lowest first."""
    return m.uint(m.sext_to(m.concat(*fields), 32))


@m.combinational2
def decode(word: Word) -> Instruction:
    opcode, funct3, funct7 = word[0:7], word[12:15], word[25:32]
    rd, rs1, rs2 = word[7:12], word[15:20], word[20:25]

    i_imm = signed(word[20:32])
    s_imm = signed(word[7:12], word[25:32])
    b_imm = signed(m.Bit(0), word[8:12], word[25:31], word[7], word[31])
    u_imm = signed(m.UInt[12](0), word[12:32])
    j_imm = signed(m.Bit(0), word[21:31], word[20], word[12:20], word[31])

    op = OPS[funct3]
    is_shift = op in (Op.SLL, Op.SRL)
    if funct7 == ALTERNATE and op == Op.SRL:
        op = Op.SRA
    elif funct7 == ALTERNATE and op == Op.ADD and opcode == OP:
        op = Op.SUB
    funct7_is_legal = funct7 == 0 or op in (Op.SRA, Op.SUB)

    if opcode == LUI:
        return Instruction(kind=Kind.COMPUTE, rd=rd, imm=u_imm)
    if opcode == AUIPC:
        return Instruction(kind=Kind.COMPUTE, rd=rd, imm=u_imm, uses_pc=True)
    if opcode == JAL:
        return Instruction(kind=Kind.JUMP, rd=rd, imm=j_imm, uses_pc=True)
    if opcode == JALR and funct3 == 0:
        return Instruction(kind=Kind.JUMP, rd=rd, rs1=rs1, imm=i_imm)
    if opcode == BRANCH and funct3 not in (2, 3):
        return Instruction(
            kind=Kind.BRANCH, funct3=funct3, rs1=rs1, rs2=rs2, imm=b_imm, uses_pc=True
        )
    if opcode == LOAD and funct3 in (0, 1, 2, 4, 5):
        return Instruction(kind=Kind.LOAD, funct3=funct3, rd=rd, rs1=rs1, imm=i_imm)
    if opcode == STORE and funct3 <= 2:
        return Instruction(kind=Kind.STORE, funct3=funct3, rs1=rs1, rs2=rs2, imm=s_imm)
    if opcode == OP_IMM and (funct7_is_legal or not is_shift):
        return Instruction(kind=Kind.COMPUTE, op=op, rd=rd, rs1=rs1, imm=i_imm)
    if opcode == OP and funct7_is_legal:
        return Instruction(kind=Kind.COMPUTE, op=op, rd=rd, rs1=rs1, rs2=rs2, uses_rs2=True)
    if opcode == OP and funct7 == MULTIPLY and funct3 < 4:
        return Instruction(kind=Kind.MULTIPLY, funct3=funct3, rd=rd, rs1=rs1, rs2=rs2)
    if opcode == FENCE and funct3 == 0:
        return Instruction(kind=Kind.COMPUTE)  # memory is used in order anyway
    return Instruction(kind=Kind.STOP)
