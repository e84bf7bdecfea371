"""Forward mode takes a sweep for each input, and reverse mode one for each output. They agree."""

import autograd_lite as ag

x = ag.Value(1, "x")
h = ((x**2).named("g1") * x.sin().named("g2")).named("h")

print(ag.table(h, wrt=x))
ag.draw(h, tangents=x).save("forward_mode.svg")
