"""The cards and labels that several levels use."""

from collections.abc import Sequence

from ....chain.formulas.lines import broken
from ....chain.formulas.names import Name
from ....chain.formulas.terms import Symbol, Term
from ....chain.graph import equations
from ....chain.graph.boxes import Link
from ....core.support.groups import group_of
from ....core.value import Value
from ..numbers import Writer
from ..picture import Card, Cell, Fact, Row

MOST_LINES = 6  # of one formula


def in_lines(text: str, width: int = 34) -> str:
    lines = broken(text, width)
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 2 : -1] = ["…"]
    return "\n".join(lines)


def heading(cells: Writer, name: Name, definition: Term | None, fill: str, size: int) -> list[Row]:
    """The name, with the definition beside it if that is short and below it otherwise."""
    title, lines = str(name), []
    if definition is not None:
        first, *rest = cells.write.summands(definition)
        lines = [f"= {first}"]
        for summand in rest:
            if len(lines[-1]) + len(summand) < 22:
                lines[-1] += f" {summand}"
            else:
                lines.append(summand)
        if len(lines) > MOST_LINES:
            lines[2:-1] = ["+ …"]
        if len(whole := " ".join([title, *lines])) <= (15 if size > 12 else 20):
            title, lines = whole, []
    below = "\n".join(map(in_lines, lines))
    rows = [Row([Cell(title, align="middle", bold=True, size=size)], fill)]
    return rows + [Row([Cell(below, align="middle")], fill)] * bool(below)


def example(cells: Writer, node: Value, fill: str) -> Row:
    """One entry's definition, for a vector whose entries have none in common."""
    text = f"{cells.graph.name(node)} = {cells.write.formula(cells.graph.definition(node))}, …"
    return Row([Cell(in_lines(text, 26), align="middle")], fill)


def node_card(
    cells: Writer,
    node: Value,
    share: Sequence[Link] = (),
    small: bool = False,
    formula: Term | None = None,
    name: Name | None = None,
) -> Card:
    """One node. A leaf that is drawn several times also has the `share` of each place."""
    graph = cells.graph
    border, fill = cells.numbers.colors(node)
    name, definition = (
        name or graph.name(node),
        formula or (graph.definition(node) if node.op else None),
    )
    value, derivative = cells.value(node), cells.derivative(node, bold=not small)
    if small and not node.op:
        rows = [Row([Cell(str(name), bold=True), value, derivative], fill)]
    elif small:
        rows = [*heading(cells, name, definition, fill, 12), Row([value, derivative])]
    else:
        rows = [*heading(cells, name, definition, fill, 14), Row([Cell("value"), value])]
        rows.append(Row([Cell(cells.derivative_name(name), "gradient"), derivative]))
    if share and cells.numbers.seed is None:
        rows.append(Row([Cell("share here", "gradient"), cells.share(share, node)]))
    group = group_of(node)
    return Card(rows, border, node=node, order=(group, node.place[1]) if group else None)


def equation(
    cells: Writer, above: Name, below: Name, remark: str, sides: Sequence[str], fact: Fact
) -> Row:
    """A derivative as a fraction, then = formula = number, on one line if that is short."""
    top, bottom = (f"∂{cells.write.tight(Symbol(name))}" for name in (above, below))
    row = Row([Cell(f"{top}\n{bottom}", align="middle", fraction=True)])
    remark = f"({remark}) " * bool(remark)
    text = " = ".join(sides)
    if len(remark + "".join(sides[:-1])) > 10:  # the number has no say, so that it may change
        text = "\n= ".join(in_lines(side) for side in sides)
    if sides:
        row.cells.append(Cell(text, lead=f"{remark}= ", fact=fact, hangs=True))
    elif remark:
        row.cells.append(Cell(remark.strip()))
    return row


def label(rows: list[Row]) -> Card:
    return Card(rows, "label_border", "label")


def link_label(cells: Writer, link: Link, bare: bool = False) -> Card:
    graph, fact = cells.graph, Fact("local", [link.node], [link.source])
    if bare or not cells.formulas:
        return label([Row([Cell(cells.text(link.local), align="middle", fact=fact)])])
    names = graph.name(link.node), graph.name(link.source)
    remark = equations.link_remark(graph, link)
    return label([equation(cells, *names, remark, cells.slope_sides(link), fact)])


def in_reading_order(cells: Writer, node: Value) -> list[Link]:
    place = {source: i for i, source in enumerate(dict.fromkeys(cells.graph.sources(node)))}
    return sorted(cells.numbers.links(node), key=lambda link: place[link.source])
