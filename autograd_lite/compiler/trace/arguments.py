"""One call of the user's function, and tracing it: its arguments become the program's inputs."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ...arrays.lazy import SMALL
from ...core.operations.operation import Operand
from ...core.support.errors import located
from ...core.support.numbers import is_lazy, is_number
from ...core.value import Value, number_of
from ...data.nests import (
    Leaf,
    Nest,
    Part,
    Shape,
    assemble,
    build,
    flatten,
    items_of,
    map_parts,
    parts_of,
    split,
    with_columns,
)
from ...data.tables import Array
from ...transforms.derivatives import Derivative, Wrapper, differentiate
from ..ir.program import Ref
from ..progress import Output
from .guards import Uncompilable, Untraceable
from .indexed import BY_DTYPE, floats_of
from .interceptor import Interceptor
from .mapping import lazy_argument, traced_argument
from .paths import Path, Restart, follow
from .stored import pack
from .tracers import EXACT, Tracer, ValueTracer, make_tracer
from .watch import Raised, Watch, errors_in

Function = Callable[..., Any]
_INTEGER_KINDS = "b", "i", "u"
_NODES = "O"  # the dtype of a part that holds Values


class Arguments:
    """A nest of arguments, as the `shape` that selects a program and the `parts` that it reads."""

    __slots__ = ("_addressed", "are_exact", "nest", "numbers", "parts", "shape")

    def __init__(self, nest: Nest, with_nodes: bool = False) -> None:
        self.parts: list[Part] = []
        self.nest, self.shape = nest, split(nest, self.parts, "An argument", with_nodes)
        self.numbers: list[float] = []  # the program's inputs; a large array is one, its address
        self.are_exact = True  # as floats, which large integers are not
        self._addressed: tuple[Array, ...] = ()
        for part in self.parts:
            kind = type(part)
            if kind is float:
                self.numbers.append(part)
            elif kind is int:
                self.are_exact &= abs(part) < EXACT
                self.numbers.append(part)
            elif kind is np.ndarray:
                try:
                    self._add_array(part)
                except Untraceable:
                    self.are_exact = False
            elif kind is Value:
                self.numbers.append(part.number)

    def _add_array(self, x: Array) -> None:
        if (kind := x.dtype.kind) == _NODES:
            self.numbers += map(float, map(number_of, x.flat))
        elif x.size > SMALL:
            self._addressed += (floats := floats_of(x),)
            self.numbers.append(floats.ctypes.data)
        else:
            self.numbers += (x if kind == "f" else floats_of(x)).ravel().tolist()

    def nodes(self) -> list[Leaf]:
        """The items of those parts that hold `Value`s."""
        arrays = (np.ravel(x) for own, x in self._pairs() if own.dtype == _NODES)
        return [x for array in arrays for x in array]

    def constants(self) -> list[object]:
        """All that is no number, and so must be watched: objects, keys, containers' classes."""
        return [*(x for own, x in self._pairs() if own.kind == "object"), *_fixed_in(self.shape)]

    def _pairs(self) -> Iterator[tuple[Shape, Part]]:
        return zip(parts_of(self.shape), self.parts, strict=True)


def _fixed_in(shape: Shape) -> Iterator[object]:
    if shape.is_dict or (shape.kind == "fixed" and not isinstance(shape.keys[0], tuple)):
        yield from (*shape.keys, shape.settings)
    if isinstance(shape.kind, type):
        yield shape.kind
    for child in shape.children:
        yield from _fixed_in(child)


def defaultdicts_in(nest: Nest) -> Iterator[Nest]:
    if isinstance(nest, defaultdict):
        yield nest
    for item in items_of(nest) or ():
        yield from defaultdicts_in(item)


@dataclass(eq=False)
class Derived(Wrapper):
    """Any derivative of `f` as a function of the primals, for `transforms.differentiate`."""

    derive: Function
    f: Function
    on_error: str

    def __call__(self, *primals: Nest) -> Nest:
        return differentiate(self.derive, self.f, primals, self.on_error)


@dataclass
class Call:
    """`apply(f, shared, own)` on the caller's own data.

    arguments   the shared nest: all of `jit`'s arguments, or those that all rows have in common
    own         makes the nest of the one row or step, if there is any
    place       such as "Row 3", for the messages of errors
    """

    f: Function
    apply: Callable[[Function, Nest, Nest], Nest]
    arguments: Arguments
    own: Callable[[], Nest] = tuple
    place: str = ""
    output: Output = field(default_factory=Output)

    def located(self) -> AbstractContextManager[object]:
        return located(self.place) if self.place else nullcontext()

    @property
    def derivatives(self) -> int:
        """How many derivatives are wrapped around the user's function: 2 for a Hessian."""
        count, f = 0, self.f
        while isinstance(f, Derivative | Derived):
            count, f = count + 1, f.f
        return count


@dataclass(frozen=True)
class InMemory:
    """A lazy array that the program has computed, by the instruction that is its address."""

    ref: Ref
    shape: tuple[int, ...]
    checksum: Ref  # which is finite only if all items are


def in_memory(nest: Nest) -> Nest:
    """Record the computation of a nest's lazy arrays: into memory or, if small, item by item."""

    def stored(x: Part) -> Part:
        if not is_lazy(x):
            return x
        if x.size <= SMALL:
            return x.unrolled()
        array = x.contents.stored()
        if array.recorder.builder.code[array.ref][0] == "input":  # the caller's own memory
            array = pack(array.recorder, [array.whole()], array.size)
        return InMemory(array.ref, x.shape, array.checksum())

    return map_parts(stored, nest)


def is_opaque(x: object) -> bool:
    """Whether this part of a result holds no numbers, as text does not."""
    is_array = hasattr(type(x), "__array__")
    return items_of(x) is None and not (
        isinstance(x, Operand | complex) or is_number(x) or is_array
    )


def operands_in(nest: Nest) -> list[Leaf]:
    """Return the `Value`s and tracers in a nest that may hold anything."""

    def has_none(x: object) -> bool:
        return is_opaque(x) or (type(x) is np.ndarray and not x.dtype.hasobject)

    return [
        x for x in flatten(nest, "The function's result", has_none)[0] if isinstance(x, Operand)
    ]


class Traced(NamedTuple):
    path: Path
    value: Nest  # what the user's function returned, inside any derivatives
    fault: Ref  # whether Python must compute that value

    @property
    def conditions(self) -> tuple[Ref, ...]:
        return self.path.guard, self.path.domain_error, self.fault


class Trace:
    """A recorder with an input for each number of the shared arguments."""

    def __init__(self, arguments: Arguments, on_error: str, keeps_nodes: bool = False) -> None:
        """Unless it `keeps_nodes`, the result may not depend on `Value`s from outside."""
        self.recorder = recorder = Interceptor()
        self.on_error, self.keeps_nodes = on_error, keeps_nodes
        self.inputs = list(map(recorder.input, arguments.numbers))
        self.own_parts: list[Shape] = []
        # Of the latest run that came to its end: the errors that it caught, and the missing keys
        # that it read from each of the arguments' `defaultdicts_in`.
        self.caught, self.filled = set[Raised](), list[tuple[int, Hashable]]()
        self._items: list[Any] = []  # for each part, its tracers, or the address of a large array
        refs = iter(self.inputs)
        for part in parts_of(arguments.shape):
            if part.size > SMALL and part.dtype != _NODES:
                self._items.append(next(refs))
            else:
                kind = tracer_kind(part)
                self._items.append(
                    [make_tracer(kind, recorder, next(refs)) for _ in range(part.size)]
                )
        # Those that stand for `Arguments.nodes()`.
        self.variables = [x for items in self._items if type(items) is list for x in items]
        self.variables = [x for x in self.variables if type(x) is ValueTracer]

    def outside_now(self) -> Callable[[], list[float]]:
        """Return a function that reads the numbers of what `recorder.outside()` lists today."""
        nodes, tables = list(self.recorder.nodes), [x for _, x in self.recorder.tables.values()]
        if not (nodes or tables):
            return list
        return lambda: [*map(attrgetter("number"), nodes), *(x.ctypes.data for x in tables)]

    def go_to(self, call: Call) -> None:
        """Take this call's numbers as the recorder's samples."""
        self.share(call.arguments)

    def share(self, arguments: Arguments) -> None:
        refs = *self.inputs, *self.recorder.outside()
        numbers = *arguments.numbers, *self.outside_now()()
        self.recorder.samples.assign(dict(zip(refs, numbers, strict=True)))

    def follow(self, call: Call) -> Traced:
        """Run the function on tracers, inside `recorder.recording()`.

        NumPy wants real ints and bools in places where it never asks a tracer, as in
        `table[indices]` and `np.arange(n)`. So if the function fails, it gets the real arrays of
        those, then the real ints, and last the real row. A guard holds the program to them.
        Other libraries may need a real array, so after that no modest one is lazy any more.
        """
        observed: list[tuple[Nest, Ref]] = []
        f = _observed(call.f, lambda x: observed.append((in_memory(x), self.recorder.fault)))
        pinned: set[str] = set()
        parts = parts_of(call.arguments.shape)
        left = [
            *sorted({str(x.kind) for x in parts if x.dtype in _INTEGER_KINDS}),
            *self._pinnable(),
        ]

        def run() -> Nest:
            shared = assemble(call.arguments.shape, self._tracers(call.arguments, pinned))
            watch = Watch([], [shared])
            defaults, self.caught = [(x, len(x)) for x in defaultdicts_in(shared)], set()
            with errors_in((self.recorder.watch or watch).reads) as caught:
                result = call.apply(f, shared, self._own("row" in pinned))
            self.caught = caught
            self.filled = [(i, key) for i, (x, n) in enumerate(defaults) for key in list(x)[n:]]
            if watch.changed() or (self.filled and self.own_parts):
                raise Uncompilable.since("it writes to an argument. Return the new value instead.")
            return result

        while True:
            try:
                path = self._path(run)
                value = observed[-1] if observed else (build(path.shape, path.leaves), path.fault)
                return Traced(path, *value)
            except Restart:
                pass
            except (TypeError, IndexError, AttributeError):
                if left:
                    pinned.add(left.pop(0))
                elif self.recorder.most_unrolled:
                    raise
                else:
                    self.recorder.most_unrolled = 4 * SMALL
            self.recorder.refusal = None

    def concrete(self, nest: Nest, *conditions: Ref) -> Nest:
        """Return a traced nest with the samples in the place of its tracers.

        If there are loops, one program computes all of it, and the samples of these `conditions`.
        """
        samples, ref = self.recorder.samples, self.recorder.ref
        if self.recorder.has_loops:
            parts, refs = list[Part](), list(conditions)
            map_parts(parts.append, nest)
            refs += (x.ref for x in parts if isinstance(x, InMemory))
            samples.compute([*refs, *map(ref, operands_in(parts))])

        def number(x: Leaf) -> float:
            if not isinstance(x, Operand):
                return x  # type: ignore[no-any-return]
            kind = bool if isinstance(x, bool) else int if isinstance(x, int) else float
            return kind(found) if math.isfinite(found := samples(ref(x))) else found

        def part(x: Part) -> Part:
            if isinstance(x, InMemory):
                return samples.array(x.ref, math.prod(x.shape)).reshape(x.shape)
            if is_opaque(x) or (type(x) is np.ndarray and x.dtype.kind != "O"):
                return x
            leaves, shape = flatten(x, "The function's result", keep_whole=True)
            return build(shape._replace(columns=None), map(number, leaves))

        return map_parts(part, nest)

    def _path(self, run: Callable[[], Nest]) -> Path:
        def stored() -> Nest:
            result, parts = run(), list[Part]()
            map_parts(parts.append, result)
            result = in_memory(result)
            self.recorder.check([x for x in parts if is_lazy(x) and x.size > SMALL])
            return result

        return follow(self.recorder, stored, lambda x: isinstance(x, str | InMemory))

    def _own(self, is_pinned: bool) -> Nest:
        return ()

    def _pinnable(self) -> list[str]:
        return []

    def _tracers(self, arguments: Arguments, pinned: set[str]) -> Iterator[Part]:
        shapes = parts_of(arguments.shape)
        for shape, part, items in zip(shapes, arguments.parts, self._items, strict=True):
            if shape.kind == "object":
                yield part
                continue
            if type(items) is list:
                traced = traced_argument(self.recorder, items, shape.keys)
            else:
                traced = lazy_argument(self.recorder, items, shape.keys, shape.dtype)
            if shape.kind in pinned and shape.dtype in _INTEGER_KINDS:
                yield _pinned(traced, part)
            else:
                yield with_columns(traced, shape.columns)


def tracer_kind(part: Shape) -> type[Tracer]:
    return ValueTracer if part.dtype == _NODES else BY_DTYPE[part.dtype or "f"]


def _pinned(traced: Any, part: Part) -> Part:
    """Return the real argument, with a guard that later calls have the same."""
    if not isinstance(part, np.ndarray):
        return traced.pinned()
    if part.size and abs(traced - part.astype(float)).sum():  # the branch is the guard
        raise Untraceable
    return part.copy()


def _observed(f: Function, observe: Callable[[Nest], None]) -> Function:
    """Return a derivative that also passes the value of the function inside it to `observe`."""
    if not isinstance(f, Derivative | Derived):
        return f

    def observing(*args: Nest, **kwargs: Nest) -> Nest:
        observe(result := f.f(*args, **kwargs))
        return result

    twin = copy.copy(f)
    twin.f = _observed(f.f, observe) if isinstance(f.f, Derivative | Derived) else observing
    return twin
