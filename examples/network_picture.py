"""A whole network on one screen: every weight, activation and gradient. One neuron is off."""

import autograd_lite as ag
from autograd_lite import nn

model = nn.MLP(3, [3, 2, 1], seed=26)
loss = nn.squared_error(model([1, -2, 0.5]), 1).named("J")

picture = ag.draw(loss)
picture.save("network.svg")
print(picture)
