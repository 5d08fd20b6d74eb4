"""Native loops around a design's step entry. They serve every design, and are compiled once.

Each returns what a step entry does: the steps taken, inverted if the last left an event. The job
loop of lanes could do their work, but takes twice as long for each row of a small design.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import NamedTuple

from ..loader import resident

_TEXT = """
; `columns` holds pairs of addresses, a column's and its port's: first the inputs, then the outputs.
define i64 @rows(ptr %step, ptr %state, ptr %scratch, i64 %count,
                 ptr %columns, i64 %inputs, i64 %total) nounwind {
start:
  br label %row
row:
  %index = phi i64 [0, %start], [%taken, %row_done]
  br label %next_input
next_input:
  %i = phi i64 [0, %row], [%after_i, %input]
  %has_input = icmp ult i64 %i, %inputs
  br i1 %has_input, label %input, label %take_step
input:
  %in_pair = getelementptr [2 x ptr], ptr %columns, i64 %i
  %in_column = load ptr, ptr %in_pair
  %in_second = getelementptr ptr, ptr %in_pair, i64 1
  %in_port = load ptr, ptr %in_second
  %in_cell = getelementptr i64, ptr %in_column, i64 %index
  %in_word = load i64, ptr %in_cell, align 1
  store i64 %in_word, ptr %in_port
  %after_i = add i64 %i, 1
  br label %next_input
take_step:
  %result = call i64 %step(ptr %state, ptr %scratch, i64 1)
  br label %next_output
next_output:
  %o = phi i64 [%inputs, %take_step], [%after_o, %output]
  %has_output = icmp ult i64 %o, %total
  br i1 %has_output, label %output, label %row_done
output:
  %out_pair = getelementptr [2 x ptr], ptr %columns, i64 %o
  %out_column = load ptr, ptr %out_pair
  %out_second = getelementptr ptr, ptr %out_pair, i64 1
  %out_port = load ptr, ptr %out_second
  %out_cell = getelementptr i64, ptr %out_column, i64 %index
  %out_word = load i64, ptr %out_port
  store i64 %out_word, ptr %out_cell, align 1
  %after_o = add i64 %o, 1
  br label %next_output
row_done:
  %taken = add i64 %index, 1
  %more = icmp ult i64 %taken, %count
  %quiet = icmp sge i64 %result, 0
  %go_on = and i1 %more, %quiet
  br i1 %go_on, label %row, label %done
done:
  %inverse = ashr i64 %result, 63
  %answer = xor i64 %taken, %inverse
  ret i64 %answer
}

; After each step, calls the entry `watch` if there is one, and stops if a field is not 0.
define i64 @until(ptr %step, ptr %state, ptr %scratch, i64 %count,
                  ptr %watch, ptr %watch_scratch, ptr %field, i64 %size) nounwind {
start:
  %has_watch = icmp ne ptr %watch, null
  br label %take_step
take_step:
  %index = phi i64 [0, %start], [%taken, %looked]
  %result = call i64 %step(ptr %state, ptr %scratch, i64 1)
  br i1 %has_watch, label %refresh, label %look
refresh:
  call i64 %watch(ptr %state, ptr %watch_scratch, i64 1)
  br label %look
look:
  %i = phi i64 [0, %take_step], [0, %refresh], [%after_i, %look]
  %at = getelementptr i8, ptr %field, i64 %i
  %byte = load i8, ptr %at
  %is_zero = icmp eq i8 %byte, 0
  %after_i = add i64 %i, 1
  %more_bytes = icmp ult i64 %after_i, %size
  %look_on = and i1 %is_zero, %more_bytes
  br i1 %look_on, label %look, label %looked
looked:
  %taken = add i64 %index, 1
  %more = icmp ult i64 %taken, %count
  %quiet = icmp sge i64 %result, 0
  %waiting = and i1 %is_zero, %quiet
  %go_on = and i1 %more, %waiting
  br i1 %go_on, label %take_step, label %done
done:
  %inverse = ashr i64 %result, 63
  %answer = xor i64 %taken, %inverse
  ret i64 %answer
}
"""


class Drivers(NamedTuple):
    rows: Callable[..., int]
    until: Callable[..., int]


@functools.cache
def drivers() -> Drivers:
    def function(name: str, arguments: int) -> Callable[..., int]:
        prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_uint64] * arguments)
        return prototype(resident(_TEXT).address(name))

    return Drivers(function("rows", 7), function("until", 8))
