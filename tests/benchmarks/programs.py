"""Whole-array NumPy programs, with one source for every library.

Each takes a library's `numpy` and `scipy.special`, and returns a function and the point at which
to differentiate it. The function closes over its data, as a user's would.
"""

import numpy


def _rng():
    return numpy.random.default_rng(0)


def log_sum_exp(np, special, size=80_000):
    return lambda x: np.log(np.sum(np.exp(x))), _rng().normal(size=size)


def logistic(np, special, rows=100_000):
    rng = _rng()
    X, y = rng.normal(size=(rows, 5)), rng.integers(0, 2, rows).astype(float)

    def f(w):
        z = X @ w
        return np.sum(np.logaddexp(0, z) - y * z)

    return f, rng.normal(size=5) / 2


def cox(np, special, rows=100_000):
    """The partial likelihood, with the rows in order of falling time."""
    rng = _rng()
    X, event = rng.normal(size=(rows, 5)), (rng.random(rows) < 0.7).astype(float)

    def f(beta):
        risk = X @ beta
        return -np.sum(event * (risk - np.log(np.cumsum(np.exp(risk)))))

    return f, rng.normal(size=5) / 4


def weibull(np, special, rows=100_000):
    rng = _rng()
    X, time, event = rng.normal(size=(rows, 3)), rng.weibull(1.5, rows), rng.random(rows) < 0.7

    def f(p):
        shape, rate = np.exp(p[0]), np.exp(X @ p[1:])
        hazard = np.log(shape) + np.log(rate[event]) + (shape - 1) * np.log(time[event])
        return np.sum(rate * time**shape) - np.sum(hazard)

    return f, rng.normal(size=4) / 4


def hierarchical(np, special, rows=12_000, counties=85):
    rng = _rng()
    county, floor, y = rng.integers(0, counties, rows), rng.random(rows), rng.normal(size=rows)

    def f(p):
        slope, mean, log_noise, log_spread, a = p[0], p[1], p[2], p[3], p[4:]
        errors = (y - a[county] - slope * floor) / np.exp(log_noise)
        offsets = (a - mean) / np.exp(log_spread)
        squares = np.sum(errors**2) + np.sum(offsets**2)
        return 0.5 * squares + rows * log_noise + counties * log_spread

    return f, rng.normal(size=4 + counties) / 4


def mixture(np, special, points=1000, components=5):
    rng = _rng()
    x = 3 * rng.normal(size=points)

    def f(p):
        logits, means, log_scales = p.reshape(3, components)
        weights = np.exp(logits) / np.sum(np.exp(logits))
        z = (x[:, None] - means) / np.exp(log_scales)
        return -np.sum(np.log(np.sum(weights * np.exp(-0.5 * z**2 - log_scales), axis=1)))

    return f, rng.normal(size=3 * components) / 2


def negative_binomial(np, special, rows=1000):
    rng = _rng()
    X, y = rng.normal(size=(rows, 4)), rng.poisson(3, rows).astype(float)

    def f(p):
        r, mean = np.exp(p[0]), np.exp(X @ p[1:])
        ways = special.gammaln(y + r) - special.gammaln(r) - special.gammaln(y + 1)
        return -np.sum(ways + r * np.log(r / (r + mean)) + y * np.log(mean / (r + mean)))

    return f, rng.normal(size=5) / 4


def row_sums(np, special, rows=1024):
    rng = _rng()
    V = rng.normal(size=(rows, 16))
    return lambda x: np.sum(np.tanh(np.sum(x * V, axis=1))), rng.normal(size=16) / 4


def row_logaddexp(np, special, rows=3000):
    rng = _rng()
    A = rng.normal(size=(rows, 8))
    return lambda w: np.sum(np.logaddexp.reduce(A * w, axis=1)), rng.normal(size=8)


def asian_option(np, special, paths=5000, months=12):
    shocks, dt = _rng().normal(size=(paths, months)), 1 / months

    def f(p):
        spot, strike, rate, volatility = p
        steps = (rate - 0.5 * volatility**2) * dt + volatility * dt**0.5 * shocks
        prices = spot * np.exp(np.cumsum(steps, axis=1))
        return np.exp(-rate) * np.mean(np.maximum(np.mean(prices, axis=1) - strike, 0))

    return f, numpy.array([100, 95, 0.03, 0.2])


def trajectory_constraints(np, special, knots=200):
    """The defects of a pendulum's trapezoidal collocation."""

    def f(p):
        angle, speed, torque = p.reshape(3, knots)
        states, rates = np.stack([angle, speed]), np.stack([speed, torque - 9.81 * np.sin(angle)])
        return (np.diff(states, axis=1) - 0.025 * (rates[:, 1:] + rates[:, :-1])).ravel()

    return f, _rng().normal(size=3 * knots)


def softplus_and_quartic(np, special, rows=300, columns=40):
    rng = _rng()
    A = rng.normal(size=(rows, columns))
    return lambda x: np.sum(np.logaddexp(0, A @ x)) + np.sum(x**4), rng.normal(size=columns) / 10
