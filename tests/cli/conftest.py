import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from hwdsl.cli import main

DESIGN = """\
import hwdsl as m


class Sum(m.Generator2, reset_type=m.Reset):
    def __init__(self, width, T=m.UInt, name="Sum"):
        self.name = name
        self.io = m.IO(x=m.In(T[width]), O=m.Out(T[width]))
        self.total = m.Register(T[width])()

    def __call__(self, x):
        self.total += x
        return self.total


class Buffers(m.Generator2):
    def __init__(self):
        self.sums = [Sum(8)(), Sum(8)()]
        self.queues = [m.FIFO(m.UInt[8], 2)() for _ in self.sums]

    def __call__(self, x: m.UInt[8]) -> m.UInt[8]:
        for total, queue in zip(self.sums, self.queues):
            queue.push(total(x))
            x = queue.pop()
        return x
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def hwdsl(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder but for design.py."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("design.py").write_text(DESIGN)

    def forget_the_users_modules():
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(tmp_path)):
                del sys.modules[name]

    def run(*words):
        try:
            status = main([*words, "--quiet"])
        except SystemExit as stopped:
            status = stopped.code
        forget_the_users_modules()
        return Result(status, *capsys.readouterr())

    return run
