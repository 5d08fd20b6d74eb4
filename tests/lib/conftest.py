"""Runs these tests on three back ends. Verilator builds slowly, so it waits for --hwdsl-backend."""

import pytest

from hwdsl.pytest_plugin import chosen_backends
from tests.support.tools import need


def pytest_generate_tests(metafunc):
    if "hwdsl_backend" in metafunc.fixturenames and not chosen_backends(metafunc.config):
        metafunc.parametrize("hwdsl_backend", ["jit", "interp", "icarus"], scope="session")


@pytest.fixture(autouse=True)
def _icarus_is_installed(request):
    if "icarus" in request.node.name:
        need("iverilog", "vvp")
