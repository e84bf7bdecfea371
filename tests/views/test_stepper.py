import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from tests.graphs import svg_texts, three_neurons, two_paths


def test_forwards_and_backwards_through_three_neurons():
    loss, params = three_neurons()
    stepper = ag.Stepper(loss)
    states = [[stepper.grad(p) for p in params]]
    for step in stepper:
        assert step.contribution == step.upstream * step.local
        states.append([stepper.grad(p) for p in params])
    assert stepper.done and stepper.step() is None
    assert (len(states), states[-1]) == (1 + 15, [-4, -2, -2, -1, -1, -1, -1])
    while states.pop() and stepper.back():
        assert [stepper.grad(p) for p in params] == states[-1]
    assert not states and all(p.grad == 0 for p in params)


def test_a_partial_sum_is_marked():
    stepper = ag.Stepper(two_paths()[0])
    *_, third, fourth = stepper
    assert "∂h/∂x = 0.5403 (partial" in repr(third)
    assert "∂h/∂g₁ × ∂g₁/∂x = 0.8415 × 2 = 1.6829" in repr(fourth)
    assert "∂h/∂x = 0.5403 + 1.6829 = 2.2232 (complete)" in repr(fourth)
    assert stepper.back() == fourth
    assert "0.5403  partial" in repr(stepper)
    assert "0.5403 + …" in svg_texts(stepper.draw().svg)


def test_run_until_and_reset():
    stepper = ag.Stepper(three_neurons()[0])
    assert stepper.run(until="ŷ").grad("ŷ") == -1
    assert stepper.grad("w_{2,1}") == 0
    assert stepper.run(until="x1").grad("x1") == -1
    stepper.reset()
    assert stepper.grad("ŷ") == 0


def test_an_off_gate_is_explained():
    assert any("ReLU at a₁,₂ is off" in repr(step) for step in ag.Stepper(three_neurons(4)[0]))


def test_a_lone_leaf_and_a_stranger():
    stepper = ag.Stepper(V(1))
    assert stepper.done and stepper.back() is None
    with pytest.raises(ValueError, match="not in the graph"):
        stepper.grad(V(2))
