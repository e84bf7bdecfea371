"""`jit`: a function as machine code, with a variant for each shape of arguments and each path."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, count
from operator import itemgetter
from typing import NamedTuple

from . import required  # noqa: F401

# isort: split
import numpy as np

from ..arrays.lazy import SMALL
from ..core.support.mode import transform
from ..data.nests import NUMBER, HoldsValues, Nest, Shape, assemble, container
from ..data.tables import Array
from . import progress
from .checks import Check, HasEffect
from .driver import Driver, Entry
from .ir.closing import close
from .ir.program import Program
from .llvm import entry as built_in
from .pipeline import compile_program
from .runtime.memory import FEWEST_LENT, Block
from .trace.arguments import Arguments, Call, Function, InMemory, Trace, defaultdicts_in
from .trace.paths import Path
from .vmap import Vmap
from .wrappers import Compilable

MISSED, FAULT = object(), object()  # another variant's call; one that Python must do
MOST_BOXED = 200  # results; NumPy fills a larger array sooner than a quick call makes its floats
COSTLY = 20_000  # operations, from which Python is slow to repeat a call


class _Place(NamedTuple):
    """Where a part of the result lies: among the outputs, or at the address that one of them is."""

    output: int
    dimensions: tuple[int, ...]
    size: int
    is_address: bool


class Variant:
    """The machine code for one path through the function."""

    def __init__(self, trace: Trace, path: Path) -> None:
        recorder, self._places = trace.recorder, list[_Place]()
        outputs = list(map(recorder.ref, path.leaves))
        shape = self._with_arrays(path.shape, count(), outputs)
        outputs += path.guard, path.fault, path.domain_error
        self.program = close(recorder.builder, [*trace.inputs, *recorder.outside()], outputs)[0]
        self._code = code = compile_program(self.program, len(trace.inputs))
        self.can_be_exact, self.filled = recorder.can_be_exact, trace.filled
        self.branches, self.cost = path.branches, self.program.cost()
        self._outside, self._is_lenient = trace.outside_now(), trace.on_error == "nan"
        is_large = len(path.leaves) > MOST_BOXED and any(x.dimensions for x in self._places)
        is_large |= any(x.is_address for x in self._places)
        self._shape, self._build = shape, None if is_large else _builder(shape)
        self.quick = None
        if code.body and self._build and not recorder.nodes:
            code.fill(constants := np.zeros(code.fill.size + 1), self._outside())
            self.quick = built_in.Quick(
                code.body, code.constants, constants, code.outputs, self._build
            )

    def _with_arrays(self, shape: Shape, numbers: Iterator[int], outputs: list[int]) -> Shape:
        """Return the result's shape, and note its places. An array in memory adds outputs."""
        if shape.kind == "fixed" and isinstance(array := shape.keys[0], InMemory):
            self._places.append(_Place(len(outputs), array.shape, math.prod(array.shape), True))
            outputs += array.ref, array.checksum
            return Shape("array", array.shape)
        if shape.kind in ("number", "array"):
            starts = [next(numbers) for _ in range(shape.size)]
            self._places.append(_Place(starts[0] if starts else 0, shape.keys, shape.size, False))
            return shape._replace(columns=None)
        children = (self._with_arrays(child, numbers, outputs) for child in shape.children)
        return shape._replace(children=tuple(children))

    def run(self, numbers: Sequence[float]) -> Nest:
        """Return the result for these inputs, or else MISSED or FAULT."""
        code = self._code
        block = code.run(numbers, self._outside())
        found = block.array.take(code.outputs)
        boxed = (found if self._build else found[-built_in.FLAGS :]).tolist()
        *results, holds, fault, domain_error = boxed
        # An array in memory has a checksum among the outputs.
        is_finite = math.isfinite(sum(results)) if self._build else np.isfinite(found).all()
        if not holds or fault or not (is_finite or self._is_lenient):
            code.memory.give_back(block)
            return FAULT if holds else MISSED
        if not self._build:
            return self._with_long_arrays(block, found, domain_error)
        code.memory.give_back(block)
        return self._build((math.nan,) * len(results) if domain_error else tuple(results))

    def _with_long_arrays(self, block: Block, found: Array, domain_error: float) -> Nest:
        """An array that fills most of the memory stays there, which saves a copy."""
        memory, parts, is_lent = self._code.memory, list[Nest](), False
        for output, dimensions, size, is_address in self._places:
            if is_address:
                stays = not is_lent and size >= max(FEWEST_LENT, memory.size // 3)
                start, is_lent = (int(found[output]) - block.address) // 8, is_lent or stays
                part = (memory.lend(block) if stays else block.array)[start : start + size]
                part = part if stays else part.copy()
            else:
                part = found[output : output + size]
            if domain_error:
                part.fill(math.nan)
            parts.append(part.reshape(dimensions) if dimensions else part.item())
        if not is_lent:
            memory.give_back(block)
        return assemble(self._shape, parts)


def _builder(shape: Shape, start: int = 0) -> Callable[[tuple[float, ...]], Nest]:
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


def _apply(f: Function, args: Nest, _: Nest) -> Nest:
    return f(*args)


def _apply_with_keywords(f: Function, arguments: Nest, _: Nest) -> Nest:
    return f(*arguments[:-1], **arguments[-1])


class Jit(Compilable):
    # Each one has a __call__ of its own, which may be machine code with no Python in between.
    __slots__ = ("__call__",)
    __call__: Callable[..., Nest]

    def __init__(self, f: Function, on_error: str) -> None:
        super().__init__(f, on_error)
        self._driver = Driver[Variant](on_error)
        self._with_effects: Entry[Variant] | None = None
        self.__call__ = self._call

    def programs(self) -> list[Program]:
        """Return the IR of each variant, to print."""
        return [x.program for entry in self._driver.entries.values() for x in entry.variants]

    def _call(self, /, *args: Nest, **kwargs: Nest) -> Nest:
        driver = self._driver
        if transform.get():
            return self.inline(lambda: self.f(*args, **kwargs))
        if self._with_effects:  # whatever its arguments, which may be a list that keeps growing
            return driver.fall_back(
                self._with_effects, lambda: self.inline(lambda: self.f(*args, **kwargs))
            )
        try:
            arguments = Arguments((*args, kwargs) if kwargs else args)
        except HoldsValues:
            return self.inline(lambda: self.f(*args, **kwargs))
        apply = _apply_with_keywords if kwargs else _apply
        entry = driver.entry((apply, arguments.shape), arguments.constants)
        if not arguments.are_exact:
            return self._in_python(entry, Call(self.f, apply, arguments))
        for variant in entry.variants:
            if (result := variant.run(arguments.numbers)) is not MISSED:
                break
        else:
            return self._add_variant(entry, Call(self.f, apply, arguments))
        if result is FAULT:
            call = Call(self.f, apply, arguments)
            if variant.can_be_exact:
                return self._add_variant(entry, call, is_exact=True)
            return self._in_python(entry, call)
        if variant.filled:  # reading a missing key adds it
            defaults = list(defaultdicts_in(arguments.nest))
            for i, key in variant.filled:
                defaults[i].__getitem__(key)
        if variant is not entry.variants[0]:
            entry.variants = [variant, *(x for x in entry.variants if x is not variant)]
        if entry.quick:
            self.__call__ = entry.quick
        return result

    def _in_python(self, entry: Entry[Variant], call: Call) -> Nest:
        is_long = not entry.variants or any(x.cost > COSTLY for x in entry.variants)
        return self._driver.fall_back(entry, lambda: self._driver.in_python(entry, call, is_long))

    def _add_variant(self, entry: Entry[Variant], call: Call, is_exact: bool = False) -> Nest:
        """Trace a call. One that `is_exact` lets no infinite slope pass where nothing flows."""
        driver, check, variant = self._driver, Check(call, self.on_error, not entry.variants), None
        if not entry.closed_by:
            with driver.lock, progress.compiling():
                trace, known = Trace(call.arguments, self.on_error), entry.variants[::-1]
                trace.recorder.is_exact = is_exact
                if path := driver.add_path(entry, trace, check, [x.branches for x in known]):
                    entry.variants = [variant := Variant(trace, path), *entry.variants]
                    if call.apply is _apply:
                        self._offer_quick_call(entry, call.arguments)
        if isinstance(entry.closed_by, HasEffect):
            if not check.has_result:
                driver.refuse_effects(entry, check)
            self._with_effects = entry
        result = variant.run(call.arguments.numbers) if variant else MISSED
        if result is not MISSED and result is not FAULT:
            return result
        if result is FAULT and variant and variant.can_be_exact:
            return self._add_variant(entry, call, is_exact=True)
        if check.has_result:
            return driver.fall_back(entry, lambda: check.result)
        if (
            check.error and not call.derivatives
        ):  # Python's run was the call, and need not be repeated
            raise check.error
        return self._in_python(entry, call)

    def _offer_quick_call(self, entry: Entry[Variant], arguments: Arguments) -> None:
        """Calls on numbers, arrays of floats, lists of those and constants need no Python."""
        steps: list[built_in.Step] = []
        variants = [variant.quick for variant in entry.variants if variant.quick]
        shapes = arguments.shape.children
        if variants and entry.watch and _add_steps(steps, arguments.nest, shapes, 0):
            checks = entry.watch.checks
            entry.quick = built_in.built_in(self._call, steps, checks, variants, entry.variants)
            self.__call__ = entry.quick


def _add_steps(
    steps: list[built_in.Step], items: Sequence[Nest], shapes: Sequence[Shape], holder: int
) -> bool:
    """Return whether machine code can take all these items."""
    for place, (x, shape) in enumerate(zip(items, shapes, strict=True)):
        if shape.kind in ("fixed", "object"):
            action = built_in.FIXED
        elif shape.kind == "number" and (isinstance(x, float) or type(x) is int):
            action = built_in.NUMBER
        elif type(x) is np.ndarray and x.dtype == float and x.ndim and x.size:
            action = built_in.ADDRESSED if x.size > SMALL else built_in.COPIED
        elif type(x) in (list, tuple):
            action = built_in.SEQUENCE
        else:
            return False
        steps.append(built_in.Step(holder, place, action, x))
        if action == built_in.SEQUENCE and not _add_steps(steps, x, shape.children, len(steps)):
            return False
    return True


def jit(f: Function, *, on_error: str = "raise") -> Function:
    """Compile `f` to machine code. It gives what `f` gives, with each number as a float.

    With on_error="nan", an overflow gives ±inf, and a call that would raise gives NaN.

    >>> jit(lambda x, y: x * y + 1 if x > 0 else 0)(2, 3)
    7.0
    """
    compiled = Jit(f, on_error)
    if isinstance(f, Vmap):  # which is compiled already
        return f if on_error == "raise" else Vmap(f.f, on_error, f.in_axes)
    return compiled
