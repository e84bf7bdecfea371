"""`explain`: a gradient written out as the chain rule, path by path."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from typing import Literal, overload

from ...chain.derivations.derivation import Section, level_of
from ...chain.formulas.names import Name
from ...chain.formulas.notation import Notation, shortened
from ...chain.formulas.terms import (
    ONE,
    ZERO,
    Equation,
    Infix,
    Number,
    Phrase,
    Symbol,
    Term,
    worked_sum,
)
from ...chain.graph import equations, reasons
from ...chain.graph.graph import Graph, Nodes, listed
from ...chain.graph.paths import Path, counted, counts
from ...chain.graph.ranking import Ranking
from ...core.node import creation_order
from ...core.value import Value
from ...data.rows import is_row
from .document import Block, Document, Table
from .vector_form import VectorForm

MOST_DEFINED = 30  # generated names in a legend


class PathSum:
    """One node's gradient as a sum over paths: those shown, and the exact rest."""

    def __init__(
        self,
        graph: Graph,
        wrt: Value,
        count: int,
        ranking: Ranking,
        max_paths: int,
        write: Notation,
    ) -> None:
        self.graph, self.wrt, self.count = graph, wrt, count
        self.value = graph.grads.get(wrt, 0.0)
        self.paths, self.rest = ranking.largest(
            wrt, count if count <= max_paths else min(max_paths, 5), in_order=True
        )
        self.others = self.count - len(self.paths)
        remarks = reasons.zeros_and_nans if wrt in graph.links else reasons.unreached
        self.note = "".join(remarks(graph, [wrt], write)) or self._on_idle_paths(write)

    def _on_idle_paths(self, write: Notation) -> str:
        """Say why each path that adds nothing is 0."""
        numbers: dict[str, list[str]] = {}
        for number, path in enumerate(self.paths, 1):
            if path.product == 0:
                stop = path.stop
                reason = reasons.why_stopped(self.graph, stop, write) if stop else reasons.UNDERFLOW
                numbers.setdefault(reason, []).append(str(number))
        subjects = (
            f"Paths {', '.join(paths)} are" if paths[1:] else f"Path {paths[0]} is"
            for paths in numbers.values()
        )
        return " ".join(map("{} 0 because {}.".format, subjects, numbers))

    def total(self) -> list[Term]:
        """Return the paths' products added up, and the result."""
        terms = [path.product for path in self.paths] + [self.rest] * (self.others > 0)
        return worked_sum(terms or [0.0], self.value)


class Explanation(Document):
    """Gradients as Leibniz chains, as formulas and as numbers. Print it, or export it."""

    def __init__(self, graph: Graph, nodes: Sequence[Value], max_paths: int, digits: int) -> None:
        self._graph, self._write = graph, Notation(digits)
        self._link_symbol = cache(partial(equations.link_symbol, graph))
        count, ranking = counts(graph, nodes), Ranking(graph, nodes)
        self._gradients = [
            PathSum(graph, node, count[node], ranking, max_paths, self._write) for node in nodes
        ]
        paths = [path for gradient in self._gradients for path in gradient.paths]
        links = dict.fromkeys(k for path in paths for k in shortened(path.ends) if k)
        self._legend = [equations.definition(graph, node) for node in _unnamed(graph, paths)]
        self._legend += equations.aliases(map(graph.formulas.local, links))[:MOST_DEFINED]
        blocks: list[Block] = list(map(self._section, self._gradients))
        blocks += [Section("Where", self._legend, is_brief=True)] * bool(self._legend)
        super().__init__([*blocks, *reasons.warnings(graph)], digits)

    def _chain(self, path: Path) -> list[Term]:
        """Return a path in Leibniz's notation, in formulas and in numbers, and its value."""
        if not path.ends:  # the root by itself
            return [self._graph.gradient(self._graph.root), ONE, ONE, ONE]
        links, gap = shortened(path.ends), Symbol(Name("…"))
        factors = (self._link_symbol, self._graph.formulas.local)
        chains = (Infix("·", tuple(factor(k) if k else gap for k in links)) for factor in factors)
        return [*chains, *path.in_numbers()]

    def _section(self, gradient: PathSum) -> Section:
        name, chains = self._graph.gradient(gradient.wrt), list(map(self._chain, gradient.paths))
        notes = [gradient.note] * bool(gradient.note)
        if gradient.count <= 1:
            return Section("", [Equation([name, *(chains[0] if chains else [ZERO])])], notes)
        lines = [Equation(chain, 0, f"path {number}") for number, chain in enumerate(chains, 1)]
        title = f"{self._write.formula(name)} is a sum over {counted(gradient.count)}"
        if gradient.others:
            title += f", of which the largest {len(chains)}"
            lines.append(
                Equation([Number(gradient.rest)], 0, counted(gradient.others, "other path"))
            )
        return Section(title, lines, notes, conclusion=Equation([name, *gradient.total()]))

    @cached_property
    def _table(self) -> Table:
        rows: list[Sequence[Phrase]] = []
        for gradient in self._gradients:
            name, chains = self._graph.gradient(gradient.wrt), map(self._chain, gradient.paths)
            if gradient.count == 1:
                rows.append([name, *next(chains)])
                continue
            rows += [[f"path {number}", *chain] for number, chain in enumerate(chains, 1)]
            if gradient.others:
                others = counted(gradient.others, "other path")
                rows.append([others, "", "", "", Number(gradient.rest)])
            total = gradient.total()
            rows.append([name, f"sum over {counted(gradient.count)}", "", total[0], total[-1]])
        notes = [gradient.note for gradient in self._gradients if gradient.note]
        if self._legend:
            notes.append(f"where {', '.join(map(self._write.phrase, self._legend))}")
        header = ["gradient", "chain rule", "formulas", "numbers", "value"]
        return Table(header, rows, notes + reasons.warnings(self._graph), self.digits)

    def _in_markdown(self) -> list[Block]:
        return [self._table]

    def _repr_html_(self) -> str:
        return self._table._repr_html_()


def _unnamed(graph: Graph, paths: Sequence[Path]) -> list[Value]:
    """Return the unlabelled nodes that these paths mention and, if few, those behind them."""

    def around(nodes: Iterable[Value]) -> set[Value]:
        near = (x for node in nodes for x in (node, *(link.source for link in graph.links[node])))
        return {x for x in near if not x.label}

    found = mentioned = around({k.node for path in paths for k in shortened(path.ends) if k})
    while len(found) <= MOST_DEFINED and (more := around(found)) != found:
        found = more
    return sorted(found if len(found) <= MOST_DEFINED else mentioned, key=creation_order)[
        :MOST_DEFINED
    ]


@overload
def explain(
    root: Value,
    wrt: Nodes | None = ...,
    *,
    detail: Literal["edge"] = ...,
    fold: bool = ...,
    digits: int = ...,
    max_paths: int = ...,
) -> Explanation: ...
@overload
def explain(
    root: Value, wrt: Nodes | None = ..., *, detail: Literal["neuron", "layer"], digits: int = ...
) -> Document: ...
@overload
def explain(
    root: Value,
    wrt: Nodes,
    *,
    through: Iterable[Nodes],
    layout: str = ...,
    fold: bool = ...,
    digits: int = ...,
) -> VectorForm: ...
def explain(
    root: Value,
    wrt: Nodes | None = None,
    *,
    detail: str = "edge",
    through: Iterable[Nodes] | None = None,
    layout: str = "numerator",
    fold: bool = True,
    digits: int = 4,
    max_paths: int = 8,
) -> Document:
    """Write out ∂root/∂wrt, for one node, for a list, or for every leaf.

    detail     "edge": each path's chain, then the sum. Past `max_paths` paths, the largest few
               and the sum of the rest. "neuron": each δ from those after it. "layer": the
               equations between vectors and matrices, such as δ₁ = (W₂ᵀδ₂) ⊙ σ′(z₁).
    through    groups of nodes from inner to outer: a product of Jacobians in the given `layout`
    """
    given = [] if wrt is None else listed(wrt)
    groups = [] if through is None else list(map(listed, through if is_row(through) else [through]))
    if wrt is not None and not given:
        raise ValueError("explain() needs at least one node to differentiate by.")
    if max_paths < 1:
        raise ValueError(f"max_paths must be at least 1, not {max_paths}.")
    if layout not in ("numerator", "denominator"):
        raise ValueError(f"layout must be 'numerator' or 'denominator', not {layout!r}.")
    if through is not None and detail != "edge":
        raise ValueError("through= chooses the vectors itself. Leave out either it or detail=.")
    graph = Graph(root, fold, keep=[*given, *(node for group in groups for node in group)])
    nodes = graph.resolve_all(given) or [node for node in graph.nodes if not node.op]
    if through is not None:
        among = graph.between(nodes)
        stages = [nodes, *(graph.resolve_all(group, among) for group in groups)]
        return VectorForm(graph, stages, layout, digits)
    if (level := level_of(graph, detail, keep=nodes)) and root.op:
        write, strangers = Notation(digits), [node for node in nodes if node not in graph.links]
        notes = reasons.unreached(level.graph, strangers, write) + reasons.warnings(level.graph)
        return Document([*level.sections(nodes, write), *notes], digits)
    return Explanation(graph, nodes, max_paths, digits)
