"""Random small networks of many builds, each as (the root, its parameters)."""

import random

import autograd_lite as ag
from autograd_lite import Value as V, nn

ACTIVATIONS = [ag.sigmoid, ag.tanh, ag.relu, ag.softplus, lambda z: z * z.sigmoid(), None]


def numbers(rng, count):
    return [round(rng.uniform(-1.5, 1.5), 2) or 0.5 for _ in range(count)]


def vector(rng, label, size):
    return ag.group(label, list(map(V, numbers(rng, size))))


def matrix(rng, label, rows, columns):
    return ag.group(label, [list(map(V, numbers(rng, columns))) for _ in range(rows)])


def loss_of(rng, outputs, kind):
    outputs = outputs if isinstance(outputs, list) else [outputs]
    targets = [rng.randint(0, 1) for _ in outputs]
    if kind == 0 and len(outputs) > 1:
        return nn.cross_entropy(outputs, rng.randrange(len(outputs)))
    if kind == 1 and len(outputs) > 1:
        return nn.squared_error(nn.softmax(outputs), targets)
    if kind == 2:
        return nn.binary_cross_entropy_with_logits(outputs, targets)
    if kind == 3:
        return sum(0.5 * (a - t) ** 2 for a, t in zip(outputs, targets, strict=True))
    return nn.squared_error(outputs, targets)


def mlp(rng):
    """One row or a batch, perhaps with a penalty on the weights."""
    width, sizes = rng.randint(1, 3), [rng.randint(1, 3) for _ in range(rng.randint(1, 3))]
    activations = rng.choices(ACTIVATIONS, k=2)
    model = nn.MLP(width, sizes, *activations, bias=rng.random() < 0.8, seed=rng.randrange(99))
    kind, rows = rng.randrange(5), rng.choice([1, 1, 2, 3])
    losses = [loss_of(rng, model(numbers(rng, width)), kind) for _ in range(rows)]
    root = losses[0] if rows == 1 else rng.choice([sum, ag.total])(losses) / rows
    if rng.random() < 0.25:
        root = root + 0.1 * ag.total(w**2 for w in model.parameters()[:3])
    return root, model.parameters()


def residual(rng):
    size, x = 2, vector(rng, "x", 2)
    layer = nn.Layer(size, size, rng.choice(ACTIVATIONS), seed=rng.randrange(99))
    out = ag.group("r", [a + b for a, b in zip(x, layer(x), strict=True)])
    return loss_of(rng, out, rng.randrange(5)), [*layer.parameters(), *x]


def recurrent(rng):
    """One layer, used at each step on the state and the input joined."""
    cell, h = nn.Layer(3, 2, "tanh", seed=rng.randrange(99)), vector(rng, "h", 2)
    for step in range(rng.randint(1, 3)):
        h = cell([*h, V(numbers(rng, 1)[0], f"u{step}")])
    return loss_of(rng, h, rng.randrange(5)), cell.parameters()


def two_matrices(rng):
    W, U, h = matrix(rng, "W", 2, 2), matrix(rng, "U", 2, 3), vector(rng, "h0", 2)
    for step in range(1, rng.randint(2, 4)):
        x = vector(rng, f"x{step}", 3)
        h = [(ag.dot(w, h) + ag.dot(u, x)).tanh() for w, u in zip(W, U, strict=True)]
    return loss_of(rng, h, rng.randrange(5)), [*W[0], *U[1]]


def made_apart(rng):
    """Layers outside any module, with the activation between them."""
    first, second = (nn.Layer(2, 2, None, seed=rng.randrange(99)) for _ in range(2))
    out = second([z.tanh() for z in first(numbers(rng, 2))])
    return loss_of(rng, out, rng.randrange(5)), [*first.parameters(), *second.parameters()]


def by_hand(rng):
    """Weights tied as a transpose, a bias that neurons share, or an input used twice."""
    weights, x, bias = matrix(rng, "W", 2, 2), vector(rng, "x", 2), V(0.3, "b")
    x = rng.choice([x, [x[0], x[0]]])
    hidden = ag.group("h", [ag.dot(row, x, bias).tanh() for row in weights])
    second = rng.choice([weights, list(zip(*weights, strict=True)), matrix(rng, "U", 2, 2)])
    out = ag.group("o", [row[0] * hidden[0] + row[1] * hidden[1] for row in second])
    return loss_of(rng, out, rng.randrange(5)), [*weights[0], *weights[1], bias, x[0]]


def unlabelled(rng):
    """As in micrograd. A second layer takes plain numbers, a part of the first, or both."""
    parameters = []

    def layer(xs, size):
        rows = [list(map(V, numbers(rng, len(xs) + 1))) for _ in range(size)]
        parameters.extend(w for row in rows for w in row)
        return [ag.dot(row[1:], xs, row[0]).tanh() for row in rows]

    hidden = layer(list(map(V, numbers(rng, 2))), 3)
    out = [y for xs in rng.sample([hidden, hidden[:2], hidden[1:]], 2) for y in layer(xs, 2)]
    weights = matrix(rng, "U", 2, 3)
    out += (ag.dot(row, [*numbers(random.Random(0), 2), out[0]]).sin() for row in weights)
    return loss_of(rng, out[1:], rng.randrange(5)), parameters


def random_network(seed):
    rng = random.Random(seed)
    builds = [mlp, mlp, mlp, residual, recurrent, by_hand, unlabelled, two_matrices, made_apart]
    root, parameters = rng.choice(builds)(rng)
    return root.named("J"), list(parameters)
