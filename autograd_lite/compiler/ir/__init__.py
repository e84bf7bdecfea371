"""The program: what tracing leaves behind, and the passes over it.

program    the closed form, its printer and its cost
builder    the open form, to which the tracer adds instructions
closing    from the one to the other: drop what is dead, hoist what is constant, fuse loops
products   weighted sums that share their inputs become a matrix times a vector
outers     and the gradients of their weights an outer product
waves      instructions of one kind that can run side by side become one
shelf      where the numbers lie that all rows share
"""
