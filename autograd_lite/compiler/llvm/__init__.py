"""From a program to machine code.

The code works in one array, with a slot for each value and, in each slot, one number for each row
of a tile. So a vector instruction does one scalar instruction for several rows.

slots, frame           where a program's values lie, and its instructions in stages
instructions, tape     a stage as code, or as data for a small interpreter
waves                  many instructions of one kind, as a loop over a table
loops, rows, sums      a loop step by step; one whose rows go through in tiles; what both add up
products, kernels      matrix products, and the other small loops
vector_math            exp, log, sin and their kin
series                 the coefficients of vector_math
entry, digest          the built-in function behind a quick call of `jit`; an array's fingerprint
trainer, update, team  the loop of `fit`
writer, machine        LLVM's text from Python's operators, and compiling it
"""
