# Prints a greeting, and then the factorials of 1 to 12 in decimal.
        .equ    SERIAL, 0x80000000

        la      s0, greeting
greet:  lbu     a0, 0(s0)
        beqz    a0, count
        call    put
        addi    s0, s0, 1
        j       greet

count:  li      s0, 1                   # n
        li      s1, 1                   # n!
next:   mul     s1, s1, s0
        mv      a1, s1
        la      s2, end
        li      t2, 0xCCCCCCCD          # 2**35 / 10, to divide by multiplying
        li      t3, 10
divide: mulhu   t0, a1, t2
        srli    t0, t0, 3
        mul     t1, t0, t3
        sub     t1, a1, t1
        addi    t1, t1, '0'
        addi    s2, s2, -1
        sb      t1, 0(s2)
        mv      a1, t0
        bnez    a1, divide
digit:  lbu     a0, 0(s2)
        call    put
        addi    s2, s2, 1
        li      t0, '\n'
        bne     a0, t0, digit
        addi    s0, s0, 1
        li      t0, 12
        ble     s0, t0, next
        ebreak

put:    li      t0, SERIAL              # sends the byte in a0
full:   lw      t1, 0(t0)
        bnez    t1, full
        sb      a0, 0(t0)
        ret

greeting: .string "Hello from RISC-V!\n"
digits: .space  12
end:    .string "\n"
