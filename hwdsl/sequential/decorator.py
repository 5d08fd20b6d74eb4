"""`sequential2`, a plain class as a circuit, and `inline_combinational`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from types import CellType, FunctionType
from typing import Protocol, TypeVar, overload

from hwdsl import ir
from hwdsl.combinational.decorator import helper
from hwdsl.combinational.elaborate import Options, names_around, signature_of
from hwdsl.ir.errors import KindError
from hwdsl.lang.context import current_scope
from hwdsl.lang.definition import Definition
from hwdsl.lang.static import CircuitOf, InstanceOf, P
from hwdsl.lang.value import describe
from hwdsl.sequential.generator import Generator2, GeneratorMeta, build_circuit

C = TypeVar("C")


class _Decorator(Protocol):
    @overload
    def __call__(self, cls: Callable[[], C], /) -> CircuitOf[InstanceOf[C]]: ...
    @overload
    def __call__(  # type: ignore[overload-cannot-match]
        self, cls: Callable[P, C], /
    ) -> Callable[P, CircuitOf[InstanceOf[C]]]: ...


def inline_combinational() -> Callable[[Callable[[], None]], None]:
    """Runs a function at once, as part of the wiring: it may use `@=` under `if` on signals.

    In the body of a `Circuit` it also sees the names of that body, as a statement there would.
    """

    def run(function: Callable[[], None]) -> None:
        statement, caller = current_scope("inline_combinational").class_statement, sys._getframe(1)
        if statement and caller.f_back is statement[0] and isinstance(function, FunctionType):
            function = _seeing(function, caller.f_locals)
        helper(function)()

    return run


def _seeing(function: FunctionType, names: Mapping[str, object]) -> FunctionType:
    """A copy of `function` for which `names` hide the globals and the enclosing variables."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    closure = tuple(CellType(names[name]) if name in names else cell for name, cell in cells)
    namespace = {**function.__globals__, **names}
    return FunctionType(function.__code__, namespace, None, function.__defaults__, closure)


@overload
def sequential2(cls: Callable[[], C], /, **keywords: object) -> CircuitOf[InstanceOf[C]]: ...
@overload
def sequential2(  # type: ignore[overload-cannot-match]
    cls: Callable[P, C], /, **keywords: object
) -> Callable[P, CircuitOf[InstanceOf[C]]]: ...
@overload
def sequential2(**keywords: object) -> _Decorator: ...
def sequential2(cls: object = None, /, **keywords: object) -> object:
    """Turns a class with `__init__` and `__call__` into a circuit. The parentheses are optional.

    If `__init__` needs arguments, the result is a generator that takes them.
    """
    options = Options.of(keywords)

    def decorate(plain: object) -> object:
        if not isinstance(plain, type) or isinstance(plain, GeneratorMeta):
            raise KindError(
                f"sequential2 takes a plain class, not {describe(plain)}",
                "A function takes combinational2; a Generator2 takes class keywords.",
            )
        around = names_around(sys._getframe(1), plain.__qualname__)

        def build(
            origin: ir.Origin, args: tuple[object, ...], kwargs: Mapping[str, object]
        ) -> Definition:
            return build_circuit(plain, options, around, origin, args, kwargs, always_clocked=True)

        signature = signature_of(plain.__init__)  # type: ignore[misc]
        try:
            defaults = signature.bind(None)
        except TypeError:
            body = {
                "_build": staticmethod(build),
                "_plain_class_": (plain,),
                "__doc__": plain.__doc__,
                "__module__": plain.__module__,
            }
            generator = GeneratorMeta(plain.__name__, (Generator2,), body)
            generator._take_arguments_of(plain.__init__)  # type: ignore[misc]
            return generator
        defaults.apply_defaults()
        definition = build(ir.Origin(plain, dict(list(defaults.arguments.items())[1:])), (), {})
        definition._set_self_as_origin()
        definition.__doc__ = plain.__doc__
        definition.__mro_entries__ = lambda bases: (plain,)  # type: ignore[attr-defined]
        return definition

    return decorate if cls is None else decorate(cls)
