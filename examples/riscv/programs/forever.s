# Never stops. Each round draws 16 numbers, sorts them, adds them to a CRC-32, prints one byte of
# that and puts it in the output register. The seed is the word at address 4.
        .equ    SERIAL, 0x80000000

        j       start
seed:   .word   1
start:  lw      s1, seed(zero)
        li      s0, -1                  # the CRC
        li      s2, 1664525
        li      s3, 1013904223
        li      s4, 0xEDB88320
        li      s5, SERIAL
        la      a0, numbers
        addi    a1, a0, 64

round:  mv      t0, a0
draw:   mul     s1, s2, s1
        add     s1, s1, s3
        mv      t2, t0                  # insert it among those drawn so far
shift:  beq     t2, a0, place
        lw      t3, -4(t2)
        bgeu    s1, t3, place
        sw      t3, 0(t2)
        addi    t2, t2, -4
        j       shift
place:  sw      s1, 0(t2)
        addi    t0, t0, 4
        bne     t0, a1, draw

        mv      t2, a0
byte:   lbu     t0, 0(t2)
        xor     s0, s0, t0
        li      t1, 8
bit:    andi    t0, s0, 1
        srli    s0, s0, 1
        beqz    t0, even
        xor     s0, s0, s4
even:   addi    t1, t1, -1
        bnez    t1, bit
        addi    t2, t2, 1
        bne     t2, a1, byte

        not     t0, s0
        sb      t0, 0(s5)
        sw      t0, 4(s5)
        j       round

numbers: .space 64
