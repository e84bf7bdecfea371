"""One formula for all the entries of a tensor: σ(z₁), σ(z₂) and σ(z₃) are σ(z)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .terms import Call, Number, Sum, Symbol, Term, mapped, symbols_in

if TYPE_CHECKING:
    from .tensors import Tensor, Tensors

LONGEST_FORMULA = 12  # symbols
LONGEST_LISTING = 4  # entries
Shape = tuple[int, int]


def same_nodes(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return list(map(id, a)) == list(map(id, b))


def formula_of(tensors: Tensors, tensor: Tensor, terms: Sequence[Term]) -> Term | None:
    """What gives these terms, one for each entry: a formula in tensors, or else a short listing."""
    lifted = (_lifted(tensors, term, tensor.shape, k) for k, term in enumerate(terms))
    first = next(lifted)
    if _is_readable(first) and all(other == first for other in lifted):
        return first
    is_short = tensor.shape[1] == 1 and 1 < len(terms) <= LONGEST_LISTING
    if not is_short or all(isinstance(term, Number) for term in terms):
        return None
    listing = Call("[]", tuple(terms))
    return listing if _is_readable(listing) else None


def _is_readable(term: Term) -> bool:
    """Not if it is long, or names an entry that has no label of its own."""
    symbols = list(symbols_in(term))
    return len(symbols) <= LONGEST_FORMULA and all(x.node is None or x.node.label for x in symbols)


def _lifted(tensors: Tensors, term: Term, shape: Shape, position: int) -> Term:
    """`term`, with a tensor in place of each entry that stands where this one does."""
    row, column = divmod(position, shape[1])
    places = {(1, 1): 0, (shape[0], 1): row, (1, shape[1]): column, shape: position}

    def lift(term: Term) -> Term:
        match term:
            case Symbol(_, node) if node is not None:
                tensor = tensors.of[node]
                return tensor.symbol if places.get(tensor.shape) == tensors.position[node] else term
            case Call("softmax", (place, *logits)) if whole := _whole(tensors, logits, column):
                if place == Number(row + 1) and whole.shape == shape:
                    return Call("softmax", (whole.symbol,))
                if not whole.is_batch:
                    return Call("softmax", (place, whole.symbol))
            case Sum(parts) if total := _total(tensors, parts, shape, column):
                return total
        return mapped(term, lift)

    return lift(term)


def _whole(tensors: Tensors, terms: Sequence[Term], column: int) -> Tensor | None:
    """The vector, or the batch with this column, that these terms list."""
    nodes: list[Any] = [getattr(term, "node", None) for term in terms]
    if not (tensor := tensors.of.get(nodes[0])):
        return None
    return tensor if same_nodes(tensor.column(column % tensor.shape[1]), nodes) else None


def _total(tensors: Tensors, parts: Sequence[Term], shape: Shape, column: int) -> Term | None:
    """Σ of one formula, over all of a tensor or, within a batch, over each column."""
    named = (tensors.of[x.node] for x in symbols_in(parts[0]) if x.node is not None)
    over = max(named, key=lambda tensor: len(tensor.nodes), default=None)
    if over is None or over.shape == shape or shape not in ((1, 1), (1, over.shape[1])):
        return None
    positions = range(column, len(over.nodes), shape[1])
    if len(positions) != len(parts):
        return None
    lifted = {_lifted(tensors, x, over.shape, k) for x, k in zip(parts, positions, strict=True)}
    return Call("Σ", (lifted.pop(),)) if len(lifted) == 1 else None
