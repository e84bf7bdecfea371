"""A recurrent neuron uses one weight at every step, so its gradient is a sum over the steps."""

import autograd_lite as ag

w, h = ag.Value(0.5, "w"), ag.Value(0, "h0")
for t, x in enumerate([1, -1, 2, 0.5], 1):
    z = (w * h + ag.Value(x, f"x{t}")).named(f"z{t}")
    h = z.tanh().named(f"h{t}")

print(ag.explain(h, w, detail="neuron"))
ag.draw(h).save("through_time.svg")
