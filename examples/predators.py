"""Fit the four rates of the Lotka–Volterra equations to noisy counts, through 2,000 steps."""

import numpy as np
from scipy.optimize import minimize

import autograd_lite as ag

TRUE, START, STEP, EVERY = np.array([1.1, 0.4, 0.4, 0.1]), np.array([10.0, 5.0]), 0.01, 10


def counts(rates):
    """Prey and predators at every tenth step of the midpoint method."""
    births, eaten, deaths, fed = rates

    def growth(state):
        prey, predators = state
        return state * ag.array([births - eaten * predators, fed * prey - deaths])

    def step(state, _):
        state = state + STEP * growth(state + STEP / 2 * growth(state))
        return state, state

    return ag.scan(step, START, length=2000)[1][::EVERY]


observed = ag.jit(counts)(TRUE) * np.exp(np.random.default_rng(0).normal(0, 0.05, (200, 2)))


def misfit(log_rates):
    return (np.log(counts(np.exp(log_rates)) / observed) ** 2).mean()


objective = ag.jit(ag.value_and_grad(misfit), on_error="nan")
best = minimize(objective, np.log([1.0, 0.35, 0.45, 0.12]), jac=True, method="L-BFGS-B")
print("rates:", *np.exp(best.x).round(2), "  truly:", *TRUE)
