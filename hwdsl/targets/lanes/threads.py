"""The lowering for GPUs: one kernel, in which each thread runs a lane through a `Job`.

Neighbouring threads reach neighbouring words of their tile. For as long as an entry steps, a thread
keeps its ports and registers in memory of its own, which LLVM turns into machine registers.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..lowering.design import Design
from ..lowering.functions import Lowering
from ..lowering.instructions import SCRATCH, STATE, Instructions
from ..lowering.layout import Slot
from ..lowering.plans import Plan
from .job import PARAMETERS, work_text

KERNEL = "hwdsl_kernel"
TILE = 32
BLOCK = 64  # threads; small, so that a few thousand lanes reach every multiprocessor
_OWN = "%own"


class Dialect(NamedTuple):
    triple: str
    convention: str
    block_index: str
    thread_index: str
    own_space: int  # the address space of a thread's own memory
    attributes: str


NVIDIA = Dialect(
    "nvptx64-nvidia-cuda",
    "ptx_kernel",
    "llvm.nvvm.read.ptx.sreg.ctaid.x",
    "llvm.nvvm.read.ptx.sreg.tid.x",
    0,
    f'"nvvm.maxntid"="{BLOCK}"',
)
AMD = Dialect(
    "amdgcn-amd-amdhsa",
    "amdgpu_kernel",
    "llvm.amdgcn.workgroup.id.x",
    "llvm.amdgcn.workitem.id.x",
    5,
    f'"amdgpu-flat-work-group-size"="{BLOCK},{BLOCK}"',
)

_KERNEL = """
define {dialect.convention} void @{kernel}({parameters}) nounwind {dialect.attributes} {{
  %block32 = call i32 @{dialect.block_index}()
  %thread32 = call i32 @{dialect.thread_index}()
  %block = zext i32 %block32 to i64
  %thread = zext i32 %thread32 to i64
  %before = mul i64 %block, {block}
  %lane = add i64 %before, %thread
  %exists = icmp ult i64 %lane, %lanes
  br i1 %exists, label %work, label %done
work:
  %place = urem i64 %lane, {tile}
  call void @hwdsl_work(i64 %lane, i64 %place, {parameters})
  br label %done
done:
  ret void
}}

define internal i64 @hwdsl_call(i64 %entry, i64 %tile, i64 %place, i64 %count) nounwind {{
  switch i64 %entry, label %none [{cases}]
{calls}
none:
  ret i64 0
}}
"""

_CALL = """\
entry{n}:
  %result{n} = call i64 @entry{n}(i64 %tile, i64 %place, i64 %count)
  ret i64 %result{n}"""

_ENTRY = """
define internal i64 @entry{n}(i64 %tile, i64 %place, i64 %count) noinline nounwind {{
{own}
{scratch}
  %global = inttoptr i64 %tile to ptr addrspace(1)
  %state = addrspacecast ptr addrspace(1) %global to ptr
{before}
  %result = call i64 @body{n}({arguments}, i64 %count)
{after}
  ret i64 %result
}}
"""


class _ThreadInstructions(Instructions):
    """`kept` has the thread's own place for each slot that the present entry has touched."""

    parameters = f"ptr noalias {STATE}, ptr noalias {SCRATCH}, ptr noalias {_OWN}, i64 %place"
    arguments = f"ptr {STATE}, ptr {SCRATCH}, ptr {_OWN}, i64 %place"

    def start_entry(self, keeps: bool) -> None:
        self._keeps = keeps
        self.kept: dict[Slot, Slot] = {}
        self.stored: set[Slot] = set()

    def carrier(self, width: int) -> int:
        """A GPU's registers have 32 bits."""
        return 1 if width == 1 else 32 if width <= 32 else 64

    def shared(self, slot: Slot) -> str:
        start = self.emit(f"getelementptr i8, ptr {STATE}, i64 {slot.offset * TILE}")
        return self.emit(f"getelementptr i{8 * slot.size}, ptr {start}, i64 %place")

    def pointer(self, base: str, slot: Slot) -> str:
        if base != STATE:
            return super().pointer(base, slot)
        if not self._keeps:
            return self.shared(slot)
        return super().pointer(
            _OWN, self.kept.setdefault(slot, Slot(8 * len(self.kept), slot.size))
        )

    def store(self, base: str, slot: Slot, bits: int, value: str) -> None:
        if base == STATE:
            self.stored.add(slot)
        super().store(base, slot, bits, value)

    def element(self, array: Slot, index: str) -> str:
        row = f"[{array.stride * TILE} x i8]"
        return self.emit(f"getelementptr {row}, ptr {self.shared(array)}, i64 {index}")

    def copy_to_scratch(self, moves: Iterable[tuple[Slot, Slot]]) -> None:
        for source, copy in moves:
            self.store(SCRATCH, copy, 8 * source.size, self.load(STATE, source, 8 * source.size))

    def transfer(self, inward: bool) -> str:
        """The code that fetches what is kept, or puts back what has changed."""
        self.lines = []
        for slot, own in self.kept.items():
            if inward or slot in self.stored:
                places = self.shared(slot), super().pointer(_OWN, own)
                source, destination = places if inward else places[::-1]
                bits = 8 * slot.size
                self.store_at(destination, slot.size, bits, self.load_at(source, slot.size, bits))
        return "\n".join(self.lines)


class _ThreadLowering(Lowering):
    # Values pass between the parts of a function through memory, which a GPU is slow to reach.
    largest_function = 12_000


def kernel_text(design: Design, plans: Iterable[Plan], dialect: Dialect) -> str:
    """The LLVM module. A job's `entry` and `watch` count the plans from 1."""
    code = _ThreadInstructions()
    lowering, entries = _ThreadLowering(design, code), []
    for number, plan in enumerate(plans, 1):
        code.start_entry(keeps=plan.each_step is not None)
        lowering.scratch_size = 0
        lowering.add_entry(f"body{number}", plan)
        entries.append(
            _ENTRY.format(
                n=number,
                own=_allocation(_OWN, 8 * len(code.kept), dialect),
                scratch=_allocation(SCRATCH, lowering.scratch_size, dialect),
                before=code.transfer(inward=True),
                after=code.transfer(inward=False),
                arguments=code.arguments,
            )
        )
    numbers = range(1, len(entries) + 1)
    kernel = _KERNEL.format(
        dialect=dialect,
        kernel=KERNEL,
        parameters=PARAMETERS,
        block=BLOCK,
        tile=TILE,
        cases=" ".join(f"i64 {n}, label %entry{n}" for n in numbers),
        calls="\n".join(_CALL.format(n=n) for n in numbers),
    )
    # Only once a body is inlined can LLVM see that the memory which it is handed is the thread's.
    bodies = lowering.text().replace(
        "i64 %count) noinline nounwind", "i64 %count) alwaysinline nounwind", len(entries)
    )
    return "\n".join([bodies, *entries, kernel, work_text(TILE, unit=1)])


def _allocation(name: str, size: int, dialect: Dialect) -> str:
    if not dialect.own_space:
        return f"  {name} = alloca [{size} x i8], align 8"
    space = f"addrspace({dialect.own_space})"
    return (
        f"  {name}_memory = alloca [{size} x i8], align 8, {space}\n"
        f"  {name} = addrspacecast ptr {space} {name}_memory to ptr"
    )
