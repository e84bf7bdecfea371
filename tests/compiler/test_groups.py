"""Wide programs of one row, whose like instructions run side by side."""

import math

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite.compiler.ir import groups as search
from autograd_lite.compiler.llvm import frame, groups
from tests import graphs


@pytest.fixture
def kinds(monkeypatch):
    """Those of the groups that get compiled."""
    found, plan = [], groups.plan

    def noted(owner, ref, results):
        found.append(owner.code[ref][2].kind)
        return plan(owner, ref, results)

    monkeypatch.setattr(groups, "plan", noted)
    return found


@pytest.mark.parametrize("seed", range(3))
def test_groups_give_the_same_bits_as_code(seed, any_host, compiles, kinds, monkeypatch):
    g, point = graphs.random_function(seed, length=12)
    f = ag.value_and_grad(lambda v: sum(g(*(x + k / 64 for x in v)) for k in range(11)))
    expected = ag.jit(f)(point)
    for limit in ("MOST_WRITTEN_OUT", "MOST_TERMS", "MOST_INLINED"):
        monkeypatch.setattr(frame, limit, 0)
    monkeypatch.setattr(search, "FEWEST_CHEAP", 3)
    monkeypatch.setattr(search, "NARROW", 0)
    assert ag.jit(f)(point) == expected
    assert len(set(kinds)) > 3


def test_dots_of_unequal_lengths_give_pythons_bits(any_host, compiles, kinds):
    def f(v):
        return [ag.dot(v[i : 2 * i + 6], v[: i + 6]) for i in range(70)]

    v = np.random.default_rng(0).normal(size=150).tolist()
    assert ag.jit(f)(v) == f(v)
    assert "dot" in kinds


def test_a_fault_in_one_member_is_pythons_error(kinds):
    f = ag.jit(lambda v: sum(ag.maximum(1 / (x - y), 0) < 9 for x in v[:30] for y in v[30:]))
    v = np.arange(60.0)
    assert f(v.tolist()) == 900 and "or" in kinds
    for place in (30, 47, 59):
        with pytest.raises(ZeroDivisionError):
            f(np.where(v == place, 11.0, v).tolist())
    # An array's items are NumPy's floats, for which 1 / 0 is inf.
    assert [f(v), f(np.where(v == 47, 11.0, v))] == [900, 899]


def test_a_function_gives_equal_bits_in_a_group_and_alone(kinds, compiles):
    f = ag.jit(lambda v: ([ag.atan(x) for x in v], ag.atan(ag.atan(v[0]) * 0 + v[1])))
    for v in np.random.default_rng(0).normal(size=(20, 40)):
        angles, alone = f(v)
        assert angles == list(map(math.atan, v)) and alone == angles[1]
    assert kinds == ["atan"]


def test_the_slopes_along_a_chain_make_one_group(kinds, compiles):
    def f(x):
        for _ in range(60):
            x = x + 0.1 * ag.sin(x)
        return x

    assert ag.jit(ag.grad(f))(0.3) == pytest.approx(ag.grad(f)(0.3), rel=1e-12)
    assert kinds == ["cos"]
