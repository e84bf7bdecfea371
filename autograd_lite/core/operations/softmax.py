"""Softmax and cross-entropy as operations, so that their edges read as in a textbook.

Every sum here is of terms of one sign, and 1 − pᵢ is the sum of the other probabilities. So a
slope keeps its digits however sure the model is.
"""

from collections.abc import Sequence
from typing import Any

from ..rules import below_top, dot, log, log1p, select, softmax, total
from .operation import define


def _split(index: Any, xs: Sequence[Any]) -> tuple[Any, Any]:
    """xs[index] and the sum of the others, for finite xs, with no branch on the index."""
    if type(index) is float and index in range(len(xs)):
        i = int(index)
        return xs[i], total(*xs[:i], *xs[i + 1 :])
    hits = [1.0 * (index == i) for i in range(len(xs))]
    return dot(*hits, *xs, 0.0), dot(*(1 - hit for hit in hits), *xs, 0.0)


def _misses(index: Any, logits: Sequence[Any]) -> list[Any]:
    """p − y, where y is 1 at the index and 0 elsewhere."""
    ps = softmax(logits)
    own_miss = 0.0 - _split(index, ps)[1]
    return [select(index == i, own_miss, p) for i, p in enumerate(ps)]


def _probability_partials(place: Any, *logits_and_out: Any) -> list[Any]:
    *logits, out = logits_and_out
    return [0.0, *[0.0 - out * miss for miss in _misses(place - 1, logits)]]


def _cross_entropy(index: Any, *logits: Any) -> Any:
    top, terms = below_top(logits)
    own, others = _split(index, terms)
    chosen = logits[0]
    for i, logit in enumerate(logits[1:], 1):
        chosen = select(index == i, logit, chosen)
    # The select is for ∞ − ∞.
    return select(chosen == top, 0.0, top - chosen) + log1p(others + (own - 1))


# probability(i, z₁, ..., zₙ) is pᵢ, counted from 1 as labels are.
probability: Any = define(
    "softmax",
    lambda place, *logits: _split(place - 1, softmax(logits))[0],
    _probability_partials,
    arity=None,
)
# cross_entropy(class, z₁, ..., zₙ), with the class counted from 0 as targets are.
cross_entropy = define(
    "cross_entropy",
    _cross_entropy,
    lambda index, *logits_and_out: [0.0, *_misses(index, logits_and_out[:-1])],
    arity=None,
    notation=lambda index, *logits: -log(probability(index + 1, *logits)),
)
