"""The cards and labels that several levels use."""

from collections.abc import Sequence

from ....chain.formulas.names import Name
from ....chain.formulas.terms import Symbol, Term
from ....chain.graph import equations
from ....chain.graph.boxes import Link
from ....core.support.groups import group_of
from ....core.value import Value
from ..picture import TEXT_SIZE, Card, Cell, Fact, Row
from .numbers import Writer


def heading(
    cells: Writer, name: Name, definition: Term | None, fill: str, size: int = TEXT_SIZE
) -> list[Row]:
    """Return a name, with its definition beside it if that is short and below it otherwise."""
    title, below = cells.name(name), ""
    if definition is not None:
        formula = cells.formula(definition)
        if len(whole := f"{title} = {formula}") <= (15 if size > TEXT_SIZE else 22):
            title = whole
        else:
            below = f"= {cells.lines(formula, width=22)}"
    rows = [Row([Cell(title, align="middle", bold=True, size=size)], fill)]
    return rows + [Row([Cell(below, align="middle")], fill)] * bool(below)


def first_entry(cells: Writer, node: Value, fill: str) -> Row:
    """Return one entry's definition, for a vector whose entries have none in common."""
    text = cells.lines(cells.name(node), cells.formula(cells.graph.definition(node)), width=26)
    return Row([Cell(f"{text}, …", align="middle")], fill)


def node_card(
    cells: Writer,
    node: Value,
    small: bool = False,
    formula: Term | None = None,
    name: Name | None = None,
) -> Card:
    """Return a node's card. A `small` one has its value and gradient side by side, unnamed."""
    graph = cells.graph
    border, fill = cells.numbers.colors(node)
    name = name or graph.name(node)
    definition = formula or (graph.definition(node) if node.op else None)
    value, derivative = cells.value(node), cells.derivative(node, bold=not small)
    if small and not node.op:
        rows = [Row([Cell(cells.name(name), bold=True), value, derivative], fill)]
    elif small:
        rows = [*heading(cells, name, definition, fill), Row([value, derivative])]
    else:
        rows = [*heading(cells, name, definition, fill, 14), Row([Cell("value"), value])]
        rows.append(Row([Cell(cells.derivative_name(name), "gradient"), derivative]))
    group = group_of(node)
    return Card(rows, border, node=node, order=(group, node.place[1]) if group else None)


def derivative_row(
    cells: Writer, above: Name, below: Name, remark: str, sides: Sequence[str], fact: Fact
) -> Row:
    """Return a derivative as a fraction, then = formula = number, on one line if that is short."""
    top, bottom = (f"∂{cells.write.tight(Symbol(name))}" for name in (above, below))
    row = Row([Cell(f"{top}\n{bottom}", align="middle", fraction=True)])
    remark = f"({remark}) " * bool(remark)
    is_long = len(remark + "".join(sides[:-1])) > 10  # the number has no say, so that it may change
    if sides:
        text = ("\n= " if is_long else " = ").join(map(cells.lines, sides))
        row.cells.append(Cell(text, lead=f"{remark}= ", fact=fact, hangs=True))
    elif remark:
        row.cells.append(Cell(remark.strip()))
    return row


def label(*rows: Row) -> Card:
    return Card(list(rows), "label_border", "label")


def link_label(cells: Writer, link: Link, bare: bool = False) -> Card:
    """Return the label with a link's local derivative. A `bare` one has only the number."""
    graph, fact = cells.graph, Fact("local", [link.node], [link.source])
    if bare or not cells.formulas:
        return label(Row([Cell(cells.text(link.local), align="middle", fact=fact)]))
    names = graph.name(link.node), graph.name(link.source)
    remark = equations.link_remark(graph, link)
    return label(derivative_row(cells, *names, remark, cells.local_sides(link), fact))


def in_reading_order(cells: Writer, node: Value) -> list[Link]:
    """Return the links into a node, in the order in which its formula has their sources."""
    place = {source: i for i, source in enumerate(dict.fromkeys(cells.graph.sources(node)))}
    return sorted(cells.numbers.links(node), key=lambda link: place[link.source])
