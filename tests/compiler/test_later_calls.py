"""A first call that agrees with Python by accident must not make later calls wrong."""

import math
from collections import defaultdict
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import autograd_lite as ag
from autograd_lite import nn
from tests.compiler.test_checks import FRAME, one_warning

pytestmark = pytest.mark.filterwarnings("ignore:This function")
X, GLOBAL, BYTES = np.arange(1.0, 7).reshape(2, 3), np.ones(3), np.uint8([1, 100])
ITEMS = [1.0, 2.0]


def scaled(x):
    return (x / 255 if x.dtype == np.uint8 else x).sum()


def swallowing(x):
    try:
        p = stats.norm.cdf(x)
    except Exception:
        p = 0.0
    return 1.0 if p > 0.9 else x


def suppressing(x):
    p = 0.0
    with suppress(TypeError):
        p = math.exp(x)
    return 1.0 if p > 9 else x


def assert_same(f, calls, **options):
    compiled = ag.jit(f, **options)
    for call in calls:
        assert compiled(*call) == pytest.approx(f(*call), rel=1e-6)


@pytest.mark.parametrize(
    ("f", "calls"),
    [
        (scaled, [[np.full(3, x, np.uint8)] for x in (0, 200)]),
        (scaled, [[np.full(2**20 + 1, x, np.uint8)] for x in (0, 200)]),
        (lambda x: x * x if type(x) is int else x, [[1], [3]]),
        (lambda x, n: len(range(n)) * (x * x if type(x) is int else x), [[1, 2], [3, 2]]),
        (lambda d, w: w * d.select_dtypes("number").to_numpy().sum(), [[FRAME, 0], [FRAME, 1]]),
        (lambda d: d.a.std() + d.a.median(), [[FRAME], [FRAME[["a", "b"]]]]),
        (lambda a, b: 0.0 if a is b else (a + b).sum(), [[X, 2 * X], [X, X]]),
        (lambda a, b: 0.0 if id(a) == id(b) else sum(a + b), [[ITEMS, [3.0, 4.0]], [ITEMS] * 2]),
        (lambda a, b: 0.0 if a is b else a.sum(), [[FRAME.a, 2 * FRAME.a], [FRAME.a] * 2]),
        (lambda x: 0.0 if x is GLOBAL else x.sum(), [[np.zeros(3)], [GLOBAL]]),
        (lambda x: x.ravel("K")[1], [[X], [np.asfortranarray(X)]]),
        (lambda x: 1 * ((x[0] > 5) + (x[1] > 5)), [[np.array([9.0, x])] for x in (1, 9)]),
        (swallowing, [[0.5], [3.0]]),
        (suppressing, [[0.5], [3.0]]),
        (lambda n: (BYTES * n).sum(), [[1], [3]]),
    ],
)
def test_a_later_call_is_pythons(f, calls):
    assert_same(f, calls)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("size", [1, 3, 300, 3000])
@pytest.mark.parametrize(
    ("f", "kind", "calls"),
    [
        (lambda a, b: np.abs(a - b).sum(), np.uint8, [(5, 5), (5, 3), (3, 5)]),
        (lambda a, b: (a - b).mean(), np.uint64, [(5, 3), (3, 5)]),
        (lambda a, b: np.mean(a**2), np.int16, [(0, 0), (300, 0)]),
        (lambda a, b: 1.0 * (a[0] + 1), np.int8, [(0, 0), (127, 0)]),
        (lambda a, b: 0.5 * (a @ b), np.int32, [(1, 1), (70_000, 70_000)]),
        (lambda a, b: 1 * np.isinf(np.exp(a)).any(), np.float32, [(1, 0), (90, 0)]),
        (lambda a, b: (a / (a * b))[0], np.float16, [(2, 2), (300, 300)]),
        (lambda a, b: np.where((a > 20) & (a < 60), a * a, 0).sum(), np.uint8, [(0, 0), (25, 0)]),
        (lambda a, b: (a * b).mean() if a[0] < 50 else 0, np.uint8, [(1, 1), (40, 40)]),
    ],
)
def test_a_small_dtype_overflows_as_in_numpy(f, kind, calls, size):
    assert_same(f, [[np.full(size, x, kind) for x in call] for call in calls])


@pytest.mark.parametrize("size", [3, 3000])
def test_small_dtypes_that_do_not_overflow_compile(size, compiles):
    images = [[np.full(size, x, np.uint8)] for x in (0, 200)]
    assert_same(lambda x: x.sum() + (x / 255).mean() + (x.astype(int) * x).sum(), images)
    assert_same(lambda x: x.sum() if x[0] > 50 else 0, images[1:])
    labels = np.arange(size) % 2
    assert_same(lambda y, w: ((2 * y - 1) * w).sum(), [[labels.astype(np.int8), 0.5]])
    assert_same(lambda y, w: ((1 - y) * w).sum(), [[labels.astype(np.uint8), 0.5]])
    assert_same(lambda i, w: ag.take(w, i).sum(), [[labels.astype(np.int32), np.ones(2)]])


@pytest.mark.parametrize(
    ("f", "rows"),
    [
        (scaled, np.uint8(np.arange(1200).reshape(300, 4) // 5)),
        (lambda x: (x * x).mean(), np.uint8(np.arange(1200).reshape(300, 4) // 5)),
        (lambda x: x * x if type(x) is int else x, list(range(300))),
        (swallowing, np.linspace(0, 3, 300)),
    ],
)
def test_a_later_row_is_pythons(f, rows):
    expected = list(map(f, rows))
    assert ag.vmap(f)(rows) == pytest.approx(expected)
    assert ag.vsum(f)(rows) == pytest.approx(sum(expected))
    assert ag.jit(ag.vsum(f))(rows) == pytest.approx(sum(expected))
    assert ag.scan(lambda c, x: (c + f(x), None), 0.0, rows)[0] == pytest.approx(sum(expected))


@pytest.mark.parametrize("targets", [[0, 1, 2] * 20, [0.5] * 150 + [3]])
def test_fit_sees_a_type_test_on_any_example(targets):
    def loss(p, t):
        return (p - (t * t if type(t) is int else t)) ** 2

    def fit(compiled):
        optimizer = nn.SGD((model := nn.Neuron(1, None, seed=0)).parameters(), 0.01)
        rows = [[1.0]] * len(targets)
        return nn.fit(model, rows, targets, loss, optimizer, epochs=1, seed=0, compiled=compiled)

    assert fit(True).loss == pytest.approx(fit(False).loss)


def test_an_error_that_python_catches_too_compiles(compiles):
    def f(x, y=None):
        try:
            return x / len(x)
        except TypeError:
            return 2 * x + (y is None)

    assert_same(f, [[1.0], [3.0]])


def test_a_handler_comes_before_nan():
    def f(x):
        try:
            return 1 / x + x**400
        except ArithmeticError:
            return -1.0

    assert_same(f, [[1.0], [0.0], [10.0]], on_error="nan")
    assert ag.vmap(f, on_error="nan")([1.0, 0.0, 10.0]).tolist() == [2, -1, -1]


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: (x * x if np.issubdtype(x.dtype, np.floating) else x).sum(), np.array([3.0])),
        (lambda x: x * x if isinstance(x, float) else x, 1.0),
    ],
)
def test_the_derivative_of_another_function_is_refused(f, x):
    compiled = ag.jit(ag.value_and_grad(f))
    for _ in range(2):
        with pytest.raises(TypeError, match="another result on Values"):
            compiled(x)


def test_files_that_pure_libraries_read_are_not_stale(tmp_path):
    npz, npy = str(tmp_path / "k.npz"), str(tmp_path / "k.npy")
    first = ag.jit(lambda x: x * sparse.load_npz(npz).sum())
    second = ag.jit(lambda x: x * np.lib.format.open_memmap(npy)[0])
    for k in 1.0, 2.0:
        sparse.save_npz(npz, sparse.csr_matrix([[k]])), np.save(npy, [k])
        assert first(1.0) == second(1.0) == k


def test_numpy_is_a_library_wherever_it_is_installed(monkeypatch, compiles):
    monkeypatch.setattr("autograd_lite.compiler.trace.reads._is_installed", lambda file: False)
    assert ag.jit(lambda x: np.ravel(x).sum())(X) == 21


def test_a_write_that_changes_nothing_at_first():
    state = np.zeros(3)

    def f(x):
        state[:] = x
        return 2 * x

    compiled = ag.jit(f)
    assert one_warning("writes to state", lambda: compiled(0.0)) == 0 and not state.any()
    assert compiled(2.0) == 4 and state.tolist() == [2, 2, 2]


def test_the_order_of_a_short_dict_is_watched(compiles):
    table = {"a": 1.0, "b": 2.0}
    f = ag.jit(lambda x: x * next(iter(table.values())))
    assert f(1.0) == f(1.0) == 1
    table["a"] = table.pop("a")
    assert f(1.0) == 2


def test_only_the_keys_that_are_looked_up_are_watched(compiles):
    table = {"a": [1.0], "b": 2.0}
    f = ag.jit(lambda x: x * table["a"][0])
    assert f(1.0) == 1
    (program,), table["b"] = f.programs(), 3.0
    assert f(1.0) == 1 and f.programs()[0] is program
    table["a"][0] = 4.0
    assert f(1.0) == 4
    table["a"] = [5.0]
    assert f(1.0) == 5


def test_reading_a_defaultdict_argument_fills_it_in(compiles):
    f = ag.jit(lambda d: d["a"] + d["b"])
    for _ in range(2):
        assert f(given := defaultdict(int, a=1)) == 1 and list(given) == ["a", "b"]


def test_a_row_of_a_frame_has_no_attributes():
    with pytest.raises(TypeError, match=r"no \.x\. Pass the columns"):
        ag.vmap(lambda row: row.x + row.name)(pd.DataFrame({"x": [1.0, 2.0]}))
