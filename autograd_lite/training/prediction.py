"""`predict`: a model's outputs for many examples, as plain numbers."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec
from itertools import groupby
from typing import Any

from ..core.operations.operation import PUBLIC
from ..core.operations.protocols import leaky_relu
from ..core.support import mode
from ..core.support.errors import located
from ..core.support.extras import has_compiler
from ..core.value import number_of
from ..data.nests import Nest
from ..data.rows import Rows, is_row, numbers_in, plain_numbers, row_of
from ..data.tables import Array, is_table
from ..nn.layers import Neuron, is_built_in, layers_of
from ..nn.module import Model
from .examples import checked_rows

FEW = 8  # up to so many examples go through the model itself, and so match it to the last bit
# Compiling takes as long as NumPy needs for so many outputs of neurons: to start, and by weight.
STARTING, COMPILING = 2**20, 50
BLOCK = 2**15  # numbers in one layer's outputs at a time, which then stay in the CPU's cache


def predict(model: Model, X: object) -> Any:
    """Return an array with the model's output for each row of X. Without NumPy, a list.

    A built-in model runs as matrix products, compiled if the job is large.
    The user's own code is called once for each row.

    >>> predict(Neuron(2, None).with_parameters([1, 10, 0.5]), [[1, 2], [3, 4]])
    array([21.5, 43.5])
    """
    if not callable(model):
        raise TypeError(f"predict(model, X) takes a model first, not {type(model).__name__}.")
    if mode.transform.get():
        raise TypeError(
            "nn.predict gives plain numbers, so no gradient would flow through it. Inside a "
            "transform or a loss, write [model(x) for x in X]."
        )
    rows, layers = checked_rows(model, X)[0], layers_of(model)
    if not find_spec("numpy"):
        return _one_by_one(model, rows)
    import numpy

    if layers and not 0 < len(rows) <= FEW and _suits_matrices(model, layers, rows):
        inputs = numpy.asarray(rows, float).reshape(len(rows), len(layers[0][0].w))
        if _is_worth_compiling(layers, len(rows)):
            return numpy.array(_compiled(model)(inputs), float).T
        if (found := _by_matrices(layers, inputs)) is not None:
            return found[:, 0] if len(layers[-1]) == 1 else found
    outputs = _one_by_one(model, rows)
    is_ragged = len({len(output) if is_row(output) else None for output in outputs}) > 1
    return numpy.fromiter(outputs, object) if is_ragged else numpy.array(outputs, float)


def _one_by_one(model: Model, rows: Rows) -> list[Nest]:
    outputs = []
    for i in range(len(rows)):
        with located(f"Row {i}"):
            outputs.append(_plain(model(row_of(rows, i))))
    return outputs


def _plain(output: Nest) -> Nest:
    if isinstance(output, list | tuple) or is_table(output):
        return list(map(_plain, output))
    (number,) = numbers_in(output, "The model's result in predict")
    return number_of(number)


def _suits_matrices(model: Model, layers: list[list[Neuron]], rows: Rows) -> bool:
    """Whether all is built in and plain numbers, and the sizes of the layers fit together."""
    widths = [len(layers[0][0].w), *map(len, layers)]
    fits = all(len(n.w) == width for k, width in zip(layers, widths, strict=False) for n in k)
    is_numeric = not isinstance(rows, list) or plain_numbers(rows) is not None
    return fits and is_numeric and (is_built_in(model) or not len(rows))


def _is_worth_compiling(layers: list[list[Neuron]], examples: int) -> bool:
    weights = sum(len(layer) * len(layer[0].w) for layer in layers)
    return examples * sum(map(len, layers)) > STARTING + COMPILING * weights and has_compiler()


@lru_cache(maxsize=2)
def _compiled(model: Model) -> Callable[[Array], Nest]:
    from ..compiler.vmap import vmap

    return vmap(model)


def _by_matrices(layers: list[list[Neuron]], inputs: Array) -> Array | None:
    """Return a row of outputs for each example, or None if a sum overflows on the way."""
    import numpy

    weights = [numpy.array([[getattr(w, "number", w) for w in n.w] for n in k]) for k in layers]
    biases = [numpy.array([[number_of(n.b) or 0.0] for n in k], float) for k in layers]
    # Users may give single neurons other activations, so these apply to runs of neurons.
    runs = [[(f, len(list(run))) for f, run in groupby(n.activation for n in k)] for k in layers]
    outputs = numpy.empty((len(inputs), len(layers[-1])))
    size = max(256, BLOCK // max(map(len, layers)))
    for start in range(0, len(inputs), size):
        a = inputs[start : start + size].T
        for W, b, activations in zip(weights, biases, runs, strict=True):
            with numpy.errstate(all="ignore"):
                a = W @ a
                a += b
            if not numpy.isfinite(a).all():
                return None
            first = 0
            for name, count in activations:
                if isinstance(name, str):
                    activation = leaky_relu if name == "leaky_relu" else PUBLIC[name]
                    a[first : first + count] = activation(a[first : first + count])
                first += count
        outputs[start : start + size] = a.T
    return outputs
