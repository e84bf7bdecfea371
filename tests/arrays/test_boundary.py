"""Where values cannot go, the error names what to write, and that works."""

import statistics

import numpy as np
import pandas as pd
import pytest
import scipy.integrate
import scipy.linalg
import scipy.optimize
import scipy.special
import scipy.stats

import autograd_lite as ag
from autograd_lite import Value as V


def assigned(v, out):
    out[0] = v[0] * v[1]
    return out


def added(v, out):
    out += v
    return out


NAMES = {"np": np, "pd": pd, "ag": ag}
NAMES |= {x.__name__: x for x in (scipy, statistics, assigned, added)}
# What is refused, what its error says, and the same job written so
CASES = [
    ("assigned(v, np.zeros(2))", "zeros_like", "assigned(v, np.zeros_like(v))"),
    ("added(v, np.zeros(2))", "ag.array(a)", "added(v, ag.array(np.zeros(2)))"),
    ("np.asarray(v, dtype=float)", "ag.array(v)", "ag.array(v)"),
    ("pd.Series([*v]).mean()", ".to_numpy()", "ag.array(pd.Series([*v]).to_numpy()).mean()"),
    ("np.mean(pd.Series([*v]))", ".to_numpy()", "v.mean()"),
    ("pd.DataFrame([v]).std(axis=1, ddof=0)", ".to_numpy()", "v.std()"),
    ("np.log(np.array([v[0], 2.0]))", "ag.array([a, b])", "np.log(ag.array([v[0], 2.0]))"),
    ("np.logaddexp(0, [v[0], v[1]])", "ag.array([a, b])", "np.logaddexp(0, v)"),
    ("np.isnan(np.asarray(v))", "ag.array(x)", "np.isnan(v) * 1.0"),
    ("np.degrees(np.asarray(v))", "ag.array(x)", "np.degrees(v)"),
    ("np.linalg.det([[v[0], 1], [1, v[1]]])", "ag.array([a, b])", "v[0] * v[1] - 1"),
    ("scipy.special.gammaln(np.asarray(v))", "ag.array(x)", "scipy.special.gammaln(v)"),
    (
        "scipy.linalg.solve(np.diag(v), v**2)",
        "np.linalg.solve",
        "np.linalg.solve(np.diag(v), v**2)",
    ),
    ("scipy.linalg.cholesky(np.diag(v))", "np.linalg.cholesky", "np.linalg.cholesky(np.diag(v))"),
    ("scipy.linalg.solve_triangular(np.diag(v), v)", "np.linalg.solve", "v / v"),
    ("scipy.linalg.det(np.diag(v))", "np.linalg.solve", "np.linalg.det(np.diag(v))"),
    ("scipy.stats.norm.logcdf(v)", "ag.stats", "ag.stats.norm.logcdf(v)"),
    ("scipy.stats.norm.cdf(1, v[0], v[1])", "ndtr", "scipy.special.ndtr((1 - v[0]) / v[1])"),
    ("scipy.special.logsumexp(v)", "ag.logsumexp(v)", "ag.logsumexp(v)"),
    ("scipy.integrate.quad(lambda t: t * v[0], 0, 1)[0]", "ag.primitive", "v[0] / 2"),
    ("scipy.integrate.odeint(lambda y, t: v[0], 0, [0, 1])[1]", "ag.primitive", "v[0]"),
    ("scipy.optimize.brentq(lambda x: x - v[0], 0, 5)", "ag.primitive", "v[0]"),
    ("statistics.variance(v)", ".var(ddof=1)", "v.var(ddof=1)"),
    ("np.insert(np.ones(2), 0, v[0])", "ag.array", "np.insert(ag.array([1, 1]), 0, v[0])"),
]


@pytest.mark.parametrize(("refused", "words", "cure"), CASES, ids=[case[0] for case in CASES])
@pytest.mark.filterwarnings("ignore:Calling .* dtype=object:DeprecationWarning")
def test_errors_name_a_way_out_that_keeps_the_gradient(refused, words, cure):
    f, cured = (eval(f"lambda v: {code}", NAMES) for code in (refused, cure))
    point = np.array([2.0, 3.0])
    with pytest.raises(TypeError) as error:
        ag.jacobian(f)(point)
    assert words in str(error.value)
    assert ".data" not in str(error.value)
    assert ag.vjp(cured, point)[0] == pytest.approx(np.squeeze(np.array(f(point), float)))
    assert ag.gradcheck(cured, point).ok


def test_the_way_out_is_named_outside_a_transform_too():
    v = ag.array([V(1), V(2)])
    with pytest.raises((TypeError, NotImplementedError), match="to_numpy") as error:
        pd.Series([*v]).mean()
    assert ".data" not in str(error.value)
    with pytest.raises(TypeError, match=r"ag\.logsumexp"):
        scipy.special.logsumexp(v)


def test_other_errors_pass_as_they_are():
    with pytest.raises(ValueError, match="square"):
        ag.grad(lambda x: x * scipy.linalg.det(np.ones((2, 3))))(1.0)
    with pytest.raises(ValueError, match=r"^log\(-1.0\) is undefined"):
        ag.grad(lambda v: np.log(pd.Series(v)).sum())(np.array([-1.0]))
    with pytest.raises(ValueError, match=r"^operands could not be broadcast"):
        ag.grad(lambda v: (v + np.ones(3)).sum())(np.ones(2))
    with pytest.raises(AttributeError):
        ag.grad(lambda x: x.typo)(1.0)


def test_a_series_keeps_its_labels():
    a, b = pd.Series([1.0, 10.0], ["p", "q"]), pd.Series([100.0, 0.0], ["q", "p"])
    for f in (lambda v: v * a, lambda v: np.maximum(v, a), lambda v: ag.maximum(v[0], a)):
        assert ag.gradcheck(lambda v, f=f: (f(v) * b).sum(), np.array([2.0, 3.0])).ok
        assert (f(ag.array([V(2), V(3)])) * b).sum() == (f(np.array([2.0, 3.0])) * b).sum()


@pytest.mark.parametrize(
    ("nest", "error", "words"),
    [
        ([[V(1), 2], [3]], ValueError, "same length"),
        (["1", 2], TypeError, "not text"),
        ([V(1), "2"], TypeError, "not str"),
        ([1j], TypeError, "complex"),
        ([V(1), None], TypeError, "NoneType"),
        (np.ma.array([1, 2], mask=[0, 1]), ValueError, "masked"),
    ],
)
def test_array_refuses_what_is_no_array_of_numbers(nest, error, words):
    with pytest.raises(error, match=words):
        ag.array(nest)


def test_a_lazy_branch_needs_a_single_condition():
    v = ag.array([V(1), V(-1)])
    with pytest.raises(TypeError, match="Make the input safe"):
        ag.where(v > 0, lambda: np.log(v), 0)
    with pytest.raises(ValueError, match=r"np\.where\(v > 0, np\.log\(v\), 0\)"):
        np.where(v > 0, ag.log(v), 0)
