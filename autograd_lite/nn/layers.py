"""Neurons, layers and MLPs, whose nodes carry the textbook's labels."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..core import functions, rules
from ..core.groups import Group, group, mark
from ..core.lists import NodeList
from ..core.node import clock
from ..core.value import Value, apply
from .inputs import as_inputs
from .module import Module
from .numbering import Numbered, Taken, free_layer
from .settings import Seed, generator_for, whole_number

Activation = str | Callable[[Value], Any] | None
ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "relu": Value.relu,
    "leaky_relu": functions.leaky_relu,
    "sigmoid": Value.sigmoid,
    "tanh": Value.tanh,
    "softplus": Value.softplus,
    "threshold": Value.threshold,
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
        output = self._fire(_input_vector(x, len(self.w)), *_vectors(self._labels, 1), 0)
        return output.named("ŷ") if self._predicts else output

    def _fire(self, xs: Sequence[Value], sums: Group, outputs: Group, position: int) -> Value:
        """The output. z and a take this position in their layer's vectors."""
        if len(xs) != len(self.w):
            raise ValueError(
                f"Neuron {self._index} has {len(self.w)} weights for {len(xs)} inputs."
            )
        z = apply(rules.dot, (*self.w, *xs, 0.0 if self.b is None else self.b))
        z.label, z.place = self._labels[0], (sums, position)
        activation = self.activation
        if activation is None:
            return z
        if isinstance(activation, str):
            a = ACTIVATIONS[activation](z)
        else:
            a = activation(z)
            if not isinstance(a, Value) or a.born <= z.born:  # a constant, or some older node
                a = apply(rules.identity, (a,))
        a.label, a.place = self._labels[1], (outputs, position)
        return a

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
        outputs = self._fire(_input_vector(x, len(self.neurons[0].w)))
        return outputs[0] if len(outputs) == 1 else outputs

    def _fire(self, xs: Sequence[Value]) -> list[Value]:
        sums, outputs = _vectors(self._labels, len(self.neurons))
        return [
            neuron._fire(xs, sums, outputs, i) if type(neuron) is Neuron else neuron(xs)
            for i, neuron in enumerate(self.neurons)
        ]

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
    if xs[0].born > start and all(node.born > start for node in xs):
        mark("x", xs)
    return xs


def _vectors(labels: tuple[str, str], size: int) -> tuple[Group, Group]:
    """The z and the a of one call."""
    return Group(labels[0], (size,)), Group(labels[1], (size,))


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
        if activation in (name, method, getattr(rules, name)):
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
