import copy
import pickle
import random

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.graphs import svg_texts
from tests.models import numbers


def test_an_mlp_computes_what_matrices_do():
    model = nn.MLP(3, [4, 5, 2], ["tanh", "relu"], seed=0)
    x = np.array([0.3, -1.0, 2.0])
    a = x
    for layer, f in zip(model.layers, [np.tanh, lambda z: z * (z > 0), np.positive], strict=True):
        table = np.reshape(numbers(layer), (len(layer.neurons), -1))
        a = f(table[:, :-1] @ a + table[:, -1])
    assert [out.data for out in model(x)] == pytest.approx(a)


def test_one_wide_layers_work():
    model = nn.MLP(2, [3, 1, 1])
    assert isinstance(model([1, 2]), V)
    assert len(model.parameters()) == 15


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"2 input.* 3"):
        nn.Neuron(2)([1, 2, 3])
    with pytest.raises(ValueError, match=r"'gelu'.*tanh"):
        nn.MLP(2, [1], "gelu")
    with pytest.raises(TypeError, match="vmap"):
        nn.Neuron(2)([[1, 2], [3, 4]])


def test_seeds_repeat_and_none_follows_random_seed():
    assert numbers(nn.MLP(2, [3, 1], seed=1)) == numbers(nn.MLP(2, [3, 1], seed=1))
    random.seed(5)
    first, second = numbers(nn.Layer(2, 2)), numbers(nn.Layer(2, 2))
    random.seed(5)
    assert numbers(nn.Layer(2, 2)) == first != second


def test_a_users_module_lists_each_parameter_once():
    class Tied(nn.Module):
        def __init__(self):
            self.scale = V(2)
            self.parts = {"same": [self.scale], "neuron": nn.Neuron(1), "owner": self}

    model = Tied()
    assert model.parameters() == [model.scale, *model.parts["neuron"].parameters()]
    assert [name for name, _ in model.named_parameters()] == ["scale", "w_{1,1,1}", "b_{1,1}"]
    with pytest.raises(ValueError, match="3 parameters"):
        model.set_parameters([1, 2])
    assert model.scale.data == 2


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_models_copy_as_new_nodes(clone):
    model = nn.MLP(2, [3, 1], ag.tanh, seed=0)
    twin = clone(model)
    assert twin([1, 2]).data == model([1, 2]).data
    assert set(twin.parameters()).isdisjoint(model.parameters())


def test_the_diagram_shows_each_weight_and_bias():
    model = nn.MLP(1, [2, 1])
    model.set_parameters([1.5, -1, -7, 3, 2, 4, 0.5])
    texts = svg_texts(nn.draw(model).svg)
    assert {"1.5", "−7", "2", "4", "b = −1", "b = 3", "b = 0.5", "ŷ"} <= set(texts)
