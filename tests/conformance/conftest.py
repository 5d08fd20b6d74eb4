"""Runs each test here on every back end, or on those that `--hwdsl-backend` names.

Verilator takes seconds to build a design, so the tests share a few (tests/support/machines.py).
One that builds its own is marked `own_design`, and reaches Verilator and the GPU kernel, which
is as slow to compile, only through that option.
"""

from contextlib import ExitStack

import pytest

from hwdsl.pytest_plugin import chosen_backends
from tests.support.variants import VARIANTS, backend_of, open_variant


def pytest_configure(config):
    config.addinivalue_line("markers", "own_design: builds a design that no other test shares")


def pytest_generate_tests(metafunc):
    if "variant" in metafunc.fixturenames:
        chosen = chosen_backends(metafunc.config)
        if chosen:
            variants = [name for name in VARIANTS if backend_of(name) in chosen]
        elif metafunc.definition.get_closest_marker("own_design"):
            variants = [name for name in VARIANTS if name not in ("verilator", "cuda")]
        else:
            variants = list(VARIANTS)
        metafunc.parametrize("variant", variants)


@pytest.fixture
def simulator(variant):
    with ExitStack() as cleanup:
        yield lambda design, **options: cleanup.enter_context(
            open_variant(variant, design, **options)
        )
