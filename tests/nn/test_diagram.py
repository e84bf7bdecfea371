import itertools

import pytest

import autograd_lite as ag
from autograd_lite import nn
from tests.networks import TwoLayers, numbers
from tests.views.reading import Reading


def three_neurons():
    model = nn.MLP(1, [2, 1])
    model.set_parameters([1, -1, -1, 3, 2, 1, 0.5])
    return model


def test_a_pass_shows_activations_gradients_and_a_legend():
    model = three_neurons()
    picture = Reading(nn.draw(model, root=nn.squared_error(model(4), 4).named("J")))
    circles = {card.name: card.texts[1:] for card in picture.cards}
    assert circles == {
        "x₁": ["4", "10"],
        "a₁,₁": ["3", "10"],
        "a₁,₂": ["0", "5"],
        "ŷ": ["6.5", "5"],
    }
    edges = {(w.tail.name, w.head.name): (w.labels[0].texts, w.is_dashed) for w in picture.wires()}
    assert edges == {
        ("x₁", "a₁,₁"): (["1", "40"], False),
        ("x₁", "a₁,₂"): (["−1", "0"], True),
        ("a₁,₁", "ŷ"): (["2", "15"], False),
        ("a₁,₂", "ŷ"): (["1", "0"], True),
    }
    assert picture.card("a₁,₂").is_dashed and ["b = −1", "10"] in [k.texts for k in picture.labels]
    assert "Blue: a positive weight" in picture.caption and "∂J/∂·" in picture.caption


def test_a_batch_has_the_summed_gradients_and_says_so():
    model = three_neurons()
    loss = nn.squared_error(model(4), 4) + nn.squared_error(model(2), 4)
    picture = Reading(nn.draw(model, root=loss))
    assert ["1", "36"] in [label.texts for label in picture.labels]
    assert "used 2 times" in picture.caption


@pytest.mark.parametrize("sizes", [(3, 3, 2, 1), (3, 4, 4, 2), (4, 8, 8, 3), (2, 16, 16, 1)])
def test_a_diagram_is_readable(sizes):
    model = nn.MLP(sizes[0], sizes[1:], seed=0)
    for root in None, nn.squared_error(model(numbers(sizes[0])), numbers(sizes[-1])):
        picture = Reading(nn.draw(model, root=root))
        pairs = itertools.combinations(picture.cards + picture.labels, 2)
        assert picture.smallest_text() >= 10 and not any(a.box.touches(b.box) for a, b in pairs)


def test_refusals_name_the_way_out():
    with pytest.raises(ValueError, match="not computed with this model"):
        nn.draw(three_neurons(), root=ag.Value(1).exp())
    with pytest.raises(TypeError, match=r"ag\.draw"):
        nn.draw(TwoLayers())
    with pytest.raises(ValueError, match="detail="):
        nn.draw(nn.MLP(40, [40, 1]))
