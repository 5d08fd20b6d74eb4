"""Runs the code of every page: its Python blocks in order, in one namespace and a scratch folder.

A comment before a block can say `needs: program ...`, or `file: name` to write the block there.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.tools import need

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"((?:^<!--.*-->\n)*)^```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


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
