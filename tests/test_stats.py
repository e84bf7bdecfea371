"""`ag.stats` against SciPy, on floats, on values and compiled."""

import numpy as np
import pytest
import scipy.stats

import autograd_lite as ag

TAILS = "logpdf pdf cdf sf logcdf logsf"
REAL = np.array([-np.inf, -40, -1, 0, 1e-9, 0.3, 0.5, 1, 2, 2.5, 7, 45, np.nan])
# The name, its functions, parameters to differentiate at, and more at the edges of their ranges
FAMILIES = [
    ("norm", TAILS, [0.2, 1.7], [[]]),
    ("lognorm", TAILS, [0.8, -0.1, 1.7], [[2]]),
    ("expon", TAILS, [-0.1, 1.7], [[]]),
    ("t", "logpdf pdf", [3.5, 0.2, 1.7], [[1], [1e9]]),
    ("gamma", "logpdf pdf", [2.5, -0.1, 1.7], [[1], [0.5], [2]]),
    ("beta", "logpdf pdf", [2.5, 0.7, -0.1, 2.3], [[1, 1], [0.5, 2], [3, 0.5]]),
    ("poisson", "logpmf pmf", [2.5], [[0], [3, 1]]),
    ("binom", "logpmf pmf", [7, 0.3], [[7, 0], [2, 1], [0, 0.5], [5, 0.4, 2]]),
]
families = pytest.mark.parametrize(
    ("name", "functions", "usual", "edges"), FAMILIES, ids=[x[0] for x in FAMILIES]
)
pytestmark = pytest.mark.filterwarnings(
    "ignore:.* encountered in", "error:This function runs in Python"
)


def close_to(expected):
    return pytest.approx(expected, rel=1e-10, abs=1e-15, nan_ok=True)


@families
def test_values_are_scipys(name, functions, usual, edges):
    ours, theirs = getattr(ag.stats, name), getattr(scipy.stats, name)
    for function in functions.split():
        f = getattr(ours, function)
        for parameters in usual, *edges:
            expected = close_to(getattr(theirs, function)(REAL, *parameters))
            assert [f(x, *parameters) for x in REAL.tolist()] == expected
            assert f(list(REAL), *parameters) == expected
            assert f(np.tile(REAL, (9, 1)), *parameters)[8] == expected
            assert getattr(ours(*parameters), function)(REAL) == expected
            assert ag.vjp(f, REAL, *parameters)[0] == expected


@families
@pytest.mark.parametrize("size", [3, 300])
def test_derivatives_are_right_eagerly_and_compiled(name, functions, usual, edges, size):
    x, fixed = np.resize([1, 2, 0], size), usual[:1] * (name == "binom")

    def total(library, p):
        parts = (getattr(getattr(library, name), f)(x, *fixed, *p) for f in functions.split())
        return sum(np.sum(part) for part in parts)

    point = np.array(usual[len(fixed) :])
    steps = 1e-6 * np.eye(len(point))
    slopes = [(total(scipy.stats, point + h) - total(scipy.stats, point - h)) / 2e-6 for h in steps]
    f = ag.value_and_grad(lambda p: total(ag.stats, p))
    for value, gradient in f(point), ag.jit(f)(point):
        assert value == close_to(total(scipy.stats, point))
        assert gradient == pytest.approx(slopes, rel=1e-6)


COV = np.array([[2, 0.3, 0], [0.3, 1, -0.4], [0, -0.4, 1.5]])
POINTS = np.cos(np.arange(12.0)).reshape(4, 3)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("dirichlet", ([0.2, 0.5, 0.3], [0.5, 2, 3])),
        ("dirichlet", ([[0.2, 0.1], [0.5, 0.7]], [1.5, 2, 3])),
        ("multivariate_normal", (POINTS, [1, 0, 2], COV)),
        ("multivariate_normal", (POINTS[0], [1, 0, 2], [1, 2, 3])),
        ("multivariate_normal", (POINTS[:1], [1, 0, 2], 2)),
        ("multivariate_normal", (POINTS[0], 0.5, 2)),
        ("multivariate_normal", (0.3,)),
    ],
)
def test_distributions_of_vectors(name, arguments):
    for function in "logpdf", "pdf":
        f = getattr(getattr(ag.stats, name), function)
        expected = getattr(getattr(scipy.stats, name), function)(*arguments)
        for found in f(*arguments), ag.vjp(f, *arguments)[0], ag.jit(f)(*arguments):
            assert np.shape(found) == np.shape(expected)
            assert found == close_to(expected)


def test_a_covariance_has_the_textbooks_gradient():
    x, inverse = POINTS[0], np.linalg.inv(COV)
    f = ag.grad(lambda c: ag.stats.multivariate_normal.logpdf(x, cov=(c + c.T) / 2))
    for found in f(COV), ag.jit(f)(COV):
        assert found == pytest.approx((np.outer(inverse @ x, inverse @ x) - inverse) / 2)


@pytest.mark.parametrize("run", [lambda f: f, ag.jit], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    ("f", "words"),
    [
        (lambda p: ag.stats.norm.cdf(1, scale=p), "scale to be above 0"),
        (lambda p: ag.stats.gamma.logpdf(1, a=p * np.ones(300)).sum(), "a to be above 0"),
        (lambda p: ag.stats.binom.pmf(1, 3, p), "p to be from 0 to 1"),
        (lambda p: ag.stats.dirichlet.pdf([p, 0.5], [1, 2]), "adds up to 1"),
    ],
)
def test_a_parameter_outside_its_range_raises(run, f, words):
    derivative = run(ag.grad(f))
    derivative(0.5)
    with pytest.raises(ValueError, match=words):
        derivative(-0.5)
    assert np.isnan(run(ag.value_and_grad(f, on_error="nan"))(-0.5)).all()


def test_a_function_that_is_lacking_is_named():
    with pytest.raises(AttributeError, match="has logpdf, pdf, but no cdf"):
        ag.stats.gamma.cdf(1, 2)
