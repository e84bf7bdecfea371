"""`explain`: a gradient written out as the chain rule, path by path."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal, NamedTuple, overload

from ...chain.derivations.units import level_of
from ...chain.formulas import latex, typesetting
from ...chain.formulas.lines import fitted
from ...chain.formulas.notation import Notation, shortened
from ...chain.formulas.terms import Sum
from ...chain.graph import reasons
from ...chain.graph.graph import Graph, Nodes, listed
from ...chain.graph.paths import Path, counted, counts
from ...chain.graph.ranking import Ranking
from ...core.node import creation_order
from ...core.value import Value
from ...data.rows import is_row
from .derivation import Derivation
from .table import Table, text_width
from .vector_form import VectorForm

MOST_DEFINED = 30  # generated names in a legend


class Chain(NamedTuple):
    """One path, four ways."""

    leibniz: str
    formulas: str
    numbers: str
    product: str

    def lines(self) -> list[str]:
        """The same, without a line that only repeats the one before."""
        return list(dict.fromkeys(self))


class Chains:
    """Writes paths. Many share their links, so each link is written once."""

    def __init__(self, graph: Graph, write: Notation) -> None:
        self._graph, self._write = graph, write
        self._name = cache(lambda link: reasons.link_name(graph, link, write))
        self._formula = cache(lambda link: write.later_factor(graph.formulas.slope(link)))

    def __call__(self, path: Path) -> Chain:
        graph, write, links = self._graph, self._write, shortened(path.ends)
        if not links:  # the root by itself
            return Chain(graph.gradient_name(graph.root, write), "1", "1", "1")
        first = graph.formulas.slope(path.ends[0])
        formulas = [
            write.later_factor(first)
            if links[1:] and isinstance(first, Sum)
            else write.slope(first)
        ]
        formulas += (self._formula(link) if link else write.ellipsis for link in links[1:])
        return Chain(
            write.wide_dot.join(self._name(link) if link else write.ellipsis for link in links),
            write.wide_dot.join(formulas),
            *path.sides(write),
        )


class Gradient:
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
        """Why each path that adds nothing is 0."""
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

    def name(self, write: Notation) -> str:
        return self.graph.gradient_name(self.wrt, write)

    def sum(self, write: Notation) -> list[str]:
        """The paths' products added up, and the result."""
        terms = [path.product for path in self.paths] + [self.rest] * (self.others > 0)
        return write.sum_sides(terms or [0.0], self.value)

    def heading(self) -> str:
        shown = f", of which the largest {len(self.paths)}" if self.others else ""
        return f"a sum over {counted(self.count)}{shown}"


class Explanation:
    """Gradients as Leibniz chains, as formulas and as numbers. Print it, or export it."""

    def __init__(self, graph: Graph, nodes: Sequence[Value], max_paths: int, digits: int) -> None:
        self._write = Notation(digits)
        self._chain = Chains(graph, self._write)
        count, ranking = counts(graph, nodes), Ranking(graph, nodes)
        self._gradients = [
            Gradient(graph, node, count[node], ranking, max_paths, self._write) for node in nodes
        ]
        self._warnings = reasons.warnings(graph)
        paths = [path for gradient in self._gradients for path in gradient.paths]
        self._graph, self._unnamed = graph, _unnamed(graph, paths)
        self._links = dict.fromkeys(k for path in paths for k in shortened(path.ends) if k)

    def __repr__(self) -> str:
        text = "\n\n".join([*map(self._text, self._gradients), *self._legend(), *self._warnings])
        return "\n".join(fitted(text.split("\n")))

    def _definitions(self, write: Notation) -> list[list[str]]:
        """What each generated name stands for."""
        graph = self._graph
        aliases = reasons.aliases(map(graph.formulas.slope, self._links), write)
        return [reasons.definition(graph, v, write) for v in self._unnamed] + aliases[:MOST_DEFINED]

    def _legend(self) -> list[str]:
        lines = [" = ".join(sides) for sides in self._definitions(self._write)]
        return ["where " + ",\n      ".join(lines)] if lines else []

    def _text(self, gradient: Gradient) -> str:
        write = self._write
        name, chains = gradient.name(write), list(map(self._chain, gradient.paths))
        if gradient.count > 1:
            lines = [f"{name} is {gradient.heading()}:"]
            for number, chain in enumerate(chains, 1):
                lines += _aligned(f"  path {number}", chain.lines(), first=": ")
            if gradient.others:
                others = counted(gradient.others, "other path")
                lines.append(f"  {others}: {write.number(gradient.rest)} in all")
            lines.append(" = ".join([name, *gradient.sum(write)]))
        else:
            lines = _aligned(name, _sides(name, chains))
        return "\n".join(filter(None, [*lines, gradient.note]))

    def _table(self) -> Table:
        write = self._write
        rows = []
        for gradient in self._gradients:
            name, chains = gradient.name(write), list(map(self._chain, gradient.paths))
            if gradient.count == 1:
                rows.append([name, *chains[0]])
                continue
            rows += [[f"path {number}", *chain] for number, chain in enumerate(chains, 1)]
            if gradient.others:
                others = counted(gradient.others, "other path")
                rows.append([others, "", "", "", write.number(gradient.rest)])
            total = gradient.sum(write)
            rows.append([name, f"sum over {counted(gradient.count)}", "", total[0], total[-1]])
        return Table(
            ["gradient", "chain rule", "formulas", "numbers", "value"], rows, self._notes()
        )

    def _notes(self) -> list[str]:
        notes = [gradient.note for gradient in self._gradients if gradient.note]
        return notes + [" ".join(text.split()) for text in self._legend()] + self._warnings

    def markdown(self) -> str:
        """A table with a row for each path."""
        return self._table().markdown()

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()

    def latex(self) -> str:
        """`align*` blocks for a document that loads amsmath."""
        write = latex.Latex(self._write.digits)
        blocks, chain = [], Chains(self._graph, write)
        for gradient in self._gradients:
            name, chains = gradient.name(write), list(map(chain, gradient.paths))
            if gradient.count > 1:
                rows = [(write.words(f"path {n}"), c.lines()) for n, c in enumerate(chains, 1)]
                if gradient.others:
                    others = write.words(counted(gradient.others, "other path"))
                    rows.append((others, [write.number(gradient.rest)]))
                rows.append((name, [" = ".join(gradient.sum(write))]))
            else:
                rows = [(name, _sides(name, chains))]
            blocks.append(typesetting.align(rows))
            blocks += [latex.paragraph(gradient.note)] * bool(gradient.note)
        if definitions := self._definitions(write):
            legend = typesetting.align([(v, [" = ".join(sides)]) for v, *sides in definitions])
            blocks.append(latex.paragraph("where", legend))
        return "\n".join([*blocks, *map(latex.paragraph, self._warnings)])


def _unnamed(graph: Graph, paths: Sequence[Path]) -> list[Value]:
    """The nodes with generated names that these paths mention and, if few, those behind them."""

    def around(nodes: Iterable[Value]) -> set[Value]:
        near = (x for node in nodes for x in (node, *(link.source for link in graph.links[node])))
        return {x for x in near if not x.label}

    found = mentioned = around({k.node for path in paths for k in shortened(path.ends) if k})
    while len(found) <= MOST_DEFINED and (more := around(found)) != found:
        found = more
    return sorted(found if len(found) <= MOST_DEFINED else mentioned, key=creation_order)[
        :MOST_DEFINED
    ]


def _sides(name: str, chains: Sequence[Chain]) -> list[str]:
    """What follows `name =` where there is one path or none."""
    return [line for line in chains[0].lines() if line != name] if chains else ["0"]


def _aligned(left: str, sides: Sequence[str], first: str = " = ") -> list[str]:
    indent = " " * (text_width(left) + len(first) - 3)
    return [f"{left}{first}{sides[0]}", *(f"{indent} = {side}" for side in sides[1:])]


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
) -> Derivation: ...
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
) -> Explanation | Derivation | VectorForm:
    """Write out ∂root/∂wrt, for one node, for a list, or for every leaf.

    detail     "edge": each path's chain, then the sum. Past `max_paths` paths, the largest few
               and the sum of the rest. "neuron": each δ from those after it. "layer": the four
               equations of backpropagation.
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
        return VectorForm(graph, [nodes, *map(graph.resolve_all, groups)], layout, digits)
    if (level := level_of(graph, detail, keep=nodes)) and root.op:
        return Derivation(level, nodes, digits)
    return Explanation(graph, nodes, max_paths, digits)
