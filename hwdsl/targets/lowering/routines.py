"""Long multiplication and division, as loops over words.

LLVM would unroll the one and call a C library for the other. Neither routine branches on its
data, so the same text serves vectors.
"""

from __future__ import annotations

import re

from .instructions import Instructions

# The words are a, b and the product, `count` of each. Half words are multiplied, so that a product
# and two carries fit in a word.
_MULTIPLY = """
define internal void @hwdsl_multiply(ptr %a, i64 %count) noinline nounwind {
start:
  %b = getelementptr WORD, ptr %a, i64 %count
  %product = getelementptr WORD, ptr %b, i64 %count
  br label %row
row:
  %i = phi i64 [0, %start], [%next_i, %row_done]
  %first_row = icmp eq i64 %i, 0
  %a_at = getelementptr WORD, ptr %a, i64 %i
  %x = load WORD, ptr %a_at, align 8
  %x0 = and WORD %x, #4294967295
  %x1 = lshr WORD %x, #32
  br label %column
column:
  %k = phi i64 [%i, %row], [%next_k, %column]
  %carry = phi WORD [#0, %row], [%high, %column]
  %j = sub i64 %k, %i
  %b_at = getelementptr WORD, ptr %b, i64 %j
  %y = load WORD, ptr %b_at, align 8
  %y0 = and WORD %y, #4294967295
  %y1 = lshr WORD %y, #32
  %at = getelementptr WORD, ptr %product, i64 %k
  %stored = load WORD, ptr %at, align 8
  %sum = select i1 %first_row, WORD #0, WORD %stored
  %sum0 = and WORD %sum, #4294967295
  %sum1 = lshr WORD %sum, #32
  %carry0 = and WORD %carry, #4294967295
  %carry1 = lshr WORD %carry, #32
  %p00 = mul WORD %x0, %y0
  %p01 = mul WORD %x0, %y1
  %p10 = mul WORD %x1, %y0
  %p11 = mul WORD %x1, %y1
  %added0 = add WORD %sum0, %carry0
  %lowest = add WORD %p00, %added0
  %lowest0 = and WORD %lowest, #4294967295
  %lowest1 = lshr WORD %lowest, #32
  %added1 = add WORD %sum1, %lowest1
  %middle = add WORD %p10, %added1
  %middle0 = and WORD %middle, #4294967295
  %middle1 = lshr WORD %middle, #32
  %added2 = add WORD %carry1, %middle0
  %other = add WORD %p01, %added2
  %other1 = lshr WORD %other, #32
  %added3 = add WORD %middle1, %other1
  %high = add WORD %p11, %added3
  %raised = shl WORD %other, #32
  %low = or WORD %raised, %lowest0
  store WORD %low, ptr %at, align 8
  %next_k = add i64 %k, 1
  %more_columns = icmp ult i64 %next_k, %count
  br i1 %more_columns, label %column, label %row_done
row_done:
  %next_i = add i64 %i, 1
  %more_rows = icmp ult i64 %next_i, %count
  br i1 %more_rows, label %row, label %done
done:
  ret void
}"""

# The words are a, b and the remainder, and a becomes the quotient. For each bit, the top of a
# moves into the remainder and b is taken from that if it fits. Zero always fits, as it should.
_DIVIDE = """
define internal void @hwdsl_divide(ptr %a, i64 %count) noinline nounwind {
start:
  %b = getelementptr WORD, ptr %a, i64 %count
  %remainder = getelementptr WORD, ptr %b, i64 %count
  %a_top_at = getelementptr WORD, ptr %b, i64 -1
  %bits = shl i64 %count, 6
  br label %bit
bit:
  %n = phi i64 [0, %start], [%next_n, %bit_done]
  %first_bit = icmp eq i64 %n, 0
  %a_top = load WORD, ptr %a_top_at, align 8
  br label %compare
compare:
  %i = phi i64 [0, %bit], [%next_i, %compare]
  %below = phi WORD [%a_top, %bit], [%r, %compare]
  %less = phi FLAG [zeroinitializer, %bit], [%is_less, %compare]
  %r_at = getelementptr WORD, ptr %remainder, i64 %i
  %stored = load WORD, ptr %r_at, align 8
  %r = select i1 %first_bit, WORD #0, WORD %stored
  %doubled = call WORD @llvm.fshl(WORD %r, WORD %below, WORD #1)
  store WORD %doubled, ptr %r_at, align 8
  %b_at = getelementptr WORD, ptr %b, i64 %i
  %y = load WORD, ptr %b_at, align 8
  %same = icmp eq WORD %doubled, %y
  %smaller = icmp ult WORD %doubled, %y
  %is_less = select FLAG %same, FLAG %less, FLAG %smaller
  %next_i = add i64 %i, 1
  %more_to_compare = icmp ult i64 %next_i, %count
  br i1 %more_to_compare, label %compare, label %compared
compared:
  %mask = select FLAG %is_less, WORD #0, WORD #-1
  br label %subtract
subtract:
  %j = phi i64 [0, %compared], [%next_j, %subtract]
  %q_below = phi WORD [%mask, %compared], [%q, %subtract]
  %borrow = phi FLAG [zeroinitializer, %compared], [%next_borrow, %subtract]
  %q_at = getelementptr WORD, ptr %a, i64 %j
  %q = load WORD, ptr %q_at, align 8
  %q_doubled = call WORD @llvm.fshl(WORD %q, WORD %q_below, WORD #1)
  store WORD %q_doubled, ptr %q_at, align 8
  %from_at = getelementptr WORD, ptr %remainder, i64 %j
  %from = load WORD, ptr %from_at, align 8
  %divisor_at = getelementptr WORD, ptr %b, i64 %j
  %divisor = load WORD, ptr %divisor_at, align 8
  %taken = and WORD %divisor, %mask
  %partial = sub WORD %from, %taken
  %owed = zext FLAG %borrow to WORD
  %left = sub WORD %partial, %owed
  store WORD %left, ptr %from_at, align 8
  %even = icmp eq WORD %from, %taken
  %short = icmp ult WORD %from, %taken
  %next_borrow = select FLAG %even, FLAG %borrow, FLAG %short
  %next_j = add i64 %j, 1
  %more_to_subtract = icmp ult i64 %next_j, %count
  br i1 %more_to_subtract, label %subtract, label %bit_done
bit_done:
  %next_n = add i64 %n, 1
  %more_bits = icmp ult i64 %next_n, %bits
  br i1 %more_bits, label %bit, label %done
done:
  ret void
}"""

_TEXTS = {"hwdsl_multiply": _MULTIPLY, "hwdsl_divide": _DIVIDE}


def routine_text(symbol: str, code: Instructions) -> str:
    """The definition of one of ours; for any other, a declaration that linking must satisfy."""
    if symbol not in _TEXTS:
        return f"declare void @{symbol}(ptr, i64)"
    text = _TEXTS[symbol].replace("WORD", code.type(64)).replace("FLAG", code.type(1))
    return re.sub(r"#(-?\d+)", lambda number: code.constant(64, int(number[1])), text)
