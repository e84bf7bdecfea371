import math
import random

import pytest

import autograd_lite as ag
from tests import graphs


@pytest.mark.parametrize("seed", range(20))
def test_right_rules_pass(seed):
    f, point = graphs.random_function(seed)
    assert ag.gradcheck(f, *point).ok


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: (1 + x) - 1, 1e-20),
        (lambda x: ag.exp(x) - 1, 1e-20),
        (ag.log, 1e-9),
        (ag.sqrt, 1e12),
        (ag.sin, 1e6),
        (ag.relu, -1e-6),
        (ag.exp, 300),
        (lambda x: x / (651075.9003341569 * x), 8.751369138109451e-06),
        (lambda x: x**2, 0),
    ],
)
def test_awkward_scales_pass(f, x):
    assert ag.gradcheck(f, x).ok


@pytest.mark.parametrize(
    "slope",
    [
        lambda x: -3 * x**2,
        lambda x: x**2,
        lambda x: 0.0,
        lambda x: 3.001 * x**2,
        lambda x: math.inf,
        lambda x: 1e30,
    ],
)
@pytest.mark.parametrize("x", [1e-3, 1.5, -2e4])
def test_planted_wrong_rules_fail(slope, x):
    report = ag.gradcheck(ag.primitive("cube", lambda x: x**3, lambda x, out: [slope(x)]), x)
    assert not report.ok
    assert "WRONG" in str(report)


def test_a_kink_is_not_a_wrong_rule():
    report = ag.gradcheck(ag.relu, 0)
    assert report.ok
    assert "kink with slopes 0 and 1" in str(report)


def scaled_slope(f, factor):
    """`f`, with a rule that is wrong by this factor."""
    wrong = ag.primitive("wrong", lambda y: y, lambda y, out: [factor])
    return lambda x: wrong(f(x))


MEASURABLE = {
    "narrow peak": (lambda m: ag.exp(-((m - 6563) ** 2)), 6563.4),
    "needle on a line": (lambda x: x + ag.exp(-(((x - 1e6) / 1e-3) ** 2)), 1e6 + 4e-4),
    "high frequency": (lambda x: ag.sin(1e8 * x), 0.3),
    "period of a power of 2": (lambda x: ag.sin(2 * math.pi * 1024 * x), 0),
    "faint ripple": (lambda x: x + 1e-7 * ag.sin(1e7 * x), 0),
    "huge offset": (lambda x: 1e8 + ag.sin(x), 1),
    "cancelled offset": (lambda x: ag.total([x * x, 1e7, -1e7]), 1),
    "beside a kink": (lambda x: abs(x - 1) + 3 * x, 1 + 1e-9),
    "beside a jump": (lambda x: ag.threshold(x - 1) + x, 1 - 1e-6),
    "beside a pole": (ag.tan, math.pi / 2 - 1e-8),
    "near the edge": (ag.asin, 1 - 1e-9),
    "on the edge": (lambda x: x + x**1.5, 0),
    "tiny": (ag.log, 1e-250),
    "steep walls": (lambda x: ag.sinh(339 * (x - 1.0046)), 1),
    "steep": (lambda x: ag.tanh(1e20 * x), 0),
    "hidden rounding": (ag.primitive("e", lambda x: math.exp(x) - 1, lambda x, out: [out + 1]), 0),
}


@pytest.mark.parametrize("name", MEASURABLE)
def test_awkward_functions_are_measured(name):
    f, x = MEASURABLE[name]
    report = ag.gradcheck(f, x)
    assert report.ok
    assert not report.undecided
    for factor in (0.0, -1.0, 1.01, 100.0):
        assert not ag.gradcheck(scaled_slope(f, factor), x).ok, factor


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: 1e17 + ag.sin(1e12 * x), 0.3),
        (lambda x: x + 1e-9 * ag.sin(1e20 * x), 0.3),
        (lambda x: (x + 1e20) - 1e20, 1),
        (ag.sin, 1e19),
        (lambda x: ag.floor(ag.cosh(x)), 430.6),
        (ag.sqrt, 0),
        (lambda x: 17 * x + 1e-14 * ag.asin(x), 1),
        (lambda x: ag.acosh(ag.exp(1e-5 * x)), 0),
        (lambda x: 1e17 + x, 1),
        (lambda x: x + x**1.02, 0),
        (lambda x: abs(x) + x**1.5, 0),
        (lambda x: ag.maximum(x, 1) + (1 - x) ** 2.5 + ag.relu(1 - x), 1),
        (ag.primitive("f", lambda x: round(x, 7) + x, lambda x, out: [2.0]), 0.3),
    ],
)
def test_what_differences_cannot_measure_is_not_called_wrong(f, x):
    report = ag.gradcheck(f, x)
    assert report.ok
    assert "0 of 1 derivatives agree, 1 undecided" in str(report)


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: x * x.data, 2),
        (lambda x: x - x.detach(), 2),
        (lambda x: ag.relu(x) - ag.relu(-x), 0),
        (scaled_slope(lambda x: ag.maximum(x, 0), 3.0), 0),
        (ag.primitive("step", lambda x: float(x > 0), lambda x, out: [1.0]), 0.5),
    ],
)
def test_cut_gradients_and_wrong_slopes_at_one_point_fail(f, x):
    assert "WRONG" in str(ag.gradcheck(f, x))


@pytest.mark.parametrize("f", [ag.floor, lambda x: round(x, 3), lambda x: x * 0 + int(x)])
def test_fine_stairs_are_flat(f):
    assert [check.verdict for check in ag.gradcheck(f, 1148707.2552).checks] == ["ok"]


def test_a_random_function_is_refused():
    rng = random.Random(0)
    with pytest.raises(ValueError, match="same result each time"):
        ag.gradcheck(lambda x: x * rng.random(), 1)


def test_the_report_names_the_entry_that_is_wrong():
    f = scaled_slope(ag.sin, 2.0)
    report = ag.gradcheck(lambda p, v: [p["a"] * v[0], f(v[1])], {"a": 2}, [1, 0])
    assert [check.name for check in report.checks if not check.ok] == ["∂f[1]/∂arg1[1]"]
