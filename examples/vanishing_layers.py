"""Through eight sigmoid layers the gradient shrinks by a factor of 100,000."""

import autograd_lite as ag
from autograd_lite import nn

model = nn.MLP(4, [4] * 8, "sigmoid", output_activation="sigmoid", seed=10)
loss = nn.squared_error(model([1, -1, 0.5, 2]), [1, 0, 0, 1]).named("J")

print(ag.explain(loss, "b_1", detail="layer"))

loss.backward()
print("\nlayer  largest |∂J/∂W|")
for number, layer in enumerate(model.layers, 1):
    largest = max(abs(w.grad) for neuron in layer.neurons for w in neuron.w)
    print(f"{number:5}  {largest:.1e}")
ag.draw(loss, detail="layer").save("vanishing_layers.svg")
