"""Formatting. A signal of a few bits gives a choice of texts; in a message, any gives its name."""

from __future__ import annotations

import io
import logging
import sys
import warnings
from collections.abc import Callable
from dataclasses import is_dataclass
from types import SimpleNamespace

from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.lang.integers import IntSignal

from ..choice import Choice
from ..foreign import Shown, Survey, check_inert
from ..heap import ATOMS
from ..operators import depends_on_signal
from ..runtime import MODELS, Runtime, for_each_option, models

# The text of any other object has its address, or parts that no survey sees.
_SHOW_THEIR_PARTS = (type, BaseException, SimpleNamespace)
_TEXT_METHODS = frozenset({"__repr__", "__str__", "__format__"})


def _by_method(runtime: Runtime, value: object, name: str, *spec: object) -> object:
    if name in runtime.users_methods(type(value)):
        return runtime.call(runtime.lookup(type(value), name), value, *spec)
    if (name != "__repr__" or type(value) is IntSignal) and (cases := runtime.cases(value)):
        return runtime.each(cases[0], lambda one: _by_method(runtime, one, name, *spec))
    if runtime.lookup(type(value), name) is getattr(object, name) and name != "__repr__":
        if spec and spec[0]:
            return format(value, *spec)  # type: ignore[arg-type]  # for Python's own error
        return _by_method(runtime, value, "__str__" if spec else "__repr__")
    survey = Survey(runtime, [value])
    if survey.methods & _TEXT_METHODS:
        what = "this holds an object whose own methods would give its text"
        raise ControlFlowError(what, "Format that object by itself.")
    survey.methods.clear()
    check_inert(repr, survey)
    text = getattr(value, name)(*spec) if not isinstance(value, type) else repr(value)
    is_exact = all(isinstance(x, _SHOW_THEIR_PARTS) or is_dataclass(x) for x in survey.objects)
    return text if is_exact and not survey.has_signal and not survey.has_shown else Shown(text)


@models(repr)
def _repr(runtime: Runtime, value: object) -> object:
    return _by_method(runtime, value, "__repr__")


@models(str)
def _str(runtime: Runtime, *args: object, **kwargs: object) -> object:
    if len(args) != 1 or kwargs:
        return runtime.foreign(str)(*args, **kwargs)
    return _by_method(runtime, args[0], "__str__")


@models(format)
def _format(runtime: Runtime, value: object, spec: object = "") -> object:
    if type(value) in ATOMS and type(spec) is str:
        return format(value, spec)
    return _by_method(runtime, value, "__format__", spec)


def shown(runtime: Runtime, value: object) -> object:
    """A value for a message, in which a signal stands as its name."""
    if type(value) in ATOMS:
        return value
    survey = Survey(runtime, [value])
    if type(value) is not Choice and runtime.users_methods(type(value)) & _TEXT_METHODS:
        with runtime.heap.pure("the text of an object in a message"):
            text = runtime.call(str, value)
        return text if isinstance(text, str) else Shown(f"a {type(value).__name__}")
    if survey.methods & _TEXT_METHODS:
        return Shown(f"a {type(value).__name__}")
    return Shown(repr(value)) if survey.has_signal else value


def formatted(
    runtime: Runtime, value: object, conversion: str, spec: object, in_message: bool
) -> object:
    """One field of an f-string."""
    if in_message and (depends_on_signal(value) or isinstance(shown(runtime, value), Shown)):
        return shown(runtime, value)
    if conversion:
        value = runtime.call({"r": repr, "s": str, "a": ascii}[conversion], value)
    return runtime.call(format, value, spec)


@for_each_option
def joined(runtime: Runtime, *parts: str) -> str:
    text = "".join(parts)
    return Shown(text) if Shown in map(type, parts) else text


def _message(function: Callable[..., object], kept: int) -> Callable[..., object]:
    """It runs once, while the circuit is built. The first `kept` arguments are not text."""

    def model(runtime: Runtime, /, *args: object, **kwargs: object) -> None:
        file, is_read_back = kwargs.get("file"), False
        if file not in (None, sys.stdout, sys.stderr):
            is_read_back = not runtime.heap.record(file).is_lasting
            if not isinstance(file, io.IOBase) or (
                is_read_back and not Survey(runtime, args).is_plain
            ):
                raise KindError("print cannot write this to that file", "Use m.display.")
            if is_read_back:
                runtime.heap.check_private(runtime.heap.record(file), "this file")
        texts = [shown(runtime, each) for each in args[kept:]]
        if is_read_back or not runtime.is_trial:
            function(*args[:kept], *texts, **kwargs)

    return model


MODELS[print], MODELS[warnings.warn] = _message(print, 0), _message(warnings.warn, 0)
for _name in ("debug", "info", "warning", "error", "critical", "log"):
    MODELS[getattr(logging, _name)] = _message(getattr(logging, _name), 0)
    MODELS[getattr(logging.Logger, _name)] = _message(getattr(logging.Logger, _name), 1)
models(logging.getLogger)(lambda runtime, *name: logging.getLogger(*name))
