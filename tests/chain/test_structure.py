import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from autograd_lite.chain.graph.graph import Graph
from autograd_lite.chain.network.network import Network
from tests import networks


def shapes(root):
    return [(len(x), len(x[0].weights)) for x in Network(Graph(root)).neuron_layers]


def test_layers_are_found_whatever_their_labels_say():
    root = networks.mlp(3, 4, 2)
    for node in root.ancestry():
        node.label = "w_{9,9,9}"
    assert shapes(root) == [(4, 3), (2, 4)]


def test_labels_alone_make_no_neuron():
    z = (V(1, "w_{1,1,1}") - V(2, "x_1")).named("z_{1,1}")
    assert shapes(z.relu().named("a_{1,1}")) == []


@pytest.mark.parametrize("weight_first", [True, False])
def test_sums_of_products_by_hand_are_layers(weight_first):
    xs = [V(1), V(2)]
    for size in (3, 2):
        products = ([V(0.5) * x if weight_first else x * V(0.5) for x in xs] for _ in range(size))
        xs = [sum(terms, V(0)).tanh() for terms in products]
    assert shapes(xs[0] - xs[1]) == [(3, 2), (2, 3)]


def test_a_grouped_matrix_is_the_weights_on_either_side():
    W, x = ag.group("W", [[V(1), V(2)], [V(3), V(4)], [V(5), V(6)]]), [V(1), V(2)]
    assert shapes(ag.total(ag.dot(x, row).tanh() for row in W)) == [(3, 2)]


def test_rows_of_a_batch_stack_and_steps_in_time_do_not():
    for root, uses, rows in (networks.mlp(2, 3, 1, rows=4), 4, 4), (networks.recurrent(), 4, 1):
        first, *others = Network(Graph(root)).layers.values()
        assert sum(len(x.uses) for x in (first, *others) if x.weights == first.weights) == uses
        assert len(first.uses) == rows


def test_a_layer_on_each_steps_input_is_no_batch():
    network = Network(Graph(networks.NETWORKS["recurrent with two layers"]()))
    assert not any(tensor.is_batch for tensor in network.tensors)


def test_scaling_by_constants_is_no_neuron_but_weights_on_plain_data_are():
    assert shapes((2 * V(1) + V(3)).named("u")) == shapes((2 * V(1)).sin()) == []
    assert shapes(networks.batch_by_hand()) == [(1, 1)] * 4


def test_a_loaded_or_copied_model_keeps_its_structure(tmp_path):
    model = nn.MLP(2, [3, 1], seed=0)
    nn.save(model, tmp_path / "model.json")
    for other in nn.load(tmp_path / "model.json"), model.with_parameters([0.5] * 13):
        layers = Network(Graph(other([1, 2]))).layers.values()
        assert [(str(W.name), W.shape) for layer in layers for W in layer.weights] == [
            ("W₁", (3, 2)),
            ("W₂", (1, 3)),
        ]
