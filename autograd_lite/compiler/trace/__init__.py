"""Tracing: run the user's function on tracers, and record the IR of a program with guards.

guards, tracers   what the function gets in place of its numbers, and the conditions on the program
translation       each operation as instructions, and when Python would raise
samples           the numbers of one call, which decide the function's branches
paths             one run of the function is a path; a loop's body may have several
stored, indexed   arrays in memory as nodes of the graph, and the contents of a lazy array
loops, mapping    a loop with its derivatives; `scan`, `vsum`, `vmap` and `take` as loops
sweeps            derivatives, by the operations' own rules
failures          the row and the line at which an array got a NaN
arguments         a call's arguments, and its trace
reads, watch      what a function reads from outside, and whether that has changed
interceptor       the recorder, as the rest of the package sees it
"""
