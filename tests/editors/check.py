"""mypy and basedpyright on the examples, `lib`, the manual's page and planted mistakes.

They take a minute from cold, so `make editors` runs this file and `make test` does not.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_docs import blocks

ROOT = Path(__file__).parents[2]
PLANTED = Path(__file__).with_name("planted.py")
PAGE = ROOT / "docs/editors.md"
CLEAN = [ROOT / "examples", ROOT / "hwdsl/lib"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder with the manual's settings and its code."""
    folder = tmp_path_factory.mktemp("project")
    code = {"toml": "", "python": ""}
    for _, language, text, _ in blocks(PAGE):
        code[language] = code.get(language, "") + text
    (folder / "pyproject.toml").write_text(
        f"{code['toml']}extraPaths = [{json.dumps(str(ROOT))}]\n"
    )
    (folder / "page.py").write_text(code["python"])
    return folder


def output(*arguments):
    run = subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT, capture_output=True)
    assert run.returncode in (0, 1), run.stdout + run.stderr
    return run.stdout


def mypy(project, paths):
    settings = ["--config-file", project / "pyproject.toml", "--cache-dir", project / "cache"]
    text = output("mypy", *settings, "--follow-imports=silent", "--output=json", *paths)
    found = [json.loads(line) for line in text.splitlines() if line]
    errors = [each for each in found if each["severity"] == "error"]
    return [(ROOT / each["file"], each["line"], each["message"]) for each in errors]


def basedpyright(project, paths):
    settings = ["--project", project, "--pythonpath", sys.executable]
    found = json.loads(output("basedpyright", *settings, "--outputjson", *paths))
    return [
        (Path(each["file"]), each["range"]["start"]["line"] + 1, each["message"])
        for each in found["generalDiagnostics"]
    ]


@pytest.mark.parametrize("checker", [mypy, basedpyright])
def test_the_planted_mistakes_are_the_only_errors(project, checker):
    lines = enumerate(PLANTED.read_text().splitlines(), start=1)
    wrong = {(PLANTED, number) for number, line in lines if line.endswith("# wrong")}
    errors = checker(project, [*CLEAN, project / "page.py", PLANTED])
    others = [":".join(map(str, error)) for error in errors if error[:2] not in wrong]
    assert not others, "\n".join(others)
    assert {error[:2] for error in errors} == wrong


def test_nothing_is_suppressed():
    files = [file for folder in CLEAN for file in folder.rglob("*.py")]
    suppression = re.compile(r"#\s*(type:|mypy:|pyright:)|no_type_check|\bcast\(|\bAny\b")
    assert [file for file in files if suppression.search(file.read_text())] == []


class LanguageServer:
    def __init__(self, process):
        self.process = process

    def tell(self, method, params, **request):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **request})
        self.process.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        self.process.stdin.flush()

    def ask(self, method, params):
        self.tell(method, params, id=method)
        while True:
            header = b"".join(iter(self.process.stdout.readline, b"\r\n"))
            message = json.loads(self.process.stdout.read(int(re.search(rb"\d+", header)[0])))
            if message.get("id") == method:
                return message["result"]


def test_an_editor_completes_names_on_values(project):
    expected = {
        "(x + 1).": {"reduce_or", "zext", "ite"},
        "self.count.": {"prev", "bit_count"},
        "self.ram[x].": {"valid", "level"},
        "self.queue.": {"push", "pop", "full"},
        "self.child(x)[0].": {"reduce_xor"},
        "State.": {"IDLE", "BUSY"},
    }
    start = PLANTED.read_text().splitlines()
    lines = [*start, *(f"        print({each})" for each in expected)]
    document = {"uri": (project / "typing_now.py").as_uri()}
    command = [sys.executable, "-c", "from basedpyright.langserver import main; main()", "--stdio"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        server = LanguageServer(process)
        folders = [{"uri": project.as_uri(), "name": "project"}]
        server.ask("initialize", {"capabilities": {}, "workspaceFolders": folders})
        server.tell("initialized", {})
        text = {"languageId": "python", "version": 1, "text": "\n".join(lines)}
        server.tell("textDocument/didOpen", {"textDocument": document | text})
        for line, names in enumerate(expected.values(), start=len(start)):
            position = {"line": line, "character": len(lines[line]) - 1}
            asked = {"textDocument": document, "position": position}
            items = server.ask("textDocument/completion", asked)["items"]
            assert names <= {item["label"] for item in items}, lines[line]
        server.ask("shutdown", None)
        server.tell("exit", None)
