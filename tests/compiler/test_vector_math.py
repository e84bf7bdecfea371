import math
import sys

import mpmath as mp
import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.compiler.llvm.vector_math import FUNCTIONS

DOMAINS = {"exp": (-746, 709.7), "log": (5e-324, math.inf), "log1p": (-1 + 1e-16, math.inf)}


def worst_error(name, samples):
    """In units in the last place, over every scale, and near the zeros of sin, cos and log."""
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], samples)
    xs = np.concatenate(
        [
            signs * 10 ** rng.uniform(-323, 308, samples),
            signs * 10 ** rng.uniform(-3, 5.2, samples),
            rng.uniform(-7, 7, samples),
            rng.uniform(-746, 710, samples),
            rng.integers(1, 64_000, samples) * (math.pi / 2),
            1 + signs * 10 ** rng.uniform(-16, 0, samples),
        ]
    )
    low, high = DOMAINS.get(name, (-1e100, 1e100))
    xs = xs[(low <= xs) & (xs <= high)]
    f = getattr(ag, name)
    found = ag.vmap(f, on_error="nan")(xs).tolist(), map(ag.jit(f, on_error="nan"), xs.tolist())
    with mp.workdps(40):
        exact = [getattr(mp, name)(mp.mpf(x)) for x in xs.tolist()]
        errors = [
            abs(y - e) / math.ulp(float(e)) for ys in found for y, e in zip(ys, exact, strict=True)
        ]
    return np.array(errors, float).max()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_error_is_within_4_ulp(name, any_host):
    assert worst_error(name, 300) <= 4


if __name__ == "__main__":  # the figures in the docstrings
    for name in FUNCTIONS:
        print(name, worst_error(name, int(sys.argv[1])))
