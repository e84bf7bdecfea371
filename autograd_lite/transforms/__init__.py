"""Derivatives of functions.

derivatives   `grad`, `jacobian`, `hessian`
passes        the backward passes behind them: on numbers, and on nodes for higher orders
nests         taking lists, dicts and arrays apart, and putting them together again
checking      `gradcheck`
"""
