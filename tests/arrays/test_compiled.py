"""The same NumPy code gives the same numbers as machine code."""

import numpy as np
import pytest

import autograd_lite as ag
from tests.arrays import examples
from tests.compiler.conftest import compiles, fallbacks, few_rows_compile  # noqa: F401

pytestmark = pytest.mark.usefixtures("compiles")
ROWS = examples.POINT + np.random.default_rng(0).uniform(-0.25, 0.25, (6, 4))


def assert_compiles(f, rows):
    f = ag.value_and_grad(f)
    for row, value, gradient in zip(rows, *ag.vmap(f)(rows), strict=True):
        eager_value, eager_gradient = f(row)
        assert value == pytest.approx(eager_value, rel=1e-11, abs=1e-13)
        assert gradient == pytest.approx(eager_gradient, rel=1e-10, abs=1e-12)


def weighted(code):
    f = examples.function(code)
    return lambda v: (lambda y: np.cos(np.arange(y.size)) @ y)(f(v))


@pytest.mark.parametrize("code", examples.BRANCHING)
def test_code_that_branches(code):
    assert_compiles(weighted(code), ROWS)


@pytest.mark.parametrize("start", range(0, len(examples.STRAIGHT), 10))
def test_other_code_needs_one_variant_for_all_rows(start, monkeypatch):
    monkeypatch.setattr("autograd_lite.compiler.driver.MOST_PATHS", 1)
    parts = list(map(weighted, examples.STRAIGHT[start : start + 10]))
    assert_compiles(lambda v: ag.total([part(v) for part in parts]), np.vstack([ROWS, -ROWS]))


@pytest.mark.parametrize("start", range(0, len(examples.STRAIGHT), 20))
def test_the_same_code_on_lazy_arrays(start, monkeypatch):
    monkeypatch.setattr("autograd_lite.arrays.lazy.LONGEST_UNROLLED", 1)
    parts = list(map(weighted, examples.STRAIGHT[start : start + 20]))
    f = ag.value_and_grad(lambda v: ag.total([part(v.copy()) for part in parts]))
    for found, expected in zip(ag.jit(f)(ROWS[0]), f(ROWS[0]), strict=True):
        assert found == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("size", [3, 300])
def test_arguments_of_bools_and_ints_can_index(size):
    def f(v, flags, places):
        v = v.copy()
        v[flags] *= 2
        return np.where(~flags, v, 1).sum() + v[places].sum()

    given = np.linspace(1, 2, size), np.arange(size) % 3 == 0, np.array([2, 0])
    assert ag.jit(f)(*given) == pytest.approx(f(*given))


def test_a_singular_row_gives_nan():
    def f(x):
        return np.linalg.solve(ag.array([[1, x], [x, 1]]), [1, 0])[0]

    found = ag.vmap(f, on_error="nan")([0.5, 1, 30])
    assert found == pytest.approx([4 / 3, np.nan, -1 / 899], nan_ok=True)


@pytest.mark.parametrize("size", [9, 75, 600])
def test_tied_items_keep_their_order_in_a_sort(size):
    x, weights = np.arange(size) % 3 * 1.0, np.arange(size) * 1.0
    ranks = np.argsort(np.argsort(x, kind="stable"))
    gradient = ag.grad(lambda v: np.sort(v) @ weights)
    assert list(gradient(x)) == list(ag.jit(gradient)(x)) == list(ranks)
