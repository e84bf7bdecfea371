"""A failure in a long array names its row and line, without a run on Values."""

import math

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import UndefinedGradient

ROWS = 100_000


@pytest.fixture(autouse=True)
def no_values(monkeypatch):
    monkeypatch.setattr("autograd_lite.arrays.value_array.MOST_NODES", ROWS // 2)


def data(bad):
    x = np.linspace(1, 2, ROWS)
    x[[77_777, 88_888]] = bad
    return x


def surprise(a, x):
    logs = np.log(a * x)
    return np.cumsum(logs[::-1])[::2].sum()


@pytest.mark.parametrize("transform", [lambda f: f, ag.grad, ag.hessian])
@pytest.mark.parametrize("is_warm", [False, True])
def test_a_domain_error(transform, is_warm):
    fast = ag.jit(transform(lambda a, x: np.log(a * x).sum()))
    if is_warm:
        fast(2.0, data(1.0))
    with pytest.raises(ValueError, match=r"Row 77777, at .*failures.py, line \d+: log\(-2.0\)"):
        fast(2.0, data(-1.0))
    assert math.isfinite(fast(2.0, data(1.0)))


def test_it_is_found_through_other_arrays():
    line = surprise.__code__.co_firstlineno + 1
    with pytest.raises(ValueError, match=rf"Row 88888, at .*line {line}: log\(-2.0\)"):
        ag.jit(ag.value_and_grad(surprise))(2.0, data(-1.0))


def test_a_nan_in_the_data():
    X = np.column_stack([np.ones(ROWS), data(math.nan)])
    with pytest.raises(UndefinedGradient, match=r"Row 77777, .*the data is nan"):
        ag.jit(ag.value_and_grad(lambda w: np.sum(np.tanh(X @ w))))(np.ones(2))


def test_a_distance_of_zero():
    points = np.column_stack([data(0.0), data(0.0)])
    with pytest.raises(UndefinedGradient, match=r"Row 77777, at .*derivative of sqrt is inf"):
        ag.jit(ag.grad(lambda c: np.sqrt(((points - c) ** 2).sum(axis=1)).sum()))(np.zeros(2))


def test_the_array_that_is_differentiated():
    with pytest.raises(UndefinedGradient, match=r"Row 77777, .*sqrt"):
        ag.jit(ag.grad(lambda x: np.sqrt(x * x).sum()))(data(0.0))


def test_an_index_out_of_range():
    fast, groups = ag.jit(ag.grad(lambda a, k: a[k].sum())), np.arange(ROWS) % 30
    assert fast(np.ones(30), groups).sum() == ROWS
    with pytest.raises(IndexError, match="30"):
        fast(np.ones(30), groups + 1)


def test_the_notice_names_the_line_that_unrolls(monkeypatch, capsys):
    monkeypatch.setattr("autograd_lite.compiler.progress.PATIENCE", 0)

    def f(x):
        y = np.array([x, x])
        return y.sum()

    assert ag.jit(f)(np.ones(12_000)) == 24_000
    assert f"line {f.__code__.co_firstlineno + 1}, item by item" in capsys.readouterr().err


def test_too_much_to_unroll_is_refused_from_its_shape():
    with pytest.raises(ValueError, match="Too big to compile"):
        ag.jit(lambda v: np.asarray(v[:, None] - v).sum())(np.ones(3000))
