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
        (lambda x: x**2, 0),
    ],
)
def test_awkward_scales_pass(f, x):
    assert ag.gradcheck(f, x).ok


@pytest.mark.parametrize(
    "slope", [lambda x: -3 * x**2, lambda x: x**2, lambda x: 0.0, lambda x: 3.001 * x**2]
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
