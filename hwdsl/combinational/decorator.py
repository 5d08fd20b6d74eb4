"""`combinational2`: a function that is both a circuit and its own Python model."""

from __future__ import annotations

import functools
import inspect
import sys
from types import FunctionType
from typing import Any

from hwdsl import ir
from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.lang.definition import Definition
from hwdsl.lang.finish import finish
from hwdsl.lang.scope import Scope, building, scope_if_any
from hwdsl.lang.value import convert, describe, is_constant

from .elaborate import Body, Options, apply_signature, elaborate, names_around
from .trace import Trace
from .versions import runnable


class Combinational:
    """Called on signals it makes an instance; on constants and ints it computes."""

    def __init__(self, body: Body) -> None:
        functools.update_wrapper(self, body.function)
        self._body = body
        self._inputs = body.input_types()
        self._signature = inspect.signature(body.function)

    @functools.cached_property
    def circuit_definition(self) -> Definition:
        body = self._body
        with building(Scope(body.function.__name__.strip("<>"))) as scope:
            scope.made_at = body.place
            signature = elaborate(scope, body, None)
            definition = finish(scope, signature.io, None, None)
        definition._become_own_origin()
        apply_signature(definition, signature)
        return definition

    @property
    def _module_(self) -> ir.Module:
        return self.circuit_definition._module_

    @property
    def name(self) -> str:
        return self.circuit_definition.name

    def _repr_svg_(self) -> str | None:
        return self.circuit_definition._repr_svg_()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise KindError(f"{self._body.function.__name__}: {error}") from None
        bound.apply_defaults()
        arguments = {name: convert(bound.arguments[name], T) for name, T in self._inputs.items()}
        if not all(map(is_constant, arguments.values())):
            return self.circuit_definition()(**arguments)
        body, annotated = self._body, self._body.result_types()
        with building(Scope(body.function.__name__)) as scope:
            result = body.run(
                scope, arguments, body.converter(*annotated) if annotated else _as_it_is
            )
            if scope.instances:
                raise ControlFlowError(
                    f"{scope.name} makes an instance of a circuit, so it cannot just compute",
                    "Run its circuit_definition in an m.Simulator.",
                    [scope.instances[0]._loc],
                )
        return result


def helper(function: Any) -> Any:
    """Lets a function outside a class branch on signals, as a method may. It makes no module."""
    if not isinstance(function, FunctionType):
        raise KindError(f"m.helper takes a Python function, not {describe(function)}")

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        scope = scope_if_any()
        if scope is None:
            return function(*args, **kwargs)
        if scope.tracing:
            return runnable(scope.tracing.rewritten(function, always=True))(*args, **kwargs)
        trace = Trace(scope)
        with trace.running():
            return trace.rewrite(function)(*args, **kwargs)

    call._minds_conditions_ = True  # type: ignore[attr-defined]
    return call


def _as_it_is(value: Any) -> Any:
    return value


def combinational2(function: Any = None, /, **keywords: Any) -> Any:
    """Turns an annotated function into a circuit. The parentheses are optional."""
    options = Options.of(keywords, with_state=False)

    def decorate(decorated: Any) -> Combinational:
        names = names_around(sys._getframe(1), getattr(decorated, "__qualname__", ""))
        return Combinational(Body(decorated, options, names))

    return decorate if function is None else decorate(function)
