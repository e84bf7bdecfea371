"""Linear and logistic regression are one neuron each, and their gradients have the same form."""

import autograd_lite as ag
from autograd_lite import nn

X = [[1.0, 2.0], [2.0, -1.0], [-1.0, 0.5], [0.0, 1.5]]
y = [1, 0, 0, 1]

for name, activation, loss, factor in [
    ("Linear", None, nn.squared_error, 2),
    ("Logistic", "sigmoid", nn.binary_cross_entropy, 1),
]:
    neuron = nn.Neuron(2, activation)
    neuron.set_parameters([0.5, -0.25, 0.1])
    print(f"{name} regression, one row:")
    print(ag.explain(loss(neuron(X[0]), y[0]), neuron.w[0]))

    predictions = [neuron(row) for row in X]
    J = ag.total(map(loss, predictions, y)) / len(X)
    J.backward()
    terms = [(t - p.data) * row[0] for row, t, p in zip(X, y, predictions, strict=True)]
    print(f"Over all rows, backward() gives ∂J/∂w₁ = {neuron.w[0].grad:.6f},")
    print(f"and −({factor}/N) Σ (y − ŷ)x₁ gives {-factor / len(X) * sum(terms):.6f}.\n")
