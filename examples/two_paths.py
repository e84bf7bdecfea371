"""Two paths lead from x to h = x²·sin x. Multiply along each, then add."""

import autograd_lite as ag

x = ag.Value(1, label="x")
g1 = (x**2).named("g1")
g2 = x.sin().named("g2")
h = (g1 * g2).named("h")

print(ag.explain(h, x))

ag.draw(h).save("two_paths.svg")
print("\nThe picture is in two_paths.svg.")
