"""One call of the user's function, on fresh variables.

The passes look only at nodes born during the call. So an inner derivative can never mistake an
outer one's variable for its own.
"""

from collections.abc import Callable, Sequence
from itertools import takewhile
from math import nan
from typing import Any

from ..core import rules
from ..core.node import creation_order
from ..core.support.errors import describe
from ..core.support.mode import Transform
from ..core.value import Value, number_of, value_of
from ..data.nests import NUMBER, Shape, build, flatten
from .symbolic import history


class Recording:
    """What `f(*primals)` did. Make it, and sweep it, inside `with scope:`."""

    def __init__(
        self,
        scope: Transform,
        f: Callable[..., Any],
        primals: tuple[Any, ...],
        has_aux: bool,
        scalar: bool = False,
        others: Any = (),  # the arguments that `f` gets as they are
    ) -> None:
        self._scope, self.since = scope, scope.since
        given, self.input_shape = flatten(primals)
        self.variables = [rules.identity(x) if isinstance(x, Value) else Value(x) for x in given]
        scope.variables = set(self.variables)
        try:
            result = f(*build(self.input_shape, self.variables))
        except ArithmeticError:  # from Python's own floats
            if not (scope.lenient and scalar and not has_aux):
                raise
            result, scope.spoiled = nan, True
        if has_aux:
            result, self._aux = _pair(result)
        self.outputs, self.output_shape = flatten(result, "The function's result")
        if scalar and self.output_shape != NUMBER:
            shape = getattr(result, "shape", None)
            found = f"an array of shape {shape}" if shape else type(result).__name__
            raise TypeError(
                f"grad needs a function that returns one number, not {found}. "
                "For several outputs, use ag.jacobian. For extra results, pass has_aux=True."
            )
        if any(x.op for x in self.variables):
            self._refuse_cut_gradients(others)

    def _refuse_cut_gradients(self, others: Any) -> None:
        # A nested grad may use the outer one's nodes both ways: that is how calculus writes it.
        scopes, given = self._scope.nesting(), set(self.variables)
        for scope in scopes:  # an argument may be handed on, as `hessian` does
            given = {x.inputs[0] if x.op and x in scope.variables else x for x in given}
        if not (given := {x for x in given if x.order < scopes[-1].since}):
            return
        nodes, variables = history(self.outputs, self.since), self._scope.variables
        inside = [node for node in nodes if node.order >= self.since and node not in variables]
        used = [*self.outputs, *(x for node in inside for x in node.inputs)]
        if not any(node in variables for node in nodes):
            used = history(nodes, min(x.order for x in given))
        given.intersection_update(x for x in used if isinstance(x, Value))
        if given and (cut := given.difference(_nodes_in(others)[0])):  # grad(f)(x, x) is fine
            raise TypeError(
                f"The function uses {describe(min(cut, key=creation_order))} itself, not the "
                "argument that stands for it, so that use would get no gradient. Compute from the "
                "argument. For a model, write model.with_parameters(p)(x), or call .backward()."
            )

    def nest(self, shape: Shape, numbers: Sequence[Any]) -> Any:
        """A result. If on_error="nan" has kept something from raising, all of it is NaN."""
        scope = self._scope
        if scope.spoiled is not False and not (scope.outer and scope.outer.lenient):
            numbers = [rules.select(scope.spoiled, nan, x) for x in numbers]
        return build(shape, numbers)

    def result(self, as_nodes: bool | None = None) -> Any:
        """What the function returned: numbers, unless they depend on a node from outside."""
        if as_nodes is None:
            as_nodes = bool(self.from_outside(self.outputs))
        convert = value_of if as_nodes else number_of
        return self.nest(self.output_shape, list(map(convert, self.outputs)))

    def aux(self) -> Any:
        nodes, shape = _nodes_in(self._aux)
        return build(shape, nodes if self.from_outside(nodes) else map(number_of, nodes))

    def from_outside(self, results: Sequence[Any]) -> list[Value]:
        """The nodes from before the call that these results use."""
        return list(takewhile(lambda node: node.order < self.since, history(results, self.since)))


def _nodes_in(nest: Any) -> tuple[list[Any], Shape]:
    def is_other(x: Any) -> bool:
        return not isinstance(x, Value | list | tuple | dict) and getattr(x, "dtype", None) != "O"

    return flatten(nest, fixed=is_other)


def _pair(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError("With has_aux=True, the function must return a pair: (result, aux).")
    return result[0], result[1]
