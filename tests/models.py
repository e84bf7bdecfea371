"""What the tests of models share."""

from autograd_lite import nn


def numbers(model):
    return [p.data for p in model.parameters()]


def three_neurons():
    model = nn.MLP(1, [2, 1])
    model.set_parameters([1, -1, -1, 3, 2, 1, 0.5])
    return model
