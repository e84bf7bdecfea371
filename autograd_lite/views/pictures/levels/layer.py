"""The coarsest level: a card for each layer, vector or matrix.

A wire between vectors carries their Jacobian. A matrix has the equation of its gradient on its
card instead, since the Jacobian between two matrices says less. A layer's weights stand above it.
"""

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from ....chain.formulas.matrices import Shape
from ....chain.formulas.names import Name
from ....chain.formulas.terms import ONE, Arithmetic, Infix, is_scalar, subterms
from ....chain.graph.boxes import Link
from ....chain.graph.neurons import Scalar
from ....chain.graph.paths import counted
from ....chain.network.network import Network
from ....chain.network.partition import Contribution
from ....chain.network.tensor import Layer, Tensor
from ....core.support.groups import group_of
from ....core.value import Value
from ..picture import Card, Cell, Fact, Picture, Row, Wire
from . import grids
from .edge import derivative_row, first_entry, heading, label, link_label, node_card
from .grids import Quantity
from .numbers import Writer

MOST_USERS = 4  # whose contributions an equation adds up
MOST_EXAMPLES = 4  # whose contributions have a matrix each. The last may stand for all the rest.
MOST_LOCALS = 8, 5  # rows and columns of numbers in a wire's label
LONGEST_JACOBIAN = 44  # characters of a formula, past which the numbers say it better


class Look(Enum):
    """How much the cards show. Each look's value is the side of its heat maps."""

    NUMBERS = 112  # values, gradients and equations; only what is large is a map
    MAPS = 48  # values and gradients, all as maps
    GRADIENTS = 24  # only the maps of gradients, with no cards for inputs or weights


def is_matrix(tensor: Tensor) -> bool:
    """Whether this is a grid in its own right, and not vectors side by side."""
    return tensor.shape[1] > 1 and not tensor.is_batch


def has_grids(network: Network) -> bool:
    """Whether the user has named a computed matrix, which only this level shows whole."""
    return any(x.group and x.is_computed and is_matrix(x) for x in network.tensors)


def by_layer(cells: Writer, network: Network, look: Look, keeps_inputs: bool) -> Picture:
    return _Layers(cells, network, look, keeps_inputs).picture()


class _Layers:
    def __init__(self, cells: Writer, network: Network, look: Look, keeps_inputs: bool) -> None:
        self.cells, self.network, self.look = cells, network, look
        self.graph, self.numbers = cells.graph, cells.numbers
        self._keeps_inputs = keeps_inputs or look is not Look.GRADIENTS
        self._has_equations = look is Look.NUMBERS and cells.formulas and self.numbers.is_reverse
        self._weights = _Weights(cells, network, look)
        self._cards: dict[Tensor, Card] = {}
        self._wires: list[Wire] = []
        self._notes: dict[str, None] = {}

    def picture(self) -> Picture:
        for tensor in self.network.tensors:
            is_shown = not self.numbers.nodes.isdisjoint(tensor.boxes)
            if tensor.is_computed and is_shown and tensor not in self._cards:
                self._join(tensor, self._card(tensor))
        self._card(self.network.of[self.graph.root])
        layers = sum(tensor in self.network.layers for tensor in self._cards)
        rule = ["An arrow's label is its Jacobian."] * any(wire.label for wire in self._wires)
        if layers and self.numbers.is_reverse:
            rule.append(f"δ = {self.cells.derivative_name(Name('z'))}.")
        rule += ["The contributions add up to the gradient."] * self._weights.has_contributions
        cards = list(dict.fromkeys(self._cards.values()))
        size = counted(layers, "layer") if layers else counted(len(cards), "tensor")
        size += f", {counted(len(self._wires), 'edge')}"
        return self.cells.picture(cards, self._wires, "layer", size, [*rule, *self._notes])

    # ---- Cards

    def _card(self, tensor: Tensor) -> Card:
        if tensor in self._cards:
            return self._cards[tensor]
        if layer := self.network.layers.get(tensor):
            card = self._cards[layer.output] = self._layer(layer)
        elif self._is_weights(tensor):  # its numbers stand above its layer
            card = Card(
                heading(self.cells, tensor.name, None, "parameter_fill"), "parameter_border"
            )
        elif tensor.is_lone:
            definition, small = self.network.definition(tensor), self.look is not Look.NUMBERS
            card = node_card(self.cells, tensor.boxes[0], small, definition, tensor.name)
        else:
            card = self._tensor(tensor)
        if not layer and not self._is_weights(tensor) and self._needs_equation(tensor):
            card.rows += self._equation(tensor)
        self._cards[tensor] = card
        return card

    def _needs_equation(self, tensor: Tensor) -> bool:
        """Whether a gradient has a formula that the labels of its wires do not give."""

        def is_unsaid(user: Tensor) -> bool:
            if is_matrix(user) or tensor.is_lone or user.is_lone:
                return is_matrix(user)
            part = self.network.contribution(user, tensor)
            return part.jacobian is None and part.derivative not in subterms(part.term)

        users = self.network.users[tensor]
        return self._has_equations and (is_matrix(tensor) or any(map(is_unsaid, users)))

    def _is_weights(self, tensor: Tensor) -> bool:
        return tensor in self.network.parameters and not tensor.is_computed

    def _tensor(self, tensor: Tensor) -> Card:
        cells = self.cells
        first = next((node for node in tensor.boxes if node.op), tensor.boxes[0])
        border, fill = self.numbers.colors(first)
        definition = self.network.definition(tensor)
        rows = heading(cells, tensor.name, definition, fill)
        if definition is None and first.op:
            rows.append(first_entry(cells, first, fill))
        quantities = [
            grids.values(cells, "value", tensor.nodes),
            grids.derivatives(cells, cells.derivative_name(tensor.name), tensor.nodes),
        ]
        names = [
            cells.name(x if isinstance(x, Value) else tensor.entry_name(i))
            for i, x in enumerate(tensor.nodes[: grids.MOST_ROWS])
        ]
        card = Card(rows + self._table(tensor, quantities, names), border)
        if first.op and is_matrix(tensor):  # Q, K and V stand in the order of their making
            card.order = tensor.shape, first.order
        return card

    def _lists(self, tensor: Tensor) -> bool:
        """Whether a tensor is a vector that is shown in numbers, one row for each entry."""
        is_vector = 1 in tensor.shape and not is_matrix(tensor)
        return is_vector and self.look is Look.NUMBERS and len(tensor.nodes) <= grids.MOST_ROWS

    def _table(self, tensor: Tensor, quantities: list[Quantity], names: list[str]) -> list[Row]:
        quantities = quantities[-1:] if self.look is Look.GRADIENTS else quantities
        examples = grids.examples(tensor.shape[1]) * tensor.is_batch
        if self._lists(tensor):
            return grids.as_columns(quantities, examples or names)
        if tensor.is_lone:
            return [Row([Cell(q.name, q.ink), q.cell(0)]) for q in quantities]
        if 1 in tensor.shape and not is_matrix(tensor):
            return grids.as_strips(self.cells, quantities, self.look.value)
        if self.look is Look.NUMBERS and grids.fits_in_numbers(len(quantities), tensor.shape):
            return grids.as_matrices(quantities, tensor.shape, examples)
        if len(quantities) == 1:
            return [grids.as_line(self.cells, quantities[0], tensor.shape, self.look.value)]
        side = self.look.value if len(quantities) == 2 else Look.MAPS.value
        return grids.as_maps(self.cells, quantities, tensor.shape, side)

    def _equation(self, tensor: Tensor) -> list[Row]:
        """Return the row that says how a gradient comes from those after it."""
        users = self.network.users[tensor]
        if not (self._has_equations and 0 < len(users) <= MOST_USERS):
            return []
        if users == [self.network.of[self.graph.root]] and not is_matrix(tensor):
            return []  # the wire's label says it
        terms = tuple(self.network.contribution(user, tensor).symbols for user in users)
        name = self.cells.write.formula(tensor.upstream)
        text = self.cells.lines(name, self.cells.formula(Infix("+", terms)), width=36)
        return [Row([Cell(text, align="middle")])]

    # ---- Layers

    def _layer(self, layer: Layer) -> Card:
        cells, z = self.cells, layer.z
        border, fill = self.numbers.colors(layer.output.boxes[0])
        parts = [x for x in (z, layer.a) if x]
        rows = []
        for part in parts:
            definition = self.network.definition(part)
            sides = [cells.name(part.name), *map(cells.formula, filter(None, [definition]))]
            rows.append(Row([Cell(cells.lines(*sides), align="middle", bold=True)], fill))
        names = [""] if z.is_lone else [str(i + 1) for i in range(z.shape[0])]
        table = self._table(z, self._quantities(layer), names)
        card = Card(rows + table, border)
        if layer.a:
            self._show_off_neurons(card, table[1:], layer.a)
        card.rows += (row for part in reversed(parts) for row in self._equation(part))

        weights = self._weights.rows(layer)
        own = _parameters(layer)
        links = [k for node in z.boxes for k in self.graph.links[node] if k.source in own]
        if self.look is Look.GRADIENTS:
            for row in weights:
                self.numbers.carry(row, links)
            card.rows += weights
            return card
        for tensor in (*layer.weights, *layer.bias):
            weights += self._equation(tensor) if self.network.users[tensor] == [z] else ()
        card.above = Card(weights, "parameter_border")
        self._wires.append(Wire(card.above, card))
        self.numbers.carry(self._wires[-1], links)
        card.above.edges = self._wires[-1].edges
        return card

    def _quantities(self, layer: Layer) -> list[Quantity]:
        """Return z, a, and then the derivatives in the order in which the pass finds them."""
        cells, z, a, is_reverse = self.cells, layer.z, layer.a, self.numbers.is_reverse
        delta = cells.name(z.delta) if z.delta and is_reverse else cells.derivative_name(z.name)
        by_z = grids.derivatives(cells, delta, z.nodes, bold=True)
        output = grids.values(cells, cells.name(layer.output.name), layer.output.nodes)
        if a is None or self.look is not Look.NUMBERS:
            return [output, by_z]
        by_a = grids.derivatives(cells, cells.derivative_name(a.name), a.nodes)
        local = grids.others(cells, "∂a/∂z", self._locals(a), Fact("local", a.boxes, z.boxes))
        derivatives = [by_a, local, by_z] if is_reverse else [local, by_z, by_a]
        return [grids.values(cells, cells.name(z.name), z.nodes), output, *derivatives]

    def _locals(self, a: Tensor) -> list[float]:
        return [sum((link.local for link in self.graph.links[node]), 0.0) for node in a.boxes]

    def _show_off_neurons(self, card: Card, rows: list[Row], a: Tensor) -> None:
        local, width = self._locals(a), a.shape[1]
        off = [not any(local[k : k + width]) for k in range(0, len(local), width)]
        self.numbers.carry(card, [link for node in a.boxes for link in self.graph.links[node]])
        card.state = "dead" if all(off) else ""
        if self._lists(a):
            for row, node, derivative in zip(rows, a.boxes, local, strict=True):
                self.numbers.carry(row, self.graph.links[node])
                row.state, row.node = "" if derivative else "dead", node
            self._notes |= dict.fromkeys(["Grey: the neuron is off."] * (not all(local)))
        elif any(op and op.gate for op in {node.op for node in a.boxes}):
            text = f"{sum(off)} of {len(off)} off{' in every example' * a.is_batch}"
            card.rows.append(Row([Cell(text, "muted", "middle", fact=Fact("local", a.boxes))]))

    # ---- Wires

    def _join(self, user: Tensor, card: Card) -> None:
        """Add the wires into a tensor, but for those from a layer's own weights."""
        network = self.network
        own = _parameters(network.layers[user]) if user in network.layers else set()
        by_source: dict[Tensor, list[Link]] = {}
        for node in user.boxes:
            for link in self.numbers.links(node):
                if link.source not in own:
                    by_source.setdefault(network.of[link.source], []).append(link)
        is_scalar = all(
            x.is_lone and x.name == self.graph.name(x.boxes[0])
            for x in (user, *network.sources[user])
        )
        # Data comes last, which puts it below the layers and clear of their weights.
        for source in sorted(by_source, key=lambda source: not source.is_computed):
            is_input = not (source.is_computed or self._is_weights(source))
            if is_input and source.boxes[0] not in self.numbers.params and not self._keeps_inputs:
                self._notes["Inputs and targets are left out."] = None
                continue
            for links in zip(by_source[source]) if is_scalar else [by_source[source]]:
                if is_scalar:
                    tag: Card | None = link_label(
                        self.cells, links[0], self.look is not Look.NUMBERS
                    )
                else:
                    tag = self._jacobian(user, source, links)
                self._wires.append(Wire(self._card(source), card, tag))
                self.numbers.carry(self._wires[-1], links)

    def _jacobian(self, user: Tensor, source: Tensor, links: Sequence[Link]) -> Card | None:
        """Return a wire's label: the Jacobian's formula, and its numbers where they add to that."""
        if is_matrix(user) or (is_matrix(source) and not self._is_weights(source)):
            return None
        cells, fact = self.cells, Fact("local", user.boxes, source.boxes)
        contribution = self.network.contribution(user, source)
        sides = (
            self._formulas(contribution) if cells.formulas or user in self.network.layers else []
        )
        is_weights = bool(sides) and user in self.network.layers  # its numbers stand above
        if user.is_lone and source.is_lone:
            sides = list(dict.fromkeys([*sides, cells.text(sum(link.local for link in links))]))
        if self.look is not Look.NUMBERS or (is_weights and not cells.formulas):
            is_short = sides and len(sides[-1]) <= LONGEST_JACOBIAN // 2
            return label(Row([Cell(sides[-1], align="middle", fact=fact)])) if is_short else None
        is_even = len({link.local for link in links}) == 1
        is_said = is_weights or (sides and (is_even or source.is_lone or self._is_weights(source)))
        numbers = [] if is_said else self._numbers(user, source, links, fact, bool(sides))
        if not cells.formulas:
            return label(*(numbers or [Row([Cell(sides[-1], align="middle", fact=fact)])]))
        remark = "direct" * contribution.is_direct
        return label(derivative_row(cells, user.name, source.name, remark, sides, fact), *numbers)

    def _formulas(self, contribution: Contribution) -> list[str]:
        """Return the Jacobian's formula, if it has one that is short enough."""
        user, term, write = contribution.user, contribution.jacobian, self.cells.write
        longest = LONGEST_JACOBIAN // (1 if self.look is Look.NUMBERS else 2)
        if term is None or len(write.formula(term)) > longest:
            return []
        if not contribution.is_diagonal or user.shape[0] == 1:
            return [self.cells.formula(term)]
        if user.shape != contribution.source.shape:
            return []
        if term == ONE:
            return ["I"]
        formula = self.cells.formula(term)
        return [f"{write.tight(term)}·I" if is_scalar(term) else f"diag({formula})"]

    def _numbers(
        self, user: Tensor, source: Tensor, links: Sequence[Link], fact: Fact, has_formula: bool
    ) -> list[Row]:
        """Return the whole Jacobian, or one number for each entry of the source if that is all."""
        position, count = self.network.position, len(source.nodes)
        one_each = len({link.source for link in links}) == len(links)
        one_each &= has_formula or user.is_lone or user.is_batch
        rows, columns = source.shape if one_each else (len(user.nodes), count)
        rows, columns = (columns, 1) if rows == 1 else (rows, columns)
        entries: dict[int, float] = {}
        for link in links:
            k = position[link.source] + (0 if one_each else count * position[link.node])
            entries[k] = entries.get(k, 0.0) + link.local
        if rows <= MOST_LOCALS[0] and columns <= MOST_LOCALS[1]:
            texts = [self.cells.text(entries.get(k, 0.0)) for k in range(rows * columns)]
            grid = ("\n".join(texts[j::columns]) for j in range(columns))
            return [Row([Cell(), *(Cell(text, align="end", fact=fact) for text in grid), Cell()])]
        shape = (-(-rows // 16), min(rows, 16)) if columns == 1 else (rows, columns)
        return grids.as_sparse_map(self.cells, entries, shape, fact)


def _parameters(layer: Layer) -> set[Value]:
    return {parameter for neuron in layer.uses[0] for parameter in neuron.parameters}


class _Block(NamedTuple):
    """One matrix of a layer's parameters, in the shape that the user gave it."""

    tensors: list[Tensor]  # the second, if there is one, is the bias in the last column
    entries: list[Scalar]
    shape: Shape


class _Weights:
    """Makes the rows with a layer's parameters, their gradients and each use's contribution."""

    def __init__(self, cells: Writer, network: Network, look: Look) -> None:
        self.cells, self.network, self.look = cells, network, look
        self.has_contributions = False
        self._drawn: set[Tensor] = set()
        # Numbers for all layers or for none. Maps of the tiniest would take more room.
        are_tiny = all(len(tensor.nodes) <= 2 for tensor in network.parameters)
        are_small = all(map(self._is_small, network.parameters))
        self._in_numbers = are_tiny or (look is Look.NUMBERS and are_small)

    def _is_small(self, tensor: Tensor) -> bool:
        if 1 in tensor.shape:
            return len(tensor.nodes) <= grids.MOST_ROWS
        layers = [z for z in self.network.users[tensor] if z in self.network.layers]
        is_shared = sum(z.shape[1] for z in layers) > 1  # then each use has a matrix too
        return len(tensor.nodes) <= 6 if is_shared else max(tensor.shape) < grids.MOST_COLUMNS

    def rows(self, layer: Layer) -> list[Row]:
        return [row for block in self._blocks(layer) for row in self._block_rows(layer, block)]

    def _blocks(self, layer: Layer) -> Iterator[_Block]:
        """Yield each matrix of weights. A bias that has an entry for each row joins the last."""
        *others, last = layer.weights
        height, width = (1, len(last.nodes)) if layer.z.shape[0] == 1 else last.shape
        joins = [x.shape for x in layer.bias] == [(height, 1)] and last not in layer.bias
        for tensor in others if joins else dict.fromkeys([*layer.weights, *layer.bias]):
            yield _Block([tensor], tensor.nodes, tensor.shape)
        if joins:
            (bias,) = layer.bias
            rows = ([*last.nodes[i * width : (i + 1) * width], b] for i, b in enumerate(bias.nodes))
            yield _Block([last, bias], [x for row in rows for x in row], (height, width + 1))

    def _block_rows(self, layer: Layer, block: _Block) -> list[Row]:
        cells, (weights, *bias), entries = self.cells, block.tensors, block.entries
        name = "gradient" if cells.numbers.is_reverse else cells.derivative_name()
        whole = [grids.values(cells, "value", entries), grids.derivatives(cells, name, entries)]
        users = {user for tensor in block.tensors for user in self.network.users[tensor]}
        is_shared = cells.numbers.is_reverse and (layer.z.is_batch or users != {layer.z})
        parts = self._contributions(layer.z, block) if is_shared else []
        if self.look is Look.GRADIENTS:
            q = parts[0] if parts and not layer.z.is_batch else whole[1]
            self.has_contributions |= q is not whole[1]
            q = q._replace(name=f"{cells.name(weights.name)} {q.name}")
            return [grids.as_line(cells, q, block.shape, self.look.value)]
        self.has_contributions |= bool(parts)
        if parts and weights in self._drawn:
            whole = []
        self._drawn.add(weights)
        title = "{} ({}×{})".format(cells.name(weights.name), *weights.shape)
        title += "".join(f" and {cells.name(x.name)}" for x in bias)
        top = Row([Cell(title, align="middle", bold=True)], "parameter_fill")
        return [top, *self._table(block, whole, parts)]

    def _table(self, block: _Block, whole: list[Quantity], parts: list[Quantity]) -> list[Row]:
        cells, shape, side = self.cells, block.shape, self.look.value
        everything = [*whole[:1], *parts, *whole[1:]]
        nodes = [x for x in block.entries if isinstance(x, Value)]
        if self._in_numbers and grids.fits_in_numbers(len(everything), shape):
            header = [str(j + 1) for j in range(shape[1])]
            header[-1] = "b" if block.tensors[1:] else header[-1]
            if shape[0] == 1 and all(node.label and not group_of(node) for node in nodes):
                header = list(map(cells.name, nodes))
            return grids.as_matrices(everything, shape, header)
        if self._in_numbers and shape[0] == 1 and len(nodes) == shape[1]:
            return grids.as_columns(everything, list(map(cells.name, nodes)))
        if len(parts) <= 1:
            return grids.as_maps(cells, everything, shape, side)
        rows = grids.as_maps(cells, whole, shape, side) if whole else []
        rows += grids.as_maps(cells, parts, shape, Look.MAPS.value)
        return [*rows, self._worked_sum(block, parts)]

    def _contributions(self, z: Tensor, block: _Block) -> list[Quantity]:
        """Return what comes back from each example of a batch, or else from this one use."""
        graph, flow = self.cells.graph, self.cells.numbers.flow
        shown = z.shape[1] if z.shape[1] <= MOST_EXAMPLES else MOST_EXAMPLES - 1
        column = {node: j for j in range(shown) for node in z.column(j)}
        parts = [[0.0] * len(block.entries) for _ in range(shown + 1)]
        users: list[dict[Value, None]] = [{} for _ in parts]
        nodes = {k: x for k, x in enumerate(block.entries) if isinstance(x, Value)}
        for k, node in nodes.items():
            for link in graph.uses[node]:
                j = column.get(link.node, shown)
                parts[j][k] += flow(link)
                users[j][link.node] = None
        names = [*grids.examples(shown), "the rest"] if z.is_batch else ["this use"]
        return [
            grids.others(self.cells, name, part, Fact("contribution", [*heads], [*nodes.values()]))
            for name, part, heads in zip(names, parts, users, strict=False)
            if heads
        ]

    def _worked_sum(self, block: _Block, parts: Sequence[Quantity]) -> Row:
        """Return the sum of the contributions in numbers, for the largest gradient."""
        cells, derivative = self.cells, self.cells.numbers.derivative
        nodes = {x: k for k, x in enumerate(block.entries) if isinstance(x, Value)}
        node = max(nodes, key=lambda node: abs(derivative(node)))
        terms = Arithmetic("+", tuple(q.numbers[nodes[node]] for q in parts), derivative(node))
        name = cells.derivative_name(cells.graph.name(node))
        total = cells.write.number(derivative(node))
        text = f"{name} = {total}\n= {cells.lines(cells.write.formula(terms))}"
        return Row([Cell(text, "gradient", "middle", fact=Fact("grad", list(nodes)))])
