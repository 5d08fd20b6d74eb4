"""From Python to Verilog: a flat netlist beside PyRTL, Amaranth and magma, and long `__call__`s.

Each measurement is a process of its own, timed from after its imports to the finished text.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import io
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OPS_PER_REGISTER = 20


def wire_netlist(ops, registers, x, mux, truncate):
    """The same netlist in any of the languages. Gives each register's next value, and the output.

    Every result feeds the next operation, so that no tool can prune any of them.
    """
    rng = random.Random(1)
    values, last, nexts = [x, *registers], x, []
    for index in range(ops):
        other = rng.choice(values[-2000:] if index % 4 else registers)
        other = x if other is last else other
        match rng.randrange(6):
            case 0:
                last = truncate(last + other)
            case 1:
                last = truncate(last - other)
            case 2:
                last = last ^ other
            case 3:
                last = last & other
            case 4:
                last = last | other
            case 5:
                last = mux(x, last, other)
        values.append(last)
        if len(values) > 4000:
            del values[:2000]
        if (index + 1) % OPS_PER_REGISTER == 0:
            nexts.append(last)
    return nexts, last


def in_magma_style(m, ops):
    class Flat(m.Circuit):
        io = m.IO(x=m.In(m.UInt[32]), O=m.Out(m.UInt[32])) + m.ClockIO()
        registers = tuple(m.Register(m.UInt[32])() for _ in range(ops // OPS_PER_REGISTER))
        select = io.x[0]
        nexts, last = wire_netlist(
            ops,
            [each.O for each in registers],
            io.x,
            lambda _, a, b, select=select: select.ite(a, b),
            lambda value: value,
        )
        for register, value in zip(registers, nexts, strict=True):
            register.I @= value
        io.O @= last

    return Flat


def hwdsl_netlist():
    import hwdsl as m

    to_verilog = m.to_verilog
    return lambda ops: to_verilog(in_magma_style(m, ops))


def magma_netlist():
    import magma

    sys.setrecursionlimit(1_000_000)  # it recurses along the netlist

    def build(ops):
        magma.compile("flat", in_magma_style(magma, ops), output="mlir-verilog")
        return Path("flat.v").read_text()

    return build


def pyrtl_netlist():
    import pyrtl

    def build(ops):
        x, out = pyrtl.Input(32, "x"), pyrtl.Output(32, "O")
        select = x[0]
        registers = [pyrtl.Register(32) for _ in range(ops // OPS_PER_REGISTER)]
        nexts, last = wire_netlist(
            ops, registers, x, lambda _, a, b: pyrtl.select(select, a, b), lambda v: v.truncate(32)
        )
        for register, value in zip(registers, nexts, strict=True):
            register.next <<= value
        out <<= last
        text = io.StringIO()
        pyrtl.output_to_verilog(text, add_reset=False)
        return text.getvalue()

    return build


def amaranth_netlist():
    from amaranth import Module, Mux, Signal
    from amaranth.back import verilog

    def build(ops):
        module, x, out = Module(), Signal(32), Signal(32)
        registers = [Signal(32, reset_less=True) for _ in range(ops // OPS_PER_REGISTER)]

        class Named:
            """Amaranth's expressions are trees, so a shared result must be given a signal."""

            def __init__(self, value):
                self.signal = Signal(32)
                module.d.comb += self.signal.eq(value)

        for name in ("add", "sub", "xor", "and", "or"):
            method = f"__{name}__"
            setattr(Named, method, lambda a, b, f=method: Named(getattr(a.signal, f)(b.signal)))
        nexts, last = wire_netlist(
            ops,
            [Named(each) for each in registers],
            Named(x),
            lambda _, a, b: Named(Mux(x[0], a.signal, b.signal)),
            lambda value: value,
        )
        module.d.sync += [r.eq(value.signal) for r, value in zip(registers, nexts, strict=True)]
        module.d.comb += out.eq(last.signal)
        return verilog.convert(module, ports=[x, out], emit_src=False)

    return build


def long_call(lines):
    import hwdsl as m
    import hwdsl.combinational.trace  # these two load at first use, and imports are not timed
    import hwdsl.rewrite.hook

    to_verilog = m.to_verilog

    def build(size):
        head = [
            "import hwdsl as m",
            "class Long(m.Generator2):",
            "    def __call__(self, x: m.UInt[16], y: m.UInt[16]) -> m.UInt[16]:",
        ]
        body = [f"        {line}" for line in (*lines(size), "return y")]
        Path("long_call.py").write_text("\n".join([*head, *body, ""]))
        sys.path.insert(0, ".")
        return to_verilog(importlib.import_module("long_call").Long())

    return build


def many_ifs():
    return long_call(lambda size: (f"if x[{k % 16}]: y = y + {k + 1}" for k in range(size)))


def elif_chain():
    return long_call(
        lambda size: (f"{'elif' if k else 'if'} x == {k}: y = y + {k + 1}" for k in range(size))
    )


def import_alone():
    return lambda _: importlib.import_module("hwdsl").__name__


def measure(case, size, repeats=1, python=sys.executable):
    """The least seconds, and the peak megabytes, of that many fresh processes."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            command = [python, "-W", "ignore", __file__, "--child", case, str(size)]
            run = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True)
        runs.append(tuple(map(float, run.stdout.split()[-2:])))
    return min(runs)


def run_child(case, size):
    del sys.path[0]  # this folder, whose modules have names such as `mesh`
    build = globals()[case]()
    start = time.perf_counter()
    text = build(int(size))
    seconds = time.perf_counter() - start
    assert case == "import_alone" or len(text) > int(size), "the design was pruned away"
    print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--magma", metavar="PYTHON", help="a Python that has magma-lang")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args(argv)
    if options.child:
        return run_child(*options.child)

    # In turns, so that both meet the same changes in the machine's speed.
    turns = [[measure(f"{name}_netlist", 20_000) for name in ("hwdsl", "pyrtl")] for _ in range(9)]
    (ours, memory), pyrtl = map(min, zip(*turns, strict=True))
    print("| 20,000 ops and 1,000 registers | Seconds | Peak MB | Time against hwdsl |")
    print("|---|---|---|---|")
    print(f"| hwdsl | {ours:.3f} | {memory:.0f} | 1 |")
    peers = [("pyrtl", sys.executable), ("amaranth", sys.executable)]
    for name, python in peers + [("magma", options.magma)] * bool(options.magma):
        seconds, memory = (
            pyrtl if name == "pyrtl" else measure(f"{name}_netlist", 20_000, 1, python)
        )
        package = name.replace("magma", "magma-lang")
        ask = f"import importlib.metadata as d; print(d.version({package!r}))"
        version = subprocess.check_output([python, "-c", ask], text=True).strip()
        print(f"| {name} {version} | {seconds:.2f} | {memory:.0f} | {seconds / ours:.1f}x |")

    print("\n| hwdsl alone | Seconds | Peak MB | Time against 20,000 ops |\n|---|---|---|---|")
    for ops, repeats in ((200_000, 3), (1_000_000, 1)):
        seconds, memory = measure("hwdsl_netlist", ops, repeats)
        print(f"| {ops:,} ops | {seconds:.2f} | {memory:.0f} | {seconds / ours:.1f}x |")
    for title, case, size in (
        ("`__call__` with 200 `if`s", "many_ifs", 200),
        ("`__call__` with a 500-arm `elif` chain", "elif_chain", 500),
        ("`import hwdsl`", "import_alone", 0),
    ):
        seconds, memory = measure(case, size, repeats=5)
        print(f"| {title} | {seconds:.3f} | {memory:.0f} | |")


if __name__ == "__main__":
    main()
