"""The problems of the homework folders in released/, which the release 3b5640f saved."""

import autograd_lite as ag
from autograd_lite import Value as V, nn


def relu(rng):
    model = nn.MLP(1, [2, 1])
    model.set_parameters([rng.randint(-20, 20) / 10 for _ in range(7)])
    return nn.squared_error(model(rng.randint(1, 3)), rng.randint(1, 5)).named("J")


def sigmoids(rng):
    """Its gradients are small, so most students' first numbers are skipped."""
    model = nn.MLP(3, [3, 2, 1], "sigmoid", "sigmoid", seed=rng)
    return nn.squared_error(model([rng.randint(-9, 9) / 10 for _ in range(3)]), 1).named("J")


def formula(rng):
    """Some of its numbers are outside the domain of ln, and some sit on the kink of |y|."""
    x, y = V(rng.randint(-2, 6) / 2, "x"), V(rng.randint(-2, 2), "y")
    u = (x * x).named("u")
    return (u * x.log() + abs(y) * ag.sin(u) + x).named("f")


SET = {
    "relu": ag.Homework(relu, ["ŷ"], [("ŷ", "a_{1,1}")], ["w_{1,1,1}"], title="Week 2"),
    "sigmoids": ag.Homework(
        sigmoids, ["a_{1,1}", "J"], grads=["w_{3,1,1}", "w_{1,1,1}"], seed="spring"
    ),
    "formula": ag.Homework(formula, ["f"], [("u", "x"), ("f", "x")], ["x", "y"], "Paths", 7),
}
