"""Verilator as a peer, tuned as its manual advises for speed, with the clock loop in C++.

    model = build("top", ["top.v"], folder)
    seconds, checksum = model.run(cycles)

A design needs a clock and an output `checksum` of at most 64 bits. Its other inputs should go
straight into registers, or Verilator works out the logic that they feed in every call of `eval`.
"""

import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

OPTIONS = ["-O3", "--x-assign", "fast", "--x-initial", "fast", "--noassert"]
CXX_OPTIONS = "-O2 -march=native"

_MAIN = """
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include "Vtop.h"

int main(int, char** argv) {
  const unsigned long long cycles = std::strtoull(argv[1], nullptr, 10);
  VerilatedContext context;
  context.threads(1);
  Vtop top{&context};
  INPUTS
  top.CLOCK = 0;
  top.eval();
  const auto start = std::chrono::steady_clock::now();
  for (unsigned long long cycle = 0; cycle < cycles; ++cycle) {
    top.CLOCK = 1;
    top.eval();
    top.CLOCK = 0;
    top.eval();
  }
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%.9f %llu\\n", took.count(), (unsigned long long)top.checksum);
}
"""


@dataclass(frozen=True)
class Model:
    program: Path
    build_seconds: float

    def run(self, cycles):
        """From power-up: the seconds in the loop alone, and the checksum at its end."""
        seconds, checksum = _call([self.program, str(cycles)]).split()[-2:]
        return float(seconds), int(checksum)


def version():
    if not shutil.which("verilator"):
        raise SystemExit("verilator is missing: install it from conda-forge or with apt-get")
    return " ".join(_call(["verilator", "--version"]).split()[:2])


def build(top, arguments, folder, clock="CLK", inputs=None):
    """Compiles on every core. `arguments` are sources and options; `inputs` are held constant."""
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    held = " ".join(f"top.{name} = {value}ULL;" for name, value in (inputs or {}).items())
    main = folder / "main.cpp"
    main.write_text(_MAIN.replace("CLOCK", clock).replace("INPUTS", held))
    command = ["verilator", "--cc", "--exe", "--build", "-j", str(os.cpu_count()), *OPTIONS]
    command += ["--top-module", top, "--prefix", "Vtop", "--Mdir", folder, "-Wno-fatal"]
    # Its Makefile puts these after any -CFLAGS, and would otherwise choose -Os.
    for variable in ("OPT_FAST", "OPT_GLOBAL"):
        command += ["-MAKEFLAGS", f"{variable}='{CXX_OPTIONS}'"]
    start = time.perf_counter()
    _call([*command, "-MAKEFLAGS", "OBJCACHE=", *arguments, main])
    return Model(folder / "Vtop", time.perf_counter() - start)


def _call(command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout
