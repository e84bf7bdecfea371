"""A student with paper and a calculator: the textbook's backward pass, with none of our code."""

import functools
import itertools
import math
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal

import autograd_lite as ag
from autograd_lite import nn


def sigmoid(z):
    return 1 / (1 + math.exp(-z))


# Each has the function, and its slope from z and a.
ACTIVATIONS = {
    "sigmoid": (sigmoid, lambda z, a: a * (1 - a)),
    "tanh": (math.tanh, lambda z, a: 1 - a * a),
    "relu": (lambda z: max(z, 0.0), lambda z, a: float(z > 0)),
    "softplus": (lambda z: math.log(1 + math.exp(z)), lambda z, a: sigmoid(z)),
    "sin": (math.sin, lambda z, a: math.cos(z)),
    "swish": (lambda z: z * sigmoid(z), lambda z, a: a + sigmoid(z) * (1 - a)),
    "softsign": (lambda z: z / (1 + abs(z)), lambda z, a: (1 + abs(z)) ** -2),
}
# The known mistakes, each with words that its cause must have.
SLIPS = {
    "z(1 − z)": "z(1 − z)",
    "slope at a": "′(a) is used",
    "a for slope": "itself is used",
    "no slope": "′ is left out",
    "weight for input": "the weight is used",
    "z for input": "z is used",
    "not transposed": "not transposed",
    "updated": "already updated",
    "missed path": "path is missing",
    "half": "½",
    "added": "added",
    "new weight": "new weight",
    "no biases": "biases are forgotten",
    "no weights": "left out",
}
SIGMOID_SLIPS = {"exponent": "exponent", "tanh′": "tanh′ is used", "1 − a²": "tanh′ is used"}


class Pencil:
    """Cuts a number to some decimal places or significant digits, by rounding or truncating."""

    def __init__(self, digits, significant=False, truncate=False):
        self.digits, self.significant = digits, significant
        self.way = ROUND_DOWN if truncate else ROUND_HALF_UP

    def text(self, x):
        exact = Decimal(f"{x:.12g}")
        last = (exact.adjusted() + 1 if self.significant else 0) - self.digits
        return f"{exact.quantize(Decimal(1).scaleb(last), self.way):f}"

    def __call__(self, x):
        return float(self.text(x))


class Network:
    """Layers with an activation each, and the loss ½ Σ (a − y)²."""

    def __init__(self, rng, sizes=(2, 2, 2), activation="sigmoid", places=1):
        def draw(limit):
            return round(rng.choice([-1, 1]) * rng.uniform(0.2, limit), places)

        self.sizes, self.activation = sizes, activation
        self.x = [draw(2) for _ in range(sizes[0])]
        self.y = [draw(1) for _ in range(sizes[-1])]
        shapes = list(zip(sizes[1:], sizes, strict=False))
        self.w = [[[draw(1.5) for _ in range(m)] for _ in range(n)] for n, m in shapes]
        self.b = [[draw(1) for _ in range(n)] for n, _ in shapes]

    def root(self, style="model"):
        """The graph, from nn's layers or from plain arithmetic with the sigmoid spelled out."""
        f = getattr(ag, self.activation)
        if style == "arithmetic" and self.activation == "sigmoid":
            f = lambda z: 1 / (1 + (-z).exp())  # noqa: E731
        a = [ag.Value(x, f"x_{j}") for j, x in enumerate(self.x, 1)]
        for k, (rows, biases) in enumerate(zip(self.w, self.b, strict=True), 1):
            neurons = list(enumerate(zip(rows, biases, strict=True), 1))
            if style == "model":
                layer = nn.Layer(len(a), len(rows), f, number=k)
                layer.set_parameters([p for _, (row, b) in neurons for p in [*row, b]])
                a = layer(a) if len(rows) > 1 else [layer(a)]
                continue
            inputs, a = a, []
            for i, (row, b) in neurons:
                z = sum(
                    ag.Value(w, f"w_{{{k},{i},{j + 1}}}") * inputs[j] for j, w in enumerate(row)
                )
                z = (z + ag.Value(b, f"b_{{{k},{i}}}")).named(f"z_{{{k},{i}}}")
                a.append(f(z).named(f"a_{{{k},{i}}}"))
        ys = [ag.Value(y, f"y_{i}") for i, y in enumerate(self.y, 1)]
        return (0.5 * sum((out - y) ** 2 for out, y in zip(a, ys, strict=True))).named("J")

    def solve(self, r=lambda x: x, slip=None, fine=False, rate=0.5):
        """The values and gradients by label. `r` rounds each step; `fine` takes smaller steps."""
        f, slope_of = ACTIVATIONS[self.activation]
        small = r if fine else lambda x: x
        if fine and self.activation == "sigmoid":
            f = lambda z: 1 / r(1 + r(math.exp(-z)))  # noqa: E731
        if slip == "exponent":
            f = lambda z: sigmoid(-z)  # noqa: E731
        values, grads, zs, activations = {}, {}, [self.x], [self.x]
        for k, (rows, biases) in enumerate(zip(self.w, self.b, strict=True), 1):
            sums = [
                sum(small(w * x) for w, x in zip(row, activations[-1], strict=True)) for row in rows
            ]
            zs.append([r(s + b * (slip != "no biases")) for s, b in zip(sums, biases, strict=True)])
            activations.append([r(f(z)) for z in zs[-1]])
            for i, (z, a) in enumerate(zip(zs[-1], activations[-1], strict=True), 1):
                values |= {f"z_{{{k},{i}}}": z, f"a_{{{k},{i}}}": a}
        misses = [r(a - y) for a, y in zip(activations[-1], self.y, strict=True)]
        values["J"] = r(0.5 * sum(small(miss**2) for miss in misses))

        slope_of = {
            "z(1 − z)": lambda z, a: z * (1 - z),
            "slope at a": lambda z, a: ACTIVATIONS[self.activation][1](a, f(a)),
            "a for slope": lambda z, a: a,
            "no slope": lambda z, a: 1,
            "tanh′": lambda z, a: 1 - math.tanh(z) ** 2,
            "1 − a²": lambda z, a: 1 - a * a,
        }.get(slip, slope_of)
        times = (lambda p, q: p + q) if slip == "added" else (lambda p, q: p * q)
        upstream = [miss * (2 if slip == "half" else 1) for miss in misses]
        for k in range(len(self.w), 0, -1):
            rows, deltas = [list(row) for row in self.w[k - 1]], []
            for i, row in enumerate(rows):
                delta = r(times(upstream[i], r(slope_of(zs[k][i], activations[k][i]))))
                deltas.append(delta)
                grads |= {f"a_{{{k},{i + 1}}}": upstream[i], f"z_{{{k},{i + 1}}}": delta}
                grads[f"b_{{{k},{i + 1}}}"] = delta
                for j, w in enumerate(row):
                    inputs = {"weight for input": row, "z for input": zs[k - 1]}
                    gradient = r(times(delta, inputs.get(slip, activations[k - 1])[j]))
                    stepped = r(w - rate * gradient)
                    grads[f"w_{{{k},{i + 1},{j + 1}}}"] = (
                        stepped if slip == "new weight" else gradient
                    )
                    row[j] = {"updated": stepped, "no weights": 1}.get(slip, w)
            columns = list(zip(*rows, strict=True))
            if slip == "not transposed" and len(rows) == len(columns):
                columns = rows
            upstream = []
            for column in columns:
                shares = [small(times(d, w)) for d, w in zip(deltas, column, strict=True)]
                upstream.append(r(sum(shares[:1] if slip == "missed path" else shares)))
        return values, grads

    def by_paths(self, r, backwards=False):
        """∂J/∂w₁,₁,₁ as a sum over paths, with the factors multiplied from either end."""
        values, _ = self.solve(r)
        slope_of, total = ACTIVATIONS[self.activation][1], 0.0
        for way in itertools.product([0], *map(range, self.sizes[2:])):
            factors = [self.x[0]]
            for k, i in enumerate(way, 1):
                z, a = values[f"z_{{{k},{i + 1}}}"], values[f"a_{{{k},{i + 1}}}"]
                factors += [self.w[k - 1][i][way[k - 2]]] * (k > 1) + [r(slope_of(z, a))]
            factors.append(r(a - self.y[i]))
            total += functools.reduce(lambda p, q: r(p * q), factors[:: -1 if backwards else 1])
        return r(total)


def written(numbers, form=".3f"):
    text = form.text if isinstance(form, Pencil) else lambda number: format(number, form)
    return {label: text(number) for label, number in numbers.items()}


def weights_only(grads):
    return {label: number for label, number in grads.items() if label.startswith("w")}
