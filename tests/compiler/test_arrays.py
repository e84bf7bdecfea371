"""Compiled code gives what NumPy gives on arrays of floats, ints and bools, small and large."""

import math
from collections import Counter, OrderedDict, defaultdict

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag

T = np.array([0.5, 1.5, 4.0, 9.0, 16.0])
SIZES = pytest.mark.parametrize("size", [6, 300])


def data(size, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=size), rng.integers(0, 4, size), rng.random(size) < 0.5


def function(code):
    *steps, result = code.split("; ")
    namespace = {"np": np, "ag": ag, "T": T}
    exec("\n  ".join(["def f(x, k, b):", *steps, f"return {result}"]), namespace)
    return namespace["f"]


def assert_same(f, fast, *args):
    expected = np.asarray(f(*(np.copy(x) if type(x) is np.ndarray else x for x in args)), float)
    np.testing.assert_allclose(np.asarray(fast(*args), float), expected, rtol=1e-11, atol=1e-12)


# One program serves all numbers.
STRAIGHT = [
    "(b + b).sum(), (b * b + b).sum(), b @ b, k @ b, b.sum(), b.mean(), (1 - b) @ x",
    "(b + (x > 0)).sum(), ((x > 0) + (k > 1)).sum(), (b.astype(float) + b.astype(float)).sum()",
    "(~b * x).sum(), (~b | (k == 2)).sum(), 1.0 * ~b[0], 1.0 * ~(x > 0)[1], 1.0 * ~np.isnan(x[0])",
    "(x > 0).sum(), np.mean(x > 0), ((x > 0) * x).sum(), (2.0 * (x > 0)).sum(), (x > 0) @ x",
    "1.0 * (x > 2).any(), 1.0 * np.all(x > -2), 1.0 * np.isfinite(x).all()",
    "(k + 1)[0] & 1, k.sum() >> 1, (k * k)[1] | 1, np.maximum(k, 2)[0] ^ 1, (k @ k) & 3",
    "(k**2)[0] & 3, np.where(b, k, 0)[0] & 1, np.clip(k, 1, 2)[0] & 1, (k // 2 % 2)[0] << 1",
    "(k / 2).sum(), (k & 1).sum(), np.sqrt(k).sum(), np.abs(-k).sum() & 1, np.int64(1) + k[0] & 1",
    "1.0 * isinstance(k.sum(), int | np.integer), 1.0 * isinstance(k.mean(), float)",
    "(3 * x[0]).astype(int) & 1, k[0].astype(float) / 2, len(x[0].shape), x[0].ndim",
    "np.where(x > 0, x, x * x).sum(), np.where(b, 1.0, x[0]).sum(), np.clip(x, -1, k).sum()",
    "x.clip(0).sum(), np.clip(x, None, 1).sum(), np.maximum(x, 0).sum()",
    "x.max(), np.min(x), k.max() & 1, x.var(), np.std(x, ddof=1), np.var(k)",
    "np.linalg.norm(x), np.linalg.norm(0 * x), ag.total(x), ag.logsumexp(1000 * x)",
    "ag.take(T, k) @ x, ag.take(x, k + 1).sum(), ag.take(np.eye(5), k).sum(0) @ T",
    "ag.take([[1, 2], [3, 4]], k % 2).sum(0)",
    "ag.vsum(lambda i: ag.take(T, i & 3))(k + 1)",
    "x > 0",
    "np.cumsum(b)",
    "y = k.copy(); y[0] = 2.7; z = np.zeros_like(k); z[:2] = 5 * x[:2]; y[0], z[0], z[1]",
    "y = b.copy(); y[0] = 5; y[1] = x[0]; y.sum()",
    "y = np.concatenate([k[:2], x[:2]])[:2]; y[0] = 0.5; y",
    "np.count_nonzero(x > 0), np.count_nonzero(k), ag.vsum(lambda y, on: y * on)(x, x > 0)",
    "u = x * 1; u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2]); u",
    "y = x * 2; s = y[1:] - y[:-1]; y[0] = 0; s[0] + y[:2].sum()",
    "y = x * 2; v = y[1:]; w = v[1:]; y[2] = 7; v[2] += 1; w[0], w[1], y[3]",
    "y = x * 2; v = y[:2]; y[0] = 7; v[1] = 8; v[0], y[1]",
    "y = x.copy(); z = y; s = y + 1; y += 1; y *= x; z.sum(), s.sum(), x.sum()",
    "y = x.copy(); v = y[1:]; y += 1; v.sum()",
    "(x[0] > 0) & (T > 0), (T > 0) | (x[1] > 0)",
    "for _ in range(400): x = x * 0.99 + 0.01; x.sum()",
]
# These need the ints or the bools themselves.
ASKING = [
    "x[b].sum(), x[~b].sum(), x[x > 0].sum(), np.sum(x, where=x > 0)",
    "np.sum(x, where=b)",
    "y = np.zeros_like(x); y[:] = b; z = np.zeros_like(x); z += k; z[0] = 0.5; (y + y + z).sum()",
    "1.0 * np.einsum('i,i', b, b), np.einsum('i,i', k, b)",
    "y = 2 * x; np.add.at(y, k, 1.0); y[:4]",
    "T[k] @ x, np.take(T, k - 1).sum(), (np.eye(5)[k].T @ x)[1], np.bincount(k)[1]",
    "np.arange(len(x))[b].sum()",
    "np.arange(len(x))[x > 0].sum()",
    "sum(range(k.sum())), T[(k + 1)[0]], T[k.max()], ag.vsum(lambda i: T[i])(k + 1)",
    "x[k].sum(), (2 * x[:4])[k] @ x",
    "y = x.copy(); y[b] = 0; y[y < 0] *= 2; y",
    "m = x > 0; m[0] = True; m &= b; np.count_nonzero(m), np.flatnonzero(~m)[0]",
]


@SIZES
@pytest.mark.parametrize("code", STRAIGHT + ASKING)
def test_numpy_code_compiles_to_the_same(code, size, compiles):
    f = function(code)
    fast = ag.jit(f)
    for seed in (0, 1):
        assert_same(f, fast, *data(size, seed))
    assert code in ASKING or len(fast.programs()) == 1


@pytest.mark.parametrize(
    "code",
    [
        "np.where(x > 0, x, x * x).sum() + ((x > 0) * x).sum() + (~b * x).sum()",
        "np.clip(x, -1, 1).sum() + np.maximum(x, 0).sum() + x.var() + np.linalg.norm(x)",
        "ag.total(x * x) + ag.logsumexp(x) + (x[:4][k] * x).sum()",
        "y = x.copy(); y += 1; y *= x; y.sum()",
        "x.max() + 2 * np.min(x) + (x[0] * b + x[1] * ~b).max()",
    ],
)
def test_a_large_array_stays_a_loop_with_its_gradient(code, compiles):
    f = function(code)

    def slope(x, k, b):
        return ag.grad(lambda w: f(w * x + w * w, k, b))(0.7)

    assert_same(slope, ag.jit(slope), *data(300))
    small, large = ag.jit(slope), ag.jit(slope)
    small(*data(2000)), large(*data(20_000))
    assert len(str(large.programs()[0])) < 1.5 * len(str(small.programs()[0]))


def test_data_that_is_closed_over_stays_a_loop(compiles):
    X, y = np.random.default_rng(0).normal(size=(5000, 3)), data(5000)[2]

    def loss(w):
        return np.sum(np.logaddexp(0, X @ w) - y * np.dot(X, w))

    fast, w = ag.jit(ag.grad(loss)), np.array([0.1, -0.2, 0.3])
    for _ in range(2):
        assert fast(w) == pytest.approx(X.T @ (1 / (1 + np.exp(-X @ w)) - y))
        X[0] += 1
    assert len(fast.programs()[0].code) < 500


@SIZES
@pytest.mark.filterwarnings("ignore:This function")
@pytest.mark.parametrize(
    "code",
    [
        "1.0 * (x.dtype == float), 1.0 * np.issubdtype(x.dtype, np.floating)",
        "1.0 * (k.dtype.kind == 'i'), 1.0 * ((k + 1).dtype.kind == 'i'), 1.0 * (b.dtype == bool)",
        "c = b | True; 1.0 * (c[0] + c[1])",
        "np.asarray(b).sum()",
    ],
)
def test_what_a_stand_in_cannot_answer_is_still_right(code, size):
    assert_same(function(code), ag.jit(function(code)), *data(size))


@SIZES
def test_bools_do_not_subtract(size):
    with pytest.raises(TypeError, match="boolean subtract"):
        ag.jit(function("b - b"))(*data(size))


def test_python_can_take_over_with_an_array_of_bools():
    assert ag.jit(lambda x, b: x * b.sum())(math.inf, np.array([True, False])) == math.inf


def test_an_int_is_real_where_it_must_be(compiles):
    fast = ag.jit(lambda x, n: (x * np.arange(n)).sum() + pow(n, 5, 7))
    assert [fast(0.5, 3), fast(0.5, 4), fast(2.0, 3)] == [1.5 + 5, 3 + 2, 6 + 5]
    assert len(fast.programs()) == 2
    shared = ag.vmap(lambda x, k: x * T[k].sum(), in_axes=(0, None))
    assert shared([1.0, 2.0], np.array([0, 1])).tolist() == [2, 4]
    assert shared([1.0, 2.0], np.array([2, 3])).tolist() == [13, 26]
    assert ag.vmap(lambda k: T[k].sum())(np.array([[0, 1], [2, 3]])).tolist() == [2, 13]
    assert ag.vmap(lambda n: np.arange(n).sum())([3, 5, 3]).tolist() == [3, 10, 3]


def test_a_hessian_over_large_arrays_of_ints(compiles):
    _, k, b = data(300)
    fast = ag.jit(ag.hessian(lambda p, k, b: (k * p[0] * b).sum() * p[1] + p[1] ** 2))
    n = (k * b).sum()
    assert fast(np.array([0.1, 0.2]), k, b * 1).tolist() == [[0, n], [n, 2]]
    fast = ag.jit(ag.hessian(lambda p, k, b: (k * p[0] * b).sum() + p[1] ** 2))
    assert fast(np.array([0.1, 0.2]), k, b * 1).tolist() == [[0, 0], [0, 2]]


def test_refusals_name_the_way_out():
    with pytest.warns(RuntimeWarning, match=r"ag\.take\(table, indices\)"):
        assert ag.jit(lambda x: T[np.where(x > 0, 2, 0)].sum())(np.array([1.0, -1])) == 4.5
    with pytest.raises(TypeError, match=r"np\.isnan for math\.isnan"):
        ag.jit(math.isnan)(1.0)
    with pytest.raises(TypeError, match="mask"):
        ag.take(T, T > 1)
    with pytest.raises(TypeError, match="MaskedArray"):
        ag.jit(np.sum)(np.ma.array([1.0, 2, 3], mask=[0, 1, 0]))
    with pytest.raises(TypeError, match="matrix"):
        ag.jit(lambda m: m * m)(np.eye(2).view(np.matrix))


@pytest.mark.parametrize("make", [Counter, lambda d: defaultdict(float, d)])
def test_a_dict_keeps_its_default(make, compiles):
    fast = ag.jit(lambda d: d["a"] + d["other"])
    assert [fast(make({"a": x})) for x in (1.0, 2.0)] == [1, 2]
    assert ag.jit(lambda d: d.copy().popitem(last=False)[1])(OrderedDict(a=1.0, b=2.0)) == 1


def test_a_frame_may_have_columns_of_any_kind(compiles):
    def f(w, d):
        return (w * d.x[~d.b]).sum() + T[d.k] @ d.x.to_numpy() + d.x[d.name == "p"].sum()

    fast = ag.jit(f)
    for seed in (0, 1):
        frame = pd.DataFrame(dict(zip("xkb", data(6, seed), strict=True)), index=list("uvwxyz"))
        assert_same(f, fast, 2.0, frame.assign(name=list("pqpqqp")))
        assert_same(f, fast, 3.0, frame.assign(name=list("pqpqqp"), x=frame.x + 1))
    assert len(fast.programs()) == 2


def test_pandas_sees_what_is_missing():
    fast = ag.jit(lambda s: (s.count(), s.sum()), on_error="nan")
    assert fast(pd.Series([1.0, 2, 3])) == (3, 6)
    with pytest.warns(RuntimeWarning, match="missing numbers"):
        assert fast(pd.Series([1.0, math.nan, 3])) == (2, 4)
