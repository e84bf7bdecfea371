"""Finding matrices in a scalar program, whoever's code it came from.

Written out term by term, a layer takes seconds to compile and runs slowly. So weighted sums with
the same inputs become one `Product`, and the gradients of their weights one outer product.
"""

from collections.abc import Hashable, Sequence
from functools import reduce
from itertools import chain
from typing import NamedTuple

import numpy as np

from .closing import copy_into, rebuilt, reclosed
from .program import Product, Program, Ref

FEWEST_WEIGHTS = 32  # a smaller matrix is quicker without a loop
MOST_ODD = 4  # terms that a weighted sum may have beyond those of its matrix

Matrix = Sequence[Sequence[Hashable]]


class ConstantPool:
    """The array of the numbers that are the same for all rows, such as weights.

    `keys` says what each address holds: an input, by its key, or a literal, by its hexadecimal
    text. The pool starts with the `trained` inputs, so that one loop can update them all. Anything
    else may stand in several places.
    """

    def __init__(self, trained: Sequence[Hashable] = ()) -> None:
        self.keys: list[Hashable] = []
        self._addresses: dict[Hashable, int] = {}
        self._trained = set(trained)
        self.place(trained)

    def address(self, key: Hashable) -> int:
        return self._addresses[key] if key in self._addresses else self.place([key])

    def place(self, keys: Sequence[Hashable]) -> int:
        start = len(self.keys)
        self.keys += keys
        self._addresses.update(zip(keys, range(start, len(self.keys)), strict=True))
        return start

    def find(self, matrix: Matrix) -> tuple[list[int], list[int], tuple[int, int, int]] | None:
        """Return an order of rows and of columns in which the matrix is evenly spaced, and where.

        If it is not there yet, it is laid out row by row, unless it holds what is trained.
        """
        if matrix[0][0] in self._addresses:
            at = np.array([[self._addresses.get(key, -1) for key in row] for row in matrix])
            rows, columns = at[:, 0].argsort(), at[0].argsort()
            if (place := spacing(at[rows][:, columns])) and 1 in place[1:]:
                return rows.tolist(), columns.tolist(), place
        keys, width = [key for row in matrix for key in row], len(matrix[0])
        if not self._trained.isdisjoint(keys):
            return None
        return list(range(len(matrix))), list(range(width)), (self.place(keys), width, 1)


def spacing(at: np.ndarray) -> tuple[int, int, int] | None:
    """Return the start, and the steps down and across, if these addresses are evenly spaced."""
    start = int(at[0, 0])
    down, across = int(at[1 % len(at), 0]) - start, int(at[0, 1]) - start
    j, k = np.indices(at.shape)
    is_even = at.min() >= 0 and (at == start + j * down + k * across).all()
    return (start, down, across) if is_even else None


class _Sum(NamedTuple):
    """A weighted sum: weights · (the inputs that it shares with others) + the rest."""

    ref: Ref
    weights: Sequence[Ref]
    rest: list[tuple[Ref, ...]]  # each term as its factors


def find_products(program: Program, keys: Sequence[Hashable], constants: ConstantPool) -> Program:
    """Return the program with products. `keys` has each input's key, or None if it varies."""
    shared = {ref: key for ref, key in enumerate(keys) if key is not None}
    literals = {ref: x[2] for ref, x in enumerate(program.code) if x[0] == "constant"}
    if len(shared) + len(literals) < FEWEST_WEIGHTS:
        return program
    groups, key_of = _sums_by_inputs(program, shared, literals), shared | literals
    members: dict[Ref, tuple[Product, tuple[Ref, ...], int, list[tuple[Ref, ...]]]] = {}
    # A layer's own sums come before those of its backward pass, which reuse its matrix.
    for inputs in sorted(groups, key=lambda xs: (-len(xs) * len(groups[xs]), groups[xs][0].ref)):
        sums = groups[inputs]
        if len(inputs) * len(sums) < FEWEST_WEIGHTS:
            break
        if found := constants.find([[key_of[w] for w in weighted.weights] for weighted in sums]):
            rows, columns, place = found
            product, operands = Product(len(rows), *place), tuple(inputs[k] for k in columns)
            if (choice := choice_among(program, operands)) is not None:
                product, operands = product._replace(choices=len(operands)), (choice,)
            members |= {
                sums[j].ref: (product, operands, i, sums[j].rest) for i, j in enumerate(rows)
            }
    if not members:
        return program

    builder, new = rebuilt(program)
    made: dict[int, Ref] = {}
    for ref, instruction in enumerate(program.code[program.inputs :], program.inputs):
        if ref not in members:
            new.append(copy_into(builder, instruction, new))
            continue
        product, operands, row, rest = members[ref]
        if id(product) not in made:
            made[id(product)] = builder.add("product", *(new[x] for x in operands), detail=product)
        result = builder.add("result", made[id(product)], detail=row)
        others = (reduce(builder.times, [new[x] for x in term]) for term in rest)
        new.append(builder.sum([result, *others]))
    return reclosed(program, builder, new)


def choice_among(program: Program, refs: Sequence[Ref]) -> Ref | None:
    """Return i if these are i == 0, i == 1 and so on, as in a look-up or a unit vector."""
    code, first = program.code, program.code[refs[0]][1]
    for k, ref in enumerate(refs):
        kind, operands, _ = code[ref]
        is_k = kind == "eq" and code[operands[1]] == ("constant", (), float(k).hex())
        if not (is_k and operands[0] == first[0]):
            return None
    return first[0]


def _sums_by_inputs(
    program: Program, shared: dict[Ref, Hashable], literals: dict[Ref, str]
) -> dict[tuple[Ref, ...], list[_Sum]]:
    """Find every weighted sum, be it a `dot` or a chain of `+` and `*`, grouped by inputs."""
    code, zero, leaves = program.code, (0.0).hex(), {*shared, *literals}
    uses = program.uses()
    found: list[tuple[Ref, list[tuple[Ref, Ref]], list[tuple[Ref, ...]]]] = []
    inside: set[Ref] = set()
    for root in reversed(range(len(code))):
        if code[root][0] not in ("add", "dot") or root in inside:
            continue
        terms, waiting = [], [root]
        while waiting:
            ref = waiting.pop()
            if code[ref][0] == "add" and (uses[ref] == 1 or ref == root):
                inside.add(ref)
                waiting += code[ref][1]
            elif literals.get(ref) != zero:
                terms.append(ref)
        own = {term: program.pairs(term) for term in terms if uses[term] == 1 or term == root}
        for weights in (shared, literals):
            weighted = {}
            for term, factors in own.items():
                pairs = [(b, a) if a in weights else (a, b) for a, b in factors]
                if pairs and all(w in weights and x not in leaves for x, w in pairs):
                    weighted[term] = pairs
            pairs = sorted(pair for some in weighted.values() for pair in some)
            if 1 < len(pairs) < 2 * len({x for x, _ in pairs}):  # and not a whole layer's total
                inside.update(weighted)
                found.append((root, pairs, [(x,) for x in reversed(terms) if x not in weighted]))
                break

    # A term of its own, such as a penalty's, must not set a sum apart from the rest of its layer.
    common: dict[Ref, set[Ref]] = {}  # by the input in the middle
    for _, pairs, _ in found:
        own_inputs = {x for x, _ in pairs}
        common.setdefault(pairs[len(pairs) // 2][0], own_inputs).intersection_update(own_inputs)
    groups: dict[tuple[Ref, ...], list[_Sum]] = {}
    for root, pairs, rest in reversed(found):
        usual = common[pairs[len(pairs) // 2][0]]
        if len(usual) < len(pairs) <= len(usual) + MOST_ODD < 2 * len(usual):
            rest = [*rest, *(pair for pair in pairs if pair[0] not in usual)]
            pairs = [pair for pair in pairs if pair[0] in usual]
        inputs, row = zip(*pairs, strict=True)
        groups.setdefault(inputs, []).append(_Sum(root, row, rest))
    return groups


def expand_dots(program: Program, longest: float) -> Program:
    """Write out the program's shorter dots term by term, in the eager engine's order."""
    if not any(kind == "dot" for kind, _, _ in program.code):
        return program
    builder, new = rebuilt(program)
    for ref, instruction in enumerate(program.code[program.inputs :], program.inputs):
        if instruction[0] == "dot" and len(instruction[1]) <= 2 * longest:
            (a, b), *pairs = program.pairs(ref)
            total = builder.times(new[a], new[b])
            for a, b in pairs:
                total = builder.add("add", total, builder.times(new[a], new[b]))
            new.append(total)
        else:
            new.append(copy_into(builder, instruction, new))
    return reclosed(program, builder, new)


class Outer(NamedTuple):
    """totals[address + j·down + k] += Σ over rows and uses of left[j] × right[k].

    Where a layer is used several times, each side has the factors of one use after another.
    With `choices`, as in a `Product`, a use has only its k on the right.
    """

    address: int
    down: int
    left: tuple[Ref, ...]
    right: tuple[Ref, ...]
    uses: int
    choices: int


class Split(NamedTuple):
    addresses: list[int]  # of each sum's total
    outers: list[Outer]
    others: dict[int, Ref]  # the term to add at each remaining address, in order


def find_outers(program: Program, terms: Sequence[Ref], addresses: Sequence[int] = ()) -> Split:
    """Find the outer products among a loop's sums. Unless addresses are given, they lie first."""
    by_left: dict[tuple[Ref, ...], list[tuple[int, tuple[Ref, ...]]]] = {}
    for number, term in enumerate(terms):
        kind, operands, _ = program.code[term]
        if kind in ("mul", "dot"):
            uses = len(operands) // 2
            by_left.setdefault(operands[:uses], []).append((number, operands[uses:]))
    by_right: dict[tuple[tuple[Ref, ...], ...], list[tuple[Ref, ...]]] = {}
    for left, row in by_left.items():
        by_right.setdefault(tuple(right for _, right in row), []).append(left)
    matrices = [
        (lefts, rights, [[number for number, _ in by_left[left]] for left in lefts])
        for rights, lefts in by_right.items()
        if len(rights) > 1 and len(rights) * len(lefts) >= FEWEST_WEIGHTS
    ]

    at = np.array(addresses, int)
    if not addresses:
        first = [number for _, _, rows in matrices for row in rows for number in row]
        at = np.array(list(dict.fromkeys([*first, *range(len(terms))])), int).argsort()
    outers, covered = [], np.zeros(len(terms), bool)
    for lefts, rights, rows in matrices:
        if (place := spacing(at[rows])) and place[2] == 1:
            left, right = (tuple(chain(*zip(*side, strict=True))) for side in (lefts, rights))
            outer = Outer(*place[:2], left, right, len(lefts[0]), 0)
            chosen = [choice_among(program, use) for use in zip(*rights, strict=True)]
            if len(found := tuple(x for x in chosen if x is not None)) == outer.uses:
                outer = outer._replace(right=found, choices=len(rights))
            outers.append(outer)
            covered[rows] = True
    others = {int(at[number]): terms[number] for number in np.flatnonzero(~covered).tolist()}
    return Split(at.tolist(), outers, dict(sorted(others.items())))
