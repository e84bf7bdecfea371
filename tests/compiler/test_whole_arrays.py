"""Whole-array NumPy stays a loop, and agrees with NumPy and with finite differences."""

import random

import numpy as np
import pandas as pd
import pytest
from scipy import special

import autograd_lite as ag
from autograd_lite.compiler.runtime import executable
from tests.benchmarks import programs

pytestmark = pytest.mark.usefixtures("compiles")


def function(code, n):
    """A function of a vector x, which closes over data of the same length n."""
    rng = np.random.default_rng(n)
    names = {"np": np, "ag": ag, "special": special, "pd": pd, "n": n, "t": rng.normal(size=n)}
    names |= {"k": rng.integers(0, 7, n), "j": rng.integers(-n, n, n), "b": rng.random(n) < 0.5}
    names |= {"X": rng.normal(size=(n, 3)), "W": rng.normal(size=(n, 20)) / 4}
    *steps, result = code.split("; ")
    exec("\n  ".join(["def f(x):", *steps, f"return {result}"]), names)
    return names["f"]


def scalar(f):
    """Weigh each number of the result differently, so that a misplaced one shows."""

    def weighted(x):
        y = np.ravel(f(x))
        return np.sum(y * np.cos(np.arange(len(y))))

    return weighted


def slope(f, x, direction, h=1e-6):
    return (np.asarray(f(x + h * direction)) - f(x - h * direction)) / (2 * h)


def check(f, x):
    """Compare the value and the gradient at two points, and return the one program."""
    fast, rng = ag.jit(ag.value_and_grad(f)), np.random.default_rng(1)
    for point in (x, x + 0.1 * rng.normal(size=x.shape)):
        (value, gradient), direction = fast(point), rng.normal(size=x.shape)
        assert value == pytest.approx(f(point), rel=1e-9, abs=1e-9)
        expected = slope(f, point, direction, 1e-7)
        assert np.sum(gradient * direction) == pytest.approx(
            expected, rel=1e-4, abs=1e-4 + 1e-7 * abs(value)
        )
    (program,) = fast.programs()
    return program


LOOPS = [
    "np.log(np.sum(np.exp(x))) + x[0] * x[-1]",
    "np.where(x > 0, np.log(np.abs(x)), x**2) + np.clip(x, -1, t) + special.gammaln(x * x + 1)",
    "np.cumsum(x[::-1])[::-1] * np.cumsum(b)",
    "np.cumsum(x[:, None] * X, axis=0) + np.cumsum(x[:, None] * X, axis=1)",
    "np.cumsum(x[:, None] * W, axis=1)",
    "np.cumprod(1 + x / n) + np.maximum.accumulate(x) + np.logaddexp.accumulate(x)",
    "np.prod(1 + x / n) + np.prod(1 + x[:, None] * X / 9, axis=1)",
    "x[b] * t[b]",
    "x[j] * x[:7][k] + np.exp(x[7:14])[k]",
    "(x[:, None] * X)[j, k % 3] + (x[:, None] * W)[j].sum(1) + np.take(x[:, None] * W, 2, axis=1)",
    "ag.take(t, np.where(x > 0, k, 9)) * x + x[(x > 0).astype(int)]",
    "np.log(x[x > 0]).sum() + np.mean(x[x < 0] ** 2) + x[x < 1].max() + np.var(x[x > 0])",
    "y = 2 * x; y[y < 0] *= 3; y[y > 1] = 1; y[b] = x[b]; y",
    "y = np.zeros_like(x); y[j] = x; y[::2] += 1; y[0] = y[1] * x[2]; y",
    "y = x * 2; v = y[1:]; w = v[::2]; w *= x[5]; y[3] = 7; v + w.sum()",
    "y = np.zeros_like(x); np.add.at(y, j, x * x); y[:7] + np.bincount(k, x, 7) + y.sum()",
    "np.diff(x, 2) * x[1:-1] + np.roll(x, 3)[2:] + np.pad(x, 1)[4:]",
    "np.concatenate([[0.0], x, x[:3] ** 2, t])",
    "np.stack([x, t, x * t], axis=1) + np.column_stack([x, X[:, 1:]]) + np.vstack([x, x, t]).T",
    "np.tile(x[:20], 3).sum() + np.repeat(x, 2)[1::2] + np.flip(x)",
    "np.triu(x[:, None] * W) + np.diag(x[:20]).sum(0)",
    "x[: n // 20 * 20].reshape(-1, 20).T.ravel()",
    "X @ x[:3] + W @ x[:20] + (x @ X)[0] + (x @ W).sum() + x @ x",
    "(W * x[:, None]).T @ np.tanh(W + x[:20])",
    "np.tanh(W @ x[:40].reshape(20, 2)) @ x[:6].reshape(2, 3)",
    "np.einsum('ij,j,i->i', W, x[:20], x) + np.outer(x, x[:20]).mean(1)",
    "np.sum(x[:20] * W, axis=1) + np.sum(np.sin(x[:, None] * W), axis=0)[3]",
    "np.abs(x[:, None] - x[:50]).sum(0)",
    "np.max(x[:, None] * W, axis=1) + np.min(x[:, None] * X, axis=0)[1] + np.max(x[:, None] * X)",
    "np.logaddexp.reduce(x[:, None] * W, axis=1) + ag.logsumexp(x[:, None] * X, axis=1)",
    "x.mean() + x.var() + np.std(x[:, None] * W, axis=1) + np.linalg.norm(x) + np.ptp(x)",
    "np.argmax(x) * x[0] + np.argmin(x[:, None] * W, axis=1) + (x > 0).any() + np.count_nonzero(x)",
    "np.interp(x, np.linspace(-2, 2, 30), x[:30]) + np.interp(t, [-1, 0, 1], x[:3])",
    "np.convolve(x, x[:3], 'same') + np.polyval(x[:4], t) + np.trapezoid(x * x)",
    "np.sum(x, where=x > 0) + np.nansum(np.sqrt(x + 9)) + np.average(x, weights=t * t)",
    "np.exp(-((X[:, None, :] - x[:15].reshape(5, 3)) ** 2).sum(-1))",
    "np.exp(-((W[:, None, :] - x[:40].reshape(2, 20)) ** 2).mean(-1))",
    "ag.scan(lambda c, y: (0.5 * c + y, c * y), x[0], np.sin(x))[1] * x",
    "np.divide(x, t, out=np.zeros_like(x), where=b)",
    "np.diff(x, prepend=0) + np.insert(x, 2, 1)[1:]",
    "x * np.searchsorted([-1, 0, 0.5], x) + x[np.digitize(x, np.linspace(-2, 2, 20))]",
    "y = 0 * x[:7]; np.add.at(y, k, x); y * np.mean(x, where=x > 0) + x[x < 0].std()",
    "d = np.abs(x[:90, None] - x[:90]); np.fill_diagonal(d, np.inf); d.min(axis=1)",
    "z = x[:, None] * X; np.take_along_axis(z, z.argmax(1, keepdims=True), 1)",
    "np.take_along_axis(x[:, None] * W, np.stack([k, k + 1], 1), 1)",
    "np.interp(t, np.linspace(-2, 2, n), x)",
    "ag.vsum(lambda y, row: y * ag.tanh(row @ x[:3]))(x[::-1], X) * x",
]


@pytest.mark.parametrize("code", LOOPS)
def test_it_is_right_and_has_fewer_instructions_than_items(code):
    with np.errstate(all="ignore"):
        program = check(scalar(function(code, 1001)), np.random.default_rng(0).normal(size=1001))
    assert str(program).count("\n") < 1001


@pytest.mark.parametrize("code", LOOPS[1::5])
def test_a_few_dozen_items(code):
    check(scalar(function(code, 57)), np.random.default_rng(0).normal(size=57))


@pytest.mark.parametrize("code", [LOOPS[i] for i in (8, 23, 28)])
def test_each_vector_width_on_all_cores(code, any_host, monkeypatch):
    monkeypatch.setattr("autograd_lite.compiler.pipeline.OPERATIONS_AT_ONCE", 1)
    monkeypatch.setattr(executable, "OPERATIONS_AT_ONCE", 1)
    check(scalar(function(code, 1203)), np.random.default_rng(0).normal(size=1203))


@pytest.mark.parametrize(
    "name",
    "log_sum_exp logistic cox weibull hierarchical mixture negative_binomial row_sums "
    "row_logaddexp asian_option".split(),
)
def test_the_programs_of_the_benchmark(name):
    assert str(check(*getattr(programs, name)(np, special))).count("\n") < 2500


def random_step(rng, arrays):
    """One more array, from those so far. Only `rng` and their shapes decide which."""
    a, data = rng.choice(arrays), np.random.default_rng(rng.randrange(99))
    axis, b = rng.randrange(a.ndim), rng.choice(arrays).ravel()
    n, along = a.shape[axis], (slice(None),) * axis
    like = b[np.arange(a.size).reshape(a.shape) % len(b)]

    def written():
        copy = a.copy()
        copy[(*along, slice(rng.randrange(n), None, 2))] *= np.sin(b[0])
        return copy

    return rng.choice(
        [
            lambda: np.tanh(a) * like,
            lambda: np.where(data.random(a.shape) < 0.5, np.sin(a), like),
            lambda: a - a.mean(axis, keepdims=True),
            lambda: np.atleast_1d(np.sum(np.cos(a), axis) / n),
            lambda: np.atleast_1d(np.logaddexp.reduce(a, axis)),
            lambda: np.atleast_1d(np.max(a + data.normal(size=a.shape), axis)),
            lambda: np.cumsum(a, axis) / n,
            lambda: a[(*along, slice(None, None, rng.choice([-1, 2, -3])))],
            lambda: a[(*along, data.integers(-n, n, rng.choice([3, 21])))],
            lambda: np.moveaxis(a, axis, 0).reshape(n, -1),
            lambda: np.concatenate([a, like], axis),
            lambda: np.stack([a, like * a], axis) if a.ndim < 3 else a.T,
            lambda: a.ravel()[:40, None] * np.sin(b[: rng.choice([2, 7, 33])]),
            lambda: a @ data.normal(size=(a.shape[-1], rng.choice([1, 4, 19]))) / a.shape[-1],
            lambda: np.tanh(
                a.reshape(len(a), -1)[:, :30].T @ like.reshape(len(a), -1)[:, :30] / len(a)
            ),
            written,
        ]
    )()


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(seed):
    def f(x):
        rng, arrays = random.Random(seed), [x]
        for _ in range(7):
            arrays.append(random_step(rng, arrays[-3:]))
        return sum(np.mean(np.sin(a)) for a in arrays[-3:])

    shape = random.Random(seed).choice([(17,), (300,), (45, 3), (4, 70), (19, 23), (3, 18, 5)])
    x = np.random.default_rng(seed).normal(size=shape)
    check(f, x)
    direction = np.cos(np.arange(x.size)).reshape(shape)
    gradient = ag.jit(ag.grad(f))
    curvature = ag.jit(lambda x: ag.jvp(ag.grad(f), (x,), (direction,))[1])(x)
    assert curvature == pytest.approx(slope(gradient, x, direction), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("size", [5, 14, 40, 270])
def test_a_hessian_through_a_matrix_that_is_not_square(size):
    A = np.random.default_rng(0).normal(size=(301, size))
    x = np.random.default_rng(1).normal(size=size) / size
    found = ag.jit(ag.hessian(lambda x: np.logaddexp(0, A @ x).sum() + (x**4).sum()))(x)
    p = special.expit(A @ x)
    assert found == pytest.approx(A.T @ (A * (p * (1 - p))[:, None]) + np.diag(12 * x * x))


@pytest.mark.parametrize("size", [3, 15, 400])
@pytest.mark.parametrize("rows", [2, 333])
def test_a_jacobian(size, rows):
    A = np.random.default_rng(0).normal(size=(rows, size))
    x = np.random.default_rng(1).normal(size=size)
    found = ag.jit(ag.jacobian(lambda x: np.cumsum(np.sin(A @ x))))(x)
    assert found == pytest.approx(np.cumsum(np.cos(A @ x)[:, None] * A, axis=0))


@pytest.mark.parametrize("layout", ["numerator", "denominator"])
def test_a_jacobian_of_nests_has_the_eager_form(layout, monkeypatch):
    def f(p):
        y = np.sin(p["v"] * p["a"][0]) + p["a"][1] * p["m"].sum()
        return y, [y.sum(), p["m"] ** 2]

    p = {"v": np.linspace(0, 1, 20), "a": [0.5, 2.0], "m": np.eye(2)}
    derivative = ag.jacobian(f, layout=layout)
    np.testing.assert_equal(rounded(ag.jit(derivative)(p)), rounded(derivative(p)))


def rounded(nest):
    if isinstance(nest, dict):
        return {key: rounded(x) for key, x in nest.items()}
    if isinstance(nest, list | tuple):
        return type(nest).__name__, list(map(rounded, nest))
    return np.shape(nest), np.round(nest, 9) + 0.0


def test_derivatives_of_any_order():
    x, k = np.linspace(-1, 1, 500), np.arange(500) % 9

    def f(a):
        return np.exp(np.cumsum(a * x)[k] / 9).sum()

    c = np.cumsum(x)[k] / 9
    third = ag.jit(ag.grad(ag.grad(ag.grad(f))))
    assert third(0.3) == pytest.approx(np.sum(c**3 * np.exp(0.3 * c)))
    penalty = ag.jit(ag.grad(lambda v: (ag.grad(lambda u: np.sin(u).sum())(v) ** 2).sum()))
    assert penalty(x) == pytest.approx(-np.sin(2 * x))
    value, (back,) = ag.jit(lambda v: (lambda y, pull: (y, pull(v)))(*ag.vjp(np.cumsum, v)))(x)
    assert value == pytest.approx(np.cumsum(x))
    assert back == pytest.approx(np.cumsum(x[::-1])[::-1])


def test_whole_arrays_inside_other_loops():
    rng = np.random.default_rng(0)
    data, A, centres = rng.normal(size=500), rng.normal(size=(300, 20)), rng.normal(size=(37, 20))

    def density(c, data, A):
        return np.exp(-(np.cumsum(data - c[0])[::2] ** 2) / 99).sum() + np.tanh(A @ c).max()

    slopes = ag.vmap(ag.grad(density), in_axes=(0, None, None))(centres, data, A)
    expected = [slope(lambda c: density(c, data, A), c, np.ones(20)) for c in centres]
    assert slopes.sum(axis=1) == pytest.approx(expected, rel=1e-5, abs=1e-6)

    def relaxed(a, data):
        return ag.scan(lambda c, _: (np.tanh(a * data + c).mean(), None), 0.0, length=30)[0]

    found = ag.jit(ag.grad(relaxed))(0.7, data)
    assert found == pytest.approx(slope(lambda a: relaxed(a, data), 0.7, 1.0), rel=1e-6)


def test_wide_rows_are_whole_arrays():
    X = np.random.default_rng(0).normal(size=(150, 3000))

    def f(row):
        return np.sqrt(row[row > 0]).sum()

    expected = np.sqrt(np.maximum(X, 0)).sum(axis=1)
    assert ag.vmap(f)(X) == pytest.approx(expected)
    total = ag.jit(ag.grad(lambda p: ag.vsum(lambda x: f(x * p))(X)))
    assert total(1.0) == pytest.approx(expected.sum() / 2)


def test_a_sorted_array_serves_all_calls_with_its_order():
    fast, x = ag.jit(ag.grad(lambda x: np.sort(x) @ np.arange(400.0))), np.cos(np.arange(400))
    for point in (x, 2 * x, -x):
        assert fast(point) == pytest.approx(point.argsort().argsort())
    assert len(fast.programs()) == 2


@pytest.mark.parametrize("size", [30, 300])
@pytest.mark.parametrize(
    "code",
    [
        "y = x * 2; z = np.asarray(y); z[0] = 5; np.max(y, initial=9) * y",
        "y = np.empty_like(x); np.multiply(x, x, out=y); np.add(y, 1, out=y, where=b); y",
        "A = np.outer(x[:20], x[:20]); A[3] = 0; A.T[1, 4] = x[0]; np.fill_diagonal(A, 1); A**2",
        "np.linalg.solve(np.outer(x[:9], x[:9]) + 30 * np.eye(9), x[9:18]) * W.T.dot(x)[:9]",
        "np.array([x, x * x]) + np.r_[x[1:], 1] + np.divmod(x, 9)[1] + sum(reversed(x))",
        "pd.Series(x).sum() * x",
    ],
)
def test_what_is_unrolled_still_compiles(code, size):
    check(scalar(function(code, size)), np.random.default_rng(0).normal(size=size))


def test_bincount_of_a_few_values():
    found = ag.grad(lambda x: np.bincount([1, 0, 1], x, 3) @ [2, 3, 4])(np.ones(3))
    assert found.tolist() == [3, 2, 3]


def test_results_are_the_callers_own():
    fast, x = ag.jit(lambda x: (x, y := 2 * x, y)), np.arange(50_000.0)
    same, twice, again = fast(x)
    doubled = ag.jit(lambda x: 2 * x)
    kept = [doubled(x + i) for i in range(9)]
    same += 1
    twice += 1
    assert (same == x + 1).all() and (twice == 2 * x + 1).all() and (again == 2 * x).all()
    assert all((y == 2 * (x + i)).all() for i, y in enumerate(kept))


def heat(u, rate, source, scan=ag.scan):
    def step(carry, row):
        u, old, total = carry
        new = u + rate * (np.roll(u, 1) - 2 * np.sin(u) + np.roll(old, -1)) + row * source
        return (new, u, total + (new**2).mean()), (new[::2] * total, new[0])

    rows = np.cos(np.arange(9 * len(u))).reshape(9, -1) * rate
    (last, _, total), (halves, firsts) = scan(step, (u, np.zeros(len(u)), 0.0), rows)
    return np.sin(last).sum() + total + (halves**2).mean() + firsts @ firsts


def test_a_scan_carries_whole_arrays():
    lengths = []
    for n in (301, 3000):

        def f(x, n=n):
            return heat(x[:n], 0.1 * np.cos(x[0]), x[n:])

        x, direction = np.random.default_rng(0).normal(size=(2, 2 * n))
        lengths.append(str(check(f, x)).count("\n"))
    assert lengths[0] == lengths[1]
    gradient = ag.jit(ag.grad(f))
    expected = slope(gradient, x, direction)
    forward = ag.jit(lambda x: ag.jvp(ag.grad(f), (x,), (direction,))[1])
    reverse = ag.jit(ag.grad(lambda x: ag.grad(f)(x) @ direction))
    for curvature in (forward, reverse):
        assert curvature(x) == pytest.approx(expected, rel=1e-4, abs=1e-6)


def test_such_a_scan_for_many_rows_and_with_branches():
    u = np.sin(np.arange(100.0))

    def f(rate):
        return heat(u, rate, u)

    rates = np.linspace(0.05, 0.2, 19)
    assert ag.vmap(ag.grad(f))(rates) == pytest.approx([slope(f, x, 1.0) for x in rates], rel=1e-5)

    def pulsed(x):
        return ag.scan(lambda v, _: (v * 0.7 if v @ v > 20 else v + np.sin(x), None), x, length=12)

    check(lambda x: np.cos(pulsed(x)[0]).sum(), u)


def test_an_item_that_is_not_used_blocks_its_infinite_slope():
    def f(x):
        return np.cumsum(np.sqrt(x)[::-1])[np.arange(len(x) - 1)].sum()

    x = np.arange(3000.0)
    expected = np.append(0, x[1:] * 0.5 / np.sqrt(x[1:]))
    assert ag.jit(ag.grad(f), on_error="nan")(x) == pytest.approx(expected)
    fast = ag.jit(ag.grad(f))
    for _ in range(2):
        assert fast(x) == pytest.approx(expected)
