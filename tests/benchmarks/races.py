"""What is raced against whom, and the ratio that we aim for."""

from functools import partial
from typing import NamedTuple

from . import programs, work
from .work import Task


class Race(NamedTuple):
    function: str  # in each peer's module
    targets: dict[str, float | None]  # peer: how many times better we mean to be
    arguments: tuple = ()
    ready: float | None = None  # seconds allowed for the first call, or JAX's if that is longer


def _fit(target, *task, **options):
    return Race("fit", {"jax": target}, (Task(*task, **options),))


def _arrays(program, transform="value_and_grad", peers=(), **sizes):
    targets = {"jax": 1, **dict.fromkeys(peers)}
    return Race("whole_array", targets, (partial(program, **sizes), transform), ready=1)


def _eager_arrays(rows):
    arguments = partial(programs.logistic, rows=rows), "value_and_grad"
    return Race("eager_whole_array", {"autograd": None}, arguments)


def _failing(seconds, *case):
    return Race("failing", {}, case, ready=seconds)


RACES = {
    "eager: 25 operations": Race("eager_expression", {"micrograd": 2}),
    "eager: pendulum": Race("eager_swing", {"micrograd": 4}),
    "eager: 2-16-16-1 step, 100 rows": Race("eager_step", {"micrograd": 18}),
    "eager: memory a node": Race("memory", {"micrograd": 4}),
    "eager: logistic in NumPy, 1,000 rows": _eager_arrays(1000),
    "eager: logistic in NumPy, 30,000 rows": _eager_arrays(30_000),
    "jit: 25 operations": Race("expression", {"jax": 15, "casadi": None}),
    "jit: pendulum": Race("swing", {"jax": 3, "casadi": None}),
    "jit: Lotka–Volterra by for": Race("ode_by_for", {"casadi": 1}),
    "jit: dense Hessian": Race("dense_hessian", {"jax": 1}),
    "jit: Hessian through 300 × 40": _arrays(programs.softplus_and_quartic, "hessian"),
    "jit: Gaussian process": Race("process", {"jax": 2}),
    "scan: Lotka–Volterra": Race("ode_by_scan", {"jax": 5}),
    "vsum: likelihood": Race("likelihood", {"jax": 3}),
    "vsum: its Hessian": Race("likelihood_hessian", {"jax": 3}),
    "vsum: likelihood with gammaln": Race("counts", {"jax": 3}),
    "vmap: Black–Scholes": Race("greeks", {"jax": 5, "drjit": 1.5}),
    "vmap: atan, tan, sinh and a power": Race(
        "formula", {"jax": None, "drjit": 1.5}, (work.assorted,)
    ),
    "vmap: a damped wave": Race("formula", {"jax": None, "drjit": 1.5}, (work.damped_wave,)),
    "vmap: Kepler by while": Race("newton", {"jax": 5}, (work.kepler_step, work.orbits)),
    "vmap: Lambert's W by while": Race("newton", {"jax": 5}, (work.lambert_step, work.two_columns)),
    "arrays: log Σ exp, 80,000 inputs": _arrays(programs.log_sum_exp),
    "arrays: logistic, 1,000 rows": _arrays(programs.logistic, peers=["autograd"], rows=1000),
    "arrays: logistic, 100,000 rows": _arrays(programs.logistic, peers=["autograd"]),
    "arrays: Cox, by cumsum": _arrays(programs.cox),
    "arrays: Weibull, by a mask": _arrays(programs.weibull),
    "arrays: hierarchical, by a[county]": _arrays(programs.hierarchical),
    "arrays: Gaussian mixture": _arrays(programs.mixture),
    "arrays: negative binomial": _arrays(programs.negative_binomial),
    "arrays: negative binomial's Hessian": _arrays(programs.negative_binomial, "hessian"),
    "arrays: sums along rows": _arrays(programs.row_sums),
    "arrays: logaddexp.reduce": _arrays(programs.row_logaddexp),
    "arrays: Asian option": _arrays(programs.asian_option),
    "arrays: Jacobian of 200 knots": _arrays(programs.trajectory_constraints, "jacobian"),
    "failing: one NaN in 500,000 rows": _failing(1, "nan_in_a_row"),
    "failing: an overflow in 5 million steps": _failing(1, "overflow_in_a_scan"),
    "failing: all pairs of 3,000, compiled": _failing(1, "all_pairs", True),
    "failing: all pairs of 3,000, eagerly": _failing(1, "all_pairs", False),
    "failing: a Kalman filter by for": _failing(2, "kalman_by_for"),
    "fit: 1-2-1, batch 1": _fit(4, (1, 2, 1), 5000, 1, 2000),
    "fit: 2-16-16-1, batch 1": _fit(4, (2, 16, 16, 1), 2000, 1, 300),
    "fit: 2-16-16-1, batch 100": _fit(2, (2, 16, 16, 1), 10000, 100, 300),
    "fit: 64-32-10, batch 32": _fit(2, (64, 32, 10), 3200, 32, 300),
    "fit: 784-128-10, batch 32": _fit(1, (784, 128, 10), 3200, 32, 50),
    "fit: 13-37-21-3, tanh, Adam, batch 50": _fit(
        2, (13, 37, 21, 3), 5000, 50, 150, activation="tanh", adam=True
    ),
    "fit: 7-50-1, sigmoid, batch 10": _fit(2, (7, 50, 1), 2000, 10, 500, activation="sigmoid"),
    "fit: 9-24-24-1, tanh, batch 60": _fit(2, (9, 24, 24, 1), 6000, 60, 100, activation="tanh"),
    "fit: 50-40-7, batch 25": _fit(2, (50, 40, 7), 2500, 25, 150),
    "fit: GPT, rows of unequal length": Race("gpt", {"jax": 2}),
    "jit: Jacobian of 200 points of a trajectory": Race("short_trajectory", {}),
    "jit: Jacobian of 2,000 points": Race("long_trajectory", {}),
    "views: a picture of 784-128-10": Race("picture", {}),
    "record: a million nodes, with their listing": Race("recorded", {}),
    "views: 200 homework sheets": Race("sheets", {}),
    "a new process to 100 epochs of 2-16-16-1": Race("from_cold", {"jax": 2}),
}
