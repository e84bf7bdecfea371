import gc
import itertools
import math
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from math import inf, nan

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from autograd_lite.compiler.llvm import frame, machine
from autograd_lite.compiler.trace import tracers
from autograd_lite.core.operations.operation import BUILT_IN
from autograd_lite.core.support.mode import Transform
from tests import graphs, oracle

SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    3.0,
    5e-324,
    1e-160,
    1e160,
    -1e308,
    710.4,
    inf,
    -inf,
    nan,
]


@pytest.mark.parametrize("seed", range(15))
def test_random_graphs_equal_eager(seed, compiles):
    f, point = graphs.random_function(seed)
    for derivative in (ag.grad, ag.hessian)[: 1 + (seed % 3 == 0)]:
        g = derivative(lambda v: f(*v))
        assert np.allclose(ag.jit(g)(point), g(point), rtol=1e-11, atol=1e-13)


def eager_or_nan(f, point, size):
    with Transform("jit", "nan") as scope:
        found = [x.data if isinstance(x, V) else x for x in f(*map(V, point))]
    return [nan] * size if scope.domain_error else found


def assert_same_everywhere(op, points, constants=()):
    """Value and slopes, with NaN just where the eager engine raises."""
    argnums = tuple(i for i in range(len(points[0])) if i not in constants)

    def with_slopes(*xs):
        value, slopes = ag.value_and_grad(op, argnums)(*xs)
        return [value, *slopes]

    for f, size in ((lambda *xs: [op(*xs)], 1), (with_slopes, 1 + len(argnums))):
        found = np.transpose(ag.vmap(f, on_error="nan")(*np.transpose(points)))
        for point, row in zip(points, found.tolist(), strict=True):
            expected = eager_or_nan(f, point, size)
            assert row == pytest.approx(expected, rel=1e-13, abs=1e-305, nan_ok=True), point


@pytest.mark.parametrize("name", sorted(BUILT_IN.keys() - {"pow_by_number"}))
def test_every_operation_in_its_tails_and_at_singular_points(name):
    arity = len(oracle.points(name)[0])
    points = [p for p in oracle.points(name) if len(p) == arity]
    points += [(a, b, a, b, a)[:arity] for a, b in itertools.product(SPECIAL, repeat=2)]
    op = ag.where if name == "where" else BUILT_IN[name]
    assert_same_everywhere(op, points, oracle.CONSTANT_INPUTS.get(name, ()))


@pytest.mark.parametrize("n", [0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.5, 1 / 3, 7])
def test_powers(n, compiles):
    assert_same_everywhere(lambda x: x**n, [(x,) for x in SPECIAL])


def test_arithmetic_is_the_same_to_the_last_bit():
    def f(a, b):
        return a * b - a * b + (a / 3 - b) * 0.1

    assert ag.jit(f)(0.1, 0.7) == f(0.1, 0.7)


@pytest.mark.parametrize(
    ("f", "x", "error"),
    [
        (ag.log, -1, ValueError),
        (lambda x: ag.threshold(1 / x), 0, ZeroDivisionError),
        (lambda x: x**0.5, -4, ValueError),
        (ag.grad(lambda x: ag.sqrt(x) ** 2), 0, ag.UndefinedGradient),
    ],
)
def test_errors_are_the_eager_ones(f, x, error):
    with pytest.raises(error):
        ag.jit(f)(x)
    assert math.isnan(ag.jit(f, on_error="nan")(x))


@pytest.mark.parametrize("on_error", ["raise", "nan"])
def test_gates_block_an_infinite_slope(on_error):
    def slope(f, *xs):
        return ag.jit(ag.grad(f), on_error=on_error)(*xs)

    assert slope(lambda x: (x.sqrt() - 1).relu(), 0) == 0
    assert slope(lambda x: x.relu().sqrt() ** 2, -1) == 0
    assert slope(lambda x, zero: (x * zero).sqrt(), 2, 0) == 0
    assert slope(ag.sqrt, 0) == inf


def test_an_unchosen_branch_costs_compiles_run(compiles):
    def f(x):
        return ag.where(
            x > 0, lambda: ag.where(x < 2, lambda: ag.sqrt(2 - x), 1) * ag.log(x), lambda: x**2
        )

    for order, expected in enumerate([[9, 0, math.log(4)], [-6, 0, 1 / 4], [2, 2, -1 / 16]]):
        assert ag.vmap(f)([-3, 0, 4]) == pytest.approx(expected), order
        f = ag.grad(f)


def test_a_parameter_is_never_frozen():
    w, model = V(2), nn.MLP(8, [8, 1], seed=0)
    f = ag.jit(lambda x: w * w.data * model(x))
    for scale in (2, 5):
        w.data = scale
        model.set_parameters([p.data * scale for p in model.parameters()])
        assert f([1.0] * 8) == pytest.approx(scale**2 * model([1.0] * 8).data)


@pytest.mark.parametrize(
    ("f", "way_out"),
    [
        (math.exp, "ag.exp"),
        (lambda x, w=V(1): setattr(w, "data", x), "Return the new number"),  # noqa: B008
        (lambda x: V(x).exp().backward(), "ag.grad"),
        (ag.primitive("sine", math.sin, lambda x, out: [math.cos(x)]), "ag. functions"),
    ],
)
def test_what_cannot_be_traced_names_the_way_out(f, way_out):
    with pytest.raises(TypeError, match=way_out):
        ag.jit(f)(1.0)


def test_with_values_or_inside_a_transform_it_acts_as_f():
    cube = ag.primitive("cube", lambda x: x**3, lambda x, out: [3 * x**2])
    f, x = ag.jit(cube), V(2)
    assert f(2.0) == 8
    f(x).backward()
    assert x.grad == ag.grad(f)(2.0) == ag.jit(ag.grad(ag.grad(f)))(2.0) == 12


def test_arguments_and_results_keep_their_shapes():
    f = ag.jit(lambda p, scale=1: {"sum": p["v"].sum() * scale, "v": p["v"] * 2, "k": (3, [])})
    for v in (np.arange(3), np.ones((2, 2))):
        result = f({"v": v}, scale=2)
        assert (result["sum"], result["k"]) == (2 * v.sum(), (3, []))
        assert np.array_equal(result["v"], 2 * v)


@ag.jit
def decorated(x):
    return 2 * x


def test_compiled_functions_pickle():
    for f in (decorated, ag.jit(ag.grad(ag.sin)), ag.jit(nn.Neuron(1, None, seed=0))):
        assert f(3.0) == pickle.loads(pickle.dumps(f))(3.0)


def test_threads_share_one_function():
    f = ag.jit(ag.grad(lambda x: x**3))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(f, range(200))) == [3 * x * x for x in range(200)]


def test_dropped_functions_free_their_code():
    def alive():
        gc.collect(), gc.collect()
        return sum(type(x) is machine.Code for x in gc.get_objects())

    before = alive()
    for i in range(60):
        assert ag.jit(lambda x, i=i: x + i)(1) == i + 1
    assert alive() < before + 40


def test_a_long_function_is_cut_into_pieces(compiles):
    def f(x):
        for _ in range(4000):
            x = x + 0.001 * ag.sin(x)
        return x

    assert ag.jit(ag.grad(f))(0.1) == pytest.approx(ag.grad(f)(0.1), rel=1e-11)


@pytest.mark.parametrize("seed", range(4))
def test_a_tape_gives_the_same_bits_as_code(seed, compiles, monkeypatch):
    g, point = graphs.random_function(seed, length=30)
    f, rows = (
        ag.grad(lambda v: g(*v) * ag.take(np.arange(5.0), v[0] > 0)),
        np.outer(range(9), point),
    )
    expected = ag.jit(f)(point), ag.vmap(f)(rows).tolist()
    monkeypatch.setattr(frame, "MOST_COMPILED", 1)
    assert (ag.jit(f)(point), ag.vmap(f)(rows).tolist()) == expected


def test_a_tracer_is_of_no_use_after_its_call():
    def raising(x):
        if type(x) is not float:
            raise MemoryError(x)
        return x

    with pytest.raises(MemoryError) as raised:
        ag.jit(raising)(1.0)
    (stray,) = raised.value.args
    for use in (lambda: stray + 1, lambda: bool(stray), lambda: ag.jit(lambda y: y + stray)(1.0)):
        with pytest.raises(TypeError, match="outlived"):
            use()


def test_overflow_raises_or_gives_infinity():
    with pytest.raises(OverflowError, match="on_error"):
        ag.jit(lambda x: [ag.exp(x), 1.0][1])(1000)
    f = ag.jit(lambda x: [ag.exp(x), ag.sinh(-x), (-x) ** 999], on_error="nan")
    assert f(1000.0) == f(1000.0) == [inf, -inf, -inf]


def test_past_the_limit_it_refuses(monkeypatch):
    monkeypatch.setattr(tracers, "MOST_OPERATIONS", 100)
    with pytest.raises(ValueError, match="limit is 100"):
        ag.jit(lambda x: sum([x] * 200))(1)


def test_a_model_whose_parts_are_replaced_is_traced_again():
    model = nn.MLP(1, [1], seed=0)
    f, rows = ag.jit(model), ag.vmap(model)
    for bias in (V(5), 7.0, None):
        model.layers[0].neurons[0].b = bias
        assert f(2.0) == rows([2.0])[0] == model(2.0).data


def test_a_data_frame_keeps_its_labels():
    frame = pd.DataFrame([[1.0, 2.0], [3.0, 4.0]])
    assert ag.jit(lambda d: d[0].sum())(frame) == 4
    assert ag.grad(lambda s: s["a"] * s["b"])(pd.Series({"a": 2, "b": 3})).to_dict() == {
        "a": 3,
        "b": 2,
    }


def test_compiling_cuts_no_gradient_that_the_eager_engine_guards():
    k = V(2)
    scaled = ag.primitive("scaled", lambda x: k * x, lambda x, out: [k])
    for f, words in ((scaled, "not among its inputs"), (lambda x: x * V(x), "real number")):
        with pytest.raises(TypeError, match=words):
            ag.jit(ag.grad(f))(3.0)
    assert ag.jit(lambda x: V(x).log())(inf) == inf


@pytest.mark.parametrize("transform", [ag.grad, ag.jit])
def test_a_tilde_never_picks_the_wrong_branch(transform):
    with (
        pytest.raises(TypeError, match="Swap the branches"),
        warnings.catch_warnings(action="ignore"),
    ):
        transform(lambda x: ag.where(~(x > 0), 10 * x, x))(1.0)


def total_of_squares(nest, scale=2):
    if isinstance(nest, list | tuple):
        return sum(total_of_squares(x) for x in nest)
    return scale * np.sum(nest**2)


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x,
        lambda x: [x, 1, (2.0, [x])],
        lambda x: x * np.arange(6.0).reshape(2, 3),
        lambda x: [x * np.ones(300), np.ones(2), x],
    ],
)
def test_a_later_call_on_numbers_lists_and_arrays_runs_no_python(make, monkeypatch):
    f = ag.jit(lambda nest, x: (total_of_squares(nest), [x * np.ones((2, 1)), {"x": x}]))
    f(make(1.0), 1.0)
    monkeypatch.setattr("autograd_lite.compiler.jit.Arguments", None)
    total, (array, named) = f(make(3.0), 0.5)
    assert (total, array.tolist()) == (total_of_squares(make(3.0)), [[0.5], [0.5]])
    assert named == {"x": 0.5}


@pytest.mark.parametrize("size", [6, 600])
def test_an_array_unlike_the_last_is_read_as_what_it_is(size):
    x = np.arange(1.0, size + 1).reshape(2, -1)
    f = ag.jit(lambda x: x[0][1] + 10 * x[-1][0] + 100 * len(x))
    others = [x.T, x.T.copy(), np.asfortranarray(x), x[:, ::-1], x[:1], x.tolist(), x[..., None]]
    others += [x.astype(kind) for kind in (">f8", "f4", "i8", bool)]
    for other in others:
        assert f(x) == f(x) == f.f(x)
        assert f(other) == f.f(other)
