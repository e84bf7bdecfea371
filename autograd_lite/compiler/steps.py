"""The steps of a long `scan` on plain numbers, compiled so that checking a function is quick.

The loop stands still at the first step that it cannot do. Python then takes that one step, which
adds a path or raises an error that names it.
"""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..arrays.lazy import SMALL
from ..core.value import Value, number_of
from ..data.nests import Leaf, Nest, Shape, assemble, build, flatten, parts_of, split, stack
from ..transforms.batch import Batch
from ..transforms.loops import Step, checked_pair
from .ir.builder import ONE, Key, OpenLoop
from .ir.closing import close
from .ir.program import Ref, Rows
from .pipeline import compile_again
from .rows import RowTrace, row_shape
from .runtime.executable import Executable
from .trace.arguments import Arguments, Call
from .trace.indexed import floats_of
from .trace.mapping import shaped_like
from .trace.paths import Path
from .trace.sweeps import Sweeps
from .trace.tracers import KINDS, kind_of

# For each of the tracers' `KINDS`, the letter of its dtype and its type in Python.
_LETTERS, _TYPES = "bifO", (bool, int, float, Value)


class Stretch(NamedTuple):
    """Some consecutive steps: the first one that is not among them, and their results."""

    stop: int
    carry: Nest
    ys: Nest


def _kind(*leaves: Leaf) -> int:
    return KINDS.index(kind_of(*leaves))


class ScanSteps(RowTrace):
    """A step is a function of one row, whose first part is the carry's numbers."""

    def __init__(
        self, step: Step, carry: Nest, batch: Batch, on_error: str, on_nodes: bool, blames: bool
    ) -> None:
        """If it `blames`, it also stops where the carry or a local derivative is not finite."""
        leaves, self._shape = flatten(carry, keep_whole=True)
        self._step, self._batch, self._blames = step, batch, blames
        self._kinds = list(map(_kind, leaves))
        numbers = tuple(Shape("number", dtype=_LETTERS[kind]) for kind in self._kinds)
        row = Shape(list, (), (Shape(list, (), numbers), *map(row_shape, batch.columns)))
        super().__init__(Arguments(()), row, on_error, on_nodes, batch.rows)

    @staticmethod
    def can_take(carry: Nest, batch: Batch, on_nodes: bool) -> bool:
        """A large carry is left to Python too, where NumPy is quick with it."""
        if not batch.is_regular or any(x.dtype.kind not in "biuf" for x in batch.columns):
            return False
        try:
            leaves = flatten(carry, keep_whole=True)[0]
        except TypeError:
            return False
        return len(leaves) <= SMALL and (on_nodes or not any(type(x) is Value for x in leaves))

    def call(self, carry: Nest, i: int) -> Call:
        def apply(step: Step, _: Nest, own: Nest) -> Nest:
            x = self._batch.arguments(own[1:])[0][0]
            following, y = checked_pair(step(build(self._shape, own[0]), x))
            return shaped_like(self._shape, following), y

        leaves = flatten(shaped_like(self._shape, carry), keep_whole=True)[0]
        return Call(self._step, apply, Arguments(()), lambda: [leaves, *self._batch.items(i)])

    def keeps_kinds(self) -> bool:
        """Whether there is a path, on which no int of the carry has become a float."""
        pairs = (zip(path.leaves, self._kinds, strict=False) for path in self.body.paths)
        return bool(self.body.paths) and all(_kind(x) <= kind for own in pairs for x, kind in own)

    def run(self, carry: Nest, start: int) -> Stretch:
        code, path = self.compiled("steps", self._compile)
        tables, count = list(map(floats_of, self._batch.columns)), len(self._kinds)
        given = [start, *map(number_of, flatten(shaped_like(self._shape, carry))[0])]
        block = code.run((), [*given, *(x.ctypes.data for x in tables), *self.outside_now()()])
        stop, *numbers = block.array[code.outputs].tolist()
        lasts = [_TYPES[kind](x) for kind, x in zip(self._kinds, numbers, strict=False)]
        stop, leaves, shape, ys = int(stop), iter(path.leaves[count:]), path.shape.children[1], []
        for part, address in zip(parts_of(shape), numbers[count:], strict=True):
            first = (int(address) - block.address) // 8
            found = block.array[first + start * part.size : first + stop * part.size]
            kind, dimensions = _TYPES[_kind(*islice(leaves, part.size))], (stop - start, *part.keys)
            if kind is Value:
                ys.append(stack(list(map(Value, found.tolist())), dimensions))
            else:
                ys.append(found.reshape(dimensions).astype(kind))
        return Stretch(stop, build(self._shape, lasts), assemble(shape, ys))

    def _compile(self, path: Path) -> tuple[Executable, Path]:
        recorder, builder, length = self.recorder, self.recorder.builder, self._batch.rows
        variables, results = iter(x.ref for x in self.row_variables), map(recorder.ref, path.leaves)
        carried, following = (list(islice(x, len(self._kinds))) for x in (variables, results))
        # A counter goes along with the loop's index for as long as steps succeed.
        counter = builder.append("parameter", self.loop.scope)
        stops = builder.either(self.failure(path), path.domain_error)
        if self._blames:
            stops = builder.either(stops, self._is_suspect(path, carried, following))
        moves = builder.both(builder.negate(stops), builder.add("eq", counter, self.loop.index.ref))
        steps = zip(
            [counter, *carried], [builder.add("add", counter, ONE), *following], strict=True
        )
        carries = [(x, builder.append("input"), builder.choose(moves, new, x)) for x, new in steps]
        reads = [
            (
                tuple(islice(variables, x.size)),
                builder.append("input"),
                Rows(x.size),
            )
            for x in self.row.children[1:]
        ]
        keys: list[Key] = [("last", x) for x, _, _ in carries]
        keys += [
            ("array", tuple(islice(results, x.size)), Rows(x.size))
            for x in parts_of(path.shape.children[1])
        ]
        loop = OpenLoop(length, self.loop.index.ref, False, carries, reads)
        inputs = [*loop.operands(), *recorder.outside()]
        return compile_again(close(builder, inputs, builder.loop(loop, keys))[0], 0), path

    def _is_suspect(self, path: Path, carried: list[Ref], following: list[Ref]) -> Ref:
        recorder, builder = self.recorder, self.recorder.builder
        nodes = [x for x in (*self.row_variables, *recorder.nodes) if isinstance(x, Value)]
        with recorder.having(may_raise=False, numbers_only=True):
            sweeps = Sweeps(recorder, path.leaves, nodes, self.loop.since)
            total = builder.sum(
                [ONE, *map(recorder.ref, sweeps.backward([1.0] * len(path.leaves)))]
            )
        before, after = (builder.is_finite(builder.sum([ONE, *x])) for x in (carried, following))
        return builder.either(builder.is_nan(total), builder.both(before, builder.negate(after)))


def joined(pieces: Sequence[Nest]) -> Nest:
    """Concatenate the stacked ys of consecutive stretches."""
    if len(pieces) == 1:
        return pieces[0]
    parts: list[list[Nest]] = [[] for _ in pieces]
    shapes = [split(x, own, with_operands=True) for x, own in zip(pieces, parts, strict=True)]
    if len({tuple(x.keys[1:] for x in parts_of(shape)) for shape in shapes}) > 1:
        raise ValueError("The y of scan must have the same shape every time.")
    arrays = (np.concatenate(list(map(np.asarray, x))) for x in zip(*parts, strict=True))
    return assemble(
        shapes[0], (stack(list(x.flat), x.shape) if x.dtype == object else x for x in arrays)
    )
