"""The one path from a function to a module: find its ports, run it on them, drive its results."""

from __future__ import annotations

import inspect
import re
import sys
import typing
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from types import FrameType, FunctionType
from typing import Any

from hwdsl.ir import Direction
from hwdsl.ir.errors import (
    HardwareError,
    KindError,
    UnboundError,
    UnknownNameError,
    WiringError,
    suggestion,
)
from hwdsl.lang.aggregates import Aggregate
from hwdsl.lang.context import last_user_line
from hwdsl.lang.definition import Definition
from hwdsl.lang.directions import Declared, Directed, In, Out, leaf_directions, undirected
from hwdsl.lang.functions import typed
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.io import IO
from hwdsl.lang.scope import Scope, StateOptions
from hwdsl.lang.select import rebuilt
from hwdsl.lang.sink import Sink
from hwdsl.lang.streams import is_stream
from hwdsl.lang.value import TypeMeta, Value, convert, describe, unaliased
from hwdsl.rewrite.options import RewriteOptions, closure_of
from hwdsl.rewrite.source import definition_line

from .choice import Choice

Converter = Callable[[object], object]
_MISSING = inspect.Parameter.empty


@dataclass(frozen=True)
class Options:
    """The keywords of `Generator2`, `sequential2` and `combinational2`."""

    rewrite: RewriteOptions = field(default_factory=RewriteOptions)
    state: StateOptions = field(default_factory=StateOptions)
    annotations: Mapping[str, object] | None = None
    output_port_names: Sequence[str] | None = None

    @staticmethod
    def of(keywords: Mapping[str, Any], with_state: bool = True) -> Options:
        rest = dict(keywords)
        known = ["annotations", "output_port_names"]

        def part(kind: type) -> Any:
            names = [each.name for each in fields(kind)]
            known.extend(names)
            return kind(**{name: rest.pop(name) for name in names if name in rest})

        rewrite, state = part(RewriteOptions), part(StateOptions) if with_state else StateOptions()
        for name in rest.keys() - set(known):
            raise KindError(f"there is no option {name!r}", suggestion(name, known))
        return Options(rewrite, state, **rest)


def names_around(frame: FrameType | None, qualified_name: str) -> dict[str, object]:
    """The variables of the running functions in which a class or function is being defined."""
    names: dict[str, object] = {}
    while frame:
        if qualified_name.startswith(frame.f_code.co_qualname + "."):
            names = {**frame.f_locals, **names}
        frame = frame.f_back
    return names


def _annotations(function: FunctionType) -> dict[str, object]:
    """From Python 3.14 each is worked out when first asked for. One that names an argument of
    `__init__` cannot be, and comes back as its text."""
    if sys.version_info < (3, 14):
        return function.__annotations__
    import annotationlib

    try:
        return function.__annotations__
    except (NameError, AttributeError):
        return annotationlib.get_annotations(function, format=annotationlib.Format.STRING)


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    if sys.version_info < (3, 14):
        return inspect.signature(function)
    import annotationlib

    return inspect.signature(function, annotation_format=annotationlib.Format.STRING)


class Body:
    """A function that is to be a circuit's behaviour. `names` are what deferred annotations see."""

    def __init__(
        self,
        function: object,
        options: Options,
        names: Mapping[str, object],
        owner: object = None,
    ) -> None:
        if not isinstance(function, FunctionType):
            raise KindError(f"expected a Python function, not {describe(function)}")
        self.function, self.options, self.names, self.owner = function, options, names, owner
        self.place = definition_line(inspect.unwrap(function).__code__)
        self.parameters = list(signature_of(function).parameters.values())[owner is not None :]
        for each in self.parameters:
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                raise KindError(f"{each} cannot be a port", "Name each input.", [self.place])

    def annotation(self, name: str) -> Any:
        original = inspect.unwrap(self.function)
        annotation = {**_annotations(original), **(self.options.annotations or {})}.get(
            name, _MISSING
        )
        if isinstance(annotation, str):
            names = {**closure_of(original), **self.names, **(self.options.rewrite.env or {})}
            try:
                while isinstance(annotation, str):
                    annotation = eval(annotation, original.__globals__ | names)
            except HardwareError as error:
                raise type(error)(error.what, error.fix, [self.place]) from None
            except (NameError, AttributeError) as error:
                raise UnknownNameError(
                    f"cannot work out the annotation of {name}: {error}",
                    "It sees __init__'s arguments, self, and the names around the definition.",
                    [self.place],
                ) from None
        return unaliased(annotation)

    def _port_type(self, name: str, annotation: object) -> type[Value]:
        if annotation is _MISSING:
            raise KindError(
                f"{name} has no type",
                f"Annotate it, as in {name}: m.UInt[8], or declare it in self.io.",
                [self.place],
            )
        try:
            return undirected(annotation)
        except KindError as error:
            raise KindError(f"{name}: {error.what}", error.fix, [self.place]) from None

    def input_types(self) -> dict[str, type[Value]]:
        return {
            each.name: self._port_type(each.name, self.annotation(each.name))
            for each in self.parameters
        }

    def result_types(self) -> tuple[list[type[Value]], bool] | None:
        """The annotated results, and whether they come as a tuple; None with no annotation."""
        annotation = self.annotation("return")
        if annotation is _MISSING:
            return None
        if self.is_machine and typing.get_origin(annotation) in (Generator, Iterator):
            annotation = unaliased(typing.get_args(annotation)[0])
            annotation = None if annotation is type(None) else annotation
        if typing.get_origin(annotation) is tuple:
            annotation = typing.get_args(annotation)
        if annotation is None or isinstance(annotation, tuple | list):
            return [self._port_type("a result", each) for each in annotation or ()], True
        return [self._port_type("the result", annotation)], False

    def output_names(self, count: int, is_tuple: bool) -> list[str]:
        given = self.options.output_port_names
        if given is None:
            return [f"O{index}" for index in range(count)] if is_tuple else ["O"]
        names = [given] if isinstance(given, str) else list(given)
        if len(names) == 1 and count > 1 and isinstance(given, str):
            return [f"{given}{index}" for index in range(count)]
        if len(names) != count or len(set(names)) != count:
            raise KindError(
                f"{count} results need {count} different names, not {names}", where=[self.place]
            )
        return names

    @property
    def is_machine(self) -> bool:
        return bool(self.function.__code__.co_flags & inspect.CO_GENERATOR)

    def run(self, scope: Scope, arguments: Mapping[str, Value], convert_result: Converter) -> Any:
        from .trace import Trace, as_machine  # wiring code needs none of the front end

        scope.traced = True
        keywords = {each.name for each in self.parameters if each.kind is each.KEYWORD_ONLY}
        by_name = {name: each for name, each in arguments.items() if name in keywords}
        by_position = [] if self.owner is None else [self.owner]
        by_position += [each for name, each in arguments.items() if name not in keywords]
        with _explaining_missing_instances(self.owner):
            if self.is_machine:
                from .machines.cycle import Call  # few programs need these
                from .machines.logic import build_machine

                inputs = tuple(arguments.values())
                sent = inputs[0] if len(inputs) == 1 else inputs
                machine = as_machine(self.function, self.options.rewrite, self.names)
                call = Call(machine, by_position, by_name, sent, convert_result)
                return build_machine(scope, self.owner, call, self.place)
            trace = Trace(scope, self.owner, per_cycle=True)
            with trace.running():
                function = trace.top(self.function, self.options.rewrite, self.names)
                trace.convert_result = convert_result
                result = function(*by_position, **by_name)
                trace.registers.commit(self.place)
        return result

    def converter(self, types: Sequence[type[Value]], is_tuple: bool) -> Converter:
        """Gives each returned value its port's type, at the `return`, so an error has that line."""

        def convert_result(value: object) -> object:
            if isinstance(value, Choice):
                return value._map_(convert_result)
            if value is None and types:
                raise UnboundError("there is no return value", "Return a value on every path.")
            if not is_tuple:
                return convert(value, types[0])
            values = (
                tuple(value)
                if isinstance(value, tuple | list | Aggregate)
                else ()
                if value is None
                else (value,)
            )
            if len(values) != len(types):
                raise KindError(f"this returns {len(values)} values, for {len(types)} outputs")
            return tuple(map(convert, values, types)) or None

        return convert_result


@contextmanager
def _explaining_missing_instances(owner: object) -> Iterator[None]:
    """`self.r = m.Register(T)` lacks a second call, and then fails in a dozen different ways."""
    try:
        yield
    except (HardwareError, TypeError) as error:
        place = next(iter(getattr(error, "where", ())), None) or last_user_line(error)
        for name, held in getattr(owner, "__dict__", {}).items():
            first = held[0] if isinstance(held, list) and held else held
            used = rf"\bself\.{re.escape(name)}\b(?!(\[.*?\])?\((\)|name=))"
            if isinstance(first, Definition) and place and re.search(used, place.text):
                raise KindError(
                    f"self.{name} holds the circuit {first.name}, and not an instance of it",
                    f"Call the circuit once more in __init__: {first.name}(...)()",
                    [place],
                ) from error
        raise


@dataclass(frozen=True)
class Signature:
    """How a circuit's instances are called."""

    io: IO
    inputs: list[str]
    outputs: list[str]
    defaults: dict[str, object]
    result_class: type[tuple[object, ...]] | None  # if the function returns a tuple


def elaborate(scope: Scope, body: Body, io: IO | None, appends: bool = False) -> Signature:
    """Builds `body` into `scope`. Ports that `io` lacks come from the annotations.

    Results drive the outputs that `io` leaves undriven, unless `appends` says to add new ones.
    """
    io = IO() if io is None else io
    if not isinstance(io, IO):
        raise KindError(f"self.io must be an m.IO, not {describe(io)}", where=[body.place])
    io._declare_in(scope)
    scope.end_when_chain()
    undriven = (
        [] if appends else [name for name in io._declared if _is_undriven_output(scope, name)]
    )
    added: dict[str, Declared] = {}
    for parameter in body.parameters:
        name = parameter.name
        if name in io._declared:
            _check_agreement(body, name, type(scope.ports[name]))
        else:
            if io._declared and body.annotation(name) is _MISSING:
                raise UnknownNameError(
                    f"self.io has no input {name!r}", suggestion(name, io._declared), [body.place]
                )
            added[name] = _as_input(body, name)
    io += _declared_at(scope, body, added)
    arguments = {each.name: scope.ports[each.name] for each in body.parameters}

    annotated, result_class = None if undriven else body.result_types(), None
    if undriven:
        outputs = _drive_declared(scope, body, arguments, undriven)
    else:
        result = body.run(
            scope, arguments, body.converter(*annotated) if annotated else _typed_result
        )
        is_tuple = isinstance(result, tuple) or result is None
        result_class = type(result) if isinstance(result, tuple) else None
        values = list(result or ()) if is_tuple else [result]
        try:
            values = [typed(each) for each in values]
        except KindError as error:
            raise KindError(
                f"the result: {error.what}", "Annotate its type.", [body.place]
            ) from None
        outputs = body.output_names(len(values), is_tuple)
        io += _declared_at(
            scope,
            body,
            {name: Out(type(each)) for name, each in zip(outputs, values, strict=True)},
        )
        _drive(scope, body, outputs, values)
    defaults = {
        each.name: each.default for each in body.parameters if each.default is not each.empty
    }
    return Signature(io, list(arguments), outputs, defaults, result_class)


def _check_agreement(body: Body, name: str, declared: type[Value]) -> None:
    annotation = body.annotation(name)
    if isinstance(annotation, TypeMeta | Directed):
        T = annotation.T if isinstance(annotation, Directed) else annotation
        if not issubclass(declared, T):
            what = f"{name} is annotated {T!r}, and is {declared!r} in self.io"
            raise KindError(what, "Make them agree, or drop the annotation.", [body.place])


def _as_input(body: Body, name: str) -> Declared:
    """A stream or other two-way type keeps its directions; anything else comes in."""
    annotation = body.annotation(name)
    T = body._port_type(name, annotation)
    if isinstance(annotation, Directed) and annotation == Out(T) and not is_stream(T):
        raise KindError(f"the argument {name} cannot be an output", "Return it.", [body.place])
    directions = set(leaf_directions(annotation))
    keeps = None not in directions and (len(directions) > 1 or isinstance(annotation, Directed))
    return annotation if keeps else In(T)


def _declared_at(scope: Scope, body: Body, ports: Mapping[str, Declared]) -> IO:
    for name in ports.keys() & scope.declared.keys():
        raise WiringError(
            f"two ports are named {name}", "Rename one.", [scope.port_places[name], body.place]
        )
    io = IO(**ports)
    scope.port_places.update(dict.fromkeys(ports, body.place))
    return io


def _is_undriven_output(scope: Scope, name: str) -> bool:
    sinks = [leaf._sink for leaf in scope.ports[name]._leaves()]
    is_output = set(leaf_directions(scope.declared[name])) == {Direction.OUTPUT}
    return is_output and not any(isinstance(sink, Sink) and sink.places for sink in sinks)


def _typed_result(value: object) -> object:
    """With no annotation, the result's own type is the port's. An int waits to meet one."""
    if isinstance(value, tuple):
        return rebuilt(value, map(_typed_result, value))
    return value if value is None or isinstance(value, int | IntSignal) else typed(value)


def _drive_declared(
    scope: Scope, body: Body, arguments: Mapping[str, Value], undriven: list[str]
) -> list[str]:
    def remaining() -> list[str]:
        """The call itself may have wired some with @=."""
        return [name for name in undriven if _is_undriven_output(scope, name)]

    def convert_result(value: object) -> object:
        types = [type(scope.ports[name]) for name in remaining()]
        return body.converter(types, len(types) != 1)(value)

    result = body.run(scope, arguments, convert_result)
    outputs = remaining()
    _drive(scope, body, outputs, [result] if len(outputs) == 1 else list(result or ()))
    return outputs


def _drive(scope: Scope, body: Body, outputs: list[str], values: Sequence[object]) -> None:
    for name, value in zip(outputs, values, strict=True):
        port = scope.ports[name]
        for sink, leaf in zip(port._leaves(), convert(value, type(port))._leaves(), strict=True):
            assert isinstance(sink._sink, Sink)
            sink._sink.drive_always(scope.node_of(leaf), body.place)


def apply_signature(definition: Definition, signature: Signature) -> None:
    """Makes calls of the circuit's instances look like calls of the function."""
    named = [name for name in signature.inputs if name in definition._ports_facing(Direction.INPUT)]
    others = [name for name in definition._call_inputs if name not in named]
    definition._call_inputs = [*named, *others]
    definition._defaults = {**definition._defaults, **signature.defaults}
    if signature.outputs:
        definition._call_outputs = signature.outputs
        definition._result_class = signature.result_class
