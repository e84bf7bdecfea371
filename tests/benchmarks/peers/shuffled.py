"""Ours again, with `fit`'s default of shuffling in each epoch."""

from . import ours


def fit(task):
    return ours.fit(task, shuffle=True)
