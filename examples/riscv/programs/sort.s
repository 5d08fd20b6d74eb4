# Sorts signed words in place, by insertion. Their number is at address 0x400, and they follow it.
        lw      a1, 0x400(zero)
        li      a0, 0x404               # the first word
        slli    a1, a1, 2
        add     a1, a1, a0              # just past the last
        mv      t0, a0
next:   addi    t0, t0, 4
        bgeu    t0, a1, done
        lw      t1, 0(t0)               # the word to insert
        mv      t2, t0
shift:  lw      t3, -4(t2)
        ble     t3, t1, place
        sw      t3, 0(t2)
        addi    t2, t2, -4
        bne     t2, a0, shift
place:  sw      t1, 0(t2)
        j       next
done:   ebreak
