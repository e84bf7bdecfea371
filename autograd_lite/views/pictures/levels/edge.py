"""The finest level: a card for each node, and on each wire a label with its derivative."""

from ....chain.graph.boxes import Link
from ....chain.graph.paths import counted
from ....core.value import Value
from ..picture import Card, Cell, Picture, Row, Wire
from .cards import in_reading_order, link_label, node_card
from .numbers import Writer

MOST_DETOUR = 5  # the columns that one leaf's wires may pass in all, before it is repeated instead


def by_edge(cells: Writer) -> Picture:
    numbers, small = cells.numbers, not cells.formulas
    nodes = [node for node in cells.graph.nodes if node in numbers.nodes]
    links = [link for node in nodes for link in in_reading_order(cells, node)]
    copies = _copies(nodes, links)
    cards = [node_card(cells, node, small) for node in nodes if node not in copies]
    home = {card.node: card for card in cards}
    tails: dict[Link, Card] = {}
    for leaf, places in copies.items():
        for some in places:
            cards.append(node_card(cells, leaf, small))
            if numbers.is_reverse:
                cards[-1].rows.append(
                    Row([Cell("this use", "gradient"), cells.contribution(some, leaf)])
                )
            tails |= dict.fromkeys(some, cards[-1])
    wires = []
    for link in links:
        tail = tails.get(link) or home[link.source]
        wires.append(Wire(tail, home[link.node], link_label(cells, link)))
        numbers.carry(wires[-1], [link])

    rule = ["Multiply along each path, add over paths."]
    if small:
        rule.insert(0, f"Each node has its value, then {cells.derivative_name()}.")
    if copies:
        names = ", ".join(map(cells.name, list(copies)[:3]))
        adding = ", and the contributions add up" * numbers.is_reverse
        rule.append(f"Each use of {names}{', …' * (len(copies) > 3)} has its own box{adding}.")
    size = f"{counted(len(nodes), 'node')}, {counted(len(links), 'edge')}"
    return cells.picture(cards, wires, "edge", size, rule)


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
