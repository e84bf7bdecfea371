"""Values and first derivatives are held to mpmath in test_rules. This is what lies beyond."""

import math
import pickle
import random
from math import inf, nan

import mpmath as mp
import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from autograd_lite.core.operations import special
from autograd_lite.core.operations.operation import BUILT_IN, Operation
from tests import oracle

ENTRIES = [op for op in vars(special).values() if isinstance(op, Operation)]
HELPERS = ("hypot_slope", "mills_ratio", "mills_excess")  # their slopes are second derivatives
NAMES = [op.name for op in ENTRIES if op.name not in HELPERS] + ["asin", "acos"]


@pytest.mark.parametrize("name", NAMES)
@oracle.precise
def test_second_derivatives_match_mpmath(name):
    for point in oracle.points(name):
        indices = range(len(point))
        exact = [
            [oracle.partial_derivative(oracle.flat(name), point, i, j) for j in indices]
            for i in indices
        ]
        if any(abs(x) > 1e300 for row in exact for x in row):
            continue
        found = ag.hessian(lambda xs: BUILT_IN[name](*xs))(list(point))
        for row, exact_row in zip(found, exact, strict=True):
            assert row == pytest.approx(list(map(float, exact_row)), rel=1e-11, abs=1e-300), point


def spread(rng, low, high, signs=(1,)):
    """Evenly over the orders of magnitude, and as often evenly over the first dozens."""
    size = 10 ** rng.uniform(low, high) if rng.random() < 0.5 else rng.uniform(0, 37)
    return rng.choice(signs) * size


@pytest.mark.parametrize(
    ("name", "low", "high", "signs", "error"),
    [
        ("lgamma", -300, 300, [1], 2e-14),
        ("digamma", -300, 300, [1], 1e-15),
        ("ndtr", -300, 1.5, [1, -1], 4e-13),  # one ulp of x moves it by x² ulp
        ("log_ndtr", -300, 150, [-1], 1e-15),
        ("log_ndtr", -300, 1.5, [1], 4e-13),
        ("mills_ratio", -300, 6, [-1], 1e-14),
        ("mills_excess", -300, 6, [-1], 3e-13),
    ],
)
@mp.workdps(60)
def test_values_over_the_whole_range(name, low, high, signs, error):
    rng = random.Random(0)
    for _ in range(400):
        x = spread(rng, low, high, signs)
        exact = float(oracle.flat(name)(mp.mpf(x)))
        assert BUILT_IN[name](x) == pytest.approx(exact, rel=error, abs=0), x


@pytest.mark.parametrize("order", [1, 2, 3, 6])
@mp.workdps(40)
def test_lgamma_has_derivatives_of_every_order(order):
    f = ag.digamma
    for _ in range(order):
        f = ag.grad(f)
    for x in (-12.5, -3.2, -1e-3, 1e-6, 0.5, 1, 7.3, 40, 1e9):
        assert f(x) == pytest.approx(float(mp.psi(order, x)), rel=1e-13, abs=0), x


@pytest.mark.parametrize(
    ("f", "x", "value", "slope"),
    [
        (ag.cbrt, 0, 0, inf),
        (ag.acosh, 1, 0, inf),
        (ag.sign, 0, 0, 0),
        (ag.floor, 2, 2, 0),
        (ag.ceil, inf, inf, 0),
        (round, 2.5, 2, 0),
        (lambda x: x % 1, 3, 0, 1),
        (lambda x: ag.hypot(x, 0), 0, 0, 0),
        (lambda x: ag.clip(x, 0, 1), 1, 1, 0.5),
        (lambda x: x.clip(None, 1), -1e308, -1e308, 1),
        (lambda x: ag.xlogy(0, x), 0, 0, 0),
        (lambda x: ag.xlogy(x, 0), 0, 0, -inf),
        (lambda x: ag.logaddexp(x, -inf), 3, 3, 1),
        (lambda x: ag.logaddexp(x, -inf), -inf, -inf, 0.5),
        (lambda x: ag.logaddexp(x, 0), inf, inf, 1),
        (ag.digamma, inf, inf, 0),
        (ag.ndtr, -inf, 0, 0),
        (ag.log_ndtr, inf, 0, 0),
        (ag.log_ndtr, -inf, -inf, inf),
    ],
)
def test_singular_points(f, x, value, slope):
    assert ag.value_and_grad(f)(x) == (value, slope)


@pytest.mark.parametrize("op", ENTRIES, ids=str)
def test_nan_passes_through(op):
    assert math.isnan(op(V(nan), *[1.0] * ((op.arity or 2) - 1)).data)
    assert pickle.loads(pickle.dumps(op)) is op


@pytest.mark.parametrize(
    ("f", "x"),
    [(ag.lgamma, 0), (ag.lgamma, -3), (ag.digamma, 0), (ag.digamma, -2), (ag.atanh, 1)],
)
def test_poles_raise(f, x):
    with pytest.raises((ValueError, ZeroDivisionError), match=rf"{f}\({x}.0\) is undefined"):
        f(V(x))
    assert math.isnan(ag.grad(f, on_error="nan")(x))


def test_overflow_has_its_sign():
    assert ag.value_and_grad(ag.exp2, on_error="nan")(2000) == (inf, inf)
    assert ag.value_and_grad(special.gamma, on_error="nan")(-1e-320)[0] == -inf


def test_remainders_are_pythons():
    numbers = [0.1, -0.1, 1.0, -1.0, 3.0, 7.5, -7.5, 1e-20, -1e-20, 1e17, 0.0, inf, -inf]
    for a in numbers:
        for b in filter(None, numbers):
            for found in (divmod(V(a), b), divmod(a, V(b)), (V(a) // V(b), V(a) % V(b))):
                assert [x.data for x in found] == pytest.approx(divmod(a, b), 0, 0, nan_ok=True)
    with pytest.raises(ZeroDivisionError, match=r"mod\(1.0, 0.0\)"):
        V(1) % 0


def test_rounding_is_pythons():
    rng = random.Random(0)
    for _ in range(3000):
        digits = rng.randint(-5, 8)
        half = float(f"{rng.randint(-9999, 9999)}5e{-digits - 1}")
        for x in (half, math.nextafter(half, 0), spread(rng, -300, 300, (1, -1))):
            assert round(V(x), digits).data == round(x, digits), (x, digits)
    assert [f(V(-2.5)) for f in (int, math.floor, math.ceil, math.trunc)] == [-2, -3, -2, -2]


@pytest.mark.parametrize(
    ("f", "x", "edge"),
    [
        (ag.log2, 3, "1/(x·ln 2)"),
        (ag.exp2, 3, "2^x·ln 2"),
        (ag.lgamma, 2.5, "ψ(x)"),
        (ag.digamma, 2.5, "ψ′(x)"),
        (ag.log_ndtr, -9, "φ(x)/Φ(x)"),
        (lambda x: ag.hypot(x, 4), 3, "x/hypot(x, 4)"),
        (lambda x: ag.clip(x, 0, 1), 0.5, "[0 < x]·[x < 1]"),
    ],
)
def test_slopes_are_written_as_in_a_textbook(f, x, edge):
    x = V(x, label="x")
    assert edge in str(ag.explain(f(x).named("y"), x))
