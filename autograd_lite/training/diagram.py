"""`nn.draw`: the classic diagram, a circle for each neuron and the weights on the edges."""

import math
from collections.abc import Sequence

from ..chain.formulas.names import Name, printable
from ..chain.formulas.notation import Notation
from ..chain.graph.graph import Graph
from ..chain.graph.neurons import Neuron
from ..chain.graph.reasons import warnings
from ..chain.network.network import Network
from ..core.value import Value
from ..nn.module import Module
from ..views.pictures.drawing import Drawing
from ..views.pictures.layout import Layout, plans_of
from ..views.pictures.measure import Box
from ..views.pictures.paint import Painter
from ..views.pictures.picture import Card, Cell, Picture, Row, Scene, Wire
from ..views.pictures.themes import theme_named
from .wiring import Unit, not_its_pass, wiring_of

MOST_WEIGHTS = 1000
MOST_LABELLED = 40  # with more weights than this, an edge's width and colour stand for its number
MOST_CIRCLES = 7  # in one layer. More neurons get a line each.


def draw(
    model: Module, *, root: Value | None = None, digits: int = 2, theme: str = "light"
) -> Drawing:
    """Draw a model whose layers form a chain. With `root`, such as a loss, also that pass."""
    layers = wiring_of(model, root)
    weights = sum(len(neuron.w) for layer in layers for neuron in layer)
    if weights > MOST_WEIGHTS:
        raise ValueError(
            f"This model has {weights} weights, and a diagram is legible up to {MOST_WEIGHTS}. "
            'Use model.summary(), or ag.draw(loss, detail="layer").'
        )
    colors = theme_named(theme)
    diagram = _Diagram(layers, None if root is None else _Pass(root, layers), Notation(digits))
    diagram.columns = model.fitted_columns or ()
    picture, layout = diagram.placed(labelled=weights <= MOST_LABELLED)
    return Drawing(Painter(picture, layout, Scene(picture.captions[0]), colors))


class _Pass:
    """The model's first use in the graph behind `root`."""

    def __init__(self, root: Value, layers: Sequence[Sequence[Unit]]) -> None:
        network = Network(Graph(root))
        self.graph = graph = network.graph
        self.uses: dict[Unit, list[Neuron]] = {}
        by_weight = {neuron.w[0]: neuron for layer in layers for neuron in layer}
        for found in network.neurons:
            if neuron := by_weight.get(found.weights[0]):
                self.uses.setdefault(neuron, []).append(found)
        if not self.uses:
            raise not_its_pass(graph)
        self.rows = max(map(len, self.uses.values()))


class _Diagram:
    def __init__(self, layers: list[list[Unit]], run: _Pass | None, write: Notation) -> None:
        self.layers, self.run, self.write = layers, run, write
        self.sizes = [len(layers[0][0].w), *map(len, layers)]
        self.columns: Sequence[object] = ()  # the inputs' names, if they have any
        self.is_round = max(self.sizes) <= MOST_CIRCLES

    def _number(self, node: Value) -> float:
        return self.run.graph.numbers.get(node, node.number) if self.run else node.number

    def _grad(self, node: Value) -> float:
        return self.run.graph.grads.get(node, 0.0) if self.run else 0.0

    def _cells(self, node: Value, lead: str = "") -> list[Cell]:
        """Its number and, in a pass, its gradient."""
        cells = [Cell(self.write.number(self._number(node)), align="middle", lead=lead)]
        if self.run:
            grad = self._grad(node)
            cells.append(Cell(self.write.number(grad), "gradient" if grad else "muted", "middle"))
        return cells

    def _unit(self, layer: int, i: int) -> Card:
        if layer == len(self.layers):
            name = Name("ŷ", str(i + 1) * (self.sizes[layer] > 1))
            border, fill = "root_border", "root_fill"
        elif layer:
            name, border, fill = Name("a", f"{layer},{i + 1}"), "edge", "step_fill"
        else:
            name, border, fill = Name("x", str(i + 1)), "input_border", "background"
        cells = [Cell(str(name), align="middle", bold=True, size=14 if self.is_round else 12)]
        neurons = self.layers[layer - 1][i : i + 1] if layer else self.layers[0]
        uses = [self.run.uses[n][0] for n in neurons if n in self.run.uses] if self.run else []
        if uses:
            node = uses[0].output if layer else uses[0].inputs[i]
            if isinstance(node, Value):
                cells += self._cells(node)
            else:  # a user's module may leave its inputs as plain numbers
                cells.append(Cell(self.write.number(node), align="middle"))
        rows = [Row([cell]) for cell in cells] if self.is_round else [Row(cells)]
        family = 0 if self.is_round else layer  # whose members are of one size
        card = Card(rows, border, "circle" if self.is_round else "label", fill, order=(family, i))
        if self.run and layer and uses and uses[0].a is not None:
            links = (
                k for use in self.run.uses[neurons[0]] for k in self.run.graph.links[use.output]
            )
            card.state = "" if any(link.local for link in links) else "dead"
        return card

    def placed(self, labelled: bool) -> tuple[Picture, Layout]:
        units = [[self._unit(k, i) for i in range(size)] for k, size in enumerate(self.sizes)]
        names = ["input", *(f"layer {k}: {n[0].activation}" for k, n in enumerate(self.layers, 1))]
        headings = [_note([Cell(name, "muted", "middle")]) for name in names]
        wires, notes = [], {}
        strength = self._grad if self.run else self._number
        sizes = [abs(strength(w)) for layer in self.layers for neuron in layer for w in neuron.w]
        largest = max(filter(math.isfinite, sizes), default=0.0) or 1.0
        for k, layer in enumerate(self.layers):
            for neuron, unit in zip(layer, units[k + 1], strict=True):
                if neuron.b is not None and self.is_round:
                    notes[unit] = _note(self._cells(neuron.b, "b = "))
                for w, source in zip(neuron.w, units[k], strict=True):
                    ink = "positive" if self._number(w) >= 0 else "negative"
                    label = _note(self._cells(w)) if labelled else None
                    flow = min(1.0, abs(strength(w)) / largest) ** (1 if labelled else 2)
                    wires.append(Wire(source, unit, label, flow=flow, ink=ink, has_arrow=False))
                    wires[-1].state = "dead" if self.run and not strength(w) else ""
        if self.is_round:
            notes |= {
                unit: _note([Cell(printable(str(name)), "muted", "middle")])
                for unit, name in zip(units[0], self.columns, strict=False)
            }
        wires.sort(key=lambda wire: not wire.state)  # the dead ones lie underneath
        cards = [*(unit for column in units for unit in column), *headings, *notes.values()]
        picture = Picture(cards, wires, f"a {'-'.join(map(str, self.sizes))} network", [])
        picture.captions = [self._legend(wires)]
        layout = Layout(plans_of([picture]))
        self._place(layout, units, headings, notes, labelled)
        taken = [layout.box(card) for card in cards]
        for wire in wires:
            layout.routes[wire.id] = [(end,) for end in _ends(layout, wire)]
        for wire in wires if labelled else ():
            if not _place_label(layout, wire, taken):
                return self.placed(labelled=False)
        return picture, layout.finish([picture])

    def _place(
        self,
        layout: Layout,
        units: list[list[Card]],
        headings: list[Card],
        notes: dict[Card, Card],
        labelled: bool,
    ) -> None:
        def put(card: Card, middle: complex) -> None:
            layout.corners[card.id] = middle - complex(*layout.plans[card.id][:2]) / 2

        plans = [layout.plans[unit.id] for column in units for unit in column]
        wide, tall = max(plan.width for plan in plans), max(plan.height for plan in plans)
        row = tall + (50 if self.is_round else 8)
        row = max(row, min(125, 640 / max(self.sizes))) if labelled else row
        roomy = (
            340
            if labelled and (self.run or max(self.sizes) > 2)
            else max(190, row * max(self.sizes) / 2.5)
        )
        column = wide + max(70, min(roomy, (1500 - wide) / len(self.layers) - wide))
        for k, (heading, cards) in enumerate(zip(headings, units, strict=True)):
            put(heading, complex(k * column, -(max(self.sizes) - 1) / 2 * row - tall / 2 - 20))
            for i, card in enumerate(cards):
                middle = complex(k * column, (i - (len(cards) - 1) / 2) * row)
                put(card, middle)
                if card in notes:
                    put(notes[card], middle + 1j * (tall / 2 + 11))

    def _legend(self, wires: Sequence[Wire]) -> list[str]:
        first = "Blue: a positive weight.  Red: a negative one."
        if not self.run:
            return [f"{first}  Thick: a large one."]
        graph, rows = self.run.graph, self.run.rows
        first += "  Thick: its gradient is large."
        first += "  Dashed: no gradient flows." * any(wire.state for wire in wires)
        lines = [
            first,
            f"Each value is followed, in orange, by its gradient ∂{graph.name(graph.root)}/∂·.",
        ]
        if rows > 1:
            lines.append(
                f"The model is used {rows} times. The neurons show the first use, and the "
                "parameters' gradients are sums over all."
            )
        return lines + warnings(graph)


def _note(cells: list[Cell]) -> Card:
    return Card([Row(cells)], shape="note")


def _ends(layout: Layout, wire: Wire) -> tuple[complex, complex]:
    tail, head = layout.box(wire.tail), layout.box(wire.head)
    a, b = (complex(box.x + box.width / 2, box.y + box.height / 2) for box in (tail, head))
    along = (b - a) / abs(b - a) if wire.head.shape == "circle" else 1
    return a + along * tail.width / 2, b - along * head.width / 2


def _place_label(layout: Layout, wire: Wire, taken: list[Box]) -> bool:
    """On its own line, clear of every other label, and on as few other lines as can be."""
    assert wire.label is not None
    width, height, _ = layout.plans[wire.label.id]
    (start,), (end,) = layout.routes[wire.id]
    others = [(a, b) for (a,), (b,) in layout.routes.values() if (a, b) != (start, end)]
    choices = []
    for step in range(7, 45):
        at = start + (end - start) * step / 50
        box = Box(at.real - width / 2, at.imag - height / 2, width, height)
        if not any(box.is_near(other, 3) for other in taken):
            covered = sum(_crosses(a, b, box) for a, b in others)
            choices.append((covered, abs(step - 38), box))
    if choices:
        taken.append(min(choices)[2])
        layout.corners[wire.label.id] = complex(*taken[-1][:2])
    return bool(choices)


def _crosses(a: complex, b: complex, box: Box) -> bool:
    left, right = max(a.real, box.x), min(b.real, box.x + box.width)
    box = box._replace(y=box.y - 3, height=box.height + 6)
    ys = [a.imag + (b - a).imag * (x - a.real) / (b - a).real for x in (left, right)]
    return left < right and min(ys) < box.y + box.height and max(ys) > box.y
