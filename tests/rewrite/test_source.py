"""Finding a function's source wherever it was defined, and keeping its lines."""

import io
import os
import pdb
import subprocess
import sys
import traceback

import pytest

import hwdsl as m
from tests.combinational.checks import Byte, simulate
from tests.rewrite.files import imported

DESIGN = """\
import hwdsl as m

class Design(m.Generator2):
    def __call__(self, a: m.Bit) -> m.UInt[8]:
        if a:  # größe
            return 100
        return 7
"""
RUN = "sim = m.Simulator(Design(), backend='interp')\nprint(sim(a=0), sim(a=1))\n"


def outputs(circuit):
    sim = simulate(circuit)
    return [sim(a=0), sim(a=1)]


def python(folder, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"IPYTHONDIR": str(folder / "ipython")},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert not done.stderr
    return done.stdout


def test_a_script_runs_with_no_warning_and_leaves_no_file(tmp_path):
    (tmp_path / "my script.py").write_text(DESIGN + RUN, encoding="utf-8")
    assert python(tmp_path, "-W", "error", "my script.py") == "7 100\n"
    assert [each.name for each in tmp_path.iterdir()] == ["my script.py"]


def test_ipython_cells_are_defined_and_defined_again(tmp_path):
    pytest.importorskip("IPython")
    cells = [DESIGN, RUN, "%precision 2\n\n" + DESIGN.replace("100", "200") + RUN]
    driver = (
        "from IPython.core.interactiveshell import InteractiveShell\n"
        f"for cell in {cells!r}:\n"
        "    InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()\n"
    )
    assert python(tmp_path, "-c", driver) == "7 100\n7 200\n"


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + DESIGN.encode(),
        DESIGN.replace("\n", "\r\n").encode(),
        DESIGN.replace("    ", "\t").encode(),
        DESIGN.rstrip().encode(),
        b"# coding: latin-1\n" + DESIGN.encode("latin-1"),
        DESIGN.replace("\n\n", "\n\f\n# \u2028\n").encode(),
        DESIGN.replace("return 7", 'return len("""\nsix ch""")').encode(),
        DESIGN.replace("def __call__", "def \\\n__call__").encode(),
    ],
    ids="bom crlf tabs no-newline latin-1 form-feed text-at-the-margin backslash".split(),
)
def test_a_file_as_people_save_it(tmp_path, saved):
    assert outputs(imported(tmp_path, saved).Design()) == [7, 100]


def test_functions_of_one_name_and_lambdas_on_one_line_are_told_apart():
    def design(a: m.Bit) -> Byte:
        return 1 if a else 2

    first = design

    def design(a: m.Bit) -> Byte:
        return 3 if a else 4

    pair = [lambda a: 5 if a else 6, lambda a: 7 if a else 8]
    types = {"a": m.Bit, "return": Byte}
    got = [outputs(m.combinational2(each, annotations=types)) for each in (first, design, *pair)]
    assert got == [[2, 1], [4, 3], [6, 5], [8, 7]]


def test_one_definition_serves_each_of_its_closures():
    def make(step):
        @m.combinational2
        def design(a: m.Bit) -> Byte:
            return step if a else 0

        return design

    assert [outputs(make(step)) for step in (1, 2)] == [[0, 1], [0, 2]]


def test_defaults_and_decorators_do_not_run_again():
    runs = []

    def noted(value):
        runs.append(value)
        return value

    class Design(m.Generator2):
        @noted
        def __call__(self, a: m.Bit) -> Byte:
            return self.helper(a)

        def helper(self, a, step=noted(3), *, more=noted(4)):  # noqa: B008
            return step if a else more

    before = len(runs)
    assert outputs(Design()) == [4, 3]
    assert len(runs) == before


def test_with_no_source_the_error_says_so():
    names = {}
    exec(DESIGN, names)
    with pytest.raises(
        m.SourceError, match=r"cannot find the source of Design\.__call__"
    ) as caught:
        names["Design"]()
    assert "<string>:4" in str(caught.value) and "Define it in a file" in str(caught.value)


@pytest.mark.parametrize(
    "edited",
    [DESIGN.replace("100", "200"), "\n" + DESIGN, DESIGN + "def (", "pass"],
    ids=["changed", "moved", "broken", "gone"],
)
def test_a_file_edited_after_its_import_is_refused(tmp_path, edited):
    module = imported(tmp_path, DESIGN)
    (tmp_path / "design.py").write_text(edited, encoding="utf-8")
    with pytest.raises(m.SourceError, match="has changed since it was imported") as caught:
        module.Design()
    assert "design.py:4" in str(caught.value) and "reload" in str(caught.value)


def test_an_edit_that_keeps_an_old_time_is_refused(tmp_path):
    module = imported(tmp_path, DESIGN)
    (tmp_path / "design.py").write_text(DESIGN.replace("100", "200"), encoding="utf-8")
    os.utime(tmp_path / "design.py", (1e9, 1e9))  # as mv, cp -p and rsync do
    with pytest.raises(m.SourceError, match="has changed"):
        module.Design()


def test_an_edit_elsewhere_in_the_file_does_no_harm(tmp_path):
    module = imported(tmp_path, DESIGN)
    (tmp_path / "design.py").write_text(DESIGN + "more = 1\n", encoding="utf-8")
    assert outputs(module.Design()) == [7, 100]


def test_a_module_imported_again_gives_the_new_circuit(tmp_path):
    assert outputs(imported(tmp_path, DESIGN).Design()) == [7, 100]
    assert outputs(imported(tmp_path, DESIGN.replace("100", "20")).Design()) == [7, 20]


def test_a_design_in_a_file_named_like_a_standard_module(tmp_path):
    source = """
        import hwdsl as m

        class Design(m.Generator2):
            def __init__(self):
                self.stage = Stage()

            def __call__(self, a: m.Bit) -> m.UInt[8]:
                if a:
                    self.stage.bump()
                return self.stage.r

        class Stage:
            def __init__(self):
                self.r = m.Register(m.UInt[8])()

            def bump(self):
                self.r = self.r + 1
    """
    assert outputs(imported(tmp_path, source, name="queue").Design()) == [0, 1]


def test_a_traceback_shows_the_users_lines_and_names():
    class Design(m.Generator2):
        def helper(self, table):
            for key in ("known", "missing"):
                table[key] += 1

        def __call__(self, a: m.Bit) -> m.Bit:
            self.helper(
                {"known": 1},
            )
            return a

    with pytest.raises(KeyError) as caught:
        Design()
    frames = traceback.extract_tb(caught.value.__traceback__)
    assert [(each.name, each.line) for each in frames if each.filename == __file__][1:] == [
        ("__call__", "self.helper("),
        ("helper", "table[key] += 1"),
    ]


def test_pdb_steps_through_the_users_lines_and_shows_their_variables(monkeypatch):
    commands = ["next"] * 4 + ["p total", "continue"]
    shown = io.StringIO()
    debugger = pdb.Pdb(
        stdin=io.StringIO("\n".join(commands)), stdout=shown, nosigint=True, readrc=False
    )
    monkeypatch.setattr(sys, "breakpointhook", debugger.set_trace)

    @m.combinational2
    def design(a: m.Bit) -> Byte:
        breakpoint()
        total = 40
        for step in range(1):
            total += 2 + step
        return total if a else 0

    tracer = sys.gettrace()
    try:
        assert outputs(design) == [0, 42]
    finally:
        sys.settrace(tracer)
    lines = [line[3:] for line in shown.getvalue().splitlines() if line.startswith("-> ")]
    lines = lines[lines[0] == "breakpoint()" :]  # from Python 3.13 it stops at the call itself
    assert lines[:4] == [
        "total = 40",
        "for step in range(1):",
        "total += 2 + step",
        "for step in range(1):",
    ]
    assert "(Pdb) 42" in shown.getvalue()


def test_set_trace_stops_in_the_users_frame():
    shown = io.StringIO()
    debugger = pdb.Pdb(stdin=io.StringIO("continue"), stdout=shown, nosigint=True, readrc=False)

    def design(a: m.Bit) -> m.Bit:
        debugger.set_trace()
        return a

    tracer = sys.gettrace()
    try:
        simulate(m.combinational2(design))
    finally:
        sys.settrace(tracer)
    assert shown.getvalue().startswith(f"> {__file__}(")
