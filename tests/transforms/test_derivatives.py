import math

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from tests import graphs, oracle


@pytest.mark.parametrize("seed", range(40))
def test_gradients_and_hessians_match_mpmath(seed):
    f, point = graphs.random_function(seed)

    def exact(*indices):
        with oracle.mp.workdps(200):
            return float(
                oracle.partial_derivative(lambda *xs: f(*xs, m=oracle.exact), point, *indices)
            )

    assert ag.grad(f, (0, 1, 2))(*point) == pytest.approx([exact(i) for i in range(3)], abs=1e-11)
    second = [[exact(i, j) for j in range(3)] for i in range(3)]
    assert np.allclose(ag.hessian(lambda v: f(*v))(point), second, rtol=1e-9, atol=1e-10)


def test_higher_orders():
    assert ag.grad(ag.grad(ag.grad(lambda x: x**3)))(0) == 6
    assert ag.grad(ag.grad(lambda x: ag.sin(x) ** 2))(0) == 2


def test_an_inner_variable_is_never_confused_with_an_outer_one():
    assert ag.grad(lambda x: x * ag.grad(lambda y: x + y)(x))(5.0) == 1
    assert ag.grad(lambda x: x * ag.grad(lambda y: x * y)(2.0))(5.0) == 10


def test_gradients_have_their_arguments_shape():
    found = ag.grad(lambda p: p["a"][0] * p["a"][1][0] + (p["m"] ** 2).sum())(
        {"a": [2, (3,)], "m": np.array([[1, 2]])}
    )
    assert found["a"] == [3, (2,)]
    assert found["m"].tolist() == [[2, 4]]


def test_jacobian_layouts_are_transposes():
    def f(v):
        return [v[0] * v[1], v[1], 7.0]

    assert ag.jacobian(f)([2, 3]) == [[3, 2], [0, 1], [0, 0]]
    assert ag.jacobian(f, layout="denominator")(np.array([2, 3])).tolist() == [[3, 0, 0], [2, 1, 0]]


def test_a_tall_jacobian_over_one_long_history():
    def growth(v):
        sizes = [v[0]]
        for _ in range(5000):
            sizes.append(sizes[-1] * v[1])
        return sizes

    t = np.arange(5001)
    expected = np.column_stack([1.001**t, 2 * t * 1.001 ** (t - 1)])
    assert np.allclose(ag.jacobian(growth)([2, 1.001]), expected, rtol=1e-10)


def test_a_value_from_outside_keeps_its_gradient():
    w = V(3)
    slope = ag.grad(lambda x: w**2 * x)(1.0)
    assert w.grad == 0
    slope.backward()
    assert (slope.data, w.grad) == (9, 6)
    assert type(ag.grad(lambda x: x * x)(1)) is float


def test_inside_a_transform_equality_compares_numbers():
    assert ag.grad(lambda a, b: a if a == b else 2 * a)(1, 1) == 1


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="jacobian"):
        ag.grad(lambda x: [x, x])(1)
    with pytest.raises(TypeError, match="argnums=1"):
        ag.grad(ag.sin, 1)(1)
    with pytest.raises(ag.UndefinedGradient):
        ag.grad(lambda x: x.sqrt() ** 2)(0)


def test_a_primitive_written_with_math_has_first_derivatives_only():
    sine = ag.primitive("sine", math.sin, lambda x, out: [math.cos(x)])
    assert ag.grad(sine)(0) == 1
    with pytest.raises(TypeError, match="first derivatives"):
        ag.grad(ag.grad(sine))(0)
