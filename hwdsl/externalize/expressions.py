"""The expressions of a rules file: a small part of Python, which is interpreted here and never run.

They can read a generator's arguments, and nothing else: no attribute, import or call of the user's.
"""

from __future__ import annotations

import ast
import enum
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from hwdsl.ir import Location
from hwdsl.ir.errors import SourceError, suggestion
from hwdsl.lang.bits import Bits

_LONGEST = 500  # characters; it also bounds the nesting
_MOST_BITS = 1 << 16
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_CONSTANTS = {"true": True, "false": False}
_FUNCTIONS: dict[str, Callable[..., object]] = {
    "width": lambda value: (value if hasattr(value, "flat_length") else type(value)).flat_length(),
    "clog2": lambda number: max(operator.index(number) - 1, 0).bit_length(),
    "bits": lambda width, value: Bits[width](value),
    "min": min,
    "max": max,
}
_ARITHMETIC: dict[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
_UNARY: dict[type, Callable[..., object]] = {ast.USub: operator.neg, ast.Not: operator.not_}
_COMPARISONS: dict[type[ast.AST], Callable[..., object]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_ALLOWED = {
    *(ast.Constant, ast.Name, ast.Load, ast.Tuple, ast.List, ast.IfExp, ast.Call, ast.Compare),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.And, ast.Or),
    *_ARITHMETIC,
    *_UNARY,
    *_COMPARISONS,
}
_GRAMMAR = (
    "Use the generator's arguments, numbers, 'text', + - * // % ** << >> & | ^, comparisons, "
    "and, or, not, if-else, width(T), bits(width, value), clog2, min and max."
)


class Expression:
    """Its form is checked when it is made; its names, when it is given the arguments."""

    def __init__(self, text: str, where: Location) -> None:
        self._text, self._where = text.strip(), where
        if len(text) > _LONGEST:
            raise SourceError(f"an expression is longer than {_LONGEST} characters", "", [where])
        try:
            self._tree = ast.parse(f"({self._text}\n)", mode="eval").body
        except (SyntaxError, ValueError):
            raise self._error("is not an expression", _GRAMMAR) from None
        for node in ast.walk(self._tree):
            known_call = not isinstance(node, ast.Call) or ast.unparse(node.func) in _FUNCTIONS
            if type(node) not in _ALLOWED or not known_call or not self._text:
                raise self._error("is more than a rules file allows", _GRAMMAR)

    def __call__(self, arguments: Mapping[str, object]) -> object:
        try:
            return self._value(self._tree, arguments)
        except SourceError:
            raise
        except (ArithmeticError, AttributeError, RecursionError, TypeError, ValueError) as error:
            raise self._error(f"cannot be worked out: {error}") from None

    def _error(self, what: str, fix: str = "") -> SourceError:
        return SourceError(f"{self._text!r} {what}", fix, [self._where])

    def _value(self, node: ast.expr, names: Mapping[str, object]) -> Any:
        def value(part: ast.expr) -> Any:
            return self._value(part, names)

        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name) if name in names or name in _CONSTANTS:
                return names[name] if name in names else _CONSTANTS[name]
            case ast.Name(name):
                fix = f"{suggestion(name, names)} Text needs quotes of its own: \"'{name}'\""
                raise self._error(f"names {name}, which is no argument of the generator", fix)
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(value, items))
            case ast.IfExp(test, if_true, if_false):
                return value(if_true if value(test) else if_false)
            case ast.Call(ast.Name(name), arguments):
                return _FUNCTIONS[name](*map(value, arguments))
            case ast.UnaryOp(op, operand):
                return _UNARY[type(op)](value(operand))
            case ast.BinOp(left, op, right):
                return _arithmetic(op, operator.index(value(left)), operator.index(value(right)))
            case ast.BoolOp(op, parts):
                for part in parts:
                    if bool(result := value(part)) == isinstance(op, ast.Or):
                        break
                return result
        assert isinstance(node, ast.Compare)
        values = [value(each) for each in (node.left, *node.comparators)]
        steps = list(zip(node.ops, values, values[1:], strict=False))
        for relation, a, b in steps:
            is_among = isinstance(relation, ast.In | ast.NotIn) and isinstance(b, tuple | list)
            for other in b if is_among else [b]:
                if _never_equal(a, other) or _never_equal(other, a):
                    what = f"compares {a!r} with {other!r}, which it can never equal"
                    raise self._error(what, "To test a type or an enum, write the rule in Python.")
        return all(_COMPARISONS[type(op)](a, b) for op, a, b in steps)


def _never_equal(argument: object, written: object) -> bool:
    """As in `reset_type == 'AsyncReset'`, which looks right and is always false."""
    is_opaque = isinstance(argument, type | enum.Enum) and not isinstance(argument, int | str)
    return is_opaque and isinstance(written, int | str)


def _arithmetic(op: ast.operator, a: int, b: int) -> int:
    growth = {ast.Pow: a.bit_length() * b, ast.LShift: b}.get(type(op), b.bit_length())
    if max(growth, a.bit_length()) > _MOST_BITS:
        raise OverflowError(f"a number has more than {_MOST_BITS} bits")
    return _ARITHMETIC[type(op)](a, b)


class Template:
    """Text with expressions in braces, such as `sram_{height}x{width(T)}`."""

    def __init__(self, text: str, where: Location) -> None:
        parts = _PLACEHOLDER.split(text)
        self._texts = parts[::2]
        self._expressions = [Expression(part, where) for part in parts[1::2]]

    def __call__(self, arguments: Mapping[str, object]) -> str:
        values = [str(each(arguments)) for each in self._expressions]
        return "".join(text + value for text, value in zip(self._texts, [*values, ""], strict=True))
