"""Tracing: run a function on stand-ins for its numbers, and record a program.

A stand-in is a `Value` with edges but no number, so `grad` works on it as on any other graph and
the backward pass lands in the same program.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from threading import get_ident
from typing import Any, NoReturn

from ..core import mode, rules
from ..core.conditions import RELATIONS, truth
from ..core.errors import NO_TILDE
from ..core.node import clock
from ..core.operation import BUILT_IN, Operation
from ..core.seam import tracers
from ..core.value import Value
from .program import MOST_OPERATIONS, Program, Ref
from .translation import kind_of, raises, translate


def _refusal(what: str, way_out: str) -> Any:
    def method(*_: Any) -> NoReturn:
        raise TypeError(f"Compiled code cannot {what}: the number is not known yet. {way_out}")

    return method


def _logic(kind: str) -> Any:
    def method(self: Traced, other: Any) -> Any:
        if type(other) is bool:
            return self if other == (kind == "and") else other
        recorder = self.recorder
        return recorder.stand_in(recorder.program.add(kind, self.ref, recorder.ref(other)))

    return method


def _relation(name: str) -> Any:
    return lambda a, b: a.recorder.compare(name, a, b)


class Traced(Value):
    """A stand-in for the result of one instruction."""

    __slots__ = ("mask", "plain", "recorder", "ref")
    recorder: Recorder
    ref: Ref
    mask: Traced | None  # inside a lazy branch: the condition on which that runs
    plain: bool  # whether the eager engine would have a float here

    def detach(self) -> Traced:
        return self.recorder.data(self)

    data = number = property(
        _refusal("read .data", "Compute with the value itself; .detach() cuts its gradient.")
    )
    __bool__ = _refusal(
        "branch on a traced number (if, while, and, or, max)",
        "Use ag.where(condition, a, b), ag.maximum or ag.minimum, on single numbers. Join "
        "conditions with & and |.",
    )
    __index__ = __int__ = _refusal(
        "count or index with a traced number",
        "Close over a fixed count instead of passing it. "
        "For table[i], write ag.dot([i == k for k in range(len(table))], table).",
    )
    __float__ = _refusal("turn a traced number into a float", "Use ag.exp in place of math.exp.")
    __and__ = __rand__ = _logic("and")
    __or__ = __ror__ = _logic("or")

    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_relation, RELATIONS)
    __hash__ = object.__hash__

    def __invert__(self) -> NoReturn:
        raise TypeError(NO_TILDE)

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return "<traced number>"


class Recorder:
    """The `mode.Tracer`. With `exact`, gates block as they do eagerly, so no row needs a rerun.

    Otherwise an off gate just multiplies by 0, which is faster. Where that meets ∞, the NaN sends
    the row to the eager engine.
    """

    def __init__(self, exact: bool = False) -> None:
        self.program, self.exact = Program(), exact
        self.shared: dict[Value, Ref] = {}  # the nodes from outside, which each call reads anew
        self.fault = self.program.constant(0.0)  # whether the eager engine would raise
        self._mask: Traced | None = None
        self._may_raise = True
        self.operations = 0

    @contextmanager
    def recording(self) -> Iterator[None]:
        tracers[get_ident()] = self
        try:
            with mode.transforming("jit"):
                yield
        finally:
            del tracers[get_ident()]

    def stand_in(self, ref: Ref) -> Traced:
        node = object.__new__(Traced)
        node.grad, node.label, node.op, node.born = 0.0, None, None, next(clock)
        node.recorder, node.ref, node.mask, node.plain = self, ref, self._mask, True
        return node

    def argument(self, kind: str) -> Traced:
        """A stand-in for a new "row" or "shared" input."""
        return self.stand_in(self.program.append(kind))

    def ref(self, x: Any) -> Ref:
        """The instruction for a stand-in, a node from outside or a plain number."""
        x = truth(x)
        if type(x) is Traced:
            if x.recorder is not self:
                raise TypeError(
                    "A traced number has outlived its call. Return it; do not store it."
                )
            return x.ref
        if not isinstance(x, Value):
            return self.program.constant(float(x))
        if x not in self.shared:
            if type(x.number) is not float:  # Value(argument), made while tracing
                return self.ref(x.number)
            self.shared[x] = self.program.append("shared")
        return self.shared[x]

    def apply(self, op: Operation, inputs: Sequence[Any]) -> Traced:
        self.operations += len(inputs) // 2 or 1
        if self.operations > MOST_OPERATIONS:
            raise ValueError(
                f"Too big to compile: the limit is {MOST_OPERATIONS:,} operations, derivatives "
                "included. Compile one step of the loop, or use ag.vmap for the rows."
            )
        inputs = op.convert(list(map(truth, inputs)))
        if op.machine in RELATIONS:
            return self.compare(op.machine, *inputs)
        if kind := kind_of(op):
            refs = list(map(self.ref, inputs))
            ref = translate(self.program, kind, refs)
            if self._may_raise and (fault := raises(self.program, kind, refs, ref)) is not None:
                self._fault_if(fault)
        else:
            since, result = next(clock), op.value(*inputs)
            ref = self.ref(result)
            if BUILT_IN.get(op.name) is not op and isinstance(result, Value):
                used = {x for x in result.ancestry(since) if x.born < since and not _is_plain(x)}
                if used - set(inputs):
                    raise TypeError("The primitive uses a Value that is not among its inputs.")
        node = self.stand_in(ref)
        node.op = op
        node.connect(inputs, ())
        node.plain = op is not rules.identity and all(map(_is_plain, inputs))
        return node

    def compare(self, relation: str, a: Any, b: Any) -> Traced:
        if relation in ("gt", "ge"):
            relation, a, b = relation.replace("g", "l"), b, a
        return self.stand_in(self.program.add(relation, self.ref(a), self.ref(b)))

    def run_branches(self, condition: Any, a: Any, b: Any) -> Any:
        chosen = self.stand_in(self.ref(condition))
        a, b = (
            self._branch(a, chosen),
            self._branch(b, self.stand_in(self.program.add("not", chosen.ref))),
        )
        return a, b

    def _branch(self, side: Any, chosen: Traced) -> Any:
        if not callable(side):
            return side
        outer, self._mask = self._mask, chosen if self._mask is None else self._mask & chosen
        try:
            return side()
        except (ArithmeticError, ValueError):  # on constants, so whenever it is chosen
            self.require(False)
            return math.nan
        finally:
            self._mask = outer

    def all_slopes(self, outputs: Any, variables: Any, since: int) -> Any:
        rows = [symbolic_gradients(x, variables, since) for x in outputs]
        for slope in (x for row in rows for x in row):
            self.require(slope == slope)
        return rows, True

    def data(self, x: Any) -> Traced:
        return self.stand_in(self.ref(x))

    def require(self, condition: Any) -> None:
        self._fault_if(self.program.add("not", self.ref(condition)))

    def _fault_if(self, condition: Ref) -> None:
        if self._mask is not None:
            condition = self.program.add("and", self._mask.ref, condition)
        self.fault = self.program.add("or", self.fault, condition)

    @contextmanager
    def reversing(self, node: Any) -> Iterator[None]:
        outer = self._mask, self._may_raise
        self._mask, self._may_raise = getattr(node, "mask", None), False
        try:
            yield
        finally:
            self._mask, self._may_raise = outer

    def open_edges(self, node: Any, slopes: Sequence[Any], reached: Any) -> Sequence[Any]:
        if self.exact:
            return [reached & flow for flow in open_edges(node.op, node.inputs, slopes, _is_plain)]
        flows = open_edges(node.op, node.inputs, [1.0 if _varies(s) else s for s in slopes])
        mask = getattr(node, "mask", None)
        if mask is None:
            return flows
        # Whatever an unchosen branch computes must not get out of it.
        pairs = zip(node.inputs, flows, strict=True)
        return [flow if getattr(x, "mask", None) is mask else mask & flow for x, flow in pairs]


def _varies(x: Any) -> bool:
    return isinstance(x, Value)


def _is_plain(x: Any) -> bool:
    return x.plain if type(x) is Traced else not isinstance(x, Value)


def open_edges(
    op: Any, inputs: Any, slopes: Any, is_plain: Any = lambda x: type(x) is float
) -> Any:
    if op.gate:
        return [slope != 0 for slope in slopes]
    if op.factors:
        return [factor != 0 if is_plain(factor) else True for factor in op.factors(*inputs)]
    return (True,) * len(inputs)


Terms = list[tuple[Any, Any]]


def symbolic_gradients(
    root: Any, wanted: Sequence[Value], since: int, seed: Any = 1.0
) -> list[Any]:
    """seed × ∂root/∂node for each wanted node, as a node or, where it is constant, a number."""
    relevant = set(wanted)
    between = []
    for node in root.ancestry(since) if isinstance(root, Value) else ():
        if node not in relevant and not relevant.isdisjoint(node.inputs):
            relevant.add(node)
            between.append(node)

    tracer = mode.tracer()
    terms: dict[Value, Terms] = {root: [(seed, 1.0)]}
    # Whether an open path leads here: True or, in traced code, a condition.
    reached: dict[Value, Any] = {root: True}
    for node in reversed(between):
        if node not in terms:
            continue
        inputs = node.inputs
        with tracer.reversing(node) if tracer else nullcontext():
            upstream = add_up(terms.pop(node))
            assert node.op is not None
            slopes = node.op.partials(*inputs, node)
            if tracer:
                flows = tracer.open_edges(node, slopes, reached[node])
            else:
                flows = open_edges(node.op, inputs, slopes)
            for source, slope, flow in zip(inputs, slopes, flows, strict=True):
                if flow is False or source not in relevant:
                    continue
                term = upstream, slope
                if flow is not True:
                    term = rules.where(flow, add_up([term]), 0.0), 1.0
                terms.setdefault(source, []).append(term)
                reached[source] = flow | reached.get(source, False)
    return [add_up(terms.get(node, [])) for node in wanted]


def add_up(terms: Terms) -> Any:
    """Σ upstream × local. Only a plain 1 is left out: a node that holds 1 may yet vary."""
    if len(terms) != 1:
        upstreams, slopes = [term[0] for term in terms], [term[1] for term in terms]
        return rules.dot(*upstreams, *slopes, 0.0)
    ((upstream, slope),) = terms
    if type(slope) is float and slope == 1:
        return upstream
    return slope if type(upstream) is float and upstream == 1 else upstream * slope
