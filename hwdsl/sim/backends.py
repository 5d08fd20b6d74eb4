"""Chooses and starts the engine for a simulator. Each is imported only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from hwdsl.interp import Listener, TwoState, Unknowns, Walker
from hwdsl.interp.elaborate import SemanticsChoice, elaborate
from hwdsl.ir import Module, Tristate, hierarchy, map_hierarchy, module_of
from hwdsl.ir.clocking import initial_inputs
from hwdsl.ir.errors import RangeError, UnsupportedError, suggestion
from hwdsl.ir.module import is_circuit
from hwdsl.passes import for_simulation
from hwdsl.passes.pins import resolve_pins
from hwdsl.support import collector
from hwdsl.verilog_import import check_outside_races, with_bodies, with_x_registers
from hwdsl.verilog_import.inline import with_inline, without_inline

from .engine import Engine
from .engines.interp import InterpEngine

if TYPE_CHECKING:
    from hwdsl.targets import Binary

BACKENDS = ("jit", "interp", "icarus", "verilator")
DEFAULT_BACKEND = "jit"


@collector.slowed()
def open_engine(
    design: object,
    backend: str | None,
    lanes: int | None,
    target: object,
    mesh: object,
    semantics: SemanticsChoice | None,
    models: Mapping[Any, Callable[..., object]] | None,
    listeners: Sequence[Listener],
    skips_inline: bool,
    power_up: bool = True,
) -> Engine:
    if backend is not None and backend not in BACKENDS:
        raise RangeError(f"there is no back end {backend!r}", backend_suggestion(backend, BACKENDS))
    is_binary = hasattr(design, "objects") and not is_circuit(design)
    interpreted = {"semantics=": semantics, "models=": models, "listeners=": listeners}
    native = {"a Binary": is_binary, "lanes=": lanes, "target=": target, "mesh=": mesh}
    needs = {option: "interp" for option, given in interpreted.items() if given}
    needs |= {option: "jit" for option, given in native.items() if given}
    backend = _agreed(backend, needs)
    if mesh and len(needs) > 1:
        raise UnsupportedError(f"mesh= cannot be combined with {next(iter(needs))}")

    if is_binary and not power_up:
        what = "a Binary has its power-up values built in, so it cannot take power_up=False"
        raise UnsupportedError(what, "Simulate the circuit itself.")
    if is_binary:
        from .engines.devices import open_binary

        return open_binary(cast("Binary", design), lanes, target)
    module = resolve_pins(module_of(design))
    if backend not in ("icarus", "verilator"):
        for cell in (cell for each in hierarchy(module) for cell in each.cells_of(Tristate)):
            what = "m.tristate is used beside foreign Verilog that has an inout port"
            raise UnsupportedError(what, 'Use backend="icarus" or "verilator".', [cell.loc])
    chosen = semantics.values() if isinstance(semantics, Mapping) else [semantics]
    tracks_x = any(isinstance(each, Unknowns) for each in chosen)

    def imported(each: Module) -> Module:
        if each.foreign:
            return with_x_registers(each) if tracks_x else with_bodies(each)
        return without_inline(each) if skips_inline else with_inline(each)

    def started(top: Module) -> Module:
        if power_up:
            return top
        from .power_up import with_loadable_registers  # loads NumPy

        return with_loadable_registers(top)

    if backend == "interp" and needs:
        module = started(module)
        inputs = initial_inputs(module)
        walker = elaborate(module, inputs, semantics, models or {}, list(listeners), imported)
        check_outside_races(module)
        # The user's own code would hear every replayed cycle twice.
        return InterpEngine(module, walker, replays=False)
    if skips_inline:
        module = map_hierarchy(module, without_inline)
    if backend == "icarus":
        from .engines.external.icarus import IcarusEngine

        return IcarusEngine(started(module))
    if backend == "verilator":
        from .engines.external.verilator import VerilatorEngine

        return VerilatorEngine(started(module))
    declared, module = module, started(map_hierarchy(module, imported))
    check_outside_races(declared)
    if module.foreign:
        raise UnsupportedError(
            f"cannot run {module.name}: it is a black box",
            "Give its Verilog source, or a Python model with models=",
        )
    if backend == "interp":
        walker = Walker(for_simulation(module), TwoState(), initial_inputs(module))
        return InterpEngine(module, walker, replays=True)
    if mesh:
        from .engines.mpi.engine import MeshEngine

        return MeshEngine(module, mesh)
    if lanes or target:
        from .engines.devices import open_lanes

        return open_lanes(module, lanes, target)
    from .engines.native.device import native_engine

    return native_engine(module)


def backend_suggestion(name: object, choices: Sequence[str]) -> str:
    """Icarus's program has another name, which is spelt more like Verilator's."""
    return suggestion("icarus" if name == "iverilog" else str(name), choices)


def _agreed(backend: str | None, needs: Mapping[str, str]) -> str:
    """The one back end that the user and every option ask for."""
    reason = f'backend="{backend}"'
    for option, needed in needs.items():
        if backend is None:
            backend, reason = needed, option
        elif backend != needed:
            raise UnsupportedError(
                f'{option} needs backend="{needed}", and cannot go with {reason}'
            )
    return backend or DEFAULT_BACKEND
