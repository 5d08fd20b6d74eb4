"""Refuses `is` and `isinstance` on a signal in wiring code, where they would be decided once.

Python has no hook for either, and a class body cannot be rewritten. So the source is read. A test
against an enum's member is checked as the member is fetched, in any function, with the variables as
they are. Any other is checked when the circuit ends, in the code that wired it and what that calls.
"""

from __future__ import annotations

import ast
import builtins
import dis
import functools
import inspect
import linecache
import operator
import warnings
from collections import ChainMap
from collections.abc import Iterable
from types import CodeType, FrameType, FunctionType, MethodType
from typing import cast

from hwdsl.ir import Kind, Location
from hwdsl.ir.errors import ControlFlowError, SourceError
from hwdsl.ir.location import is_users

from .integers import IntSignal
from .protocols import HoldsValue
from .value import Leaf, Value, is_constant

Names = ChainMap[str, object]
# A value that cannot be worked out without running something, and one that is made from signals.
_UNKNOWN, _FROM_SIGNALS = object(), object()
_SCOPES = (ast.FunctionDef, ast.ClassDef)
_BINDINGS = (ast.comprehension, ast.For, ast.Assign, ast.NamedExpr)
_SITES = (ast.Compare, ast.Call, ast.Attribute, ast.Match)
_DEEPEST = 8


def check_test_of_member(frame: FrameType, member: str) -> None:
    """`frame` is fetching the member of this name."""
    code = frame.f_code
    if not is_users(code.co_filename) or not _uses_is(code):
        return
    tests = _tests_by_line(_source(code.co_filename))
    if tests is None:
        if any(map(_holds_signals, frame.f_locals.values())):
            raise _no_source(frame)
        return
    for name, other in tests.get(frame.f_lineno, ()):
        if name == member and _is_signal(_Reader(code, _names_of(frame), 0).value(other)):
            raise _decided_once("`is`", Location(code.co_filename, other.lineno))


def check_identity_tests(frames: Iterable[FrameType], ports: Iterable[Value]) -> None:
    for code, frame in {each.f_code: each for each in frames}.items():
        if is_users(code.co_filename):
            if _source(code.co_filename) is None and _uses_is(code):
                if any(_is_enum(leaf) for port in ports for leaf in port._leaves()):
                    raise _no_source(frame)
            _Reader(code, _names_of(frame), 0).check()


def _names_of(frame: FrameType) -> Names:
    return ChainMap({}, dict(frame.f_locals), frame.f_globals, frame.f_builtins)


def _decided_once(test: str, place: Location) -> ControlFlowError:
    return ControlFlowError(
        f"{test} on a signal would be decided once, in wiring code, and not in each cycle",
        "Compare with ==, or move this into a function marked @m.helper.",
        [place],
    )


def _no_source(frame: FrameType) -> SourceError:
    what = "this code uses `is`, and has no source to show that no signal meets it"
    return SourceError(what, "Use ==.", [Location(frame.f_code, frame.f_lasti)])


@functools.lru_cache(maxsize=1024)
def _uses_is(code: CodeType) -> bool:
    return dis.opmap["IS_OP"] in code.co_code[::2]


def _source(file: str) -> ast.Module | None:
    return None if file == "<string>" else _parsed("".join(linecache.getlines(file)))


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text) if text else None
    except (SyntaxError, RecursionError):
        return None


def _identity_pairs(node: ast.Compare) -> Iterable[tuple[ast.expr, ast.expr]]:
    operands = [node.left, *node.comparators]
    for left, op, right in zip(operands, node.ops, operands[1:], strict=False):
        if isinstance(op, ast.Is | ast.IsNot):
            yield from ((left, right), (right, left))


@functools.lru_cache(maxsize=16)
def _tests_by_line(tree: ast.Module | None) -> dict[int, list[tuple[str, ast.expr]]] | None:
    """For each attribute that is one side of an `is`: its name, and the other side."""
    if tree is None:
        return None
    found: dict[int, list[tuple[str, ast.expr]]] = {}
    for node in ast.walk(tree):
        for side, other in _identity_pairs(node) if isinstance(node, ast.Compare) else ():
            for part in ast.walk(side):  # the member may be one arm of a conditional expression
                if isinstance(part, ast.Attribute) and not isinstance(side, ast.Call):
                    found.setdefault(part.end_lineno or 0, []).append((part.attr, other))
    return found


@functools.lru_cache(maxsize=16)
def _definitions(tree: ast.Module) -> dict[tuple[str, int], ast.AST]:
    found: dict[tuple[str, int], ast.AST] = {}
    for node in ast.walk(tree):
        if isinstance(node, _SCOPES):
            found[node.name, min(each.lineno for each in (node, *node.decorator_list))] = node
        elif isinstance(node, ast.Lambda):
            found["<lambda>", node.lineno] = node
    return found


@functools.lru_cache(maxsize=1024)
def _nodes_of(file: str, code: CodeType) -> list[ast.AST]:
    """Those that bind a name, in order, and then those that test or call."""
    tree = _source(file)
    definition = tree and _definitions(tree).get((code.co_name, code.co_firstlineno))
    found, pending = [], list(ast.iter_child_nodes(definition))[::-1] if definition else []
    while pending:
        found.append(node := pending.pop())
        pending += () if isinstance(node, _SCOPES) else list(ast.iter_child_nodes(node))[::-1]
    return [each for kinds in (_BINDINGS, _SITES) for each in found if isinstance(each, kinds)]


def _is_signal(value: object) -> bool:
    is_varying = isinstance(value, Value) and not is_constant(value)
    return is_varying or value is _FROM_SIGNALS or isinstance(value, IntSignal | HoldsValue)


def _is_enum(value: object) -> bool:
    value = value._value_now_() if isinstance(value, HoldsValue) else value
    return isinstance(value, Leaf) and value._shape.kind is Kind.ENUM


def _holds_signals(value: object, depth: int = 2) -> bool:
    if _is_signal(value) or hasattr(type(value), "_declare_in") or hasattr(type(value), "_cells"):
        return True
    if not depth or isinstance(value, type | FunctionType) or inspect.ismodule(value):
        return False
    parts = value if isinstance(value, list | tuple | dict) else getattr(value, "__dict__", ())
    parts = parts.values() if isinstance(parts, dict) else parts
    return any(_holds_signals(each, depth - 1) for each, _ in zip(parts, range(64), strict=False))


class _Reader:
    """Reads one function, with what is known of its names."""

    def __init__(self, code: CodeType, names: Names, depth: int) -> None:
        self.code, self.names, self.depth = code, names, depth

    def check(self) -> None:
        nodes = _nodes_of(self.code.co_filename, self.code)
        for node in nodes:
            if isinstance(node, _BINDINGS):
                self._bind(node)
            elif isinstance(node, ast.Compare):
                for signal, other in _identity_pairs(node):
                    self._check_is(node, self.value(signal), other)
            elif isinstance(node, ast.Match):
                for pattern in (each for case in node.cases for each in ast.walk(case.pattern)):
                    if isinstance(pattern, ast.MatchSingleton) and pattern.value is not None:
                        if _holds_signals(self.value(node.subject)):
                            raise _decided_once("`case True` or `case False`", self._place(node))
            elif isinstance(node, ast.Call):
                self._check_call(node)
            elif isinstance(node, ast.Attribute):
                owner = self.value(node.value)
                declared = inspect.getattr_static(type(owner), node.attr, None)
                if isinstance(declared, property | functools.cached_property):
                    self._follow(getattr(declared, "fget", None) or declared.func, [owner], {})  # type: ignore[union-attr]

    def _place(self, node: ast.expr | ast.stmt) -> Location:
        return Location(self.code.co_filename, node.lineno)

    def _bind(self, node: ast.comprehension | ast.For | ast.Assign | ast.NamedExpr) -> None:
        """A name that is ever given a signal counts as one, whatever it was left holding."""
        if isinstance(node, ast.Assign | ast.NamedExpr):
            value = self.value(node.value)
        else:
            value = _any_item(self.value(node.iter))
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            names = [
                x.id
                for x in ast.walk(target)
                if isinstance(x, ast.Name) and type(x.ctx) is ast.Store
            ]
            for name in names:
                is_known = self.names.get(name, _UNKNOWN) is not _UNKNOWN
                is_whole = isinstance(target, ast.Name)
                if not is_known or (is_whole and _is_signal(value) and value is not _FROM_SIGNALS):
                    part = _FROM_SIGNALS if _holds_signals(value) else _UNKNOWN
                    self.names[name] = value if is_whole else part

    def _check_is(self, node: ast.expr, signal: object, other: ast.expr) -> None:
        value = self.value(other)
        is_member = _is_enum(value) and not _is_signal(value)
        if (
            not _is_signal(signal)
            or signal is value
            or (
                is_member
                and isinstance(other, ast.Attribute)
                and isinstance(self.value(other.value), type)
            )
        ):
            return  # a member that is written out was checked as it was fetched
        is_bit = (
            isinstance(signal, HoldsValue)
            or signal is _FROM_SIGNALS
            or (isinstance(signal, Leaf | IntSignal) and signal._node.width == 1)
        )
        if (
            is_member
            or (_is_enum(signal) and (_is_enum(value) or type(value) is object))
            or (type(value) is bool and is_bit)
        ):
            raise _decided_once("`is`", self._place(node))

    def _check_call(self, node: ast.Call) -> None:
        function = self.value(node.func)
        if not callable(function) or isinstance(function, Value):
            return
        args = [self.value(each) for each in node.args]
        if (function is operator.is_ or function is operator.is_not) and len(args) == 2:
            self._check_is(node, args[0], ast.Constant(args[1]))  # type: ignore[arg-type]
        if (function is isinstance or function is type) and args and type(args[0]) is IntSignal:
            kinds = args[-1] if isinstance(args[-1], tuple) else args[1:]
            if function is type or any(isinstance(x, type) and issubclass(bool, x) for x in kinds):
                raise _decided_once("a test of class", self._place(node))
        self._follow(function, args, {x.arg: self.value(x.value) for x in node.keywords if x.arg})
        for callback in args:  # as map is given
            if isinstance(callback, FunctionType | MethodType | functools.partial):
                self._follow(
                    callback, [_any_item(each) for each in args if each is not callback], {}
                )

    def _follow(self, function: object, args: list[object], named: dict[str, object]) -> None:
        if isinstance(function, functools.partial):
            return self._follow(function.func, [*function.args, *args], function.keywords | named)
        if isinstance(function, MethodType):
            return self._follow(function.__func__, [function.__self__, *args], named)
        if not isinstance(function, FunctionType):
            name, owner = (
                ("__init__", _UNKNOWN) if type(function) is type else ("__call__", function)
            )
            method = getattr(function if type(function) is type else type(function), name, None)
            return (
                self._follow(method, [owner, *args], named)
                if type(method) is FunctionType
                else None
            )
        code = function.__code__
        if not is_users(code.co_filename) or code is self.code or self.depth == _DEEPEST:
            return
        parameters = code.co_varnames[: code.co_argcount]
        known: dict[str, object] = dict.fromkeys((*code.co_varnames, *code.co_cellvars), _UNKNOWN)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            known[name] = _UNKNOWN if repr(cell).endswith("empty>") else cell.cell_contents
        known |= zip(parameters[::-1], (function.__defaults__ or ())[::-1], strict=False)
        known |= (function.__kwdefaults__ or {}) | dict(zip(parameters, args, strict=False)) | named
        if any(map(_holds_signals, known.values())):
            names = ChainMap(known, function.__globals__, vars(builtins))
            _Reader(code, names, self.depth + 1).check()

    def value(self, node: ast.expr) -> object:
        """Only names, attributes and items are worked out: they run none of the user's code."""
        found: object = _UNKNOWN
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return self.names.get(name, _UNKNOWN)
            case ast.Tuple(parts) | ast.List(parts):
                return tuple(map(self.value, parts))
            case ast.Attribute(owner, name):
                found = _attribute(self.value(owner), name)
            case ast.Subscript(owner, key):
                found = _item(self.value(owner), self.value(key))
            case ast.Call(ast.Name("len" | "isinstance" | "type" | "hasattr" | "range")):
                return _UNKNOWN
            case ast.Call(function, [first, *rest]) if self.value(function) is functools.partial:
                if callable(wrapped := self.value(first)):
                    return functools.partial(wrapped, *map(self.value, rest))
            case ast.Call(ast.Attribute(owner, "get"), [key, *_]):
                if type(table := self.value(owner)) is dict:
                    return _item(table, self.value(key))
        if found is not _UNKNOWN:
            return found
        parts = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            parts[0] = node.func.value
        return (
            _FROM_SIGNALS if any(_holds_signals(self.value(each)) for each in parts) else _UNKNOWN
        )


def _any_item(source: object) -> object:
    """One that stands for them all: a signal, if there is any."""
    if isinstance(source, type) and issubclass(source, Leaf) and source._shape.kind is Kind.ENUM:
        return next(iter(cast("Iterable[object]", source)))
    if type(source) in (list, tuple, dict) or (
        isinstance(source, Value) and hasattr(source, "__len__")
    ):
        items = list(source.values() if isinstance(source, dict) else source)  # type: ignore[call-overload]
        return next(filter(_holds_signals, items), items[0] if items else _UNKNOWN)
    return _FROM_SIGNALS if _holds_signals(source) else _UNKNOWN


def _item(owner: object, key: object) -> object:
    if type(owner) in (list, tuple, dict) and type(key) in (int, str):
        try:
            return owner[key]  # type: ignore[index]
        except (LookupError, TypeError):
            return None
    if type(owner) in (list, tuple, dict) or isinstance(owner, Value):
        return _any_item(owner)
    return _attribute(owner, key) if type(key) is str else _UNKNOWN


def _attribute(owner: object, name: str) -> object:
    if type(owner) is object:
        return _UNKNOWN
    ports = inspect.getattr_static(owner, "_ports", None)
    if isinstance(ports, dict) and name in ports:
        return ports[name]
    owner = owner._value_now_() if isinstance(owner, HoldsValue) else owner
    if isinstance(owner, Value) and name in getattr(type(owner), "_types", ()):
        return getattr(owner, name)
    found = inspect.getattr_static(owner, name, _UNKNOWN)
    if isinstance(found, staticmethod | classmethod):
        return found.__get__(None, owner if isinstance(owner, type) else type(owner))
    if isinstance(found, FunctionType) and name not in getattr(owner, "__dict__", ()):
        return found if isinstance(owner, type) else MethodType(found, owner)
    if type(found).__name__ == "Member":
        return getattr(owner, name)
    return _UNKNOWN if inspect.isdatadescriptor(found) else found
