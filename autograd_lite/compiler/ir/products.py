"""Finding matrices in a scalar program, whoever's code it came from.

Written out term by term, a layer takes seconds to compile and runs slowly. So weighted sums with
the same inputs become one `Product`.
"""

from collections.abc import Hashable, Sequence
from functools import reduce
from typing import NamedTuple

from .closing import copy_into, rebuilt, reclosed
from .program import Product, Program, Ref
from .shelf import Shelf

FEWEST_WEIGHTS = 32  # a smaller matrix is quicker without a loop
MOST_ODD = 4


class _Sum(NamedTuple):
    """weights · (the inputs of its group) + the rest."""

    ref: Ref
    weights: Sequence[Ref]
    rest: list[tuple[Ref, ...]]  # each term as its factors


def find_products(program: Program, keys: Sequence[Hashable], shelf: Shelf) -> Program:
    """The program with products. `keys` has each input's key on the shelf, or None if it varies."""
    shared = {ref: key for ref, key in enumerate(keys) if key is not None}
    constants = {ref: x[2] for ref, x in enumerate(program.code) if x[0] == "constant"}
    if len(shared) + len(constants) < FEWEST_WEIGHTS:
        return program
    groups, key_of = _sums_by_inputs(program, shared, constants), shared | constants
    members: dict[Ref, tuple[Product, tuple[Ref, ...], int, list[tuple[Ref, ...]]]] = {}
    # A layer's own sums come before those of its backward pass, which reuse its matrix.
    for inputs in sorted(groups, key=lambda xs: (-len(xs) * len(groups[xs]), groups[xs][0].ref)):
        sums = groups[inputs]
        if len(inputs) * len(sums) < FEWEST_WEIGHTS:
            break
        if found := shelf.find([[key_of[w] for w in weighted.weights] for weighted in sums]):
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
    """The i, if these are i == 0, i == 1 and so on: a look-up, or a Jacobian's unit vector."""
    code, first = program.code, program.code[refs[0]][1]
    for k, ref in enumerate(refs):
        kind, operands, _ = code[ref]
        is_k = kind == "eq" and code[operands[1]] == ("constant", (), float(k).hex())
        if not (is_k and operands[0] == first[0]):
            return None
    return first[0]


def _sums_by_inputs(
    program: Program, shared: dict[Ref, Hashable], constants: dict[Ref, str]
) -> dict[tuple[Ref, ...], list[_Sum]]:
    """Every weighted sum, be it a `dot` or a chain of `+` and `*`."""
    code, zero, leaves = program.code, (0.0).hex(), {*shared, *constants}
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
            elif constants.get(ref) != zero:
                terms.append(ref)
        own = {term: program.pairs(term) for term in terms if uses[term] == 1 or term == root}
        for weights in (shared, constants):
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
    """The program with its shorter dots written out term by term, as the eager engine adds them."""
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
