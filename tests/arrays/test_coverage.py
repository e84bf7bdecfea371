"""Each function gives what it gives on floats, with the right derivatives, or refuses clearly."""

import numpy as np
import pytest
import scipy.special

import autograd_lite as ag
from autograd_lite import Value as V
from autograd_lite.arrays import ValueArray
from tests.arrays import examples

SCIPY = """expit log_expit logit gamma gammaln betaln digamma erf erfc ndtr log_ndtr xlogy xlog1py
    entr cbrt exp2 exp10 expm1 log1p round""".split()
NO_DERIVATIVE = {"nextafter", "spacing"}


def ufuncs(module):
    found = {f.__name__: f for f in vars(module).values() if isinstance(f, np.ufunc)}
    return [f for f in found.values() if any(t[0] == "d" and "D" not in t for t in f.types)]


NUMPY = [f for f in ufuncs(np) if f.__name__ not in NO_DERIVATIVE]
WORKING = NUMPY + [getattr(scipy.special, name) for name in SCIPY]


def values(numbers):
    return ag.array([V(x) for x in np.ravel(numbers)]).reshape(np.shape(numbers))


def numbers(result):
    return np.array([x.data if isinstance(x, V) else x for x in ag.array(result).flat])


@pytest.mark.parametrize("ufunc", WORKING, ids=lambda f: f.__name__)
def test_ufuncs_have_numpys_values_and_right_derivatives(ufunc):
    def f(v):
        a, b = v[:2] + (ufunc is np.arccosh), v[2:]
        if ufunc.signature:
            a = np.stack([a, b]) if ufunc.__name__ == "matvec" else a
            return ufunc(a, np.stack([a, b]) if ufunc.__name__ == "vecmat" else b)
        forms = [(a, b), (a, 0.3), (0.3, b), (a[0], b), (a[1], b[1])]
        forms = [(a,), (a[0],)] if ufunc.nin == 1 else [(a, 3)] if ufunc is np.ldexp else forms
        return np.concatenate([ag.array(ufunc(*form)).ravel() for form in forms])

    examples.assert_works(f, np.array([0.35, 0.8, 0.65, 0.17]))


@pytest.mark.parametrize("ufunc", [f for f in WORKING if not f.signature], ids=lambda f: f.__name__)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_ufuncs_agree_at_the_edges_or_raise(ufunc):
    edges = [0.0, -0.0, 1.0, -1.0, 2.5, -2.5, 1e-300, 1e300, np.inf, -np.inf, np.nan]
    seconds = [-1080, 3, 1030] if ufunc is np.ldexp else edges
    for inputs in [(a, b)[: ufunc.nin] for a in edges for b in seconds[: 1 + 10 * ufunc.nin - 10]]:
        if ufunc.__name__ in ("betaln", "gammaln") and not all(0 < x < 1e300 for x in inputs):
            continue  # SciPy has conventions of its own where there is no limit
        expected = np.ravel(ufunc(*inputs)).astype(float)
        try:
            found = numbers(ufunc(values([inputs[0]]), *inputs[1:]))
        except (ValueError, ArithmeticError):
            assert not np.isfinite([*expected, *inputs]).all(), inputs
        else:
            assert found == pytest.approx(expected, rel=1e-12, nan_ok=True), inputs


def test_every_other_ufunc_refuses_in_our_words():
    others = {*ufuncs(np), *ufuncs(scipy.special)} - {*WORKING}
    assert len(others) > 100
    for ufunc in others:
        with pytest.raises(
            TypeError, match=rf"{ufunc.__name__} does not work on Values.*primitive"
        ):
            ufunc(*[values([0.5])] * ufunc.nin)


@pytest.mark.parametrize("code", examples.STRAIGHT + examples.BRANCHING)
def test_common_functions(code):
    examples.assert_works(examples.function(code), examples.POINT)


@pytest.mark.parametrize(
    "f",
    [np.linalg.eigh, np.linalg.svd, np.linalg.qr, np.linalg.pinv, np.fft.fft, np.poly],
    ids=lambda f: f.__name__,
)
def test_other_functions_refuse_in_our_words(f):
    with pytest.raises(TypeError, match=rf"{f.__name__} does not work on Values.*primitive"):
        f(values(np.eye(2)))


@pytest.mark.parametrize(
    "name",
    "sort argsort argmax argmin median max min nanmax nanmean nanmedian nan_to_num unique".split(),
)
def test_nan_has_numpys_place(name):
    point, f = [0.3, np.nan, -0.6, np.inf, 2], getattr(np, name)
    assert numbers(f(values(point))) == pytest.approx(np.ravel(f(point)), nan_ok=True)


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda v: np.maximum(v[0], v[1]), [0.5, 0.5, 0]),
        (lambda v: v[:2].max(), [0.5, 0.5, 0]),
        (np.min, [1 / 3] * 3),
        (lambda v: np.fmax(v[0], 2) + np.clip(v[1], 2, 3), [0.5, 0.5, 0]),
        (lambda v: np.linalg.norm(v - 2) + np.abs(v - 2).sum(), [0, 0, 0]),
    ],
)
def test_ties_share_and_kinks_are_flat(f, expected):
    assert list(ag.grad(f)(np.full(3, 2.0))) == expected


def test_products_and_sums_are_one_node_each():
    v = values(examples.POINT)
    for node in (*(examples.X @ v), v @ v, np.dot(examples.W, v)):
        assert (str(node.op), len(node.ancestry())) == ("dot", 5)
    for node in (v.sum(), np.sum(v), *v.reshape(1, 4).sum(axis=1)):
        assert (str(node.op), node.inputs) == ("total", tuple(v))


def test_comparisons_give_arrays_of_bools():
    v = values([1, np.nan, 3])
    for found, expected in [(v > 2, [0, 0, 1]), (np.isnan(v), [0, 1, 0]), (v == 1, [1, 0, 0])]:
        assert (type(found), found.dtype, list(found)) == (np.ndarray, bool, expected)
    assert ~np.isnan(v[0]) is np.True_
    assert type(v.argsort()) is np.ndarray


def test_every_function_of_ours_maps_over_arrays():
    cube = ag.primitive("cube", lambda x: x**3, lambda x, out: [3 * x * x])
    point = np.array([[0.2, 0.7]])
    for f in (
        *(ag.relu, ag.lgamma, ag.leaky_relu, cube),
        lambda x: ag.maximum(0.5, x),
        lambda x: ag.atan2(V(2), x),
        lambda x: ag.clip(x, 0.3, 1),
        lambda x: ag.where(x > 0.5, x, V(1)),
        lambda x: ag.leaky_relu(-1, x),
    ):
        expected = list(numbers([f(0.2), f(0.7)]))
        assert list(numbers(f(point))) == list(numbers(f(values(point)))) == expected
        assert (type(f(values(point))), f(point).shape) == (ValueArray, (1, 2))
    assert ag.sigmoid(np.array([0, 1])).dtype == float


def test_a_users_own_ufunc_runs():
    f = np.frompyfunc(ag.relu, 1, 1)
    assert list(ag.grad(lambda v: np.log(1 + f(v)).sum())(np.array([-1.0, 1.0]))) == [0, 0.5]
