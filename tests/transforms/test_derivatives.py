import copy
import math
import pickle
import random

import numpy as np
import pytest
import scipy.optimize

import autograd_lite as ag
from autograd_lite import Value as V, nn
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


@pytest.mark.parametrize("seed", range(60))
def test_one_answer_on_floats_on_values_and_inside_grad(seed):
    smooth, point = graphs.random_function(seed)
    point = [random.Random(seed + i).choice([x, 0.0, 1.0]) for i, x in enumerate(point)]

    def f(a, b, c):
        y = smooth(a, b, c) * (3 if a == b else 0.5) + (b != c) + max(a, b, c)
        return y + [a, b].index(b) + ag.where((a >= b) | (c == 1), lambda: b * c, 7)

    assert f(*point) == f(*map(V, point)).data == ag.value_and_grad(f, (0, 1, 2))(*point)[0]


def test_a_number_that_changes_later_changes_no_slope():
    w = V(2)

    def f(x):
        terms = []
        for number in (2, 3, 5):
            w.data = number
            terms.append(w * w * x**2)
        w.data = 10
        return sum(terms)

    assert ag.grad(f)(1.0).data == ag.grad(ag.grad(f))(1.0).data == 2 * (4 + 9 + 25)
    ag.grad(f)(1.0).backward()
    assert w.grad == 2 * 2 * (2 + 3 + 5)


def test_the_pullback_keeps_the_numbers_of_its_call():
    w = V(2)
    _, back = ag.vjp(lambda x: w * x * x, 3.0)
    for w.data in (5, 7):
        assert back(1.0) == (12,)


def test_an_argument_that_is_handed_on_must_still_be_used():
    model = nn.Neuron(1, "tanh")
    for derivative in ag.hessian, lambda f: ag.jacobian(ag.hessian(f)):
        with pytest.raises(TypeError, match="with_parameters"):
            derivative(lambda p: model(0.5) ** 2)(model.parameters())


def test_a_node_may_be_passed_twice():
    x = V(3)
    assert ag.grad(lambda a, b: a * a * b)(x, x) == 18
    assert ag.hessian(lambda a, rest: a * a * rest[0])(x, rest=[x]) == 6


def test_a_function_that_goes_round_its_argument_is_refused():
    model, w = nn.MLP(1, [2, 1], "tanh", seed=0), V(2)
    doubled = 2 * w
    for f, given in [
        (lambda p: model(0.5), model.parameters()),
        (lambda p: model(0.5) + p[0] ** 2, model.parameters()),
        (lambda p: doubled**2, w),
        (lambda p: w, w),
    ]:
        with pytest.raises(TypeError, match="with_parameters"):
            ag.grad(f)(given)


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy])
def test_a_copy_of_an_argument_carries_its_gradient(clone):
    assert ag.grad(lambda v: sum(clone(v)))([1.0, 2.0]) == [1, 1]
    assert ag.grad(ag.grad(lambda x: clone(clone(x) * x) * x))(2.0) == 12
    assert ag.grad(lambda x: ag.grad(lambda y: clone(x) * y)(1.0))(2.0) == 1
    with pytest.raises(TypeError, match="deepcopy"):
        ag.grad(lambda x: pickle.loads(pickle.dumps(x)))(1.0)


def test_a_lazy_branch_gives_a_node_whichever_way_it_goes():
    assert ag.grad(lambda v: ag.where(v[0] > 0, lambda: v[0].log(), 0).exp())([-1.0]) == [0]


def polar(r, angle):
    return {"x": r * ag.cos(angle), "y": [r * ag.sin(angle)]}


def test_jvp_and_vjp_multiply_by_the_jacobian():
    c, s = math.cos(0.3), math.sin(0.3)
    value, tangent = ag.jvp(polar, (2, 0.3), (5, 7))
    assert value == {"x": 2 * c, "y": [2 * s]}
    assert [tangent["x"], *tangent["y"]] == pytest.approx([5 * c - 14 * s, 5 * s + 14 * c])
    same, back = ag.vjp(polar, 2, 0.3)
    assert same == value
    assert back({"y": (7,), "x": 5}) == pytest.approx((5 * c + 7 * s, -10 * s + 14 * c))
    with pytest.raises(ValueError, match="keys"):
        back({"x": 1})
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        ag.jvp(np.sin, (np.ones(2),), ([1, 2, 3],))


@pytest.mark.parametrize("seed", range(10))
def test_forward_and_reverse_nest_in_any_order(seed):
    g, point = graphs.random_function(seed)
    f, v = (lambda x: g(*x)), [0.3, -1.0, 2.0]
    expected = pytest.approx(np.array(ag.hessian(f)(point)) @ v, abs=1e-10)
    assert ag.jvp(ag.grad(f), [point], [v])[1] == expected
    assert ag.grad(lambda x: ag.jvp(f, [x], [v])[1])(point) == expected
    assert ag.vjp(ag.grad(f), point)[1](v)[0] == expected
    assert ag.grad(lambda t: ag.jvp(f, [point], [t])[1])(v) == pytest.approx(ag.grad(f)(point))


def test_forward_mode_honours_gates():
    assert ag.jvp(lambda x: x.relu().sqrt(), (-1,), (1,)) == (0, 0)
    assert ag.jvp(lambda x, y: x.sqrt() + y, (0, 1), (0, 1)) == (1, 1)
    with pytest.raises(ag.UndefinedGradient):
        ag.jvp(lambda x: x.sqrt() ** 2, (0,), (1,))


def test_has_aux():
    def f(x):
        return x**3, {"square": x * x, "note": "text", "count": 3}

    aux = {"square": 4.0, "note": "text", "count": 3}
    assert ag.grad(f, has_aux=True)(2) == ag.jacobian(f, has_aux=True)(2) == (12, aux)
    assert ag.value_and_grad(f, has_aux=True)(2) == ((8, aux), 12)
    assert ag.hessian(f, has_aux=True)(2) == (12, aux)
    assert ag.jvp(f, (2,), (1,), has_aux=True) == (8, 12, aux)
    found = ag.vjp(f, 2, has_aux=True)[2]
    assert list(map(type, found.values())) == [float, str, int]
    assert ag.grad(lambda x: ag.grad(f, has_aux=True)(x)[1]["square"])(2) == 4
    with pytest.raises(TypeError, match="pair"):
        ag.grad(ag.sin, has_aux=True)(1)


def test_on_error_nan_raises_nothing():
    def run(f, x):
        return ag.value_and_grad(f, on_error="nan")(x)

    assert run(ag.exp, 1000) == (math.inf, math.inf)
    assert run(ag.sinh, -1000) == (-math.inf, math.inf)
    assert run(lambda x: x**3, -1e200) == (-math.inf, math.inf)
    for f in (ag.log, lambda x: ag.threshold(1 / x), lambda x: x + 1 / x.data):
        assert np.isnan(run(f, 0)).all()
    for f in (lambda x: [x * int(x.exp())], lambda x: [x * math.floor(ag.log(-x))]):
        assert np.isnan(ag.jacobian(f, on_error="nan")(1000)).all()
    value, slope = run(lambda x: x.sqrt() ** 2, 0)
    assert value == 0 and math.isnan(slope)
    assert run(ag.sqrt, 0) == (0, math.inf)
    assert np.isnan(ag.hessian(lambda v: v[0].log() + v[1], on_error="nan")([-1, 1])).all()
    with pytest.raises(OverflowError, match='on_error="nan"'):
        ag.grad(ag.exp)(1000)


def test_bfgs_gets_past_a_trial_step_that_overflows():
    """NIST's BoxBOD, from its first starting point."""
    x, y = np.array([1, 2, 3, 5, 7, 10]), np.array([109, 149, 149, 191, 213, 224])
    f = ag.value_and_grad(
        lambda b: ((b[0] * (1 - np.exp(-b[1] * x)) - y) ** 2).sum(), on_error="nan"
    )
    with np.errstate(all="ignore"):
        found = scipy.optimize.minimize(f, [1, 1], jac=True, method="BFGS").x
    assert found == pytest.approx([213.80940889, 0.54723748542], rel=1e-5)
