"""The marking rule."""

import math
import random

import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.homework.measure import mistaken_sheet, random_network, right_sheet
from tests.homework.paper import Network, Pencil, written


def one_neuron():
    return (0.5 * ((V(-0.7, "w") * V(2, "x")).sigmoid() - 1) ** 2).named("J")


def test_a_range_worked_by_hand():
    # z = 0.3 · 0.5 is 0.1499 to 0.1501. Times 0.4 that is 0.05996 to 0.06004, and then ± 0.0001.
    root = ((V(0.3, "w") * V(0.5, "x")).named("z") * 0.4).named("y")
    for answer, ok in ("0.05986", True), ("0.06014", True), ("0.05985", False), ("0.06015", False):
        report = ag.check_answers(root, {"y": answer}, digits=4)
        assert report.ok is ok
        assert ("Answers from 0.05986 to 0.06014 count as right." in str(report)) is not ok


def test_the_last_digit_is_the_coarser_of_the_place_and_the_significant_digit():
    for x, low, high in (0.02, 0.0599, 0.0601), (2, 5.999, 6.001), (200, 599.9, 600.1):
        (verdict,) = ag.check_answers((V(x) * 3).named("y"), {"y": ""}, digits=4).verdicts
        assert (verdict.low, verdict.high) == (low, high)


@pytest.mark.parametrize(
    ("answer", "digits", "ok"),
    [
        ("-0.256", None, True),
        ("-0.254", None, True),
        ("-0.2546", None, True),
        ("-0.272", None, False),
        ("-0.2560", None, False),
        ("-0.2560", 3, True),
        ("-0.256", 4, False),
    ],
)
def test_the_digits_are_those_shown_unless_they_are_given(answer, digits, ok):
    assert ag.check_answers(one_neuron(), grads={"w": answer}, digits=digits).ok is ok


@pytest.mark.parametrize("digits", [None, 2, 3, 4])
@pytest.mark.parametrize("zero", ["0", "0.000", "-0.0000", 0.0])
def test_zero_is_never_right_for_a_number_that_is_not_zero(zero, digits):
    for x in 0.0016, -0.00002:
        assert not ag.check_answers(V(1, "w") * x, grads={"w": zero}, digits=digits).ok


@pytest.mark.parametrize("answer", ["-0.256", "-0.25"])
def test_too_few_digits_are_named(answer):
    report = ag.check_answers(one_neuron(), grads={"w": answer}, digits=4)
    assert report.slips == ["too few digits are kept"]


def test_a_small_gradient_keeps_its_sign():
    root = V(7.731, "z").sigmoid()  # σ′ = 0.00044
    assert ag.check_answers(root, grads={"z": "0.0004"}, digits=3).ok
    assert "but not 0" in str(ag.check_answers(root, grads={"z": "-0.0004"}, digits=3))


def test_a_gate_stays_as_it_is_in_the_exact_pass():
    for bias in -1, -1.001:
        root = ((V(1, "w") + bias).relu() * 5).named("J")
        verdicts = [ag.check_answers(root, grads={"w": x}, digits=3).ok for x in (0, 2.5, 5)]
        assert verdicts == [True, False, False]


def test_a_longer_last_product_does_not_tighten_the_rest():
    a = (V(-0.7, "w") * V(2, "x")).sigmoid().named("a")
    root = (0.5 * (a - 1) ** 2).named("J")
    assert ag.check_answers(root, {"a": "0.198"}, grads={"a": "-0.802", "w": "-0.25504"}).ok


def test_a_long_wrong_answer_does_not_tighten_a_right_one():
    report = ag.check_answers(one_neuron(), grads={"w": "-0.256", "x": "1.23456"})
    assert {verdict.name: verdict.ok for verdict in report.verdicts}["∂J/∂w"]


def test_three_significant_digits_survive_a_cancellation():
    # e^−3.07 = 0.0464, a = 1/1.05 = 0.952 and a(1 − a) = 0.0457, where the truth is 0.0424.
    a = V(3.07, "z").sigmoid().named("a")
    assert ag.check_answers(a, {"a": "0.952"}, grads={"z": "0.0457"}).ok
    assert not ag.check_answers(a, grads={"z": "0.0457"}, digits=4).ok
    root = (V(0.1, "x") * V(0.02345) - V(0.1, "y") * V(0.02234)).named("J")
    assert ag.check_answers(root, {"J": "0.00012"}).ok  # 0.00235 − 0.00223, for 0.000111


@pytest.mark.parametrize("sigmoid", [ag.sigmoid, lambda z: 1 / (1 + (-z).exp())])
def test_a_local_derivative_follows_from_the_students_own_activation(sigmoid):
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


@pytest.mark.parametrize("loss", [nn.cross_entropy, lambda zs, i: -nn.softmax(zs)[i].log()])
@pytest.mark.parametrize("pencil", [Pencil(4), Pencil(4, significant=True, truncate=True)])
def test_softmax_worked_from_its_powers(loss, pencil):
    rng = random.Random(0)
    for _ in range(20):
        zs = [V(rng.randint(-15, 25) / 10) for _ in range(3)]
        powers = [pencil(math.exp(z.data)) for z in zs]
        ps = [pencil(power / pencil(sum(powers))) for power in powers]
        root, grads = loss(zs, 2), dict(zip(zs, [*ps[:2], ps[2] - 1], strict=True))
        assert ag.check_answers(root, {root: pencil(-math.log(ps[2]))}, grads=grads, digits=4).ok
        assert not ag.check_answers(root, grads={zs[0]: ps[0] + 0.02}, digits=4).ok


def test_tanh_from_rounded_powers():
    a = V(0.52, "z").tanh()  # (1.682 − 0.595) / (1.682 + 0.595) = 0.4774, and the truth is 0.4777
    assert ag.check_answers(a, {a: "0.477"}).ok


def test_an_infinite_gradient():
    root = V(0, "x").sqrt()
    assert [ag.check_answers(root, grads={"x": x}).ok for x in ("∞", "1e9")] == [True, False]


@pytest.mark.parametrize("significant", [False, True])
@pytest.mark.parametrize("truncate", [False, True])
def test_99_in_100_right_sheets_pass(significant, truncate):
    pencil = Pencil(4, significant, truncate)
    reports = (right_sheet(seed, pencil, digits=[4, None][seed % 2]) for seed in range(100))
    assert sum(not report.ok for report in reports) <= 1


def test_a_whole_unit_of_error_in_each_step_passes():
    rng = random.Random(0)

    def off(x):
        return x and x + rng.choice([-1e-4, 1e-4]) * (abs(x) > 1e-4)

    for _ in range(40):
        network, _ = random_network(rng, ["sigmoid", "tanh"])
        values, grads = network.solve(off)
        assert ag.check_answers(network.root(), values, grads=grads, digits=4).ok


def test_a_known_mistake_passes_only_if_it_hardly_moves_the_answers():
    results = [mistaken_sheet(seed, 4) for seed in range(60)]
    assert all(shift < 0.05 for result, shift in results if result == "passes")
    assert sum(result == "named" for result, _ in results) > 45


def test_a_weight_left_out_of_the_chain_is_wrong_unless_it_is_about_1():
    for seed in range(60):
        network = Network(random.Random(seed), (1, 1, 1))
        gradient = network.solve(Pencil(4), "no weights")[1]["w_{1,1,1}"]
        report = ag.check_answers(network.root(), grads=written({"w_{1,1,1}": gradient}, ".4f"))
        if abs(report.verdicts[0].right) > 0.003:
            assert report.ok is (network.w[1] == [[1.0]]), seed
