"""Neurons, layers and MLPs, whose nodes carry the textbook's labels."""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

from ..core import rules
from ..core.operations.operation import BUILT_IN
from ..core.support.bulk import weighted_sums
from ..core.support.groups import Group, mark
from ..core.support.lists import NodeList
from ..core.support.mode import clock
from ..core.value import Value
from ..data.columns import FOR_MANY_ROWS
from ..data.rows import numbers_in
from .module import BuiltIn, Module, Places

Seed = int | random.Random | None
Activation = str | Callable[[Value], Value | float] | None
ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    name: getattr(Value, name)
    for name in ("relu", "leaky_relu", "sigmoid", "tanh", "softplus", "threshold")
}


class Neuron(BuiltIn, built_in=True):
    """a = activation(w·x + b). `place` is the (layer, neuron) in its labels, counted from 1."""

    def __init__(
        self,
        n_in: int,
        activation: Activation = "relu",
        bias: bool = True,
        seed: Seed = None,
        *,
        place: tuple[int, int] = (1, 1),
    ) -> None:
        n_in = whole_number(n_in, "n_in")
        self.activation = _checked_activation(activation)
        # Weights of variance 1/n_in keep a weighted sum about as large as its inputs.
        uniform, scale = generator_for(seed).uniform, 1 / math.sqrt(n_in)
        limit = math.sqrt(3) * scale
        self.w = NodeList([Value(uniform(-limit, limit)) for _ in range(n_in)])
        self.b = Value(uniform(-scale, scale) / 2) if bias else None
        self._place = place
        self._relabel(place)

    def __call__(self, x: object) -> Value:
        (output,) = _forward([self], _inputs(x, len(self.w)), self._labels)
        return output.named("ŷ") if self._is_last else output

    def __repr__(self) -> str:
        return f"<Neuron {describe([self])}>"

    def _relabel(self, place: tuple[int, int]) -> None:
        """Take the labels of this place. A parameter that the user has labelled keeps its own."""
        old, new = "{},{}".format(*self._place), "{},{}".format(*place)
        self._place, self._labels = place, (f"z_{{{new}}}", f"a_{{{new}}}")
        for j, w in enumerate(self.w, 1):
            if w.label is None or w.label == f"w_{{{old},{j}}}":
                w.label = f"w_{{{new},{j}}}"
        if self.b is not None and self.b.label in (None, f"b_{{{old}}}"):
            self.b.label = f"b_{{{new}}}"
        mark(f"w_{{{new}}}", self.w)

    def _claim(self, taken: Places) -> Iterable[Module]:
        if self._place in taken:
            self._relabel((max(taken)[0] + 1, 1))
        taken.add(self._place)
        return ()


class Layer(BuiltIn, built_in=True):
    """`n_out` neurons on the same `n_in` inputs. `number` is the layer's number in its labels."""

    def __init__(
        self,
        n_in: int,
        n_out: int,
        activation: Activation = "relu",
        bias: bool = True,
        seed: Seed = None,
        *,
        number: int = 1,
    ) -> None:
        generator = generator_for(seed)
        self.neurons = [
            Neuron(n_in, activation, bias, generator, place=(number, i))
            for i in range(1, whole_number(n_out, "A layer's size") + 1)
        ]
        self._relabel(number)

    def __call__(self, x: object) -> Any:
        """Return a list of outputs or, from a layer of one neuron, that one `Value`."""
        neurons = self.neurons
        xs = _inputs(x, len(neurons[0].w))
        if set(map(type, neurons)) == {Neuron}:
            outputs = _forward(neurons, xs, self._labels)
        else:
            outputs = [
                _forward([n], xs, n._labels)[0] if type(n) is Neuron else n(xs) for n in neurons
            ]
        return outputs[0] if len(outputs) == 1 else outputs

    def __repr__(self) -> str:
        return f"<Layer {describe(self.neurons)}>"

    def _relabel(self, number: int) -> None:
        neurons, self._labels = self.neurons, (f"z_{number}", f"a_{number}")
        matrix = Group(f"W_{number}", (len(neurons), len(neurons[0].w)))
        for position, weight in enumerate(w for neuron in neurons for w in neuron.w):
            weight.place = matrix, position
        mark(f"b_{number}", [neuron.b for neuron in neurons if neuron.b is not None])

    def _claim(self, taken: Places) -> Iterable[Module]:
        if any(neuron._place in taken for neuron in self.neurons):
            number = max(taken)[0] + 1
            for i, neuron in enumerate(self.neurons, 1):
                neuron._relabel((number, i))
            self._relabel(number)
        taken.update(neuron._place for neuron in self.neurons)
        return self.neurons


class MLP(BuiltIn, built_in=True):
    """Layers of the given `sizes`, each feeding the next. `activation` is for the hidden ones."""

    def __init__(
        self,
        n_in: int,
        sizes: Sequence[int],
        activation: Activation | Sequence[Activation] = "relu",
        output_activation: Activation = None,
        bias: bool = True,
        seed: Seed = None,
    ) -> None:
        if not isinstance(sizes, Iterable) or not len(sizes):
            raise ValueError(f"sizes must list each layer's width, such as [16, 1], not {sizes!r}.")
        if isinstance(activation, str) or not isinstance(activation, Sequence):
            activation = [_checked_activation(activation)] * (len(sizes) - 1)
        if len(activation) != len(sizes) - 1:
            raise ValueError(
                f"There are {len(sizes) - 1} hidden layers but {len(activation)} activations. "
                "The last layer takes output_activation."
            )
        generator, widths = generator_for(seed), [n_in, *sizes]
        self.layers = [
            Layer(widths[i], widths[i + 1], function, bias, generator, number=i + 1)
            for i, function in enumerate([*activation, output_activation])
        ]

    def __call__(self, x: Any) -> Any:
        """Return a list of outputs or, if the last layer has one neuron, that one `Value`."""
        for layer in self.layers:
            x = layer(x)
        if not self._is_last:
            return x
        if isinstance(x, Value):
            mark("ŷ", [x])
            return x.named("ŷ")
        mark("ŷ", x)
        return [output.named(f"ŷ_{i}") for i, output in enumerate(x, 1)]

    def __repr__(self) -> str:
        parts = (describe(k.neurons) if isinstance(k, Layer) else repr(k) for k in self.layers)
        return f"<MLP {'; '.join(parts)}>"

    def _claim(self, taken: Places) -> Iterable[Module]:
        layers = [layer for layer in self.layers if isinstance(layer, BuiltIn)]
        return [*layers, *(part for layer in layers for part in layer._claim(taken))]


def _inputs(x: object, width: int) -> list[Value]:
    """Return one example as nodes. Plain numbers become the leaves x_1, x_2, ..."""
    if type(x) is list and len(x) == width and set(map(type, x)) == {Value}:
        return x  # as from one layer to the next
    xs = numbers_in(x, "A model", FOR_MANY_ROWS)
    if len(xs) != width:
        hint = f" {FOR_MANY_ROWS}" * (width == 1 < len(xs))
        raise ValueError(
            f"Expected {width} input(s), one for each weight, but got {len(xs)}.{hint}"
        )
    nodes = [x if isinstance(x, Value) else Value(x, f"x_{j}") for j, x in enumerate(xs, 1)]
    if not any(isinstance(x, Value) for x in xs):
        mark("x", nodes)
    return nodes


def _forward(
    neurons: Sequence[Neuron], xs: Sequence[Value], labels: tuple[str, str]
) -> list[Value]:
    """Return the neurons' outputs. Their sums and activations become vectors with these labels."""
    shape = (len(neurons),)
    biases = [0.0 if n.b is None else n.b for n in neurons]
    zs = weighted_sums([n.w for n in neurons], [xs], biases)
    sums, activations, outputs = Group(labels[0], shape), Group(labels[1], shape), []
    for position, z in enumerate(zs):
        neuron = neurons[position]
        z.label, z.place = neuron._labels[0], (sums, position)
        if neuron.activation is None:
            outputs.append(z)
            continue
        if isinstance(neuron.activation, str):
            a = ACTIVATIONS[neuron.activation](z)
        else:
            a = _new_node(neuron.activation, z)
        a.label, a.place = neuron._labels[1], (activations, position)
        outputs.append(a)
    return outputs


def _new_node(activation: Callable[[Value], Value | float], z: Value) -> Value:
    """Apply the user's activation. A constant or an older node must not take the output's label."""
    start, a = next(clock), activation(z)
    if isinstance(a, Value) and a.order > start:
        return a
    return Value.record(rules.identity, [a])


def layers_of(model: object) -> list[list[Neuron]] | None:
    """Return the neurons of a Neuron, Layer or MLP, layer by layer, or None for any other model."""
    if type(model) is Neuron:
        return [[model]]
    layers: list[Any] = model.layers if type(model) is MLP else [model]
    if all(type(k) is Layer and all(type(n) is Neuron for n in k.neurons) for k in layers):
        return [layer.neurons for layer in layers]
    return None


def is_built_in(model: object) -> bool:
    """Whether calling the model runs no code of the user's."""
    layers = layers_of(model)
    return bool(layers and all(n.activation in (None, *ACTIVATIONS) for k in layers for n in k))


def activation_name(neuron: Neuron) -> str:
    activation = neuron.activation
    if activation is None or isinstance(activation, str):
        return activation or "linear"
    return str(getattr(activation, "__name__", type(activation).__name__))


def describe(neurons: Sequence[Neuron]) -> str:
    """Return a layer's sizes and activation, as in "3 → 4, tanh"."""
    return f"{len(neurons[0].w)} → {len(neurons)}, {activation_name(neurons[0])}"


def _checked_activation(activation: Activation) -> Activation:
    """Return a built-in activation's name, however it was given, or the user's function."""
    for name, method in ACTIVATIONS.items():
        if activation in (name, method, BUILT_IN[name]):
            return name
    if activation is None or callable(activation):
        return activation
    raise ValueError(
        f"Unknown activation {activation!r}. Use a function, None (linear), or one of: "
        f"{', '.join(ACTIVATIONS)}."
    )


def whole_number(n: object, name: str, least: int = 1) -> int:
    if isinstance(n, bool) or not isinstance(n, Integral) or int(n) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {n!r}.")
    return int(n)


def generator_for(seed: Seed) -> random.Random:
    """Return a random generator for this seed. None follows `random.seed`."""
    if isinstance(seed, random.Random):
        return seed
    return random.Random(random.getrandbits(63) if seed is None else whole_number(seed, "seed", 0))
