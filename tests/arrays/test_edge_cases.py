"""Domains, kinks, infinities and limits. Each holds eagerly and compiled."""

import math

import numpy as np
import pytest
import scipy.special

import autograd_lite as ag
from autograd_lite import Value as V

both_ways = pytest.mark.parametrize("run", [lambda f: f, ag.jit], ids=["eager", "compiled"])
pytestmark = pytest.mark.filterwarnings(
    "ignore:.* encountered in", "error:This function runs in Python"
)


@both_ways
@pytest.mark.parametrize(
    ("f", "x", "value", "slope"),
    [
        (lambda x: np.where(x > 0, np.log(x), 0), -1.0, 0, 0),
        (lambda x: np.where(x >= 0, x, np.sqrt(-x)), 1.0, 1, 1),
        (lambda x: np.where(x != 0, np.divide(np.sin(x), x), 1), 0.0, 1, 0),
        (lambda x: np.where(x > 20, x, np.log1p(np.exp(x))), 800.0, 800, 1),
        (lambda x: np.select([x < 0], [-x], np.power(x, 1.5)), -2.0, 2, -1),
        (lambda x: np.where(x > 0, scipy.special.gammaln(x), x), -2.0, -2, 1),
        (lambda p: np.logaddexp.reduce(np.log(p * np.array([1, 0]))), 0.5, math.log(0.5), 2),
        (lambda x: np.nansum(np.sqrt(x * np.array([1, -1]))), 4.0, 2, 0.25),
        (lambda x: np.fmax(np.arcsin(x), x), 2.0, 2, 1),
        (lambda x: x if np.isnan(np.log(x)) else 0.0, -1.0, -1, 1),
        (lambda x: np.minimum(3 / (x * np.array([1, 0])), 9).sum(), 1.0, 12, -3),
        (np.log, 0.0, -math.inf, math.inf),
        (np.exp, 1000.0, math.inf, math.inf),
    ],
)
def test_a_nan_that_reaches_no_result_is_no_error(run, f, x, value, slope):
    for on_error in "raise", "nan":
        assert run(ag.value_and_grad(f, on_error=on_error))(x) == pytest.approx((value, slope))


@both_ways
def test_an_unchosen_side_counts_in_no_pass(run):
    def f(v):
        return np.where(v > 0, v * np.log(v), v**3).sum()

    point = np.array([-1.0, 0.0, 2.0])
    assert run(ag.hessian(f))(point) == pytest.approx(np.diag([-6, 0, 0.5]))
    assert run(lambda v: ag.jvp(f, (v,), (np.ones(3),))[1])(point) == pytest.approx(4 + math.log(2))


@both_ways
@pytest.mark.parametrize(
    ("f", "error", "words"),
    [
        (lambda v: np.log(v).sum(), ValueError, r"log\(-1.0\) is undefined"),
        (lambda v: (0 * np.sqrt(v)).sum(), ValueError, r"sqrt\(-1.0\)"),
        (lambda v: ((v + 1) / (v + 1)).sum(), ZeroDivisionError, r"div\(0.0, 0.0\)"),
        (lambda v: v[1] if np.log(v[0]) > 0 else v[0], ValueError, r"log\(-1.0\)"),
        (lambda v: max(v[1], np.sqrt(v[0])), ValueError, r"sqrt\(-1.0\)"),
        (lambda v: np.where(v > 0, ag.log(v), 0).sum(), ValueError, r"log\(-1.0\)"),
        (lambda v: np.where(v[0] < 0, v[0], 1 / (v[0] + 1)), ZeroDivisionError, "div"),
    ],
)
def test_a_nan_raises_at_a_result_or_a_branch(run, f, error, words):
    point, derivative = np.array([-1.0, 2.0]), run(ag.value_and_grad(f))
    derivative(np.array([3.0, 2.0]))  # so that compiled code meets the fault
    with pytest.raises(error, match=words):
        derivative(point)
    value, gradient = run(ag.value_and_grad(f, on_error="nan"))(point)
    assert np.isnan([value, *gradient]).all()


def test_a_deferred_error_is_raised_outside_grad_too():
    y = np.log(V(-1))
    assert np.isnan([y.data, y.edges[0].local]).all()
    for use in y.backward, y.__bool__, lambda: ag.jit(lambda v: np.log(v).sum())(-np.ones(2)):
        with pytest.raises(ValueError, match=r"log\(-1.0\)"):
            use()
    assert "ln" in ag.draw(np.where(y.inputs[0] > 0, y, V(0))).dot


@both_ways
def test_a_nan_from_the_data_is_no_error(run):
    f = run(lambda v: ag.vjp(lambda v: np.where(v < 0, 0, np.log(v)), v)[0])
    assert f(np.array([-1, np.nan, 1])) == pytest.approx([0, np.nan, 0], nan_ok=True)


@both_ways
@pytest.mark.parametrize(
    "f",
    [
        lambda w: np.linalg.norm(w) ** 2,
        lambda w: np.linalg.norm(w, 3) ** 2,
        lambda w: np.linalg.norm(w, np.inf) ** 2,
        lambda w: (abs(w) ** 2).sum(),
        lambda w: np.hypot(*w) ** 2,
        lambda w: w.std() ** 2,
    ],
)
def test_a_kink_has_a_first_derivative_of_zero_and_no_second(run, f):
    assert list(run(ag.grad(f))(np.zeros(2))) == [0, 0]
    second = run(ag.hessian(f))
    assert np.isfinite(second(np.array([1.0, 3.0]))).all()
    with pytest.raises(ag.UndefinedGradient):
        second(np.zeros(2))


@both_ways
def test_other_kinks_keep_their_second_derivatives(run):
    def f(x):
        huber = np.where(abs(x) < 1, x * x / 2, abs(x) - 0.5)
        return huber + ag.relu(x) ** 2 + ag.maximum(x, 0) + ag.softplus(x) + ag.atan2(x, 1)

    assert run(ag.hessian(f))(0.0) == 1.25


@both_ways
@pytest.mark.parametrize("std", [np.std, np.nanstd, lambda v: v.reshape(1, 4).std(axis=1)[0]])
def test_a_constant_vector_can_be_standardised(run, std):
    found = run(ag.jacobian(lambda v: (v - v.mean()) / (std(v) + 1e-5)))(np.full(4, 2.0))
    assert found == pytest.approx((np.eye(4) - 0.25) / 1e-5)


@both_ways
@pytest.mark.parametrize(
    ("code", "point"),
    [
        ("np.interp(v, [0, 1, 2, 3], [2, 1, 0, np.inf])", [2, 2.5, 3, 4, 0.5, np.nan]),
        ("np.interp([0, 0.5, 1, 1.5, 2.5], [0, 1, 2, 3], v)", [-np.inf, 1, np.inf, np.inf]),
        ("np.interp(v, [0, 1, 1, 2], [0, 1, 5, 6]) + np.interp(v, [1], [3])", [0.5, 1, 1.5]),
        ("np.median(v)", [-np.inf, 1]),
        ("np.median(v) + np.quantile(v, 0.4)", [1, 2, np.inf, np.inf]),
        ("np.searchsorted([1, 2, 3], v)", [np.nan, 2, np.inf]),
        ("v.searchsorted([np.nan, 2], side='right')", [1, 2, np.nan]),
        ("np.digitize(v, [0, 1]) + 3 * np.digitize(v, [2, 1, 0], True)", [1, np.nan, -2, 3]),
        ("np.histogram(v, [0, 1, 2])[0]", [1, np.nan, -2, 3]),
        ("np.lexsort(v[None])", [1, np.nan, -2, 3]),
        ("np.convolve(v, [1, np.inf])", [1, -2, 3]),
        ("np.interp(v, [-np.inf, 0, np.inf], [1, 2, 3])", [-1, 1]),
        ("np.hypot.reduce(v) + np.hypot.reduce(v[None], axis=0)", [-3]),
        ("np.nanmedian(v.reshape(2, 3), axis=1)", [1, np.nan, 2, 6, 4, 5]),
        ("np.cross(v, v[::-1])", [1, 2, 4]),
        ("v.std(ddof=1) + np.std(v, correction=1)", np.cos(np.arange(257))),
        ("np.where([-1, 0], v, 5)", [1, 2]),
    ],
)
def test_numpy_decides_the_corners(run, code, point):
    f, point = eval(f"lambda v: {code}"), np.array(point, float)
    found = run(lambda v: ag.vjp(lambda v: 1.0 * f(v), v)[0])(point)
    assert found == pytest.approx(f(point), nan_ok=True)


def test_a_list_of_plain_numbers_gives_floats_outside_a_transform():
    def f(p):
        buffer = ag.array([0.0, 0.0])
        buffer[0] = p[0]
        return scipy.special.erf(buffer + ag.array([p[1], 1]))

    assert f(np.array([1.0, 2.0])).dtype == float
    assert ag.gradcheck(f, np.array([0.1, 0.2])).ok
    buffer = ag.array(np.zeros(100))
    buffer = np.exp(buffer)
    buffer[0] = x = V(2)
    (buffer**2).sum().backward()
    assert x.grad == 4


def test_an_array_of_plain_data_stays_a_loop():
    data = np.linspace(1, 2, 5000)
    f = ag.jit(ag.grad(lambda w: np.log(ag.array(data) * w).sum()))
    assert f(2.0) == pytest.approx(2500)
    assert str(f.programs()[0]).count("\n") < 100


@pytest.mark.parametrize(
    "f",
    [
        lambda v: abs(v[:, None] - v),
        lambda v: np.subtract.outer(v, v),
        lambda v: np.outer(v, v),
        lambda v: np.einsum("i,j", v, v),
        lambda v: np.kron(v, v),
        lambda v: np.where(np.ones((3000, 1)), v, 0),
        lambda v: v[:, None] @ v[None],
        lambda v: np.linalg.inv(np.broadcast_to(v[:600], (600, 600), subok=True)),
    ],
)
def test_too_much_work_is_refused_from_its_shape(f):
    with pytest.raises(ValueError, match=r"limit .* ag\.jit"):
        ag.grad(lambda v: f(v).sum())(np.ones(3000))


@pytest.mark.parametrize("name", sorted(set(ag.__all__) & set(ag.PUBLIC) - {"clip"}))
def test_a_long_array_of_floats_gives_what_its_items_give(name):
    f = getattr(ag, name)
    inputs = [np.linspace(0.05, 0.95, 99) + (name == "acosh"), np.linspace(3, 1, 99)][: f.arity]
    found = f(*inputs)
    assert found.dtype == float
    assert found == pytest.approx(list(map(f, *(x.tolist() for x in inputs))), rel=1e-13)


def test_a_long_array_of_floats_raises_at_once_and_names_the_item():
    x = np.ones((10, 10))
    x[0, 0], x[7, 3] = np.nan, -2
    for f in ag.log, ag.digamma, lambda x: ag.xlogy(2, x):
        with pytest.raises((ValueError, ZeroDivisionError), match=r"Item \[7, 3\]: .*-2\.0"):
            f(x)
    v = np.cos(np.arange(500))
    assert (ag.total(v), ag.dot(v, v, 2)) == (ag.total(list(v)), ag.dot(list(v), list(v), 2))
    assert ag.where(v > 0, v, 0) == pytest.approx(ag.relu(v))


@both_ways
@pytest.mark.parametrize("rows", [2, 120])
@pytest.mark.parametrize(
    "options",
    [{}, {"axis": 0}, {"axis": -1, "keepdims": True}, {"axis": (0, 1)}, {"keepdims": True}],
)
def test_logsumexp_is_scipys(run, rows, options):
    a = 900 + 3 * np.cos(np.arange(3.0 * rows)).reshape(rows, 3)
    a[0, 0] = -np.inf
    expected = scipy.special.logsumexp(a, **options)
    for given in a, a.tolist():
        found = run(lambda a: ag.logsumexp(a, **options))(given)
        assert np.shape(found) == np.shape(expected)
        assert found == pytest.approx(expected, rel=1e-14)
    gradient = run(ag.grad(lambda a: np.sum(ag.logsumexp(a, **options))))(a)
    assert gradient == pytest.approx(scipy.special.softmax(a, options.get("axis")))
