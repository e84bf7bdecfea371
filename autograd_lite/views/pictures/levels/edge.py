"""The finest level: a card for each node, and on each wire a label with its derivative."""

from ....chain.graph.boxes import Link
from ....chain.graph.paths import counted
from ....core.value import Value
from ..numbers import Writer
from ..picture import Card, Picture, Wire
from .cards import in_reading_order, link_label, node_card

MOST_DETOUR = 5  # the columns that one leaf's wires may pass in all, before it is repeated instead


def by_edge(cells: Writer) -> Picture:
    numbers, small = cells.numbers, not cells.formulas
    nodes = [node for node in cells.graph.nodes if node in numbers.nodes]
    links = [link for node in nodes for link in in_reading_order(cells, node)]
    copies = _copies(nodes, links)
    cards = [node_card(cells, node, small=small) for node in nodes if node not in copies]
    home = {card.node: card for card in cards}
    tails: dict[Link, Card] = {}
    for leaf, places in copies.items():
        for share in places:
            cards.append(node_card(cells, leaf, share, small))
            tails |= dict.fromkeys(share, cards[-1])
    wires = []
    for link in links:
        tail = tails.get(link) or home[link.source]
        wires.append(Wire(tail, home[link.node], link_label(cells, link)))
        numbers.carry(wires[-1], [link])

    rule = ["Multiply along each path, add over paths."]
    if small:
        rule.insert(0, f"Each node has its value, then {cells.derivative_name()}.")
    if copies:
        names = ", ".join(str(cells.graph.name(leaf)) for leaf in list(copies)[:3])
        adding = ", and the shares add up" * (numbers.seed is None)
        rule.append(f"Each use of {names}{', …' * (len(copies) > 3)} has its own box{adding}.")
    size = f"{counted(len(nodes), 'node')}, {counted(len(links), 'edge')}"
    return cells.picture(cards, wires, "edge", size, rule)


def _copies(nodes: list[Value], links: list[Link]) -> dict[Value, list[list[Link]]]:
    """For each leaf that is used at many depths, its links at each of them."""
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
