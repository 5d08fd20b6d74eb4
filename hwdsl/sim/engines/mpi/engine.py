"""The MPI engine. Checks that every rank makes the same calls."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from hwdsl.ir import Module, dump
from hwdsl.ir.errors import HardwareError, KindError, RangeError
from hwdsl.partition.part import Part, part_of, request_of
from hwdsl.partition.placement import Placer
from hwdsl.partition.subdomain import subdomain_of
from hwdsl.sim.engine import Array, Caller, Clocks, Engine, MemoryWords, Value

from .cycles import CycleEngine
from .deltas import DeltaEngine
from .mesh import Mesh
from .rank import RankEngine
from .world import World, by_value, world

T = TypeVar("T")
# The rows of a run are compared between ranks, this many at a time.
_MOST_ROWS = 4096


class MeshEngine(Engine):
    """Every method that needs another rank gives the same answer on all of them."""

    may_hang = True

    def __init__(self, module: Module, mesh: object) -> None:
        super().__init__(module)
        if not isinstance(mesh, Mesh):
            raise KindError(f"mesh must be a Mesh, not {mesh!r}", "Write m.Mesh(2, 2), say.")
        self._world = world()
        part = _own_part(self._world, module, mesh)
        kind = DeltaEngine if part.in_deltas else CycleEngine
        self.inner: RankEngine = kind(module, part, self._world)
        self.events, self.replays = self.inner.events, self.inner.replays
        self.has_output = self._world.rank == 0
        self._is_out_of_step = False

    def poke(self, values: Mapping[str, Value]) -> None:
        self._do("poke", dict(sorted(values.items())), self.inner.poke, values)

    def peek(self, ports: Sequence[str]) -> Sequence[int]:
        return self._do("peek", list(ports), self.inner.peek, ports)

    def check(self) -> None:
        self._do("check", (), self.inner.check)

    def probe(self, paths: Sequence[str]) -> Sequence[Sequence[Value]]:
        return self._do("peek", list(paths), self.inner.probe, paths)

    def step(self, clocks: Clocks, count: int) -> int:
        return self._do("step", (count, *clocks), self.inner.step, clocks, count)

    def caller(self, inputs: Sequence[str], outputs: Sequence[str], clocks: Clocks) -> Caller:
        call, names = self.inner.caller(inputs, outputs, clocks), (*inputs, *clocks)
        return lambda *values: self._do("call", (values, names), call, *values)

    def run(
        self, inputs: Mapping[str, Array], outputs: Mapping[str, Array], clocks: Clocks, count: int
    ) -> int:
        count = min(count, _MOST_ROWS)
        rows = {name: _plain(inputs[name][:count]) for name in sorted(inputs)}
        details = (count, *clocks, *outputs, rows)
        return self._do("run", details, self.inner.run, inputs, outputs, clocks, count)

    def run_until(self, name: str, clocks: Clocks, count: int) -> int:
        details = (name, count, *clocks)
        return self._do("run until", details, self.inner.run_until, name, clocks, count)

    def load(self, memory: str, start: int, words: MemoryWords) -> None:
        self._do("load", (memory, start, _plain(words)), self.inner.load, memory, start, words)

    def dump(self, memory: str, start: int, count: int) -> Sequence[int]:
        return self._do("dump", (memory, start, count), self.inner.dump, memory, start, count)

    def snapshot(self) -> object:
        return self.inner.snapshot(), self.inner.changes

    def restore(self, snapshot: object) -> None:
        assert isinstance(snapshot, tuple)
        state, changes = snapshot
        self._do("restore", changes, self.inner.restore, state)

    def close(self) -> None:
        self.inner.close()

    def _do(self, action: str, details: object, method: Callable[..., T], *arguments: object) -> T:
        if self._is_out_of_step:
            raise HardwareError(
                "this simulator was interrupted, and its ranks may be in different cycles",
                "Make a new one.",
            )
        try:
            self._world.barrier(action, details, self.inner.number)
            return method(*arguments)
        except (HardwareError, SystemExit):
            self.uncounted_steps, self.inner.uncounted_steps = self.inner.uncounted_steps, 0
            raise  # on every rank alike
        except BaseException:
            self._is_out_of_step = self._world.was_interrupted = True
            raise


def _plain(array: MemoryWords) -> object:
    if isinstance(array, list):
        return array
    return array.tolist() if array.dtype == object else array.tobytes()


def _own_part(ranks: World, module: Module, mesh: Mesh) -> Part:
    ranks.barrier("make a simulator")
    _require_alike(ranks, "have different meshes", repr(mesh), "Give them all the same.")
    if mesh.size != ranks.size:
        are = "there is 1 rank" if ranks.size == 1 else f"there are {ranks.size} ranks"
        raise RangeError(
            f"{mesh} needs {mesh.size} rank{'s' * (mesh.size > 1)}, but {are}",
            f"Start the script with: mpiexec -n {mesh.size} python SCRIPT",
        )
    mend = "It must not depend on the rank, on chance, or on the order of a set."
    _require_alike(
        ranks, "built different designs", f"{module.name}, checksum {_digest(dump(module))}", mend
    )
    placement = ranks.on_all_ranks(lambda: Placer(module).place(mesh))
    _require_alike(
        ranks, "placed the design differently", f"checksum {_digest(str(placement.ranks))}", mend
    )
    subdomain = ranks.on_all_ranks(lambda: subdomain_of(placement, ranks.rank, mesh.halo))
    requests = ranks.share(request_of(subdomain))
    return ranks.on_all_ranks(lambda: part_of(subdomain, requests))


def _require_alike(ranks: World, what: str, value: str, mend: str) -> None:
    lines = by_value(ranks.share(value))
    if len(lines) > 1:
        raise HardwareError("\n  ".join([f"the ranks {what}", *lines]), mend)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
