"""A sum over paths is a product of Jacobians, in either layout."""

import autograd_lite as ag

x = ag.Value(1, label="x")
g = [(x**2).named("g1"), x.sin().named("g2")]
h = (g[0] * g[1]).named("h")

for layout in ("denominator", "numerator"):
    print(ag.explain(h, x, through=[g], layout=layout), end="\n\n")

# The same row and column, from functions.
row = ag.jacobian(lambda v: [v[0] ** 2, ag.sin(v[0])], layout="denominator")([1.0])
column = ag.jacobian(lambda g: [g[0] * g[1]], layout="denominator")([node.data for node in g])
print("∂g/∂x =", row)
print("∂f/∂g =", column)
