"""The assembler, judged by what the `unicorn` emulator makes of its output."""

import operator

import pytest

from examples.riscv.assembler import AssemblyError, assemble, load
from examples.riscv.reference import emulate

A, B = -0x1234_5679, 13
A_UNSIGNED = A % 2**32


def result(source):
    return emulate(assemble(f"li a1, {A}\nli a2, {B}\n{source}\nebreak"))[-1].registers[10]


@pytest.mark.parametrize(
    ("name", "with_immediate", "expected"),
    [
        ("add", "addi", A + B),
        ("xor", "xori", A ^ B),
        ("or", "ori", A | B),
        ("and", "andi", A & B),
        ("slt", "slti", 1),
        ("sltu", "sltiu", 0),
        ("sll", "slli", A << B),
        ("srl", "srli", A_UNSIGNED >> B),
        ("sra", "srai", A >> B),
        ("sub", None, A - B),
        ("mul", None, A * B),
        ("mulh", None, A * B >> 32),
        ("mulhu", None, A_UNSIGNED * B >> 32),
    ],
)
def test_arithmetic(name, with_immediate, expected):
    assert result(f"{name} a0, a1, a2") == expected % 2**32
    if with_immediate:
        assert result(f"{with_immediate} a0, a1, {B}") == expected % 2**32


@pytest.mark.parametrize("name", ["beq", "bne", "blt", "bge", "ble", "bgt", "bltu", "bgeu"])
def test_branches_reach_far(name):
    compare = getattr(operator, name[1:3])
    values = {"a1": A_UNSIGNED if name.endswith("u") else A, "a2": B}
    for left, right in [("a1", "a2"), ("a2", "a1"), ("a1", "a1")]:
        source = f"li a0, 1\n{name} {left}, {right}, on\nli a0, 0\nj on\n.space 2700\non:"
        assert result(source) == compare(values[left], values[right])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("mulhsu a0, a1, a1", A * A_UNSIGNED >> 32),
        ("lui a0, 0xFEDCB", 0xFEDCB000),
        ("auipc a0, 1", 0x1000 + 12),
        ("li a0, 0x7FFFFFFF", 2**31 - 1),
        ("li a0, 2048", 2048),
        ("li a0, '#' # a comment", ord("#")),
        ("sw a1, 1000(x0)\nlb a0, 1000(x0)", 0x87 - 0x100),
        ("sh a1, 1002(x0)\nlhu a0, 1002(x0)", 0xA987),
        ("sh a1, 1002(x0)\nlh a0, 1002(x0)", 0xA987 - 0x10000),
        ("li t0, 2000\nsb a1, -999(t0)\nlbu a0, 1001(x0)", 0x87),
        ('j on\ntext: .string "a,#\\n"\non: lw a0, text(x0)', int.from_bytes(b"a,#\n", "little")),
        ("j on\nback: li a0, 5\nret\n.space 7000\non: call back", 5),
    ],
)
def test_constants_memory_and_jumps(source, expected):
    assert result(source) == expected % 2**32


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("div a0, a0, a0", "cannot assemble div"),
        ("add a0, a1", "write it as: add rd, rs1, rs2"),
        ("mv a0", "mv takes 2 operands"),
        ("add a0, a1, x32", "x32 is not a register"),
        ("addi a0, a0, 2048", "2048 is outside -2048 to 2047"),
        ("j nowhere", "nowhere is not a number or a known name"),
        ("start: nop", "start is defined twice"),
        ('.string "open', 'cannot read "open'),
    ],
)
def test_an_error_names_its_line(line, message):
    with pytest.raises(AssemblyError, match=f"bad.s:2: {message}"):
        assemble(f"start: nop\n{line}", "bad.s")


def test_a_file_may_have_a_byte_order_mark_and_crlf(tmp_path):
    file = tmp_path / "my program.s"
    file.write_bytes(b"\xef\xbb\xbfon:\tnop\r\n\tj on\r\n")
    assert load(file) == assemble("on: nop\nj on")
