"""The four equations of backpropagation, in symbols and in numbers, on a 2-3-2 network."""

import autograd_lite as ag
from autograd_lite import nn

model = nn.MLP(2, [3, 2], activation="sigmoid", output_activation="sigmoid", seed=0)
loss = nn.squared_error(model([1, -2]), [1, 0]).named("J")

print(ag.explain(loss, model.parameters(), detail="layer"))
ag.draw(loss, detail="layer").save("four_equations.svg")
