"""What each activation does to a gradient, and why a network needs one."""

import autograd_lite as ag
from autograd_lite import nn

print("slope at z =     −2        0        2")
for f in (ag.sigmoid, ag.tanh, ag.relu, ag.threshold):
    print(f"{f.name:<10}", *(f"{ag.grad(f)(z):8.4f}" for z in (-2, 0, 2)))

print("\nA threshold is flat, so it cannot be trained:")
neuron = nn.Neuron(1, "threshold", seed=0)
print(ag.explain(nn.squared_error(neuron(1.5), 0.5), neuron.w))

print("\nWithout an activation, two layers are one line, whose slope is w₂·w₁:")
line = nn.MLP(1, [1, 1], activation=None)
line.set_parameters([3, 1, -2, 5])
print(ag.explain(line(0.7), "x1"))
