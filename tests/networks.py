"""The networks that a picture must show well. Each function gives the root of one."""

import math
import random

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import autograd_lite as ag
from autograd_lite import Value, nn


def numbers(count, seed=0):
    rng = random.Random(seed)
    return [round(rng.uniform(-2, 2), 1) for _ in range(count)]


def mlp(*sizes, activation="tanh", rows=1, **options):
    model = nn.MLP(sizes[0], sizes[1:], activation, seed=1, **options)
    losses = [
        nn.squared_error(model(numbers(sizes[0], row)), numbers(sizes[-1], 50 + row))
        for row in range(rows)
    ]
    return (losses[0] if rows == 1 else ag.total(losses) / rows).named("J")


def classifier(*sizes):
    model = nn.MLP(sizes[0], sizes[1:], seed=1)
    return nn.cross_entropy(model(numbers(sizes[0])), 1).named("J")


def sigmoid_neuron():
    w0, x0, w1, x1, w2 = map(Value, [2, -1, -3, -2, -3], ["w0", "x0", "w1", "x1", "w2"])
    return 1 / (1 + (-(w0 * x0 + w1 * x1 + w2)).exp())


def through_time(xs=(1, -1, 2, 0.5)):
    w, h = Value(0.5, "w"), Value(0, "h0")
    for t, x in enumerate(xs, 1):
        h = (w * h + Value(x, f"x{t}")).tanh().named(f"h{t}")
    return h


def recurrent(width=3, steps=4):
    cell = nn.Layer(width + 2, width, "tanh", seed=0)
    head = nn.Layer(width, 1, None, seed=1, number=2)
    h = ag.group("h0", [Value(0) for _ in range(width)])
    for t in range(1, steps + 1):
        h = cell([*h, *ag.group(f"x{t}", [Value(x) for x in numbers(2, t)])])
    return nn.squared_error(head(h), 1).named("J")


class TwoLayers(nn.Module):
    def __init__(self):
        self.hidden, self.out = nn.Layer(3, 4, seed=0), nn.Layer(4, 2, None, seed=1)

    def __call__(self, x):
        return self.out(self.hidden(x))


class Recurrent(nn.Module):
    """One layer for the input and one for the state."""

    def __init__(self):
        self.of_x = nn.Layer(2, 3, None, seed=0)
        self.of_h = nn.Layer(3, 3, None, bias=False, seed=1)

    def __call__(self, xs):
        h = [0.0] * 3
        for x in xs:
            h = [(a + b).tanh() for a, b in zip(self.of_x(x), self.of_h(h), strict=True)]
        return ag.total(h)


def loss_at_every_step(steps, width):
    cell = nn.Layer(width + 1, width, "tanh", seed=0)
    head = nn.Layer(width, 1, None, seed=1, number=2)
    h, losses = [0.0] * width, []
    for x, y in zip(numbers(steps), numbers(steps, 1), strict=True):
        h = cell([*h, x])
        losses.append(nn.squared_error(head(h), y))
    return sum(losses).named("J")


def batch_by_hand():
    w, b = Value(0.5, "w"), Value(-1, "b")
    rows = zip([1, 2, -1, 3], [0, 1, 0, 1], strict=True)
    return (sum((y - (w * x + b).sigmoid()) ** 2 for x, y in rows) / 4).named("J")


def two_matrices(width=3, steps=4):
    def matrix(label, columns):
        return ag.group(label, [list(map(Value, numbers(columns, i))) for i in range(width)])

    W, U, h = matrix("W", width), matrix("U", 2), ag.group("h0", list(map(Value, [0] * width)))
    for t in range(1, steps + 1):
        x = ag.group(f"x{t}", list(map(Value, numbers(2, t))))
        sums = (ag.dot(w, h) + ag.dot(u, x) for w, u in zip(W, U, strict=True))
        h = ag.group(f"h{t}", [z.tanh() for z in sums])
    return ag.total(h).named("J")


def line_through(count):
    """Some of the points have the same x."""
    w, b = Value(0.5, "w"), Value(0, "b")
    points = zip(numbers(count), numbers(count, 1), strict=True)
    return (sum((y - (w * x + b)) ** 2 for x, y in points) / count).named("J")


def residual():
    x = Value(1, "x")
    return (x + x.tanh().named("F")).named("y")


def residual_layers():
    first, second = nn.Layer(4, 4, "tanh", seed=0), nn.Layer(4, 1, None, seed=0, number=2)
    x = ag.group("x", [Value(x) for x in numbers(4)])
    h = ag.group("h", [a + b for a, b in zip(x, first(x), strict=True)])
    return nn.squared_error(second(h), 1).named("J")


def softmax():
    z = ag.group("z", [Value(2), Value(1), Value(0.1)])
    p = ag.group("p", nn.softmax(z))
    return ag.dot([1, 2, 3], p).named("mean")


def by_hand(*sizes):
    """As in micrograd: no labels and no groups."""
    rng = random.Random(0)
    xs = [Value(x) for x in numbers(sizes[0])]
    for size in sizes[1:]:
        weights = [[Value(rng.uniform(-1, 1)) for _ in xs] for _ in range(size)]
        sums = (sum((w * x for w, x in zip(ws, xs, strict=True)), Value(0.1)) for ws in weights)
        xs = [z.tanh() for z in sums]
    return (xs[0] - 1) ** 2


def with_weight_decay():
    model = nn.MLP(2, [4, 1], seed=0)
    loss = nn.squared_error(model([1, 2]), 1)
    return (loss + 0.01 * sum(p * p for p in model.parameters())).named("J")


def grid(label, rows):
    return ag.group(label, np.array([[Value(x) for x in row] for row in rows]))


def attention():
    X = grid("X", [[1, 0], [0.5, 1], [-1, 0.5]])
    Q = ag.group("Q", X @ grid("W_Q", [[1, 0.5], [0, 1]]))
    K = ag.group("K", X @ grid("W_K", [[0.5, -1], [1, 0]]))
    V = ag.group("V", X @ grid("W_V", [[1, 2], [-1, 0]]))
    S = ag.group("S", Q @ K.T / math.sqrt(2))
    A = ag.group("A", np.exp(S) / np.exp(S).sum(axis=1, keepdims=True))
    return (ag.group("O", A @ V) ** 2).sum().named("J")


def correlate(X, K):
    return (sliding_window_view(X, K.shape) * K).sum(axis=(2, 3))


def convolution():
    X, K = grid("X", [[1, 2, 0], [0, 1, 3], [2, 1, 1]]), grid("K", [[1, -1], [0.5, 2]])
    return ((ag.group("Y", correlate(X, K)) ** 2).sum() / 2).named("J")


def pooled_convolution(size=5):
    X, K = grid("X", [numbers(size, i) for i in range(size)]), grid("K", [[1, -1], [0.5, 2]])
    Y, half = ag.group("Y", correlate(X, K)), size // 2
    P = ag.group("P", ag.array(Y).reshape(half, 2, half, 2).max(axis=(1, 3)))
    return (P**2).sum().named("J")


def layer_norm():
    def vector(label, entries):
        return ag.group(label, np.array([Value(x) for x in entries]))

    x = vector("x", [1, 2, 4])
    mean = (x.sum() / 3).named("μ")
    variance = (((x - mean) ** 2).sum() / 3).named(r"\sigma^2")
    n = ag.group("n", (x - mean) / (variance + 1e-5).sqrt())
    o = ag.group("o", vector("γ", [1, 2, 0.5]) * n + vector("β", [0, 0.1, 0.2]))
    return ((o - [0, 1, 0]) ** 2).sum().named("J")


NETWORKS = {
    "2-2-2": lambda: mlp(2, 2, 2, activation="sigmoid", output_activation="sigmoid"),
    "3-3-2-1": lambda: mlp(3, 3, 2, 1),
    "4-8-8-3": lambda: mlp(4, 8, 8, 3, activation="relu"),
    "2-16-16-1": lambda: mlp(2, 16, 16, 1, activation="relu"),
    "784-128-10": lambda: classifier(784, 128, 10),
    "2-3-2": lambda: mlp(2, 3, 2, activation="relu"),
    "batch of a neuron": lambda: mlp(2, 1, rows=4),
    "batch of 2-2-1": lambda: mlp(2, 2, 1, activation="relu", rows=4),
    "batch of 3-3-2-1": lambda: mlp(3, 3, 2, 1, rows=4),
    "batch of 4-8-8-3": lambda: mlp(4, 8, 8, 3, activation="relu", rows=4),
    "32 rows": lambda: mlp(2, 8, 1, activation="relu", rows=32),
    "chain of ten": lambda: mlp(*[1] * 11, activation="sigmoid"),
    "ten layers": lambda: mlp(*[6] * 10, 1, activation="sigmoid"),
    "sigmoid neuron": sigmoid_neuron,
    "through time": through_time,
    "recurrent": recurrent,
    "recurrent and wide": lambda: recurrent(8, 6),
    "recurrent with two layers": lambda: Recurrent()([numbers(2, t) for t in range(4)]),
    "two layers over eight steps": lambda: Recurrent()([numbers(2, t) for t in range(8)]),
    "two matrices through time": two_matrices,
    "twenty wide layers": lambda: mlp(*[24] * 20, 1),
    "a deep batch": lambda: mlp(*[5] * 12, 1, rows=4),
    "a chain on four rows": lambda: mlp(*[1] * 11, rows=4),
    "a line through fifty points": lambda: line_through(50),
    "a loss at each of eight steps": lambda: loss_at_every_step(8, 4),
    "batch by hand": batch_by_hand,
    "own module": lambda: nn.squared_error(TwoLayers()([1, -2, 0.5]), [0, 1]),
    "residual": residual,
    "residual layers": residual_layers,
    "softmax": softmax,
    "cross-entropy": lambda: nn.cross_entropy(ag.group("z", [Value(2), Value(1), Value(0.1)]), 0),
    "by hand": lambda: by_hand(3, 4, 4, 1),
    "weight decay": with_weight_decay,
    "attention": attention,
    "convolution": convolution,
    "pooled convolution": pooled_convolution,
    "a pooled image": lambda: pooled_convolution(13),
    "layer norm": layer_norm,
    "eight sigmoid layers": lambda: mlp(*[4] * 9, activation="sigmoid"),
}
