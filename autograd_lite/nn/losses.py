"""Losses of one example: `loss(prediction, target)`. None of them clamps.

Outside a transform, where someone may look at the graph, two of them take the textbook's form
while that is safe. Inside one they take a single form that has no branch and suits every number.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any

from ..core import rules
from ..core.operations import softmax as classes
from ..core.operations.elementary import log1p, softplus
from ..core.operations.operation import define
from ..core.rules import divide, log, select, sigmoid
from ..core.support import mode
from ..core.support.errors import undefined
from ..core.support.groups import mark
from ..core.value import Value
from ..data.nests import Leaf
from ..data.rows import numbers_in

Loss = Callable[[Any, Any], Leaf]  # of a prediction and a target; a Value if either holds one
SATURATED = 8.0  # past this logit, 1 − σ(z) has lost more than three digits
MOST_SHOWN = 16  # logits whose softmax gets an edge from each to each
ONE_ROW = "A loss is of one row: call it for each, or use nn.fit."


def _cross_entropy_of(p: Leaf, y: Leaf) -> Leaf:
    # The selects make 0·ln 0 count as 0.
    return 0.0 - (y * log(select(y == 0, 1.0, p)) + (1 - y) * log1p(select(y == 1, 0.0, -p)))


def _cross_entropy_partials(p: Leaf, y: Leaf, out: Leaf) -> tuple[Leaf, Leaf]:
    miss = divide(1 - y, select((y == 1) & (p == 1), 1.0, 1 - p))
    hit = divide(y, select((y == 0) & (p == 0), 1.0, p))
    odds = abs(divide(1 - p, p))
    return miss - hit, select(odds == 0, -math.inf, log(select(odds == 0, 1.0, odds)))


_of_probability = define(
    "binary_cross_entropy",
    _cross_entropy_of,
    _cross_entropy_partials,
    arity=2,
    shown=lambda p, y, out: ((p - y) / (p * (1 - p)), log(1 - p) - log(p)),
    notation=lambda p, y: -y * log(p) - (1 - y) * log(1 - p),
)
_of_logit = define(
    "binary_cross_entropy_with_logits",
    lambda z, y: y * softplus(-z) + (1 - y) * softplus(z),
    lambda z, y, out: ((1 - y) * sigmoid(z) - y * sigmoid(-z), -z),
    arity=2,
    shown=lambda z, y, out: (sigmoid(z) - y, -z),
    notation=lambda z, y: softplus(z) - y * z,
)


def squared_error(prediction: object, target: object) -> Leaf:
    """Σ (y − ŷ)² over the outputs, with no ½."""
    return _summed(lambda p, y: (y - p) ** 2, prediction, target, squared_error)


def binary_cross_entropy(prediction: object, target: object) -> Leaf:
    """−y ln ŷ − (1 − y) ln(1 − ŷ), for a probability ŷ. Exact even if a sigmoid saturates."""

    def one(p: Leaf, y: Leaf) -> Leaf:
        if isinstance(p, Value) and p.op is rules.sigmoid:
            (z,) = p.inputs
            if mode.transform.get() or abs(z.data) > SATURATED:
                return _of_logit(z, y)
        if not _from_0_to_1(p):
            _refuse(
                f"binary_cross_entropy needs a probability, not {p:g}. End the model with a "
                "sigmoid, or use binary_cross_entropy_with_logits."
            )
        return _of_probability(p, y)

    return _summed(one, prediction, target, binary_cross_entropy)


def binary_cross_entropy_with_logits(prediction: object, target: object) -> Leaf:
    """`binary_cross_entropy` of σ(prediction), exact however large the logit."""
    return _summed(_of_logit, prediction, target, binary_cross_entropy_with_logits)


def hinge(prediction: object, target: object) -> Leaf:
    """max(0, 1 − y·ŷ), for a target of −1 or 1."""
    return _summed(lambda p, y: rules.relu(1 - y * p), prediction, target, hinge)


def cross_entropy(prediction: Iterable[Leaf], target: object) -> Leaf:
    """−ln softmax(prediction)[target], for logits and a class index counted from 0."""
    logits = _checked_logits(prediction, "cross_entropy")
    (index,) = checked_target(cross_entropy, target, len(logits))
    return _labelled(classes.cross_entropy(index, *logits))


def softmax(logits: Iterable[Leaf]) -> list[Leaf]:
    """Probabilities in proportion to e^logit."""
    logits = _checked_logits(logits, "softmax()")
    if mode.transform.get():
        return classes.softmax(logits)
    if len(logits) > MOST_SHOWN or Value not in map(type, logits):
        ps = classes.softmax(logits)
    else:
        ps = [classes.probability(place + 1.0, *logits) for place in range(len(logits))]
    if isinstance(ps[0], Value):
        mark("p", [p.named(f"p_{i}") for i, p in enumerate(ps, 1)])
    return ps


LOSSES = (
    squared_error,
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    hinge,
    cross_entropy,
)


def _refuse(message: str) -> None:
    undefined(ValueError(message))  # which raises, but for on_error="nan"


def _checked_logits(given: object, user: str) -> list[Leaf]:
    logits = numbers_in(given, user, "Call it for each row.")
    if not logits:
        raise ValueError(f"{user} needs at least one logit.")
    if not reduce(or_, [z != -math.inf for z in logits]):
        _refuse(f"Every logit of {user} is -inf, so the probabilities are 0/0. Leave one unmasked.")
    return logits


def _from_0_to_1(x: Leaf) -> Leaf:
    return (x >= 0) & (x <= 1)


def accepts(loss: Loss, y: Leaf, outputs: int) -> Leaf:
    """Whether this loss takes `y` as a target. For an array, whether it takes each number."""
    if loss is cross_entropy:
        return reduce(or_, [y == i for i in range(outputs)])
    if loss is hinge:
        return (y == 1) | (y == -1)
    return loss is squared_error or _from_0_to_1(y)


def checked_target(loss: Loss, target: object, outputs: int) -> list[Leaf]:
    """Return the target as a list, if this loss accepts it for a model with so many outputs."""
    name = loss.__name__
    ys = numbers_in(target, f"The target of {name}", ONE_ROW)
    if loss is cross_entropy:
        if outputs < 2:
            raise ValueError(
                "cross_entropy needs a logit for each class. For one output, use "
                "binary_cross_entropy_with_logits."
            )
        if len(ys) != 1:
            raise ValueError(f"cross_entropy takes one class index, not {len(ys)} numbers.")
    elif len(ys) != outputs:
        raise ValueError(f"{name} got {len(ys)} target(s) for {outputs} output(s).")
    for y in ys if loss is not squared_error else ():
        if not accepts(loss, y, outputs):
            _refuse(f"{name} needs {_wanted(loss, outputs)}, not {y:g}.")
    return ys


def _wanted(loss: Loss, outputs: int) -> str:
    if loss is cross_entropy:
        return f"a class index from 0 to {outputs - 1}"
    return "a target of -1 or 1" if loss is hinge else "a target from 0 to 1"


def _summed(one: Loss, prediction: object, target: object, loss: Loss) -> Leaf:
    """Apply `one` to each output and its target, and return the sum with the label ℓ."""
    if type(prediction) is Value and type(target) is float and accepts(loss, target, 1):
        return one(prediction, Value(target, "y")).named("ℓ")  # the usual case, sooner
    outputs = numbers_in(prediction, loss.__name__, ONE_ROW)
    targets = checked_target(loss, target, len(outputs))
    if any(isinstance(output, Value) for output in outputs):
        targets = _as_leaves(targets)
    terms = list(map(one, outputs, targets))
    return _labelled(terms[0] if len(terms) == 1 else rules.total(*terms))


def _as_leaves(targets: Sequence[Leaf]) -> list[Value]:
    """Turn plain targets into the leaf y, or the vector y_1, y_2, ..."""
    leaves = [
        y if isinstance(y, Value) else Value(y, "y" if len(targets) == 1 else f"y_{i}")
        for i, y in enumerate(targets, 1)
    ]
    if len(leaves) > 1 and not any(isinstance(y, Value) for y in targets):
        mark("y", leaves)
    return leaves


def _labelled(loss: Leaf) -> Leaf:
    return loss.named("ℓ") if isinstance(loss, Value) else loss
