"""The passes over a program: what they find, and that they leave the program as it was."""

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from autograd_lite.compiler.ir.products import ConstantPool, find_outers, find_products
from autograd_lite.core.value import number_of

RNG = np.random.default_rng(0)
W = [[V(w) for w in row] for row in RNG.normal(size=(7, 9))]
A = RNG.normal(size=(7, 9))


def traced(f, *args):
    compiled = ag.jit(f)
    compiled(*args)
    (program,) = compiled.programs()
    return program


def as_numbers(f):
    """Weights that are Values are inputs of the program, if no gradient is to flow to them."""
    return lambda x: [number_of(y) for y in f(x)]


def matrices(program, own):
    before, keys = str(program), [None] * own + list(range(program.inputs - own))
    code = find_products(program, keys, pool := ConstantPool()).code
    assert str(program) == before
    return [(x[2].results, len(x[1])) for x in code if x[0] == "product"], len(pool.keys)


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: [ag.dot(row, x, 1) for row in W],
        lambda x: [sum(w * v for w, v in zip(row, x, strict=True)) for row in W],
        lambda x: ag.array(W) @ x,
        lambda x: A @ x,
        lambda x: [row @ x + 0.3 * ag.sin(x[i]) for i, row in enumerate(A)],
    ],
)
def test_a_layer_is_found_as_one_matrix_however_it_is_written(layer):
    assert matrices(traced(as_numbers(layer), np.ones(9)), 9) == ([(7, 9)], 63)


def test_the_backward_pass_reads_the_same_matrices_on_their_side():
    model = nn.MLP(9, [8, 7, 1], "tanh", seed=0)
    found = matrices(traced(as_numbers(ag.grad(model)), np.ones(9)), 9)
    assert found == ([(8, 9), (7, 8), (8, 7), (9, 8)], 72 + 56)


def test_the_gradient_of_a_matrix_is_an_outer_product():
    loss = ag.vsum(lambda M, x: np.tanh(M @ x).sum(), (None, 0))
    program = traced(ag.grad(loss), A, np.ones((50, 9)))
    (loop,) = (detail for kind, _, detail in program.code if kind == "loop")
    (outer,) = find_outers(loop.body, loop.body.outputs).outers
    assert (len(outer.left), len(outer.right)) == (7, 9)


def test_a_program_prints_without_its_dead_code_and_with_shared_work_outside_its_loop():
    def f(a, xs):
        ag.tanh(a)
        return ag.vsum(lambda x: ag.atan(a) * x)(xs)

    outside, inside = str(traced(f, 1.0, np.ones(300))).split("for 300 steps")
    assert "= atan v0" in outside and "tanh" not in outside
    assert "= mul" in inside and "atan" not in inside


def test_a_look_up_reads_one_row_of_its_matrix(any_host, compiles):
    assert matrices(traced(as_numbers(lambda i: ag.take(W, i)), 2), 1) == ([(9, 1)], 63)
    f = lambda i: A @ ag.array([1.0 * (i == k) for k in range(9)])  # noqa: E731
    choices = np.array([3, 0, 8, -1, 9, 2.5, 1e300, np.nan])
    assert ag.vmap(f)(choices).tolist() == [(A @ (i == np.arange(9))).tolist() for i in choices]


@pytest.mark.parametrize("rows", [1, 5])
def test_a_layer_that_is_used_again_adds_each_use(rows, compare):
    class Recurrent(nn.Module):
        def __init__(self):
            self.layer = nn.Layer(17, 17, "tanh", seed=0)

        def __call__(self, x):
            return ag.total(self.layer(self.layer(self.layer(x))))

    X = RNG.normal(size=(12, 17))
    compare(Recurrent(), X, X[:, 0], nn.squared_error, batch_size=rows)


@pytest.mark.parametrize("rows", [3, 1000])
@pytest.mark.parametrize("row", [(), (5,)])
def test_the_gradient_of_a_look_up_goes_to_its_row_alone(rows, row, any_host, compiles):
    table, (i, j) = RNG.normal(size=(40, *row)), RNG.integers(-40, 40, (2, rows))
    loss = ag.vsum(lambda T, i, j: np.sum(ag.take(T, i) * ag.take(T, j) ** 2), (None, 0, 0))
    expected = np.zeros_like(table)
    np.add.at(expected, i, table[j] ** 2)
    np.add.at(expected, j, 2 * table[i] * table[j])
    assert ag.jit(ag.grad(loss))(table, i, j) == pytest.approx(expected)
    if rows > 256:
        (loop,) = (x[2] for x in traced(ag.grad(loss), table, i, j).code if x[0] == "loop")
        (outer,) = find_outers(loop.body, loop.body.outputs).outers
        assert (outer.choices, len(outer.right)) == (40, 2)


@pytest.mark.parametrize("rows", [1, 6, 200])
def test_an_embedding_trains_as_it_does_eagerly(rows, compare):
    class Embedding(nn.Module):
        def __init__(self):
            self.table = [[V(w) for w in row] for row in RNG.normal(size=(20, 3))]

        def __call__(self, pair):
            return ag.dot(*(ag.take(self.table, token) for token in pair))

    X = RNG.integers(0, 20, (200, 2))
    compare(Embedding(), X, RNG.normal(size=200), nn.squared_error, batch_size=rows)


def test_a_scan_adds_outer_products_and_look_ups_at_each_step(any_host, compiles):
    def f(p, tokens):
        def step(h, token):
            return np.tanh(p[0] @ h + ag.take(p[1], token)), h[0] * p[2]

        return ag.scan(step, np.ones(7), tokens)[1].sum()

    given = (A[:, :7] / 3, A.T, 0.5), RNG.integers(0, 9, 12)
    for found, expected in zip(ag.jit(ag.grad(f))(*given), ag.grad(f)(*given), strict=True):
        assert found == pytest.approx(expected, rel=1e-10)
