"""Reading a grid of scalar nodes as a formula in vectors and matrices.

The graph holds only scalars. `Reader.read` offers a grid of them to each entry of a table of forms.
An entry that recognises its pattern reads its own operands in the same way, down to the tensors,
and returns a `Form`: the forward formula, and the rule that takes a gradient back to the operands.
So this is reverse mode once more, on whole matrices and in symbols.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from ...core.operations.operation import Operation
from ...core.value import Value
from ..formulas import matrices
from ..formulas.matrices import Matrix, Shape, positions
from ..formulas.names import Name
from ..formulas.terms import (
    ONE,
    Alias,
    Call,
    Infix,
    Symbol,
    Term,
    evaluate,
    is_scalar,
    product_of,
    symbols_in,
    times,
    transposed,
)
from ..graph.box_formulas import DEEPEST
from ..graph.graph import Graph
from ..graph.neurons import Scalar, flattened, identity
from .tensor import Tensor, index_text

MOST_PARTS = 12  # in one sum or concatenation
# What an operand costs in legibility. Of several true readings, the cheapest is printed.
TRANSPOSED, REARRANGED, UNRELATED = 1, 10, 100


class Grid(NamedTuple):
    """Nodes and plain numbers, laid out as a matrix."""

    shape: Shape
    entries: Sequence[Scalar]  # row by row

    def at(self, i: int, j: int) -> Scalar:
        return self.entries[i * self.shape[1] + j]

    def part(self, rows: Sequence[int], columns: Sequence[int]) -> Grid:
        return Grid((len(rows), len(columns)), [self.at(i, j) for i in rows for j in columns])

    def transposed(self) -> Grid:
        width = self.shape[1]
        return Grid(
            (width, self.shape[0]), [x for j in range(width) for x in self.entries[j::width]]
        )


class Gradient(NamedTuple):
    """A gradient in symbols, as `upstream` times `local`. Both broadcast to its shape."""

    upstream: Term
    local: Term = ONE

    @property
    def term(self) -> Term:
        is_constant = not any(symbols_in(self.local))
        return times(self.local, self.upstream) if is_constant else product_of(*self)

    def through(self, shape: Shape, linear: Callable[[Term], Term]) -> Gradient:
        """Apply a linear map to a gradient of this shape. A scalar factor stays outside."""
        if shape != (1, 1) and is_scalar(self.upstream):
            return Gradient(self.upstream, linear(spread(self.local, shape)))
        if is_scalar(self.local):
            return Gradient(linear(spread(self.upstream, shape)), self.local)
        return Gradient(linear(spread(self.term, shape)))


# A gradient that has reached a tensor. None stands for one that has no closed form.
Arrival = tuple[Tensor, Gradient | None]


class Form(NamedTuple):
    """A formula for a grid, and the way back through it. `term` broadcasts to the grid's shape."""

    term: Term
    back: Callable[[Gradient], Iterable[Arrival]]
    cost: int = 0


def compose(
    term: Term, *operands: tuple[Form, Callable[[Gradient], Gradient]], cost: int = 0
) -> Form:
    """Return the form of an operation, given each operand with the rule for its gradient."""

    def back(gradient: Gradient) -> Iterator[Arrival]:
        for operand, rule in operands:
            yield from operand.back(rule(gradient))

    return Form(term, back, cost + sum(operand.cost for operand, _ in operands))


def linear_rule(shape: Shape, rule: Callable[[Term], Term]) -> Callable[[Gradient], Gradient]:
    return lambda gradient: gradient.through(shape, rule)


def cheapest(forms: Iterable[Form | None], enough: int = REARRANGED) -> Form | None:
    """Return the first form that costs less than `enough`, or else the cheapest."""
    best = None
    for form in forms:
        if form and (best is None or form.cost < best.cost):
            best = form
        if best and best.cost < enough:
            break
    return best


# ---- Terms that move entries about


def spread(term: Term, shape: Shape) -> Term:
    is_whole = evaluate(term).shape == shape
    return term if is_whole else Call("spread", (term,), lambda x: x.spread(shape))


def summed(term: Term, shape: Shape) -> Term:
    """Return the sum over each axis on which `shape` has length 1."""
    if evaluate(term).shape == shape:
        return term
    name = "Σ" if shape == (1, 1) else "rowsum" if shape[1] == 1 else "colsum"
    return Call(name, (term,), lambda x: x.pooled(shape, matrices.add_up))


def reshaped(term: Term, shape: Shape) -> Term:
    if evaluate(term).shape == shape:
        return term
    if shape[0] == 1:
        return transposed(reshaped(term, (shape[1], 1)))
    return Call("vec" if shape[1] == 1 else "reshape", (term,), lambda x: x.reshaped(shape))


def _flipped(term: Term) -> Term:
    return Call("flip", (term,), Matrix.flipped)


def sliced(term: Term, rows: Sequence[int], columns: Sequence[int]) -> Term:
    """Return some rows and columns. Those of Wᵀδ are written with a part of W."""
    shape = evaluate(term).shape
    if (list(rows), list(columns)) == tuple(list(range(n)) for n in shape):
        return term
    match term:
        case Call("ᵀ", (inner,)):
            return transposed(sliced(inner, columns, rows))
        case Infix("@", (first, *middle, last)):
            first = sliced(first, rows, range(evaluate(first).columns))
            return Infix("@", (first, *middle, sliced(last, range(evaluate(last).rows), columns)))
    index = Symbol(Name(index_text(shape, rows, columns)))
    return Call("[:]", (term, index), lambda x, _: x.part(rows, columns))


def scattered(term: Term, shape: Shape, rows: Sequence[int], columns: Sequence[int]) -> Term:
    """Undo `sliced`: put the entries in these rows and columns of a matrix of zeros."""
    if evaluate(term).shape == shape and [*rows, *columns] == [*range(shape[0]), *range(shape[1])]:
        return term
    index = Symbol(Name(index_text(shape, rows, columns)))
    return Call("scatter", (term, index), lambda x, _: x.scattered(shape, rows, columns))


def listing(terms: Sequence[Term], shape: Shape) -> Term:
    """Return [a, b]ᵀ or [[a, b]; [c, d]], for terms that are numbers."""
    if shape[1] == 1:
        return transposed(listing(terms, (1, shape[0])))
    starts = range(0, len(terms), shape[1])
    rows = [Call("[,]", tuple(terms[k : k + shape[1]]), matrices.side_by_side) for k in starts]
    return Call("[;]", tuple(rows), matrices.stacked) if rows[1:] else rows[0]


def shapes_with(size: int) -> list[Shape]:
    """Return each shape that has so many entries, the column first."""
    small = [n for n in range(1, math.isqrt(size) + 1) if size % n == 0]
    return [(size // n, n) for n in sorted({*small, *(size // n for n in small)})]


class Reader:
    """Reads grids of a graph's nodes as formulas in its tensors."""

    def __init__(
        self,
        graph: Graph,
        of: Mapping[Value, Tensor],
        position: Mapping[Value, int],
        forms: Sequence[Callable[[Reader, Grid], Form | None]],
    ) -> None:
        self.graph, self.of, self.position, self._forms = graph, of, position, forms
        self._defined: Tensor | None = None
        self._depth = 0

    def definition(self, tensor: Tensor) -> Form | None:
        """Return how a tensor is computed from those before it."""
        self._defined = tensor
        try:
            return self.read(Grid(tensor.shape, tensor.nodes))
        finally:
            self._defined = None

    def is_open(self, x: Scalar) -> bool:
        """Whether this is a step of the formula that is being read, and not an operand of it."""
        if not isinstance(x, Value):
            return False
        return x in self.graph.folded or (self.of[x] is self._defined and x.op is not None)

    def steps(self, entries: Iterable[Scalar], *ops: Operation) -> list[Value]:
        """Return the entries if all are open steps by one of these operations, or else nothing."""
        entries = list(entries)
        nodes = [x for x in entries if isinstance(x, Value) and x.op in ops and self.is_open(x)]
        return nodes if len(nodes) == len(entries) else []

    def own_symbol(self, grid: Grid) -> Term | None:
        """Return the symbol of the tensor that is being defined, if this grid is all of it."""
        return (
            self._defined.symbol if self._defined and grid.entries is self._defined.nodes else None
        )

    def number(self, x: Scalar) -> float:
        return self.graph.numbers[x] if isinstance(x, Value) else x

    def numbers(self, grid: Grid) -> Matrix:
        return Matrix(*grid.shape, lambda i, j: self.number(grid.at(i, j)))

    @cached_property
    def _firsts(self) -> dict[Scalar, Value]:
        """For each folded step that only repeats an earlier one, that earlier one."""
        firsts: dict[Scalar, Value] = {}
        seen: dict[Hashable, Value] = {}
        for node in filter(self.graph.folded.__contains__, self.graph.everything):
            key = node.op, *(identity(firsts.get(x, x)) for x in node.inputs)
            if (first := seen.setdefault(key, node)) is not node:
                firsts[node] = first
        return firsts

    def keys(self, entries: Iterable[Scalar]) -> list[Hashable]:
        """Return keys that are equal where entries are the same quantity."""
        firsts = self._firsts
        return [identity(firsts.get(x, x)) for x in entries]

    def kind(self, x: Scalar, depth: int = 4) -> Hashable:
        """Return what a term of a sum is made of, so that like terms can be taken together."""
        if not isinstance(x, Value):
            return None
        if not self.is_open(x):
            return self.of[x]
        return x.op, *dict.fromkeys(self.kind(y, depth - 1) for y in x.inputs if depth)

    def flattened(self, x: Scalar, *ops: Operation) -> list[Scalar]:
        return flattened(x, ops, self.is_open)

    def read(self, grid: Grid, letter: str = "c") -> Form | None:
        """Return a form for the grid, in which an axis that only repeats is broadcast."""
        (height, width), keys = grid.shape, self.keys(grid.entries)
        rows = 1 if keys == keys[:width] * height else height
        columns = 1 if all(keys[j::width] == keys[::width] for j in range(width)) else width
        if (rows, columns) == grid.shape:
            return self._read_once(grid, letter)
        form = self._read_once(grid.part(range(rows), range(columns)), letter)
        add_up = linear_rule(grid.shape, partial(summed, shape=(rows, columns)))
        return form and compose(form.term, (form, add_up))

    def whole(self, grid: Grid, letter: str = "c") -> Form | None:
        """Return a form that has the grid's own shape. `letter` names a matrix of plain numbers."""
        form = self._read_once(grid, letter)
        return form if form and evaluate(form.term).shape == grid.shape else None

    def _read_once(self, grid: Grid, letter: str) -> Form | None:
        if not any(map(self.is_open, grid.entries)):
            return cheapest(view(self, grid) for view in VIEWS) or _unrelated(self, grid, letter)
        if self._depth >= DEEPEST:
            return None
        self._depth += 1
        try:
            return cheapest(form(self, grid) for form in self._forms)
        finally:
            self._depth -= 1


# ---- Operands: grids of boxes and plain numbers


def _tensor_in(reader: Reader, entries: Iterable[Scalar]) -> Tensor | None:
    return next((reader.of[x] for x in entries if isinstance(x, Value)), None)


def _as_it_is(tensor: Tensor) -> Form:
    return Form(tensor.symbol, lambda gradient: [(tensor, gradient)])


def transposed_form(form: Form, shape: Shape) -> Form:
    """Return the transpose of a form, which has this shape."""
    return compose(transposed(form.term), (form, linear_rule(shape, transposed)), cost=TRANSPOSED)


def _tensor(reader: Reader, grid: Grid) -> Form | None:
    """All of one tensor: as it is, transposed, flipped or in another shape."""
    tensor = _tensor_in(reader, grid.entries)
    if not tensor or len(tensor.nodes) != len(grid.entries):
        return None
    form, own, keys = _as_it_is(tensor), reader.keys(tensor.nodes), reader.keys(grid.entries)
    if (tensor.shape, own) == (grid.shape, keys):
        return form
    turned = grid.transposed()
    if (tensor.shape, own) == (turned.shape, reader.keys(turned.entries)):
        return transposed_form(form, grid.shape)
    if (tensor.shape, own) == (grid.shape, keys[::-1]):
        return compose(
            _flipped(form.term), (form, linear_rule(grid.shape, _flipped)), cost=REARRANGED
        )
    if own == keys:
        back = linear_rule(grid.shape, partial(reshaped, shape=tensor.shape))
        return compose(reshaped(form.term, grid.shape), (form, back), cost=REARRANGED)
    return None


def _slice(reader: Reader, grid: Grid, may_turn: bool = True) -> Form | None:
    """Some rows and columns of one tensor. The gradient is scattered back to their places."""
    tensor = _tensor_in(reader, grid.entries)
    nodes = [x for x in grid.entries if isinstance(x, Value) and reader.of[x] is tensor]
    if not tensor or not 1 < len(nodes) == len(grid.entries):
        return None
    places, width = [divmod(reader.position[x], tensor.shape[1]) for x in nodes], grid.shape[1]
    rows, columns = [i for i, _ in places[::width]], [j for _, j in places[:width]]
    if places != list(itertools.product(rows, columns)):
        turned = _slice(reader, grid.transposed(), False) if may_turn else None
        return turned and transposed_form(turned, grid.shape)
    form = _as_it_is(tensor)
    back = linear_rule(grid.shape, lambda g: scattered(g, tensor.shape, rows, columns))
    return compose(sliced(form.term, rows, columns), (form, back), cost=REARRANGED)


def _padded(reader: Reader, grid: Grid) -> Form | None:
    """A matrix with the same margin of zeros on opposite sides. The gradient loses that margin."""
    first = next((at for at in positions(grid.shape) if isinstance(grid.at(*at), Value)), (0, 0))
    rows, columns = (range(k, size - k) for k, size in zip(first, grid.shape, strict=True))
    margin = (grid.at(i, j) for i, j in positions(grid.shape) if not (i in rows and j in columns))
    if first == (0, 0) or not (rows and columns) or any(identity(x) != 0 for x in margin):
        return None
    if not (form := reader.whole(grid.part(rows, columns))):
        return None
    term = Call("pad", (form.term,), lambda x: x.scattered(grid.shape, rows, columns))
    return compose(term, (form, linear_rule(grid.shape, lambda g: sliced(g, rows, columns))))


def concatenation(reader: Reader, grid: Grid, axis: int) -> Form | None:
    """[h; x] or [A, B]. Each part takes its own rows or columns of the gradient."""
    count, across = grid.shape[axis], range(grid.shape[1 - axis])

    def span(chosen: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
        return (across, chosen) if axis else (chosen, across)

    def owner(k: int) -> Hashable:
        nodes = (x for x in grid.part(*span([k])).entries if isinstance(x, Value))
        return reader.kind(next(nodes, 0.0))

    spans = [span(list(chosen)) for _, chosen in itertools.groupby(range(count), owner)]
    if not 1 < len(spans) <= MOST_PARTS:
        return None
    parts = [form for at in spans if (form := reader.whole(grid.part(*at), "x"))]
    if len(parts) < len(spans):
        return None
    backs = (linear_rule(grid.shape, partial(sliced, rows=at[0], columns=at[1])) for at in spans)
    sign, rule = ("[,]", matrices.side_by_side) if axis else ("[;]", matrices.stacked)
    term = Call(sign, tuple(part.term for part in parts), rule)
    return compose(term, *zip(parts, backs, strict=True), cost=REARRANGED)


def _unrelated(reader: Reader, grid: Grid, letter: str) -> Form:
    """Plain numbers, or entries in no pattern. They get a name of their own, but no way back."""
    nodes = [x for x in grid.entries if isinstance(x, Value)]
    arrivals: list[Arrival] = [(tensor, None) for tensor in {reader.of[x] for x in nodes}]
    meaning = None
    if len(grid.entries) == 1 or (nodes and len(grid.entries) <= MOST_PARTS):
        terms = [reader.graph.formulas.expression(x).term for x in grid.entries]
        if len(terms) == 1:
            return Form(terms[0], lambda _: arrivals, REARRANGED * len(nodes))
        meaning = listing(terms, grid.shape)
    name = Name(letter if 1 in grid.shape else letter.upper())
    key = grid.shape, *reader.keys(grid.entries)
    alias = Alias(name, None, reader.numbers(grid), meaning, key)
    return Form(alias, lambda _: arrivals, UNRELATED * bool(nodes))


VIEWS: list[Callable[[Reader, Grid], Form | None]] = [
    _tensor,
    _slice,
    _padded,
    partial(concatenation, axis=0),
    partial(concatenation, axis=1),
]
