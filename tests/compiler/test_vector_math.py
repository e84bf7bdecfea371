import itertools
import math
import sys
from math import inf, nan

import mpmath as mp
import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.compiler.llvm import vector_math
from autograd_lite.core.operations.operation import BUILT_IN
from tests import oracle

FUNCTIONS = [{"log1p_of_fraction": "softplus"}.get(name, name) for name in vector_math.FUNCTIONS]


def numbers(rng, count):
    """Of every scale, and near the zeros of sin, cos, log and lgamma."""
    signs = rng.choice([-1, 1], count)
    kinds = [
        signs * 10 ** rng.uniform(-323, 308, count),
        signs * 10 ** rng.uniform(-3, 5.2, count),
        *(rng.uniform(-size, size, count) for size in (1, 9, 28, 746)),
        rng.integers(1, 64_000, count) * (math.pi / 2),
        rng.choice([1, 1, -1, 2], count) + signs * 10 ** rng.uniform(-16, 0, count),
    ]
    return np.concatenate(kinds)


def points(name, count):
    rng = np.random.default_rng(0)
    xs = numbers(rng, count)
    if BUILT_IN[name].arity == 1:
        return [(x,) for x in xs.tolist() if name != "lgamma" or x > 0]  # the rest is C's
    if name == "pow":  # results of every size, and negative bases
        ys = rng.uniform(-740, 709, len(xs)) / np.log(np.abs(xs) + (np.abs(xs) == 1))
        ys *= 10 ** -rng.choice([0, 0.5, 1, 1.5, 2, 3], len(xs))
        ys = np.where(xs < 0, np.rint(ys), ys)
    else:
        ys = np.where(
            rng.random(len(xs)) < 0.5, rng.permutation(xs), xs * rng.uniform(-1, 1, len(xs))
        )
    return list(zip(xs.tolist(), ys.tolist(), strict=True))


def eager(name, point):
    """Under on_error="nan"."""
    return ag.value_and_grad(lambda _: BUILT_IN[name](*point), on_error="nan")(0.0)[0]


def exact(name, point):
    if name == "fmod":
        return math.fmod(*point)
    if name in ("erf", "erfc", "exp", "exp2", "expm1", "softplus", "tanh") and abs(point[0]) > 1e6:
        return eager(name, point)  # at its limit
    return oracle.flat(name)(*map(mp.mpf, point))


def worst_error(name, count):
    """In units in the last place."""
    given = [point for point in points(name, count) if math.isfinite(eager(name, point))]
    f = BUILT_IN[name]
    in_rows = ag.vmap(f, on_error="nan")(*np.transpose(given)).tolist()
    alone = itertools.starmap(ag.jit(f, on_error="nan"), given) if name in ALONE else in_rows
    with mp.workdps(40):
        expected = [exact(name, point) for point in given]
        errors = [
            abs(y - e) / math.ulp(float(e))
            for ys in (in_rows, alone)
            for y, e in zip(ys, expected, strict=True)
        ]
    return np.array(errors, float).max()


ALONE = "exp log log1p softplus tanh erf sin cos".split()  # the others leave a lone number to C


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_error_is_within_4_ulp(name, any_host, compiles):
    assert worst_error(name, 120) <= 4


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_edges_are_those_of_math(name, any_host):
    sizes = [0.0, 5e-324, 1e-200, 0.5, 1.0, 2.0, 3.0, 27.2, 709.7, 710.4, 1e200, 1.7e308, inf, nan]
    edges = [sign * size for size in sizes for sign in (1, -1)]
    given = list(itertools.product(edges, repeat=BUILT_IN[name].arity))
    found = ag.vmap(BUILT_IN[name], on_error="nan")(*np.transpose(given))
    for point, y in zip(given, found.tolist(), strict=True):
        expected = eager(name, point)
        assert y == pytest.approx(expected, rel=2e-15, abs=1e-323, nan_ok=True), point
        assert y != 0 or math.copysign(1, y) == math.copysign(1, expected) or name == "lgamma", (
            point
        )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_code_may_branch_on_each_result(name, compiles):
    point = [1.5 if name == "acosh" else 0.5] * BUILT_IN[name].arity
    expected = 1 if BUILT_IN[name](*point) > 0.6 else 2
    assert ag.jit(lambda *xs: 1 if BUILT_IN[name](*xs) > 0.6 else 2)(*point) == expected


def test_whole_results_are_exact(any_host):
    """Or else floor(log10(x)) would count other digits than Python's."""
    n = np.arange(-300.0, 301)
    assert list(ag.vmap(ag.log10)([float(f"1e{k:.0f}") for k in n])) == list(n)
    assert list(ag.vmap(lambda n: ag.log2(ag.exp2(n)))(n)) == list(n)
    assert list(ag.vmap(ag.cbrt)(n**3)) == list(n)
    assert list(ag.vmap(ag.hypot)(3 * n, 4 * n)) == list(5 * abs(n))
    pairs = [(a, b) for a in range(-40, 41) for b in range(54) if abs(a) ** b < 2**53]
    assert list(ag.vmap(lambda a, b: a**b)(*np.array(pairs, float).T)) == [a**b for a, b in pairs]


if __name__ == "__main__":  # the figures in the docstrings
    for name in sys.argv[2:] or FUNCTIONS:
        print(name, worst_error(name, int(sys.argv[1])))
