"""The pytest plugin: a `simulator` fixture, and options to choose back ends and keep traces.

pytest loads it in every project that has hwdsl installed, so it imports the simulator only on use.
"""

from __future__ import annotations

import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from hwdsl.sim import Simulator

# Only one back end can honour these, so a test that gives one is not moved to another.
_FIXING_OPTIONS = ("lanes", "target", "mesh", "semantics", "models", "listeners")
_LONGEST_NAME = 120


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("hwdsl")
    group.addoption(
        "--hwdsl-backend",
        action="append",
        metavar="NAMES",
        help="run each test that uses the `simulator` fixture on these back ends: "
        "jit, interp, icarus, verilator or all, with commas between",
    )
    group.addoption(
        "--hwdsl-trace",
        action="store_true",
        help="keep a VCD file of each simulator in a failing test",
    )
    group.addoption(
        "--hwdsl-trace-dir",
        default="hwdsl-traces",
        metavar="FOLDER",
        help="where --hwdsl-trace keeps them (default: %(default)s)",
    )


def chosen_backends(config: pytest.Config) -> list[str]:
    """Those that `--hwdsl-backend` names; none if it is not given."""
    given = config.getoption("--hwdsl-backend", None)
    if not given:
        return []
    from hwdsl.sim.backends import BACKENDS, backend_suggestion

    chosen: list[str] = []
    for name in (name.strip() for names in given for name in names.split(",")):
        if name not in (*BACKENDS, "all"):
            fix = backend_suggestion(name, [*BACKENDS, "all"])
            raise pytest.UsageError(f"--hwdsl-backend: there is no back end {name!r}. {fix}")
        chosen += BACKENDS if name == "all" else [name]
    return list(dict.fromkeys(chosen))


def pytest_configure(config: pytest.Config) -> None:
    chosen_backends(config)  # a misspelt name stops the run before any test


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "hwdsl_backend" in metafunc.fixturenames and (chosen := chosen_backends(metafunc.config)):
        marks = metafunc.definition.iter_markers("parametrize")
        if not any("hwdsl_backend" in mark.args[0] for mark in marks if mark.args):
            metafunc.parametrize("hwdsl_backend", chosen, scope="session")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and _TRACES in item.stash:
        report.sections.append(("hwdsl traces", "\n".join(item.stash[_TRACES].keep())))
    return report


class _Traces:
    """A test's traces are written to a temporary folder, and copied out of it if the test fails."""

    def __init__(self, test: str, folder: Path) -> None:
        # The checksum tells apart tests whose names differ only where a file's name cannot.
        stem = re.sub(r"[^\w.-]+", "_", test, flags=re.ASCII).strip("_.")[-_LONGEST_NAME:]
        self._stem, self._folder = f"{stem}-{zlib.crc32(ascii(test).encode()):08x}", folder
        self._scratch = tempfile.TemporaryDirectory(prefix="hwdsl-")
        self._paths: list[Path] = []

    def new_path(self) -> Path:
        number = f"-{len(self._paths) + 1}" if self._paths else ""
        self._paths.append(Path(self._scratch.name, f"{self._stem}{number}.vcd"))
        return self._paths[-1]

    def keep(self) -> Iterator[str]:
        for path in filter(Path.exists, self._paths):
            self._folder.mkdir(parents=True, exist_ok=True)
            yield str(shutil.copy(path, self._folder))

    def discard(self) -> None:
        self._scratch.cleanup()


_TRACES = pytest.StashKey[_Traces]()


@pytest.fixture(scope="session")
def hwdsl_backend() -> str:
    """The name of the back end that this run of the test is for."""
    from hwdsl.sim.backends import DEFAULT_BACKEND

    return DEFAULT_BACKEND


@pytest.fixture
def simulator(
    request: pytest.FixtureRequest, hwdsl_backend: str
) -> Iterator[Callable[..., Simulator]]:
    """Makes simulators as `hwdsl.Simulator` does, on the chosen back end, and closes them after."""
    from hwdsl.sim import Simulator

    config, traces = request.config, None
    with ExitStack() as cleanup:
        if config.getoption("--hwdsl-trace"):
            folder = config.invocation_params.dir / config.getoption("--hwdsl-trace-dir")
            request.node.stash[_TRACES] = traces = _Traces(request.node.nodeid, folder)
            cleanup.callback(traces.discard)

        def make(
            design: object,
            backend: str | None = None,
            trace: str | Path | None = None,
            **options: Any,
        ) -> Simulator:
            if not backend and not any(map(options.get, _FIXING_OPTIONS)):
                backend = hwdsl_backend
            if traces and trace is None:
                trace = traces.new_path()
            return cleanup.enter_context(Simulator(design, backend, trace, **options))

        yield make
