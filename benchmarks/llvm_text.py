"""Why LLVM IR is written as text: our writer against `llvmlite.ir`, on the same instructions."""

import timeit

from llvmlite import binding, ir

from hwdsl.targets.lowering.assembly import Assembly
from hwdsl.targets.lowering.instructions import STATE, Instructions
from hwdsl.targets.lowering.layout import Slot

REGISTERS = 5000  # each is loaded, added to, compared, chosen and stored


def with_our_writer():
    assembly = Assembly(code := Instructions())
    with assembly.function("step"):
        value = "1"
        for slot in (Slot(8 * index, 8) for index in range(REGISTERS)):
            old = code.load(STATE, slot, 64)
            total = code.binary("add", 64, old, value)
            value = code.select(code.binary("icmp ult", 64, total, old), 64, old, total)
            code.store(STATE, slot, 64, value)
    return assembly.text()


def with_llvmlite():
    module, byte, word = ir.Module(), ir.IntType(8), ir.IntType(64)
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.PointerType()] * 2), "step")
    code, value = ir.IRBuilder(function.append_basic_block()), word(1)
    for offset in (word(8 * index) for index in range(REGISTERS)):
        old = code.load(code.gep(function.args[0], [offset], source_etype=byte), typ=word, align=8)
        total = code.add(old, value)
        value = code.select(code.icmp_unsigned("<", total, old), old, total)
        code.store(value, code.gep(function.args[0], [offset], source_etype=byte), align=8)
    code.ret_void()
    return str(module)


def opcodes(text):
    (block,) = binding.parse_assembly(text).get_function("step").blocks
    return [instruction.opcode for instruction in block.instructions]


if __name__ == "__main__":
    found = opcodes(with_our_writer())
    assert found == opcodes(with_llvmlite())
    ours, theirs = (min(timeit.repeat(f, number=1)) for f in (with_our_writer, with_llvmlite))
    print("| Instructions | Our writer | llvmlite.ir | Ratio |\n|---|---|---|---|")
    print(
        f"| {len(found):,} | {ours * 1e3:.0f} ms | {theirs * 1e3:.0f} ms | {theirs / ours:.1f}x |"
    )
