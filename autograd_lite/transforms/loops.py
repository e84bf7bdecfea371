"""`scan`: a loop with a carry. Here it is plain Python, and the compiler intercepts it."""

from collections.abc import Callable, Sequence
from operator import index as as_index
from types import NoneType

from ..core.support.errors import located
from ..core.support.seam import interceptable, plain_run
from ..data.nests import Leaf, Nest, Shape, assemble, flatten, parts_of, stack
from .batch import HAS_NUMPY, Batch

Step = Callable[[Nest, Nest], Nest]


def scan(step: Step, init: Nest, xs: Nest = None, length: int | None = None) -> tuple[Nest, Nest]:
    """A loop with a state: `step(carry, x)` gives `(carry, y)`, and this gives `(carry, ys)`.

    `xs` is an array or a nest of arrays, with a row for each step. Without it, give the `length`.
    Each number of `y` becomes an array in `ys`. Compiled, it stays a loop of any length.

    >>> scan(lambda total, x: (total + x, total), 0, [1, 2, 3])
    (6, array([0, 1, 3]))
    """
    if not callable(step):
        raise TypeError(f"scan takes a function step(carry, x) first, not {type(step).__name__}.")
    if xs is None and length is None:
        raise ValueError("scan needs xs, with a row for each step, or else a length.")
    if length is not None and (length := as_index(length)) < 0:
        raise ValueError(f"The length of scan cannot be negative, and is {length}.")
    return run_scan(step, init, Batch("scan", ((xs,),), 0, length))


def scan_in_python(step: Step, carry: Nest, batch: Batch) -> tuple[Nest, Nest]:
    ys: list[Nest] = []  # floats and None as they are, which is quick, and the others flattened
    with located("") as place:
        try:
            for x in batch.rows_of_only_argument():
                carry, y = checked_pair(step(carry, x))
                is_plain = y is None or type(y) is float
                ys.append(y if is_plain else flatten(y, "The y of scan", keep_whole=True))
        finally:
            place.place = f"Step {len(ys)}"
    if (kinds := set(map(type, ys))) == {NoneType}:
        return carry, None
    if kinds == {float} and HAS_NUMPY:
        return carry, stack(ys, (len(ys),))
    return carry, stacked([y if type(y) is tuple else flatten(y) for y in ys], "The y of scan")


@interceptable
def run_scan(step: Step, init: Nest, batch: Batch) -> tuple[Nest, Nest]:
    run = plain_run.get()
    return (run.scan if run else scan_in_python)(step, init, batch)


def checked_pair(result: Nest) -> tuple[Nest, Nest]:
    if not isinstance(result, (tuple, list)) or len(result) != 2:
        raise TypeError("The step of scan must return a pair: (carry, y). For no y, give None.")
    return result[0], result[1]


def stacked(flat: Sequence[tuple[list[Leaf], Shape]], what: str) -> Nest:
    """Join flattened nests of one shape into one nest of arrays, with a row for each."""
    if not flat:
        return None
    shape, start, parts = flat[0][1], 0, []
    if any(other != shape for _, other in flat):
        raise ValueError(f"{what} must have the same shape every time.")
    for part in parts_of(shape):
        size = part.size
        items = [x for leaves, _ in flat for x in leaves[start : start + size]]
        parts.append(stack(items, (len(flat), *part.keys)) if HAS_NUMPY else items)
        start += size
    return assemble(shape, parts)
