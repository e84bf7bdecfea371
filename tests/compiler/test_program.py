"""The passes over a program: what they find, and that they leave the program as it was."""

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from autograd_lite.compiler.program.outers import find_outers
from autograd_lite.compiler.program.products import find_products
from autograd_lite.compiler.program.shelf import Shelf

RNG = np.random.default_rng(0)
W = [[V(w) for w in row] for row in RNG.normal(size=(7, 9))]
A = RNG.normal(size=(7, 9))


def traced(f, *args):
    compiled = ag.jit(f)
    compiled(*args)
    (program,) = compiled.programs()
    return program


def matrices(program, own):
    before, keys = str(program), [None] * own + list(range(program.inputs - own))
    code = find_products(program, keys, shelf := Shelf()).code
    assert str(program) == before
    return [(x[2].results, len(x[1])) for x in code if x[0] == "product"], len(shelf.keys)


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
    assert matrices(traced(layer, np.ones(9)), 9) == ([(7, 9)], 63)


def test_the_backward_pass_reads_the_same_matrices_on_their_side():
    model = nn.MLP(9, [8, 7, 1], "tanh", seed=0)
    found = matrices(traced(ag.grad(model), np.ones(9)), 9)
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


def test_a_look_up_reads_one_row_of_its_matrix(any_host, no_eager):
    assert matrices(traced(lambda i: ag.take(W, i), 2), 1) == ([(9, 1)], 63)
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
