"""Running machine code.

executable   a whole program, and loops over rows in pieces
training     the steps of `fit`
memory       arrays to work in and to fill
workers      threads
"""
