"""`predict`: a model's outputs for many rows, as plain numbers."""

from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from ..core.support import mode
from ..core.support.errors import located
from ..core.support.extras import has_compiler
from ..core.value import number_of
from ..data.rows import is_row, numbers_in
from ..data.tables import is_table
from ..nn.layers import layers_of
from ..nn.module import Module
from .costs import pays_to_compile
from .data import Rows, checked_rows, is_plain_table, row_of

USUAL_SIZE = 50  # parameters, where a plain function does not tell
REMEMBERED = 4
_recent: dict[Any, Any] = {}  # compiled functions, which keep their models' identities alive


def predict(model: Callable[[Any], Any], X: Any) -> Any:
    """An array with the model's output for each row of X. Without NumPy, a list.

    >>> from autograd_lite import nn
    >>> predict(nn.Neuron(2, None).with_parameters([1, 10, 0.5]), [[1, 2], [3, 4]])
    array([21.5, 43.5])
    """
    if not callable(model):
        raise TypeError(f"predict(model, X) takes a model first, not {type(model).__name__}.")
    if mode.transform.get():
        raise TypeError(
            "nn.predict gives plain numbers, so no gradient would flow through it. Inside a "
            "transform or a loss, write [model(x) for x in X]."
        )
    rows = checked_rows(model, X)[0]
    if _is_worth_compiling(model, rows):
        # What the compiler refuses runs in Python, which also raises any error that is real.
        with suppress(TypeError, ValueError, ArithmeticError):
            return _compiled(model, rows)
    outputs = [_output(model, rows, i) for i in range(len(rows))]
    if not find_spec("numpy"):
        return outputs
    import numpy

    if not outputs and (layers := layers_of(model)) and len(layers[-1]) > 1:
        return numpy.empty((0, len(layers[-1])))
    is_ragged = len({len(output) if is_row(output) else None for output in outputs}) > 1
    return numpy.fromiter(outputs, object) if is_ragged else numpy.array(outputs, float)


def _output(model: Any, rows: Rows, i: int) -> Any:
    with located(f"Row {i}"):
        return _plain(model(row_of(rows, i)))


def _plain(output: Any) -> Any:
    if isinstance(output, list | tuple) or is_table(output):
        return list(map(_plain, output))
    (number,) = numbers_in(output, "The model's result in predict")
    return number_of(number)


def _is_worth_compiling(model: Any, rows: Rows) -> bool:
    is_numeric = is_plain_table(rows) if isinstance(rows, list) else rows.dtype.kind in "if"
    if not (len(rows) and is_numeric and has_compiler()):
        return False
    if layers := layers_of(model):
        size = sum(len(layer) * len(layer[0].w) for layer in layers)
    else:
        size = len(model.parameters()) if isinstance(model, Module) else USUAL_SIZE
    return pays_to_compile(model, size, len(rows), "predict")


def _compiled(model: Any, rows: Rows) -> Any:
    import numpy

    from ..compiler.vmap import vmap

    # vmap hands over each row as an array, but the user's code must get it as it was given.
    kind = type(rows[0]) if isinstance(rows, list) and is_row(rows[0]) else None
    key = id(model), kind
    if (mapped := _recent.get(key)) is None:
        mapped = _recent[key] = vmap((lambda row: model(kind(row))) if kind else model)
        for old in list(_recent)[:-REMEMBERED]:
            _recent.pop(old, None)

    def by_rows(outputs: Any) -> Any:
        if isinstance(outputs, list | tuple):
            return numpy.stack(list(map(by_rows, outputs)), axis=1)
        return outputs.astype(float, copy=False)

    return by_rows(mapped(numpy.asanyarray(rows)))
