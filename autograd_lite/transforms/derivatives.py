"""`grad`, `value_and_grad`, `jacobian` and `hessian`, with JAX's names and defaults.

Each call gives its function fresh variables and looks only at nodes born during the call. So an
inner derivative can never mistake an outer one's variable for its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..core import mode, rules
from ..core.backward import UndefinedGradient
from ..core.node import clock
from ..core.value import Value, apply, number_of
from .nests import NUMBER, Shape, build, flatten
from .passes import numeric_jacobian, symbolic_gradients

Function = Callable[..., Any]
Argnums = int | Sequence[int]


class Derivatives(NamedTuple):
    outputs: list[Any]
    rows: list[list[Any]]  # rows[i][j] is ∂output i/∂input j
    output_shape: Shape
    input_shape: Shape


def differentiate(
    f: Function, argnums: Argnums, args: Sequence[Any], kwargs: dict[str, Any], scalar: bool = False
) -> Derivatives:
    """Call `f` once, then make one backward pass for each of its outputs."""
    single = isinstance(argnums, int)
    positions = _positions([argnums] if isinstance(argnums, int) else argnums, len(args))
    inputs, input_shape = flatten(tuple(args[i] for i in positions))
    tracing = mode.tracer() is not None
    since = next(clock)
    variables = [
        apply(rules.identity, (x,)) if tracing or isinstance(x, Value) else Value(x) for x in inputs
    ]
    replaced = dict(zip(positions, build(input_shape, variables), strict=True))
    with mode.transforming("grad"):
        result = f(*(replaced.get(i, arg) for i, arg in enumerate(args)), **kwargs)
        outputs, output_shape = flatten(result, "The function's result")
        if scalar and output_shape != NUMBER:
            raise TypeError(
                f"grad needs a function that returns one number, not {type(result).__name__}. "
                "For several outputs, use ag.jacobian."
            )
        if tracing:
            rows = [symbolic_gradients(output, variables, since) for output in outputs]
            for row in rows:
                for slope in row:
                    mode.require(slope == slope, lambda: UndefinedGradient("A gradient is NaN."))
        else:
            outputs, rows = _eager_rows(outputs, variables, since)
    return Derivatives(
        outputs, rows, output_shape, input_shape.children[0] if single else input_shape
    )


def _eager_rows(
    outputs: list[Any], variables: list[Value], since: int
) -> tuple[list[Any], list[list[Any]]]:
    """Plain numbers, unless something depends on a `Value` from outside the call."""
    numbers, outside = numeric_jacobian(outputs, variables, since)
    if not outside:
        return list(map(number_of, outputs)), numbers
    rows = [symbolic_gradients(output, variables, since) for output in outputs]
    return _as_values(outputs), [_as_values(row) for row in rows]


def _as_values(row: list[Any]) -> list[Value]:
    return [x if isinstance(x, Value) else Value(x) for x in row]


def _positions(argnums: Sequence[int], count: int) -> list[int]:
    if not all(isinstance(i, int) and -count <= i < count for i in argnums):
        raise TypeError(
            f"argnums={', '.join(map(repr, argnums))} needs more than the {count} positional "
            "argument(s) given. It counts from 0, and does not count keywords."
        )
    positions = [i % count for i in argnums]
    if len(set(positions)) < len(positions):
        raise ValueError(f"argnums={tuple(argnums)} names an argument twice.")
    return positions


# These are classes, not closures, so that they pickle along with their function.


@dataclass(eq=False)
class _ValueAndGrad:
    f: Function
    argnums: Argnums

    def __post_init__(self) -> None:
        if not callable(self.f):
            raise TypeError(
                f"Expected a function to differentiate, not {type(self.f).__name__}. "
                "For a Value that you have already computed, use .backward()."
            )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        found = differentiate(self.f, self.argnums, args, kwargs, scalar=True)
        return found.outputs[0], build(found.input_shape, found.rows[0])


class _Grad(_ValueAndGrad):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(*args, **kwargs)[1]


@dataclass(eq=False)
class _Jacobian(_ValueAndGrad):
    layout: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        _, rows, outer, inner = differentiate(self.f, self.argnums, args, kwargs)
        if self.layout == "denominator":
            rows, outer, inner = [[row[j] for row in rows] for j in range(inner.size)], inner, outer
        return build(outer, [build(inner, row) for row in rows])


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """The gradient of `f`, which returns one number, by the argument(s) at `argnums`.

    An argument is a number, an array, or a nest of lists, tuples and dicts. Its gradient has the
    same shape.

    >>> grad(grad(lambda x: x**3))(2.0)
    12.0
    """
    return _Grad(f, argnums)


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """Like `grad`, but the result is the pair (value, gradient), from one call of `f`."""
    return _ValueAndGrad(f, argnums)


def jacobian(f: Function, argnums: Argnums = 0, layout: str = "numerator") -> Function:
    """All first derivatives of `f`: J[i][j] is ∂output i/∂input j, or the transpose."""
    if layout not in ("numerator", "denominator"):
        raise ValueError(f"layout must be 'numerator' or 'denominator', not {layout!r}.")
    return _Jacobian(f, argnums, layout)


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """All second derivatives of `f`."""
    return jacobian(jacobian(f, argnums), argnums)
