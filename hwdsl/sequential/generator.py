"""`Generator2`: a class whose calls give circuits, one for each distinct set of arguments."""

from __future__ import annotations

import abc
import functools
import inspect
import sys
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from hwdsl import ir
from hwdsl.combinational.elaborate import (
    Body,
    Options,
    Signature,
    apply_signature,
    elaborate,
    names_around,
    signature_of,
)
from hwdsl.ir.errors import KindError
from hwdsl.lang.bits import Clock, Reset
from hwdsl.lang.circuit import checked_name
from hwdsl.lang.context import building, current_scope
from hwdsl.lang.definition import Definition, with_module
from hwdsl.lang.finish import finish
from hwdsl.lang.instance import Instance
from hwdsl.lang.io import IO
from hwdsl.lang.memo import Memo
from hwdsl.lang.memo_key import copied, memo_key
from hwdsl.lang.scope import Scope
from hwdsl.lang.static import CircuitOf, Constructed, InstanceOf, P, T_co

G = TypeVar("G")
_MAY_REACH_OUTSIDE = (FunctionType, MethodType, functools.partial, str, type(Path()))


def _has_default_reset(init: Callable[..., None]) -> bool:
    """A library part that is given no `reset_type` takes that of the circuit around it."""
    reset = signature_of(init).parameters.get("reset_type")
    is_library = inspect.unwrap(init).__module__.startswith("hwdsl.")
    return bool(is_library and reset and reset.default is Reset)


def _yield_resets(circuit: Definition) -> None:
    ports = circuit._module_.ports
    circuit._default_resets = tuple(p.name for p in ports if p.shape.kind is ir.Kind.RESET)


class _CircuitCache:
    """The circuits that one generator has built, by their arguments."""

    def __init__(self, generator: Any, init: Callable[..., None]) -> None:
        self.generator, self.known_init = generator, generator.__init__
        self.signature = signature_of(init)
        self.defaults = [each.default for each in self.signature.parameters.values()]
        self.code = [generator, inspect.unwrap(init), *getattr(generator, "_plain_class_", ())]
        # A built-in generator depends on its arguments alone, unless they are code or name a file.
        self.is_ours = generator.__module__.startswith("hwdsl.") and self.code[2:] == []
        self.has_default_reset = _has_default_reset(init)
        self.inheriting: dict[Definition, Definition] = {}
        self.memos: dict[Hashable, Memo] = {}
        self.spellings: dict[Hashable, Memo] = {}

    def circuit(self, args: tuple[object, ...], kwargs: dict[str, object]) -> Definition:
        made = self._circuit(args, kwargs)
        if not self.has_default_reset or "reset_type" in kwargs:
            return made
        if len(args) >= list(self.signature.parameters).index("reset_type"):
            return made
        if made not in self.inheriting:
            self.inheriting[made] = with_module(made, made._module_)
            _yield_resets(self.inheriting[made])
        return self.inheriting[made]

    def _circuit(self, args: tuple[object, ...], kwargs: dict[str, object]) -> Definition:
        # Binding is slow beside making a register, so each way of spelling a call is kept too.
        given = (*args, *kwargs.values())
        spelling = (tuple(kwargs), *map(memo_key, (*given, *self.defaults)))
        memo = self.spellings.get(spelling)
        if memo is None:
            key = tuple([(name, memo_key(x)) for name, x in self._arguments(args, kwargs).items()])
            memo = self.spellings[spelling] = self.memos.setdefault(key, Memo())
        if memo.circuit and self.is_ours and not any(type(x) in _MAY_REACH_OUTSIDE for x in given):
            return memo.circuit

        def build() -> Definition:
            arguments = {name: copied(x) for name, x in self._arguments(args, kwargs).items()}
            built: Definition = self.generator._build(
                ir.Origin(self.generator, arguments), args, kwargs
            )
            return built

        return memo.current([*self.code, *given], build)

    def _arguments(self, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object]:
        try:
            bound = self.signature.bind(None, *args, **kwargs)
        except TypeError as error:
            raise KindError(f"{self.generator.__name__}: {error}") from None
        bound.apply_defaults()
        return _by_name(bound)


class GeneratorMeta(abc.ABCMeta):
    """Calling a generator gives its circuit for those arguments."""

    _memo_: _CircuitCache

    def _take_arguments_of(cls, init: Callable[..., None]) -> None:
        cls._memo_ = _CircuitCache(cls, init)

    def _circuit_for(cls, /, *args: object, **kwargs: object) -> Definition:
        if "_memo_" not in vars(cls) or cls._memo_.known_init is not cls.__init__:  # type: ignore[misc]
            cls._take_arguments_of(cls.__init__)  # type: ignore[misc]  # as a dataclass's is, late
        return cls._memo_.circuit(args, kwargs)

    if not TYPE_CHECKING:  # which is to go by `Generator2.__new__`
        __call__ = _circuit_for

    def __instancecheck__(cls, candidate: object) -> bool:
        owner = candidate._owner if isinstance(candidate, Definition) else candidate
        return super().__instancecheck__(owner)


def circuits_made_by(generator: object) -> list[Definition]:
    memos = generator._memo_.memos.values() if isinstance(generator, GeneratorMeta) else ()
    return [each for memo in memos for each in memo.circuits]


def _by_name(bound: inspect.BoundArguments) -> dict[str, object]:
    """The arguments after `self`, with those of a `**kwargs` under their own names."""
    arguments: dict[str, object] = {}
    for name, value in list(bound.arguments.items())[1:]:
        is_rest = bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
        arguments |= value if is_rest else {name: value}
    return arguments


class Generator2(metaclass=GeneratorMeta):
    """Subclass it. `__init__` takes the parameters and makes the parts; `__call__` is one cycle.

    Class keywords: `reset_type`, `has_enable`, `reset_priority`, `pre_passes`, `post_passes`,
    `env`, `debug`, `path`, `file_name`, `annotations` and `output_port_names`.
    """

    _keywords_: ClassVar[Mapping[str, object]] = {}
    _names_around_: ClassVar[Mapping[str, object]] = {}
    _instance_class: ClassVar[type[Instance]] = Instance
    io: IO

    if TYPE_CHECKING:  # for Pyright; mypy learns the same from our plugin

        def __new__(  # type: ignore[misc]
            cls: type[Constructed[P, G]], *args: P.args, **kwargs: P.kwargs
        ) -> CircuitOf[InstanceOf[G]]: ...

        def _itself_(self) -> Self: ...

    def __init__(self) -> None:
        pass

    def __init_subclass__(cls, **keywords: object) -> None:
        super().__init_subclass__()
        cls._keywords_ = {**cls._keywords_, **keywords}
        Options.of(cls._keywords_)
        cls._names_around_ = names_around(sys._getframe(1), cls.__qualname__)
        if "__init__" in vars(cls):
            cls.__init__ = _recording_arguments(cls, cls.__init__)  # type: ignore[method-assign]
        cls._take_arguments_of(cls.__init__)

    @classmethod
    def _build(
        cls, origin: ir.Origin, args: tuple[object, ...], kwargs: Mapping[str, object]
    ) -> Definition:
        definition = build_circuit(
            cls, Options.of(cls._keywords_), cls._names_around_, origin, args, kwargs
        )
        definition._instance_class = cls._instance_class
        return definition

    def add_sequential_call(
        self, function: Callable[..., object], output_name: str = "out"
    ) -> None:
        """Builds a function defined inside `__init__`, and appends its ports to `self.io`."""
        scope = current_scope("a sequential call")
        options = replace(Options.of(self._keywords_), output_port_names=output_name)
        names = {
            **_annotation_names(scope, self, self._names_around_, None),
            **sys._getframe(1).f_locals,
        }
        first = next(iter(signature_of(function).parameters), None)
        owner = getattr(function, "__self__", self if first == "self" else None)
        body = Body(getattr(function, "__func__", function), options, names, owner)
        self.io = elaborate(scope, body, getattr(self, "io", None), appends=True).io


class Primitive(Generator2, Generic[T_co]):
    """A built-in generator whose instances are `T_co` to a type checker."""

    if TYPE_CHECKING:  # this stands for its own circuit, so that `__init__` can infer `T_co`
        name: str

        def __new__(cls, *args: object, **kwargs: object) -> Self: ...
        def __call__(self, /, name: str | None = None) -> T_co: ...


def _recording_arguments(cls: type, init: Callable[..., None]) -> Callable[..., None]:
    """Deferred annotations see the arguments of their own class's `__init__`."""
    signature, has_default_reset = signature_of(init), _has_default_reset(init)

    @functools.wraps(init)
    def recording(self: object, /, *args: object, **kwargs: object) -> None:
        bound = signature.bind(self, *args, **kwargs)
        if has_default_reset and "reset_type" not in bound.arguments:
            # Through `super()`, the call of the subclass cannot show that it was left out.
            vars(self)["_yields_resets_"] = not _has_default_reset(type(self).__init__)
        bound.apply_defaults()
        current_scope(f"a call of {cls.__name__}.__init__").init_arguments[cls] = _by_name(bound)
        init(self, *args, **kwargs)

    return recording


def _annotation_names(
    scope: Scope, owner: object, around: Mapping[str, object], defining: type | None
) -> dict[str, object]:
    names = {**around, **getattr(defining, "_names_around_", {}), **vars(defining or type(owner))}
    for arguments in (
        *reversed(scope.init_arguments.values()),
        scope.init_arguments.get(defining, {}),
    ):
        names |= arguments
    return names | {"self": owner}


def build_circuit(
    cls: type[Any],
    options: Options,
    around: Mapping[str, object],
    origin: ir.Origin,
    args: tuple[object, ...],
    kwargs: Mapping[str, object],
    always_clocked: bool = False,
) -> Definition:
    """Runs `cls.__init__` and then its `__call__`, if it has one, as the body of a circuit."""
    with building(Scope(cls.__name__, options.state, gains_ports=True)) as scope:
        scope.init_arguments[None] = dict(origin.arguments)
        owner = object.__new__(cls)
        owner.__init__(*args, **kwargs)
        scope.name = checked_name(getattr(owner, "name", cls.__name__))
        io = getattr(owner, "io", None)
        signature: Signature | None = None
        defining = next((base for base in cls.__mro__ if "__call__" in vars(base)), None)
        if defining:
            names = _annotation_names(scope, owner, around, defining)
            signature = elaborate(
                scope, Body(vars(defining)["__call__"], options, names, owner), io
            )
            io = signature.io
        if always_clocked:
            for T in (Clock, options.state.reset_type):
                if isinstance(T, type) and not scope.inputs_of_kind(T._shape.kind):
                    scope.shared_input(T, "the circuit", scope.made_at)
        traits = getattr(owner, "_module_traits_", {})
        definition = finish(scope, io, owner, origin, doc=cls.__doc__ or "", **traits)
    definition._defaults = definition._idle_inputs = getattr(owner, "_port_defaults_", {})
    if getattr(owner, "__dict__", {}).get("_yields_resets_"):
        _yield_resets(definition)
    if signature:
        apply_signature(definition, signature)
    return definition
