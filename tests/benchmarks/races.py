"""What is raced against whom, and the ratio that we aim for."""

from typing import NamedTuple

from .work import Task


class Race(NamedTuple):
    function: str  # in each peer's module
    targets: dict[str, float | None]  # peer: how many times better we mean to be
    task: Task | None = None


def _fit(target, *task, **options):
    return Race("fit", {"jax": target}, Task(*task, **options))


RACES = {
    "eager: 25 operations": Race("eager_expression", {"micrograd": 3}),
    "eager: pendulum": Race("eager_swing", {"micrograd": 10}),
    "eager: 2-16-16-1 step, 100 rows": Race("eager_step", {"micrograd": 50}),
    "eager: memory a node": Race("memory", {"micrograd": 4}),
    "jit: 25 operations": Race("expression", {"jax": 15, "casadi": None}),
    "jit: pendulum": Race("swing", {"jax": 3, "casadi": None}),
    "jit: Lotka–Volterra by for": Race("ode_by_for", {"casadi": 1}),
    "jit: dense Hessian": Race("dense_hessian", {"jax": 1}),
    "jit: Gaussian process": Race("process", {"jax": 2}),
    "scan: Lotka–Volterra": Race("ode_by_scan", {"jax": 5}),
    "vsum: likelihood": Race("likelihood", {"jax": 3}),
    "vsum: its Hessian": Race("likelihood_hessian", {"jax": 3}),
    "vmap: Black–Scholes": Race("greeks", {"jax": 5, "drjit": 1.5}),
    "vmap: atan, tan, sinh and a power": Race("assorted", {"jax": None, "drjit": 1.5}),
    "vmap: Kepler by while": Race("kepler", {"jax": 5}),
    "fit: 1-2-1, batch 1": _fit(3, (1, 2, 1), 5000, 1, 2000),
    "fit: 2-16-16-1, batch 1": _fit(3, (2, 16, 16, 1), 2000, 1, 300),
    "fit: 2-16-16-1, batch 100": _fit(3, (2, 16, 16, 1), 10000, 100, 300),
    "fit: 64-32-10, batch 32": _fit(3, (64, 32, 10), 3200, 32, 300),
    "fit: 784-128-10, batch 32": _fit(2, (784, 128, 10), 3200, 32, 50),
    "fit: 13-37-21-3, tanh, Adam, batch 50": _fit(
        3, (13, 37, 21, 3), 5000, 50, 150, activation="tanh", adam=True
    ),
    "fit: 7-50-1, sigmoid, batch 10": _fit(3, (7, 50, 1), 2000, 10, 500, activation="sigmoid"),
    "fit: GPT, rows of unequal length": Race("gpt", {"jax": 2}),
    "jit: Jacobian of 200 points of a trajectory": Race("short_trajectory", {}),
    "jit: Jacobian of 2,000 points": Race("long_trajectory", {}),
    "views: a picture of 784-128-10": Race("picture", {}),
    "views: 200 homework sheets": Race("sheets", {}),
    "a new process to 100 epochs of 2-16-16-1": Race("from_cold", {"jax": 2}),
}
