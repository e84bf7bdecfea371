"""The finest level: a card for each node, and on each wire a label with its local derivative.

The coarser levels use the same cards and labels for whatever is a single number.
"""

from collections.abc import Sequence

from ....chain.formulas.names import Name
from ....chain.formulas.terms import Symbol, Term
from ....chain.graph import equations
from ....chain.graph.boxes import Link
from ....chain.graph.paths import counted
from ....core.support.groups import group_of
from ....core.value import Value
from ..picture import TEXT_SIZE, Card, Cell, Fact, Picture, Row, Wire
from .numbers import Writer

MOST_DETOUR = 5  # the columns that one leaf's wires may pass in all, before it is repeated instead


def by_edge(writer: Writer) -> Picture:
    numbers, small = writer.numbers, not writer.formulas
    nodes = [node for node in writer.graph.nodes if node in numbers.nodes]
    links = [link for node in nodes for link in in_reading_order(writer, node)]
    copies = _copies(nodes, links)
    cards = [node_card(writer, node, small) for node in nodes if node not in copies]
    home = {card.node: card for card in cards}
    tails: dict[Link, Card] = {}
    for leaf, places in copies.items():
        for some in places:
            cards.append(node_card(writer, leaf, small))
            if numbers.is_reverse:
                cards[-1].rows.append(
                    Row([Cell("this use", "gradient"), writer.contribution(some, leaf)])
                )
            tails |= dict.fromkeys(some, cards[-1])
    wires = []
    for link in links:
        tail = tails.get(link) or home[link.source]
        wires.append(Wire(tail, home[link.node], link_label(writer, link)))
        numbers.show_flow(wires[-1], [link])

    rule = ["Multiply along each path, add over paths."]
    if small:
        rule.insert(0, f"Each node has its value, then {writer.derivative_name()}.")
    if copies:
        names = ", ".join(map(writer.name, list(copies)[:3]))
        adding = ", and the contributions add up" * numbers.is_reverse
        rule.append(f"Each use of {names}{', …' * (len(copies) > 3)} has its own box{adding}.")
    size = f"{counted(len(nodes), 'node')}, {counted(len(links), 'edge')}"
    return writer.picture(cards, wires, "edge", size, rule)


def _copies(nodes: list[Value], links: list[Link]) -> dict[Value, list[list[Link]]]:
    """Return, for each leaf that is used at many depths, its links at each of those."""
    depth = dict.fromkeys(nodes, 0)
    for link in links:
        depth[link.node] = max(depth[link.node], depth[link.source] + 1)
    uses: dict[Value, dict[int, list[Link]]] = {}
    for link in links:
        if not link.source.op:
            uses.setdefault(link.source, {}).setdefault(depth[link.node], []).append(link)
    return {
        leaf: list(places.values())
        for leaf, places in uses.items()
        if len(places) > 2 and sum(places) - len(places) * min(places) > MOST_DETOUR
    }


def heading(
    writer: Writer, name: Name, definition: Term | None, fill: str, size: int = TEXT_SIZE
) -> list[Row]:
    """Return a name, with its definition beside it if that is short and below it otherwise."""
    title, below = writer.name(name), ""
    if definition is not None:
        formula = writer.formula(definition)
        if len(whole := f"{title} = {formula}") <= (15 if size > TEXT_SIZE else 22):
            title = whole
        else:
            below = f"= {writer.lines(formula, width=22)}"
    rows = [Row([Cell(title, align="middle", bold=True, size=size)], fill)]
    return rows + [Row([Cell(below, align="middle")], fill)] * bool(below)


def first_entry(writer: Writer, node: Value, fill: str) -> Row:
    """Return one entry's definition, for a vector whose entries have none in common."""
    text = writer.lines(writer.name(node), writer.formula(writer.graph.definition(node)), width=26)
    return Row([Cell(f"{text}, …", align="middle")], fill)


def node_card(
    writer: Writer,
    node: Value,
    small: bool = False,
    formula: Term | None = None,
    name: Name | None = None,
) -> Card:
    """Return a node's card. A `small` one has its value and gradient side by side, unnamed."""
    graph = writer.graph
    border, fill = writer.numbers.colors(node)
    name = name or graph.name(node)
    definition = formula or (graph.definition(node) if node.op else None)
    value, derivative = writer.value(node), writer.derivative(node, bold=not small)
    if small and not node.op:
        rows = [Row([Cell(writer.name(name), bold=True), value, derivative], fill)]
    elif small:
        rows = [*heading(writer, name, definition, fill), Row([value, derivative])]
    else:
        rows = [*heading(writer, name, definition, fill, 14), Row([Cell("value"), value])]
        rows.append(Row([Cell(writer.derivative_name(name), "gradient"), derivative]))
    group = group_of(node)
    return Card(rows, border, node=node, order=(group, node.place[1]) if group else None)


def derivative_row(
    writer: Writer, above: Name, below: Name, remark: str, sides: Sequence[str], fact: Fact
) -> Row:
    """Return a derivative as a fraction, then = formula = number, on one line if that is short."""
    top, bottom = (f"∂{writer.write.tight(Symbol(name))}" for name in (above, below))
    row = Row([Cell(f"{top}\n{bottom}", align="middle", fraction=True)])
    remark = f"({remark}) " * bool(remark)
    is_long = len(remark + "".join(sides[:-1])) > 10  # the number has no say, so that it may change
    if sides:
        text = ("\n= " if is_long else " = ").join(map(writer.lines, sides))
        row.cells.append(Cell(text, lead=f"{remark}= ", fact=fact, hangs=True))
    elif remark:
        row.cells.append(Cell(remark.strip()))
    return row


def label(*rows: Row) -> Card:
    return Card(list(rows), "label_border", "label")


def link_label(writer: Writer, link: Link, bare: bool = False) -> Card:
    """Return the label with a link's local derivative. A `bare` one has only the number."""
    graph, fact = writer.graph, Fact("local", [link.node], [link.source])
    if bare or not writer.formulas:
        return label(Row([Cell(writer.text(link.local), align="middle", fact=fact)]))
    names = graph.name(link.node), graph.name(link.source)
    remark = equations.link_remark(graph, link)
    return label(derivative_row(writer, *names, remark, writer.local_sides(link), fact))


def in_reading_order(writer: Writer, node: Value) -> list[Link]:
    """Return the links into a node, in the order in which its formula has their sources."""
    place = {source: i for i, source in enumerate(dict.fromkeys(writer.graph.sources(node)))}
    return sorted(writer.numbers.links(node), key=lambda link: place[link.source])
