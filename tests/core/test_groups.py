import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from autograd_lite.core.support.groups import group_of


@pytest.mark.parametrize(
    ("label", "expected"),
    [("x", "x_2"), ("b1", "b_{1,2}"), ("h_t", "h_{t,2}"), ("a_{1,3}", "a_{1,3,2}")],
)
def test_unlabelled_nodes_get_labels(label, expected):
    nodes = [V(1, "mine"), V(2)]
    assert ag.group(label, nodes) is nodes
    assert [node.label for node in nodes] == ["mine", expected]


@pytest.mark.parametrize("holder", [list, tuple, iter, lambda x: np.array(x, dtype=object)])
def test_a_matrix_in_any_holder(holder):
    rows = ag.group("W", holder([holder([V(1), V(2), V(3)]), holder([V(4), V(5), V(6)])]))
    assert (rows[1][0].data, rows[1][0].label) == (4, "W_{2,1}")
    assert group_of(rows[0][2]).shape == (2, 3)


def test_the_same_code_runs_on_floats_and_in_grad():
    def f(v):
        return ag.total(ag.group("s", [x * x for x in v]))

    assert f([1.0, 2.0]) == 5
    assert ag.grad(f)([1.0, 2.0]) == [2, 4]


@pytest.mark.parametrize(
    ("label", "nodes", "message"),
    [
        ([V(1)], "x", "a label and then"),
        ("x", V(1), "named"),
        ("x", {V(1)}, "not set"),
        ("x", [], "empty"),
        ("W", [[V(1)], [V(1), V(2)]], "differ in length"),
        ("W", [[[V(1)]]], "vector or a matrix"),
        ("x", [V(1), "2"], "str"),
    ],
)
def test_bad_groups_are_named(label, nodes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ag.group(label, nodes)


def test_an_array_comes_back_as_it_is():
    matrix = ag.array([[V(1), V(2)], [V(3), V(4)]])
    assert ag.group("W", matrix) is matrix and matrix[1, 0].label == "W_{2,1}"
