"""A flat module to LLVM IR.

The files, in the order in which a design passes through them:

    words.py         values of any width -> words of 64 bits
    design.py        a slot for all that is remembered, and the effects of each clock
    layout.py        those slots as plain data, for whoever runs the code
    plans.py         an entry point -> phases of effects, which simplify.py tidies
    slp.py           a plan -> the same, with the copies of a module in vectors (SLP)
    schedule.py      a phase -> work in order, with branches where profile.py wants them
    instructions.py  an op or a slot -> instructions; the place to change types and addresses
    phases.py        a schedule -> code; optimizing.py adds what the vectors need
    functions.py     a plan -> an entry point
"""
