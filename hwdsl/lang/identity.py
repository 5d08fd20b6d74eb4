"""Refuses `is` and `isinstance` on a signal in wiring code, where they would be decided once.

Python has no hook for either, and a class body cannot be rewritten. So the source of each function
that took part is read, with the values that its variables were left holding.
"""

from __future__ import annotations

import ast
import builtins
import dis
import functools
import inspect
import linecache
import warnings
from collections import ChainMap
from types import CodeType, FunctionType, MethodType
from typing import Any

from hwdsl.ir import Location
from hwdsl.ir.errors import ControlFlowError, SourceError
from hwdsl.ir.location import is_users

from .enums import Enum
from .integers import IntSignal
from .io import HasPorts
from .protocols import HoldsValue
from .scope import Scope
from .value import Value, is_constant

# A value that cannot be worked out without running something, and one that may also be a signal.
_UNKNOWN, _MAYBE_SIGNAL = object(), object()
_SCOPES = (ast.FunctionDef, ast.ClassDef)
_DEEPEST = 8


def check_identity_tests(scope: Scope) -> None:
    checked: set[CodeType] = set()
    for frame in scope.frames | scope.wiring_frames:
        code = frame.f_code
        if code not in checked and is_users(code.co_filename):
            checked.add(code)
            if _tests_in(code) is None and dis.opmap["IS_OP"] in code.co_code[::2]:
                if any(
                    isinstance(x, Enum) for port in scope.ports.values() for x in port._leaves()
                ):
                    what = "this code uses `is`, and has no source to show that no signal meets it"
                    raise SourceError(what, "Use ==.", [Location(code, frame.f_lasti)])
            names = ChainMap(dict(frame.f_locals), frame.f_globals, frame.f_builtins)
            _Reader(code, names, _UNKNOWN, 0).check()


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[str, int], ast.AST]:
    found: dict[tuple[str, int], ast.AST] = {}
    with warnings.catch_warnings(action="ignore"):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                found[node.name, first] = node
            elif isinstance(node, ast.Lambda):
                found["<lambda>", node.lineno] = node
    return found


@functools.lru_cache(maxsize=1024)
def _tests_at(file: str, code: CodeType) -> list[ast.AST] | None:
    """The nodes that test, call or bind in passing; None if there is no source."""
    text = "" if file == "<string>" else "".join(linecache.getlines(file))
    try:
        definition = _definitions(text).get((code.co_name, code.co_firstlineno))
    except (SyntaxError, RecursionError):
        return None
    if definition is None:
        return [] if text else None
    found, pending = [], list(ast.iter_child_nodes(definition))
    while pending:
        node = pending.pop()
        if isinstance(
            node, ast.Compare | ast.Call | ast.Attribute | ast.comprehension | ast.MatchSingleton
        ):
            found.append(node)
        pending += () if isinstance(node, _SCOPES) else ast.iter_child_nodes(node)
    return sorted(found, key=lambda each: not isinstance(each, ast.comprehension))


def _tests_in(code: CodeType) -> list[ast.AST] | None:
    return _tests_at(code.co_filename, code)


def _is_signal(value: object) -> bool:
    is_varying = isinstance(value, Value) and not is_constant(value)
    return is_varying or value is _MAYBE_SIGNAL or isinstance(value, IntSignal | HoldsValue)


def _holds_signals(value: object, depth: int = 2) -> bool:
    if _is_signal(value) or isinstance(value, HasPorts):
        return True
    if not depth or (callable(value) and not hasattr(value, "io")) or inspect.ismodule(value):
        return False
    parts = value if isinstance(value, list | tuple | dict) else getattr(value, "__dict__", ())
    parts = parts.values() if isinstance(parts, dict) else parts
    return any(_holds_signals(each, depth - 1) for each, _ in zip(parts, range(64), strict=False))


class _Reader:
    """`unbound` stands for the variables whose values are not known."""

    def __init__(
        self, code: CodeType, names: ChainMap[str, object], unbound: object, depth: int
    ) -> None:
        self.code, self.unbound, self.depth = code, unbound, depth
        self.names: ChainMap[str, object] = ChainMap({}, names)

    def check(self) -> None:
        for node in _tests_in(self.code) or ():
            if isinstance(node, ast.comprehension):
                source = self.value(node.iter)
                item = _MAYBE_SIGNAL if _holds_signals(source) else _UNKNOWN
                item = next(iter(source), item) if isinstance(source, type(Enum)) else item
                self.names.update(
                    {x.id: item for x in ast.walk(node.target) if isinstance(x, ast.Name)}
                )
            elif isinstance(node, ast.Compare):
                operands = [node.left, *node.comparators]
                for left, op, right in zip(operands, node.ops, operands[1:], strict=False):
                    if isinstance(op, ast.Is | ast.IsNot):
                        self._check_is(node, self.value(left), self.value(right))
            elif isinstance(node, ast.Call):
                self._check_call(node)
            elif (
                isinstance(node, ast.Attribute)
                and type(owner := self.value(node.value)) is not object
            ):
                declared = getattr(type(owner), node.attr, None)
                self._follow(
                    getattr(declared, "fget", getattr(declared, "func", None))
                    if isinstance(declared, property | functools.cached_property)
                    else None,
                    [owner],
                    {},
                )

    def _refuse(self, node: ast.expr, test: str) -> None:
        raise ControlFlowError(
            f"{test} on a signal would be decided once, in wiring code, and not in each cycle",
            "Compare with ==, or move this into a function marked @m.helper.",
            [Location(self.code.co_filename, node.lineno)],
        )

    def _check_is(self, node: ast.expr, a: object, b: object) -> None:
        for signal, other in ((a, b), (b, a)):
            is_enum = isinstance(
                signal._value_now_() if isinstance(signal, HoldsValue) else signal, Enum
            )
            is_code = isinstance(other, Enum) and (is_enum or other._netlist is None)
            if _is_signal(signal) and signal is not other:
                if is_code or type(other) is bool or (is_enum and type(other) is object):
                    self._refuse(node, "`is`")

    def _check_call(self, node: ast.Call) -> None:
        function = self.value(node.func)
        is_test = function is isinstance or function is type
        if not is_test and not isinstance(function, FunctionType | MethodType | type):
            return
        args = [self.value(each) for each in node.args]
        if is_test and args and isinstance(args[0], IntSignal):
            kinds = args[1] if isinstance(args[-1], tuple) else args[1:]
            if function is type or any(isinstance(x, type) and issubclass(bool, x) for x in kinds):
                self._refuse(node, "a test of class")
        named = {each.arg: self.value(each.value) for each in node.keywords if each.arg}
        if isinstance(function, MethodType):
            args, function = [function.__self__, *args], function.__func__
        elif isinstance(function, type) and type(function) is type:
            function, args = function.__init__, [_UNKNOWN, *args]  # type: ignore[misc]
        self._follow(function, args, named)
        for callback in args:  # as map is given
            self._follow(callback, [_MAYBE_SIGNAL] if any(map(_holds_signals, args)) else [], {})

    def _follow(self, function: object, args: list[object], named: dict[str, object]) -> None:
        if not isinstance(function, FunctionType) or self.depth == _DEEPEST:
            return
        code = function.__code__
        cells = (
            inspect.getclosurevars(function).nonlocals
            if code.co_freevars and _is_bound(function)
            else {}
        )
        given = {
            **cells,
            **dict(zip(code.co_varnames[: code.co_argcount], args, strict=False)),
            **named,
        }
        if (
            is_users(code.co_filename)
            and code is not self.code
            and any(map(_holds_signals, (*args, *given.values())))
        ):
            own = dict.fromkeys((*code.co_varnames, *code.co_cellvars), _MAYBE_SIGNAL)
            defaults = zip(
                code.co_varnames[: code.co_argcount][::-1],
                (function.__defaults__ or ())[::-1],
                strict=False,
            )
            known = own | dict(defaults) | (function.__kwdefaults__ or {}) | given
            _Reader(
                code,
                ChainMap(known, function.__globals__, vars(builtins)),
                _MAYBE_SIGNAL,
                self.depth + 1,
            ).check()

    def value(self, node: ast.expr) -> Any:
        """Only names, attributes and items are worked out: they run none of the user's code."""
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name):
            return self.names.get(node.id, self.unbound)
        if isinstance(node, ast.Tuple):
            return tuple(map(self.value, node.elts))
        if isinstance(node, ast.Attribute) and type(owner := self.value(node.value)) is not object:
            found = _attribute(owner, node.attr)
            if found is not _UNKNOWN:
                return found
        if isinstance(node, ast.Subscript) and type(owner := self.value(node.value)) in (
            list,
            tuple,
            dict,
        ):
            items = list(owner.values() if isinstance(owner, dict) else owner)
            return next(
                (each for each in items if _holds_signals(each)), items[0] if items else _UNKNOWN
            )
        parts = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            parts = (each for each in (node.func.value, *node.args))
        return (
            _MAYBE_SIGNAL if any(_holds_signals(self.value(each)) for each in parts) else _UNKNOWN
        )


def _is_bound(function: FunctionType) -> bool:
    return all("empty" not in repr(each) for each in function.__closure__ or ())


def _attribute(owner: object, name: str) -> object:
    if isinstance(owner, HasPorts):
        return (getattr(owner, "_ports", None) or {}).get(name, _UNKNOWN)
    if isinstance(owner, Value) and name in getattr(type(owner), "_types", ()):
        return getattr(owner, name)
    found = inspect.getattr_static(owner, name, _UNKNOWN)
    if isinstance(found, staticmethod | classmethod):
        return found.__get__(None, owner if isinstance(owner, type) else type(owner))
    if isinstance(found, FunctionType) and name not in getattr(owner, "__dict__", ()):
        return found if isinstance(owner, type) else MethodType(found, owner)
    return _UNKNOWN if inspect.isdatadescriptor(found) else found
