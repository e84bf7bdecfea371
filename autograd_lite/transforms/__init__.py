"""Derivatives of functions, and loops that stay loops when compiled.

derivatives   `grad`, `jacobian`, `hessian`, `jvp` and `vjp`
recording     one call of the user's function on fresh variables
passes        reverse and forward mode over that call, on numbers
symbolic      the same on nodes, for higher derivatives
loops         `scan`
batch         the arguments of `scan`, `vmap` and `vsum`, split into rows
gradcheck     comparing derivatives with finite differences
"""
