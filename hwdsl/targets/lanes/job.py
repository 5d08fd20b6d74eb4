"""The native loop that takes one *unit* through a job: a tile on a CPU, or a lane on a GPU."""

from __future__ import annotations

from typing import NamedTuple


class Job(NamedTuple):
    """Every field is an i64. Stored kernels take them in this order, so it cannot change.

    Each unit leaves in `progress` the steps that it has taken, with every bit inverted if the last
    left an event.
    """

    state: int  # an address, like `progress` and `columns`
    tile_size: int  # in bytes
    lanes: int  # in whole tiles
    progress: int
    entry: int
    limit: int = 1  # of steps
    resumes: int = 0  # 1 to go on from the steps in `progress`, up to `limit`
    # Pairs of a [row, lane] array's address and a port's offset: the inputs, then the outputs.
    columns: int = 0
    inputs: int = 0
    ports: int = 0
    # With a `watched_size`, a unit stops when that slot is 0 in none of its lanes.
    watch: int = 0  # the entry that refreshes the slot, if one has to
    watched_offset: int = 0
    watched_size: int = 0


PARAMETERS = ", ".join(f"i64 %{name}" for name in Job._fields)

_TEXT = """
define internal void @hwdsl_work(i64 %unit, i64 %own, {parameters}) alwaysinline nounwind {{
start:
  %lane = mul i64 %unit, {unit}
  %tile_index = udiv i64 %lane, {tile}
  %place = urem i64 %lane, {tile}
  %tile_start = mul i64 %tile_index, %tile_size
  %tile = add i64 %state, %tile_start
  %table = inttoptr i64 %columns to ptr
  %all_progress = inttoptr i64 %progress to ptr
  %progress_at = getelementptr i64, ptr %all_progress, i64 %unit
  %earlier = load i64, ptr %progress_at
  %first = mul i64 %earlier, %resumes
  %between = or i64 %ports, %watched_size
  %at_once = icmp eq i64 %between, 0
  %has_work = icmp ult i64 %first, %limit
  br i1 %has_work, label %row, label %done
row:
  %taken = phi i64 [%first, %start], [%total, %go_on]
  %row_start = mul i64 %taken, %lanes
  %cell = add i64 %row_start, %lane
  br label %next_input
next_input:
  %i = phi i64 [0, %row], [%after_i, %input]
  %has_input = icmp ult i64 %i, %inputs
  br i1 %has_input, label %input, label %run
input:
{find_input}
  %given = load {word}, ptr %i_cell, align 8
  store {word} %given, ptr %i_port, align 8
  br label %next_input
run:
  %left = sub i64 %limit, %taken
  %steps = select i1 %at_once, i64 %left, i64 1
  %result = call i64 @hwdsl_call(i64 %entry, i64 %tile, i64 %own, i64 %steps)
  %inverse = ashr i64 %result, 63
  %just_taken = xor i64 %result, %inverse
  %total = add i64 %taken, %just_taken
  %answer = xor i64 %total, %inverse
  store i64 %answer, ptr %progress_at
  br label %next_output
next_output:
  %o = phi i64 [%inputs, %run], [%after_o, %output]
  %has_output = icmp ult i64 %o, %ports
  br i1 %has_output, label %output, label %ran
output:
{find_output}
  %found = load {word}, ptr %o_port, align 8
  store {word} %found, ptr %o_cell, align 8
  br label %next_output
ran:
  %more = icmp ult i64 %total, %limit
  %quiet = icmp sgt i64 %result, 0
  %may_go_on = and i1 %more, %quiet
  br i1 %may_go_on, label %maybe_refresh, label %done
maybe_refresh:
  %has_watch = icmp ne i64 %watch, 0
  br i1 %has_watch, label %refresh, label %look
refresh:
  call i64 @hwdsl_call(i64 %watch, i64 %tile, i64 %own, i64 1)
  br label %look
look:
  %slot_start = mul i64 %watched_offset, {tile}
  %slot_place = mul i64 %place, %watched_size
  %slot_offset = add i64 %slot_start, %slot_place
  %slot_address = add i64 %tile, %slot_offset
  %slot = inttoptr i64 %slot_address to ptr
  switch i64 %watched_size, label %go_on [
    i64 1, label %look1 i64 2, label %look2 i64 4, label %look4 i64 8, label %look8
  ]
{looks}
go_on:
  br label %row
done:
  ret void
}}
"""

_FIND = """\
  %{i}_pair = getelementptr [2 x i64], ptr %table, i64 %{i}
  %{i}_second = getelementptr i64, ptr %{i}_pair, i64 1
  %{i}_address = load i64, ptr %{i}_pair
  %{i}_offset = load i64, ptr %{i}_second
  %{i}_column = inttoptr i64 %{i}_address to ptr
  %{i}_cell = getelementptr i64, ptr %{i}_column, i64 %cell
  %{i}_start = mul i64 %{i}_offset, {tile}
  %{i}_slot_address = add i64 %tile, %{i}_start
  %{i}_slot = inttoptr i64 %{i}_slot_address to ptr
  %{i}_port = getelementptr i64, ptr %{i}_slot, i64 %place
  %after_{i} = add i64 %{i}, 1"""

_LOOK = """\
look{size}:
  %values{size} = load <{unit} x i{bits}>, ptr %slot, align {size}
  %zeros{size} = icmp eq <{unit} x i{bits}> %values{size}, zeroinitializer
  %waiting{size} = call i1 @llvm.vector.reduce.or(<{unit} x i1> %zeros{size})
  br i1 %waiting{size}, label %go_on, label %done"""


def work_text(tile: int, unit: int) -> str:
    """Defines `hwdsl_work`, for units of this many lanes.

    It needs `i64 hwdsl_call(i64 entry, i64 tile, i64 own, i64 count)`, which runs an entry on the
    tile at that address. `own` is handed through.
    """
    return _TEXT.format(
        parameters=PARAMETERS,
        tile=tile,
        unit=unit,
        word=f"<{unit} x i64>",
        find_input=_FIND.format(i="i", tile=tile),
        find_output=_FIND.format(i="o", tile=tile),
        looks="\n".join(_LOOK.format(size=n, bits=8 * n, unit=unit) for n in (1, 2, 4, 8)),
    )
