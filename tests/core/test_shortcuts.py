"""The quick forms must equal the plain ones, bit for bit."""

import operator
import random

import pytest

from autograd_lite import Value as V
from autograd_lite.core import backward, rules, shortcuts
from autograd_lite.core.operations.operation import BUILT_IN
from autograd_lite.core.value import apply
from tests import graphs, oracle

OPERATORS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
OPERATORS |= {"div": operator.truediv, "pow": operator.pow}


def record_of(node):
    inputs = [id(x) if isinstance(x, V) else repr(x) for x in node.inputs]
    return repr(node.data), node.op, inputs, repr(list(node.slopes)), node.grad, node.label


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_operation_records_what_apply_does(name):
    op, constants = BUILT_IN[name], oracle.CONSTANT_INPUTS.get(name, ())
    for point in oracle.points(name):
        inputs = [float(x) if i in constants else V(x) for i, x in enumerate(point)]
        assert record_of(op(*inputs)) == record_of(apply(op, inputs))


@pytest.mark.parametrize("name", OPERATORS)
def test_operators_record_what_apply_does(name):
    rng = random.Random(name)
    for _ in range(50):
        a, b = rng.uniform(0.1, 3), rng.choice([2, -1, rng.uniform(-3, 3)])
        for pair in ((V(a), V(b)), (V(a), b), (a, V(b))):
            by_number = name == "pow" and pair[1] is b
            op = rules.pow_by_number if by_number else BUILT_IN[name]
            assert record_of(OPERATORS[name](*pair)) == record_of(apply(op, pair))


@pytest.mark.parametrize("seed", range(20))
def test_a_layers_sums_are_dots(seed):
    rng = random.Random(seed)

    def some(count, values):
        return [rng.choice([V] * values + [float, round])(rng.gauss(0, 2)) for _ in range(count)]

    rows, xs, biases = [[V(1), *some(4, 30)] for _ in range(3)], some(5, 10), some(3, 5)
    for row, bias, node in zip(rows, biases, shortcuts.dots(rows, xs, biases), strict=True):
        assert record_of(node) == record_of(apply(rules.dot, [*row, *xs, bias]))
    columns = [xs, some(5, 0)]
    expected = [apply(rules.dot, [*row, *column, 0.0]) for row in rows for column in columns]
    assert list(map(record_of, shortcuts.products(rows, columns))) == list(map(record_of, expected))


@pytest.mark.parametrize("seed", range(60))
def test_the_quick_backward_pass_gives_the_plain_ones_sums(seed):
    root, _ = graphs.random_graph(seed)
    quick, leaves = shortcuts.quick_gradients(root)
    assert quick == backward.gradients(root, leaves)
    since = root.ancestry()[len(quick) // 2].order
    assert shortcuts.quick_gradients(root, since)[0] == backward.gradients(root, (), since)
    assert set(leaves) == {node for node in root.ancestry() if node.op is None}
