"""`vmap`: a function over the rows of arrays, a tile of rows at a time, on all cores."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core import mode
from ..core.errors import located
from ..transforms.nests import Shape, assemble, parts_of
from . import kernels, machine, workers
from .batch import NO_GRADIENT, Batch, holds_arrays
from .calls import Call, Compilable
from .kernels import Grid
from .lowering import load_rows
from .memory import LINE, Array, Recycler, aligned
from .writer import FLAG, INT, POINTER, Function

AHEAD = 256  # floats to prefetch
STREAMED = 2**19  # rows from which results go past the cache; the recycler aligns such arrays
CACHE = 2**18  # bytes of work array that stay close to the core
OPERATIONS_AT_ONCE = 2**21  # a fraction of a millisecond: worth a thread, and no wait for Ctrl-C


class _Compiled:
    """Machine code for tables of these widths. The last table is for the flags of faulty rows."""

    def __init__(self, call: Call, widths: Sequence[int]) -> None:
        lanes = machine.HOST.lanes * (1 if call.has_products else 2)  # two overlap their waits
        vectors = min(4, CACHE // (8 * lanes * call.slots)) if call.has_products else 1
        self.tile = lanes * max(1, vectors)
        self.result_shape, self.shared, self.slots = call.result_shape, call.shared, call.slots
        self.operations, self._recycler = call.operations, Recycler()
        sizes = [part.size for part in parts_of(call.result_shape)]
        functions = [*call.functions(self.tile, lanes), *self._loop(widths, sizes, call.results)]
        self._code = machine.compile_functions(functions)
        signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 3)
        self._rows = signature(self._code.address("rows"))

    def _loop(self, widths: Sequence[int], sizes: Sequence[int], results: int) -> list[Function]:
        """rows(work, shared, tables, first tile, tiles, all tiles), after those that move data."""
        tile, movers = self.tile, {}
        f = Function("rows", POINTER, POINTER, POINTER, INT, INT, INT)
        work, shared, tables, first, count, tiles = f.arguments
        many = tiles * tile >= STREAMED
        with f.loop(count) as loop:
            row, number = (first + loop.index) * tile, 0
            for way, slot, group in (("load", 0, widths), ("store", results, sizes)):
                for width in group:
                    if width:
                        if (name := f"{way}{width}") not in movers:
                            movers[name] = _mover(name, tile, width)
                        table = tables.load(number, element=POINTER)
                        f.call(name, work.at(slot * tile), table.at(row * width), many)
                    slot, number = slot + width, number + 1
                if way == "load":
                    f.call("body", work, shared)
            faults = (work.load(slot * tile, tile) != 0).cast("zext", "i8")
            flags = f.emit(
                f"getelementptr i8, {tables.load(number, element=POINTER)}, {row}", POINTER
            )
            f.lines.append(f"store {faults}, {flags}, align 1")
        f.lines.append("fence seq_cst")
        f.finish()
        return [*movers.values(), f]

    def run(self, tables: list[Array], given: list[float], rows: int) -> tuple[list[Array], Array]:
        """The results, and which rows the eager engine must decide."""
        parts = enumerate(parts_of(self.result_shape))
        results = [self._recycler.empty(i, (rows, *part.keys)) for i, part in parts]
        outputs = [*results, np.empty(rows, bool)]
        shared = np.array(self.shared(given), float).tobytes()

        def run_tiles(arrays: list[Array], tiles: int) -> None:
            pointers = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
            step = 1 + OPERATIONS_AT_ONCE // (self.operations * self.tile)

            def piece(start: int) -> None:
                work = aligned(self.slots * self.tile)
                count = min(step, tiles - start)
                self._rows(work.ctypes.data, shared, pointers, start, count, tiles)

            workers.spread(piece, range(0, tiles, step))

        whole, rest = divmod(rows, self.tile)
        if whole:
            run_tiles([*tables, *outputs], whole)
        if rest:  # the code only knows whole tiles, so the last rows get a padded copy
            last = np.arange(rows - rest, rows - rest + self.tile)
            padded = [table.take(last, axis=0, mode="clip") for table in tables]
            padded += [np.empty((self.tile, *out.shape[1:]), out.dtype) for out in outputs]
            run_tiles(padded, 1)
            for out, part in zip(outputs, padded[len(tables) :], strict=True):
                out[-rest:] = part[:rest]
        return results, outputs[-1]


def _mover(name: str, tile: int, width: int) -> Function:
    """load or store(slots, table, whether there are too many rows for the cache)."""
    f = Function(name, POINTER, POINTER, FLAG)
    slots, table, many = f.arguments
    match name.startswith("load"), width:
        case True, 1:
            for offset in range(0, tile, LINE):
                table.prefetch(AHEAD + offset)
            kernels.copy(slots, table, tile)
        case True, _:
            load_rows(slots, tile, Grid(table, width).row, width)
        case False, 1:
            with f.when(many):
                for offset in range(0, tile, machine.HOST.lanes):
                    table.stream(offset, slots.load(offset, machine.HOST.lanes))
            with f.when(~many):
                kernels.copy(table, slots, tile)
        case _:
            kernels.transpose(Grid(table, width), Grid(slots, tile).row, (width, tile))
    f.finish()
    return f


class Vmap(Compilable):
    def __init__(self, f: Callable[..., Any], on_error: str, in_axes: Any) -> None:
        super().__init__(f, on_error)
        self.in_axes = in_axes

    def _options(self) -> tuple[Any, ...]:
        return *super()._options(), self.in_axes

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (running := mode.transform.get()) and running.name in ("grad", "fit"):
            raise TypeError(NO_GRADIENT)
        if hasattr(self.f, "parameters"):  # a model takes a list of arrays as rows, as in fit
            args = tuple(
                [list(row) for row in x] if holds_arrays(x) and isinstance(x, list) else x
                for x in args
            )
        axes = tuple(self.in_axes) if isinstance(self.in_axes, list) else self.in_axes
        batch = Batch((args, kwargs), (axes, 0))
        if mode.transform.get():  # inside jit or vmap, the rows are part of that one program
            rows = [self.flat(batch.shape, batch.row(i)) for i in range(batch.rows)]
            if not rows:
                raise ValueError("Inside compiled code, vmap needs at least one row.")
            table = np.array([leaves for leaves, _ in rows], object)
            return assemble(rows[0][1], _columns(table, rows[0][1]))

        tables, given = batch.as_floats()
        key = batch.shape, tuple(isinstance(source, list) for source in batch.sources)
        widths = [table.shape[1] for table in tables]
        code = self.code_for(key, lambda: _Compiled(Call(self, batch.shape, batch.kinds()), widths))
        results, faults = code.run(tables, given, batch.rows)
        for i in faults.nonzero()[0].tolist():
            with located(f"Row {i}"):
                numbers = self.eagerly(batch.shape, list(map(float, batch.row(i))))
            for result, row in zip(
                results, _columns(np.array([numbers]), code.result_shape), strict=True
            ):
                result[i] = row[0]
        return assemble(code.result_shape, results)


def _columns(table: Array, shape: Shape) -> list[Array]:
    """A table with a row of leaves for each call, as an array for each part of the result."""
    parts = list(parts_of(shape))
    pieces = np.split(table, np.cumsum([part.size for part in parts]), axis=1)
    return [x.reshape(len(table), *part.keys) for x, part in zip(pieces, parts, strict=False)]


def vmap(f: Callable[..., Any], in_axes: Any = 0, *, on_error: str = "raise") -> Callable[..., Any]:
    """`f` for each row of its arguments, compiled. Each number of the result becomes an array.

    in_axes    the axis that holds the rows, or one for each argument; None shares an argument
    on_error   "nan" gives NaN for a row that would raise

    >>> vmap(lambda x, y: x * y, in_axes=(0, None))([1, 2, 3], 10)
    array([10., 20., 30.])
    """
    return Vmap(f, on_error, in_axes)
