"""Runs under a real `mpiexec`. Starting ranks is dear, so one run makes many checks."""

import re
import textwrap

import pytest

from tests.support.ranks import HOW_TO_INSTALL, ROOT, launch, mpiexec
from tests.support.tools import unavailable

ON_EVERY_SIZE = ["example", "random_designs"]
ON_TWO = "torus stopping waiting_on_a_wire clocks memories oscillation refusals".split()
CHECKS = {1: ON_EVERY_SIZE, 2: ON_EVERY_SIZE + ON_TWO, 3: ON_EVERY_SIZE, 4: ON_EVERY_SIZE}
SCRIPT = """\
import os
import hwdsl as m
from tests.support.mesh_designs import Ring
rank = int(os.environ["PMI_RANK"])
"""


@pytest.fixture(autouse=True)
def _mpi():
    if not mpiexec():
        unavailable(HOW_TO_INSTALL)


@pytest.fixture
def failing(tmp_path):
    """Runs a script that must fail on two ranks, and gives what it said."""

    def run(text, **environment):
        script = tmp_path / "my script.py"
        script.write_text(SCRIPT + textwrap.dedent(text).lstrip())
        done = launch(2, str(script), timeout=60, **environment)
        assert done.returncode != 0
        assert "went on" not in done.stdout
        return done.stderr

    return run


@pytest.mark.parametrize("ranks", CHECKS)
def test_results_are_those_of_one_process(ranks):
    done = launch(ranks, "-W", "error", "-m", "tests.sim.engines.mpi.on_ranks", *CHECKS[ranks])
    assert not done.returncode and not done.stderr, done.stderr
    assert re.findall(r"passed (\w+)", done.stdout) == CHECKS[ranks]
    assert done.stdout.count("48 packets in") == 1


def test_the_manuals_script_runs(tmp_path):
    page = (ROOT / "docs/mesh.md").read_text(encoding="utf-8")
    code = re.search(r"<!-- file: ring.py -->\n```python\n(.*?)```", page, re.DOTALL)[1]
    (tmp_path / "ring.py").write_text(code)
    done = launch(2, str(tmp_path / "ring.py"))
    assert (done.returncode, done.stdout, done.stderr) == (0, "the token is at 1000\n", "")


def test_a_failed_assertion_is_told_once(failing):
    errors = failing("""
        sim = m.Simulator(Ring(4), mesh=m.Mesh(2))
        sim.poke(limit=20)
        sim.step(100)
        print("went on")
    """)
    assert errors.count("Traceback") == 1
    assert errors.count("assertion failed in cycle 20, in stage3: the limit is reached") == 1
    assert re.search(r"designs.py:\d+ +assert self.held != limit", errors)


def test_an_error_on_one_rank_is_told_once(failing):
    errors = failing("""
        mesh = m.Mesh(2)
        stages = 4 // (1 - rank)
        m.Simulator(Ring(stages), mesh=mesh)
        print("went on")
    """)
    assert errors.count("Traceback") == 1
    assert 'my script.py", line 6' in errors
    assert re.search(r"ZeroDivisionError: .*\n\(on rank 1 of 2\)\n$", errors)


def test_a_rank_that_ends_early_stops_the_others(failing):
    errors = failing("""
        mesh = m.Mesh(2)
        if rank:
            m.Simulator(Ring(4), mesh=mesh)
            print("went on")
    """)
    assert errors.count("Traceback") == 1
    assert re.search(r"rank 0: the script has ended\n  rank 1: make a simulator at .*py:7", errors)


def test_an_error_ends_ranks_that_wait_in_their_own_mpi_calls(failing):
    errors = failing("""
        import hwdsl.sim.engines.mpi.world
        hwdsl.sim.engines.mpi.world._GRACE_SECONDS = 0.01
        m.Mesh(2)
        from mpi4py import MPI
        assert rank == 1, "something is amiss"
        MPI.COMM_WORLD.Barrier()
        print("went on")
    """)
    assert errors.count("AssertionError: something is amiss") == 1


def test_nobody_waits_for_ever_for_a_rank_that_never_started(failing):
    errors = failing(
        """
        assert rank == 0, "something is amiss"
        m.Mesh(2)
        print("went on")
        """,
        HWDSL_MPI_TIMEOUT="0.5",
    )
    assert "not every rank has made its Mesh after 0.5 s" in errors


@pytest.mark.parametrize(
    ("setting", "handler"),
    [("", "ERRORS_RETURN"), ("mpi4py.rc.errors = 'fatal'", "ERRORS_ARE_FATAL")],
)
def test_the_user_s_own_mpi_calls_fail_as_mpi4py_was_told(setting, handler):
    script = f"""import mpi4py, hwdsl as m
{setting}
m.Mesh(1).rank
from mpi4py import MPI
print([each.Get_errhandler() == MPI.{handler} for each in (MPI.COMM_WORLD, MPI.COMM_SELF)])
"""
    assert launch(1, "-c", script, timeout=60).stdout == "[True, True]\n"
