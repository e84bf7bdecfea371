"""What is raced against whom, and the ratio that we aim for."""

from typing import NamedTuple

from .work import Task


class Race(NamedTuple):
    function: str  # in each peer's module
    targets: dict[str, float | None]  # peer: how many times better we mean to be
    task: Task | None = None


def _fit(target, *task, torch=None, **options):
    return Race("fit", {"jax": target, "torch": torch, "shuffled": None}, Task(*task, **options))


RACES = {
    "eager: 25 operations": Race("eager_expression", {"micrograd": 3}),
    "eager: pendulum": Race("eager_swing", {"micrograd": 10}),
    "eager: 2-16-16-1 step, 100 rows": Race("eager_step", {"micrograd": 50}),
    "eager: memory a node": Race("memory", {"micrograd": 4}),
    "jit: 25 operations": Race("expression", {"jax": 10, "casadi": None}),
    "jit: pendulum": Race("swing", {"jax": 2, "casadi": None}),
    "vmap: Black–Scholes, a million rows": Race("greeks", {"jax": 5, "drjit": 1, "torch": None}),
    "fit: 1-2-1, batch 1": _fit(1, (1, 2, 1), 5000, 1, 2000),
    "fit: 2-16-16-1, batch 1": _fit(2, (2, 16, 16, 1), 2000, 1, 300),
    "fit: 2-16-16-1, batch 100": _fit(2, (2, 16, 16, 1), 10000, 100, 500),
    "fit: 64-32-10, batch 32": _fit(2, (64, 32, 10), 3200, 32, 500),
    "fit: 784-128-10, batch 32": _fit(1, (784, 128, 10), 3200, 32, 200, torch=1),
    "fit: 13-37-21-3, tanh, Adam, batch 50": _fit(
        None, (13, 37, 21, 3), 5000, 50, 200, activation="tanh", adam=True
    ),
    "fit: 7-50-1, sigmoid, batch 10": _fit(None, (7, 50, 1), 2000, 10, 500, activation="sigmoid"),
    "a new process to 100 epochs of 2-16-16-1": Race("from_cold", {"jax": 2}),
}
