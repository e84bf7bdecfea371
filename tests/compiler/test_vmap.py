import math

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn

TABLE = np.arange(3 * 70).reshape(70, 3)
weigh = ag.vmap(lambda row: row[0] + 2 * row[1] - row[2] / 4)


def unaligned(array):
    return np.frombuffer(b"." + array.astype(float).tobytes(), float, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "rows",
    [
        *(TABLE.astype(kind) for kind in ("u2", "i8", "f2", ">f8", "g", "?", "O")),
        (TABLE // 3).astype("u1"),  # which does not overflow
        *(TABLE[:0], TABLE[:1], TABLE[::-3], np.asfortranarray(TABLE), unaligned(TABLE)),
        *(np.broadcast_to(TABLE[1], (99, 3)), pd.DataFrame(TABLE), TABLE.tolist()),
        np.arange(3e6).reshape(-1, 3),
    ],
)
def test_any_real_array_gives_the_right_result(rows, compiles):
    assert np.array_equal(weigh(rows), np.asarray(rows, float) @ [1, 2, -0.25])


@pytest.mark.parametrize("width", [1, 2, 5, 8, 19])
def test_rows_of_any_width_go_in_and_out(width, any_host, compiles):
    X = np.random.default_rng(0).normal(size=(131, width))
    assert np.array_equal(ag.vmap(lambda row: row[::-1] * 2)(X), X[:, ::-1] * 2)


def test_results_have_jaxs_shapes():
    X = np.ones((5, 2, 3))
    first, rest = ag.vmap(lambda m: (m[0, 0], {"rows": m.sum(axis=1), "one": [1.0]}))(X)
    assert (first.shape, rest["rows"].shape, rest["one"][0].shape) == ((5,), (5, 2), (5,))
    assert ag.vmap(lambda v: v.sum(), in_axes=1)(TABLE).tolist() == TABLE.sum(axis=0).tolist()
    assert ag.vmap(lambda p: p["a"] * p["b"][0])(
        {"a": [1, 2], "b": [np.array([3, 4])]}
    ).tolist() == [3, 8]


def test_it_nests_with_itself_and_with_jit():
    outer = ag.vmap(ag.vmap(lambda a, b: a * b, (None, 0)), (0, None))
    assert outer([1, 2], np.array([3, 4, 5])).tolist() == [[3, 4, 5], [6, 8, 10]]
    assert ag.jit(lambda X: weigh(X).sum())(TABLE[:2]) == weigh(TABLE[:2]).sum()


def test_per_row_gradients_by_a_shared_matrix(any_host, compiles):
    rng = np.random.default_rng(0)
    W, X = rng.normal(size=(7, 9)), rng.normal(size=(40, 9))
    f = ag.grad(lambda W, x: np.tanh(W @ x).sum(), (0, 1))
    by_W, by_x = ag.vmap(f, (None, 0))(W, X)
    slopes = 1 - np.tanh(X @ W.T) ** 2
    assert np.allclose(by_W, slopes[:, :, None] * X[:, None, :], rtol=1e-9)
    assert np.allclose(by_x, slopes @ W, rtol=1e-9)


def test_a_model_predicts_with_its_current_parameters(compiles):
    model = nn.MLP(3, [20, 11, 1], seed=0)
    predict = ag.vmap(model)
    assert np.array_equal(predict(list(TABLE[:3])), predict(TABLE[:3]))
    for _ in range(2):
        assert predict(TABLE) == pytest.approx([model(row).data for row in TABLE])
        model.set_parameters([-p.data for p in model.parameters()])


def test_a_faulty_row_is_named_or_is_nan():
    xs = np.ones(500)
    xs[[7, 321]] = math.nan, -1
    with pytest.raises(ValueError, match=r"Row 321: log\(-1"):
        ag.vmap(ag.log)(xs)
    assert np.isnan(ag.vmap(ag.log, on_error="nan")(xs)).nonzero()[0].tolist() == [7, 321]
    assert ag.vmap(ag.grad(ag.sqrt))([4, 0]).tolist() == [0.25, math.inf]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ag.vmap(ag.atan2)([1, 2], [1, 2, 3]), r"\[2, 3\]"),
        (lambda: ag.vmap(ag.atan2)([1, 2], 3), "None"),
        (lambda: ag.vmap(ag.atan2, (0,))([1], [1]), "in_axes"),
        (lambda: ag.vmap(ag.sin, None)(1), "at least one"),
        (lambda: weigh([[1, 2, 3], [1]]), "unequal"),
        (lambda: ag.vmap(ag.sin)(np.array([1j])), "complex"),
        (lambda: ag.vmap(ag.sin)(np.array(["1"], object)), "not a number"),
        (lambda: ag.vmap(ag.sin)([V(1)]), r"vmap\(grad\(f\)\)"),
        (lambda: ag.grad(lambda v: ag.vmap(ag.sin)(v).sum())(np.ones(2)), "ag.vsum"),
        (lambda: ag.vmap(nn.Neuron(2))(TABLE), "2 input"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


def test_a_result_that_is_still_in_use_is_never_overwritten(any_host):
    double, xs = ag.vmap(lambda x: 2 * x), np.arange(600_001.0)
    view = double(xs)[1:]
    for scale in (3, 5):
        assert np.array_equal(double(scale * xs), 2 * scale * xs)
    assert np.array_equal(view, 2 * xs[1:])


def test_a_shared_argument_may_set_the_shape_of_the_result(compiles):
    powers = ag.vmap(lambda x, n: ag.array([x**k for k in range(n)]), (0, None))
    for n in (1, 3, 1, 3):
        assert powers([2, 3], n).tolist() == [[1, 2, 4][:n], [1, 3, 9][:n]]
    with pytest.raises(TypeError, match="same shape for every row"):
        ag.vmap(lambda n: [1] * n)([1, 2])


def test_rows_that_leave_a_while_loop_at_different_turns_have_their_gradients():
    def root(x, a):
        """The w with w·e^(aw) = x, by Newton's method."""
        w, step = x, 1.0
        while abs(step) > 1e-13:
            step = (w - x * ag.exp(-a * w)) / (1 + a * w)
            w -= step
        return w

    x, a = np.random.default_rng(0).uniform(0.1, 2, (2, 500))
    w, (by_x, by_a) = ag.vmap(ag.value_and_grad(root, (0, 1)))(x, a)
    assert w * np.exp(a * w) == pytest.approx(x, rel=1e-12)
    assert by_x == pytest.approx(w / (x * (1 + a * w)), rel=1e-10)
    assert by_a == pytest.approx(-w * w / (1 + a * w), rel=1e-10)


def test_a_rare_branch_is_found_among_very_many_rows():
    x = np.ones(600_000)
    x[123_457] = -2
    assert np.array_equal(ag.vmap(lambda x: x if x > 0 else -x)(x), abs(x))
