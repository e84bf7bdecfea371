import random

import pytest

import autograd_lite as ag
from autograd_lite import nn
from tests.homework.measure import random_answer
from tests.homework.paper import SIGMOID_SLIPS, SLIPS, Network, weights_only, written


def causes(report):
    return [cause for verdict in report.verdicts for cause in verdict.causes]


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize(
    ("sizes", "activation", "style"),
    [
        ((2, 2, 2), "sigmoid", "model"),
        ((2, 2, 2), "sigmoid", "arithmetic"),
        ((2, 3, 3, 1), "tanh", "model"),
        ((1, 2, 2), "sin", "arithmetic"),
    ],
)
def test_each_slip_is_named_on_a_sheet_and_in_one_answer(slip, sizes, activation, style):
    network = Network(random.Random(3), sizes, activation, places=2)
    root, grads = network.root(style), weights_only(network.solve(slip=slip)[1])
    report = ag.check_answers(root, grads=written(grads, ".5f"))
    assert len(report.slips) == 1
    assert all(SLIPS[slip] in v.causes[0] for v in report.verdicts if len(v.causes) == 1)

    label = "w_{2,1,2}" if slip == "z for input" else "w_{1,1,1}"
    report = ag.check_answers(root, grads={label: f"{grads[label]:.5g}"})
    assert any(SLIPS[slip] in cause for cause in causes(report))


SPELLED_OUT = {
    "sigmoid": lambda z: (1 + (z * -1).exp()) ** -1,
    "tanh": lambda z: ((e := (2 * z).exp()) - 1) / (e + 1),
    "swish": lambda z: z * z.sigmoid(),
    "softsign": lambda z: z / (1 + abs(z)),
}


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize(
    ("activation", "labelled", "plain"),
    [
        ("sigmoid", False, True),
        ("tanh", True, False),
        ("swish", False, False),
        ("softsign", True, True),
    ],
)
def test_labels_do_not_matter(slip, activation, labelled, plain):
    """Inputs stand first and are called w, and the data may be plain numbers."""
    network, weights = Network(random.Random(3), activation=activation, places=2), {}
    a = [x if plain else ag.Value(x, "w" * labelled or None) for x in network.x]
    for k, (rows, biases) in enumerate(zip(network.w, network.b, strict=True), 1):
        inputs, a = a, []
        for i, (row, bias) in enumerate(zip(rows, biases, strict=True), 1):
            z = ag.Value(bias) if slip == "no biases" else bias
            for j, (w, x) in enumerate(zip(row, inputs, strict=True), 1):
                weights[f"w_{{{k},{i},{j}}}"] = w = ag.Value(w, "x" * labelled or None)
                z = z + x * w
            a.append(SPELLED_OUT[activation](z))
    loss = sum((y - out) ** 2 / 2 for y, out in zip(network.y, a, strict=True))
    grads = network.solve(slip=slip)[1]
    answers = {w: f"{grads[label]:.6g}" for label, w in weights.items()}
    report = ag.check_answers(loss.named("E") if labelled else loss, grads=answers)
    assert not report.ok
    assert all(v.ok or SLIPS[slip] in " ".join(v.causes) for v in report.verdicts)


@pytest.mark.parametrize("slip", ["updated", "new weight"])
def test_an_unusual_learning_rate_is_read_off_the_answers(slip):
    network = Network(random.Random(1), places=2)
    grads = weights_only(network.solve(slip=slip, rate=0.75)[1])
    report = ag.check_answers(network.root(), grads=written(grads, ".6f"))
    assert all(SLIPS[slip] in cause and "rate 0.75" in cause for cause in causes(report))
    assert report.slips


def test_one_habit_on_two_kinds_of_activation():
    model = nn.MLP(1, [1, 1], "tanh", "sigmoid", bias=False)
    model.set_parameters([0.8, 1.7])
    prediction = model(0.6)
    loss = nn.squared_error(prediction, 0)
    answer = 2 * prediction.data * 1.7 * 0.6  # with neither slope
    (cause,) = causes(ag.check_answers(loss, grads={"w_{1,1,1}": f"{answer:.5f}"}))
    assert "tanh′ is left out" in cause
    assert "σ′ is left out" in cause


def test_a_rounded_sheet_with_one_slip_has_the_rest_carried_on():
    network = Network(random.Random(5), places=2)
    values, grads = network.solve(lambda x: round(x, 4), "missed path")
    report = ag.check_answers(network.root(), written(values, ".4f"), grads=written(grads, ".4f"))
    assert report.slips == ["a path is missing"]
    assert {"∂J/∂z₁,₁", "∂J/∂w₁,₁,₁"} <= set(report.carried)


def test_few_random_numbers_get_a_confident_cause():
    assert sum("Likely cause" in str(random_answer(seed)) for seed in range(200)) < 200 / 50


@pytest.mark.parametrize("slip", SIGMOID_SLIPS)
@pytest.mark.parametrize("style", ["model", "arithmetic"])
def test_mistakes_with_the_sigmoid_are_named(slip, style):
    network = Network(random.Random(3), places=2)
    values, grads = (written(part, ".4f") for part in network.solve(slip=slip))
    for answers in {"values": values, "grads": grads}, {"grads": weights_only(grads)}:
        (kind,) = ag.check_answers(network.root(style), **answers).slips
        assert SIGMOID_SLIPS[slip] in kind


@pytest.mark.parametrize("style", ["model", "arithmetic"])
@pytest.mark.parametrize(
    ("first", "then"),
    [("b_{2,1}", "w_{2,1,1}"), ("w_{2,1,2}", "w_{2,1,1}"), ("b_{2,1}", "w_{1,1,1}")],
)
def test_a_wrong_gradient_shows_the_one_that_was_not_asked(first, then, style):
    """With one output, every gradient is a multiple of ∂J/∂z₂,₁, which the student has wrong."""
    network = Network(random.Random(3), (2, 2, 1), places=2)
    root, grads = network.root(style), network.solve()[1]
    answers = {first: f"{3.7 * grads[first]:.4f}", then: f"{3.7 * grads[then]:.4f}"}
    report = ag.check_answers(root, grads=answers)
    assert (report.carried, report.credit) == ([report.verdicts[1].name], 1)
    assert "Another wrong number" not in str(report)

    answers[then] = f"{5.1 * grads[then]:.4f}"
    assert ag.check_answers(root, grads=answers).carried == []
