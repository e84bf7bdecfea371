"""The two checks that every path of a compiled function must pass, and running it in Python.

1. What cannot be watched is not compiled.
2. Python goes first. The function runs on the caller's own arguments, and is traced only if that
   has no effect. The traced value must then agree with Python's, there and at other points.

That first run has to be cheap, so a `PlainRun` compiles the long loops and large derivatives inside
it, each after the same two checks.
"""

import math
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..arrays.lazy import SMALL
from ..core.support import deferred, mode
from ..core.support.boundary import ADVICE, doubts
from ..core.support.errors import UndefinedGradient, located
from ..core.support.numbers import is_lazy, is_number
from ..core.support.seam import plain_run
from ..core.value import Value, number_of, value_of
from ..data.nests import (
    HoldsValues,
    Leaf,
    Nest,
    Part,
    Shape,
    build,
    flatten,
    map_parts,
    parts_of,
)
from ..data.tables import is_pandas
from ..source.rerun import naming_the_line
from ..transforms.batch import Batch
from ..transforms.loops import Step, checked_pair, scan_in_python, stacked
from ..transforms.passes import gradients
from ..transforms.symbolic import history
from .agreement import (
    agrees,
    aliased,
    at_extremes,
    contents,
    in_other_layouts,
    narrowest,
    nearby,
    with_one_integer_moved,
)
from .progress import muted, users_line
from .runtime.memory import aligned
from .steps import ScanSteps, joined
from .trace.arguments import (
    Arguments,
    Call,
    Derived,
    Function,
    Trace,
    Traced,
    in_memory,
    operands_in,
)
from .trace.failures import raise_for_nan
from .trace.guards import Uncompilable, Untraceable
from .trace.paths import MOST_PATHS, Path
from .trace.reads import IDENTITY, LAYOUT, Reads
from .trace.watch import Watch, errors_in, replace_everywhere

T = TypeVar("T")
LONG = 2000  # items or steps, from which a call is too slow to repeat on Values
SIZEABLE = 100  # likewise for a derivative, since broadcasting may square that
BRIEF = 0.03  # seconds; a loop that Python finishes in this time is not compiled for checking
SLOW = 1.0  # seconds; a call that takes longer is not repeated at a nearby point
TINY = 200  # instructions, below which many more points cost little
_RESULT = "The function's result"
_NOTHING: Nest = object()


class Unwatchable(Uncompilable):
    """The function can reach something whose changes cannot be seen, and may have effects."""


class UsesNodes(Uncompilable):
    """The result depends on a `Value` from outside, so it must be a graph."""


class HasEffect(Uncompilable):
    """The run in Python has had an effect, which must not be repeated."""

    def __init__(self, deed: str) -> None:
        super().__init__(
            f"This function runs in Python, since it {deed}. To compile it, pass random numbers "
            "and state in as arguments, and return what has changed."
        )
        self.deed = deed

    def refusal(self) -> TypeError:
        return TypeError(
            f"This function {self.deed}, which compiled code cannot do. That has happened once, "
            "when it was checked. Pass random numbers and state in as arguments, and return what "
            "has changed. Or do not compile it: leave out jit, or give fit compiled=False."
        )


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


# ---- Checking a path


class Check:
    """The checks of one call. `result` is Python's, if that can serve as the call's."""

    def __init__(self, call: Call, on_error: str, is_first: bool = True) -> None:
        """A function's first path needs a result that is not NaN, since any two NaNs agree."""
        self.call, self.on_error, self.is_first = call, on_error, is_first
        self.result: Nest = _NOTHING
        self.error: Exception | None = None  # that the run in Python has raised
        self.seconds = 0.0  # spent on tracing
        self.has_skipped_steps = False
        self._epsilon = 0.0  # Python's precision
        self._latest: tuple[Call, Nest] = call, None  # the point last compared, and Python's value
        self._is_nested = plain_run.get() is not None  # then the outer one visits a nearby point

    @property
    def has_result(self) -> bool:
        return self.result is not _NOTHING

    def traced(self, trace: Trace) -> Path:
        """Trace the call, and leave its `watch` on the recorder.

        Raises `Untraceable` if Python must do this call, and `Uncompilable` for calls like it.
        """
        call = self.call
        with _setting(mode.transform, None), _setting(plain_run, None):
            start = time.perf_counter()
            expected = self._python_first(trace.keeps_nodes)
            is_quick = time.perf_counter() - start < SLOW
            # A new watch, since that run may have imported a module or filled in a property.
            trace.recorder.watch = watch = _watch(call.f, call.arguments.constants())
            self._epsilon, limits = _match_numpy(trace, call, watch)
            with muted():
                if watch.is_random and self.is_first and not self._is_nested:
                    self._repeat(expected)
                start, self._latest = time.perf_counter(), (call, expected)
                try:
                    traced = self._follow(trace, watch)
                    self.seconds = time.perf_counter() - start
                    self._compare(trace, traced, call, expected)
                    if limits and not (is_quick and self._never_wraps(trace, traced, limits)):
                        traced = self._within(limits, trace, traced, watch)
                    if is_quick and not self._is_nested:
                        self._compare_elsewhere(trace, traced, watch.reads)
                except Uncompilable as reason:
                    if type(reason) is Uncompilable and call.derivatives:
                        self._compare_on_values(*self._latest)
                    raise
        return traced.path

    def _compare_elsewhere(self, trace: Trace, traced: Traced, reads: Reads) -> None:
        """Compare at other points of the path, since 0 and 1 agree by accident."""
        call, compare = self.call, partial(self._compare_nearby, trace, traced)
        integers = _integer_parts(trace, call)
        if not (integers and any(map(compare, nearby(call, 0.05, with_integers=True)))):
            # The first that lies on the path serves.
            point = next(filter(compare, nearby(call, 0.05, 1e-4)), call)
            for other in with_one_integer_moved(point, integers):
                compare(other)
        others = [] if trace.recorder.has_loops else [*nearby(call, -3)]  # the other side of 0
        if reads.mentioned & IDENTITY:
            outside = [x for _, x in reads.arrays] + [x.items for x in reads.containers]
            others += aliased(next(nearby(call, 0.05), call), outside)
        if reads.mentioned & LAYOUT:
            others += in_other_layouts(call)
        for other in others:
            compare(other)

    def _never_wraps(self, trace: Trace, traced: Traced, limits: range) -> bool:
        """Whether Python agrees even at the ends of a small integer dtype."""

        def agrees_at(seed: int) -> bool:
            points = (at_extremes(self.call, limits, seed, wide) for wide in (True, False))
            return any(self._compare_nearby(trace, traced, x) for x in points)

        latest, is_tiny = self._latest, len(trace.recorder.builder.code) < TINY
        try:
            return all(map(agrees_at, range(40 if is_tiny and not trace.recorder.has_loops else 5)))
        except HasEffect:
            raise
        except Uncompilable:
            return False
        finally:
            self._latest = latest

    def _within(self, limits: range, trace: Trace, free: Traced, watch: Watch) -> Traced:
        """Trace again, so that a call in which any integer leaves these limits is Python's."""
        with trace.recorder.having(integers=limits):
            traced = self._follow(trace, watch)
        if trace.recorder.samples(traced.path.fault) > trace.recorder.samples(free.path.fault):
            raise Uncompilable.since(
                "a small integer dtype may overflow in it. Convert such arrays with .astype(int) "
                "before the call."
            )
        return traced

    def _compare_on_values(self, call: Call, expected: Nest) -> None:
        """Refuse a derivative that Python would take of another function than floats compute."""
        run, refusals = PlainRun(call.derivatives), list[Exception | None]()
        try:
            with _setting(doubts, refusals):
                on_values = run._attempt(call, self.on_error, _CONVERSIONS[1])
        except Exception:  # which the fallback will raise
            return
        found, wanted = contents(on_values).numbers, contents(expected).numbers
        tolerance = self._epsilon**0.5
        if len(found) != len(wanted) or not np.allclose(found, wanted, tolerance, tolerance, True):
            raise next(filter(None, refusals), None) or TypeError(
                "This function gives another result on Values than on floats, so its derivative "
                "would be wrong. It may test a type or x.dtype, catch an error that only Values "
                "raise, or put them into pandas. Do that before the call."
            ) from None

    def name_the_nan(self) -> None:
        """Raise the error of a NaN that whole-array code has made, without a run on `Value`s."""
        call, trace = self.call, Trace(self.call.arguments, "raise")
        with _setting(mode.transform, None), _setting(plain_run, None), muted():
            try:
                trace.recorder.watch = watch = _watch(call.f, call.arguments.constants())
                trace.recorder.is_exact = True
                path, value, _ = self._follow(trace, watch)
            except (Untraceable, TypeError):
                return
            raise_for_nan(trace.recorder, value, build(path.shape, path.leaves))

    def _python_first(self, keeps_nodes: bool) -> Nest:
        call, since = self.call, next(mode.clock)
        watch = _watch(call.f, [call.arguments.nest, call.own()])
        run = PlainRun(call.derivatives, watch.effect)
        try:
            value = run.result(call, self.on_error)
        except MemoryError:
            raise
        except Exception as error:
            if not (effect := watch.effect()):
                self.error = error
                raise Untraceable from None
            self.error = error if run.is_the_call else None
            raise HasEffect(effect) from error
        finally:
            self.has_skipped_steps = run.has_skipped_steps
        if effect := watch.effect():
            self.result = value if run.is_the_call else _NOTHING
            raise HasEffect(effect)
        if run.is_the_call and not (run.has_skipped_steps or run.invalid_at):
            with suppress(TypeError):
                self.result = as_numbers(value, since)
        if not keeps_nodes and _uses_nodes(operands_in(value), since):
            raise UsesNodes
        numbers = contents(value).numbers
        if self.is_first and not self._is_nested and len(numbers) and np.isnan(numbers).all():
            raise Untraceable
        return value

    def _repeat(self, expected: Nest) -> None:
        """Catch a generator that is made inside with no seed. A coin may fall alike twice."""
        end, first = time.perf_counter() + 0.1, contents(expected)
        for _ in range(MOST_PATHS):
            is_same = False
            with suppress(ArithmeticError, ValueError):
                again = contents(PlainRun(self.call.derivatives).result(self.call, self.on_error))
                is_same = np.allclose(again.numbers, first.numbers, 1e-9, 0, equal_nan=True)
            if not is_same:
                raise HasEffect("draws random numbers from a generator with no seed")
            if time.perf_counter() > end:
                break

    def _follow(self, trace: Trace, watch: Watch) -> Traced:
        """Trace the call. Any error that it catches must be one that Python catches too."""
        trace.go_to(call := self.call)
        # Where a handler may be waiting, an error is Python's to deal with, and no NaN.
        on_error = "raise" if watch.reads.catches_errors else self.on_error
        try:
            traced = self._record(trace, watch, on_error)
        except (TypeError, ValueError) as error:
            if name := self._array_written(watch):
                raise HasEffect(f"writes to {name}") from None
            if not call.derivatives and (trace.caught or ADVICE["pandas"] in str(error)):
                raise Uncompilable.since(f"it cannot be traced. {error}") from None
            raise
        if trace.caught:
            with errors_in(watch.reads) as in_python, suppress(Exception):
                PlainRun(call.derivatives).result(call, self.on_error)
            for code, line, kind in trace.caught - in_python:
                raise Uncompilable.since(
                    f"it catches a {kind.__name__} that only tracing causes, at "
                    f"{code.co_filename}, line {line}."
                )
        return traced

    def _array_written(self, watch: Watch) -> str:
        """Name an outside array that the function fills with the numbers that it holds already."""
        for name, x in watch.reads.arrays:
            if type(x) is np.ndarray and x.flags.writeable and x.flags.owndata:
                x.flags.writeable = False
                try:
                    PlainRun(self.call.derivatives).result(self.call, self.on_error)
                except Exception:
                    return name
                finally:
                    x.flags.writeable = True
        return ""

    def _record(self, trace: Trace, watch: Watch, on_error: str) -> Traced:
        recorder, call = trace.recorder, self.call
        with recorder.recording(on_error):
            since = next(mode.clock)
            try:
                traced = trace.follow(call)
            except (Exception, Untraceable) as error:
                _remove_tracers(trace, call, watch)
                if recorder.refusal and not isinstance(error, TypeError):
                    raise recorder.refusal from None
                if recorder.refusal or isinstance(error, MemoryError | Untraceable):
                    raise
                if recorder.is_lenient and isinstance(error, ArithmeticError | ValueError):
                    raise Untraceable from None
                raise Uncompilable.since(_tracing_failed(error)) from None
            _remove_tracers(trace, call, watch)
            if not trace.keeps_nodes and _uses_nodes(traced.path.leaves, since, recorder.nodes):
                raise UsesNodes
        return traced

    def _compare(self, trace: Trace, traced: Traced, call: Call, expected: Nest) -> None:
        self._latest = call, expected
        if agrees(trace, traced, call, expected, self._epsilon):
            return
        trace.go_to(call)
        if trace.recorder.samples(traced.path.fault):  # the program would leave this call to Python
            raise Untraceable
        raise Uncompilable.since(
            "it gives another result when it is traced. It may test type(x), x.dtype or `x is y`, "
            "overflow a small dtype, add NumPy's bools, or use pandas, which sees no dtypes or "
            "missing numbers then."
        )

    def _compare_nearby(self, trace: Trace, traced: Traced, call: Call) -> bool:
        """Return whether this point lies on the path, and so could be compared."""
        if call.arguments.shape != self.call.arguments.shape:
            return False
        try:
            trace.go_to(call)
            if trace.recorder.has_loops:
                trace.concrete(traced.value, *traced.conditions)
            # After an error, Python would run a handler, whose effects no real call has asked for.
            if not trace.recorder.samples(traced.path.guard) or trace.recorder.samples(
                traced.fault
            ):
                return False
            watch = Watch([call.f], [call.arguments.nest])
            run = PlainRun(call.derivatives, watch.effect)
            try:
                expected = run.result(call, self.on_error)
            except Exception:
                expected = _NOTHING
            if effect := watch.effect():  # at the first point, it wrote what was there already
                raise HasEffect(effect)
            if expected is _NOTHING or not np.isfinite(contents(expected).numbers).any():
                return False
            self._compare(trace, traced, call, expected)
        except Uncompilable:
            raise
        except Untraceable:
            return False
        return True


def _watch(f: Function, arguments: Sequence[object]) -> Watch:
    watch = Watch([f], arguments)
    if watch.unknown:
        raise Unwatchable.since(
            f"it can reach {watch.unknown}, whose changes compiled code would not see. Pass the "
            "numbers that it needs as arguments."
        )
    return watch


def _match_numpy(trace: Trace, call: Call, watch: Watch) -> tuple[float, range | None]:
    """Set the recorder up for the dtypes and NaN handling in use.

    Return Python's precision, and the range of a small integer dtype if one may overflow.
    """
    recorder, reads = trace.recorder, watch.reads
    # NumPy's NaN or inf is not passed on if NumPy may be set to raise, or pandas would skip it.
    may_raise = "raise" in {*np.geterr().values(), *reads.mentioned}
    recorder.may_defer = not (may_raise or "pandas" in reads.libraries)
    shapes = *parts_of(call.arguments.shape), *trace.own_parts
    floats, limits = narrowest(*watch.arrays, *(shape.settings for shape in shapes))
    recorder.narrow = None if floats is np.float64 else floats
    recorder.has_numpy = bool(watch.arrays) or any(shape.settings is not None for shape in shapes)
    return float(np.finfo(floats).eps), limits if _integer_parts(trace, call) else None


def _integer_parts(trace: Trace, call: Call) -> int:
    shapes = *parts_of(call.arguments.shape), *trace.own_parts
    return sum(shape.dtype in ("b", "i", "u") for shape in shapes)


def _tracing_failed(error: BaseException) -> str:
    if isinstance(error, IndexError):
        return (
            f"NumPy cannot index a plain array by traced numbers ({error}). For table[indices], "
            "write ag.take(table, indices)."
        )
    return f"tracing it raised {error!r}."


def _remove_tracers(trace: Trace, call: Call, watch: Watch) -> None:
    """Raise if tracing has had an effect, after replacing each stored tracer by its number.

    Python's run shows no effect if it stores the very object that was there already.
    """

    def concrete(x: Part) -> Part:
        if type(x) is tuple and any(concrete(item) is not item for item in x):
            return tuple(map(concrete, x))
        holds_objects = not is_lazy(x) and isinstance(x, np.ndarray) and x.dtype.hasobject
        items = x.flat if holds_objects else [x]
        is_traced = any(getattr(item, "recorder", None) is trace.recorder for item in items)
        return trace.concrete(in_memory(x)) if is_traced else x

    if name := watch.changed():
        replace_everywhere(Reads([call.f], call.arguments.constants()), concrete)
        raise HasEffect(f"changes {name}")


def _uses_nodes(leaves: Sequence[Leaf], since: int, among: Container[Value] | None = None) -> bool:
    """Whether these depend on a node from before `since`."""
    older = (x for x in history(leaves, since) if x.order < since)
    return any(among is None or x in among for x in older)


# ---- Running in Python


def as_numbers(result: Nest, since: int | None = None) -> Nest:
    """Return a result as floats, unless it depends on a node from before `since`."""
    if since is not None and _uses_nodes(operands_in(result), since):
        return result
    return _map_numbers(number_of, result, _RESULT)


def as_nan(result: Nest) -> Nest:
    """Return a result with NaN for each number, as on_error="nan" gives after a domain error."""
    return _map_numbers(lambda _: math.nan, result, _RESULT)


def _map_numbers(convert: Callable[[Leaf], Leaf], nest: Nest, what: str) -> Nest:
    def part(x: Part) -> Part:
        if convert is number_of and type(x) is np.ndarray and x.dtype.kind in "biuf" and x.ndim:
            return x.astype(float)
        leaves, shape = flatten(x, what, lambda x: isinstance(x, str))
        return build(shape, map(convert, leaves))

    return map_parts(part, nest)


class _Conversion(NamedTuple):
    """Which arguments become `Value`s: those with these kinds of dtype, up to this size."""

    kinds: str
    size: float

    def as_nodes(self, x: Part) -> Part:
        if isinstance(x, bool) or not (is_number(x) or isinstance(x, np.ndarray) or is_pandas(x)):
            return x
        is_wanted = (array := np.asarray(x)).dtype.kind in self.kinds and array.size <= self.size
        return _map_numbers(value_of, x, "An argument") if is_wanted else x


_CONVERSIONS = None, _Conversion("fO", SMALL), _Conversion("fOiu", math.inf)


class PlainRun:
    """Runs a call in Python. Meanwhile `scan`, `vmap`, `vsum` and `grad` ask it for shortcuts.

    derivatives   so many outermost derivatives are skipped, to give the value of the function
    effect        says whether the run has had one, after which nothing is repeated
    """

    def __init__(
        self, derivatives: int = 0, effect: Callable[[], str] = str, takes_shortcuts: bool = True
    ) -> None:
        self._derivatives, self._effect, self.takes_shortcuts = derivatives, effect, takes_shortcuts
        self._since = next(mode.clock)
        self._to_skip, self._on_nodes, self._blames = 0, False, False
        self.has_skipped_steps = False
        self.invalid_at = ""  # the first line at which NumPy has made a NaN out of floats

    @property
    def is_the_call(self) -> bool:
        """Whether what has run is just what the caller asked for."""
        return not (self._derivatives or self._on_nodes)

    def result(self, call: Call, on_error: str) -> Nest:
        """Run the call on its own arguments or, if that fails, on `Value`s.

        The function may be written for their methods, or need their errors: a float can turn
        complex, and Python's own errors know nothing of `on_error`.
        """
        errors: list[Exception] = []
        for conversion in _CONVERSIONS[: 2 if self._derivatives else 3]:
            try:
                return self._attempt(call, on_error, conversion)
            except (ArithmeticError, AttributeError, TypeError) as error:
                if isinstance(error, UndefinedGradient | FloatingPointError) or self._effect():
                    raise
                is_clear = isinstance(error, ArithmeticError) and on_error == "raise"
                if is_clear and _is_long(call.f, call.arguments.nest):
                    raise  # Values would only word it better, and take too long
                errors.append(error)
        telling = [x for x in errors if not isinstance(x, AttributeError)] or errors
        raise errors[-1] if isinstance(errors[-1], ArithmeticError) else telling[0]

    def final_result(self, call: Call, on_error: str) -> Nest:
        """Like `result`, but a NaN of NumPy's is an error if it reaches the result or a branch.

        Floats do not show where a NaN goes, so the call is repeated on `Value`s, if it is short.
        """
        result = self.result(call, on_error)
        if not self.invalid_at or self._on_nodes or self._effect():
            return result
        reads = Reads([call.f], [call.arguments.nest])
        if reads.largest <= LONG and "pandas" not in reads.libraries:  # which skips NaN
            with suppress(AttributeError, TypeError):
                on_nodes = self._attempt(call, on_error, _Conversion("fO", math.inf))
                return on_nodes if on_error == "nan" else result
        if not np.isnan(contents(result).numbers).any():
            return result
        if on_error == "nan":
            return as_nan(result)
        Check(call, on_error).name_the_nan()
        raise ValueError(
            f"NumPy has met an invalid value at {self.invalid_at}, and the NaN reaches the result. "
            'To get NaN in place of this error, pass on_error="nan".'
        )

    def _attempt(self, call: Call, on_error: str, conversion: _Conversion | None) -> Nest:
        def note_invalid(*_: object) -> None:
            self.invalid_at = self.invalid_at or users_line()

        nests = call.arguments.nest, call.own()
        if conversion and not self._derivatives:
            nests = map_parts(conversion.as_nodes, nests)
        self._on_nodes, self._to_skip = bool(conversion), self._derivatives
        quiet = {"divide": "ignore", "over": "ignore", "under": "ignore", "invalid": "call"}
        handling: dict[str, Any] = quiet | {k: x for k, x in np.geterr().items() if x == "raise"}
        with (
            _setting(plain_run, self),
            call.located(),
            mode.Transform("jit", on_error) as scope,
            np.errstate(**handling, call=note_invalid),
            call.output.once(),
        ):
            result = call.apply(call.f, *nests)
            try:
                deferred.check(operands_in(result))
            except TypeError:  # such as a complex number
                if not self._effect():
                    raise
        return as_nan(result) if scope.domain_error else result

    def differentiate(
        self, derive: Function, f: Function, primals: tuple[Nest, ...], on_error: str
    ) -> Nest:
        """Return `derive(f, primals)`, from a trace if the eager engine would be slow."""
        if self._to_skip:
            self._to_skip -= 1
            convert = value_of if self._on_nodes else number_of
            with mode.Transform("jit", on_error) as scope:
                value = f(*_map_numbers(convert, primals, "An argument"))
            if scope.domain_error and on_error == "nan":
                raise ValueError("There is no value to compare.")
            return value
        if self._may_skip() and not self._on_nodes and _is_long(f, primals, SIZEABLE):
            with suppress(HoldsValues):
                call = Call(
                    Derived(derive, f, on_error), lambda f, xs, _: f(*xs), Arguments(primals)
                )
                if (result := self._from_trace(call, on_error)) is not _NOTHING:
                    return result
                with call.output.once():
                    return derive(f, primals)
        return derive(f, primals)

    def _from_trace(self, call: Call, on_error: str) -> Nest:
        check = Check(call, _on_error())
        may_raise = "nan" not in (on_error, check.on_error)
        try:
            path = check.traced(trace := Trace(call.arguments, check.on_error))
        except HasEffect as effect:
            raise effect.refusal() from None
        except (Untraceable, TypeError):
            if isinstance(check.error, ArithmeticError | ValueError) and may_raise:
                raise check.error from None
            return _NOTHING
        trace.go_to(call)
        samples = trace.recorder.samples
        result = trace.concrete(build(path.shape, path.leaves), path.fault, path.domain_error)
        if not (samples(path.fault) or samples(path.domain_error)):
            return result
        if may_raise and trace.recorder.sites:
            check.name_the_nan()
        if check.has_skipped_steps and may_raise:
            run = PlainRun(1)
            run._blames = True
            with muted():
                run._attempt(call, on_error, _CONVERSIONS[1])
        return _NOTHING

    def _may_skip(self) -> bool:
        return self.takes_shortcuts and not mode.is_differentiating()

    def first_rows(self, roots: Sequence[object], count: int, row: Callable[[int], T]) -> list[T]:
        """Run a loop's first row. Run the others too, unless they are better compiled."""
        if count < 2:
            return list(map(row, range(count)))
        watch, start = Watch(roots[:1], roots[1:]), time.perf_counter()
        results = [row(0)]
        is_brief = (time.perf_counter() - start) * count < BRIEF and not self._blames
        if watch.unknown or watch.effect():
            return results + list(map(row, range(1, count)))
        if is_brief or self._effect():
            with muted():  # as in compiled code, where the body prints once
                results += map(row, range(1, count))
        return results

    def scan(self, step: Step, carry: Nest, batch: Batch) -> tuple[Nest, Nest]:
        if not self._may_skip():
            return scan_in_python(step, carry, batch)

        def in_python(i: int) -> tuple[list[Leaf], Shape]:
            nonlocal carry
            with located(f"Step {i}"):
                carry, y = checked_pair(step(carry, batch.row(i)[0][0]))
            return flatten(y, "The y of scan", keep_whole=True)

        first = self.first_rows([step], batch.rows, in_python)
        pieces, done, steps = [stacked(first, "The y of scan")], len(first), None
        is_graph = self._on_nodes and _uses_nodes(operands_in((carry, pieces)), self._since)
        for _ in range(0 if is_graph else 2 * MOST_PATHS):
            if done == batch.rows or not ScanSteps.can_take(carry, batch, self._on_nodes):
                break
            if self._derivatives:
                aligned(batch.rows * len(flatten(carry)[0]))  # the gradient will need this memory
            steps = steps or ScanSteps(
                step, carry, batch, _on_error(), self._on_nodes, self._blames
            )
            check = Check(steps.call(carry, done), steps.on_error)
            try:
                with muted():
                    steps.add(check.traced(steps))
            except HasEffect as effect:  # on a branch that the first step did not take
                if not check.has_result:
                    raise check.error or effect.refusal() from None
                (carry, y), done = check.result, done + 1
                pieces.append(stacked([flatten(y, keep_whole=True)], "The y of scan"))
                break
            except (Uncompilable, TypeError):
                break
            except Untraceable:
                pass
            if steps.keeps_kinds() and (found := steps.run(carry, done)).stop > done:
                carry, done, self.has_skipped_steps = found.carry, found.stop, True
                pieces.append(found.ys)
                continue
            steps = steps if steps.keeps_kinds() else None
            with muted():
                if self._blames:
                    _blame_step(step, carry, batch, done)
                pieces.append(stacked([in_python(done)], "The y of scan"))
            done += 1
        if done < batch.rows:
            pieces.append(stacked(list(map(in_python, range(done, batch.rows))), "The y of scan"))
        return carry, joined(pieces)


def _blame_step(step: Step, carry: Nest, batch: Batch, i: int) -> None:
    """Raise the error of a step whose carry overflows, or whose own gradient is undefined."""
    leaves, shape = flatten(carry, keep_whole=True)  # for a copy, since a step may write to it

    def differentiate() -> None:
        following, y = step(build(shape, leaves), batch.row(i)[0][0])
        was_finite, is_finite = (np.isfinite(contents(x).numbers).all() for x in (carry, following))
        if was_finite and not is_finite:
            raise OverflowError(
                "The carry of scan is no longer finite, so its gradient is undefined. To get inf "
                'or NaN in place of errors, pass on_error="nan".'
            )
        for x in operands_in((following, y)):
            gradients(x, [node for node in history([x], 0) if node.op is None])

    with located(f"Step {i}"):
        naming_the_line(differentiate)


def _is_long(f: Function, arguments: Nest, most: int = LONG) -> bool:
    return Reads([f], [arguments]).largest > most


def _on_error() -> str:
    return "nan" if mode.is_lenient() else "raise"
