"""The work that is timed, written once for every library. `m` is its module of functions."""

import functools
import math
import random
from collections.abc import Callable
from typing import NamedTuple

POINT = (-1.5, 2.25)
SWING, SWING_STEPS = (1.0, 0.0, 9.81, 0.1), 1000  # angle, speed, gravity, damping
OPTIONS = 1_000_000
RATE = 0.01


class Entry(NamedTuple):
    """What one library brings to a race."""

    run: Callable[[], object]  # timed; in the race for memory, it returns the bytes
    numbers: list[float]  # must agree between the libraries
    per_run: int = 1  # steps in one run


def expression(a, b, m):
    """25 operations."""
    c = a * b + b**3 - a
    d = m.relu(c - a) + 2 * c + 1
    e = (d * d + m.relu(b + a)) / (c**2 + 3)
    return e * e / 2 + 10 / (d + e) - a * e


def swing_step(angle, speed, gravity, damping, m):
    pull = -gravity * m.sin(angle) - damping * speed
    return angle + 0.01 * speed, speed + 0.01 * pull


def swing(angle, speed, gravity, damping, m):
    """A damped pendulum by Euler's method: 9 operations a step."""
    for _ in range(SWING_STEPS):
        angle, speed = swing_step(angle, speed, gravity, damping, m)
    return angle


def call_price(spot, strike, years, rate, volatility, m):
    """Black–Scholes."""
    spread = volatility * m.sqrt(years)
    d1 = (m.log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread
    above, paid = (0.5 * (1 + m.erf(d * math.sqrt(0.5))) for d in (d1, d1 - spread))
    return spot * above - strike * m.exp(-rate * years) * paid


def options():
    import numpy

    rng = numpy.random.default_rng(0)
    ranges = [(50, 150), (50, 150), (0.1, 3), (0.01, 0.08), (0.1, 0.6)]
    return [rng.uniform(low, high, OPTIONS) for low, high in ranges]


class Task(NamedTuple):
    """A network and how it is trained. One output: squared error. Several: cross-entropy."""

    sizes: tuple[int, ...]
    rows: int
    batch: int
    epochs: int = 1  # in one timed run
    activation: str = "relu"
    adam: bool = False

    @functools.cache  # noqa: B019
    def data(self):
        rng, outputs = random.Random(0), self.sizes[-1]
        X = [[rng.uniform(-1, 1) for _ in range(self.sizes[0])] for _ in range(self.rows)]
        if outputs == 1:
            return X, [math.sin(2 * sum(x)) for x in X]
        return X, [rng.randrange(outputs) for _ in X]

    def layers(self):
        """For each layer, for each neuron: its weights, then its bias."""
        rng = random.Random(1)
        return [
            [[rng.uniform(-1, 1) / math.sqrt(m) for _ in range(m + 1)] for _ in range(n)]
            for m, n in zip(self.sizes, self.sizes[1:], strict=False)
        ]

    def parameters(self):
        return [number for layer in self.layers() for neuron in layer for number in neuron]

    @property
    def steps(self):
        return self.epochs * self.rows // self.batch

    @property
    def rate(self):
        return RATE / 10 if self.adam else RATE


EAGER_STEP = Task((2, 16, 16, 1), 100, 100)
FROM_COLD = Task((2, 16, 16, 1), 1000, 100, 100)
