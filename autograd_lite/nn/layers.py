"""Neurons, layers and MLPs, whose nodes carry the textbook's labels."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..core import rules
from ..core.operations.operation import BUILT_IN
from ..core.support.bulk import weighted_sums
from ..core.support.groups import Group, mark
from ..core.support.lists import NodeList
from ..core.support.mode import clock
from ..core.value import Value
from ..functions import group
from .inputs import as_inputs
from .module import Module
from .numbering import Numbered, Taken, free_layer
from .settings import Seed, generator_for, whole_number

Activation = str | Callable[[Value], Any] | None
ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    name: getattr(Value, name)
    for name in ("relu", "leaky_relu", "sigmoid", "tanh", "softplus", "threshold")
}


class Neuron(Numbered, Module):
    """a = activation(w·x + b). `place` is (layer, neuron), which its labels count from 1."""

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
        self.w = NodeList(Value(uniform(-limit, limit)) for _ in range(n_in))
        self.b = Value(uniform(-scale, scale) / 2) if bias else None
        self._place = place
        self._move(place)
        self._mark()

    def _move(self, place: tuple[int, int]) -> None:
        """Take the labels of this place. A parameter that the user has relabelled keeps its own."""
        old, self._index = "{},{}".format(*self._place), "{},{}".format(*place)
        self._place, self._labels = place, (f"z_{{{self._index}}}", f"a_{{{self._index}}}")
        for j, w in enumerate(self.w, 1):
            if w.label is None or w.label == f"w_{{{old},{j}}}":
                w.label = f"w_{{{self._index},{j}}}"
        if self.b is not None and self.b.label in (None, f"b_{{{old}}}"):
            self.b.label = f"b_{{{self._index}}}"

    def _mark(self) -> None:
        mark(f"w_{{{self._index}}}", self.w)

    def _take_numbers(self, taken: Taken) -> Iterable[Numbered]:
        if self._place in taken:
            self._move((free_layer(taken), 1))
            self._mark()
        taken.add(self._place)
        return ()

    def __call__(self, x: Any) -> Value:
        (output,) = _fire([self], _input_vector(x, len(self.w)), self._labels)
        return output.named("ŷ") if self._predicts else output

    def _parts(self) -> Iterator[tuple[str, Any]]:
        yield "neuron", self

    def _description(self) -> tuple[str, str]:
        return _description([self])

    def __repr__(self) -> str:
        return f"<Neuron {self._description()[0]}>"


class Layer(Numbered, Module):
    """`n_out` neurons on the same `n_in` inputs. `number` is the layer's place in its labels."""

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
        self._mark(number)

    def _mark(self, number: int) -> None:
        self._labels = f"z_{number}", f"a_{number}"
        group(f"W_{number}", [neuron.w for neuron in self.neurons])
        mark(f"b_{number}", [neuron.b for neuron in self.neurons if neuron.b is not None])

    def _take_numbers(self, taken: Taken) -> Iterable[Numbered]:
        if any(neuron._place in taken for neuron in self.neurons):
            number = free_layer(taken)
            for i, neuron in enumerate(self.neurons, 1):
                neuron._move((number, i))
            self._mark(number)
        taken.update(neuron._place for neuron in self.neurons)
        return self.neurons

    def __call__(self, x: Any) -> Any:
        neurons = self.neurons
        xs = _input_vector(x, len(neurons[0].w))
        if set(map(type, neurons)) == {Neuron}:
            outputs = _fire(neurons, xs, self._labels)
        else:
            outputs = [
                _fire([n], xs, n._labels)[0] if type(n) is Neuron else n(xs) for n in neurons
            ]
        return outputs[0] if len(outputs) == 1 else outputs

    def _parts(self) -> Iterator[tuple[str, Any]]:
        yield "layer", self

    def _description(self) -> tuple[str, str]:
        return _description(self.neurons)

    def __repr__(self) -> str:
        return f"<Layer {self._description()[0]}>"


class MLP(Numbered, Module):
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
        for layer in self.layers:
            x = layer(x)
        if not self._predicts:
            return x
        if isinstance(x, Value):
            mark("ŷ", [x])
            return x.named("ŷ")
        mark("ŷ", x)
        return [output.named(f"ŷ_{i}") for i, output in enumerate(x, 1)]

    def _take_numbers(self, taken: Taken) -> Iterable[Numbered]:
        layers = [layer for layer in self.layers if isinstance(layer, Numbered)]
        return [*layers, *(part for layer in layers for part in layer._take_numbers(taken))]

    def _parts(self) -> Iterator[tuple[str, Any]]:
        yield from ((f"layer {i}", layer) for i, layer in enumerate(self.layers, 1))

    def __repr__(self) -> str:
        return f"<MLP {'; '.join(layer._description()[0] for layer in self.layers)}>"


def _input_vector(x: Any, width: int) -> list[Value]:
    """One row as nodes. If all are new leaves, they are the vector x."""
    start = next(clock)
    xs = as_inputs(x, width)
    if xs[0].order > start and all(node.order > start for node in xs):
        mark("x", xs)
    return xs


def _fire(neurons: Sequence[Neuron], xs: Sequence[Value], labels: tuple[str, str]) -> list[Value]:
    """The outputs of these neurons. Their z and their a become vectors with these labels."""
    shape = (len(neurons),)
    biases = [0.0 if n.b is None else n.b for n in neurons]
    zs = weighted_sums([n.w for n in neurons], [xs], biases)
    sums, vector, outputs = Group(labels[0], shape), Group(labels[1], shape), []
    for position, z in enumerate(zs):
        neuron = neurons[position]
        z.label, z.place = neuron._labels[0], (sums, position)
        activation = neuron.activation
        if activation is None:
            outputs.append(z)
            continue
        if isinstance(activation, str):
            a = ACTIVATIONS[activation](z)
        else:
            start, a = next(clock), activation(z)
            if not isinstance(a, Value) or a.order < start:  # a constant, or some older node
                a = Value.record(rules.identity, [a])
        a.label, a.place = neuron._labels[1], (vector, position)
        outputs.append(a)
    return outputs


def layers_of(model: Any) -> list[list[Neuron]] | None:
    """The neurons of a Neuron, Layer or MLP, layer by layer. None for a user's own module."""
    if type(model) is Neuron:
        return [[model]]
    layers = model.layers if type(model) is MLP else [model]
    if all(type(k) is Layer and all(type(n) is Neuron for n in k.neurons) for k in layers):
        return [layer.neurons for layer in layers]
    return None


def is_built_in(model: Any) -> bool:
    """Whether calling the model runs no code of the user's."""
    layers = layers_of(model)
    return bool(layers and all(n.activation in (None, *ACTIVATIONS) for k in layers for n in k))


def _checked_activation(activation: Any) -> Activation:
    """A built-in activation by its name, however it was given."""
    for name, method in ACTIVATIONS.items():
        if activation in (name, method, BUILT_IN[name]):
            return name
    if activation is None or callable(activation):
        return activation  # type: ignore[no-any-return]
    raise ValueError(
        f"Unknown activation {activation!r}. Use a function, None (linear), or one of: "
        f"{', '.join(ACTIVATIONS)}."
    )


def activation_name(neuron: Neuron) -> str:
    activation = neuron.activation
    if activation is None or isinstance(activation, str):
        return activation or "linear"
    return str(getattr(activation, "__name__", type(activation).__name__))


def _description(neurons: Sequence[Neuron]) -> tuple[str, str]:
    k, m = len(neurons), len(neurons[0].w)
    count = f"{k} × {m}" if neurons[0].b is None else f"{k} × ({m} + 1)"
    return f"{m} → {k}, {activation_name(neurons[0])}", count
