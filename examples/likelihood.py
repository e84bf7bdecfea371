"""Logistic regression on 100,000 rows: Newton's method, and standard errors from the Hessian."""

import numpy as np

import autograd_lite as ag

TRUE = np.array([-0.5, 1.0, 2.0])


def make_data(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.ones(rows), rng.normal(size=(rows, 2))])
    return X, rng.binomial(1, 1 / (1 + np.exp(-X @ TRUE)))


def surprise(w, x, y):
    """−ln of the probability of one row."""
    z = x @ w
    return ag.softplus(z) - y * z


total = ag.vsum(surprise, in_axes=(None, 0, 0))


@ag.jit
def derivatives(w, X, y):
    return ag.grad(total)(w, X, y), ag.hessian(total)(w, X, y)


def estimate(derivatives_at):
    w = np.zeros(len(TRUE))
    for _ in range(8):
        slope, curvature = derivatives_at(w)
        w = w - np.linalg.solve(curvature, slope)
    for found, error, true in zip(w, np.diag(np.linalg.inv(curvature)) ** 0.5, TRUE, strict=True):
        print(f"{found:6.3f} ± {error:.3f}   (truly {true})")


if __name__ == "__main__":
    X, y = make_data(100_000)
    estimate(lambda w: derivatives(w, X, y))
