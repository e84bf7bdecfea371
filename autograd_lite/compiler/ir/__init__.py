"""The intermediate representation (IR) that tracing leaves behind, and the passes over it.

program    the closed form, its printer and its cost
builder    the open form, to which the tracer adds instructions
closing    from the open form to the closed: remove dead code, hoist invariants, fuse loops
nests      whole-array code in index notation becomes loop nests
products   weighted sums become matrix products, and their weights' gradients outer products
groups     independent instructions of one kind become a vectorised group
"""
