"""One variant of a compiled function: the code for one path, with arguments of one shape."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, count
from operator import itemgetter
from typing import Any

import numpy as np

from ..arrays.lazy import SMALL, TracedArray
from ..data.nests import NUMBER, Shape, container
from . import progress
from .calls import Compilable
from .ir.closing import close
from .llvm import entry
from .pipeline import compile_program
from .runtime.memory import Array
from .trace.arguments import objects_in, on_tracers
from .trace.paths import Path, follow, follow_watched
from .trace.tracers import Recorder

MISSED, REDO = object(), object()  # another variant's call; one that Python must do
MOST_BOXED = 200  # results; NumPy fills a larger array sooner than a quick call makes its floats


class Variant:
    def __init__(
        self,
        recorder: Recorder,
        function: Compilable,
        shape: Shape,
        parts: Sequence[Any],
        numbers: Sequence[float],
        plain: Callable[[], Any],
    ) -> None:
        inputs = list(map(recorder.input, numbers))
        self._objects = objects_in(shape, parts)  # while they live, no others have their identity
        addresses: list[int] = []

        def call() -> Any:
            result = on_tracers(
                lambda given: function.f(*given[0], **given[1]), recorder, shape, parts, inputs
            )
            tables = [] if recorder.watch.tests_types else _tables_in(result)  # or all is compared
            recorder.check(tables)
            addresses[:] = (table.contents.stored().ref for table in tables)
            return result

        def run() -> Path:
            return follow(
                recorder,
                call,
                lambda x: (
                    isinstance(x, str)
                    or (bool(addresses) and bool(_tables_in(x)) and isinstance(x, TracedArray))
                ),
            )

        with progress.compiling():
            roots = [function.f, *self._objects]
            path, self.watch = follow_watched(recorder, roots, run, plain, function.on_error)
            outputs = [
                *map(recorder.ref, path.leaves),
                *addresses,
                path.guard,
                path.fault,
                path.domain_error,
            ]
            self.program = close(recorder.builder, [*inputs, *recorder.outside()], outputs)[0]
            self._code = compile_program(self.program, len(inputs))
        self.branches, self.cost = path.branches, self.program.cost()
        self._nodes, self._tables = list(recorder.nodes), [x for _, x in recorder.tables.values()]
        self._addresses = [table.ctypes.data for table in self._tables]
        self._is_lenient, self._scalars = function.on_error == "nan", len(path.leaves)
        self._places: list[tuple[int | None, int, tuple[int, ...]]] = []
        self._shape = _with_arrays(path.shape, self._places, count())
        self._assemble = _assembler(self._shape, count())
        self.quick = None
        is_large = self._scalars > MOST_BOXED and any(place[2] for place in self._places)
        if self._code.body and not (self._nodes or addresses or is_large):
            self._code.fill(shelf := np.zeros(self._code.fill.size + 1), self._addresses)
            slots, outputs = self._code.constants, self._code.outputs
            self.quick = entry.Quick(self._code.body, slots, shelf, outputs, _builder(self._shape))

    def run(self, numbers: Sequence[float]) -> Any:
        code = self._code
        block = code.run(numbers, [node.number for node in self._nodes] + self._addresses)
        found = block.array.take(code.outputs)
        holds, fault, domain_error = found[-entry.FLAGS :].tolist()
        if not holds or fault:
            code.memory.give_back(block)
            return REDO if holds else MISSED
        parts, is_finite, table = [], math.isfinite(_sum(found)), self._scalars
        if domain_error:
            found[: self._scalars] = math.nan
        for start, size, dimensions in self._places:
            if start is None:
                start, table = (int(found[table]) - block.address) // 8, table + 1
                part = block.array[start : start + size].reshape(dimensions)
                parts.append(np.full(dimensions, math.nan) if domain_error else part.copy())
                is_finite = is_finite and math.isfinite(_sum(part.ravel()))
            elif dimensions:
                parts.append(found[start : start + size].reshape(dimensions))
            else:
                parts.append(found.item(start))
        code.memory.give_back(block)
        return self._assemble(parts) if is_finite or self._is_lenient else REDO


def _sum(numbers: Array) -> float:
    """Finite only if each of them is."""
    if len(numbers) < 64:
        return sum(numbers.tolist(), 0.0)
    return 0.0 if np.isfinite(numbers).all() else math.nan


def _tables_in(x: Any) -> list[TracedArray]:
    if isinstance(x, list | tuple | dict):
        return [t for item in (x.values() if isinstance(x, dict) else x) for t in _tables_in(item)]
    return [x] if isinstance(x, TracedArray) and x.size > SMALL else []


def _with_arrays(shape: Shape, places: list[Any], numbers: Any) -> Shape:
    """The shape with an array for each table. Notes where each other part starts."""
    if shape.kind == "fixed" and isinstance(table := shape.keys[0], TracedArray):
        places.append((None, table.size, table.shape))
        return Shape("array", table.shape)
    if shape.kind in ("number", "array"):
        starts = [next(numbers) for _ in range(shape.size)]
        places.append((starts[0] if starts else 0, shape.size, shape.keys))
        return shape._replace(columns=None)
    return shape._replace(children=tuple(_with_arrays(x, places, numbers) for x in shape.children))


def _assembler(shape: Shape, places: Iterator[int]) -> Callable[[list[Any]], Any]:
    """`assemble` for this shape, with its decisions taken once."""
    if shape.kind in ("number", "array"):
        return itemgetter(next(places))
    children = [_assembler(child, places) for child in shape.children]
    return lambda parts: container(shape, [child(parts) for child in children])


def _builder(shape: Shape, start: int = 0) -> Callable[[Any], Any]:
    """`build` for this shape, from a tuple of floats. The usual results are cut in one C call."""

    def cut(part: Shape, start: int) -> int | slice | None:
        is_flat = part.kind is tuple and all(item == NUMBER for item in part.children)
        return start if part == NUMBER else slice(start, start + part.size) if is_flat else None

    if (whole := cut(shape, start)) is not None:
        return itemgetter(whole)
    if shape.kind == "array":
        end, dimensions = start + shape.size, shape.keys
        if len(dimensions) == 1:
            return lambda numbers: np.array(numbers[start:end])
        return lambda numbers: np.array(numbers[start:end]).reshape(dimensions)
    starts = list(accumulate((child.size for child in shape.children), initial=start))
    cuts = list(map(cut, shape.children, starts))
    if shape.kind in (list, tuple) and len(cuts) > 1 and None not in cuts:
        pick = itemgetter(*cuts)
        return pick if shape.kind is tuple else lambda numbers: list(pick(numbers))
    children = list(map(_builder, shape.children, starts))
    return lambda numbers: container(shape, [child(numbers) for child in children])
