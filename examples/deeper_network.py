"""In a 3-3-2-1 network, count the parameters, then the paths that split and rejoin."""

import autograd_lite as ag
from autograd_lite import nn

model = nn.MLP(3, [3, 2, 1], activation="tanh", output_activation="sigmoid", seed=1)
print(model.summary(), end="\n\n")

output = model([0.5, -1.0, 2.0])
for label in ("b_{3,1}", "b_{2,1}", "b_{1,1}", "x_1"):
    print(f"Paths from {label} to the output: {ag.count_paths(output, label)}")

print()
print(ag.explain(output, "b_{1,1}"), end="\n\n")
print(ag.explain(output, "b_{1,1}", through=[["z_{2,1}", "z_{2,2}"], ["a_{2,1}", "a_{2,2}"]]))
ag.draw(output, wrt="b_{1,1}").save("deeper_network.svg")
