"""A small assembler for the core's programs, in the GNU assembler's syntax.

It has labels, `#` comments, the usual pseudo-instructions, and `.word`, `.string`, `.space` and
`.equ`. A value is a number, a character in quotes or a name. Everything is padded to whole words,
and the program starts at address 0.
"""

import ast
import re
import struct
from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"

_NAMES = "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11"
REGISTERS = {name: n for n, name in enumerate([*_NAMES.split(), "t3", "t4", "t5", "t6"])}
REGISTERS |= {f"x{n}": n for n in range(32)}


def _group(opcode, names, funct7=0):
    """The fixed bits of instructions that are listed in the order of funct3; `-` is a gap."""
    listed = enumerate(names.split())
    return {name: funct7 << 25 | funct3 << 12 | opcode for funct3, name in listed if name != "-"}


# Each format's operands, and its instructions.
FORMATS = {
    "rd, rs1, rs2": _group(0x33, "add sll slt sltu xor srl or and")
    | _group(0x33, "sub - - - - sra", 0x20)
    | _group(0x33, "mul mulh mulhsu mulhu", 0x01),
    "rd, rs1, immediate": _group(0x13, "addi - slti sltiu xori - ori andi"),
    "rd, rs1, shift": _group(0x13, "- slli - - - srli") | _group(0x13, "- - - - - srai", 0x20),
    "rd, immediate(rs1)": _group(0x03, "lb lh lw - lbu lhu") | _group(0x67, "jalr"),
    "rs2, offset(rs1)": _group(0x23, "sb sh sw"),
    "rs1, rs2, label": _group(0x63, "beq bne - - blt bge bltu bgeu"),
    "rd, upper": {"lui": 0x37, "auipc": 0x17},
    "rd, target": {"jal": 0x6F},
    "": {"fence": 0x0FF0_000F, "ecall": 0x73, "ebreak": 0x0010_0073},
}
_INSTRUCTIONS = {
    name: (form, bits) for form, each in FORMATS.items() for name, bits in each.items()
}

# The operands that are numbers: the range, and (lowest bit, width, place in the word) of each part.
_NUMBERS = {
    "immediate": (range(-2048, 2048), [(0, 12, 20)]),
    "shift": (range(32), [(0, 5, 20)]),
    "offset": (range(-2048, 2048), [(0, 5, 7), (5, 7, 25)]),
    "upper": (range(1 << 20), [(0, 20, 12)]),
    "label": (range(-4096, 4096, 2), [(11, 1, 7), (1, 4, 8), (5, 6, 25), (12, 1, 31)]),
    "target": (range(-1 << 20, 1 << 20, 2), [(12, 8, 12), (11, 1, 20), (1, 10, 21), (20, 1, 31)]),
}
_REGISTER_PLACES = {"rd": 7, "rs1": 15, "rs2": 20}
_ANY_WORD = range(-1 << 31, 1 << 32)

_PSEUDO = {
    "nop": "addi x0 x0 0",
    "mv": "addi {0} {1} 0",
    "not": "xori {0} {1} -1",
    "neg": "sub {0} x0 {1}",
    "beqz": "beq {0} x0 {1}",
    "bnez": "bne {0} x0 {1}",
    "bgt": "blt {1} {0} {2}",
    "ble": "bge {1} {0} {2}",
    "j": "jal x0 {0}",
    "call": "jal ra {0}",
    "ret": "jalr x0 0 ra",
}

_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|#.*|[\w.]+:|[^\s,()#]+""")


class AssemblyError(ValueError):
    pass


def load(path):
    """The words of the program in a file. A bare name is one of those in programs/."""
    bundled = PROGRAMS / f"{path}.s"
    file = bundled if Path(path).name == path and bundled.exists() else Path(path)
    return assemble(file.read_text(encoding="utf-8-sig"), file.name)


def assemble(source, file_name="<source>"):
    """The words of a program. The first pass finds the labels, and the second uses them."""
    names: dict[str, int] = {}
    for final in (False, True):
        code = bytearray()
        for number, line in enumerate(source.splitlines(), 1):
            try:
                code += _Line(len(code), names, final).assemble(line)
            except AssemblyError as error:
                raise AssemblyError(f"{file_name}:{number}: {error}\n  {line.strip()}") from None
    return [word for (word,) in struct.iter_unpack("<I", code)]


class _Line:
    def __init__(self, address, names, final):
        self.address, self.names, self.final = address, names, final

    def assemble(self, line):
        tokens = [token for token in _TOKEN.findall(line) if not token.startswith("#")]
        while tokens and tokens[0].endswith(":"):
            self.define(tokens.pop(0)[:-1], self.address)
        match tokens:
            case []:
                return b""
            case [".equ", name, value]:
                self.define(name, self.number(value, _ANY_WORD, known=True))
                return b""
            case [".space", size]:
                return _padded(bytes(self.number(size, range(1 << 24), known=True)))
            case [".string", text] if text.startswith('"'):
                return _padded(self.literal(text).encode() + b"\0")
            case [".word", *values]:
                words = [self.number(value, _ANY_WORD) for value in values]
            case ["li" | "la", rd, value]:
                words = self.constant(rd, value)
            case _:
                name, *operands = tokens
                words = [self.instruction(name, operands)]
        return b"".join(struct.pack("<I", word & 0xFFFF_FFFF) for word in words)

    def define(self, name, value):
        if name in self.names and not self.final:
            raise AssemblyError(f"{name} is defined twice")
        self.names[name] = value

    def literal(self, text):
        try:
            return ast.literal_eval(text)
        except (SyntaxError, ValueError):
            raise AssemblyError(f"cannot read {text}") from None

    def number(self, text, allowed, base=0, known=False):
        if text in self.names:
            value = self.names[text] - base
        elif re.fullmatch(r"-?(0|[1-9]\d*|0x[0-9a-fA-F]+|0b[01]+)", text):
            value = int(text, 0) - base
        elif re.fullmatch(r"'(\\.|[^'\\])'", text) and len(self.literal(text)) == 1:
            value = ord(self.literal(text)) - base
        elif self.final or known:
            raise AssemblyError(f"{text} is not a number or a known name")
        else:
            return 0
        if value not in allowed:
            steps = f" in steps of {allowed.step}" if allowed.step > 1 else ""
            raise AssemblyError(f"{value} is outside {allowed[0]} to {allowed[-1]}{steps}")
        return value

    def constant(self, rd, text):
        """A name always takes two instructions, since the first pass may not know its value."""
        value = self.number(text, _ANY_WORD)
        upper, lower = divmod(value + 2048, 4096)
        upper, lower = upper % (1 << 20), str(lower - 2048)
        if not upper and text[0] in "-'0123456789":
            return [self.instruction("addi", [rd, "x0", lower])]
        return [
            self.instruction("lui", [rd, str(upper)]),
            self.instruction("addi", [rd, rd, lower]),
        ]

    def instruction(self, name, operands):
        if name in _PSEUDO:
            if len(operands) != _PSEUDO[name].count("{"):
                raise AssemblyError(f"{name} takes {_PSEUDO[name].count('{')} operands")
            name, *operands = _PSEUDO[name].format(*operands).split()
        if name not in _INSTRUCTIONS:
            raise AssemblyError(f"cannot assemble {name}")
        form, word = _INSTRUCTIONS[name]
        fields = re.findall(r"\w+", form)
        if len(operands) != len(fields):
            raise AssemblyError(f"write it as: {name} {form}")
        for field, text in zip(fields, operands, strict=True):
            if field in _NUMBERS:
                allowed, parts = _NUMBERS[field]
                value = self.number(text, allowed, self.address * (field in ("label", "target")))
                word |= sum((value >> low) % (1 << width) << place for low, width, place in parts)
            elif text in REGISTERS:
                word |= REGISTERS[text] << _REGISTER_PLACES[field]
            else:
                raise AssemblyError(f"{text} is not a register")
        return word


def _padded(data):
    return data + bytes(-len(data) % 4)
