import itertools
import math

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import autograd_lite as ag


def value(f, point):
    return ag.vjp(f, np.array(point, float))[0]


@pytest.mark.parametrize("seed", range(12))
def test_solutions_are_accurate_however_the_rows_lie(seed):
    rng = np.random.default_rng(seed)
    n = 1 + 2 * seed
    a, b = rng.normal(size=(n, n)), rng.normal(size=n)
    a[np.diag_indices(n)] *= [1, 1e-17, 1e-3][seed % 3]
    x = value(lambda a: np.linalg.solve(a, b), a)
    assert np.abs(a @ x - b).max() < 1e-13 * np.abs(a).max() * np.abs(x).max()
    assert value(np.linalg.slogdet, a) == pytest.approx(np.linalg.slogdet(a), abs=1e-11)


@pytest.mark.parametrize("n", [5, 6, 30])
def test_small_pivots_do_not_pile_up_their_errors(n):
    ring, x = np.roll(np.eye(n), 1, axis=0), np.cos(np.arange(n))
    for a in (ring + 0.15 * np.eye(n), np.ones((n, n)) + (1e-15 - 1) * np.eye(n)):
        assert value(lambda a: np.linalg.solve(a, a @ x), a) == pytest.approx(x, rel=1e-11)


def test_positive_definite_matrices_share_one_compiled_variant():
    squares = np.subtract.outer(range(8), range(8)) ** 2
    f = ag.jit(lambda scale: np.linalg.slogdet(np.exp(-squares / scale))[1])
    for scale in (1.0, 5.0, 20.0):
        assert f(scale) == pytest.approx(np.linalg.slogdet(np.exp(-squares / scale))[1])
    assert len(f.programs()) == 1


def test_badly_scaled_and_nearly_singular_matrices_are_solved():
    for a in ([[1e20, 1e20], [1, 2]], [[1e-200, 0], [0, 1e200]], [[1, 1], [1, 1 + 1e-14]]):
        assert value(np.linalg.inv, a) == pytest.approx(np.linalg.inv(a), rel=1e-12)


SINGULAR = [
    [[1, 2], [2, 4]],
    [[0, 0], [0, 0]],
    [[0, 1, 2], [0, 3, 5], [0, 7, 1]],
    [[1, 2, 3], [2, 4, 6], [3, 6, 9]],
    [[0.1, 0.7, 0.3], [0.9, 0.2, 1.3], [0.9, 0.2, 1.3]],
    [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]],
]


@pytest.mark.parametrize("a", SINGULAR)
def test_a_singular_matrix_raises(a):
    for f in (np.linalg.inv, lambda a: np.linalg.solve(a, a[0])):
        with pytest.raises(LinAlgError, match=r"Singular.*on_error"):
            value(f, a)


def test_rounding_in_earlier_rows_seldom_hides_a_singular_matrix():
    rng, raised = np.random.default_rng(0), 0
    for _ in range(100):
        try:
            value(np.linalg.inv, rng.integers(-5, 6, (6, 5)) @ rng.integers(-5, 6, (5, 6)))
        except LinAlgError:
            raised += 1
    assert raised >= 95


WEAK_PIVOTS = [  # which rounding leaves just above 0, or which are small to begin with
    [[1, 0.3, 2], [3, 0.9, 1], [7, 2.1, 5]],
    [[1e-17, 1], [2e-17, 3]],
    [[1e-12, 1, 2, 0], [3e-12, 0.5, 1, 1], [-2e-12, 3, 1, 2], [1e-12, 1, 0, 4]],
    [
        [1, 0.3, 0.7, 2, 1],
        [3, 0.9, 2.1, 1, 0],
        [7, 2.1, 4.9, 5, 2],
        [2, 0.6, 1, 1, 1],
        [1, 0.3, 2, 0, 3],
    ],
]


def leibniz(a):
    def term(order):
        swaps = sum(i > j for i, j in itertools.combinations(order, 2))
        return (-1) ** swaps * math.prod(a[i, j] for i, j in enumerate(order))

    return sum(map(term, itertools.permutations(range(len(a)))))


@pytest.mark.parametrize("a", [*SINGULAR, *WEAK_PIVOTS, [[0, 1], [1, 0]]])
def test_a_determinant_of_zero_has_its_derivatives(a):
    for transform in (lambda f: lambda a: value(f, a), ag.grad, ag.hessian):
        found, expected = (transform(f)(np.array(a, float)) for f in (np.linalg.det, leibniz))
        assert found == pytest.approx(expected, abs=1e-12)


def test_the_log_of_a_zero_determinant_has_no_gradient():
    assert tuple(value(np.linalg.slogdet, SINGULAR[0])) == (0, -math.inf)
    with pytest.raises(ag.UndefinedGradient):
        ag.grad(lambda a: np.linalg.slogdet(a).logabsdet)(np.array(SINGULAR[0], float))


def test_an_indefinite_matrix_raises_or_gives_nan():
    def f(x):
        return np.linalg.cholesky(ag.array([[1, x], [x, 1]])).sum()

    with pytest.raises(LinAlgError, match="not positive definite"):
        ag.grad(f)(2.0)
    assert np.isnan(ag.value_and_grad(f, on_error="nan")(2.0)).all()


def test_shapes_are_checked():
    a = ag.array([[ag.Value(1), 2, 3], [4, 5, 6]])
    with pytest.raises(LinAlgError, match="square"):
        np.linalg.det(a)
    with pytest.raises(ValueError, match="row of b"):
        np.linalg.solve(a[:, :2], a[0])
    with pytest.raises(ValueError, match="not 3 and 2"):
        a @ a
    with pytest.raises(ValueError, match="ord=2"):
        np.linalg.norm(a, 2)


def test_a_gaussian_process_has_the_textbooks_gradient():
    t = np.linspace(0, 5, 30)
    y, squares = np.sin(t), (t[:, None] - t) ** 2

    def minus_log_likelihood(p):
        lower = np.linalg.cholesky(p[0] * np.exp(-squares / p[1]) + p[2] * np.eye(30))
        alpha = np.linalg.solve(lower.T, np.linalg.solve(lower, y))
        return y @ alpha / 2 + np.log(np.diag(lower)).sum()

    # ½ tr((K⁻¹ − ααᵀ) ∂K/∂θ)
    shape = np.exp(-squares / 2)
    inverse = np.linalg.inv(1.5 * shape + 0.1 * np.eye(30))
    weights = (inverse - np.outer(inverse @ y, inverse @ y)) / 2
    expected = [np.sum(weights * k) for k in (shape, 1.5 * shape * squares / 4, np.eye(30))]
    point = np.array([1.5, 2, 0.1])
    assert ag.grad(minus_log_likelihood)(point) == pytest.approx(expected, rel=1e-11)
    nodes = minus_log_likelihood(ag.array(list(map(ag.Value, point)))).ancestry()
    assert len(nodes) < 5 * 30**2
