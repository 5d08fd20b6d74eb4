"""The classic five-stage pipeline, for RV32I and the four multiplications.

Each stage is a method that reads the pipeline register before it and writes the one after it.
`__call__` runs them from the last to the first, so a stage takes its work before the stage behind
replaces it, and already knows whether the stage ahead has stalled or jumped.
"""

import hwdsl as m
from examples.alu import Word, alu
from examples.riscv.decode import Instruction, Kind, RegisterNumber, decode
from examples.riscv.multiplier import Multiplier

BYTE, HALF, WORD = range(3)  # the low two bits of funct3, in a load or a store


class Fetched(m.Product):
    valid: m.Bit
    pc: Word


class Decoded(m.Product):
    valid: m.Bit
    pc: Word
    instruction: Instruction
    a: Word  # rs1 and rs2, as the register file had them
    b: Word


class Executed(m.Product):
    valid: m.Bit
    pc: Word
    kind: Kind
    funct3: m.UInt[3]
    rd: RegisterNumber
    result: Word  # for a load or a store, the address
    stored: Word


class Access(m.Product):
    """A read of the word that holds `address`, or a write of the bytes in `mask`."""

    address: Word
    read: m.Bit
    mask: m.Bits[4]
    data: Word


class Retired(m.Product):
    """An instruction that has finished, for a test to compare with a reference."""

    valid: m.Bit
    pc: Word
    rd: RegisterNumber
    value: Word


class Core(
    m.Generator2, reset_type=m.Reset, output_port_names=["fetch", "access", "retired", "halted"]
):
    """Memory answers in the next cycle: `fetched` to `fetch`, and `loaded` to `access`."""

    stopping: m.Register[m.Bit]
    halted: m.Register[m.Bit]

    def __init__(self):
        self.pc = m.Register(Word)()
        self.registers = m.Memory(32, Word)()
        self.multiplier = Multiplier()()
        self.stopping = m.Register(m.Bit)()
        self.halted = m.Register(m.Bit)()
        # The pipeline registers, each named for the stage that reads it.
        self.to_decode = m.Register(Fetched)()
        self.to_execute = m.Register(Decoded)()
        self.to_memory = m.Register(Executed)()
        self.to_write_back = m.Register(Executed)()

    def __call__(self, fetched: Word, loaded: Word) -> tuple[Word, Access, Retired, m.Bit]:
        retired = self.write_back(loaded)
        access = self.memory()
        waiting, jumps, target = self.execute(retired)
        stalled = waiting or self.decode(fetched)
        fetch = self.fetch(stalled)
        if jumps:
            self.pc = target
        if jumps or self.stopping:  # what was fetched since must not run
            self.to_decode.valid = m.Bit(0)
            self.to_execute.valid = m.Bit(0)
        return fetch, access, retired, self.halted.prev()

    def fetch(self, stalled: m.Bit) -> Word:
        """Gives the address to read. A stalled instruction is simply read again."""
        if not stalled:
            self.to_decode = Fetched(valid=True, pc=self.pc)
            self.pc += 4
        return self.to_decode.pc

    def decode(self, word: Word) -> m.Bit:
        """Reads the operands, after this cycle's write-back. Tells whether it has to wait."""
        instruction = decode(word)
        ahead = self.to_memory  # what has just left the execute stage
        needs_load = (
            self.to_decode.valid
            and ahead.kind == Kind.LOAD
            and (writes(ahead, instruction.rs1) or writes(ahead, instruction.rs2))
        )
        self.to_execute = Decoded(
            valid=self.to_decode.valid and not needs_load,
            pc=self.to_decode.pc,
            instruction=instruction,
            a=self.registers[instruction.rs1],
            b=self.registers[instruction.rs2],
        )
        return needs_load

    def execute(self, retired: Retired) -> tuple[m.Bit, m.Bit, Word]:
        """Tells whether it needs another cycle, whether it jumps, and where to."""
        valid, pc = self.to_execute.valid, self.to_execute.pc
        instruction = self.to_execute.instruction
        kind, funct3 = instruction.kind, instruction.funct3

        def forwarded(number: RegisterNumber, value: Word) -> Word:
            ahead = self.to_memory.prev()
            if writes(ahead, number):
                return ahead.result
            return retired.value if writes(retired, number) else value

        a = forwarded(instruction.rs1, self.to_execute.a)
        b = forwarded(instruction.rs2, self.to_execute.b)
        result, _ = alu(
            instruction.op,
            pc if instruction.uses_pc else a,
            b if instruction.uses_rs2 else instruction.imm,
        )
        multiplies = valid and kind == Kind.MULTIPLY
        product, done = self.multiply(multiplies, funct3, a, b)
        waiting = multiplies & ~done

        target = result & ~1
        jumps = valid and (kind == Kind.JUMP or (kind == Kind.BRANCH and holds(funct3, a, b)))
        misaligned = kind in (Kind.LOAD, Kind.STORE) and not is_aligned(funct3, result)
        if valid and (kind == Kind.STOP or misaligned or (jumps and target[1])):
            kind = Kind.STOP
            self.stopping = True
        elif kind == Kind.JUMP:
            result = pc + 4
        elif kind == Kind.MULTIPLY:
            result = product
        self.to_memory = Executed(
            valid=valid and not waiting,
            pc=pc,
            kind=kind,
            funct3=funct3,
            rd=instruction.rd,
            result=result,
            stored=b,
        )
        return waiting, jumps, target

    def memory(self) -> Access:
        work = self.to_write_back = self.to_memory.prev()
        offset = work.result[:2]
        if work.funct3[:2] == BYTE:
            mask, data = m.Bits[4](0b0001) << offset, work.stored[:8].repeat(4)
        elif work.funct3[:2] == HALF:
            mask, data = m.Bits[4](0b0011) << offset, work.stored[:16].repeat(2)
        else:
            mask, data = m.Bits[4](0b1111), work.stored
        return Access(
            address=work.result,
            read=work.valid and work.kind == Kind.LOAD,
            mask=mask if work.valid and work.kind == Kind.STORE else 0,
            data=data,
        )

    def write_back(self, loaded: Word) -> Retired:
        work = self.to_write_back.prev()
        value = work.result
        if work.kind == Kind.LOAD:
            value = loaded >> m.concat(m.UInt[3](0), work.result[:2])
            if work.funct3[:2] == BYTE:
                value = m.zext_to(value[:8], 32) if work.funct3[2] else m.sext_to(value[:8], 32)
            elif work.funct3[:2] == HALF:
                value = m.zext_to(value[:16], 32) if work.funct3[2] else m.sext_to(value[:16], 32)
        stops = work.valid and work.kind == Kind.STOP
        if stops:
            self.halted = True
        retired = Retired(valid=work.valid and not stops, pc=work.pc, rd=work.rd, value=value)
        if retired.valid and work.rd != 0:
            self.registers[work.rd] = value
        return retired

    def multiply(self, request: m.Bit, funct3: m.UInt, a: Word, b: Word) -> tuple[Word, m.Bit]:
        """funct3 counts through mul, mulh, mulhsu and mulhu."""
        wide_a = m.sint(m.concat(a, a[31] and funct3 in (1, 2)))
        wide_b = m.sint(m.concat(b, b[31] and funct3 == 1))
        product, done = self.multiplier(request, wide_a, wide_b)
        return product[:32] if funct3 == 0 else product[32:], done


def writes(work: Executed | Retired, number: RegisterNumber) -> m.Bit:
    return work.valid and work.rd == number and number != 0


def holds(funct3: m.UInt, a: Word, b: Word) -> m.Bit:
    """A branch's condition. The lowest bit of funct3 turns it round."""
    match funct3[1:]:
        case 0b10:
            condition = m.sint(a) < m.sint(b)
        case 0b11:
            condition = a < b
        case _:
            condition = a == b
    return condition != funct3[0]


def is_aligned(funct3: m.UInt, address: Word) -> m.Bit:
    size = funct3[:2]
    return size == BYTE or (size == HALF and ~address[0]) or address[:2] == 0
