"""Fit a damped wave with SciPy, which gets exact derivatives from here."""

import numpy as np
from scipy.optimize import least_squares, minimize

import autograd_lite as ag


def wave(params, t):
    height, decay, frequency = params
    return height * ag.exp(-decay * t) * ag.cos(frequency * t)


times = np.linspace(0, 6, 60)
noise = np.random.default_rng(0).normal(0, 0.02, len(times))
measured = [wave([2.0, 0.4, 3.0], t) for t in times] + noise


def residuals(params):
    return [wave(params, t) - y for t, y in zip(times, measured, strict=True)]


def cost(params):
    return ag.total(r**2 for r in residuals(params))


start = np.array([1.0, 0.2, 2.7])
print("least_squares:", least_squares(residuals, start, jac=ag.jacobian(residuals)).x.round(2))
print("minimize:     ", minimize(ag.value_and_grad(cost), start, jac=True).x.round(2))
