"""The work that is timed, written once for every library. `m` is its module of functions."""

import functools
import math
import random
import time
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
    ready: float | None = None  # seconds for the first run, where that is timed by itself


def derivatives_entry(run):
    """The entry for a `run` that gives an array of derivatives, or a value and its gradient."""
    start = time.perf_counter()
    result = run()
    ready = time.perf_counter() - start
    *values, derivatives = result if isinstance(result, tuple) else [result]
    return Entry(run, [*values, (derivatives**2).sum()], ready=ready)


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


# ---- Real problem sizes

ODE_POINT, ODE_STEPS = (1.1, 0.4, 0.4, 0.1), 5000


def likelihood_data(rows=100_000, width=5):
    import numpy

    rng = numpy.random.default_rng(0)
    X, w = rng.normal(size=(rows, width)), rng.normal(size=width)
    return w / 2, X, (rng.random(rows) < 1 / (1 + numpy.exp(-X @ w))).astype(float)


def predators_step(state, rates, h=0.002):
    """One Runge–Kutta step of the Lotka–Volterra equations."""
    (x, y), (a, b, c, d) = state, rates

    def slopes(x, y):
        return a * x - b * x * y, d * x * y - c * y

    p1, q1 = slopes(x, y)
    p2, q2 = slopes(x + h / 2 * p1, y + h / 2 * q1)
    p3, q3 = slopes(x + h / 2 * p2, y + h / 2 * q2)
    p4, q4 = slopes(x + h * p3, y + h * q3)
    return x + h / 6 * (p1 + 2 * p2 + 2 * p3 + p4), y + h / 6 * (q1 + 2 * q2 + 2 * q3 + q4)


def predators_by_scan(scan, *rates):
    def step(state, _):
        return predators_step(state, rates), None

    return sum(scan(step, (10.0, 5.0), length=ODE_STEPS)[0])


def predators_by_for(*rates):
    state = 10.0, 5.0
    for _ in range(ODE_STEPS):
        state = predators_step(state, rates)
    return sum(state)


def orbits(rows=1_000_000):
    import numpy

    rng = numpy.random.default_rng(0)
    return rng.uniform(0, 2 * math.pi, rows), rng.uniform(0, 0.8, rows)


def kepler_step(E, M, e, m):
    return (E - e * m.sin(E) - M) / (1 - e * m.cos(E))


def counts_data(rows=100_000, width=4):
    import numpy

    rng = numpy.random.default_rng(0)
    X = rng.normal(size=(rows, width))
    return rng.normal(size=width + 1) / 4, X, rng.poisson(3, rows).astype(float)


def count_surprise(p, x, y, m):
    """Minus the log-likelihood of a negative binomial, for one row or for all."""
    r, log_mean = m.exp(p[0]), x @ p[1:]
    ways = m.lgamma(y + r) - m.lgamma(r) - m.lgamma(y + 1)
    return (r + y) * m.log(r + m.exp(log_mean)) - ways - r * p[0] - y * log_mean


def lambert_step(w, x, a, m):
    """Newton's step towards the w with w·e^(aw) = x."""
    growth = m.exp(a * w)
    return (w * growth - x) / (growth * (1 + a * w))


def matrix_and_point(size=100):
    import numpy

    rng = numpy.random.default_rng(0)
    return rng.normal(size=(size, size)), rng.normal(size=size) / 10


def process_likelihood(log_scales, np, points=30):
    """That of a Gaussian process, by its length, its height and its noise."""
    import numpy

    x = numpy.sort(numpy.random.default_rng(0).uniform(0, 10, points))
    length, height, noise = np.exp(log_scales)
    K = height * np.exp(-0.5 * (x[:, None] - x) ** 2 / length**2) + noise * numpy.eye(points)
    L = np.linalg.cholesky(K)
    z = np.linalg.solve(L, numpy.sin(x))
    return 0.5 * (z @ z) + np.log(np.diag(L)).sum()


def words(count=400):
    """Tokens of 27 kinds, in rows of 4 to 11."""
    rng = random.Random(0)
    return [[0, *(rng.randint(1, 26) for _ in range(rng.randint(3, 10))), 0] for _ in range(count)]


def assorted(x, y, m):
    """Functions that Black–Scholes does not have."""
    return m.atan(x * y) + m.tan(x) * m.sinh(y) + (1 + x) ** y


def damped_wave(x, y, m):
    return m.exp(-x * y) * m.sin(3 * x + y) / m.sqrt(1 + x * x) + m.log(x + y) * m.tanh(x - y)


def two_columns():
    import numpy

    return numpy.random.default_rng(0).uniform(0.1, 1.2, (2, OPTIONS))
