import json
import math
from pathlib import Path

import mpmath
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests import oracle

PYTORCH = json.loads((Path(__file__).parent / "fixtures/pytorch.json").read_text())


@pytest.mark.parametrize(("name", "prediction", "target", "value", "slopes"), PYTORCH["losses"])
def test_losses_give_pytorchs_numbers(name, prediction, target, value, slopes):
    found = ag.value_and_grad(getattr(nn, name))(prediction, target)
    assert found == (pytest.approx(value, rel=1e-12), pytest.approx(slopes, rel=1e-12))


@pytest.mark.parametrize(("name", "settings", "end"), PYTORCH["optimizers"])
def test_optimizers_give_pytorchs_numbers(name, settings, end):
    a, b = V(1), V(-2)
    optimizer = getattr(nn, name)([a, b], **settings)
    for _ in range(25):
        optimizer.zero_grad()
        (a**2 * b.sin() + (b - a) ** 2).backward()
        optimizer.step()
    assert [a.data, b.data] == pytest.approx(end, rel=1e-11)


@pytest.mark.parametrize(
    "loss",
    [nn.binary_cross_entropy_with_logits, lambda z, y: nn.binary_cross_entropy(z.sigmoid(), y)],
)
@pytest.mark.parametrize(
    ("z", "y", "value", "slope"), [(50, 0, 50, 1), (0, 0, math.log(2), 0.5), (-900, 1, 900, -1)]
)
def test_cross_entropy_does_not_clamp(loss, z, y, value, slope):
    assert ag.value_and_grad(loss)(z, y) == pytest.approx((value, slope))


def test_hinge_and_softmax():
    assert ag.value_and_grad(nn.hinge)(0.25, -1) == (1.25, 1)
    assert ag.value_and_grad(nn.hinge)(2, 1) == (0, 0)
    assert nn.softmax([1000, 1000 + math.log(3)]) == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: nn.hinge(V(1), 0), "-1 or 1"),
        (lambda: nn.binary_cross_entropy(V(1.5), 1), "probability"),
        (lambda: nn.cross_entropy([V(1), V(2)], -1), "0 to 1"),
        (lambda: nn.cross_entropy([V(1), V(2)], 0.5), "class index"),
        (lambda: nn.squared_error([V(1), V(2)], 1), "1 target.* 2 output"),
        (lambda: nn.SGD([V(1)], lr=-1), "lr"),
        (lambda: nn.Adam([]), "no parameters"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_a_step_to_infinity_is_not_taken():
    a, b = V(1), V(2)
    a.grad, b.grad = 1.0, math.inf
    with pytest.raises(FloatingPointError):
        nn.SGD([a, b], 0.1).step()
    assert (a.data, b.data) == (1, 2)


def test_cross_entropy_keeps_its_tail():
    tail = math.exp(-50)
    for f in (ag.value_and_grad(nn.cross_entropy), ag.jit(ag.value_and_grad(nn.cross_entropy))):
        loss, slopes = f([50, 0], 0)
        assert [loss, *slopes] == pytest.approx([tail, -tail, tail], rel=1e-12, abs=0)
        assert f([1e16, 1e16], 0)[0] == pytest.approx(math.log(2))


def test_a_preview_needs_a_fresh_forward_pass():
    w = V(1)
    stale = w**2
    with pytest.raises(ValueError, match="same node"):
        nn.preview_step(lambda: stale, [w], 0.1)


def test_softmax_and_cross_entropy_have_the_textbooks_edges():
    logits, p = [V(2), V(1), V(0.1)], [0.6590, 0.2424, 0.0986]
    loss = nn.cross_entropy(logits, 0)
    assert loss.data == pytest.approx(0.4170, abs=1e-4)
    assert [edge.source is z for edge, z in zip(loss.edges, logits, strict=True)] == [True] * 3
    assert [edge.local for edge in loss.edges] == pytest.approx([p[0] - 1, *p[1:]], abs=1e-4)
    for i, output in enumerate(nn.softmax(logits)):
        slopes = [p[i] * ((i == j) - p[j]) for j in range(3)]
        assert output.label == f"p_{i + 1}"
        assert [edge.local for edge in output.edges] == pytest.approx(slopes, abs=1e-4)


def by_backward(f):
    def value_and_grad(xs):
        leaves = list(map(V, xs))
        (out := f(leaves)).backward()
        return out.data, [leaf.grad for leaf in leaves]

    return value_and_grad


WAYS = [by_backward, ag.value_and_grad, lambda f: ag.jit(ag.value_and_grad(f))]


@pytest.mark.parametrize("way", WAYS, ids=["backward", "grad", "compiled"])
@pytest.mark.parametrize(
    "logits",
    [
        [29.9, 0],
        [0, 29.9],
        [300, -300, 1],
        [5, 5, 5],
        [1e15, 1e15 + 1],
        [0.5, -math.inf, 2],
        [36, *range(20)],
    ],
)
@oracle.precise
def test_softmax_keeps_its_digits(way, logits):
    terms = [mpmath.exp(mpmath.mpf(z) - max(logits)) for z in logits]
    p = [term / sum(terms) for term in terms]
    misses = [p[0] - 1, *p[1:]]
    for f, value, slopes in [
        (lambda z: nn.softmax(z)[0], p[0], [-p[0] * miss for miss in misses]),
        (lambda z: nn.cross_entropy(z, 0), -mpmath.log(p[0]), misses),
    ]:
        found, gradient = way(f)(list(map(float, logits)))
        expected = list(map(float, [value, value, *slopes]))
        assert [f(logits), found, *gradient] == pytest.approx(expected, rel=1e-13, abs=0)


def test_second_derivatives_of_cross_entropy_at_a_tie():
    expected = [pytest.approx([(i == j) / 3 - 1 / 9 for j in range(3)]) for i in range(3)]
    assert ag.hessian(nn.cross_entropy)([4.0, 4.0, 4.0], 1) == expected


@pytest.mark.parametrize("way", WAYS, ids=["backward", "grad", "compiled"])
def test_infinite_logits(way):
    assert nn.softmax([0, math.inf]) == [0, 1]
    assert way(lambda z: nn.softmax(z)[1])([0.0, math.inf]) == (1, [0, 0])
    assert way(lambda z: nn.cross_entropy(z, 1))([0.0, math.inf]) == (0, [0, 0])
    for f in lambda z: nn.softmax(z)[0], lambda z: nn.cross_entropy(z, 0):
        for call in f, way(f):
            with pytest.raises(ValueError, match="Every logit"):
                call([-math.inf] * 3)


def test_losses_follow_on_error():
    assert math.isnan(ag.value_and_grad(nn.binary_cross_entropy, on_error="nan")(1.5, 1)[0])


def test_every_update_shows_as_a_change_in_an_older_graph():
    model = nn.Neuron(1, None).with_parameters([2, 1])
    optimizer = nn.SGD(model.parameters(), 0.1)
    for update in (
        lambda: model.set_parameters([3, 1]),
        lambda: (model(1).backward(), optimizer.step()),
        lambda: nn.fit(model, [1], [0], nn.squared_error, optimizer, epochs=2, compiled=True),
    ):
        out = model(5)
        update()
        assert model.w[0].change[0] > out.order
