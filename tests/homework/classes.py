"""Problems to set, and tables to mark."""

import csv
import random

import autograd_lite as ag
from autograd_lite import nn
from tests.homework.paper import Network

ASKED = {"values": ["ŷ"], "edges": [("ŷ", "a_{1,1}")], "grads": ["w_{1,1,1}"]}
HEADINGS = ["student", "ŷ", "∂ŷ/∂a₁,₁", "∂J/∂w₁,₁,₁"]

SPELLINGS = [  # of −1.5
    *("-(3/2)", "(-3)/2", "-1½", "-1 1/2", "-1,5", "= −1.5", "-15e-1", "-15×10⁻¹"),
    *("－１.５", "3/-2", " - 1.5 "),
]


def three_neurons(rng):
    model = nn.MLP(1, [2, 1])
    model.set_parameters([rng.randint(-20, 20) / 10 for _ in range(7)])
    return nn.squared_error(model(rng.randint(-3, 3)), rng.randint(1, 5)).named("J")


def week(**options):
    return ag.Homework(three_neurons, **ASKED, **{"title": "Week 2", **options})


def by_hand(root):
    """The answers to ASKED, from the given numbers alone."""
    given = {node.label: node.data for node in root.ancestry() if not node.op}
    x, w = given["x_1"], [given["w_{2,1,1}"], given["w_{2,1,2}"]]
    a = [max(0, given[f"w_{{1,{i},1}}"] * x + given[f"b_{{1,{i}}}"]) for i in (1, 2)]
    prediction = w[0] * a[0] + w[1] * a[1] + given["b_{2,1}"]
    gradient = 2 * (prediction - given["y"]) * w[0] * (a[0] > 0) * x
    return [round(number, 10) for number in (prediction, w[0], gradient)]


class Sigmoids:
    """A problem on a 2-2-2 network that remembers which network it drew last."""

    values, grads = ("a_{1,1}", "a_{2,1}"), ("z_{2,1}", "w_{2,1,2}", "a_{1,1}", "w_{1,1,1}")

    def __init__(self, **options):
        self.homework = ag.Homework(self, self.values, grads=self.grads, **options)

    def __call__(self, rng: random.Random):
        self.network = Network(rng)
        return self.network.root()

    def answers(self, student, slip=None, places=4):
        self.homework.root(student)
        values, grads = self.network.solve(lambda x: round(x, places), slip)
        numbers = [*map(values.get, self.values), *map(grads.get, self.grads)]
        return [f"{number:.{places}f}" for number in numbers]


def read(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def write(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path
