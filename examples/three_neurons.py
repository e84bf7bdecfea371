"""Two ReLU neurons and a linear output: every gradient by hand, then one step of descent."""

import autograd_lite as ag
from autograd_lite import nn

model = nn.MLP(1, [2, 1])
model.set_parameters([1, -1, -1, 3, 2, 1, 0.5])


def loss(x=2):
    return nn.squared_error(model(x), 4).named("J")


print(ag.explain(loss(), model.parameters()))

for x, remark in [(4, "neuron 2 is off"), (1, "neuron 1 is on its kink")]:
    model.zero_grad()
    loss(x).backward()
    print(f"\nAt x = {x}, {remark}:", [p.grad for p in model.parameters()])

for rate in (0.02, 0.1):
    print(f"\nOne step at rate {rate}:")
    print(nn.preview_step(loss, model.parameters(), rate))

nn.draw(model).save("three_neurons_diagram.svg")
ag.draw(loss()).save("three_neurons.svg")
