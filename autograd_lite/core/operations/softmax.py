"""Log-sum-exp, softmax and cross-entropy as operations, so that their edges read as in a textbook.

Every sum here is of terms of one sign, and 1 − pᵢ is the sum of the other probabilities. So a
derivative keeps its digits however sure the model is.
"""

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import cast

from ..rules import add_up, divide, dot, exp, log, select, sub, total
from .elementary import log1p
from .operation import Operation, Scalar, SomeScalar, define

_below = Operation(  # x − top, which is 0 also where both are ∞
    "sub",
    lambda x, top: select(x == top, 0.0, x - top),
    sub.partials,
    arity=2,
    notation=operator.sub,
)


def _largest(top: Scalar, *others: Scalar) -> Scalar:
    for x in others:
        top = select(x > top, x, top)
    return top


def _shares_of_top(*xs: Scalar) -> list[Scalar]:
    hits = [select(x == xs[-1], 1.0, 0.0) for x in xs[:-1]]
    share = divide(1.0, add_up(*hits))
    return [hit * share for hit in hits]


_top = Operation("max", _largest, _shares_of_top, arity=None)


def below_top(xs: Sequence[Scalar]) -> tuple[Scalar, Sequence[Scalar]]:
    """The largest x, and e^(x − largest) for each x: the shift keeps the exponentials in range.

    A gradient that also goes through the shift keeps its digits where one term outweighs the rest.
    """
    if set(map(type, xs)) == {float}:
        return _floats_below_top(*cast("Sequence[float]", xs))
    top = _top(*xs)
    return top, [exp(_below(x, top)) for x in xs]


@lru_cache(maxsize=1)  # each node of one softmax asks, for its value and for its slopes
def _floats_below_top(*xs: float) -> tuple[float, list[float]]:
    top = max(xs)
    return top, [1.0 if x == top else math.exp(x - top) for x in xs]


def _logsumexp(*xs: Scalar) -> Scalar:
    top, terms = below_top(xs)
    # One term is 1. Leaving it to log1p keeps the digits of the small ones.
    ties = add_up(*(select(x == top, 1.0, 0.0) for x in xs))
    rest = add_up(*(select(x == top, 0.0, term) for x, term in zip(xs, terms, strict=True)))
    return top + log1p(rest + (ties - 1))


def softmax(xs: Sequence[SomeScalar]) -> list[SomeScalar]:
    _, terms = below_top(xs)
    scale = 1 / total(*terms)
    return [cast(SomeScalar, term * scale) for term in terms]


logsumexp = define(
    "logsumexp",
    _logsumexp,
    lambda *xs: softmax(xs[:-1]),
    arity=None,
    shown=lambda *xs: [exp(x - xs[-1]) for x in xs[:-1]],
)


def _split(index: Scalar, xs: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
    """xs[index] and the sum of the others, for finite xs, with no branch on the index."""
    if type(index) is float and index in range(len(xs)):
        i = int(index)
        return xs[i], total(*xs[:i], *xs[i + 1 :])
    hits = [1.0 * (index == i) for i in range(len(xs))]
    return dot(*hits, *xs, 0.0), dot(*(1 - hit for hit in hits), *xs, 0.0)


def _misses(index: Scalar, logits: Sequence[Scalar]) -> list[Scalar]:
    """p − y, where y is 1 at the index and 0 elsewhere."""
    ps = softmax(logits)
    own_miss = 0.0 - _split(index, ps)[1]
    return [select(index == i, own_miss, p) for i, p in enumerate(ps)]


def _probability_partials(place: Scalar, *logits_and_out: Scalar) -> list[Scalar]:
    *logits, out = logits_and_out
    return [0.0, *[0.0 - out * miss for miss in _misses(place - 1, logits)]]


def _cross_entropy(index: Scalar, *logits: Scalar) -> Scalar:
    top, terms = below_top(logits)
    own, others = _split(index, terms)
    chosen = logits[0]
    for i, logit in enumerate(logits[1:], 1):
        chosen = select(index == i, logit, chosen)
    # The select is for ∞ − ∞.
    return select(chosen == top, 0.0, top - chosen) + log1p(others + (own - 1))


# probability(i, z₁, ..., zₙ) is pᵢ, counted from 1 as labels are.
probability: Operation = define(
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
