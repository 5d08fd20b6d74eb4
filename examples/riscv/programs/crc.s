# Puts the CRC-32 of some bytes in the output register. Their number is at 0x400, and they follow.
        .equ    OUTPUT, 0x80000004

        lw      a1, 0x400(zero)
        li      a0, 0x404
        add     a1, a1, a0
        li      a2, 0xEDB88320          # the polynomial, reflected
        li      s0, -1
byte:   beq     a0, a1, done
        lbu     t0, 0(a0)
        xor     s0, s0, t0
        li      t1, 8
bit:    andi    t0, s0, 1
        neg     t0, t0
        and     t0, t0, a2
        srli    s0, s0, 1
        xor     s0, s0, t0
        addi    t1, t1, -1
        bnez    t1, bit
        addi    a0, a0, 1
        j       byte
done:   not     s0, s0
        li      t0, OUTPUT
        sw      s0, 0(t0)
        ebreak
