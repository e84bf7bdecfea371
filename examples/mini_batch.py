"""One network on four rows: each row has a share of the gradient, and the shares add up."""

import autograd_lite as ag
from autograd_lite import nn

X, y = [[1, 2], [0, 1], [-1, 0.5], [2, -1]], [1, 0, 0, 1]
model = nn.MLP(2, [2, 1], activation="tanh", seed=0)
losses = [nn.squared_error(model(row), target) for row, target in zip(X, y, strict=True)]
loss = (ag.total(losses) / 4).named("J")

print(ag.explain(loss, "W_2", detail="layer"), end="\n\n")
print(ag.explain(loss, "b_{2,1}"))  # a path for each row
ag.draw(loss).save("mini_batch.svg")
