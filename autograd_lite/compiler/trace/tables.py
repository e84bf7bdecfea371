"""A large array in traced code: a recipe for one row, which a loop follows when it needs them.

Arithmetic on tables only composes recipes, and a sum or a `vsum` runs them in one loop. So
`((ys - data) ** 2).sum()` takes as long to compile for a million rows as for a thousand. For
anything else the table becomes an ordinary array of tracers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ... import functions
from ...arrays import ValueArray
from ...arrays.value_array import (
    Mask,
    as_mask,
    bare,
    cast,
    numpy_bool,
    objects,
    result_type,
    symbolic,
    type_of,
)
from ...core import rules
from ...core.operations import elementary, special
from ...core.support import mode
from ...core.support.numbers import LazyArray, is_number
from ...data.nests import Shape, assemble, build, container, flatten, parts_of, stack
from ...transforms.loops import take as take_any, take_in_python
from ..ir.builder import ONE, ZERO, OpenLoop
from ..ir.program import Ref, Rows
from .guards import Uncompilable, Untraceable
from .loops import Carry, Stored, TracedLoop, Write, pack
from .paths import Body, Path, spread_out
from .tracers import (
    EXACT,
    KINDS,
    BoolTracer,
    FloatTracer,
    IntTracer,
    NumpyBoolTracer,
    Recorder,
    Tracer,
    ValueTracer,
    kind_of,
    make_tracer,
)

LARGE = 256  # items; a smaller array is handed over item by item
FEW = 4 * LARGE
MOST_WEIGHTS = 2**18  # in a loop, a matrix up to this size does better as one
BY_DTYPE = {"b": NumpyBoolTracer, "i": IntTracer, "u": IntTracer, "f": FloatTracer}
DEEPEST = 48  # recipes inside each other; Python's own stack must hold them
_BY_TYPE = {bool: NumpyBoolTracer, int: IntTracer}
_DTYPES = {NumpyBoolTracer: bool, IntTracer: np.int64, FloatTracer: float, ValueTracer: object}
_METHODS = {np.sum, np.mean, np.var, np.std, np.max, np.min, np.any, np.all, np.ndim, np.shape}
# (a reader of rows, the carry) gives (the next carry, what to stack, what to add up).
Step = Callable[["Reader", Any], tuple[Any, Any, Any]]
Recipe = Callable[["Reader", range], Any]


class Reader:
    """Gives one row of any stored array: that of a loop's step, or that at some index."""

    def __init__(self, read: Callable[[Stored, range], Sequence[Any]]) -> None:
        self.read = read
        self._rows: dict[tuple[Recipe, range], Any] = {}

    def follow(self, recipe: Recipe, places: range) -> Any:
        if (recipe, places) not in self._rows:
            self._rows[recipe, places] = recipe(self, places)
        return self._rows[recipe, places]


def array_of(items: Sequence[Any], shape: tuple[int, ...]) -> Any:
    return objects(items, shape).view(ValueArray)[()]


def of_stored(array: Stored, row_shape: tuple[int, ...]) -> Table:
    def recipe(reader: Reader, places: range) -> Any:
        return array_of(reader.read(array, places), row_shape)

    table = Table(
        array.recorder, (array.rows, *row_shape), recipe, range(array.rows), array.node is not None
    )
    table.stored, table.kind = array, NumpyBoolTracer if array.kind is BoolTracer else array.kind
    return table


def floats_of(array: Any) -> Any:
    """An array of real numbers as machine code reads it."""
    if (
        array.dtype.kind in "iu"
        and array.size
        and max(-int(array.min()), int(array.max())) >= EXACT
    ):
        raise Untraceable
    return np.require(array, float, ["C", "A"])


def as_table(recorder: Recorder, array: Any) -> Table:
    if isinstance(array, Table):
        if array.items is None:
            return array
        array = symbolic(array.items)
    rows, width = len(array), math.prod(array.shape[1:])
    if array.dtype.kind == "O":
        stored = pack(recorder, dict(enumerate(array.flat)), rows, width)
    else:
        floats = floats_of(array)
        # What the function has made itself, it may yet overwrite.
        is_safe = floats is not array or recorder.is_watched(array)
        address = recorder.table(floats if is_safe else floats.copy())
        stored = Stored(recorder, address, rows, width, BY_DTYPE[array.dtype.kind])
    return of_stored(stored, array.shape[1:])


def with_lazy_data(recorder: Recorder, inputs: Sequence[Any]) -> Sequence[Any]:
    """Data that the function closes over makes a loop too, once it meets a few traced numbers."""
    is_data = [
        type(x) is np.ndarray and x.dtype.kind in "biuf" and x.ndim > 0 and len(x) > FEW
        for x in inputs
    ]
    pairs = list(zip(inputs, is_data, strict=True))
    if recorder.memo is not None or not any(is_data):  # in a loop, a matrix does better as one
        return ()
    if any(not is_long and getattr(x, "size", 1) > LARGE for x, is_long in pairs):
        return ()
    return [as_table(recorder, x) if is_long else x for x, is_long in pairs]


class Table(LazyArray, np.lib.mixins.NDArrayOperatorsMixin):
    __class__ = np.ndarray  # type: ignore[assignment]

    def __init__(
        self,
        recorder: Recorder,
        shape: tuple[int, ...],
        recipe: Recipe,
        places: range,
        has_nodes: bool,
    ) -> None:
        self.recorder, self.shape, self._recipe, self._places = recorder, shape, recipe, places
        self.ndim, self.size, self.has_nodes = len(shape), math.prod(shape), has_nodes
        self.kind: type = ValueTracer if has_nodes else FloatTracer
        self.stored: Stored | None = None  # if it lies in memory just so
        self.depth = 0  # of its recipe
        self._items: Any = None
        self._base: tuple[Table, Any] | None = None  # if it is a view: of what, and by which key
        self._is_copied = False  # whether a part that NumPy would share with it has been copied
        self._has_views = False

    @property
    def items(self) -> Any:
        """The ordinary array, once it has become one."""
        if self._items is None and self._base and (whole := self._base[0].items) is not None:
            self._items = whole[self._base[1]]
        return self._items

    @property
    def dtype(self) -> Any:
        return np.dtype(_DTYPES[self.kind])

    def row(self, reader: Reader) -> Any:
        row = reader.follow(self._recipe, self._places)
        return row.copy() if isinstance(row, np.ndarray) else row

    def in_memory(self) -> Stored:
        """A copy in the program's own memory, where its items cost nothing to read."""
        table = as_table(self.recorder, self)
        stored = table.stored
        if stored is None or self.recorder.builder.code[stored.ref][0] not in ("result", "pack"):
            with self.recorder.having(keeps_tables=True):
                step = lambda reader, _: (None, table.row(reader), None)  # noqa: E731
                stored = run_loop(self.recorder, len(self), step)[1].stored
        assert stored is not None
        return stored

    def unpacked(self) -> Any:
        if self.items is None:
            items = array_of(list(map(self.in_memory().at, range(self.size))), self.shape)
            if self._base:
                self._root()._is_copied = True
            items.flags.writeable = not self._root()._is_copied
            self._items = as_mask(items) if self.kind is NumpyBoolTracer else items
            if self.kind is NumpyBoolTracer:
                self._items.items.flags.writeable = items.flags.writeable
        return self.items

    def _root(self) -> Table:
        return self._base[0]._root() if self._base else self

    def _for_writing(self) -> Any:
        self._root().unpacked()  # so that its views see the change
        return self.items

    def if_large(self) -> Any:
        return self if self.size > LARGE or self.recorder.keeps_tables else self.unpacked()

    def _view(self, key: Any, shape: tuple[int, ...], recipe: Recipe, places: range) -> Any:
        view = Table(self.recorder, shape, recipe, places, self.has_nodes)
        view.kind, view.depth, view._base = self.kind, self.depth + 1, (self, key)
        self._has_views = True
        if self.size <= FEW:  # a copy could not be written to, and this takes no time
            return (
                view
                if view.size > LARGE or self.recorder.keeps_tables
                else self._for_writing()[key]
            )
        return view.if_large()

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        yield from self.unpacked()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Table):
            return key.pick_from(self)
        first, *rest = key if type(key) is tuple and key else (key,)
        is_basic = all(type(x) in (int, slice) for x in rest)
        if (
            self.items is None
            and is_basic
            and type(first) is slice
            and (places := self._places[first])
        ):
            shape, recipe = np.empty(self.shape[1:], bool)[tuple(rest)].shape, self._recipe
            part = (lambda reader, at: reader.follow(recipe, at)[tuple(rest)]) if rest else recipe
            return self._view(key, (len(places), *shape), part, places)
        if (
            self.items is not None
            or not is_basic
            or not isinstance(first, int | np.integer)
            or isinstance(first, bool)
        ):
            return self.unpacked()[key]
        if isinstance(first, Tracer):
            row = take(self.recorder, self, first)
        else:
            i = range(len(self))[first]
            row = self.row(
                Reader(lambda x, at: [x.at(at[i] * x.width + j) for j in range(x.width)])
            )
        if self.ndim > 1:
            row = row[tuple(rest)]
            if isinstance(row, np.ndarray):
                row.flags.writeable, self._root()._is_copied = False, True
            return row
        return row[tuple(rest)] if rest else row

    def pick_from(self, table: Any) -> Any:
        is_costly = len(table) > LARGE and getattr(table, "has_nodes", True)
        if self.kind is IntTracer and self.items is None and len(table) and not is_costly:
            return take(self.recorder, table, self)
        return _ordinary(table)[self.unpacked()]

    def __setitem__(self, key: Any, value: Any) -> None:
        items = self._for_writing()
        items[_ordinary(key)] = _ordinary(value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.unpacked(), dtype, copy=copy or None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        return getattr(self.unpacked(), name)

    def __bool__(self) -> bool:
        return bool(self.unpacked())

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}>"

    # ---- What stays a recipe

    def each_item(self, f: Callable[..., Any], inputs: Sequence[Any], kind: type = float) -> Any:
        """`f` of arrays that broadcast to this one's rows, if `f` treats each row by itself."""
        given = [
            x
            if isinstance(x, Table) or is_number(x) or isinstance(x, Tracer)
            else np.asanyarray(symbolic(x))
            for x in inputs
        ]
        shapes = [getattr(x, "shape", ()) for x in given]
        shape = np.broadcast_shapes(*shapes)
        by_row = [len(own) == len(shape) and own[:1] == shape[:1] for own in shapes]
        if any(
            isinstance(x, Table) and (x.items is not None or not by)
            for x, by in zip(given, by_row, strict=True)
        ):
            return f(*map(_ordinary, inputs))
        parts = [
            _frozen(as_table(self.recorder, x))
            if by
            else _constant(x[0] if len(own) == len(shape) else x)
            for x, own, by in zip(given, shapes, by_row, strict=True)
        ]

        def recipe(reader: Reader, places: range) -> Any:
            row = f(*(part(reader, places) for part in parts))
            return (
                symbolic(row) if isinstance(row, Mask) else numpy_bool(row) if kind is bool else row
            )

        return self._derived(shape, recipe, given, kind)

    def _derived(
        self, shape: tuple[int, ...], recipe: Recipe, given: Sequence[Any], kind: type = float
    ) -> Any:
        has_nodes = kind is float and any(
            x.has_nodes
            if isinstance(x, Table)
            else kind_of(*np.ravel(bare(x)).tolist()) is ValueTracer
            for x in given
        )
        table = Table(self.recorder, shape, recipe, range(shape[0]), has_nodes)
        table.depth = 1 + max(x.depth for x in given if isinstance(x, Table))
        if table.depth > DEEPEST:
            table = of_stored(table.in_memory(), shape[1:])
        table.kind = _BY_TYPE.get(kind, table.kind)
        return table.if_large()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        is_by_item = method == "__call__" and not ufunc.signature and ufunc.nout == 1
        if method == "__call__" and not options:
            if ufunc is np.matmul and (product := self._product(*inputs)) is not None:
                return product
            if is_by_item and any(t[-1] in "dl?" for t in ufunc.types):
                return self.each_item(ufunc, inputs, result_type(ufunc, inputs))
        for x in (*options.get("out", ()), *inputs[: method == "at"]):
            if isinstance(x, Table):
                if is_by_item and len(options) == 1 and x._becomes(ufunc, inputs):
                    return x
                x._for_writing()
        return getattr(ufunc, method)(*map(_ordinary, inputs), **_ordinary(options))

    def _becomes(self, ufunc: Any, inputs: Sequence[Any]) -> bool:
        """`x += y` as a new recipe, if nothing shares memory with x."""
        if self.items is not None or self._base or self._has_views or self._is_copied:
            return False
        new = ufunc(*inputs)
        if not isinstance(new, Table) or new.shape != self.shape or type_of(new) != type_of(self):
            return False
        vars(self).update(vars(new))
        return True

    def _product(self, a: Any, b: Any) -> Any:
        if a is not self or self.items is not None or not 1 <= np.ndim(b) <= self.ndim <= 2:
            return None
        if self.shape[-1] != len(b):
            return None
        if self.ndim == 1:
            return cast((self * b).sum(), result_type(np.matmul, (a, b)))
        if self.recorder.memo is not None and self.size <= MOST_WEIGHTS:
            return None
        rows, other = _frozen(self), np.array(symbolic(_ordinary(b)), subok=True)
        shape, kind = (len(self), *other.shape[1:]), result_type(np.matmul, (a, b))
        return self._derived(
            shape, lambda reader, at: symbolic(rows(reader, at) @ other), [self, other], kind
        )

    def sum(self, axis: Any = None, *more: Any, **options: Any) -> Any:
        if self.items is not None or more or options or type(axis) not in (int, type(None)):
            return self.unpacked().sum(axis, *more, **options)
        kind = float if type_of(self) is float else int
        if axis is not None and (axis := range(self.ndim)[axis]):
            rows, shape = _frozen(self), self.shape[:axis] + self.shape[axis + 1 :]
            return self._derived(
                shape, lambda reader, at: rows(reader, at).sum(axis - 1), [self], kind
            )

        def step(reader: Reader, _: None) -> Any:
            row = self.row(reader)
            return None, None, row.sum() if axis is None and self.ndim > 1 else row

        return cast(run_loop(self.recorder, len(self), step)[2], kind)

    def mean(self, axis: Any = None, *more: Any, **options: Any) -> Any:
        if more or options or type(axis) not in (int, type(None)):
            return self.unpacked().mean(axis, *more, **options)
        return self.sum(axis) / (self.size if axis is None else self.shape[axis])

    def var(self, axis: Any = None, *more: Any, ddof: Any = 0, **options: Any) -> Any:
        if more or options or axis not in (None, 0) or self.items is not None:
            return self.unpacked().var(axis, *more, ddof=ddof, **options)
        squares = (self - self.mean(axis)) ** 2
        return squares.sum(axis) / max((self.size if axis is None else len(self)) - ddof, 0)

    def std(self, *args: Any, **options: Any) -> Any:
        return np.sqrt(self.var(*args, **options))

    def any(self, *args: Any, **options: Any) -> Any:
        if args or options:
            return self.unpacked().any(*args, **options)
        return numpy_bool((self != 0).sum() > 0)

    def all(self, *args: Any, **options: Any) -> Any:
        if args or options:
            return self.unpacked().all(*args, **options)
        return numpy_bool((self == 0).sum() == 0)

    def copy(self, *args: Any, **options: Any) -> Any:
        if args or options or self.items is not None:
            return self.unpacked().copy(*args, **options)
        return self._derived(self.shape, _frozen(self), [self], type_of(self))

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        if np.dtype(dtype) == np.float64:
            return 1.0 * self
        if np.dtype(dtype) == np.int64 and type_of(self) is not float:
            return 0 + self
        return self.unpacked().astype(dtype, *args, **options)

    def clip(self, min: Any = None, max: Any = None, **options: Any) -> Any:
        return np.clip(self, min, max, **options)

    def _largest(self) -> Any:
        """With no gradient. None if it is not finite, or if a loop is not the way to find it."""
        if self.items is not None or self.ndim > 1 or type_of(self) is not float:
            return None

        def step(reader: Reader, largest: Any) -> Any:
            return elementary.maximum(largest, self.recorder.data(self.row(reader))), None, None

        largest = run_loop(self.recorder, len(self), step, -math.inf)[0]
        return largest if abs(largest) < math.inf else None

    def logsumexp(self) -> Any:
        if (largest := self._largest()) is None:
            return functions.logsumexp(self.unpacked())
        return largest + rules.log(np.exp(self - largest).sum())

    def max(self, *args: Any, **options: Any) -> Any:
        if args or options or (largest := self._largest()) is None:
            return self.unpacked().max(*args, **options)
        if not self.has_nodes:
            return largest
        ties = self == largest  # they share the slope
        return largest + np.where(ties, self - largest, 0.0).sum() / ties.sum()

    def min(self, *args: Any, **options: Any) -> Any:
        if args or options or self.items is not None or type_of(self) is not float:
            return self.unpacked().min(*args, **options)
        return -(-self).max()

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in _METHODS and args and args[0] is self:
            found = getattr(self, function.__name__)
            return found(*args[1:], **options) if callable(found) else found
        if function is np.count_nonzero and args[0] is self:
            return (self != 0).sum(*args[1:], **options)
        if function is np.linalg.norm and len(args) == 1 and not options:
            squares = (self * self).sum()
            return functions.where(squares != 0, lambda: rules.sqrt(squares), 0.0)
        if function in (np.where, np.clip) and len(args) == 3 and not options:
            bounds = [x for x in args[1:] if x is not None]
            if len(bounds) == 2:
                return self.each_item(function, args, result_type(function, args))
            if function is np.clip and bounds:
                return (np.maximum if args[2] is None else np.minimum)(args[0], *bounds)
        if (
            function is np.dot
            and not options
            and len(args) == 2
            and (x := self._product(*args)) is not None
        ):
            return x
        return function(*_ordinary(args), **_ordinary(options))


def _frozen(table: Table) -> Recipe:
    """The table's recipe, for rows that are counted from its own first."""
    recipe, own = table._recipe, table._places

    def follow(reader: Reader, places: range) -> Any:
        start, step = own.start + places.start * own.step, own.step * places.step
        return reader.follow(recipe, range(start, start + step * len(places), step))

    return follow


def _constant(x: Any) -> Recipe:
    kept = x.copy() if isinstance(x, np.ndarray) else x
    return lambda reader, places: kept


def _ordinary(x: Any) -> Any:
    """`x`, with each table in it as an ordinary array."""
    if isinstance(x, Table):
        return x.unpacked()
    if type(x) in (list, tuple):
        return type(x)(map(_ordinary, x))
    return {key: _ordinary(item) for key, item in x.items()} if type(x) is dict else x


def run_loop(
    recorder: Recorder, length: int, step: Step, first: Any = None
) -> tuple[Any, Any, Any]:
    """The last carry, the stacks and the sums."""
    firsts, shape = flatten(first, "The carry of scan", keep_whole=True)
    kinds = list(map(kind_of, firsts))
    while True:  # a carry that starts as 0 may go on as a float, or as a node
        loop = TracedLoop(recorder, length)
        variables = list(map(loop.variable, kinds))
        path = _all_paths(loop, step, shape, variables, firsts)
        nexts = path.leaves[: len(firsts)]
        wider = [max(a, kind_of(x), key=KINDS.index) for a, x in zip(kinds, nexts, strict=True)]
        if wider == kinds:
            break
        kinds = wider

    _, stacked, summed = path.shape.children
    loop.carries = list(map(Carry, variables, firsts, nexts))
    leaves, parts = iter(path.leaves[len(firsts) :]), list(parts_of(stacked))
    loop.writes = [
        Write([next(leaves) for _ in range(p.size)], range(length), length) for p in parts
    ]
    conditions = recorder.builder.negate(path.guard), path.fault, path.domain_error
    loop.sums = [*leaves, *(make_tracer(BoolTracer, recorder, ref) for ref in conditions)]
    lasts, arrays, (*sums, misses, faults, spoils) = loop.run()

    recorder.require(recorder.ref(misses == 0))
    recorder.redo_unless(faults == 0)
    if (running := mode.transform.get()) and path.domain_error != ZERO:
        running.spoiled |= spoils != 0
    stacks = [of_stored(x, p.keys).if_large() for x, p in zip(arrays, parts, strict=True)]
    return build(shape, lasts), assemble(stacked, stacks), build(summed, sums)


def _all_paths(
    loop: TracedLoop, step: Step, shape: Shape, variables: list[Any], firsts: list[Any]
) -> Path:
    """Follow the first step. If that asks branches, run the loop to find those that differ."""
    recorder, body = loop.recorder, Body(loop.recorder)
    samples, own = recorder.samples, [loop.index.ref, *(x.ref for x in variables)]

    def call() -> Any:
        results = step(Reader(loop.row), build(shape, variables))
        return shaped_like(shape, results[0]), *results[1:]

    samples.assign({own[0]: 0.0}, loop.group)
    samples.aliases |= dict(zip(own[1:], map(recorder.ref, firsts), strict=True))
    body.add(body.follow(call))
    while body.covered != ONE:
        merged = body.merged()
        loop.carries = list(map(Carry, variables, firsts, merged.leaves))
        learnt = False
        for numbers in _steps_missed(loop, merged):
            samples.assign(dict(zip(own, numbers, strict=True)), loop.group)
            if not samples(body.covered):
                if body.is_full:
                    raise Uncompilable(body.complaint())
                learnt |= body.add(body.follow(call))
        if not learnt:
            break
    recorder.branches += body.paths[-1].branches
    return body.merged()


def shaped_like(shape: Shape, carry: Any) -> Any:
    """The next carry, as the first one was built."""
    leaves, found = flatten(_in_order(shape, carry), "The carry of scan", keep_whole=True)
    if found != shape:
        raise Uncompilable(
            "The carry of this scan changes its shape, or its kind of container, so the loop runs "
            "in Python. Return the carry in the form of `init`."
        )
    return build(shape, leaves)


def _in_order(shape: Shape, nest: Any) -> Any:
    """The nest, with the keys of each dict in the order that the shape has them."""
    if shape.is_dict and isinstance(nest, dict) and set(nest) == set(shape.keys):
        return container(shape, list(map(_in_order, shape.children, map(nest.get, shape.keys))))
    if (
        type(nest) is shape.kind
        and isinstance(nest, list | tuple)
        and len(nest) == len(shape.children)
    ):
        return container(shape, list(map(_in_order, shape.children, nest)))
    return nest


def _steps_missed(loop: TracedLoop, path: Path) -> Iterable[Sequence[float]]:
    """The index and the carry at steps that no path covers: the first such, or some of all."""
    builder, samples, length = loop.recorder.builder, loop.recorder.samples, loop.length
    probe, missed = loop.open_form(), builder.negate(path.guard)
    if not probe.carries:
        (flags,) = builder.loop(probe, [("array", (missed,), Rows(1, range(length), length))])
        return [[i] for i in spread_out(samples.array(flags, length).nonzero()[0])]
    # The carry stands still from the first step that is missed, and a counter with it.
    count, stop = builder.append("parameter", loop.group), builder.either(missed, path.fault)
    stop = builder.either(
        builder.either(stop, path.domain_error), builder.add("lt", count, probe.index)
    )
    moving = [(count, ZERO, builder.add("add", count, ONE)), *probe.carries]
    carries = [(x, first, builder.choose(stop, x, following)) for x, first, following in moving]
    frozen = OpenLoop(length, probe.index, False, carries, probe.reads)
    numbers = list(map(samples, builder.loop(frozen, [("last", x) for x, _, _ in carries])))
    return [numbers] if numbers[0] < length else []


def take(recorder: Recorder, table: Any, index: Any) -> Any:
    if isinstance(index, Table):
        indices = as_table(recorder, index)

        def one(reader: Reader, _: None) -> Any:
            row = take_any(table, indices.row(reader))
            return None, stack([row], ()) if isinstance(row, list) else row, None

        return run_loop(recorder, len(indices), one)[1]
    if not isinstance(index, Tracer):
        return take_in_python(table, index)
    if isinstance(table, Table) or getattr(table, "dtype", np.dtype(object)).kind in "biuf":
        rows = as_table(recorder, table if isinstance(table, Table) else np.asarray(table))
        if not rows.has_nodes:
            return rows.row(_reader_at(recorder, _checked(recorder, index, len(rows))))
    flat = [
        flatten(row, "A row of the table", lambda x: isinstance(x, str) or callable(x), True)
        for row in table
    ]
    if len({shape for _, shape in flat}) != 1:
        return take_in_python(table, index)
    place, columns = (
        _checked(recorder, index, len(flat)),
        list(zip(*(row for row, _ in flat), strict=True)),
    )
    items = [x for row, _ in flat for x in row]
    if kind_of(*items) is not ValueTracer:
        stored = pack(recorder, dict(enumerate(items)), len(flat), len(columns))
        return build(flat[0][1], _reader_at(recorder, place).read(stored, range(len(flat))))
    # As a weighted sum, the look-up and its gradient are those of any layer.
    chosen = [1.0 * (place == i) for i in range(len(flat))]
    row = [rules.dot(*column, *chosen, 0.0) for column in columns]
    total = recorder.builder.sum(map(recorder.ref, row))
    recorder.redo_if(recorder.builder.add("ne", total, total))  # 0·∞, from another row
    return build(flat[0][1], row)


def _checked(recorder: Recorder, index: Any, count: int) -> Any:
    """The index, counted from the start. If it is no index of the table, Python says so."""
    if not count:
        raise Untraceable
    number = recorder.data(index)
    place = rules.select(number < 0, number + count, number)
    is_valid = (place >= 0) & (place < count)
    if not isinstance(index, int):
        is_valid &= special.floor(number) == number
    recorder.redo_unless(is_valid)
    return rules.select(is_valid, place, 0.0)


def _reader_at(recorder: Recorder, index: Any) -> Reader:
    def read(array: Stored, places: range) -> list[Any]:
        first = (index * places.step + places.start) * array.width
        refs: list[Ref] = [recorder.ref(first + j) for j in range(array.width)]
        return [
            make_tracer(array.kind, recorder, recorder.builder.add("load", array.ref, x))
            for x in refs
        ]

    return Reader(read)
