import copy
import math
import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Value as V


def test_edges_are_in_operand_order_and_skip_plain_numbers():
    a, b = V(2), V(5)
    assert [(e.source, e.local) for e in (b - a).edges] == [(b, 1), (a, -1)]
    assert [(e.source, e.local) for e in (a * a).edges] == [(a, 2), (a, 2)]
    assert [(e.source, e.local) for e in (10 / a).edges] == [(a, -2.5)]
    assert (a.op, a.edges, a.grad) == (None, [], 0.0)
    assert (V(49) / 49).data == 1


@pytest.mark.parametrize("bad", ["3", V(1), 1j, [1, 2], None, np.ones(1), np.complex128(1)])
def test_only_real_numbers_make_values(bad):
    with pytest.raises(TypeError, match=type(bad).__name__):
        V(bad)
    with pytest.raises(TypeError, match=type(bad).__name__):
        V(0).data = bad


@pytest.mark.parametrize("two", [2, Fraction(2), np.float32(2), np.int8(2), np.array(2.0)])
def test_any_real_number_works_on_either_side(two):
    x = V(0.1)
    x.data = np.float32(0.5)
    results = [two * x, x * two, two / x, x**two, two - x, V(two)]
    assert [(type(r.data), r.data) for r in results] == [
        (float, expected) for expected in (1, 1, 4, 0.25, 1.5, 2)
    ]
    assert two > x


def test_object_arrays():
    v = np.array([V(1), V(2)])
    (np.array([[1.0, 2.0], [3.0, 4.0]]) @ v + np.exp(v) + np.arctan(v)).sum().backward()
    assert [x.grad for x in v] == pytest.approx([4 + math.e + 0.5, 6 + math.e**2 + 0.2])
    assert [x.data for x in V(2) * np.array([1, 2])] == [2, 4]


def test_converting_to_float_is_refused():
    x = V(1)
    with pytest.raises(TypeError, match=r"x\.exp\(\).*\.data"):
        x * math.exp(x)


def test_comparisons():
    a, b = V(1), V(1)
    assert a == 1 and a <= b and not a < b and a and not V(0)
    assert a == b and len({a, b}) == 2
    assert a != "1"


def test_our_lists_tell_equal_nodes_apart():
    neuron = ag.nn.Neuron(2, bias=False).with_parameters([1, 1])
    first, second = neuron.w
    for nodes in neuron.w, neuron.parameters(), (first * second).ancestry()[:2]:
        assert (nodes.index(second), nodes.count(first), V(1) in nodes) == (1, 1, False)
        assert (nodes.index(1), nodes.count(1), 2 in nodes) == (0, 2, False)
        with pytest.raises(ValueError, match="not in the list"):
            nodes.index(first, 1)
        for longer in nodes + nodes.copy(), [first, second] + nodes:  # noqa: RUF005
            longer.remove(second)
            assert longer[1] is first


def test_only_a_rounded_value_counts():
    assert list(range(round(V(1.7)))) == [0, 1]
    with pytest.raises(TypeError, match=r"round\(x\).*ag\.array"):
        V(2) * [1, 2]


def test_a_comparison_serves_as_a_bool():
    yes, no = V(2) > 1, V(2) == V(3)
    assert (yes + yes, 1 - no, yes * 2.5, sum([yes, no, yes]), -yes) == (2, 1, 2.5, 2, -1)
    assert (yes & no, yes | no, True & yes, yes ^ yes) == (False, True, True, False)
    assert isinstance(yes, bool) and f"{yes} {no:d}" == "True 0" and {True: 5}[yes] == 5
    assert (["a", "b"][yes], float(yes), V(yes).data, (V(3) * yes).data) == ("b", 1, 1, 3)
    assert np.array([yes, no]).dtype == bool and np.mean([yes, no]) == 0.5
    assert pickle.loads(pickle.dumps(yes)) is True
    with pytest.raises(TypeError, match="Swap the branches"):
        _ = ~yes


def test_where_records_the_comparison():
    x = V(3)
    test = ag.where((x > 0) & (x < 2), x, 0).inputs[0]
    assert [(str(part.op), part.data, part.inputs[0] is x) for part in test.inputs] == [
        ("gt", 1, True),
        ("lt", 0, True),
    ]


def test_sums_go_from_left_to_right_on_every_python():
    assert ag.dot([0.1, 0.2, 0.3], [-1, -1, -1], 0.6) == -0.1 - 0.2 - 0.3 + 0.6 < 0
    assert ag.total([V(1e16), 1, 1, -1e16]).data == 0


def test_micrograds_names_point_to_ours():
    a, b = V(1), V(2)
    with pytest.raises(TypeError, match=r"\.edges.*ag\.primitive"):
        V(3, (a, b), "+")
    with pytest.raises(AttributeError, match=r"\.source.*\.edges"):
        _ = (a + b)._prev
    with pytest.raises(AttributeError, match=r"\.local.*Stepper"):
        (a + b)._backward()
    with pytest.raises(AttributeError, match=r"ag\.primitive"):
        a._backward = lambda: None


def test_text():
    assert f"{V(2 / 3):.3f}" == "0.667"
    assert repr(V(2, "x")) == "Value(data=2.0, grad=0.0, label='x')"


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))]
)
def test_leaves_copy_and_other_nodes_refuse(clone):
    x = V(2, "x")
    x.grad = 3.0
    twin = clone(x)
    assert twin is not x and (twin.data, twin.grad, twin.label) == (2, 3, "x")
    with pytest.raises(TypeError, match="detach"):
        clone(x * 2)


def test_labels():
    x, kept = V(1), V(2, "own")
    y = x * kept
    ag.label_from({"_": y, **locals()})
    assert (x.label, kept.label, y.label) == ("x", "own", "y")
    assert ag.find(y, "x") is x
    with pytest.raises(KeyError, match="x, own, y"):
        ag.find(y, "z")
    with pytest.raises(ValueError, match="2 nodes"):
        ag.find(y + V(3, "x"), "x")


def test_import_loads_only_the_standard_library():
    script = """
import sys
before = set(sys.modules)
import autograd_lite
print({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == "{'autograd_lite'}"


def test_a_guarded_branch_gives_a_node_whichever_way_it_goes():
    x = V(-1)
    ag.where(x > 0, lambda: x.log(), 0).exp().backward()
    assert x.grad == 0
    assert type(ag.where(False, lambda: ag.log(-1), 0)) is float
