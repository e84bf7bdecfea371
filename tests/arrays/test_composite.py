"""The functions that lazy arrays use are NumPy's, as seen on floats."""

import numpy as np
import pytest

from autograd_lite.arrays.composite import FOR_LAZY

A = np.cos(np.arange(24.0)).reshape(2, 3, 4)
M, v = A[0], A[1, 0]
CALLS = """mean(A); mean(A, (0, 2), keepdims=True); var(A, -1, ddof=1); var(v, correction=1)
    std(A, 0, ddof=1); average(A, 1, [1, 2, 3]); average(v, weights=v); ptp(M, 1)
    nansum(np.where(M > 0, M, np.nan), 0); nanmean(np.where(M > 0, M, np.nan))
    nanvar(np.where(M > -0.5, M, np.nan), 1, ddof=1)
    diff(A, 2, axis=1); diff(v > 0); trapezoid(M, v); trapezoid(A, dx=0.5, axis=1)
    trapezoid(M, M**2, axis=0); polyval(v, M); polyval([3], v); trace(A, 1, 1, 2)
    einsum('ijk,jk->ki', A, M); einsum('jk,k', M, v); einsum('kj,lj', M, M); einsum('i,j->', v, v)
    einsum('ijk,jl->lki', A, M); einsum('i,i', v, v); einsum('i,j->ji', v, v[1:])
    tensordot(A, M); tensordot(A, M, ([2, 1], [1, 0])); tensordot(v, v, 0); dot(A, v)
    dot(M, A.swapaxes(1, 2)); inner(A, M); inner(2, M); inner(M, v); vdot(M, M); outer(M, v)
    linalg.norm(A, axis=1); linalg.norm(M, -1); linalg.norm(v, 0); linalg.norm(A, 3, 0, True)
    interp(M, np.sort(v), v, left=9); interp(5 * v, [1, 0, 2], [1, 3, 2], period=4)"""
CALLS = CALLS.replace("\n", ";").split(";")
CALLS += [
    f"{name}(A.ravel()[:{a}], A.ravel()[-{b}:], {mode!r})"
    for name in ("convolve", "correlate")
    for a, b in [(7, 4), (4, 7), (6, 3), (3, 6), (4, 4)]
    for mode in ("full", "same", "valid")
]


@pytest.mark.filterwarnings("ignore:numpy.dot received:DeprecationWarning")  # of a 3-D operand
def test_each_gives_numpys_result():
    for call in map(str.strip, CALLS):
        name, _, arguments = call.partition("(")
        expected, found = eval(f"np.{call}"), eval(f"FOR_LAZY[np.{name}]({arguments}")
        assert np.shape(found) == np.shape(expected), call
        assert found == pytest.approx(expected, rel=1e-12, abs=1e-14), call


def test_an_option_that_is_lacking_is_left_to_numpy():
    assert FOR_LAZY[np.mean](A, dtype=float) is NotImplemented
    assert FOR_LAZY[np.einsum]("ii", M[:, :3]) is NotImplemented
