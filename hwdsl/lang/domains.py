"""`domain`, and which clock and reset an instance gets when nothing wires them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from hwdsl import ir
from hwdsl.ir import Location, Node
from hwdsl.ir.errors import ControlFlowError, KindError, WiringError
from hwdsl.ir.shape import ACTIVE_LOW_KINDS, ASYNC_KINDS

from .bits import RESET_TYPES, Clock, Reset
from .context import current_scope
from .scope import STANDARD_PORTS, UNSPECIFIED, Domain, ResetType, Scope, Unspecified
from .value import Leaf, convert, describe, lift


@contextmanager
def domain(*, clock: object = UNSPECIFIED, reset: object = UNSPECIFIED) -> Iterator[None]:
    """In this `with` block, all state that is made takes this clock and reset, unless it is wired.

    The reset's type says how it acts, and None means no reset. What is left out stays as it was.
    """
    scope = current_scope("m.domain")
    if scope.tracing:
        raise ControlFlowError(
            "m.domain applies where state is made, and __call__ makes none",
            "Move it to __init__, around the registers and instances.",
        )
    made = scope.domain
    if clock is not UNSPECIFIED:
        made = replace(made, clock=scope.node_of(convert(clock, Clock)))
    if reset is None:
        made = replace(made, reset=None, reset_type=None)
    elif reset is not UNSPECIFIED:
        value = lift(reset)
        if not (isinstance(value, Leaf) and type(value) in RESET_TYPES):
            raise KindError(
                f"a domain's reset is a signal of a reset type, not {describe(value)}",
                "Cast it to say how it acts: m.Reset(x), m.ResetN, m.AsyncReset or m.AsyncResetN.",
            )
        made = replace(made, reset=scope.node_of(value), reset_type=type(value))
    outer, scope.domain = scope.domain, made
    try:
        yield
    finally:
        scope.domain = outer


def inherited_type(scope: Scope, within: Domain) -> ResetType | Unspecified:
    """The reset of a register that does not say: its domain's, or else its class's."""
    return scope.options.reset_type if within.reset_type is UNSPECIFIED else within.reset_type


def library_reset_type(scope: Scope, within: Domain, name: str, place: Location) -> type[Leaf]:
    """The reset of a library part that does not say. With none around it, that is `Reset`."""
    if not isinstance(within.reset_type, Unspecified):
        return within.reset_type or Reset
    declared = [
        T for T in RESET_TYPES if scope.inputs_of_kind(T._shape.kind) and T not in scope.gained
    ]
    if Reset in declared:
        return Reset
    if isinstance(scope.options.reset_type, type):
        return scope.options.reset_type
    if len(declared) > 1:
        ports = [node.attr for T in declared for node in scope.inputs_of_kind(T._shape.kind)]
        raise WiringError(
            f"the reset of {name} is not wired, and could mean {' or '.join(ports)}",
            "Make it inside: with m.domain(reset=...):",
            [place],
        )
    return declared[0] if declared else Reset


def shared_driver(scope: Scope, within: Domain, T: type[Leaf], name: str, place: Location) -> Node:
    """The driver of a clock or reset input of type `T` that nothing has wired."""
    if T is Clock and within.clock:
        return within.clock
    if T is Clock or isinstance(within.reset_type, Unspecified):
        return scope.shared_input(T, name, place)
    is_low = T._shape.kind in ACTIVE_LOW_KINDS
    if not (within.reset and within.reset_type):
        return scope.const(1, is_low)
    given = within.reset_type._shape.kind
    if T._shape.kind in ASYNC_KINDS and given not in ASYNC_KINDS:
        raise WiringError(
            f"{name} is asynchronous, and its domain's {within.reset_type!r} may glitch",
            f"Give the domain an asynchronous reset, or wire {STANDARD_PORTS[T]} with @=.",
            [place],
        )
    return within.reset if is_low == (given in ACTIVE_LOW_KINDS) else scope.not_(within.reset)


def origin_with_reset(origin: ir.Origin | None, T: type[Leaf]) -> ir.Origin | None:
    """That of the same library part with `reset_type=T`, so that rules and models find it."""
    if not (origin and isinstance(origin.generator, type)):
        return origin
    if origin.arguments.get("reset_type") is not Reset:
        return origin
    if not origin.generator.__module__.startswith("hwdsl."):
        return origin
    other = ir.module_of(origin.generator(**{**origin.arguments, "reset_type": T})).origin
    return other and replace(other, held=origin.held)
