"""Derivatives of functions, and loops that keep their shape when compiled.

derivatives   `grad`, `jacobian`, `hessian`, `jvp`, `vjp`
recording     one call of the user's function on fresh variables
passes        the passes over that call on numbers
symbolic      the same on nodes, for higher orders
nests         taking lists, dicts and arrays apart, and putting them together again
loops         `scan` and `take`; `batch` reads arguments that hold rows
checking      `gradcheck`, on the finite `differences`
"""
