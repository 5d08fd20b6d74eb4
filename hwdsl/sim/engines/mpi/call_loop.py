"""A native loop that makes the same calls in each cycle: a design's entries, and the exchanges.

Every call is `i64 f(a, b, n)`, as an entry is. One that returns less than 0 has left an event,
and the loop then stops at the end of that cycle.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import NamedTuple

from ..loader import resident

_TEXT = """
%NativeCall = type {ptr, ptr, ptr, i64, i64}
; MPI_Startall, MPI_Testall, usleep, the statuses, and how often to poll before sleeping.
%Network = type {ptr, ptr, ptr, ptr, i64}

; The calls that are not marked `always` are made only when `age` comes round to `depth`.
define i64 @cycles(ptr %calls, i64 %length, i64 %count, i64 %first_age, i64 %depth) nounwind {
start:
  br label %cycle
cycle:
  %done = phi i64 [0, %start], [%taken, %cycle_end]
  %age = phi i64 [%first_age, %start], [%next_age, %cycle_end]
  %older = add i64 %age, 1
  %is_due = icmp eq i64 %older, %depth
  %next_age = select i1 %is_due, i64 0, i64 %older
  br label %next
next:
  %i = phi i64 [0, %cycle], [%after_i, %consider], [%after_i, %call]
  %results = phi i64 [0, %cycle], [%results, %consider], [%with_result, %call]
  %has_call = icmp ult i64 %i, %length
  br i1 %has_call, label %consider, label %cycle_end
consider:
  %after_i = add i64 %i, 1
  %at = getelementptr %NativeCall, ptr %calls, i64 %i
  %row = load %NativeCall, ptr %at
  %always = extractvalue %NativeCall %row, 4
  %is_always = icmp ne i64 %always, 0
  %is_wanted = or i1 %is_always, %is_due
  br i1 %is_wanted, label %call, label %next
call:
  %function = extractvalue %NativeCall %row, 0
  %a = extractvalue %NativeCall %row, 1
  %b = extractvalue %NativeCall %row, 2
  %n = extractvalue %NativeCall %row, 3
  %result = call i64 %function(ptr %a, ptr %b, i64 %n)
  %with_result = or i64 %results, %result
  br label %next
cycle_end:
  %taken = add i64 %done, 1
  %more = icmp ult i64 %taken, %count
  %quiet = icmp sge i64 %results, 0
  %go_on = and i1 %more, %quiet
  br i1 %go_on, label %cycle, label %stop
stop:
  %inverse = ashr i64 %results, 63
  %answer = xor i64 %taken, %inverse
  ret i64 %answer
}

define i64 @start(ptr %network, ptr %requests, i64 %n) nounwind {
  %start_all = load ptr, ptr %network
  %count = trunc i64 %n to i32
  call i32 %start_all(i32 %count, ptr %requests)
  ret i64 0
}

define i64 @finish(ptr %network, ptr %requests, i64 %n) nounwind {
start:
  %flag = alloca i32
  %all = load %Network, ptr %network
  %test_all = extractvalue %Network %all, 1
  %usleep = extractvalue %Network %all, 2
  %statuses = extractvalue %Network %all, 3
  %patience = extractvalue %Network %all, 4
  %count = trunc i64 %n to i32
  br label %poll
poll:
  %polls = phi i64 [0, %start], [%more_polls, %not_yet], [%more_polls, %sleep]
  call i32 %test_all(i32 %count, ptr %requests, ptr %flag, ptr %statuses)
  %answer = load i32, ptr %flag
  %is_done = icmp ne i32 %answer, 0
  br i1 %is_done, label %done, label %not_yet
not_yet:
  %more_polls = add i64 %polls, 1
  %is_patient = icmp ult i64 %polls, %patience
  br i1 %is_patient, label %poll, label %sleep
sleep:
  call i32 %usleep(i32 1)
  br label %poll
done:
  ret i64 0
}

; `moves` holds n times: a source, a target, and how far to advance each after moving a word.
define i64 @move(ptr %moves, ptr %unused, i64 %n) nounwind {
start:
  br label %next
next:
  %i = phi i64 [0, %start], [%after_i, %next]
  %at = getelementptr [4 x i64], ptr %moves, i64 %i
  %places = load <2 x i64>, ptr %at, align 8
  %second = getelementptr i64, ptr %at, i64 2
  %strides = load <2 x i64>, ptr %second, align 8
  %pointers = inttoptr <2 x i64> %places to <2 x ptr>
  %source = extractelement <2 x ptr> %pointers, i32 0
  %target = extractelement <2 x ptr> %pointers, i32 1
  %word = load i64, ptr %source, align 1
  store i64 %word, ptr %target, align 1
  %advanced = add <2 x i64> %places, %strides
  store <2 x i64> %advanced, ptr %at, align 8
  %after_i = add i64 %i, 1
  %more = icmp ult i64 %after_i, %n
  br i1 %more, label %next, label %done
done:
  ret i64 0
}

; Returns -1 if any of n bytes is not 0.
define i64 @nonzero(ptr %field, ptr %unused, i64 %n) nounwind {
start:
  br label %look
look:
  %i = phi i64 [0, %start], [%after_i, %look]
  %at = getelementptr i8, ptr %field, i64 %i
  %byte = load i8, ptr %at
  %is_zero = icmp eq i8 %byte, 0
  %after_i = add i64 %i, 1
  %more = icmp ult i64 %after_i, %n
  %look_on = and i1 %is_zero, %more
  br i1 %look_on, label %look, label %done
done:
  %answer = select i1 %is_zero, i64 0, i64 -1
  ret i64 %answer
}
"""
_Cycles = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, *[ctypes.c_uint64] * 4)


class NativeCall(NamedTuple):
    """Addresses and a number. Unless `always`, it is made only in a cycle that exchanges."""

    function: int
    a: int
    b: int = 0
    n: int = 1
    always: bool = True


@functools.cache
def routine(name: str) -> int:
    """The address of `start`, `finish`, `move` or `nonzero`."""
    return resident(_TEXT).address(name)


class CallLoop:
    """Whatever the calls point to must be kept alive for as long as this is run."""

    def __init__(self, calls: Sequence[NativeCall], depth: int = 1) -> None:
        self._table = (ctypes.c_uint64 * (5 * len(calls)))(*(word for c in calls for word in c))
        self._length, self._depth = len(calls), depth
        self._cycles = _Cycles(routine("cycles"))

    def run(self, count: int = 1, age: int = 0) -> tuple[int, bool]:
        """Gives the cycles taken, from 1 to `count`, and whether the last left an event."""
        result: int = self._cycles(self._table, self._length, count, age, self._depth)
        return max(result, ~result), result < 0
