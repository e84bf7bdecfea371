"""Tables about a model: its `summary`, and what one step of gradient descent would do."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from ..chain.formulas.names import name_all
from ..chain.formulas.notation import Notation
from ..chain.formulas.terms import Number, Phrase, Symbol
from ..core.support import mode
from ..core.support.labels import checked_root
from ..core.value import Value, number_of
from ..data.contents import Contents, steps_from
from ..nn.layers import MLP, Layer, Neuron, describe
from ..nn.module import Module, assign
from ..nn.optimizers import checked_parameters, setting
from ..transforms.passes import gradients
from ..views.text.document import Table


def summary(model: Module) -> Table:
    """Return a table of the number of parameters in each part of a model, and in all."""
    params = model.parameters()
    left, rows = set(params), []
    for name, part in _parts(model):
        if own := left.intersection(Contents(part).nodes()):
            left -= own
            rows.append([name, *_kind_and_count(part), str(len(own))])
    if left:
        rows.append(["elsewhere", "", "", str(len(left))])
    rows.append(["total", "", "", str(len(params))])
    return Table(["part", "kind", "count", "parameters"], rows)


def _parts(model: Module) -> Iterator[tuple[str, object]]:
    if isinstance(model, Neuron | Layer):
        yield "neuron" if isinstance(model, Neuron) else "layer", model
    elif isinstance(model, MLP):
        yield from ((f"layer {i}", layer) for i, layer in enumerate(model.layers, 1))
    else:
        for form, keys, parts in steps_from(model):
            for key, part in zip(keys, parts, strict=True):
                name = form.format(key).removeprefix(".")
                if isinstance(part, list | tuple) and all(isinstance(x, Module) for x in part):
                    yield from ((f"{name}[{i}]", module) for i, module in enumerate(part))
                else:
                    yield name, part


def _kind_and_count(part: object) -> tuple[str, str]:
    if not isinstance(part, Neuron | Layer):
        return type(part).__name__ if isinstance(part, Module) else "", ""
    neurons = [part] if isinstance(part, Neuron) else part.neurons
    k, m = len(neurons), len(neurons[0].w)
    return describe(neurons), f"{k} × {m}" if neurons[0].b is None else f"{k} × ({m} + 1)"


class Preview(Table):
    """A table of each parameter's value, gradient and new value, with the loss on either side."""

    def __init__(
        self,
        params: Sequence[Value],
        columns: Sequence[list[float]],
        losses: tuple[float, float],
        digits: int,
    ) -> None:
        self.values, self.gradients, self.new_values = columns
        self.loss_before, self.loss_after = losses
        names = name_all([*params, Value(0)])  # the last node would be called "out"
        note = "The loss goes from {} to {}".format(*map(Notation(digits).number, losses))
        overshoots = self.loss_after > self.loss_before
        note += ": the step overshoots, so try a smaller lr." if overshoots else "."
        rows: list[list[Phrase]] = [
            [Symbol(names[p]), *map(Number, numbers)]
            for p, *numbers in zip(
                params, self.values, self.gradients, self.new_values, strict=True
            )
        ]
        super().__init__(["parameter", "value", "gradient", "new value"], rows, [note], digits)


def preview_step(
    loss_fn: Callable[[], Value], params: Iterable[Value], lr: float, *, digits: int = 4
) -> Preview:
    """Try one step of `value − lr·gradient`, and put the parameters back as they were."""
    if not callable(loss_fn):
        raise TypeError("preview_step runs the loss twice, so pass a function: lambda: loss(...).")
    params, lr = checked_parameters(params, "preview_step"), setting(lr, "lr")
    values = [p.data for p in params]
    with mode.Transform("fit"):
        before = checked_root(loss_fn())
        grads = gradients(before, params)
        new_values = [value - lr * grad for value, grad in zip(values, grads, strict=True)]
        try:
            assign(params, new_values)
            after = loss_fn()
        finally:
            assign(params, values)
    if after is before:
        raise ValueError(
            "loss_fn gave the same node twice, so the step cannot show in it. It must run the "
            "forward pass each time: lambda: loss(model(x), y)."
        )
    return Preview(params, [values, grads, new_values], (before.data, number_of(after)), digits)
