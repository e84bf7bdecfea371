import itertools

import pytest

import autograd_lite as ag
from autograd_lite import nn
from tests.models import three_neurons
from tests.networks import Recurrent, TwoLayers, numbers
from tests.views.reading import Reading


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


class Own(nn.Module):
    """The three neurons, with the activation outside the layer, and whatever `middle` adds."""

    def __init__(self, middle=lambda h, x: h):
        self.first, self.second = nn.Layer(1, 2, None), nn.Layer(2, 1, None)
        self.set_parameters([1, -1, -1, 3, 2, 1, 0.5])
        self.middle = middle

    def __call__(self, x):
        return self.second(self.middle([z.relu() for z in self.first(x)], x))


def test_a_users_module_is_drawn_as_the_like_mlp():
    own, built_in = Own(), three_neurons()
    assert nn.draw(own).svg == nn.draw(built_in).svg
    passes = (nn.draw(m, root=nn.squared_error(m(4), 4).named("J")).svg for m in (own, built_in))
    assert len(set(passes)) == 1


def test_a_module_of_bare_values_on_plain_inputs():
    class Line(nn.Module):
        def __init__(self):
            self.w, self.b = ag.Value(3), ag.Value(1)

        def __call__(self, x):
            return (self.w * x + self.b).tanh()

    model = Line()
    picture = Reading(nn.draw(model, root=model(-1 / 3)))
    assert [card.texts for card in picture.cards] == [["x₁", "−0.33"], ["ŷ", "0", "1"]]


def test_wiring_that_a_chain_cannot_show_is_refused():
    x = ag.Value(4)
    skipping, crossed, plain = (
        Own(lambda h, x: [a + x for a in h]),
        Own(lambda h, x: h[::-1]),
        Own(),
    )
    for model, root in (skipping, skipping(x)), (crossed, None), (plain, plain(x) + x):
        with pytest.raises(TypeError, match=r"chain of layers.*ag\.draw"):
            nn.draw(model, root=root)


def test_refusals_name_the_way_out():
    with pytest.raises(ValueError, match="not computed with this model"):
        nn.draw(three_neurons(), root=ag.Value(1).exp())
    with pytest.raises(ValueError, match="not computed with this model"):
        nn.draw(TwoLayers(), root=ag.Value(1).exp())
    with pytest.raises(TypeError, match=r"cannot tell what a Recurrent takes.*root="):
        nn.draw(Recurrent())
    with pytest.raises(ValueError, match="detail="):
        nn.draw(nn.MLP(40, [40, 1]))
