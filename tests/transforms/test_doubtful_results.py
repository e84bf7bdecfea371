"""A function that behaves otherwise on values than on floats is refused."""

import contextlib
import math
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import autograd_lite as ag


def guarded(f, penalty=1e10):
    def run(x):
        try:
            return f(x)
        except Exception:
            return penalty

    return run


@pytest.mark.parametrize("transform", [ag.value_and_grad, ag.hessian, lambda f: ag.jit(ag.grad(f))])
@pytest.mark.parametrize(
    ("f", "words"),
    [
        (guarded(lambda x: -math.log(x)), "does not turn into a float"),
        (lambda x: x + guarded(math.log, 0.0)(x), "does not turn into a float"),  # ln 1 is 0 too
        (lambda x: ag.exp(x) + guarded(math.sin)(x), "does not turn into a float"),
        (lambda x: x + guarded(lambda x: np.linalg.eigvalsh(x * np.eye(2))[0])(x), "eigvalsh"),
    ],
)
def test_a_swallowed_refusal_comes_through(transform, f, words):
    with pytest.raises(TypeError, match=words):
        transform(f)(1.0)


def test_another_librarys_error_that_is_swallowed_is_noticed():
    with pytest.raises(TypeError, match=r"-1\.41893.* on floats, but 1e\+10 on Values"):
        ag.grad(guarded(scipy.stats.norm.logpdf))(1.0)


def test_a_refusal_that_changes_nothing_is_no_error():
    def f(x):
        with contextlib.suppress(TypeError):
            x = float(x)
        return x**3

    assert (ag.grad(f)(2.0), ag.hessian(f)(2.0)) == (12, 12)
    assert ag.grad(guarded(ag.log))(-1.0) == 0  # floats raise there too


GAP = pd.Series([1.0, np.nan, 3.0])
FRAME = pd.DataFrame({"x": [1.0, 2.0, 3.0]})


@pytest.mark.parametrize("transform", [ag.grad, ag.hessian])
@pytest.mark.parametrize(
    ("f", "point"),
    [
        (lambda w: (GAP * w).dropna().sum(), 2.0),
        (lambda w: w / (w * GAP).count(), 2.0),
        (lambda v: (v * GAP).sum(), np.ones(3)),
        (lambda w: w + pd.DataFrame({"a": [w, w]}).sum(numeric_only=True).sum(), 0.0),
        (lambda w: pd.Series([w * x for x in GAP], dtype=object).sum(), 2.0),
        (lambda v: v[0] * pd.Series(v * GAP.to_numpy()).count(), np.ones(3)),
        (lambda w: w * GAP.map(lambda x: x * w).count(), 2.0),
        (lambda v: v[0] * (GAP.to_frame() @ v).count(), np.ones(1)),
        (lambda w: w + pd.DataFrame({"a": [w, w]}).sum(numeric_only=True).sum(), 2.0),
        (lambda s: s.iloc[0] * s.count(), GAP),
        (lambda w: w + FRAME.assign(y=FRAME.x * w).sum(numeric_only=True).sum(), 2.0),
        (lambda v: v[0] + pd.DataFrame({"y": v}).sum(numeric_only=True).sum(), np.ones(3)),
    ],
)
def test_values_in_pandas_give_pandas_answer_or_are_refused(transform, f, point):
    with pytest.raises(TypeError, match="pandas"):
        transform(f)(point)


@pytest.mark.parametrize("x", [1.0, 3.0])
def test_a_type_test_that_changes_the_result_is_refused(x):
    with pytest.raises(TypeError, match="test their type"):
        ag.grad(lambda x: x * x if isinstance(x, float) else x)(x)
    assert ag.grad(lambda x: x**2 if isinstance(x, float) else x * x)(x) == 2 * x


def test_so_is_a_test_of_the_dtype():
    with pytest.raises(TypeError, match="test their type"):
        ag.grad(lambda v: v @ v if v.dtype.kind == "f" else v.sum())(np.array([3.0]))
    assert ag.grad(lambda v: np.ones(1, v.dtype) @ v**2)(np.array([3.0])) == 6


def test_an_ordinary_function_is_called_once():
    calls = []

    def f(v):
        calls.append(v)
        return np.exp(v * FRAME.x.to_numpy()).sum()

    ag.hessian(f)(np.ones(3))
    assert len(calls) == 1
    assert ag.grad(lambda w: (GAP.dropna() * w).sum())(2.0) == 4


def test_a_slow_transform_suggests_jit_once(monkeypatch):
    monkeypatch.setattr("autograd_lite.transforms.derivatives.SLOW_CALL", 1000)
    with warnings.catch_warnings(record=True, action="always") as seen:
        for size in 10, 600, 600:
            ag.grad(lambda v: np.sin(v).sum())(np.ones(size))
            assert len(seen) == (size > 10)
    assert "ag.jit" in str(seen[0].message)
    assert seen[0].filename == __file__


def test_too_large_a_jacobian_is_refused():
    with pytest.raises(ValueError, match=r"10,001 × 10,001 .* ag\.jvp"):
        ag.jacobian(lambda v: v)(np.ones(10_001))
