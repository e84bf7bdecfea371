"""Random programs of matrix operations. Most shapes are square, and operands are shared."""

import random

import numpy as np

import autograd_lite as ag
from autograd_lite import Value as V, nn


def leaves(label, numbers):
    return ag.group(label, ag.array(np.vectorize(V, otypes=[object])(np.array(numbers, float))))


def by_dot(a, b):
    return ag.array([[ag.dot(row, column) for column in b.T] for row in a])


def by_sum(a, b):
    return ag.array([[sum(x * y for x, y in zip(r, c, strict=True)) for c in b.T] for r in a])


def wide(x):
    if x.shape[1] == 1:
        raise ValueError("The softmax of one logit is a constant.")
    return x


def softmax(s):
    e = np.exp(s - s.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def softmax_by_hand(s):
    return ag.array([[x.exp() / sum(y.exp() for y in row) for x in row] for row in s])


def correlate(x, k):
    windows = np.lib.stride_tricks.sliding_window_view(x, k.shape)
    return ag.array([[ag.dot(w.ravel(), k.ravel()) for w in row] for row in windows])


def pool(x):
    return x.reshape(len(x) // 2, 2, -1, 2).max(axis=(1, 3))


# Each takes two matrices. One that their shapes do not suit raises, and another is drawn.
CLOSED = [
    lambda a, b: a @ b,
    lambda a, b: a @ b.T / np.sqrt(2),
    lambda a, b: 0.5 * (a.T @ b),
    lambda a, b: (a @ b).T,
    lambda a, b: a @ a.T + b,
    lambda a, b: a @ b + a.T @ b,
    lambda a, b: np.tanh(a @ b),
    by_dot,
    by_sum,
    lambda a, b: a * b,
    lambda a, b: a - b.T,
    lambda a, b: a / (2 + b**2),
    lambda a, b: np.sin(a) * a,
    lambda a, b: np.maximum(a, 0.1),
    lambda a, b: a * np.linspace(1, 2, a.size).reshape(a.shape),
    lambda a, b: a.sum(axis=1, keepdims=True),
    lambda a, b: (a * b).mean(axis=0, keepdims=True),
    lambda a, b: a - a.mean(axis=1, keepdims=True),
    lambda a, b: softmax(wide(a)),
    lambda a, b: softmax(wide(a.T)).T,
    lambda a, b: softmax_by_hand(wide(a)),
    lambda a, b: ag.array([nn.softmax(row) for row in wide(a)]),
    correlate,
    lambda a, b: pool(a),
]
OTHERS = [
    lambda a, b: correlate(np.pad(a, 1), b),
    lambda a, b: correlate(np.pad(a, 1), b)[::2, ::2],
    lambda a, b: np.hstack([a @ b, np.sin(a)]),
    lambda a, b: np.cumsum(a, axis=1),
    lambda a, b: np.tril(a @ b),
    lambda a, b: np.vstack([a, b]).T @ np.vstack([b, a]),
    lambda a, b: np.sin(a[:, :2]),
    lambda a, b: np.sin(a[[1, 1, 0]]),
    lambda a, b: np.roll(np.cos(a), 1),
    lambda a, b: a.reshape(1, -1) * 2,
    lambda a, b: a * b[0, 0],
    lambda a, b: np.where(a > b, a, -b),
]
LOSSES = [np.sum, lambda x: (x**2).sum(), lambda x: np.sin(x).mean()]


def random_program(seed, operations, named=1.0):
    """Return the root, and each named matrix. A result is named with this probability."""
    rng = random.Random(seed)
    size = rng.choice([2, 2, 3, 4])
    shapes = [(size, size), (size, size), rng.choice([(2, 2), (size, 1), (1, size), (size, 2)])]
    groups = {
        name: leaves(name, [[rng.uniform(-1, 1) for _ in range(shape[1])] for _ in range(shape[0])])
        for name, shape in zip("ABD", shapes, strict=True)
    }
    matrices, names = list(groups.values()), list("FGHL")[: rng.randint(2, 4)]
    while names:
        operands = rng.sample([matrices[-1], rng.choice(matrices)], 2)
        try:
            result = rng.choice(operations)(*operands)
        except (ValueError, IndexError):
            continue
        if 1 < result.size <= 16 and all(isinstance(x, V) for x in result.flat[:1]):
            name = names.pop(0)
            if rng.random() < named:
                groups[name] = ag.group(name, result)
            matrices.append(result)
    root = sum(rng.choice(LOSSES)(x) for x in (matrices[-1], rng.choice(matrices[3:])))
    return root.named("J"), groups
