"""The tiered JIT: compiles each entry on demand, and again with a profile once it is hot."""

from __future__ import annotations

import ctypes
import threading
from collections import Counter

from hwdsl.ir import Module, Node, Op
from hwdsl.targets.lowering.design import Design
from hwdsl.targets.lowering.effects import Pack, roots, topological
from hwdsl.targets.lowering.functions import Lowering
from hwdsl.targets.lowering.optimizing import OptimizingLowering
from hwdsl.targets.lowering.plans import Plan, plan
from hwdsl.targets.lowering.profile import Profile
from hwdsl.targets.lowering.schedule import BranchPolicy
from hwdsl.targets.lowering.slp import vectorized
from hwdsl.targets.machine_code import compile_for_host

from ..loader import Library
from ..program import Entry, Program


class CompiledProgram(Program):
    """Compiles each entry quickly when it is first needed, and well once it has run for long."""

    # The steps before sampling starts, to which a small design adds more: its first code is fast
    # enough for longer. Sampling is then spread over as many again.
    warm_steps = 50_000
    warm_work = 20_000_000
    bursts = 8
    burst_steps = 256

    def __init__(self, flat: Module) -> None:
        self.design = Design(flat)
        self.layout = self.design.layout
        self._plans: dict[str, Plan] = {}
        self._entries: dict[str, Entry] = {}
        self._samplers: dict[str, _Sampler] = {}
        self.optimized_entries: set[str] = set()
        self._steps: Counter[str] = Counter()
        self._lock = threading.RLock()

    def entry(self, name: str) -> Entry:
        with self._lock:
            if name not in self._entries:
                self._entries[name] = self._compile(name, BranchPolicy(), level=0)
            return self._entries[name]

    def optimized(self, name: str) -> Entry:
        """The fast code for an entry, made now from whatever samples there are."""
        with self._lock:
            if name not in self.optimized_entries:
                sampler = self._samplers.get(name)
                profile = Profile(self.design.usual, *(sampler.samples() if sampler else ()))
                self._entries[name] = self._compile(name, profile, level=2)
                self.optimized_entries.add(name)
                self._samplers.pop(name, None)
            return self._entries[name]

    def review(self, name: str, state: int, steps: int) -> int:
        with self._lock:
            warm = self.warm_steps + self.warm_work // (self.layout.work + 20)
            self._steps[name] += steps
            if self._steps[name] < warm:
                # In small portions, so that simulators that are soon dropped add up too.
                return min(warm - self._steps[name], max(self._steps[name] // 4, 64))
            # Only between steps are the conditions as the entry will find them.
            if name not in self.optimized_entries and self._plan(name).each_step is not None:
                if name not in self._samplers:
                    self._samplers[name] = _Sampler(self.design, self._plan(name))
                taken = self._samplers[name].take(state)
                if taken < self.bursts * self.burst_steps:
                    return 1 if taken % self.burst_steps else warm // self.bursts + 1
            self.optimized(name)
            return super().review(name, state, steps)

    def _plan(self, name: str) -> Plan:
        if name not in self._plans:
            self._plans[name] = vectorized(self.design, plan(self.design, name))
        return self._plans[name]

    def _compile(self, name: str, policy: BranchPolicy, level: int) -> Entry:
        entry_plan = self._plan(name)
        if entry_plan.is_empty:
            return Entry(0)
        lowering = OptimizingLowering(self.design, policy)
        lowering.add_entry(symbol := f"hwdsl_{name}", entry_plan)
        return _loaded(lowering, symbol, level)


class _Sampler:
    """Records every one-bit value of a step's logic, between the steps of a real run."""

    def __init__(self, design: Design, steps: Plan) -> None:
        starts = [node for phase in steps.each_step or () for node in roots(phase.effects)]
        read = [arg for node in topological(starts) for arg in node.args] + starts
        bits = (node for node in dict.fromkeys(read) if node.width == 1)
        self._nodes = [n for n in bits if n.op is not Op.ARRAY and not isinstance(n, Pack)]
        lowering = Lowering(design)
        lowering.add_sampler("sample", self._nodes)
        self._entry = _loaded(lowering, "sample", level=0)
        self._scratch = ctypes.create_string_buffer(lowering.scratch_size + 1)
        pointers = (ctypes.c_void_p, ctypes.c_void_p)
        self._function = ctypes.CFUNCTYPE(ctypes.c_int64, *pointers)(self._entry.address)
        self._rows: list[bytes] = []

    def take(self, state: int) -> int:
        """Returns how many samples there are now."""
        self._function(state, self._scratch)
        self._rows.append(ctypes.string_at(self._scratch, len(self._nodes)))
        return len(self._rows)

    def samples(self) -> tuple[dict[Node, int], int]:
        table, stride = b"".join(self._rows), len(self._nodes)
        columns = (int.from_bytes(table[index::stride], "little") for index in range(stride))
        return dict(zip(self._nodes, columns, strict=True)), len(self._rows)


def _loaded(lowering: Lowering, name: str, level: int) -> Entry:
    library = Library(compile_for_host(text, level) for text in lowering.texts())
    return Entry(library.address(name), lowering.scratch_size, library)
