import math
from math import inf, nan

import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from autograd_lite.core.operations.operation import BUILT_IN
from tests import oracle


def close(expected):
    return pytest.approx(float(expected), rel=1e-12, abs=1e-305)


@pytest.mark.parametrize("name", BUILT_IN)
@oracle.precise
def test_value_and_partials_match_mpmath(name):
    exact, constants = oracle.flat(name), oracle.CONSTANT_INPUTS.get(name, set())
    for point in oracle.points(name):
        node = BUILT_IN[name](*(x if i in constants else V(x) for i, x in enumerate(point)))
        assert node.data == close(oracle.partial_derivative(exact, point)), point
        assert BUILT_IN[name](*point) == node.data
        varied = [i for i in range(len(point)) if i not in constants]
        for i, edge in zip(varied, node.edges, strict=True):
            assert edge.local == close(oracle.partial_derivative(exact, point, i)), (point, i)


@pytest.mark.parametrize("name", BUILT_IN)
def test_partials_never_raise(name):
    special = [0.0, -0.0, 1.0, -1.0, 0.5, 5e-324, 1e-320, 1.7e308, -1.7e308, 710.4, inf, -inf, nan]
    op, arity = BUILT_IN[name], len(oracle.points(name)[0])
    for a in special:
        for b in special:
            point = (a, b, a, b, a)[:arity]
            try:
                out = op(*point)
            except (ValueError, ArithmeticError):
                continue
            assert [type(slope) for slope in op.partials(*point, out)] == [float] * arity, point


@pytest.mark.parametrize(
    ("f", "x", "value", "slope"),
    [
        (ag.sqrt, 0, 0, inf),
        (ag.sqrt, -0.0, 0, inf),
        (lambda x: x**0.5, 0, 0, inf),
        (lambda x: x**-1, 1e-200, 1e200, -inf),
        (ag.asin, 1, math.pi / 2, inf),
        (ag.acos, -1, math.pi, -inf),
        (ag.relu, 0, 0, 0),
        (abs, 0, 0, 0),
        (ag.threshold, 0, 1, 0),
        (ag.leaky_relu, 0, 0, 0.01),
        (lambda x: ag.maximum(x, 2), 2, 2, 0.5),
        (lambda x: ag.minimum(2, x), 2, 2, 0.5),
        (ag.tanh, 1000, 1, 0),
        (ag.sigmoid, -1000, 0, 0),
        (ag.softplus, 1e308, 1e308, 1),
        (lambda x: x**0, 0, 1, 0),
        (lambda x: 0**x, 2, 0, 0),
        (lambda x: ag.logsumexp([x, -inf]), 3, 3, 1),
        (lambda x: ag.logsumexp([x, 1000]), inf, inf, 1),
    ],
)
def test_singular_points(f, x, value, slope):
    y = f(V(x))
    assert (y.data, y.edges[0].local) == (value, slope)


@pytest.mark.parametrize(
    "f",
    [ag.relu, ag.threshold, ag.leaky_relu, lambda x: ag.maximum(x, 1), lambda x: ag.minimum(1, x)],
)
def test_nan_passes_through_gates(f):
    y = f(V(nan))
    assert math.isnan(y.data)
    assert not y.edges[0].blocked


@pytest.mark.parametrize(
    ("f", "error", "words"),
    [
        (lambda: V(-4) ** 0.5, ValueError, r"pow\(-4.0, 0.5\)"),
        (lambda: V(0).log(), ValueError, r"log\(0.0\)"),
        (lambda: ag.asin(2), ValueError, r"asin\(2.0\)"),
        (lambda: 1 / V(0), ZeroDivisionError, r"div\(1.0, 0.0\)"),
        (lambda: V(1000).exp(), OverflowError, r"exp\(1000.0\)"),
        (lambda: ag.dot([V(1), V(2)], [1]), ValueError, "2 for 1"),
        (lambda: ag.logsumexp([]), ValueError, "at least one"),
        (lambda: ag.sin("1"), TypeError, "not str"),
    ],
)
def test_errors_name_the_operation_and_its_inputs(f, error, words):
    with pytest.raises(error, match=words):
        f()


def test_plain_numbers_give_plain_numbers():
    results = [ag.relu(2), ag.where(True, 2, 3), ag.total([1, 1]), ag.dot([1], [1], 1)]
    assert [(type(r), r) for r in results] == [(float, 2.0)] * 4


def test_lazy_branch_runs_only_when_chosen():
    x = V(-2)
    y = ag.where(x > 0, lambda: x.log(), lambda: 3 * x)
    y.backward()
    assert (y.data, x.grad) == (-6, 3)


def test_primitive():
    cube = ag.primitive("cube", value=lambda x: x**3, partials=lambda x, out: [3 * x**2])
    x = V(2)
    cube(x).backward()
    assert (x.grad, cube(2)) == (12, 8)


def test_primitive_is_held_to_the_contract():
    root = ag.primitive("root", value=lambda x: x**0.5, partials=lambda x, out: [0.5 / out])
    with pytest.raises(ValueError, match=r"root\(-1.0\)"):
        root(V(-1))
    assert math.isnan(root(V(0)).edges[0].local)
    with pytest.raises(TypeError, match="one entry for each of its 2"):
        ag.primitive("f", lambda a, b: a * b, lambda a, b, out: [b])(V(1), V(2))
    w = V(2)
    with pytest.raises(TypeError, match="not among its inputs"):
        ag.primitive("f", lambda x: w * x, lambda x, out: [w])(V(1))
