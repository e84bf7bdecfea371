"""One call of the user's function, on fresh variables.

The passes look only at nodes created during the call. So an inner derivative can never mistake an
outer one's variable for its own.
"""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import takewhile
from math import nan

from ..core import rules
from ..core.node import creation_order
from ..core.support import deferred
from ..core.support.boundary import doubts, is_refusal, note_doubt, refusal
from ..core.support.errors import describe
from ..core.support.mode import Transform
from ..core.support.numbers import is_lazy, nodes_of
from ..core.support.seam import at_work
from ..core.value import Value, number_of, value_of
from ..data.nests import NUMBER, Leaf, Nest, Shape, build, flatten, items_of
from .symbolic import history

Function = Callable[..., Nest]


class Recording:
    """The graph that `f(*primals)` builds. Make it, and run passes over it, in `with scope:`."""

    def __init__(
        self,
        scope: Transform,
        f: Function,
        primals: tuple[Nest, ...],
        has_aux: bool,
        scalar: bool = False,
        others: Nest = (),  # the arguments that `f` gets as they are
    ) -> None:
        self._scope, self._f, self._has_aux, self.since = scope, f, has_aux, scope.since
        given, self.input_shape = flatten(primals, keep_lazy=True)
        self.variables = list(map(_variable, given))
        scope.variables = set(nodes_of(self.variables))
        try:
            result, noted = self._call(self.variables)
        except ArithmeticError:  # from Python's own floats
            if not (scope.lenient and scalar and not has_aux):
                raise
            result, noted, scope.domain_error = nan, [], True
        if has_aux:
            result, self._aux = _pair(result)
        self.outputs, self.output_shape = flatten(result, "The function's result", keep_lazy=True)
        if scalar and self.output_shape != NUMBER:
            shape = getattr(result, "shape", None)
            found = f"an array of shape {shape}" if shape else type(result).__name__
            raise TypeError(
                f"grad needs a function that returns one number, not {found}. "
                "For several outputs, use ag.jacobian. For extra results, pass has_aux=True."
            )
        deferred.check(self.outputs)
        if any(x.op for x in scope.variables):
            self._refuse_cut_gradients(others)
        if not at_work() and not scope.domain_error and (noted or self._is_doubtful()):
            self._compare_with_floats(next(filter(None, noted), None), bool(noted))
            note_doubt()  # an outer transform's variables may be involved too

    def nest(self, shape: Shape, numbers: Sequence[Nest]) -> Nest:
        """Build a result. If on_error="nan" has kept something from raising, all of it is NaN."""
        return build(
            shape, numbers if self._scope.domain_error is False else map(self.or_nan, numbers)
        )

    def or_nan(self, x: Leaf) -> Leaf:
        scope = self._scope
        if scope.domain_error is False or (scope.outer and scope.outer.lenient):
            return x
        return (rules.where if is_lazy(x) else rules.select)(scope.domain_error, nan, x)

    def result(self, as_nodes: bool | None = None) -> Nest:
        """Return the function's result: numbers, unless they depend on a node from outside."""
        if as_nodes is None:
            as_nodes = bool(self.from_outside(self.outputs))
        return self.nest(self.output_shape, [_returned(x, as_nodes) for x in self.outputs])

    def aux(self) -> Nest:
        nodes, shape = _nodes_in(self._aux)
        return build(shape, nodes if self.from_outside(nodes) else map(_returned, nodes))

    def from_outside(self, results: Sequence[Leaf]) -> list[Value]:
        """Return the nodes from before the call that these results use."""
        return list(
            takewhile(lambda node: node.order < self.since, history(nodes_of(results), self.since))
        )

    def _call(self, leaves: Sequence[Leaf]) -> tuple[Nest, list[Exception | None]]:
        """Call the function on these leaves. Return its result, and the doubts that arose."""
        leaves = [x.copy() if is_lazy(x) else x for x in leaves]  # the function may write to them
        token = doubts.set(noted := list[Exception | None]())
        try:
            return self._f(*build(self.input_shape, leaves)), noted
        finally:
            doubts.reset(token)

    def _refuse_cut_gradients(self, others: Nest) -> None:
        """Refuse a function that is given a node, but reaches it another way than as argument."""
        # A nested grad may use the outer one's nodes both ways: that is how calculus writes it.
        scopes, given = self._scope.nesting(), set(self._scope.variables)
        for scope in scopes:  # an argument may be handed on, as `hessian` does
            given = {x.inputs[0] if x.op and x in scope.variables else x for x in given}
        if not (given := {x for x in given if x.order < scopes[-1].since}):
            return
        outputs = nodes_of(self.outputs)
        nodes, variables = history(outputs, self.since), self._scope.variables
        inside = [node for node in nodes if node.order >= self.since and node not in variables]
        used = [*outputs, *(x for node in inside for x in node.inputs)]
        if not any(node in variables for node in nodes):
            used = history(nodes, min(x.order for x in given))
        given.intersection_update(x for x in used if isinstance(x, Value))
        if given and (cut := given.difference(nodes_of(_nodes_in(others)[0]))):  # not f(x, x)
            raise TypeError(
                f"The function uses {describe(min(cut, key=creation_order))} itself, not the "
                "argument that stands for it, so that use would get no gradient. Compute from the "
                "argument. For a model, write model.with_parameters(p)(x), or call .backward()."
            )

    # ---- Checking a doubtful result against plain floats

    def _is_doubtful(self) -> bool:
        """Whether the result is a constant, as from an `except`, or pandas may have kept a gap."""
        is_constant = bool(self.variables) and Value not in map(type, self.outputs)
        has_gap = any(type(x) is Value and math.isnan(x.number) for x in self.outputs)
        return is_constant or (has_gap and "pandas" in sys.modules) or _has_frame(self.input_shape)

    def _compare_with_floats(self, swallowed: Exception | None, looks_nearby: bool) -> None:
        """Refuse the result unless the function gives the same on floats."""
        point = [x.number for x in self.variables]
        found, expected = list(map(number_of, self.outputs)), self._numbers_at(point)
        if _agree(found, expected) and looks_nearby:  # 0 and 1 agree by accident
            point = [x + 1e-3 * (abs(x) or 1) for x in point]
            if on_values := self._numbers_at(list(map(Value, point)), allow_refusals=True):
                found, expected = on_values, self._numbers_at(point)
        if swallowed:
            if not _agree(found, expected):
                swallowed.add_note("The function caught this error, which changed its result.")
                raise swallowed
        elif expected and not _agree(found, expected) and _agree(expected, self._numbers_at(point)):
            raise refusal(
                f"This function gives {_shown(expected)} on floats, but {_shown(found)} on Values. "
                "It may test their type, catch an error that only Values raise, or put them into "
                "pandas, which finds no gaps among them and does not count them as numeric. Test "
                "with isinstance(x, (float, ag.Value)); drop missing data first, and compute on "
                "arrays: ag.array(s.to_numpy())."
            )

    def _numbers_at(
        self, leaves: Sequence[Leaf], allow_refusals: bool = False
    ) -> list[float] | None:
        """Return the numbers of the function's result, or None if it does not run on these."""
        numpy = sys.modules.get("numpy")
        try:
            with Transform("grad"), numpy.errstate(all="ignore") if numpy else nullcontext():
                result, noted = self._call(leaves)
            outputs = flatten(_pair(result)[0] if self._has_aux else result)[0]
        except Exception as error:
            if is_refusal(error) and not allow_refusals:  # an inner transform has made this check
                raise
            return None
        return list(map(number_of, outputs)) if allow_refusals or not any(noted) else None


def _variable(x: Leaf) -> Leaf:
    if is_lazy(x):
        return x.variable()
    return rules.identity(x) if isinstance(x, Value) else Value(x)


def _returned(x: Leaf, as_nodes: bool = False) -> Leaf:
    if is_lazy(x):
        return x.copy() if as_nodes else x.detached()
    return value_of(x) if as_nodes else number_of(x)


def _agree(found: Sequence[float], expected: Sequence[float] | None) -> bool:
    if expected is None or len(found) != len(expected):
        return False
    return all(
        math.isclose(a, b, rel_tol=1e-5, abs_tol=1e-9) or (a != a and b != b)
        for a, b in zip(found, expected, strict=True)
    )


def _shown(numbers: Sequence[float]) -> str:
    return ", ".join([*(f"{x:.8g}" for x in numbers[:4]), *["..."] * (len(numbers) > 4)])


def _has_frame(shape: Shape) -> bool:
    return shape.is_frame or any(_has_frame(x) for x in shape.children if x is not NUMBER)


def _nodes_in(nest: Nest) -> tuple[list[Leaf], Shape]:
    def is_other(x: object) -> bool:
        holds_nodes = isinstance(x, Value) or getattr(x, "dtype", None) == "O"
        return not holds_nodes and items_of(x) is None

    return flatten(nest, fixed=is_other, keep_lazy=True)


def _pair(result: Nest) -> tuple[Nest, Nest]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError("With has_aux=True, the function must return a pair: (result, aux).")
    return result[0], result[1]
