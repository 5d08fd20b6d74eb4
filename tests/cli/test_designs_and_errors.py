import io
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from hwdsl.cli import commands, progress

SUM = ("design.py:Sum", "-p", "width=8")
COMMAND = [sys.executable, "-m", "hwdsl"]


def test_parameters_are_python_expressions_or_plain_text(hwdsl):
    out = hwdsl("compile", "design:Sum", "-pwidth=1<<2", "-p", "T = SInt", "-p", "name=adder").out
    assert "module adder" in out and "signed [3:0] x" in out


def test_a_function_may_give_the_circuit_and_what_it_prints_stays_out_of_the_output(hwdsl):
    Path("make.py").write_text(
        "from design import Sum\nWIDE = 40\ndef top(n):\n    print('hi')\n    return Sum(n)"
    )
    status, out, err = hwdsl("compile", "make.py:top", "-p", "n=WIDE + 1")
    assert (status, err) == (0, "hi\n")
    assert "[40:0]" in out and "hi\n" not in out


def test_a_file_in_a_package_may_use_relative_imports(hwdsl):
    Path("src/chip").mkdir(parents=True)
    Path("src/chip/__init__.py").touch()
    Path("design.py").rename("src/chip/parts.py")
    Path("src/chip/top.py").write_text("from .parts import Sum\nTop = Sum(3)")
    assert "[2:0] x" in hwdsl("compile", "src/chip/top.py").out


@pytest.mark.parametrize("name", ["my design-2.py", "os.py", "LOUD.PY", "a:b.py", "größe.v1.py"])
def test_any_file_name_and_a_windows_editors_bytes(hwdsl, name):
    clean = hwdsl("compile", *SUM)
    Path(name).write_bytes(b"\xef\xbb\xbf" + Path("design.py").read_bytes().replace(b"\n", b"\r\n"))
    assert hwdsl("compile", f"{name}:Sum", "-p", "width=8") == clean
    assert sys.modules["os"] is os


def test_a_verilog_module_may_be_the_design(hwdsl):
    Path("core.v").write_text("module core #(parameter N = 1) (input [N-1:0] a); endmodule\n")
    assert "Bits[5]" in hwdsl("info", "core.v:core", "-p", "N=5").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("compile nothing.py:Top", "there is no file nothing.py"),
        ("compile no.thing:Top", "there is no file or module no.thing"),
        ("compile design.py", "It has: Sum, Buffers"),
        ("compile json", "json defines no circuit"),
        ("compile design.py:sum", "Did you mean 'Sum'?"),
        ("compile design.py:Sum(8)", "Give each argument as: -p NAME=VALUE"),
        ("compile design.py:m", "m is not a circuit"),
        ("compile design.py:Sum", "Add: -p width=VALUE"),
        ("compile design.py:Sum -p widht=8", "Did you mean 'width'?"),
        ("compile design.py:Sum -p width", "takes NAME=VALUE, not 'width'"),
        ("compile design.py:Sum -p width=1 -p width=2", "gives width twice"),
        ("compile design.py:Sum -p width=eight", "name 'eight' is not defined"),
        ("compile design.py:Sum -p width=1//0", "cannot work out width=1//0"),
        ("compile design.py:Buffers -o design.py", "cannot be written to a .py file"),
        ("compile design.py:Buffers -o top.v -f mlir", "mlir cannot be written to a .v file"),
        ("compile design.py:Buffers -o design.py/top.v", "design.py: File exists"),
        ("compile design.py:Buffers --report", "Name it with -o."),
        ("compile design.py:Buffers -r none.toml", "none.toml"),
        ("compile design.py:Buffers -r design.py:Sum", "is not a Rule"),
        ("check design.py:Buffers", "required: -r/--rules"),
        ("info none.hwbin", "none.hwbin: No such file"),
        ("binary design.py:Buffers -o b -t cuda", "there is no target 'cuda'"),
        ("binary design.py:Buffers -o b -t native chips=x", "Did you mean 'chip'?"),
        ("binary design.py:Buffers -o b -t native level=9", "level must be 0, 1, 2 or 3"),
        ("mesh design.py:Buffers --mesh 2by2", "a shape such as 4 or 2x2"),
        ("mesh design.py:Buffers --latency nan", "not a number above 0"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(hwdsl, words, message):
    before = Path("design.py").read_text()
    status, out, err = hwdsl(*words.split())
    assert (status, out) == (2, "")
    assert message in err
    assert "Traceback" not in err and "conftest.py" not in err and "hwdsl/" not in err
    assert (os.listdir(), Path("design.py").read_text()) == (["design.py"], before)


@pytest.mark.parametrize(
    ("line", "headline"),
    [
        ("self.total += x[:4]", "WidthError: cannot add UInt[8] and UInt[4]"),
        ("self.total += y", "NameError: name 'y' is not defined"),
        ("import fractions; fractions.Fraction(1, 0)", "ZeroDivisionError: Fraction(1, 0)"),
        ("self.total += ?", "SyntaxError: invalid syntax"),
        ("raise SystemExit(0)", "hwdsl: the design's code ended the program"),
    ],
)
def test_an_error_in_the_design_shows_the_users_lines_and_none_of_ours(hwdsl, line, headline):
    Path("design.py").write_text(Path("design.py").read_text().replace("self.total += x", line))
    status, _, err = hwdsl("compile", "design.py:Buffers")
    assert status == 2
    assert err.startswith(f"{headline}\n  design.py:11   {line}\n")
    assert "hwdsl/" not in err
    if "Error" in headline and "Syntax" not in headline:
        assert "from design.py:17   self.sums = " in err


def test_a_device_is_not_taken_for_the_stem_of_a_file(hwdsl):
    os.mkfifo("pipe")
    assert "pipe is not a file or a folder" in hwdsl("compile", *SUM, "-o", "pipe").err
    assert not Path("pipe.v").exists()


def test_a_fault_of_ours_is_owned_up_to(hwdsl, monkeypatch):
    monkeypatch.setitem(commands._COMMANDS, "info", ("counting", lambda *_: [][0]))
    status, _, err = hwdsl("info", *SUM)
    assert status == 70 and "a fault in hwdsl" in err
    assert "commands.py" in hwdsl("info", *SUM, "--traceback").err


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_is_told_of_long_work_only(monkeypatch, is_terminal):
    written = threading.Event()

    class Stream(io.StringIO):
        def isatty(self):
            return is_terminal

        def flush(self):
            written.set()

    monkeypatch.setattr(sys, "stderr", Stream())
    with progress.progress("hurrying", quiet=False):
        pass
    monkeypatch.setattr(progress, "SILENT_SECONDS", 0)
    with progress.progress("working", quiet=False):
        assert written.wait(10)
    text = sys.stderr.getvalue()
    assert text.startswith("hwdsl: working (")
    assert text.endswith(" \r" if is_terminal else " s)\n")


def test_help_loads_no_back_end():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "exit codes:" in done.stdout
    assert not [each for each in ("numpy", "llvmlite", "pyslang") if each in done.stderr]


def test_ctrl_c_ends_it_with_one_line(tmp_path):
    # Short sleeps, since a signal that comes just before one does not cut it short.
    (tmp_path / "slow.py").write_text(
        "import time\nprint('started', flush=True)\nfor _ in range(6000): time.sleep(0.01)"
    )
    command = [*COMMAND, "info", "-q", "slow.py:Top"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        assert child.stderr.readline() == "started\n"
        child.send_signal(signal.SIGINT)
        assert (child.stderr.read(), child.wait()) == ("hwdsl: interrupted\n", 130)


def test_a_closed_pipe_is_no_error_message():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "compile", "-q", "hwdsl:ClockGate"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_an_edit_within_the_same_second_is_compiled(hwdsl, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for width in (3, 4):
        Path("swept.py").write_text(f"import hwdsl as m\nTop = m.Register(m.UInt[{width}])")
        os.utime("swept.py", (1e9, 1e9))
        assert f"[{width - 1}:0] I" in hwdsl("compile", "swept.py").out
