"""The docs stay true: their code runs, and the pages, files and commands that they name exist.

A page's Python blocks run in order, in one namespace and a scratch folder. A comment before a
block can say `needs: program ...`, or `file: name` to write the block there.
"""

import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pytest

from tests.support.tools import need

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"((?:^<!--.*-->\n)*)^```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
FOLDERS = ("hwdsl", "tests", "examples", "benchmarks", "docs", ".ci")
# What the docs call the reader's own files.
PLACEHOLDERS = {"design.py", "top.py", "FILE.py", "build/"}


def blocks(page):
    text = page.read_text(encoding="utf-8")
    for found in BLOCK.finditer(text):
        notes = dict(re.findall(r"<!-- (\w+): (.*?) -->", found[1]))
        yield notes, found[2], found[3], text.count("\n", 0, found.start(3))


def has_code(page):
    return any(language == "python" for _, language, _, _ in blocks(page))


@pytest.mark.parametrize("page", list(filter(has_code, PAGES)), ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path):
    lines = []
    for notes, language, code, line in blocks(page):
        need(*notes.get("needs", "").replace(",", " ").split())
        if "file" in notes:
            target = tmp_path / notes["file"]
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(code, encoding="utf-8")
        elif language == "python":
            lines += [""] * (line - len(lines)) + code.splitlines()  # keeps the page's numbering
    (tmp_path / "page.py").write_text("\n".join(lines) + "\n", encoding="utf-8")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    command = [sys.executable, "-W", "error", "page.py"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"`[^`]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.fixture(scope="module")
def project_paths():
    """Each file and folder, whole and shortened: `hwdsl/ir/ops.py`, `ir/ops.py`, `ops.py`."""
    paths = [*ROOT.iterdir(), *(path for name in FOLDERS for path in (ROOT / name).rglob("*"))]
    # A folder that holds only bytecode is left over from a move.
    files = [path for path in paths if path.is_file() and path.suffix != ".pyc"]
    return {
        "/".join(parts[start:stop])
        for parts in (file.relative_to(ROOT).parts for file in files)
        for start, stop in combinations(range(len(parts) + 1), 2)
    }


def commands_and_names(page):
    """The page's inline code and shell blocks."""
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    inline = [code for _, code in re.findall(r"(`+)(.+?)\1", prose, re.DOTALL)]
    return "\n".join(inline + [code for _, language, code, _ in blocks(page) if language == "sh"])


def is_project_path(word):
    is_inside = "/" in word and word.partition("/")[0] in FOLDERS
    is_named = re.fullmatch(r"\w[\w/-]*(\.py|\.md|/)", word)
    return (is_inside or is_named) and word not in PLACEHOLDERS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_it_names_exist(page, project_paths):
    text = commands_and_names(page)
    named = {word.rstrip("/") for word in re.findall(r"[\w./-]+", text) if is_project_path(word)}
    own = {notes["file"] for notes, *_ in blocks(page) if "file" in notes}
    assert sorted(named - own - project_paths) == []

    modules = re.findall(r"python -m ((?:hwdsl|benchmarks|examples|tests)[\w.]*)", text)
    paths = [module.replace(".", "/") for module in modules]
    assert [
        each for each in paths if not {f"{each}.py", f"{each}/__main__.py"} & project_paths
    ] == []

    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"^make ([\w-]+)", text, re.MULTILINE)) <= set(targets)


def test_the_tests_that_the_makefile_names_exist(project_paths):
    named = re.findall(r"\btests/[\w./]+", (ROOT / "Makefile").read_text())
    assert named and sorted(set(named) - project_paths) == []
