"""From words on the command line, such as `design.py:Top -p width=8`, to circuits and rules."""

from __future__ import annotations

import ast
import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import CodeType, ModuleType
from typing import TypeVar

import hwdsl as m
from hwdsl.ir.errors import suggestion
from hwdsl.ir.module import is_circuit

from .errors import UsageError

T = TypeVar("T")
_VERILOG_SUFFIXES = (".v", ".sv", ".f")


def load_design(spec: str, settings: Iterable[str]) -> object:
    """`spec` is a Python file, a module or a Verilog file, then a colon and a name in it."""
    source, name = _split(spec)
    texts = pairs("--parameter", settings)
    if source.lower().endswith(_VERILOG_SUFFIXES):
        parameters = {key: _evaluated(key, text, {}) for key, text in texts.items()}
        return m.from_verilog([source], name or None, parameters)
    module = _imported(source)
    designs = [key for key, each in vars(module).items() if _is_design_of(module, key, each)]
    if not name and not designs:
        what = f"{source} defines no circuit or generator"
        raise UsageError(what, f"For a function that gives one: {source}:NAME")
    if not name and len(designs) > 1:
        listed = f"It has: {', '.join(designs)}"
        raise UsageError(f"say which circuit of {source} to use: {source}:NAME", listed)
    name = name or designs[0]
    found = _member(module, source, name, designs)
    if is_circuit(found):
        if texts:
            raise UsageError(f"{name} is a finished circuit, and takes no parameters")
        return found
    if not callable(found):
        raise UsageError(f"{name} is not a circuit, a generator or a function that gives one")
    circuit = _users_code(found, **_arguments(name, found, texts, vars(module)))
    if not is_circuit(circuit):
        raise UsageError(f"{name} gave {type(circuit).__name__}, which is not a circuit")
    return circuit


def load_rules(specs: Iterable[str]) -> list[m.externalize.Rule]:
    """Each is a rules file, or the name of a rule or a list of them, as in `rules.py:RULES`."""
    rules: list[m.externalize.Rule] = []
    for spec in specs:
        source, name = _split(spec)
        if source.endswith(".py") and not name:
            raise UsageError(f"say which rules of {source} to use: {source}:NAME")
        if not name:
            rules += m.externalize.load_rules(source)
            continue
        module = _imported(source)
        found = _member(module, source, name, [key for key in vars(module) if key[0] != "_"])
        listed = list(found) if isinstance(found, list | tuple) else [found]
        for each in listed:
            if not isinstance(each, m.externalize.Rule):
                raise UsageError(f"{spec} is not a Rule or a list of them")
            rules.append(each)
    return rules


def pairs(option: str, settings: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for setting in settings:
        name, _, text = (part.strip() for part in setting.partition("="))
        if not name or not text:
            raise UsageError(f"{option} takes NAME=VALUE, not {setting!r}")
        if name in found:
            raise UsageError(f"{option} gives {name} twice")
        found[name] = text
    return found


def _users_code(function: Callable[..., T], /, *args: object, **kwargs: object) -> T:
    """Calls the user's code. `errors.py` looks for this frame in a traceback."""
    return function(*args, **kwargs)


def _split(spec: str) -> tuple[str, str]:
    """A colon may also be part of a path, as after a drive letter."""
    source, colon, name = spec.rpartition(":")
    is_path = not colon or "/" in name or "\\" in name or os.path.isfile(spec)
    return (spec, "") if is_path else (source, name)


def _is_design_of(module: ModuleType, key: str, candidate: object) -> bool:
    if isinstance(candidate, type) and issubclass(candidate, m.Generator2):
        return key[0] != "_" and candidate.__module__.startswith(module.__name__)
    return key[0] != "_" and is_circuit(candidate)


def _member(module: ModuleType, source: str, name: str, likely: list[str]) -> object:
    if "(" in name:
        raise UsageError(f"{name} is not a name", "Give each argument as: -p NAME=VALUE")
    if not hasattr(module, name):
        raise UsageError(f"{source} has no {name}", suggestion(name, likely))
    return getattr(module, name)


def _imported(source: str) -> ModuleType:
    """A file's imports find its neighbours, its package and what is in the working folder."""
    _search_first(Path.cwd())
    path = Path(source).absolute()
    if path.is_file():
        return _run_file(path)
    if source.endswith(".py") or not all(part.isidentifier() for part in source.split(".")):
        raise UsageError(f"there is no file {source}")
    try:
        return _users_code(importlib.import_module, source)
    except ModuleNotFoundError as error:
        if not f"{source}.".startswith(f"{error.name}."):
            raise
        raise UsageError(f"there is no file or module {source}") from None


def _search_first(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


class _SourceLoader(importlib.machinery.SourceFileLoader):
    """Ignores cached bytecode, which misses an edit that keeps the file's size and its second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _run_file(path: Path) -> ModuleType:
    if path.suffix.lower() not in (".py", ""):
        raise UsageError(f"{path.name} is not a Python file (.py), or Verilog (.v, .sv or .f)")
    root, parts = path.parent.resolve(), [path.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    _search_first(root)
    name = ".".join(parts).removesuffix(".__init__")
    taken = sys.modules.get(name)
    if taken and Path(getattr(taken, "__file__", None) or "").resolve() == path.resolve():
        return taken  # a rules file and the design must share their generators
    if len(parts) > 1 and path.suffix == ".py" and "." not in path.stem:
        return _users_code(importlib.import_module, name)
    loader = _SourceLoader(f"{name}_" if taken else name, str(path))
    spec = importlib.util.spec_from_file_location(loader.name, path, loader=loader)
    assert spec
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    _users_code(loader.exec_module, module)
    return module


def _arguments(
    name: str, make: Callable[..., object], texts: Mapping[str, str], names: Mapping[str, object]
) -> dict[str, object]:
    is_generator = isinstance(make, type) and issubclass(make, m.Generator2)
    function = inspect.getattr_static(make, "__init__") if is_generator else make
    listed = list(inspect.signature(function).parameters.values())
    named = {
        each.name: each
        for each in listed[is_generator:]
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }
    if not any(each.kind is each.VAR_KEYWORD for each in listed):
        for key in texts.keys() - named.keys():
            raise UsageError(f"{name} has no parameter {key}", suggestion(key, named))
    missing = [key for key, each in named.items() if each.default is each.empty]
    if missing := [key for key in missing if key not in texts]:
        options = " ".join(f"-p {key}=VALUE" for key in missing)
        raise UsageError(f"{name} needs {' and '.join(missing)}", f"Add: {options}")
    return {
        key: text if _is_bare_text(named.get(key), text) else _evaluated(key, text, names)
        for key, text in texts.items()
    }


def _is_bare_text(parameter: inspect.Parameter | None, text: str) -> bool:
    if parameter is None or text[0] in "'\"":
        return False
    return parameter.annotation in (str, "str") or isinstance(parameter.default, str)


def _evaluated(key: str, text: str, names: Mapping[str, object]) -> object:
    """A Python expression. It sees the design's own names, and hwdsl's with or without `m.`."""
    try:
        tree = ast.parse(text, mode="eval")
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        ours = {name: getattr(m, name) for name in used.intersection(m.__all__)}
        return eval(compile(tree, "<parameter>", "eval"), {"m": m, **ours, **names})
    except (NameError, SyntaxError) as error:
        fix = f"A value is a Python expression. For text, write: -p \"{key}='{text}'\""
        raise UsageError(f"cannot work out {key}={text}: {error.args[0]}", fix) from None
    except Exception as error:
        what = error.what if isinstance(error, m.HardwareError) else error
        raise UsageError(f"cannot work out {key}={text}: {what}") from None
