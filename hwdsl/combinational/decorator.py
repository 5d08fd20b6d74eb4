"""`combinational2`: a function that is both a circuit and its own Python model."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast, overload

from hwdsl import ir
from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.lang.context import building, scope_if_any
from hwdsl.lang.definition import Definition
from hwdsl.lang.finish import finish
from hwdsl.lang.memo import Memo
from hwdsl.lang.scope import Scope
from hwdsl.lang.value import convert, describe, is_constant

from .elaborate import Body, Options, apply_signature, elaborate, names_around, signature_of
from .origin import HELPER_CODE

P = ParamSpec("P")
T = TypeVar("T")


class Combinational(Generic[T]):
    """Called on signals it makes an instance; on constants and ints it computes."""

    def __init__(self, body: Body) -> None:
        if body.is_machine:
            what = f"{body.function.__name__} is a generator, and so holds state"
            raise ControlFlowError(what, "Make it the __call__ of an m.Generator2.", [body.place])
        functools.update_wrapper(self, body.function)
        self._body, self._memo = body, Memo()
        self._inputs = body.input_types()
        self._signature = signature_of(body.function)

    @property
    def circuit_definition(self) -> Definition:
        """The circuit that an instance is made of."""
        return self._memo.current([self._body.function], self._build)

    def _build(self) -> Definition:
        body = self._body
        with building(Scope(body.function.__name__.strip("<>"))) as scope:
            scope.made_at = body.place
            signature = elaborate(scope, body, None)
            definition = finish(scope, signature.io, None, None, doc=body.function.__doc__ or "")
        definition._set_self_as_origin()
        apply_signature(definition, signature)
        return definition

    @property
    def _module_(self) -> ir.Module:
        return self.circuit_definition._module_

    @property
    def name(self) -> str:
        return self._body.function.__name__.strip("<>")

    def _repr_svg_(self) -> str | None:
        return self.circuit_definition._repr_svg_()

    def __call__(self, /, *args: object, **kwargs: object) -> T:
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise KindError(f"{self._body.function.__name__}: {error}") from None
        bound.apply_defaults()
        arguments = {name: convert(bound.arguments[name], T) for name, T in self._inputs.items()}
        if not all(map(is_constant, arguments.values())):
            result: T = self.circuit_definition()(**arguments)
            return result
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


def helper(function: Callable[P, T]) -> Callable[P, T]:
    """Lets wiring code call a function that branches on signals. It makes no module.

    Inside a `__call__` every function may branch, with no mark.
    """
    if not isinstance(function, FunctionType):
        raise KindError(f"m.helper takes a Python function, not {describe(function)}")

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> Any:
        scope = scope_if_any()
        if scope is None:
            return function(*args, **kwargs)
        from .trace import Trace  # wiring code with no helper needs none of the front end
        from .wiring import for_wiring

        if isinstance(scope.tracing, Trace):
            return scope.tracing.call(function, *args, **kwargs)
        trace = Trace(scope, None, per_cycle=False)
        with trace.running():
            return for_wiring(trace, trace.call(function, *args, **kwargs), helper)

    HELPER_CODE.add(cast(FunctionType, call).__code__)
    return call


def _as_it_is(value: object) -> object:
    return value


@overload
def combinational2(function: Callable[..., T], /, **keywords: object) -> Combinational[T]: ...
@overload
def combinational2(**keywords: object) -> Callable[[Callable[..., T]], Combinational[T]]: ...
def combinational2(function: object = None, /, **keywords: object) -> object:
    """Turns an annotated function into a circuit. The parentheses are optional."""
    options = Options.of(keywords, with_state=False)

    def decorate(decorated: object) -> Combinational[object]:
        names = names_around(sys._getframe(1), getattr(decorated, "__qualname__", ""))
        return Combinational(Body(decorated, options, names))

    return decorate if function is None else decorate(function)
