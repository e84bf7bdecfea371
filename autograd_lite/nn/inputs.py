"""One row as a model's inputs."""

from functools import lru_cache
from typing import Any

from ..core.value import Value
from ..data.rows import numbers_in

FOR_MANY = "For many rows, use nn.predict(model, X), or ag.vmap(model)."


def as_inputs(x: Any, width: int) -> list[Value]:
    """One row as nodes. Plain numbers become the leaves x_1, x_2, ..."""
    if type(x) is list and len(x) == width and set(map(type, x)) == {Value}:
        return x  # as from one layer to the next
    xs = numbers_in(x, "A model", FOR_MANY)
    if len(xs) != width:
        hint = f" {FOR_MANY}" * (width == 1 < len(xs))
        raise ValueError(
            f"Expected {width} input(s), one for each weight, but got {len(xs)}.{hint}"
        )
    return [
        item if isinstance(item, Value) else Value(item, _input_label(j))
        for j, item in enumerate(xs)
    ]


@lru_cache(maxsize=4096)
def _input_label(j: int) -> str:
    return f"x_{j + 1}"
