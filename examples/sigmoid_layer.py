"""In a sigmoid layer with several outputs, a weight reaches the loss through one of them."""

import autograd_lite as ag
from autograd_lite import nn

layer = nn.Layer(2, 3, "sigmoid", seed=0)
loss = nn.squared_error(layer([1.0, -2.0]), [1, 0, 0])

print(ag.explain(loss, ["w_{1,1,1}", "w_{1,3,2}"]))
ag.draw(loss, wrt="w_{1,3,2}").save("sigmoid_layer.svg")
