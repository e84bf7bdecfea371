"""`predict`: a model's outputs for many rows, as plain numbers."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from ..core import mode
from ..core.errors import located
from ..core.extras import has_compiler
from ..core.rows import is_row, numbers_in
from ..core.tables import is_array
from ..core.value import number_of
from .costs import pays_to_compile
from .data import Rows, checked_rows, is_plain_table, row_of
from .layers import is_built_in, layers_of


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
    if isinstance(output, list | tuple) or is_array(output):
        return list(map(_plain, output))
    (number,) = numbers_in(output, "The model's result in predict")
    return number_of(number)


def _is_worth_compiling(model: Any, rows: Rows) -> bool:
    if not (is_built_in(model) and has_compiler()):
        return False
    if isinstance(rows, list) and not is_plain_table(rows):
        return False
    return pays_to_compile(model, len(model.parameters()), len(rows), "predict")


def _compiled(model: Any, rows: Rows) -> Any:
    import numpy

    from ..compiler.vmap import vmap

    outputs = vmap(model)(numpy.asarray(rows, float))
    return numpy.stack(outputs, axis=1) if isinstance(outputs, list) else outputs
