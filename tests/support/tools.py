"""Outside programs that some tests need."""

import os
import shutil

import pytest

_DEBIAN_PACKAGES = {"vvp": "iverilog", "dot": "graphviz", "sta": "opensta"}


def unavailable(reason):
    """Skips the running test; in CI, where everything is installed, fails it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            package = _DEBIAN_PACKAGES.get(program, program)
            unavailable(f"{program} is missing: apt-get install {package} (or use conda-forge)")
