import functools
import math
from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from tests import oracle
from tests.graphs import THREE_NEURON_CASES, random_function, three_neurons, two_paths


def gradient(f, *point):
    leaves = [V(x) for x in point]
    f(*leaves).backward()
    return [leaf.grad for leaf in leaves]


def test_one_path_is_the_product_of_its_edges():
    slope = 2 * 0.5 * math.cos(0.25) * math.exp(math.sin(0.25)) * 3
    assert gradient(lambda x: 3 * (x**2).sin().exp(), 0.5) == pytest.approx([slope])


def test_two_paths_add_up():
    h, x = two_paths()
    h.backward()
    assert x.grad == 2.2232442754839328


@pytest.mark.parametrize(("x", "loss", "grads"), THREE_NEURON_CASES)
def test_three_neurons(x, loss, grads):
    root, params = three_neurons(x)
    root.backward()
    assert (root.data, [p.grad for p in params]) == (loss, grads)


@pytest.mark.parametrize(
    ("f", "point", "expected"),
    [
        (lambda x: (h := 2 * x) * h + h, [3], [26]),
        (lambda x: sum([x] * 5000), [1], [5000]),
        (lambda a, b: a**b, [2, 3], [12, 8 * math.log(2)]),
        (lambda x: x**3, [-2], [12]),
        (lambda x: 1 * x**0 + 2 * x**1 + 3 * x**2, [0], [2]),
        (lambda a, b: a**b, [0, 2], [0, 0]),
        (lambda x: (x.sqrt() - 1).relu(), [0], [0]),
        (lambda x: x.relu().sqrt() ** 2, [-1], [0]),
        (lambda x: (x * 0).sqrt(), [5], [0]),
        (lambda x: (0 / x).sqrt(), [5], [0]),
        (lambda x: x.sqrt() ** 0, [0], [0]),
        (lambda x: ag.dot([0, 2], [x.sqrt(), x]), [0], [2]),
        (lambda x: ag.maximum(x.sqrt(), 1) + ag.where(False, x.sqrt(), x), [0], [1]),
        (lambda x: x.sqrt().threshold(), [0], [0]),
        (lambda x: x.sqrt(), [0], [math.inf]),
        (lambda x: x.tanh(), [20], [1.6993417e-17]),
        (lambda a, b: a / b, [1e-200, 1e-200], [1e200, -1e200]),
        (lambda x: x * x.detach(), [3], [3]),
        (lambda x: x, [3], [1]),
    ],
)
def test_gradients_that_engines_get_wrong(f, point, expected):
    assert gradient(f, *point) == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize("seed", range(40))
@mpmath.workdps(200)
def test_random_graphs_match_mpmath(seed):
    f, point = random_function(seed)
    exact = functools.partial(f, m=oracle.exact)
    expected = [float(oracle.partial_derivative(exact, point, i)) for i in range(3)]
    assert gradient(f, *point) == pytest.approx(expected, rel=1e-10, abs=1e-13)


def test_leaves_accumulate_and_other_nodes_do_not():
    x = V(2)
    inner = 3 * x
    y = inner * 5
    y.backward()
    y.backward()
    assert (x.grad, inner.grad, y.grad) == (30, 5, 1)
    x.grad = 0
    y.backward()
    assert x.grad == 15


def test_derivatives_are_taken_in_the_forward_pass():
    a, b = V(2), V(3)
    y = a * b
    b.data = 10
    y.backward()
    assert a.grad == 3


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (lambda x: x.sqrt().named("r") ** 2, r"r = sqrt\(0.0\).*0·∞"),
        (lambda x: x.sqrt() - x.sqrt(), "∞ − ∞"),
        (lambda x: x.sqrt() * V(0), "0·∞"),  # a Value that happens to be 0 is no gate
        (lambda x: (-2) ** x, r"pow\(-2.0, 0.0\)"),
    ],
)
def test_undefined_gradient_names_its_origin_and_changes_nothing(f, words):
    x, other = V(0), V(1)
    x.grad = other.grad = 7.0
    y = f(x) + other
    with pytest.raises(ag.UndefinedGradient, match=words):
        y.backward()
    assert (x.grad, other.grad, y.grad) == (7, 7, 0)


def test_threads_do_not_disturb_each_other():
    def work(n):
        return gradient(lambda x: sum(x * n for _ in range(3000)), 1)[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [3000 * n for n in range(8)]
