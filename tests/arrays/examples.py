"""Ordinary NumPy code, and the check that it gives the same on values as on floats."""

import numpy as np
import pytest

import autograd_lite as ag

POINT = np.array([0.3, 1.7, -0.6, 0.9])
W = np.array([0.5, -1.0, 2.0, 1.5])
X = np.array([[1.0, 2.0, 0.0, -1.0], [0.5, -0.3, 1.0, 2.0], [3.0, 0.1, -2.0, 0.0]])


def square(v):
    """A matrix that is not symmetric, and needs its rows swapped."""
    return np.outer(v, W) + np.diag(v)[::-1] * 30


def positive(v):
    return np.outer(v, v) + np.diag(1 + v * v)


def filled(v):
    out = np.zeros_like(v, dtype=float)
    out[0] = v[0] * v[1]
    out[2:] += v[:2]
    out[v < 0] *= 2
    return np.exp(out)


def scattered(v):
    out = np.zeros_like(v)
    np.add.at(out, [0, 0, 3, 1], v)
    return out


# Each is a function of v, the values at POINT. These ask no question of a value.
STRAIGHT = [
    *(
        f"np.{name}(v)"
        for name in """sum prod mean var std max min ptp cumsum cumprod diff ediff1d gradient flip
        nan_to_num round sinc real copy diag vander atleast_2d average ones_like
        linalg.norm""".split()
    ),
    *(
        f"np.{name}({inputs})"
        for name in """dot inner outer vdot kron append convolve correlate polyval isclose
        cov corrcoef""".split()
        for inputs in ("v, W", "W, v")
    ),
    *(f"np.{name}([v, W])" for name in "stack concatenate vstack hstack column_stack".split()),
    *(
        f"(X * v).{name}({axis})"
        for name in "sum prod mean std max min cumsum".split()
        for axis in ("", "0", "axis=-1")
    ),
    "np.log(np.maximum(v, 1.5))",
    "np.log(np.clip(v, 0.5, 1.5))",
    "np.log(np.where(v > 0, v, 2))",
    "np.log(np.append(v[:2] ** 2, 2))",
    "np.where((v > 0) & ~(v > 1) | (W < 0), v**2, -v)",
    "np.select([v < 0, v < 1], [v, 2 * v], 5)",
    "v * (v > 0.5) + np.where(v[0] > 0, v[1], W) + np.where((v > 0) & (v[2] < 0), v, 0)",
    "v.clip(max=1) + np.clip(W, v[2], None) + np.clip(v[0], [0, 1, 0, 1], 2)",
    "v.round(1) + v.astype(float) + np.round(v * 100, -1)",
    "(X * v).sum((0, 1), keepdims=True)",
    "(X * v).max(1, initial=2.5)",
    "v.sum(where=W > 0) + v[:0].sum() + v[:0].prod()",
    "np.logaddexp(0, X @ v)",
    "np.logaddexp.reduce(X * v, axis=1)",
    "np.maximum.accumulate(v)",
    "np.subtract.outer(v, W)",
    "np.add.reduceat(v, [0, 3])",
    "v @ X.T + X.dot(v) + v.dot(X.T) + v @ v",
    "(X * v) @ X.T",
    "np.stack([X, X * v]) @ v",
    "v @ np.stack([X.T, X.T * v[:3]])",
    "np.dot(v, np.stack([X.T, 2 * X.T])) * np.dot(2, v[0])",
    "np.einsum('ij,j,j->i', X, v, v)",
    "np.tensordot(X, v, 1)",
    "np.trace(square(v)) + np.triu(square(v))",
    "np.cross(v[:3], v[1:])",
    "np.linspace(v[0], v[1], 5)",
    "np.linspace(0, v, 3, endpoint=False, axis=1) + np.logspace(v[0], 1, 3)",
    "np.tile(np.roll(v, 1), 2).reshape(2, 4).T",
    "np.pad(v, 1)",
    "np.average(W, weights=v)",
    "np.cov((X * v).T, rowvar=False, ddof=0)",
    "np.interp(v, [-0.5, 0, 0.5, 1], [1, 3, 2, 7])",
    "np.interp([-1, 0.1, 0.8, 4], [0, 0.5, 1, 3], v, right=v[0] ** 2)",
    "np.interp(v[3], np.cumsum(v * v), W)",
    "np.sinc(v - POINT) + np.sinc(v[0] / 10)",
    "np.float64(2) * v[0] + np.float32(0.5) ** v[1] + np.int8(3) % v[3] + np.array(2.0) / v[0]",
    "np.linalg.norm(v, 1) + np.linalg.norm(v, 3) + np.linalg.norm(v, -np.inf)",
    "np.linalg.norm(X * v, axis=0) + np.linalg.norm(X * v, 'fro')",
    "np.linalg.norm(X * v, 1) + np.linalg.norm(X * v, np.inf, keepdims=True)",
    "np.linalg.multi_dot([X, square(v), v])",
    "np.linalg.matrix_power(positive(v), 3)",
    "scattered(v)",
    "np.logaddexp(0, X.dot(v))",
    "(v @ v).item() * v[0].copy().T * v[1].astype(float) * v[2].round(1) + v[3].reshape(1, 1)",
    "np.ones(v[0].shape) * v[1].size + v[2].ndim + v.sum().max().squeeze() + v[3].ravel()",
]
# These do: which is the largest, which items to take, where the pivot is.
BRANCHING = [
    *(
        f"np.{name}(v)"
        for name in "sort argsort argmax argmin median unique nansum nanmean nanmax".split()
    ),
    "v[v > 0.5]",
    "W[v > 0.5] * (v > 0).sum()",
    "v[np.argmax(v)] * np.any(v > 1) * np.all(v > -1) * np.allclose(v, v + 1e-12)",
    "v[np.where(v < 0)]",
    "np.percentile(X * v, [10, 50], axis=1)",
    "np.piecewise(v, [v < 0], [np.sin, np.exp])",
    "np.interp(v * 9, [1, 0, 2], [1, 3, 2], period=4)",
    "filled(v)",
    "np.nanpercentile(np.append(v, np.nan), [10, 50]) + np.nanstd(v)",
    "np.average(v, weights=v**2, returned=True)",
    "v[round(v[3])] * sum(range(round(3 * v[1]))) * (v[0] > 0).astype(float)",
    "v * np.isscalar(v[0]) * (np.isnan(v[1]) ^ True) * np.isfinite(v[2]).all()",
    "np.exp(v[3]).sum().real * (v[0] > 0).any()",
    "np.linalg.solve(square(v), v)",
    "np.linalg.solve(X[:, :3], X * v)",
    "np.linalg.solve(np.stack([square(v), positive(v)]), X.T[None])",
    "np.linalg.solve(np.tril(positive(v)), W) + np.linalg.solve(np.triu(positive(v)), W)",
    "np.linalg.inv(square(v))",
    "np.linalg.det(np.stack([square(v), positive(v)]))",
    "np.linalg.slogdet(square(v))",
    "np.linalg.slogdet(-square(v)[1:, 1:])",
    "np.linalg.cholesky(positive(v))",
    "np.linalg.matrix_power(positive(v), -2)",
]


def function(code):
    """The code as a function that gives one row of numbers."""
    run = eval(f"lambda v: {code}")
    return lambda v: ag.array(run(v)).ravel()


def assert_works(f, point):
    """The value is that on floats, and the first two derivatives are those of differences."""
    expected = np.asarray(f(point), float)
    value, _ = ag.vjp(f, point)
    assert np.asarray(value, float) == pytest.approx(expected, rel=1e-12, abs=1e-14)
    weights = np.cos(np.arange(expected.size))
    for checked in (f, ag.grad(lambda v: np.sum(weights * ag.array(f(v)).ravel()))):
        report = ag.gradcheck(checked, point)
        assert report.ok, report
        assert not report.undecided, report
