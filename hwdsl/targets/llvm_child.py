"""A program that does one task with LLVM: the job comes in as JSON, and the result goes out.

It imports nothing of hwdsl, so that it starts quickly.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

import llvmlite.binding as llvm

_SIGNED_SHIFT = re.compile(r"^(  \S+ = shl(?: nuw)?) nsw", re.MULTILINE)
_VARIABLE_SHIFT = re.compile(
    r"^(?P<head>  \S+ = (?:shl|lshr)[a-z ]* i(?P<bits>16|32|64) [^,\n]+, )(?P<amount>%[^\s,]+)",
    re.MULTILINE,
)


def machine_for(triple: str, chip: str, features: str, level: int = 2) -> llvm.TargetMachine:
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(chip, features, level, "pic", "small")


def list_choices(triple: str) -> bytes:
    """Has LLVM print its chips and features."""
    machine_for(triple, "help", "")
    return b""


def implied(triple: str, chip: str, features: str, asked: list[str]) -> bytes:
    """Those of `asked` that a chip and its features amount to.

    llvmlite cannot list them; but LLVM inlines a function only if the caller has all its features.
    """
    machine = machine_for(triple, chip, features)
    text = ""
    for index, feature in enumerate(asked):
        more = f"{features},+{feature}".lstrip(",")
        text += f"""
        define void @callee{index}(ptr %p) "target-features"="{more}" {{
          store i8 1, ptr %p
          ret void
        }}
        define void @caller{index}(ptr %p) {{
          call void @callee{index}(ptr %p)
          ret void
        }}"""
    module = _parsed(text, machine)
    _optimize(module, machine, 2)
    callers = (str(module.get_function(f"caller{index}")) for index in range(len(asked)))
    found = [each for each, caller in zip(asked, callers, strict=True) if "store" in caller]
    return json.dumps(found).encode()


def compile_texts(
    texts: list[str],
    link: list[str],
    boxes: list[str],
    exported: list[str],
    triple: str,
    chip: str,
    features: str,
    level: int,
    stage: str,
    optimize: bool,
) -> bytes:
    """Only the functions in `exported` can be seen from outside."""
    machine = machine_for(triple, chip, features, level)
    module, *others = (_parsed(text, machine) for text in texts)
    for other in others:
        module.link_in(other)
    for path in link:
        try:
            module.link_in(_library(path, machine))
        except RuntimeError as error:
            raise RuntimeError(f"{path} cannot be linked: {error}") from None
    _hide(module, exported)
    _check_links(module, machine, boxes)
    module.verify()
    if optimize and level:
        _optimize(module, machine, level)
    if triple.startswith("nvptx"):
        module = _parsed(_with_safe_shifts(str(module)), machine)
    if stage == "machine":
        return bytes(machine.emit_object(module))
    return str(module if stage == "llvm" else machine.emit_assembly(module)).encode()


def _with_safe_shifts(text: str) -> str:
    """Keeps LLVM 22's NVPTX back end from two wrong rewrites, whichever pass made the shift.

    It drops a test of a shift's amount, since PTX clamps that; but PTX reads only the low 32 bits.
    And it widens `shl nsw` by the top bit's index as a product with a negative number. See pull
    requests 201165 and 200924 at https://github.com/llvm/llvm-project.
    """

    def hide_amount(shift: re.Match[str]) -> str:
        bits, copy = shift["bits"], f"%hwdsl.amount{shift.start()}"
        register = {"16": "h", "32": "r", "64": "l"}[bits]
        move = f'asm "mov.b{bits} $0, $1;", "={register},{register}"(i{bits} {shift["amount"]})'
        return f"  {copy} = call i{bits} {move} nounwind memory(none)\n{shift['head']}{copy}"

    return _VARIABLE_SHIFT.sub(hide_amount, _SIGNED_SHIFT.sub(r"\1", text))


def _parsed(text: str, machine: llvm.TargetMachine) -> llvm.ModuleRef:
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    return module


def _library(path: str, machine: llvm.TargetMachine) -> llvm.ModuleRef:
    """Without the chip that it was compiled for, whose instructions the object must not need."""
    data = Path(path).read_bytes()
    is_text = path.endswith(".ll")
    module = llvm.parse_assembly(data.decode("utf-8-sig")) if is_text else llvm.parse_bitcode(data)
    own_chip = r'"(target-cpu|target-features|tune-cpu)"="[^"]*"'
    return _parsed(re.sub(own_chip, "nounwind", str(module)), machine)


def _hide(module: llvm.ModuleRef, exported: list[str]) -> None:
    for value in (*module.functions, *module.global_variables):
        if not (value.is_declaration or value.name in exported or value.name.startswith("llvm.")):
            value.linkage = "internal"


def _check_links(module: llvm.ModuleRef, machine: llvm.TargetMachine, boxes: list[str]) -> None:
    """Also drops what nothing uses, so that a large library costs only what is called."""
    for function in module.functions:
        found = str(function.global_value_type)
        if function.name in boxes and found != "void (ptr, ptr)":
            wanted = "void (const uint64_t *inputs, uint64_t *outputs)"
            raise RuntimeError(f"the linked function {function.name} is {found}, not {wanted}")
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, _builder(machine, 0))
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and not value.name.startswith("llvm."):
            raise RuntimeError(f"no linked file defines {value.name}")
        if value.name == "llvm.global_ctors" and "@" in str(value).partition("=")[2]:
            raise RuntimeError("a linked file has a static constructor, which would never be run")


def _builder(machine: llvm.TargetMachine, level: int) -> llvm.PassBuilder:
    options = llvm.create_pipeline_tuning_options(level)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    return llvm.create_pass_builder(machine, options)


def _optimize(module: llvm.ModuleRef, machine: llvm.TargetMachine, level: int) -> None:
    builder = _builder(machine, level)
    builder.getModulePassManager().run(module, builder)


def main() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    tasks: dict[str, Callable[..., bytes]] = {
        "list": list_choices,
        "implied": implied,
        "compile": compile_texts,
    }
    try:
        sys.stdout.buffer.write(tasks[sys.argv[1]](**json.load(sys.stdin)))
    except (RuntimeError, OSError, UnicodeError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
