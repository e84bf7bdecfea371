"""Losses of one row: `loss(prediction, target)`. None of them clamps."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from ..core import mode, rules
from ..core.operation import as_float, define
from ..core.rules import divide, log, log1p, select, sigmoid, softplus
from ..core.value import Value, number_of
from .inputs import as_list

TAME = 30.0  # a logit that needs no care
SATURATED = 8.0  # past this logit, 1 − σ(z) has lost more than three digits


def _cross_entropy_of(p: Any, y: Any) -> Any:
    # The selects make 0·ln 0 count as 0.
    return 0.0 - (y * log(select(y == 0, 1.0, p)) + (1 - y) * log1p(select(y == 1, 0.0, -p)))


def _cross_entropy_partials(p: Any, y: Any, out: Any) -> tuple[Any, Any]:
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


def squared_error(prediction: Any, target: Any) -> Any:
    """Σ (y − ŷ)² over the outputs, with no ½."""
    return _summed(lambda p, y: (y - p) ** 2, prediction, target, squared_error)


def binary_cross_entropy(prediction: Any, target: Any) -> Any:
    """−y ln ŷ − (1 − y) ln(1 − ŷ), for a probability ŷ. A saturated sigmoid gives its logit."""

    def one(p: Any, y: Any) -> Any:
        if isinstance(p, Value) and p.op is rules.sigmoid:
            (z,) = p.inputs
            if mode.tracer() or abs(z.number) > SATURATED:
                return _of_logit(z, y)
        mode.require(
            (p >= 0) & (p <= 1),
            lambda: ValueError(
                f"binary_cross_entropy needs a probability, not {p:g}. End the model with a "
                "sigmoid, or use binary_cross_entropy_with_logits."
            ),
        )
        return _of_probability(p, y)

    return _summed(one, prediction, target, binary_cross_entropy)


def binary_cross_entropy_with_logits(prediction: Any, target: Any) -> Any:
    """`binary_cross_entropy` of σ(prediction), exact however large the logit."""
    return _summed(_of_logit, prediction, target, binary_cross_entropy_with_logits)


def hinge(prediction: Any, target: Any) -> Any:
    """max(0, 1 − y·ŷ), for a target of −1 or 1."""
    return _summed(lambda p, y: rules.relu(1 - y * p), prediction, target, hinge)


def cross_entropy(prediction: Iterable[Any], target: Any) -> Any:
    """−ln softmax(prediction)[target], for logits and a class index counted from 0."""
    logits = as_list(prediction)
    (index,) = check_target(cross_entropy, target, len(logits))
    if isinstance(index, Value):  # compiled code does not know it yet
        chosen = rules.total(*(select(index == i, z, 0.0) for i, z in enumerate(logits)))
    else:
        chosen = logits[int(index)]
    if not mode.tracer():
        loss = rules.logsumexp(*logits) - chosen
        if not abs(loss) < 1e-3 * abs(chosen) + 1e-3:
            return _labelled(loss)
    # The textbook's form above loses the digits of a loss that is small beside its logits.
    leads = (select(index == i, 0.0, z - chosen) for i, z in enumerate(logits))
    return _labelled(rules.logsumexp(*leads))


def softmax(logits: Iterable[Any]) -> list[Any]:
    """Probabilities in proportion to e^logit."""
    logits = rules.logsumexp.convert(list(logits))
    if not logits:
        raise ValueError("softmax() needs at least one logit.")
    if not mode.tracer() and all(abs(number_of(z)) < TAME for z in logits):
        # Nothing can overflow, so the graph can be the textbook's, with no shift to explain.
        terms = [rules.exp(z) for z in logits]
        whole = rules.total(*terms)
        return [term / whole for term in terms]
    return rules.softmax(logits)


LOSSES = (
    squared_error,
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    hinge,
    cross_entropy,
)


def check_target(loss: Callable[..., Any], target: Any, outputs: int) -> list[Any]:
    """The target as a list, if this loss accepts it for a model with so many outputs."""
    name = loss.__name__
    ys = [
        y if isinstance(y, Value) else as_float(y, f"The target of {name}") for y in as_list(target)
    ]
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
        if loss is cross_entropy:
            valid = sum(y == i for i in range(outputs)) > 0
            wanted = f"a class index from 0 to {outputs - 1}"
        elif loss is hinge:
            valid, wanted = (y == 1) | (y == -1), "a target of -1 or 1"
        else:
            valid, wanted = (y >= 0) & (y <= 1), "a target from 0 to 1"
        if valid is not True:
            mode.require(valid, lambda y=y, w=wanted: ValueError(f"{name} needs {w}, not {y:g}."))  # type: ignore[misc]
    return ys


def _summed(
    one: Callable[[Any, Any], Any], prediction: Any, target: Any, loss: Callable[..., Any]
) -> Any:
    """`one` for each output and its target, added up and labelled."""
    outputs = rules.total.convert(as_list(prediction))
    targets = check_target(loss, target, len(outputs))
    terms = []
    for i, (output, y) in enumerate(zip(outputs, targets, strict=True), 1):
        if isinstance(output, Value) and not isinstance(y, Value):
            y = Value(y, "y" if len(targets) == 1 else f"y_{i}")
        terms.append(one(output, y))
    return _labelled(terms[0] if len(terms) == 1 else rules.total(*terms))


def _labelled(loss: Any) -> Any:
    return loss.named("ℓ") if isinstance(loss, Value) else loss
