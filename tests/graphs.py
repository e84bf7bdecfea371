"""Graphs that many tests share: the lessons, and random ones."""

import random
import xml.etree.ElementTree as ET

import autograd_lite as ag
from autograd_lite import Value

PARAMETERS = ["w_{1,1}", "b_{1,1}", "w_{1,2}", "b_{1,2}", "w_{2,1}", "w_{2,2}", "b_{2,1}"]
# x, the loss, and the gradients of those parameters, worked out by hand.
THREE_NEURON_CASES = [
    (2, 0.25, [-4, -2, -2, -1, -1, -1, -1]),
    (4, 6.25, [40, 10, 0, 0, 15, 0, 5]),
    (1, 2.25, [0, 0, -3, -3, 0, -6, -3]),
]
AWKWARD_LABELS = ["<z>", "a:b", "1{z>0}", "∂J/∂ŷ", "end\\", 'q"&amp;\\N', "*a*|$b$_", "[c](d)"]


def two_paths():
    x = Value(1, label="x")
    return ((x**2).named("g1") * x.sin().named("g2")).named("h"), x


def three_neurons(x=2):
    params = list(map(Value, [1, -1, -1, 3, 2, 1, 0.5], PARAMETERS))
    w11, b11, w12, b12, w21, w22, b21 = params
    x, y = Value(x, "x1"), Value(4, "y")
    a1 = (w11 * x + b11).named("z_{1,1}").relu().named("a_{1,1}")
    a2 = (w12 * x + b12).named("z_{1,2}").relu().named("a_{1,2}")
    prediction = (w21 * a1 + w22 * a2 + b21).named("ŷ")
    return ((y - prediction) ** 2).named("J"), params


# Each takes two operands and the module of functions, and is defined everywhere.
STEPS = [
    lambda a, b, m: a + b,
    lambda a, b, m: a - b,
    lambda a, b, m: a * b,
    lambda a, b, m: a / (1.5 + b**2),
    lambda a, b, m: 2 - 3 * a,
    lambda a, b, m: -a / 4,
    lambda a, b, m: m.sin(a) ** 3,
    lambda a, b, m: (1 + a**2) ** m.tanh(b),
    lambda a, b, m: 2 ** m.cos(a),
    lambda a, b, m: m.exp(-abs(a)),
    lambda a, b, m: m.log(2 + m.sin(a)) * b,
    lambda a, b, m: m.log1p(a * a) - m.expm1(m.sin(b)),
    lambda a, b, m: m.sqrt(1 + a**2),
    lambda a, b, m: m.tan(m.sin(a)),
    lambda a, b, m: m.asin(m.sin(a) / 2) * m.acos(m.cos(b) / 2),
    lambda a, b, m: m.atan(a) + m.atan2(a, 1 + b**2),
    lambda a, b, m: m.sinh(m.sin(a)) / m.cosh(m.cos(b)),
    lambda a, b, m: m.erf(a),
    lambda a, b, m: m.sigmoid(a),
    lambda a, b, m: m.softplus(a),
    lambda a, b, m: m.relu(a - 0.1) + b,
    lambda a, b, m: m.leaky_relu(a - 0.1, 0.2),
    lambda a, b, m: m.threshold(a - 0.1) * b,
    lambda a, b, m: m.maximum(a, b + 0.1) - m.minimum(b, 0.3),
    lambda a, b, m: m.where(a > 0.1, lambda: m.log(a), lambda: b * 2),
    lambda a, b, m: m.total([a, b, 1.0]),
    lambda a, b, m: m.dot([a, 2.0], [b, a], 0.5),
    lambda a, b, m: m.logsumexp([a, b]),
]


def random_function(seed, length=10, label=0.0):
    """A function of three numbers, and three numbers to try it on."""
    rng = random.Random(seed)
    plan = [
        (rng.choice(STEPS), rng.randrange(3 + i), rng.randrange(3 + i), rng.random() < label)
        for i in range(length)
    ]

    def f(*xs, m=ag):
        nodes = list(xs)
        for step, i, j, labelled in plan:
            nodes.append(step(nodes[i], nodes[j], m))
            if labelled:
                nodes[-1].named(f"u{len(nodes)}")
        return m.total(nodes[-3:])

    return f, [rng.uniform(-1.5, 1.5) for _ in range(3)]


def random_graph(seed):
    f, point = random_function(seed, label=seed % 3 / 3)
    leaves = list(map(Value, point, "xyz"))
    return f(*leaves), leaves


def svg_texts(svg):
    texts = ET.fromstring(svg.encode()).iter("{http://www.w3.org/2000/svg}text")
    return [" ".join(text.text.split()) for text in texts if text.text]
