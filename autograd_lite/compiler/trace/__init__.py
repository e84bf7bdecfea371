"""Tracing: run the user's function on stand-ins for its numbers, and record a program.

stand_ins, recorder   what the function gets, and what writes down all that is done to those
translation           each operation as instructions, and when Python would raise
samples               the numbers of one call, which answer the function's questions
paths                 one run of the function is a path; a loop's body may have several
sweeps                derivatives, by the rules of the table
loops, mapping        a loop with its derivatives; `scan`, `vsum`, `vmap` and `take` as loops
tables                a large array, whose rows are read only when a loop needs them
arguments             a call's arguments, taken apart
reads, watch          what a function reads from outside, and whether that has changed
"""
