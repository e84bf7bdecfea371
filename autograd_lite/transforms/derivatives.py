"""`grad` and its relatives, with JAX's names and the shapes of its results."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import TypeVar

from ..core.support.boundary import is_called_from
from ..core.support.mode import Transform, checked_on_error, clock, transform
from ..core.support.numbers import is_lazy
from ..core.support.seam import plain_run
from ..data.nests import Leaf, Nest, Shape, build, build_blocks, chosen_positions, flatten_like
from ..source.rerun import naming_the_line
from .passes import jacobian_rows, pull_back, push_forward
from .recording import Function, Recording
from .symbolic import Symbolic

Argnums = int | Sequence[int]
Result = TypeVar("Result")

SLOW_CALL = 250_000  # nodes, which take about a second
_nodes_made = defaultdict[object, float](float)  # by the code of the differentiated function


def _checked(f: Function) -> Function:
    if not callable(f):
        raise TypeError(
            f"Expected a function to differentiate, not {type(f).__name__}. "
            "For a Value that you have already computed, use .backward()."
        )
    return f


class Wrapper:
    """A transformed function. It reads nothing from outside but the function `f`."""

    f: Function


def differentiate(
    derive: Callable[[Function, tuple[Nest, ...]], Result],
    f: Function,
    primals: tuple[Nest, ...],
    on_error: str,
) -> Result:
    """Return `derive(f, primals)`, which records `f(*primals)` and takes its derivatives."""

    def with_lines(f: Function, primals: tuple[Nest, ...]) -> Result:
        return naming_the_line(lambda: derive(f, primals), derivatives=Symbolic.edges.__code__)

    if run := plain_run.get():
        return run.differentiate(with_lines, f, primals, on_error)  # type: ignore[no-any-return]
    return with_lines(f, primals)


def _suggest_jit(f: Function, nodes: int) -> None:
    """Warn once for each function whose eager derivatives have made very many nodes."""
    if nodes < SLOW_CALL / 1000 or transform.get() is not None:
        return
    while isinstance(f, Wrapper):
        f = f.f
    key = getattr(f, "__code__", type(f))
    _nodes_made[key] += nodes
    if _nodes_made[key] > 0 and (nodes > SLOW_CALL or _nodes_made[key] > 10 * SLOW_CALL):
        message = (
            f"Differentiating {getattr(f, '__name__', 'this function')} has recorded "
            f"{_nodes_made[key]:,.0f} nodes, one at a time. Compile it, as in ag.jit(ag.grad(f)), "
            "to make each call hundreds of times faster."
        )
        _nodes_made[key] = -inf
        if not is_called_from("compiler"):  # which has said why it left the call to Python
            warnings.warn(message, RuntimeWarning, stacklevel=3)


@dataclass(eq=False)
class Derivative(Wrapper):
    """What `grad` and `jacobian` return. Unlike a closure, it pickles along with its function."""

    f: Function
    argnums: Argnums
    has_aux: bool
    on_error: str
    layout: str | None = None  # of a Jacobian; None for a gradient
    with_value: bool = False

    def __post_init__(self) -> None:
        _checked(self.f)
        checked_on_error(self.on_error)

    def __call__(self, /, *args: Nest, **kwargs: Nest) -> Nest:
        positions = chosen_positions(self.argnums, len(args))
        others = [arg for i, arg in enumerate(args) if i not in positions], kwargs

        def of_primals(*primals: Nest) -> Nest:
            replaced = dict(zip(positions, primals, strict=True))
            return self.f(*(replaced.get(i, arg) for i, arg in enumerate(args)), **kwargs)

        start, primals = next(clock), tuple(args[i] for i in positions)
        result = differentiate(partial(self._derive, others), of_primals, primals, self.on_error)
        _suggest_jit(self.f, next(clock) - start)
        return result

    def _derive(self, others: Nest, f: Function, primals: tuple[Nest, ...]) -> Nest:
        with Transform("grad", self.on_error) as scope:
            call = Recording(scope, f, primals, self.has_aux, not self.layout, others)
            rows: Nest
            rows, as_nodes = jacobian_rows(call.outputs, call.variables, call.since)
            outer, inner = call.output_shape, call.input_shape
            inner = inner if isinstance(self.argnums, Iterable) else inner.children[0]
            if self.layout == "denominator":
                rows = (
                    rows.T
                    if is_lazy(rows)
                    else [[row[j] for row in rows] for j in range(inner.size)]
                )
                outer, inner = inner, outer
            if is_lazy(rows):  # in compiled code, if a long array is among the leaves
                derivatives = build_blocks(outer, inner, call.or_nan(rows))
            else:
                derivatives = build(outer, [call.nest(inner, row) for row in rows])
            if self.with_value:
                value = call.result(as_nodes)
                return ((value, call.aux()) if self.has_aux else value), derivatives
            return (derivatives, call.aux()) if self.has_aux else derivatives

    def __repr__(self) -> str:
        name = "jacobian" if self.layout else "value_and_grad" if self.with_value else "grad"
        return f"<{name} of {getattr(self.f, '__name__', self.f)}>"


def grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, *, on_error: str = "raise"
) -> Function:
    """The gradient of `f`, which returns one number, by the argument(s) at `argnums`.

    An argument is a number, an array, or a nest of lists, tuples and dicts. Its gradient has the
    same shape. With `has_aux`, `f` returns (number, aux), and this returns (gradient, aux).
    With on_error="nan", an overflow gives ±inf, and a call that would raise gives NaN.

    >>> grad(grad(lambda x: x**3))(2.0)
    12.0
    """
    return Derivative(f, argnums, has_aux, on_error)


def value_and_grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, *, on_error: str = "raise"
) -> Function:
    """Like `grad`, but the result is the pair (what `f` returns, gradient), from one call."""
    return Derivative(f, argnums, has_aux, on_error, with_value=True)


def jacobian(
    f: Function,
    argnums: Argnums = 0,
    layout: str = "numerator",
    *,
    has_aux: bool = False,
    on_error: str = "raise",
) -> Function:
    """All first derivatives of `f`: J[i][j] is ∂output i/∂input j, or the transpose."""
    if layout not in ("numerator", "denominator"):
        raise ValueError(f"layout must be 'numerator' or 'denominator', not {layout!r}.")
    return Derivative(f, argnums, has_aux, on_error, layout)


def hessian(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, *, on_error: str = "raise"
) -> Function:
    """All second derivatives of `f`."""
    first = jacobian(f, argnums, has_aux=has_aux)
    return jacobian(first, argnums, has_aux=has_aux, on_error=on_error)


def jvp(
    f: Function,
    primals: Sequence[Nest],
    tangents: Sequence[Nest],
    has_aux: bool = False,
    *,
    on_error: str = "raise",
) -> tuple[Nest, ...]:
    """Forward mode: `f(*primals)`, and its derivative in the direction of the tangents.

    >>> jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0))
    (6.0, 3.0)
    """
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError("jvp takes its primals and tangents as tuples: jvp(f, (x,), (dx,)).")

    def derive(f: Function, primals: tuple[Nest, ...]) -> tuple[Nest, ...]:
        with Transform("grad", checked_on_error(on_error)) as scope:
            call = Recording(scope, f, primals, has_aux)
            seeds = _seeds(tuple(tangents), call.input_shape, "The tangents", "the primals")
            found = push_forward(call.outputs, call.variables, call.since, seeds)
            results = call.result(), call.nest(call.output_shape, found)
            return (*results, call.aux()) if has_aux else results

    start = next(clock)
    results = differentiate(derive, _checked(f), tuple(primals), on_error)
    _suggest_jit(f, next(clock) - start)
    return results


def vjp(
    f: Function, *primals: Nest, has_aux: bool = False, on_error: str = "raise"
) -> tuple[Nest, ...]:
    """Reverse mode: `f(*primals)`, and a function from the result's gradient to the primals'.

    >>> value, back = vjp(lambda x, y: x * y, 2.0, 3.0)
    >>> value, back(1.0)
    (6.0, (3.0, 2.0))
    """

    def forward() -> tuple[Recording, Transform, Nest]:
        with Transform("grad", checked_on_error(on_error)) as scope:
            call = Recording(scope, _checked(f), primals, has_aux)
            for node in call.from_outside(call.outputs):  # which may change before `back` runs
                scope.changes.setdefault(node, []).append((next(clock), node.number))
            return call, scope, (call.result(), call.aux()) if has_aux else (call.result(),)

    def backward(call: Recording, scope: Transform, seeds: list[Leaf]) -> Nest:
        with Transform("grad", on_error) as again:
            again.changes = scope.changes
            found = pull_back(call.outputs, call.variables, call.since, seeds)
            return call.nest(call.input_shape, found)

    def back(cotangent: Nest) -> Nest:
        seeds = _seeds(cotangent, call.output_shape, "The cotangent", "the function's result")
        return naming_the_line(
            lambda: backward(call, scope, seeds), lambda: backward(*forward()[:2], seeds)
        )

    call, scope, (result, *aux) = naming_the_line(forward)
    return result, back, *aux


def _seeds(nest: Nest, shape: Shape, what: str, like: str) -> list[Leaf]:
    try:
        return flatten_like(shape, nest)
    except ValueError as error:
        raise ValueError(f"{what} must have the shape of {like}: {error}") from None
