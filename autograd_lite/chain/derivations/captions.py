"""What one step says: of a single edge, or of a whole neuron, layer or matrix."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...core.value import Value
from ..formulas.notation import Notation
from ..formulas.terms import (
    Equation,
    Infix,
    Literal,
    Number,
    Phrase,
    Term,
    literal,
    subterms,
    worked_product,
    worked_sum,
)
from ..graph import equations, reasons
from ..graph.boxes import Link
from ..graph.graph import MOST_REASONS, Graph
from ..graph.paths import counted
from ..network.partition import Contribution
from .derivation import Level, Unit, equation_of, local_derivative, sides_of

MOST_LOCALS = 6  # local derivatives of one quantity, going forward
MOST_LINES = 4  # of one kind in a step back
MOST_CELLS = 12  # of the matrices in one side of an equation

Line = tuple[str, Phrase]  # what it is about, and what it says


class Transfer(NamedTuple):
    """What passes back along one link: its source gains `upstream × local`."""

    link: Link
    upstream: float
    contribution: float
    before: float  # the source's gradient before this
    total: float  # and after it
    added: int  # how many links have added to it before this one
    waiting: int  # and how many more will


def _where(terms: Iterable[Term]) -> list[Line]:
    """Define the symbols in these formulas that are no box."""
    parts: list[Phrase] = [x for alias in equations.aliases(terms) for x in (", ", alias)]
    return [("where", parts[1:])] if parts else []


def _forward(value: Equation, locals_: Sequence[Equation], count: int) -> list[Line]:
    """Give a value, and the first of its `count` local derivatives."""
    shown = locals_ if count <= MOST_LOCALS else locals_[: MOST_LOCALS - 1]
    lines: list[Line] = [("value", value), *(("local derivative", x) for x in shown)]
    if count > MOST_LOCALS:
        lines.append(("local derivative", f"and {count - len(shown)} more"))
    return lines + _where(side for equation in (value, *shown) for side in equation.sides)


def _state(waiting: int) -> str:
    return f" (partial: {counted(waiting, 'more edge')} to add)" if waiting else " (complete)"


def _why_zero(graph: Graph, transfer: Transfer, write: Notation) -> str:
    link = transfer.link
    if transfer.contribution != 0:
        return "the paths cancel" if transfer.total == 0 and not transfer.waiting else ""
    if transfer.upstream == 0:
        return reasons.why_zeros(graph, [link.node], write, most=1)
    return reasons.why_stopped(graph, link, write) if link.local == 0 else reasons.UNDERFLOW


# ---- By edge


def forward_by_edge(graph: Graph, node: Value, links: Sequence[Link]) -> list[Line]:
    locals_ = [equations.local_derivative(graph, link) for link in links[:MOST_LOCALS]]
    return _forward(equations.definition(graph, node), locals_, len(links))


def backward_by_edge(graph: Graph, transfer: Transfer, write: Notation) -> list[Line]:
    link = transfer.link
    equation = equations.local_derivative(graph, link)
    local: list[Phrase] = [equation]
    if not link.node.label:
        local += ", since ", Equation(equations.definition(graph, link.node).sides[:2])

    symbols = Infix("×", (graph.gradient(link.node), equation.sides[0]))
    numbers = worked_product([transfer.upstream, link.local], transfer.contribution, "×")
    product: Phrase = Equation([symbols, *numbers])
    if link.blocked:
        product = f"0, because {reasons.why_blocked(graph, link, write)}"

    terms = [transfer.before] * (transfer.added > 0) + [transfer.contribution]
    total = Equation([graph.gradient(link.source), *worked_sum(terms, transfer.total)])
    lines: list[Line] = [
        ("local derivative", local),
        *_where(equation.sides),
        ("upstream × local", product),
        ("gradient", [total, _state(transfer.waiting)]),
    ]
    if not link.blocked and (reason := _why_zero(graph, transfer, write)):
        lines.append(("zero because", reason))
    return lines


# ---- By neuron and by layer. `among` holds the boxes that the stream covers.


def forward_by_level(level: Level, unit: Unit, among: Container[Value]) -> list[Line]:
    partition, lines = level.partition, []
    for tensor in unit.tensors:
        sources = [x for x in partition.sources[tensor] if any(k in among for k in x.boxes)]
        parts = (partition.contribution(tensor, source) for source in sources[:MOST_LOCALS])
        locals_ = list(filter(None, map(local_derivative, parts)))
        lines += _forward(level.value(tensor), locals_, len(sources))
    return lines


def backward_by_level(
    level: Level, unit: Unit, transfers: Sequence[Transfer], write: Notation
) -> list[Line]:
    partition, lines, terms = level.partition, list[Line](), list[Term]()
    results = {transfer.link.source: transfer for transfer in transfers}
    for user in reversed(unit.tensors):
        if user.delta and user is unit.tensors[-1]:
            lines.append(("delta", equation_of(user, [], literal(user.gradients))))
        reached = (x for x in partition.sources[user] if any(k in results for k in x.boxes))
        sources = level.in_order(reached, user)
        kinds = ["delta" if x in unit.tensors else level.role(x, user) for x in sources]
        counts, seen = Counter(kinds), Counter[str]()
        for source, kind in zip(sources, kinds, strict=True):
            seen[kind] += 1
            if seen[kind] < MOST_LINES or counts[kind] == MOST_LINES:
                part = partition.contribution(user, source)
                lines.append((kind, _passed(part, len(partition.users[source]), results)))
                terms.append(part.term)
            elif seen[kind] == MOST_LINES:
                lines.append((kind, f"and {counts[kind] - MOST_LINES + 1} more"))
    return [*lines, *_where(terms), *_zeros(level.graph, unit, transfers, write)]


def _passed(part: Contribution, users: int, results: Mapping[Value, Transfer]) -> Phrase:
    """Say ∂J/∂w = δ · x = 2 · 3 = 6, or ∂J/∂x gains δ · w = 2 · 4 = 8, and is now 9."""

    def is_small(side: Term) -> bool:
        return sum(x.matrix.size for x in subterms(side) if isinstance(x, Literal)) <= MOST_CELLS

    source, sides = part.source, list(filter(is_small, sides_of(part)))
    if users == 1:
        return equation_of(source, sides, literal(part.result))
    last = [results[node] for node in source.boxes if node in results]
    name = equation_of(source, [], source.upstream)
    phrase: list[Phrase] = [name if source.delta else source.derivative, " gains "]
    phrase.append(Equation([*sides, literal(part.result)]))
    if source.is_lone and last[0].added:
        phrase += ", and is now ", Number(last[0].total)
    if not source.is_lone and any(transfer.waiting for transfer in last):
        return [*phrase, " (partial: more contributions to add)"]
    return [*phrase, _state(last[0].waiting)]


def _zeros(
    graph: Graph, unit: Unit, transfers: Sequence[Transfer], write: Notation
) -> Iterator[Line]:
    """Give the first few reasons why this step passes nothing to some of its sources."""
    fed = {transfer.link.source for transfer in transfers if transfer.contribution != 0}
    inside = set(unit.nodes)
    found: dict[str, None] = {}
    idle: set[Value] = set()  # with no gradient of their own, they give all their links one reason
    for transfer in (x for x in transfers if x.link.source not in fed):
        node = transfer.link.node
        if node not in idle and (reason := _why_zero(graph, transfer, write)):
            found[reason] = None
            if transfer.upstream == 0:
                idle.add(node)
            idle |= {transfer.link.source} & inside
        if len(found) > MOST_REASONS:
            break
    for place, reason in enumerate(found):
        yield "zero because", reason if place < MOST_REASONS else "and more like that"
