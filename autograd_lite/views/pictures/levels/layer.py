"""A card for each layer, with its weights above it, and on each wire a Jacobian."""

from ....chain.formulas.names import Name
from ....chain.graph import equations
from ....chain.graph.boxes import Link
from ....chain.graph.paths import counted
from ....chain.network.network import Network
from ....chain.network.tensor import Tensor
from ....core.value import Value
from ..numbers import Writer
from ..picture import Card, Cell, Fact, Meaning, Picture, Row, Wire
from . import tables
from .cards import equation, example, heading, in_lines, label, link_label, node_card
from .tables import Quantity, Room
from .weights import Weights

MOST_SLOPES = 8  # rows of numbers in a wire's label
LONGEST_SLOPE = 44  # characters of a formula, past which the numbers say it better


def by_layer(cells: Writer, network: Network, room: Room) -> Picture:
    return _Layers(cells, network, room).picture()


class _Layers:
    def __init__(self, cells: Writer, network: Network, room: Room) -> None:
        self.cells, self.network, self.room = cells, network, room
        self.graph, self.numbers, self.write = cells.graph, cells.numbers, cells.write
        self.is_reverse = self.numbers.seed is None
        self.weights = Weights(cells, network, room)
        self.cards: dict[Tensor, Card] = {}
        self.wires: list[Wire] = []
        self._leaves_out = self._has_softmax = False

    def picture(self) -> Picture:
        for tensor in self.network.tensors:
            is_shown = not self.numbers.nodes.isdisjoint(tensor.boxes)
            if tensor.is_computed and is_shown and tensor not in self.cards:
                self._join(tensor, self._card(tensor))
        self._card(self.network.of[self.graph.root])
        layers = sum(tensor in self.network.layers for tensor in self.cards)
        rule = ["Each arrow carries a Jacobian."]
        if layers and self.is_reverse:
            rule.append(f"δ = {self.cells.derivative_name(Name('z'))}.")
        rule += ["The shares add up to the gradient."] * self.weights.has_shares
        rule += ["Inputs and targets are left out."] * self._leaves_out
        cards = list(dict.fromkeys(self.cards.values()))
        size = f"{counted(layers, 'layer')}, {counted(len(self.wires), 'edge')}"
        picture = self.cells.picture(cards, self.wires, "layer", size, rule)
        if any(cell.heat for cell in picture.cells()):
            picture.legend.append("Maps: blue is positive, red negative and blank 0, up to the ±.")
        if any(cell.heat and cell.heat.is_sample for cell in picture.cells()):
            picture.legend.append("Large maps skip rows and columns.")
        if any(row.state == "dead" and row.node is not None for card in cards for row in card.rows):
            picture.legend.append("Grey: the neuron is off.")
        return picture

    # ---- Cards

    def _card(self, tensor: Tensor) -> Card:
        if tensor not in self.cards:
            if tensor in self.network.layers:
                self.cards[tensor] = self._layer(tensor)
                self.cards[self.network.activation(tensor) or tensor] = self.cards[tensor]
            elif self._is_weights(tensor):  # its numbers stand above its layer
                name = Row([Cell(str(tensor.name), align="middle", bold=True)], "parameter_fill")
                self.cards[tensor] = Card([name], "parameter_border")
            elif len(tensor.nodes) == 1:
                (node,) = tensor.boxes
                definition = self.network.definition(tensor)
                small = self.room.is_bare or (not node.op and self.room.is_tight)
                self.cards[tensor] = node_card(
                    self.cells, node, small=small, formula=definition, name=tensor.name
                )
            else:
                self.cards[tensor] = self._other(tensor)
        return self.cards[tensor]

    def _is_weights(self, tensor: Tensor) -> bool:
        return tensor in self.network.parameters

    def _is_left_out(self, tensor: Tensor) -> bool:
        first = tensor.boxes[0]
        is_data = not (first.op or first in self.numbers.params or self._is_weights(tensor))
        return is_data and self.room.is_core

    def _table(self, tensor: Tensor, quantities: list[Quantity]) -> list[Row]:
        quantities = quantities[-1:] if self.room.is_bare else quantities
        if len(tensor.nodes) == len(quantities) == 1:
            return [Row([Cell(quantities[0].name, quantities[0].ink), quantities[0].cell(0)])]
        batch = [f"row {j + 1}" for j in range(tensor.shape[1])] * tensor.is_batch
        if self.room.lists(tensor.shape):
            names = (self.graph.name(x) if isinstance(x, Value) else "" for x in tensor.nodes)
            count = len(tensor.nodes)
            entries = (
                [""]
                if count == 1
                else range(1, count + 1)
                if tensor in self.network.layers
                else names
            )
            return tables.as_columns(quantities, batch or list(map(str, entries)))
        if 1 in tensor.shape:
            return tables.as_strips(self.cells, quantities, self.room.side)
        if self.room.spells_out(len(quantities), tensor.shape):
            return tables.as_matrices(quantities, tensor.shape, batch)
        return tables.as_maps(self.cells, quantities, tensor.shape, self.room.side)

    def _other(self, tensor: Tensor) -> Card:
        cells, first = self.cells, tensor.boxes[0]
        border, fill = self.numbers.colors(first)
        definition = self.network.definition(tensor)
        rows = heading(cells, tensor.name, definition, fill, 12)
        if definition is None and first.op:
            rows.append(example(cells, first, fill))
        quantities = [
            tables.entries(cells, "value", tensor, True),
            tables.entries(cells, cells.derivative_name(tensor.name), tensor, False),
        ]
        return Card(rows + self._table(tensor, quantities), border)

    def _layer(self, z: Tensor) -> Card:
        cells, a = self.cells, self.network.activation(z)
        border, fill = self.numbers.colors((a or z).boxes[0])
        delta = str(z.delta) if self.is_reverse else cells.derivative_name(z.name)
        quantities = [tables.values(cells, str(x.name), x.boxes) for x in (z, a) if x]
        slopes = None
        if a:
            local = [sum((k.local for k in self.graph.links[x]), 0.0) for x in a.boxes]
            slopes = tables.others(cells, "∂a/∂z", local, Fact("local", a.boxes, z.boxes))
            derivatives = tables.derivatives(cells, cells.derivative_name(a.name), a.boxes)
            quantities += (derivatives, slopes) if self.is_reverse else (slopes,)
        quantities.append(tables.derivatives(cells, delta, z.boxes, bold=True))
        if a and not self.is_reverse:
            quantities.append(derivatives)
        if a and self.room.is_tight:
            quantities = [quantities[1], quantities[-1]]
        table = self._table(z, quantities)
        above, links = self.weights.card(z)
        card = Card([self._definition(x, fill) for x in (z, a) if x] + table, border, above=above)
        if a and slopes:
            self._show_off_neurons(card, table[1:], a, slopes)
        card.rows += (row for x in (a, z) if x for row in self._equation(x))
        for parameter in (*self.network.layers[z].weights, *self.network.layers[z].bias):
            if self.network.users[parameter] == [z]:
                above.rows += self._equation(parameter)
        if self.room.is_core and len(above.rows) == 1:
            (row,), card.above = above.rows, None
            self.numbers.carry(row, links)
            card.rows.append(row)
            return card
        self.wires.append(Wire(above, card))
        self.numbers.carry(self.wires[-1], links)
        above.edges = self.wires[-1].edges
        return card

    def _show_off_neurons(self, card: Card, rows: list[Row], a: Tensor, slopes: Quantity) -> None:
        local, width = slopes.numbers, a.shape[1]
        off = [not any(local[k : k + width]) for k in range(0, len(local), width)]
        self.numbers.carry(card, [link for node in a.boxes for link in self.graph.links[node]])
        card.state = "dead" if all(off) else ""
        if self.room.lists(a.shape) and not self.room.is_bare:
            for row, node, slope in zip(rows, a.boxes, local, strict=True):
                self.numbers.carry(row, self.graph.links[node])
                row.state, row.node = "" if slope else "dead", node
        elif any(op and op.gate for op in {node.op for node in a.boxes}):
            text = f"{sum(off)} of {len(off)} off{' in every row' * a.is_batch}"
            card.rows.append(Row([Cell(text, "muted", "middle", fact=slopes.fact)]))

    def _definition(self, tensor: Tensor, fill: str) -> Row:
        term = self.network.definition(tensor)
        text = f"{tensor.name} = {self.write.formula(term)}" if term else str(tensor.name)
        return Row([Cell(in_lines(text), align="middle", bold=True)], fill)

    def _equation(self, tensor: Tensor) -> list[Row]:
        """How its gradient comes from those after it."""
        users = self.network.users[tensor]
        if not (self.room.equations and self.cells.formulas and self.is_reverse):
            return []
        if not 0 < len(users) <= 2 or any(user.boxes[0] is self.graph.root for user in users):
            return []  # the wires' labels say it
        terms = " + ".join(
            self.write.side(self.network.contribution(user, tensor).symbols) for user in users
        )
        lead = f"{self.write.formula(tensor.upstream)} = "
        text, fact = in_lines(terms), Fact("local", [users[0].boxes[0]])
        return [Row([Cell(text, "muted", "middle", fact=fact, lead=lead)])]

    # ---- Wires

    def _join(self, user: Tensor, card: Card) -> None:
        own = set(self.weights.of(user)) if user in self.network.layers else ()
        by_source: dict[Tensor, list[Link]] = {}
        for node in user.boxes:
            for link in self.numbers.links(node):
                if link.source not in own:
                    by_source.setdefault(self.network.of[link.source], []).append(link)
        singles = (x for x in (user, *self.network.sources[user]) if len(x.nodes) == 1)
        is_plain = len(user.nodes) == 1 and all(
            x.name == self.graph.name(x.boxes[0]) for x in singles
        )
        # Data comes last, which puts it below the layers and clear of their weights.
        for source in sorted(by_source, key=lambda source: not source.boxes[0].op):
            if self._is_left_out(source):
                self._leaves_out = True
                continue
            links = by_source[source]
            alone = is_plain and len(source.nodes) == 1
            for some in ([link] for link in links) if alone else [links]:
                tag = (
                    link_label(self.cells, some[0], self.room.is_bare)
                    if alone
                    else self._label(user, source, some)
                )
                self.wires.append(Wire(self._card(source), card, tag))
                self.numbers.carry(self.wires[-1], some)

    def _label(self, user: Tensor, source: Tensor, links: list[Link]) -> Card:
        fact, share = (
            Fact("local", user.boxes, source.boxes),
            self.network.contribution(user, source),
        )
        formula = self.write.side(share.jacobian) if share.jacobian else ""
        is_weights = bool(formula) and user in self.network.layers and not self._is_weights(source)
        one_each = len({link.source for link in links}) == len(links)
        numbers = [] if is_weights else self._slopes(user, source, links, one_each, fact)
        formula = (
            formula
            if is_weights or len(formula) <= LONGEST_SLOPE // (1 + self.room.is_tight)
            else ""
        )
        sides = [formula] * bool(formula)
        if formula and one_each and not is_weights and user.shape[0] > 1:
            sides = [f"diag({formula})"] * (user.shape == source.shape)
            if sides and formula == "1" and self.cells.formulas:
                sides, numbers = ["I"], []
        if len(user.nodes) == len(source.nodes) == 1 and self.cells.formulas:
            number = self.cells.text(sum(link.local for link in links))
            sides, numbers = list(dict.fromkeys([*sides, number])), []
        if is_weights and (self.room.is_tight or not self.cells.formulas):
            return label([Row([Cell(formula, align="middle", fact=fact)])])
        is_written = self.cells.formulas or self.room.is_bare
        if share.jacobian and formula and is_written and not self._has_softmax:
            for alias in equations.aliases([share.jacobian]):
                name, *sides = self.write.sides(alias)
                self.cells.meanings.append(Meaning(f"{name} = {sides[0]}"))
                self._has_softmax = True  # one line serves for every step of a recurrence
        if self.room.is_bare and sides:
            return label([Row([Cell(sides[-1], align="middle", fact=fact)])])
        if not self.cells.formulas or (self.room.is_bare and not sides):
            return label(numbers)
        remark = "direct" * self.network.has_detour(source, user)
        top = equation(self.cells, user.name, source.name, remark, sides, fact)
        if not sides and not self.room.equations and self._is_weights(source):
            largest = self.cells.text(max(abs(link.local) for link in links))
            return label([top, Row([Cell(largest, align="middle", fact=fact, lead="up to ±")])])
        is_even = len({link.local for link in links}) == 1
        is_said = sides and (is_even or not self.room.equations or self._is_weights(source))
        return label([top, *(() if is_said else numbers)])

    def _slopes(
        self, user: Tensor, source: Tensor, links: list[Link], one_each: bool, fact: Fact
    ) -> list[Row]:
        """One for each entry of the source, if that has only one. Else the whole Jacobian."""
        position, count = self.network.position, len(source.nodes)
        rows, columns = source.shape if one_each else (len(user.nodes), count)
        rows, columns = (columns, 1) if rows == 1 else (rows, columns)
        entries: dict[int, float] = {}
        for link in links:
            k = position[link.source] + (0 if one_each else count * position[link.node])
            entries[k] = entries.get(k, 0.0) + link.local
        if rows <= min(MOST_SLOPES, self.room.listed) and columns <= min(5, self.room.listed):
            texts = [self.cells.text(entries.get(k, 0.0)) for k in range(rows * columns)]
            grid = ("\n".join(texts[j::columns]) for j in range(columns))
            return [Row([Cell(), *(Cell(text, align="end", fact=fact) for text in grid), Cell()])]
        shape = (-(-rows // 16), min(rows, 16)) if columns == 1 else (rows, columns)
        heat, largest = tables.sparse_map(entries, shape, (80, 80))
        scale = Cell(self.cells.text(largest), align="middle", fact=fact, lead="±")
        return [Row([Cell(heat=heat, fact=fact)]), Row([scale])]
