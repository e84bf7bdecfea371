"""Finding the neurons of a graph: each weighted sum of inputs, with the activation that follows."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from ...core import rules
from ...core.support.groups import group_of
from ...core.value import Value

SUMS = (rules.add, rules.total)
PRODUCTS = (rules.mul, rules.dot)
_ARITHMETIC = (*SUMS, *PRODUCTS, rules.sub, rules.neg, rules.div, rules.pow, rules.pow_by_number)
FEWEST_ROWS = 3  # so many like sums are a batch, though nobody grouped anything


@dataclass(eq=False)
class Neuron:
    """z = Σ weight·input + bias, and a = f(z). Weights and bias are leaves."""

    z: Value
    weights: list[Value] = field(default_factory=list)
    inputs: list[Any] = field(default_factory=list)  # nodes, or plain numbers
    bias: Value | None = None
    a: Value | None = None
    inner: list[Value] = field(default_factory=list)  # the unnamed steps on the way to z and a

    @property
    def output(self) -> Value:
        return self.z if self.a is None else self.a

    @property
    def parameters(self) -> list[Value]:
        return self.weights if self.bias is None else [*self.weights, self.bias]


def unnamed_steps(nodes: Sequence[Value], keep: Collection[Value]) -> dict[Value, Value]:
    """For each step with no label, no group and one use, the node that uses it."""
    unnamed = {node for node in nodes if node.op and not (node.label or group_of(node))}
    unnamed -= set(keep)
    users = [
        (x, node) for node in nodes if node.op for x in filter(unnamed.__contains__, node.inputs)
    ]
    uses = Counter(x for x, _ in users)
    return {x: node for x, node in users if uses[x] == 1}


def find_neurons(nodes: Sequence[Value], unnamed: dict[Value, Value]) -> list[Neuron]:
    """The neurons among `nodes`. Both come oldest first."""
    sums: dict[Value, Neuron] = {}
    seen: set[Value] = set()
    habit = 0  # how much more often a weight has stood on the right than on the left
    for node in reversed(nodes):
        if node.op in (*SUMS, *PRODUCTS) and node not in seen:
            neuron = Neuron(node)
            if _read_sum(neuron, unnamed, habit > 0):
                sums[node] = neuron
                products = (x for x in (node, *neuron.inner) if x.op is rules.mul)
                sides = [[weightiness([x]) for x in product.inputs] for product in products]
                habit += sum((right > left) - (left > right) for left, right in sides)
                seen.update(neuron.inner)
            else:  # a part of a longer sum is no neuron either, unless it is one dot
                seen.update(step for step in neuron.inner if step.op is not rules.dot)
    users: dict[Value, list[Value]] = {z: [] for z in sums}
    for node in nodes:
        for z in filter(users.__contains__, node.inputs):
            users[z].append(node)
    for z, neuron in sums.items():
        if users[z]:
            _read_activation(neuron, users[z], unnamed, sums)
    uses = Counter(neuron.weights[0] for neuron in sums.values())
    return [
        neuron
        for neuron in reversed(sums.values())
        if neuron.a is not None or neuron.z not in unnamed or neuron.z.op is not rules.mul
        if not _only_scales(neuron, uses[neuron.weights[0]])
    ]


def _only_scales(neuron: Neuron, rows: int) -> bool:
    """Whether it is more like 2x + y than like weights on plain data."""
    if group_of(neuron.weights[0]) or not all(type(x) is float for x in neuron.inputs):
        return False
    return neuron.bias is None or (neuron.a is None and rows < FEWEST_ROWS)


def _read_sum(neuron: Neuron, unnamed: Collection[Value], weights_right: bool) -> bool:
    """Fill in the weights, inputs and bias, if z is such a sum however it was spelled.

    In a product of two like leaves, the weight is on the side where later layers have theirs.
    """
    waiting: list[Any] = [neuron.z]
    biases = []
    while waiting:
        node = waiting.pop()
        if type(node) is float or node.op is None:
            biases.append(node)
            continue
        if node is not neuron.z:
            if node not in unnamed or node.op not in (*SUMS, *PRODUCTS):
                return False
            neuron.inner.append(node)
        inputs = node.inputs
        if node.op in SUMS:
            waiting += reversed(inputs)
            continue
        half = len(inputs) // 2
        left, right = inputs[:half], inputs[half : 2 * half]
        leaning = 0.5 * (weights_right and node.op is rules.mul)
        if weightiness(right) + leaning > weightiness(left):
            left, right = right, left
        if not weightiness(left):
            return False
        neuron.weights += left
        neuron.inputs += right
        waiting += inputs[2 * half :]
    biases = [b for b in biases if type(b) is not float or b != 0]
    if len(biases) > 1 or (biases and type(biases[0]) is float):
        return False
    neuron.bias = biases[0] if biases else None
    own = set(neuron.parameters)
    distinct = len(own) == len(neuron.parameters) and own.isdisjoint(neuron.inputs)
    return bool(neuron.weights) and distinct


def weightiness(factors: Sequence[Any]) -> int:
    """Only leaves are weights, and those of a matrix come first."""
    if not factors or any(type(x) is float or x.op for x in factors):
        return 0
    group = group_of(factors[0])
    return 2 if group and len(group.shape) == 2 else 1


def _read_activation(
    neuron: Neuron, users: Sequence[Value], unnamed: dict[Value, Value], sums: Collection[Value]
) -> None:
    """Fill in `a`, if z goes nowhere but into one function of z alone."""
    z, a = neuron.z, users[0]
    if group_of(z):  # a recorded activation may take several steps
        while a in unnamed and unnamed[a] not in sums:
            a = unnamed[a]
        if group_of(a) and a not in sums and (inner := _steps_from(z, a, unnamed)) is not None:
            if set(users) <= {a, *inner}:
                neuron.a = a
                neuron.inner += inner
            return
    a = users[0]
    alone = all(x is z or type(x) is float for x in a.inputs)
    if len(users) == 1 and alone and a.op not in _ARITHMETIC:
        neuron.a = a


def _steps_from(z: Value, a: Value, unnamed: Collection[Value]) -> list[Value] | None:
    """The unnamed steps between z and a, or None if anything else feeds them."""
    steps = [a]
    for x in chain.from_iterable(step.inputs for step in steps):
        if x in unnamed:
            steps.append(x)
        elif x is not z and type(x) is not float:
            return None
    return steps[1:]
