"""From a program to machine code.

The code works in one array, with a slot for each value and, in each slot, one number for each row
of a tile. So a vector instruction does one scalar instruction for several rows.

layout, frame          where a program's values lie, and its instructions in stages
instructions, tape     a stage as code, or as data for a small interpreter
groups                 many instructions of one kind, as a loop over a table
loops                  loops with a carry step by step, and loops over rows tile by tile
nests                  the loops over the axes of whole arrays
products, kernels      matrix products and sums, and the small loops that do them
vector_math, series    exp, log, sin and their kin, and their coefficients
entry, digest          the built-in function behind a quick call of `jit`; an array's fingerprint
trainer                the loop of `fit`
writer, machine        LLVM's text from Python's operators, and compiling it
"""
