"""The plugin, as a user's own test run sees it."""

import pytest

from tests.support.tools import need

pytest_plugins = ["pytester"]

SUITE = """
import pytest
from hwdsl.interp import TwoState
from tests.support.machines import machine

def test_counts(simulator, hwdsl_backend):
    sim = simulator(machine())
    sim.run(CE=[1, 1])
    sim.expect(count=7)
    print("engine", hwdsl_backend, type(sim._timeline.engine).__name__)

def test_keeps_its_own_back_end(simulator):
    simulator(machine(), semantics=TwoState).step()

def test_has_no_simulator():
    pass

@pytest.mark.parametrize("name", ["../a b", "../a/b"])
def test_fails(simulator, name):
    simulator(machine()).step()
    simulator(machine()).expect(count=6)
"""


@pytest.fixture
def run(pytester, monkeypatch):
    # By name, so that it does not matter whether hwdsl is installed.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(test_suite=SUITE)
    import numpy  # noqa: F401 (pytester unloads what a run imports, and numpy loads only once)

    import hwdsl.sim.engines.native.device  # noqa: F401

    return lambda *options: pytester.runpytest_inprocess("-p", "hwdsl.pytest_plugin", *options)


def test_the_default_is_one_back_end_and_no_files(run, pytester):
    result = run("-s")
    result.assert_outcomes(passed=3, failed=2)
    result.stdout.fnmatch_lines(["*engine jit CompiledEngine", "E * count is 5, expected 6"])
    result.stdout.no_fnmatch_line("*simulator.py*")
    assert not list(pytester.path.rglob("*.vcd"))


def test_one_suite_runs_on_the_back_ends_that_are_named(run):
    need("iverilog", "vvp")
    result = run("-s", "--hwdsl-backend=interp,icarus", "-k", "not fails")
    result.assert_outcomes(passed=5)
    result.stdout.fnmatch_lines(["*engine interp InterpEngine", "*engine icarus IcarusEngine"])


def test_all_means_four(run):
    result = run("--hwdsl-backend=all", "--hwdsl-backend=jit", "--co", "-q", "-k", "counts")
    result.stdout.fnmatch_lines(["*[[]jit]", "*[[]interp]", "*[[]icarus]", "*[[]verilator]", "4/*"])


def test_a_misspelt_back_end_stops_the_run(run):
    run("--hwdsl-backend=icarrus").stderr.fnmatch_lines(["*Did you mean 'icarus'?"])


def test_traces_are_kept_for_failing_tests_only(run, pytester):
    result = run("--hwdsl-trace")
    kept = list(pytester.path.rglob("*.vcd"))
    assert len(kept) == 4
    for path in kept:
        assert path.parent == pytester.path / "hwdsl-traces" and "test_fails" in path.name
        assert "$enddefinitions" in path.read_text() and str(path) in result.stdout.str()
