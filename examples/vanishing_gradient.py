"""In a chain of tanh neurons, each link multiplies the gradient by (1 − a²)·w."""

import autograd_lite as ag
from autograd_lite import nn


def chain(depth):
    model = nn.MLP(1, [1] * depth, "tanh", output_activation="tanh", bias=False)
    model.set_parameters([2] * depth)
    return (0.5 * (0.25 - model(0.5)) ** 2).named("loss"), model.parameters()[0]


print(ag.explain(*chain(2)))

print("\ndepth  ∂loss/∂w₁")
for depth in (1, 2, 4, 8, 16, 32):
    loss, first_weight = chain(depth)
    loss.backward()
    print(f"{depth:5}  {first_weight.grad:.3e}")
