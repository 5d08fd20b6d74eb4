"""hwdsl works as users get it: installed, and away from this checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.tools import need

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A copy, since a build writes into its source folder."""
    copy = tmp_path / "source"
    shutil.copytree(ROOT / "hwdsl", copy / "hwdsl", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / name, copy)
    return copy


def from_wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=source)
    return str(next((source / "dist").glob("*.whl")))


def from_git(source):
    need("git")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Add the package"]):
        run("git", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("requirement", [from_wheel, from_git])
def test_the_uart_goes_to_verilog_and_passes_its_tests(requirement, source, tmp_path):
    need("iverilog", "vvp")
    site, project = tmp_path / "site", tmp_path / "project"
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", site]
    run(sys.executable, "-m", "pip", "install", *options, requirement(source))
    assert (site / "hwdsl" / "py.typed").exists()

    (project / "examples").mkdir(parents=True)
    for name in ("__init__.py", "uart.py", "test_uart.py"):
        shutil.copy(ROOT / "examples" / name, project / "examples")
    there = {"cwd": project, "env": {**os.environ, "PYTHONPATH": str(site)}}
    script = (
        "import hwdsl as m, examples.uart as u; m.compile('uart', u.Loopback(4)); print(m.__file__)"
    )
    assert run(sys.executable, "-c", script, **there).startswith(str(site))
    run("iverilog", "-g2005", "-o", "uart.vvp", "uart.v", **there)
    backends = ["--hwdsl-backend=interp", "--hwdsl-backend=icarus"]
    assert "6 passed" in run(sys.executable, "-m", "pytest", "-q", *backends, **there)


def test_importing_it_loads_nothing_heavy():
    script = "import sys, hwdsl; print(*sys.modules)"
    loaded = {name.partition(".")[0] for name in run(sys.executable, "-c", script).split()}
    assert loaded.isdisjoint({"ast_tools", "libcst", "llvmlite", "numpy", "pyslang", "vcd"})


def test_a_memory_of_plain_ints_is_loaded_and_dumped_without_numpy():
    script = """
import sys, hwdsl as m
sim = m.Simulator(m.Memory(4, m.SInt[8]))
sim.load("mem", [1, 127], start=1)
sim(RADDR=0, WADDR=0, WDATA=-2, WE=1)
print(sim.dump("mem"), "numpy" in sys.modules)
"""
    assert run(sys.executable, "-c", script).strip() == "[-2, 1, 127, 0] False"


def test_every_public_name_exists():
    import hwdsl

    assert [name for name in hwdsl.__all__ if not hasattr(hwdsl, name)] == []
