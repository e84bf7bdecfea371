"""A card for each layer, with its weights above it, and on each wire a Jacobian."""

from collections.abc import Sequence
from functools import cached_property

from ...chain.graph import Link
from ...chain.names import Name
from ...chain.paths import counted
from ...chain.shares import Share, gradient_symbol, shares_from
from ...chain.tensors import Tensor, Tensors
from ...core.value import Value
from ..numbers import Writer
from ..picture import Card, Cell, Fact, Picture, Row, Wire
from . import tables
from .cards import equals, fraction, heading, label, lines_of, link_label, node_card
from .tables import Quantity

MOST_SHARES = 4  # rows of a batch that have a matrix of their own
MOST_SLOPES = 8  # rows of numbers in a wire's label


def by_layer(cells: Writer, tensors: Tensors, brief: bool) -> Picture:
    """A `brief` picture has heat maps for all but single numbers, and fewer equations."""
    return _Layers(cells, tensors, brief).picture()


class _Layers:
    def __init__(self, cells: Writer, tensors: Tensors, brief: bool) -> None:
        self.cells, self.tensors, self.brief = cells, tensors, brief
        self.graph, self.numbers, self.write = cells.graph, cells.numbers, cells.write
        self.is_reverse = self.numbers.seed is None
        self.cards: dict[Tensor, Card] = {}
        self.wires: list[Wire] = []
        self.weighed: set[Tensor] = set()  # the weights whose values are drawn already

    def picture(self) -> Picture:
        for tensor in self.tensors.all:
            is_shown = not self.numbers.nodes.isdisjoint(tensor.nodes)
            if tensor.nodes[0].op and is_shown and tensor not in self.cards:
                self._join(tensor, self._card(tensor))
        self._card(self.tensors.of[self.graph.root])
        layers = sum(bool(tensor.layers) for tensor in self.cards)
        rule = ["Each arrow carries a Jacobian."]
        if layers and self.is_reverse:
            rule.append(f"δ = {self.cells.derivative_name(Name('z'))}.")
        cards = list(dict.fromkeys(self.cards.values()))
        size = f"{counted(layers, 'layer')}, {counted(len(self.wires), 'edge')}"
        picture = self.numbers.picture(cards, self.wires, "layer", size, rule)
        if any(cell.heat for cell in picture.cells()):
            picture.legend.append("Maps: blue is positive, red negative and white 0, up to the ±.")
        if any(row.state == "dead" for card in cards for row in card.rows):
            picture.legend.append("Grey: the neuron is off.")
        return picture

    @cached_property
    def _shares(self) -> dict[tuple[Tensor, Tensor], Share]:
        return {(x, s.source): s for x in self.tensors.all for s in shares_from(self.tensors, x)}

    def _card(self, tensor: Tensor) -> Card:
        if tensor not in self.cards:
            if len(tensor.nodes) == 1 and not tensor.layers:
                self.cards[tensor] = node_card(self.cells, tensor.nodes[0])
            elif tensor.layers:
                self.cards[tensor] = self._layer(tensor)
                self.cards[self.tensors.activation(tensor) or tensor] = self.cards[tensor]
            else:
                self.cards[tensor] = self._other(tensor)
        return self.cards[tensor]

    # ---- Cards

    def _table(self, tensor: Tensor, quantities: list[Quantity]) -> list[Row]:
        rows, columns = tensor.shape
        batch = [f"row {j + 1}" for j in range(columns)] * tensor.is_batch
        if self._is_listed(tensor):
            names = (self.graph.name(x) for x in tensor.nodes)
            entries = range(1, rows * columns + 1) if tensor.layers else names
            return tables.as_columns(quantities, batch or list(map(str, entries)))
        if 1 in tensor.shape:
            return tables.as_strips(self.cells, quantities)
        if tables.fits_as_matrices(quantities, tensor.shape) and not self.brief:
            return tables.as_matrices(quantities, tensor.shape, batch)
        return tables.as_maps(self.cells, quantities, tensor.shape, 64 if self.brief else 112)

    def _is_listed(self, tensor: Tensor) -> bool:
        return 1 in tensor.shape and len(tensor.nodes) <= (1 if self.brief else tables.MOST_ROWS)

    def _other(self, tensor: Tensor) -> Card:
        cells, first = self.cells, tensor.nodes[0]
        border, fill = self.numbers.colors(first)
        definition = self.tensors.definition(tensor)
        rows = heading(cells, tensor.name, definition, fill, 12)
        if definition is None and first.op:
            example = (
                f"{self.graph.name(first)} = {self.write.formula(self.graph.definition(first))}"
            )
            rows.append(Row([Cell("\n".join(lines_of(f"{example}, …")), align="middle")], fill))
        quantities = [
            tables.values(cells, "value", tensor.nodes),
            tables.derivatives(cells, cells.derivative_name(tensor.name), tensor.nodes),
        ]
        return Card(rows + self._table(tensor, quantities), border)

    def _layer(self, z: Tensor) -> Card:
        cells, a = self.cells, self.tensors.activation(z)
        border, fill = self.numbers.colors((a or z).nodes[0])
        rows = [self._definition(x, fill) for x in (z, a) if x]
        quantities = [tables.values(cells, str(x.name), x.nodes) for x in (z, a) if x]
        slopes: list[float] = []
        if a:
            slopes = [sum((k.local for k in self.graph.links[x]), 0.0) for x in a.nodes]
            quantities.append(tables.derivatives(cells, cells.derivative_name(a.name), a.nodes))
            quantities.append(
                tables.others(cells, "∂a/∂z", slopes, Fact("slope", a.nodes, z.nodes))
            )
        name = str(self.tensors.deltas[z]) if self.is_reverse else cells.derivative_name(z.name)
        quantities.append(tables.derivatives(cells, name, z.nodes, bold=True))
        table = self._table(z, quantities)
        card = Card(rows + table, border, above=self._weights(z))
        if a:
            width = z.shape[1]
            off = [not any(slopes[k : k + width]) for k in range(0, len(slopes), width)]
            self.numbers.carry(card, [k for x in a.nodes for k in self.graph.links[x]])
            card.state = "dead" if all(off) else ""
            if self._is_listed(z):
                for row, node, slope in zip(table[1:], a.nodes, slopes, strict=True):
                    self.numbers.carry(row, self.graph.links[node])
                    row.state, row.node = "" if slope else "dead", node
            else:
                text = f"{sum(off)} of {len(off)} off{' in every row' * z.is_batch}" * any(off)
                fact = Fact("slope", a.nodes, z.nodes)
                card.rows.append(Row([Cell(text, "muted", "middle", fact=fact)]))
        card.rows += (row for x in (a, z) if x for row in self._equation(x))
        assert card.above is not None
        self.wires.append(Wire(card.above, card))
        own = self._parameters(z)
        links = [k for x in z.nodes for k in self.graph.links[x] if k.source in own]
        self.numbers.carry(self.wires[-1], links)
        card.above.edges = self.wires[-1].edges
        return card

    def _definition(self, tensor: Tensor, fill: str) -> Row:
        term = self.tensors.definition(tensor)
        text = f"{tensor.name} = {self.write.formula(term)}" if term else str(tensor.name)
        return Row([Cell("\n".join(lines_of(text)), align="middle", bold=True)], fill)

    def _equation(self, tensor: Tensor) -> list[Row]:
        """How its gradient comes from those after it."""
        users = self.tensors.users[tensor]
        if self.brief or not (self.cells.formulas and self.is_reverse and 0 < len(users) <= 2):
            return []
        if any(user.nodes[0] is self.graph.root for user in users):
            return []  # the wire's label says it
        terms = " + ".join(self._shares[user, tensor].forms(self.write).symbols for user in users)
        lead = f"{gradient_symbol(self.tensors, tensor, self.write)} = "
        text, fact = "\n".join(lines_of(terms)), Fact("slope", [users[0].nodes[0]])
        return [Row([Cell(text, "muted", "middle", fact=fact, lead=lead)])]

    # ---- Weights

    def _parameters(self, z: Tensor) -> set[Value]:
        layer = z.layers[0]
        return {*layer.W.nodes, *(layer.b.nodes if layer.b else ())}

    def _weights(self, z: Tensor) -> Card:
        """W with b as its last column: values, gradients and, if they have other uses, shares."""
        cells, weights, bias = self.cells, self.tensors.weights(z), self.tensors.bias(z)
        neurons = z.layers[0].neurons
        nodes = [parameter for neuron in neurons for parameter in neuron.parameters]
        shape = len(neurons), len(neurons[0].parameters)
        title = (
            f"{weights.name} ({shape[0]}×{weights.shape[1]})"
            + f" and {bias and bias.name}" * bool(bias)
        )
        rows = [Row([Cell(title, align="middle", bold=True)], "parameter_fill")]
        own = self.tensors.of[nodes[0]]
        shares = self._row_shares(z, nodes) if self.is_reverse else []
        name = cells.derivative_name() if shares or not self.is_reverse else "gradient"
        whole = [tables.values(cells, "value", nodes), tables.derivatives(cells, name, nodes)]
        if shares and own in self.weighed:
            whole = []
        self.weighed.add(own)
        everything = [*whole[:1], *shares, *whole[1:]]
        if tables.fits_as_matrices(everything, shape) and not (self.brief and len(nodes) > 2):
            header = [str(j + 1) for j in range(weights.shape[1])] + ["b"] * bool(bias)
            rows += tables.as_matrices(everything, shape, header)
        else:
            side = 64 if self.brief else 112
            if len(shares) <= 1:
                rows += tables.as_maps(cells, everything, shape, side)
            else:
                rows += tables.as_maps(cells, whole, shape, side) if whole else []
                rows += tables.as_maps(cells, shares, shape, side // 2)
                rows += self._example(nodes, shares)
        if not shares:
            known = (x for x in (weights, bias) if x in self.tensors.users)
            rows += (row for x in known if x for row in self._equation(x))
        return Card(rows, "parameter_border")

    def _row_shares(self, z: Tensor, nodes: Sequence[Value]) -> list[Quantity]:
        """The parts of these parameters' gradients, unless all comes from this one use."""
        uses, flow = self.graph.uses, self.numbers.flow
        if all(len(uses[node]) == 1 for node in nodes):
            return []
        shown = min(z.shape[1], MOST_SHARES)
        column = {x: j for j in range(shown) for x in z.column(j)}
        parts = [[0.0] * len(nodes) for _ in range(shown + 1)]
        heads: list[dict[Value, None]] = [{} for _ in parts]
        for k, node in enumerate(nodes):
            for link in uses[node]:
                j = column.get(link.node, shown)
                parts[j][k] += flow(link)
                heads[j][link.node] = None
        names = (
            [*(f"row {j + 1}" for j in range(shown)), "the rest"] if z.is_batch else ["from here"]
        )
        return [
            tables.others(self.cells, name, part, Fact("share", list(users), nodes))
            for name, part, users in zip(names, parts, heads, strict=False)
            if users
        ]

    def _example(self, nodes: Sequence[Value], shares: Sequence[Quantity]) -> list[Row]:
        """The sum of the shares in numbers, for the largest gradient."""
        k = max(range(len(nodes)), key=lambda k: abs(self.numbers.derivative(nodes[k])))
        total = self.numbers.derivative(nodes[k])
        sides = self.write.sum_sides([share.numbers[k] for share in shares], total)
        name = self.cells.derivative_name(self.graph.name(nodes[k]))
        text = "\n".join(lines_of(" = ".join([name, *sides]), 40))
        return [Row([Cell(text, "gradient", "middle", fact=Fact("grad", nodes))])]

    # ---- Wires

    def _join(self, user: Tensor, card: Card) -> None:
        own = self._parameters(user) if user.layers else ()
        by_source: dict[Tensor, list[Link]] = {}
        for node in user.nodes:
            for link in self.numbers.links(node):
                if link.source not in own:
                    by_source.setdefault(self.tensors.of[link.source], []).append(link)
        for source, links in by_source.items():
            alone = len(user.nodes) == len(source.nodes) == 1
            for some in ([link] for link in links) if alone else [links]:
                tag = link_label(self.cells, some[0]) if alone else self._label(user, source, some)
                self.wires.append(Wire(self._card(source), card, tag))
                self.numbers.carry(self.wires[-1], some)

    def _label(self, user: Tensor, source: Tensor, links: list[Link]) -> Card:
        fact = Fact("slope", user.nodes, source.nodes)
        formula = self._shares[user, source].slope(self.write)
        one_each = len({link.source for link in links}) == len(links)
        if user.layers and source in self.tensors.inputs(user)[1]:
            numbers = []  # they stand above the layer
        else:
            numbers = self._slopes(user, source, links, one_each, fact)
            if formula and one_each and len(user.nodes) > 1 and user.shape == source.shape:
                formula = f"diag({formula})"
            elif one_each and len(user.nodes) > 1 and not (user.is_batch and user.shape[0] == 1):
                formula = ""
        if not self.cells.formulas:
            return label(numbers or [Row([Cell(formula, align="middle", fact=fact)])])
        remark = "direct" * self._has_detour(user, source)
        top = [fraction(self.cells, user.name, source.name, remark)]
        top += [equals([formula], fact)] * bool(formula)
        return label([Row(top), *(() if formula and self.brief else numbers)])

    def _slopes(
        self, user: Tensor, source: Tensor, links: list[Link], one_each: bool, fact: Fact
    ) -> list[Row]:
        """One for each entry of the source, if that has only one. Else the whole Jacobian."""
        position, count = self.tensors.position, len(source.nodes)
        shape = source.shape if one_each else (len(user.nodes), count)
        shape = (shape[1], 1) if shape[0] == 1 else shape
        entries: dict[int, float] = {}
        for link in links:
            k = position[link.source] + (0 if one_each else count * position[link.node])
            entries[k] = entries.get(k, 0.0) + link.local
        if shape[0] <= MOST_SLOPES and shape[1] <= 5 and not self.brief:
            grid = (
                [entries.get(i * shape[1] + j, 0.0) for j in range(shape[1])]
                for i in range(shape[0])
            )
            columns = zip(*([self.cells.text(x) for x in row] for row in grid), strict=True)
            cells = [Cell("\n".join(column), align="end", fact=fact) for column in columns]
            return [Row([Cell(), *cells, Cell()])]
        shape = (-(-shape[0] // 16), 16) if shape[1] == 1 and shape[0] > 16 else shape
        heat, largest = tables.heat_map(entries.items(), shape, (80, 80))
        scale = Cell(self.cells.text(largest), align="middle", fact=fact, lead="±")
        return [Row([Cell(heat=heat, fact=fact)]), Row([scale])]

    def _has_detour(self, user: Tensor, source: Tensor) -> bool:
        return any(
            self._behind[other] >> self._index[source] & 1 for other in self.tensors.sources[user]
        )

    @cached_property
    def _index(self) -> dict[Tensor, int]:
        return {tensor: k for k, tensor in enumerate(self.tensors.all)}

    @cached_property
    def _behind(self) -> dict[Tensor, int]:
        """For each tensor, a bit for each one that it depends on."""
        behind = dict.fromkeys(self.tensors.all, 0)
        for tensor in self.tensors.all:
            for source in self.tensors.sources[tensor]:
                behind[tensor] |= behind[source] | 1 << self._index[source]
        return behind
