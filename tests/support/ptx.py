"""Translates PTX to C, so that a CPU can run what a GPU would be given.

Each instruction means what NVIDIA's PTX manual says. Only those that LLVM makes of integer code
are known, and any other is an error. Every register is a `u64` whose unused bits are 0.
"""

import ctypes
import re
import subprocess
import tempfile
from pathlib import Path

_PRELUDE = """
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef signed char s8; typedef short s16; typedef int s32;
typedef unsigned long u64; typedef long s64;
typedef unsigned __int128 u128; typedef __int128 s128;
static __thread u64 ctaid_x, tid_x;

/* A shift's amount has 32 bits, and is clamped to the width. */
static u64 shl(u64 a, u32 by) { return by > 63 ? 0 : a << by; }
static u64 shru(u64 a, u32 by) { return by > 63 ? 0 : a >> by; }
static u64 shrs(s64 a, u32 by) { return a >> (by > 63 ? 63 : by); }
static u64 bfeu(u64 a, u8 low, u8 size) { return shru(a, low) & ~shl(-1, size); }
static u64 bfes(s64 a, u8 low, u8 size) {
  if (size > 63) return shrs(a, low);
  return size ? shrs(shl(shrs(a, low), 64 - size), 64 - size) : 0;
}
static u64 bfi(u64 part, u64 whole, u8 low, u8 size) {
  u64 mask = shl(~shl(-1, size), low);
  return whole & ~mask | shl(part, low) & mask;
}
static u64 prmt(u64 bytes, u32 picks) {
  u64 result = 0;
  for (int at = 0; at < 4; at++, picks >>= 4) {
    s8 byte = bytes >> 8 * (picks & 7);
    result |= (u64)(u8)(picks & 8 ? byte >> 7 : byte) << 8 * at;
  }
  return result;
}
static u64 brev(u64 a, int width) {
  u64 result = 0;
  for (; width--; a >>= 1) result = result << 1 | a & 1;
  return result;
}
"""

# The last thread runs first, so that none can count on those before it.
_LAUNCH = """
void launch(u32 blocks, u32 threads, u64 **values) {{
  for (u64 index = (u64)blocks * threads; index--;) {{
    ctaid_x = index / threads, tid_x = index % threads;
    {kernel}({arguments});
  }}
}}
"""

# {0}, {1}, ... are the operands as the instruction's type; {r[0]}, ... are all of their bits.
_VALUES = {
    "mov": "{0}",
    **{f"cvta.{to}{space}": "{0}" for to in ("", "to.") for space in ("local", "global")},
    "add": "{r[0]} + {r[1]}",
    "sub": "{r[0]} - {r[1]}",
    "neg": "-{r[0]}",
    "abs": "{0} < 0 ? -{r[0]} : {r[0]}",
    "mul.lo": "{r[0]} * {r[1]}",
    "mad.lo": "{r[0]} * {r[1]} + {r[2]}",
    "mul.wide": "(u64){0} * {1}",
    "mad.wide": "(u64){0} * {1} + {r[2]}",
    "mul.hi": "({sign}128){0} * {1} >> {width}",
    "div": "{1} ? {0} / {1} : 0xBAD",
    "rem": "{1} ? {0} % {1} : 0xBAD",
    "min": "{0} < {1} ? {0} : {1}",
    "max": "{0} < {1} ? {1} : {0}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "~{0}",
    "shl": "shl({0}, {r[1]})",
    "shr": "shr{sign}({0}, {r[1]})",
    "shf.l.wrap": "({r[1]} << 32 | {0}) << ({2} & 31) >> 32",
    "shf.r.wrap": "({r[1]} << 32 | {0}) >> ({2} & 31)",
    "bfe": "bfe{sign}({0}, {1}, {2})",
    "bfi": "bfi({0}, {1}, {2}, {3})",
    "prmt": "prmt({r[1]} << 32 | {0}, {2})",
    "popc": "__builtin_popcountl({0})",
    "clz": "{0} ? __builtin_clzl({0}) - 64 + {width} : {width}",
    "brev": "brev({0}, {width})",
    "selp": "{r[2]} ? {0} : {1}",
    "setp.eq": "{0} == {1}",
    "setp.ne": "{0} != {1}",
    "setp.lt": "{0} < {1}",
    "setp.le": "{0} <= {1}",
    "setp.gt": "{0} > {1}",
    "setp.ge": "{0} >= {1}",
}
_MASKS = {"p": 1, "rs": 0xFFFF, "r": 0xFFFF_FFFF}  # by the names that LLVM gives registers
_FUNCTION = re.compile(
    r"^(?:\.visible )?\.(entry|func)\s+(?:\([^)]*\) )?([\w$]+)\s*\(([^)]*)\)[^{;]*\n\{(.*?)^\}",
    re.MULTILINE | re.DOTALL,
)
_DATA = re.compile(r"\.(?:global|local) \.align (\d+) \.[bu](\d+)\s+([\w$]+)\[(\d+)\](.*)")


def launcher(ptx):
    """A C function of (blocks, threads, pointers to the arguments) that runs the kernel."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.so")
        command = ["gcc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", path]
        subprocess.run(command, input=_program(ptx), text=True, check=True)
        launch = ctypes.CDLL(str(path)).launch
    launch.argtypes, launch.restype = (ctypes.c_uint, ctypes.c_uint, ctypes.c_void_p), None
    return launch


def _program(ptx):
    ptx = re.sub(r"//.*", "", ptx)
    heads = [f"static {_data(line)}" for line in re.findall(r"^\.global .*", ptx, re.MULTILINE)]
    bodies = []
    for kind, name, parameters, body in _FUNCTION.findall(ptx):
        names = re.findall(r"\.param .* ([\w$]+)", parameters)
        head = f"static u64 {name}({', '.join(f'u64 {each}' for each in names)})"
        heads.append(f"{head};")
        bodies += [head, "{ u64 func_retval0;", *_body(body), "}"]
        if kind == "entry":
            arguments = ", ".join(f"*values[{index}]" for index in range(len(names)))
            bodies.append(_LAUNCH.format(kernel=name, arguments=arguments))
    return "\n".join([_PRELUDE, *heads, *bodies])


def _data(line):
    alignment, width, name, size, values = _DATA.match(line).groups()
    return f"_Alignas({alignment}) u{width} {name}[{size}]{values};"


def _body(text):
    registers = dict.fromkeys(re.findall(r"%(?:[a-z]+\d+|SPL?)\b", text))
    yield from (f"u64 {name[1:]};" for name in registers)
    tables = {}
    for table in re.finditer(r"(\S+): \.branchtargets([^;]*);", text):
        tables[table[1]] = table[2].replace(",", " ").split()
        text = text.replace(table[0], "")
    for line in re.findall(r"\s*([{}](?=\s)|[\w$]+:|[^;\s][^;]*;)", text):
        if not line.endswith(";"):
            yield line + ";"
        elif line.startswith(".param"):
            yield f"u64 {line.split()[-1]}"
        elif line.startswith(".local"):
            yield _data(line)
        elif not line.startswith((".reg", ".pragma")):
            guard, name, rest = re.match(r"(?:@(\S+) )?([\w.]+)(.*);", line, re.DOTALL).groups()
            operands = re.findall(r"\{.*?\}|\(.*?\)|[^,\s]+", rest, re.DOTALL)
            statement = _statement(name, operands, tables)
            yield f"if ({guard.replace('%', '')}) {{ {statement} }}" if guard else statement


def _statement(name, operands, tables):
    match name.removesuffix(".uni"), operands:
        case "ret", []:
            return "return func_retval0;"
        case "bra", [label]:
            return f"goto {label};"
        case "brx.idx", [index, table]:
            cases = (f"case {at}: goto {label};" for at, label in enumerate(tables[table]))
            return f"switch ({_read(index)}) {{ {' '.join(cases)} default: __builtin_trap(); }}"
        case "call", [*results, function, arguments]:
            return "".join(f"{each} = " for each in results) + f"{function}{arguments};"
    op, _, kind = name.rpartition(".")
    sign, width = "s" if kind[0] == "s" else "u", 8 if kind == "pred" else int(kind[1:])
    if op.split(".")[0] in ("ld", "st"):
        return _access(op, f"{sign}{width}", *operands)
    target, *sources = operands
    if op == "mov" and "{" in target:
        parts = _elements(target)
        shifts = range(0, width, width // len(parts))
        whole = _read(sources[0])
        return " ".join(_write(p, f"{whole} >> {n}") for p, n in zip(parts, shifts, strict=True))
    if op == "mov" and "{" in sources[0]:
        parts = _elements(sources[0])
        size = width // len(parts)
        shifted = (f"(u64)(u{size}){_read(part)} << {size * at}" for at, part in enumerate(parts))
        return _write(target, " | ".join(shifted))
    raw = list(map(_read, sources))
    typed = [f"({sign}{width}){each}" for each in raw]
    if re.fullmatch(r"cvt\.[us]\d+", op):
        return _write(target, f"({op[4:]}){typed[0]}")
    if op not in _VALUES or (kind[0] == "f" and op != "mov"):
        raise NotImplementedError(f"the PTX instruction {name}")
    return _write(target, _VALUES[op].format(*typed, r=raw, sign=sign, width=width))


def _access(op, kind, *operands):
    place, values = operands if op.startswith("st") else operands[::-1]
    base, _, offset = place.strip("[]").partition("+")
    start = f"(u64)&{base}" if ".param" in op else _read(base)
    moves = [
        f"at[{index}] = {_read(value)};" if op.startswith("st") else _write(value, f"at[{index}]")
        for index, value in enumerate(_elements(values))
    ]
    return f"{{ {kind} *at = (void *)({start} + {offset or 0}); {' '.join(moves)} }}"


def _elements(operand):
    return re.findall(r"[^{},\s]+", operand)


def _read(operand):
    if re.fullmatch(r"-?\d+", operand):
        return f"{int(operand) % 2**64}ul"
    return f"(u64){operand.replace('%', '').replace('.', '_')}"


def _write(register, value):
    if register == "_":
        return ""
    name = register.removeprefix("%")
    mask = _MASKS.get(name.rstrip("0123456789"))
    return f"{name} = ({value}){f' & {mask}u' if mask else ''};"
