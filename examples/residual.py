"""In y = x + F(x), the direct edge carries a gradient of 1 however flat F is."""

import autograd_lite as ag

x = ag.Value(1, "x")
y = (x + x.tanh().named("F")).named("y")

print(ag.explain(y, x))
ag.draw(y).save("residual.svg")
