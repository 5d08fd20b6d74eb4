"""Runs every benchmark, each in its own process, and prints the tables of docs/performance.md."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

TOPICS = (
    "elaboration",
    "simulation",
    "lanes",
    "mesh",
    "area",
    "pipeline",
    "externalize",
    "cells",
    "solvers",
    "llvm_text",
)


def processor():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(TOPICS)}; by default, all")
    parser.add_argument("--magma", metavar="PYTHON", help="a Python that has magma-lang")
    options = parser.parse_args()
    for topic in set(options.topics) - set(TOPICS):
        parser.error(f"there is no topic {topic!r}")
    print(f"{processor()}, {os.cpu_count()} cores; {platform.system()}")
    print(f"Python {platform.python_version()}")
    for program, flag in (("verilator", "--version"), ("yosys", "-V")):
        if shutil.which(program):
            print(subprocess.check_output([program, flag], text=True).strip())
    failed = []
    for topic in options.topics or TOPICS:
        print(f"\n## {topic}\n", flush=True)
        extra = ["--magma", options.magma] if topic == "elaboration" and options.magma else []
        if subprocess.run([sys.executable, "-m", f"benchmarks.{topic}", *extra]).returncode:
            failed.append(topic)
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
