"""A page with a slider over the first steps of training. Open training.html in a browser."""

import autograd_lite as ag
from autograd_lite import nn

model = nn.MLP(2, [2, 1], "tanh", seed=1)
optimizer = nn.SGD(model.parameters(), 0.05)
steppers = {}
for step in range(10):
    loss = nn.squared_error(model([1, -2]), 1).named("J")
    steppers[f"step {step}"] = ag.Stepper(loss)  # it keeps the numbers of this moment
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step}: J = {loss.data:.4f}")

ag.Player(steppers).save("training.html")
