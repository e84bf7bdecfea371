"""Finding the neurons of a graph: each weighted sum of inputs, with the activation that follows."""

import math
from collections import Counter, defaultdict
from collections.abc import (
    Callable,
    Collection,
    Container,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ...core import rules
from ...core.node import creation_order
from ...core.operations.elementary import softplus
from ...core.support.groups import group_of
from ...core.value import Value

Scalar = Value | float

SUMS = (rules.add, rules.total)
PRODUCTS = (rules.mul, rules.dot)
_ARITHMETIC = (*SUMS, *PRODUCTS, rules.sub, rules.neg, rules.div, rules.pow, rules.pow_by_number)
USUAL = {"σ": rules.sigmoid, "tanh": rules.tanh, "ReLU": rules.relu, "softplus": softplus}
FEWEST_ROWS = 3  # so many like sums are a batch, though nobody grouped anything
MOST_STEPS = 16  # in one activation
_PROBES = (-7.5, -0.6, 0.75, 7.5)  # where an activation is compared with the usual ones


@dataclass(eq=False)
class Activation:
    """a = f(z), as one operation or spelled out in several, like 1/(1 + e⁻ᶻ)."""

    z: Value
    steps: Sequence[Value]  # oldest first, and a is the last

    @property
    def a(self) -> Value:
        return self.steps[-1]

    def at(self, z: float) -> tuple[float, float]:
        """Return f(z) and f′(z), or NaN outside the domain."""
        numbers, tangents = {self.z: z}, {self.z: 1.0}
        for step in self.steps:
            assert step.op is not None
            inputs = [numbers.get(x, x) for x in step.inputs]
            try:
                numbers[step] = step.op.value(*inputs)
                pairs = zip(step.inputs, step.op.partials(*inputs, numbers[step]), strict=True)
            except (ArithmeticError, ValueError):
                return math.nan, math.nan
            tangents[step] = sum(local * tangents[x] for x, local in pairs if x in tangents)
        return numbers[self.a], tangents[self.a]

    @cached_property
    def name(self) -> str | None:
        """The key in `USUAL` of the function that this is, however it is spelled."""
        if len(self.a.inputs) == len(self.steps) == 1:
            return next((name for name, op in USUAL.items() if op is self.a.op), None)
        heights = {z: self.at(z)[0] for z in (*_PROBES, self.z.number)}
        for name, op in USUAL.items():
            if all(math.isclose(op.value(z), h, abs_tol=1e-14) for z, h in heights.items()):
                return name
        return None

    @property
    def function(self) -> str | None:
        """What a formula calls f: its usual name, or that of its one operation."""
        notation = self.a.op and self.a.op.notation
        is_named = isinstance(notation, str) and notation.isalpha() and self.a.op not in _ARITHMETIC
        is_alone = len(self.a.inputs) == len(self.steps) == 1
        return self.name or (str(notation) if is_named and is_alone else None)


class Product(NamedTuple):
    """weight × input, by where each stands among the inputs of `node`."""

    node: Value
    weight_at: int
    input_at: int


@dataclass(eq=False)
class Neuron:
    """z = Σ weight·input + bias, and a = f(z). Weights and bias are leaves."""

    z: Value
    weights: list[Value] = field(default_factory=list)
    inputs: list[Scalar] = field(default_factory=list)
    bias: Value | None = None
    activation: Activation | None = None
    inner: list[Value] = field(default_factory=list)  # the unnamed steps on the way to z
    weights_on_right: dict[Value, bool] = field(default_factory=dict)  # for each mul and dot

    @property
    def a(self) -> Value | None:
        return self.activation.a if self.activation else None

    @property
    def products(self) -> list[Product]:
        """One for each weight, in the same order."""
        return [
            Product(node, *((half + k, k) if is_right else (k, half + k)))
            for node, is_right in self.weights_on_right.items()
            for half in [len(node.inputs) // 2]
            for k in range(half)
        ]

    @property
    def output(self) -> Value:
        return self.z if self.a is None else self.a

    @property
    def parameters(self) -> list[Value]:
        return self.weights if self.bias is None else [*self.weights, self.bias]


def identity(x: Scalar) -> Hashable:
    """Return a key that is equal for equal plain numbers, and for a node and itself alone."""
    return x if type(x) is float else id(x)


def flattened(x: Scalar, ops: Container[object], is_open: Callable[[Value], bool]) -> list[Scalar]:
    """Return the operands of a tree of these operations, such as a long sum, from left to right."""
    found, waiting = [], [x]
    while waiting:
        x = waiting.pop()
        if isinstance(x, Value) and x.op in ops and is_open(x):
            waiting += reversed(x.inputs)
        else:
            found.append(x)
    return found


def users_of(nodes: Sequence[Value], of_leaves: bool = False) -> dict[Value, list[Value]]:
    """Return the users of each computed node, and perhaps of each leaf, once for each use."""
    users: dict[Value, list[Value]] = {node: [] for node in nodes if node.op or of_leaves}
    for node in users:
        for source in filter(users.__contains__, node.inputs):
            users[source].append(node)
    return users


def unnamed_nodes(nodes: Iterable[Value], keep: Iterable[Value] = ()) -> set[Value]:
    """Return the computed nodes that have no label and no group, and are not to be kept."""
    return {node for node in nodes if node.op and not (node.label or group_of(node))} - set(keep)


def find_neurons(
    nodes: Sequence[Value], unnamed: Collection[Value], loosely: bool = False
) -> list[Neuron]:
    """Return the neurons among `nodes`, oldest first. Only `unnamed` nodes may lie inside one.

    `loosely` also takes sums with a plain number for a bias, those like 2x + y, and any curve
    as an activation.
    """
    users = users_of(nodes)
    inner = {node for node in unnamed if len(users[node]) == 1}
    sums: dict[Value, Neuron] = {}
    seen: set[Value] = set()
    lead_of_right = 0  # how many more weights have stood on the right than on the left
    for node in reversed(nodes):
        if node.op in (*SUMS, *PRODUCTS) and node not in seen:
            neuron = Neuron(node)
            if _read_sum(neuron, inner, lead_of_right > 0, loosely):
                sums[node] = neuron
                products = (x for x in (node, *neuron.inner) if x.op is rules.mul)
                sides = [[weight_score([x]) for x in product.inputs] for product in products]
                lead_of_right += sum((right > left) - (left > right) for left, right in sides)
                seen.update(neuron.inner)
            else:  # a part of a longer sum is no neuron either, unless it is one dot
                seen.update(step for step in neuron.inner if step.op is not rules.dot)
    for z, neuron in sums.items():
        neuron.activation = _activation_after(z, users, unnamed, sums, loosely)
    uses = Counter(neuron.weights[0] for neuron in sums.values())
    return [
        neuron
        for neuron in reversed(sums.values())
        if neuron.a is not None or neuron.z not in inner or neuron.z.op is not rules.mul
        if loosely or not _only_scales(neuron, uses[neuron.weights[0]])
    ]


def find_layers(neurons: Iterable[Neuron]) -> list[list[Neuron]]:
    """Gather the neurons that have the same inputs, and that no group sets apart."""
    layers: dict[Hashable, list[Neuron]] = defaultdict(list)
    uses: Counter[Hashable] = Counter()  # two examples of a batch may have the same numbers
    for neuron in neurons:
        first = neuron.weights[0]
        weights = group_of(first)
        matrix = weights if weights and len(weights.shape) > 1 else None
        vectors = (group_of(x) for x in (neuron.z, neuron.output))
        groups = tuple(x if x and (matrix or math.prod(x.shape) > 1) else None for x in vectors)
        inputs = tuple(map(identity, neuron.inputs))
        key = matrix, groups, inputs, neuron.bias is None, neuron.a is None
        uses[key, first] += 1
        layers[key, uses[key, first]].append(neuron)

    def place(neuron: Neuron) -> list[int]:
        return [x.place[1] if group_of(x) else 0 for x in (neuron.output, neuron.weights[0])]

    return [sorted(layer, key=place) for layer in layers.values()]


def _only_scales(neuron: Neuron, rows: int) -> bool:
    """Whether a weighted sum is more like 2x + y than like weights on plain data."""
    if group_of(neuron.weights[0]) or not all(type(x) is float for x in neuron.inputs):
        return False
    return neuron.bias is None or (neuron.a is None and rows < FEWEST_ROWS)


def _read_sum(
    neuron: Neuron, unnamed: Collection[Value], weights_right: bool, loosely: bool
) -> bool:
    """Fill in the weights, inputs and bias, if z is such a sum however it was spelled.

    In a product of two like leaves, the weight is on the side where later layers have theirs.
    """
    waiting: list[Scalar] = [neuron.z]
    biases = []
    while waiting:
        node = waiting.pop()
        if not isinstance(node, Value) or node.op is None:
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
        neuron.weights_on_right[node] = weight_score(right) + leaning > weight_score(left)
        if neuron.weights_on_right[node]:
            left, right = right, left
        if not weight_score(left):
            return False
        neuron.weights += left
        neuron.inputs += right
        waiting += inputs[2 * half :]
    biases = [b for b in biases if isinstance(b, Value) or (b != 0 and not loosely)]
    if len(biases) > 1 or not all(isinstance(b, Value) for b in biases):
        return False
    neuron.bias = next((b for b in biases if isinstance(b, Value)), None)
    own = set(neuron.parameters)
    distinct = len(own) == len(neuron.parameters) and own.isdisjoint(neuron.inputs)
    return bool(neuron.weights) and distinct


def weight_score(factors: Sequence[Scalar]) -> int:
    """Rate how much these look like weights: 0 unless all are leaves, and 2 for a matrix's."""
    if not factors or not all(isinstance(x, Value) and not x.op for x in factors):
        return 0
    group = group_of(factors[0])
    return 2 if group and len(group.shape) == 2 else 1


def activations(nodes: Sequence[Value], keep: Collection[Value] = ()) -> list[Activation]:
    """Return each usual activation in a graph, oldest first. None hides a node of `keep`."""
    users = users_of(nodes, of_leaves=True)
    found: dict[Value, Activation] = {}
    hidden = users.keys() - set(keep)
    for z in reversed(nodes):
        for curve in _curves(z, users, hidden):
            if found.keys().isdisjoint(curve.steps) and curve.name:
                found[curve.a] = curve
    return [found[a] for a in sorted(found, key=creation_order)]


def _activation_after(
    z: Value,
    users: Mapping[Value, list[Value]],
    unnamed: Container[Value],
    sums: Container[Value],
    loosely: bool,
) -> Activation | None:
    """Return the function that a weighted sum goes into, if it goes nowhere else."""
    found = [f for f in _curves(z, users, unnamed) if set(users[z]) <= set(f.steps)]
    found = [f for f in found if not any(step in sums for step in f.steps)]
    recorded = (f for f in found if group_of(z) and group_of(f.a))
    usual = (f for f in found if f.name)
    single = (f for f in found if len(f.steps) == 1 and f.a.op not in _ARITHMETIC)
    # Such as z·σ(z), which a view could not tell from the start of the loss.
    bent = (f for f in found if loosely and any(x.op not in (*SUMS, *PRODUCTS) for x in f.steps))
    return next(recorded, None) or next(usual, None) or next(single, None) or next(bent, None)


def _curves(
    z: Value, users: Mapping[Value, list[Value]], hidden: Container[Value]
) -> Iterator[Activation]:
    """Yield each function of z alone whose inner steps are `hidden` and serve nothing else."""
    behind: dict[Value, set[Value]] = {z: set()}  # for each node reached, the steps from z to it
    waiting = list(users[z])
    while waiting and len(behind) <= MOST_STEPS:
        a = waiting.pop(0)
        sources = [x for x in a.inputs if isinstance(x, Value)]
        if a in behind or not all(x is z or (x in behind and x in hidden) for x in sources):
            continue
        behind[a] = steps = {a}.union(*map(behind.__getitem__, sources))
        if all(steps.issuperset(users[x]) for x in steps - {a}):
            yield Activation(z, sorted(steps, key=creation_order))
        waiting += users[a] if a in hidden else ()
