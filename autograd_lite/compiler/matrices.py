"""Finding matrices in a scalar program, whoever's code it came from.

Written out term by term, a layer takes seconds to compile and runs slowly. So weighted sums with
the same inputs become one `Product`, and their weights' gradients one `Outer`.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .layout import Layout, Matrix
from .program import Program, Ref

FEWEST_WEIGHTS = 32  # a smaller matrix is quicker without a loop


class Product(NamedTuple):
    """results[j] = Σₖ shared[address + j·down + k·across] × inputs[k], on blocks of slots."""

    results: list[Ref]
    inputs: list[Ref]
    address: int
    down: int
    across: int


class Outer(NamedTuple):
    """gradient[address + j·len(right) + k] += Σ over rows of left[j] × right[k]."""

    address: int
    left: list[Ref]
    right: list[Ref]


class _Sum(NamedTuple):
    """weights · (the inputs of its group) + the rest."""

    ref: Ref
    weights: Sequence[Ref]
    rest: list[Ref]


def find_products(layout: Layout, outputs: Sequence[Ref]) -> dict[Ref, Product]:
    """Rewrite the large groups of weighted sums as products, and return those by instruction."""
    program, products = layout.program, {}
    groups = _sums_by_inputs(program, outputs)
    # A layer's own sums come before those of its backward pass, which reuse its matrix.
    for inputs in sorted(groups, key=lambda xs: (-len(xs) * len(groups[xs]), groups[xs][0].ref)):
        sums = groups[inputs]
        if len(inputs) * len(sums) < FEWEST_WEIGHTS:
            break
        matrix = [weighted.weights for weighted in sums]
        if found := _find_in_memory(layout, matrix):
            rows, columns, place = found
            sums, inputs = [sums[j] for j in rows], tuple(inputs[k] for k in columns)
        elif (address := layout.place_matrix(matrix)) is not None:
            place = address, len(inputs), 1
        else:
            continue
        block = layout.block(inputs)
        product = program.append("product", *block)
        results = layout.block([program.append("entry", product) for _ in sums])
        for weighted, result in zip(sums, results, strict=True):
            _rewrite(program, weighted.ref, [result, *weighted.rest])
        products[product] = Product(results, block, *place)
    return products


def _rewrite(program: Program, ref: Ref, terms: list[Ref]) -> None:
    program.code[ref] = "copy", (program.sum(terms),)


def _sums_by_inputs(program: Program, outputs: Sequence[Ref]) -> dict[tuple[Ref, ...], list[_Sum]]:
    """Every weighted sum, be it a `dot` or a chain of `+` and `*`."""
    code, order = program.code, program.needed(outputs)
    uses = Counter([*outputs, *(x for ref in order for x in code[ref][1])])
    groups: dict[tuple[Ref, ...], list[_Sum]] = {}
    inside: set[Ref] = set()
    for root in reversed(order):
        if code[root][0] not in ("add", "dot") or root in inside:
            continue
        terms, waiting = [], [root]
        while waiting:
            ref = waiting.pop()
            if code[ref][0] == "add" and (uses[ref] == 1 or ref == root):
                inside.add(ref)
                waiting += code[ref][1]
            elif program.constants.get(ref) != 0:
                terms.append(ref)
        own = [term for term in terms if uses[term] == 1 or term == root]
        for kind in ("shared", "constant"):
            weighted = {term: pairs for term in own if (pairs := _weighted(program, term, kind))}
            pairs = sorted(pair for found in weighted.values() for pair in found)
            if len(pairs) > 1:
                inside.update(weighted)
                inputs, weights = zip(*pairs, strict=True)
                rest = [term for term in reversed(terms) if term not in weighted]
                groups.setdefault(inputs, []).append(_Sum(root, weights, rest))
                break
    return {inputs: sums[::-1] for inputs, sums in groups.items()}


def _weighted(program: Program, term: Ref, kind: str) -> list[tuple[Ref, Ref]]:
    """The term as pairs (input, weight), if each of its products has one leaf of this kind."""
    code = program.code
    pairs = [(b, a) if code[a][0] == kind else (a, b) for a, b in program.pairs(term)]
    fits = all(code[w][0] == kind and code[x][0] not in ("shared", "constant") for x, w in pairs)
    return pairs if fits else []


def _find_in_memory(
    layout: Layout, matrix: Matrix
) -> tuple[list[int], list[int], tuple[int, int, int]] | None:
    """An order of rows and of columns in which the matrix lies evenly spaced, and where it lies."""
    if matrix[0][0] not in layout.addresses:
        return None
    at = np.array([[layout.addresses.get(leaf, -1) for leaf in row] for row in matrix])
    rows, columns = at[:, 0].argsort(), at[0].argsort()
    at = at[rows][:, columns]
    start, down, across = (
        int(at[0, 0]),
        int(at[1 % len(rows), 0] - at[0, 0]),
        int(at[0, 1] - at[0, 0]),
    )
    j, k = np.indices(at.shape)
    if start < 0 or 1 not in (down, across) or (at != start + j * down + k * across).any():
        return None
    return rows.tolist(), columns.tolist(), (start, down, across)


def split_outers(layout: Layout, gradients: dict[Ref, Ref]) -> list[Outer]:
    """Take the outer products out of the trained matrices' `gradients`, leaving what remains."""
    program, outers = layout.program, []
    for matrix in layout.trained_matrices:
        terms = [[program.pairs(gradients[leaf]) for leaf in row] for row in matrix]
        counts = {len(pairs) for row in terms for pairs in row}
        if len(counts) > 1 or counts == {0}:
            continue
        others = []
        for use in range(counts.pop()):  # a recurrent layer is used several times
            left, right = [row[0][use][0] for row in terms], [pairs[use][1] for pairs in terms[0]]
            expected = ([(u, x) for x in right] for u in left)
            if all([p[use] for p in row] == e for row, e in zip(terms, expected, strict=True)):
                address = layout.addresses[matrix[0][0]]
                outers.append(Outer(address, layout.block(left), layout.block(right)))
            else:
                others.append(use)
        for leaves, row in zip(matrix, terms, strict=True):
            for leaf, pairs in zip(leaves, row, strict=True):
                if others:
                    gradients[leaf] = program.sum(program.add("mul", *pairs[i]) for i in others)
                else:
                    del gradients[leaf]
    return outers


def expand_dots(program: Program, outputs: Sequence[Ref]) -> None:
    """Write out the sums that found no matrix, term by term as the eager engine adds them."""
    for ref in program.needed(outputs):
        if program.code[ref][0] == "dot":
            _rewrite(program, ref, [program.add("mul", *pair) for pair in program.pairs(ref)])
