import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.homework.measure import rounded_sheet, three_per_cent_off


def one_neuron():
    return (0.5 * ((V(-0.7, "w") * V(2, "x")).sigmoid() - 1) ** 2).named("J")


@pytest.mark.parametrize(
    ("answer", "ok"),
    [("-0.256", True), ("-0.255", True), ("-0.2546", True), ("-0.262", False), ("-0.2560", False)],
)
def test_one_neuron_rounded_to_three_places(answer, ok):
    assert ag.check_answers(one_neuron(), grads={"w": answer}).ok is ok


@pytest.mark.parametrize(
    ("answer", "ok"), [("0.0004", True), ("0.000", True), ("0.0006", False), ("0", False)]
)
def test_a_small_gradient_with_few_digits(answer, ok):
    assert ag.check_answers(V(7.731, "z").sigmoid(), grads={"z": answer}).ok is ok


def test_a_longer_last_product_does_not_tighten_the_rest():
    a = (V(-0.7, "w") * V(2, "x")).sigmoid().named("a")
    root = (0.5 * (a - 1) ** 2).named("J")
    assert ag.check_answers(root, {"a": "0.198"}, grads={"a": "-0.802", "w": "-0.25504"}).ok


def test_a_long_wrong_answer_does_not_tighten_a_right_one():
    report = ag.check_answers(one_neuron(), grads={"w": "-0.256", "x": "1.23456"})
    assert {verdict.name: verdict.ok for verdict in report.verdicts}["∂J/∂w"]


def test_three_significant_digits_survive_a_cancellation():
    # e^−3.07 = 0.0464, a = 1/1.05 = 0.952 and a(1 − a) = 0.0457, where the truth is 0.0424.
    a = V(3.07, "z").sigmoid()
    assert ag.check_answers(a, grads={"z": "0.0457"}).ok
    assert not ag.check_answers(a, grads={"z": "0.0445"}).ok
    assert sum(not rounded_sheet(seed, 3, significant=True) for seed in range(150)) <= 2


@pytest.mark.parametrize("sigmoid", [ag.sigmoid, lambda z: 1 / (1 + (-z).exp())])
def test_a_slope_follows_from_the_students_own_activation(sigmoid):
    a = sigmoid(V(0.5, "z")).named("a")
    report = ag.check_answers((3 * a).named("J"), {"a": "0.900"}, grads={"z": "0.270"})
    assert report.carried == ["∂J/∂z"]  # 3 · 0.9 · (1 − 0.9)


def test_the_opposite_to_three_digits_is_a_sign_slip_among_many_rivals():
    for seed in range(10):
        model = nn.MLP(2, [3, 3], "tanh", seed=seed)
        loss, w = nn.cross_entropy(model([1, -2]), 0), model.parameters()[0]
        loss.backward()
        (verdict,) = ag.check_answers(loss, grads={w: f"{-w.grad:#.3g}"}).verdicts
        assert verdict.causes == ["the sign is wrong"]


def test_rounding_onto_a_kink_is_no_slip():
    root = (V(0.0003, "x").sin().relu() * 5).named("J")
    assert ag.check_answers(root, grads={"x": "0.000"}).ok


def test_softmax_worked_as_p_minus_y():
    loss = nn.cross_entropy([V(2, "z1"), V(1, "z2"), V(0.1, "z3")], 0)
    assert ag.check_answers(loss, grads={"z1": "-0.341", "z2": "0.242", "z3": "0.099"}).ok
    assert not ag.check_answers(loss, grads={"z2": "0.249"}).ok


@pytest.mark.parametrize("loss", [nn.cross_entropy, lambda zs, i: -nn.softmax(zs)[i].log()])
def test_a_loss_from_a_rounded_probability(loss):
    # e^z = 20.086, 2.718 and 0.135, so p = 0.006 and −ln p = 5.116, where the truth is 5.133.
    root = loss([V(3), V(1), V(-2)], 2)
    assert ag.check_answers(root, {root: "5.116"}).ok
    assert not ag.check_answers(root, {root: "5.287"}).ok


def test_tanh_from_rounded_powers():
    a = V(0.52, "z").tanh()  # (1.682 − 0.595) / (1.682 + 0.595) = 0.4774, and the truth is 0.4777
    assert ag.check_answers(a, {a: "0.477"}).ok


def test_far_off_it_is_not_enough_to_lie_between_two_ways_of_rounding():
    # p = 0.0121 rounds to 0.012, and −1/p · p(1 − p) to −1. The truth is −0.988.
    loss = nn.binary_cross_entropy(V(-4.4, "z").sigmoid(), 1)
    verdicts = [ag.check_answers(loss, grads={"z": x}).ok for x in ("-1.000", "-0.958", "-1.018")]
    assert verdicts == [True, False, False]


def test_significant_digits_that_cancel():
    root = (V(0.1, "x") * V(0.02345) - V(0.1, "y") * V(0.02234)).named("J")
    assert ag.check_answers(root, {"J": "0.00012"}).ok  # 0.00235 − 0.00223, for 0.000111


@pytest.mark.parametrize("places", [3, 4])
def test_99_in_100_rounded_sheets_pass(places):
    assert sum(not rounded_sheet(seed, places).ok for seed in range(200)) <= 1


@pytest.mark.parametrize("places", [3, 4])
def test_3_per_cent_off_fails_where_the_digits_show_it(places):
    reports = [*three_per_cent_off(range(100), places)]
    assert len(reports) > 15
    assert not any(reports)
