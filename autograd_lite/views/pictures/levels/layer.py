"""The coarsest level: a card for each layer, vector or matrix.

A wire between vectors carries their Jacobian. A matrix has the equation of its gradient on its
card instead, since the Jacobian between two matrices says less. A layer's weights stand above it.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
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
from . import tensor_rows
from .edge import derivative_row, first_entry, heading, label, link_label, node_card
from .numbers import Writer, letters
from .tensor_rows import LARGE_MAP, SMALL_MAP, TINY_MAP, Quantity

MOST_USERS = 4  # whose contributions an equation adds up
MOST_EXAMPLE_MATRICES = 4  # of a batch's contributions; the last may stand for all the rest
MOST_LOCALS = 8, 5  # rows and columns of numbers in a wire's label
LONGEST_EQUATION = 130  # characters; `explain` has room for a longer one
LONGEST_JACOBIAN = 44  # characters of a formula, past which the numbers say it better


class Look(Enum):
    """How much the cards show."""

    NUMBERS = auto()  # values, gradients and equations; only what is large is a map
    MAPS = auto()  # values and gradients, all as maps
    GRADIENTS = auto()  # only the maps of gradients, with no cards for inputs or weights


_MAP_SIDES = {Look.NUMBERS: LARGE_MAP, Look.MAPS: SMALL_MAP, Look.GRADIENTS: TINY_MAP}


def is_matrix(tensor: Tensor) -> bool:
    """Whether this is a grid in its own right, and not vectors side by side."""
    return tensor.shape[1] > 1 and not tensor.is_batch


def has_grids(network: Network) -> bool:
    """Whether the user has named a computed matrix, which only this level shows whole."""
    return any(x.group and x.is_computed and is_matrix(x) for x in network.tensors)


def by_layer(writer: Writer, network: Network, look: Look, keeps_inputs: bool) -> Picture:
    return _Layers(writer, network, look, keeps_inputs).picture()


class _Layers:
    def __init__(self, writer: Writer, network: Network, look: Look, keeps_inputs: bool) -> None:
        self.writer, self.network, self.look = writer, network, look
        self.graph, self.numbers = writer.graph, writer.numbers
        self._keeps_inputs = keeps_inputs or look is not Look.GRADIENTS
        self._has_equations = look is Look.NUMBERS and writer.formulas and self.numbers.is_reverse
        self._weights = _Weights(writer, network, look)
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
            rule.append(f"δ = {self.writer.derivative_name(Name('z'))}.")
        rule += ["The contributions add up to the gradient."] * self._weights.has_contributions
        cards = list(dict.fromkeys(self._cards.values()))
        size = counted(layers, "layer") if layers else counted(len(cards), "tensor")
        size += f", {counted(len(self._wires), 'edge')}"
        return self.writer.picture(cards, self._wires, "layer", size, [*rule, *self._notes])

    # ---- Cards

    def _card(self, tensor: Tensor) -> Card:
        if tensor in self._cards:
            return self._cards[tensor]
        if layer := self.network.layers.get(tensor):
            card = self._cards[layer.output] = self._layer(layer)
        elif self._is_weights(tensor):  # its numbers stand above its layer
            card = Card(
                heading(self.writer, tensor.name, None, "parameter_fill"), "parameter_border"
            )
        elif tensor.is_lone:
            definition, small = self.network.definition(tensor), self.look is not Look.NUMBERS
            card = node_card(self.writer, tensor.boxes[0], small, definition, tensor.name)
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
        writer = self.writer
        first = next((node for node in tensor.boxes if node.op), tensor.boxes[0])
        border, fill = self.numbers.colors(first)
        definition = self.network.definition(tensor)
        rows = heading(writer, tensor.name, definition, fill)
        if definition is None and first.op:
            rows.append(first_entry(writer, first, fill))
        quantities = [
            tensor_rows.values(writer, "value", tensor.nodes),
            tensor_rows.derivatives(writer, writer.derivative_name(tensor.name), tensor.nodes),
        ]
        names = [
            writer.name(x if isinstance(x, Value) else tensor.entry_name(i))
            for i, x in enumerate(tensor.nodes[: tensor_rows.MOST_ROWS])
        ]
        card = Card(rows + self._table(tensor, quantities, names), border)
        if first.op and is_matrix(tensor):  # Q, K and V stand in the order of their making
            card.order = (tensor.shape, *self.network.sources[tensor][:1]), first.order
        return card

    def _lists(self, tensor: Tensor) -> bool:
        """Whether a tensor is a vector that is shown in numbers, one row for each entry."""
        is_vector = 1 in tensor.shape and not is_matrix(tensor)
        return (
            is_vector and self.look is Look.NUMBERS and len(tensor.nodes) <= tensor_rows.MOST_ROWS
        )

    def _table(self, tensor: Tensor, quantities: list[Quantity], names: list[str]) -> list[Row]:
        quantities = quantities[-1:] if self.look is Look.GRADIENTS else quantities
        examples = tensor_rows.examples(tensor.shape[1]) * tensor.is_batch
        if self._lists(tensor):
            return tensor_rows.as_columns(quantities, examples or names)
        if tensor.is_lone:
            return [Row([Cell(q.name, q.ink), q.cell(0)]) for q in quantities]
        if 1 in tensor.shape and not is_matrix(tensor):
            return tensor_rows.as_strips(self.writer, quantities, _MAP_SIDES[self.look])
        if self.look is Look.NUMBERS and tensor_rows.fits_in_numbers(len(quantities), tensor.shape):
            return tensor_rows.as_matrices(quantities, tensor.shape, examples)
        if len(quantities) == 1:
            return [
                tensor_rows.as_line(self.writer, quantities[0], tensor.shape, _MAP_SIDES[self.look])
            ]
        side = _MAP_SIDES[self.look] if len(quantities) == 2 else SMALL_MAP
        return tensor_rows.as_maps(self.writer, quantities, tensor.shape, side)

    def _equation(self, tensor: Tensor) -> list[Row]:
        """Return the row that says how a gradient comes from those after it."""
        users = self.network.users[tensor]
        if not (self._has_equations and 0 < len(users) <= MOST_USERS):
            return []
        if users == [self.network.of[self.graph.root]] and not is_matrix(tensor):
            return []  # the wire's label says it
        terms = tuple(self.network.contribution(user, tensor).symbols for user in users)
        if len(self.writer.write.formula(Infix("+", terms))) > LONGEST_EQUATION:
            return []
        if terms == (tensor.derivative,):  # it would only say ∂J/∂p = ∂J/∂p
            return []
        name = self.writer.write.formula(tensor.upstream)
        text = self.writer.lines(name, self.writer.formula(Infix("+", terms)), width=36)
        return [Row([Cell(text, align="middle")])]

    # ---- Layers

    def _layer(self, layer: Layer) -> Card:
        writer, z = self.writer, layer.z
        border, fill = self.numbers.colors(layer.output.boxes[0])
        parts = [x for x in (z, layer.a) if x]
        rows = []
        for part in parts:
            definition = self.network.definition(part)
            sides = [writer.name(part.name), *map(writer.formula, filter(None, [definition]))]
            rows.append(Row([Cell(writer.lines(*sides), align="middle", bold=True)], fill))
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
                self.numbers.show_flow(row, links)
            card.rows += weights
            return card
        for tensor in (*layer.weights, *layer.bias):
            weights += self._equation(tensor) if self.network.users[tensor] == [z] else ()
        card.above = Card(weights, "parameter_border")
        self._wires.append(Wire(card.above, card))
        self.numbers.show_flow(self._wires[-1], links)
        card.above.edges = self._wires[-1].edges
        return card

    def _quantities(self, layer: Layer) -> list[Quantity]:
        """Return z, a, and then the derivatives in the order in which the pass finds them."""
        writer, z, a, is_reverse = self.writer, layer.z, layer.a, self.numbers.is_reverse
        delta = writer.name(z.delta) if z.delta and is_reverse else writer.derivative_name(z.name)
        by_z = tensor_rows.derivatives(writer, delta, z.nodes, bold=True)
        output = tensor_rows.values(writer, writer.name(layer.output.name), layer.output.nodes)
        if a is None or self.look is not Look.NUMBERS:
            return [output, by_z]
        symbol = writer.write.derivative(*letters(z.name, a.name)[::-1])
        by_a = tensor_rows.derivatives(writer, writer.derivative_name(a.name), a.nodes)
        local = tensor_rows.others(
            writer, symbol, list(map(self.numbers.local, a.boxes)), Fact("local", a.boxes, z.boxes)
        )
        derivatives = [by_a, local, by_z] if is_reverse else [local, by_z, by_a]
        return [tensor_rows.values(writer, writer.name(z.name), z.nodes), output, *derivatives]

    def _show_off_neurons(self, card: Card, rows: list[Row], a: Tensor) -> None:
        local, width = list(map(self.numbers.local, a.boxes)), a.shape[1]
        off = [not any(local[k : k + width]) for k in range(0, len(local), width)]
        self.numbers.show_flow(card, [link for node in a.boxes for link in self.graph.links[node]])
        card.state = "dead" if all(off) else ""
        if self._lists(a):
            for row, node, derivative in zip(rows, a.boxes, local, strict=True):
                self.numbers.show_flow(row, self.graph.links[node])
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
                        self.writer, links[0], self.look is not Look.NUMBERS
                    )
                else:
                    tag = self._jacobian(user, source, links)
                self._wires.append(Wire(self._card(source), card, tag))
                self.numbers.show_flow(self._wires[-1], links)

    def _jacobian(self, user: Tensor, source: Tensor, links: Sequence[Link]) -> Card | None:
        """Return a wire's label: the Jacobian's formula, and its numbers where they add to that."""
        if is_matrix(user) or (is_matrix(source) and not self._is_weights(source)):
            return None
        writer, fact = self.writer, Fact("local", user.boxes, source.boxes)
        contribution = self.network.contribution(user, source)
        sides = (
            self._formulas(contribution) if writer.formulas or user in self.network.layers else []
        )
        is_weights = bool(sides) and user in self.network.layers  # its numbers stand above
        if user.is_lone and source.is_lone:
            sides = list(dict.fromkeys([*sides, writer.text(sum(link.local for link in links))]))
        if self.look is not Look.NUMBERS or (is_weights and not writer.formulas):
            is_short = sides and len(sides[-1]) <= LONGEST_JACOBIAN // 2
            return label(Row([Cell(sides[-1], align="middle", fact=fact)])) if is_short else None
        is_even = len({link.local for link in links}) == 1
        is_said = is_weights or (sides and (is_even or source.is_lone or self._is_weights(source)))
        numbers = [] if is_said else self._numbers(user, source, links, fact, bool(sides))
        if not writer.formulas:
            return label(*(numbers or [Row([Cell(sides[-1], align="middle", fact=fact)])]))
        remark = "direct" * contribution.is_direct
        return label(derivative_row(writer, user.name, source.name, remark, sides, fact), *numbers)

    def _formulas(self, contribution: Contribution) -> list[str]:
        """Return the Jacobian's formula, if it has one that is short enough."""
        user, term, write = contribution.user, contribution.jacobian, self.writer.write
        longest = LONGEST_JACOBIAN // (1 if self.look is Look.NUMBERS else 2)
        if term is None or len(write.formula(term)) > longest:
            return []
        if not contribution.is_diagonal or user.shape[0] == 1:
            return [self.writer.formula(term)]
        if user.shape != contribution.source.shape:
            return []
        if term == ONE:
            return ["I"]
        formula = self.writer.formula(term)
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
            texts = [self.writer.text(entries.get(k, 0.0)) for k in range(rows * columns)]
            grid = ("\n".join(texts[j::columns]) for j in range(columns))
            return [Row([Cell(), *(Cell(text, align="end", fact=fact) for text in grid), Cell()])]
        shape = (-(-rows // 16), min(rows, 16)) if columns == 1 else (rows, columns)
        return tensor_rows.as_sparse_map(self.writer, entries, shape, fact)


def _parameters(layer: Layer) -> set[Value]:
    return {parameter for neuron in layer.uses[0] for parameter in neuron.parameters}


class _Block(NamedTuple):
    """One matrix of a layer's parameters, in the shape that the user gave it."""

    tensors: list[Tensor]  # the second, if there is one, is the bias in the last column
    entries: list[Scalar]
    shape: Shape


class _Weights:
    """Makes the rows with a layer's parameters, their gradients and each use's contribution."""

    def __init__(self, writer: Writer, network: Network, look: Look) -> None:
        self.writer, self.network, self.look = writer, network, look
        self.has_contributions = False
        self._drawn: set[Tensor] = set()
        # Numbers for all layers or for none. Maps of the tiniest would take more room.
        are_tiny = all(len(tensor.nodes) <= 2 for tensor in network.parameters)
        are_small = all(map(self._is_small, network.parameters))
        self._in_numbers = are_tiny or (look is Look.NUMBERS and are_small)

    def _is_small(self, tensor: Tensor) -> bool:
        if 1 in tensor.shape:
            return len(tensor.nodes) <= tensor_rows.MOST_ROWS
        layers = [z for z in self.network.users[tensor] if z in self.network.layers]
        is_shared = sum(z.shape[1] for z in layers) > 1  # then each use has a matrix too
        return len(tensor.nodes) <= 6 if is_shared else max(tensor.shape) < tensor_rows.MOST_COLUMNS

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
        writer, (weights, *bias), entries = self.writer, block.tensors, block.entries
        name = "gradient" if writer.numbers.is_reverse else writer.derivative_name()
        whole = [
            tensor_rows.values(writer, "value", entries),
            tensor_rows.derivatives(writer, name, entries),
        ]
        users = {user for tensor in block.tensors for user in self.network.users[tensor]}
        is_shared = writer.numbers.is_reverse and (layer.z.is_batch or users != {layer.z})
        parts = self._contributions(layer.z, block) if is_shared else []
        if self.look is Look.GRADIENTS:
            q = parts[0] if parts and not layer.z.is_batch else whole[1]
            self.has_contributions |= q is not whole[1]
            q = q._replace(name=f"{writer.name(weights.name)} {q.name}")
            return [tensor_rows.as_line(writer, q, block.shape, _MAP_SIDES[self.look])]
        self.has_contributions |= bool(parts)
        if parts and weights in self._drawn:
            whole = []
        self._drawn.add(weights)
        title = "{} ({}×{})".format(writer.name(weights.name), *weights.shape)
        title += "".join(f" and {writer.name(x.name)}" for x in bias)
        top = Row([Cell(title, align="middle", bold=True)], "parameter_fill")
        return [top, *self._table(block, whole, parts)]

    def _table(self, block: _Block, whole: list[Quantity], parts: list[Quantity]) -> list[Row]:
        writer, shape, side = self.writer, block.shape, _MAP_SIDES[self.look]
        everything = [*whole[:1], *parts, *whole[1:]]
        nodes = [x for x in block.entries if isinstance(x, Value)]
        if self._in_numbers and tensor_rows.fits_in_numbers(len(everything), shape):
            header = [str(j + 1) for j in range(shape[1])]
            header[-1] = "b" if block.tensors[1:] else header[-1]
            if shape[0] == 1 and all(node.label and not group_of(node) for node in nodes):
                header = list(map(writer.name, nodes))
            return tensor_rows.as_matrices(everything, shape, header)
        if self._in_numbers and shape[0] == 1 and len(nodes) == shape[1]:
            return tensor_rows.as_columns(everything, list(map(writer.name, nodes)))
        if len(parts) <= 1:
            return tensor_rows.as_maps(writer, everything, shape, side)
        rows = tensor_rows.as_maps(writer, whole, shape, side) if whole else []
        rows += tensor_rows.as_maps(writer, parts, shape, SMALL_MAP)
        return [*rows, self._worked_sum(block, parts)]

    def _contributions(self, z: Tensor, block: _Block) -> list[Quantity]:
        """Return what comes back from each example of a batch, or else from this one use."""
        graph, flow = self.writer.graph, self.writer.numbers.flow
        shown = z.shape[1] if z.shape[1] <= MOST_EXAMPLE_MATRICES else MOST_EXAMPLE_MATRICES - 1
        column = {node: j for j in range(shown) for node in z.column(j)}
        parts = [[0.0] * len(block.entries) for _ in range(shown + 1)]
        users: list[dict[Value, None]] = [{} for _ in parts]
        nodes = {k: x for k, x in enumerate(block.entries) if isinstance(x, Value)}
        for k, node in nodes.items():
            for link in graph.uses[node]:
                j = column.get(link.node, shown)
                parts[j][k] += flow(link)
                users[j][link.node] = None
        names = [*tensor_rows.examples(shown), "the rest"] if z.is_batch else ["this use"]
        return [
            tensor_rows.others(
                self.writer, name, part, Fact("contribution", [*heads], [*nodes.values()])
            )
            for name, part, heads in zip(names, parts, users, strict=False)
            if heads
        ]

    def _worked_sum(self, block: _Block, parts: Sequence[Quantity]) -> Row:
        """Return the sum of the contributions in numbers, for the largest gradient."""
        writer, derivative = self.writer, self.writer.numbers.derivative
        nodes = {x: k for k, x in enumerate(block.entries) if isinstance(x, Value)}
        node = max(nodes, key=lambda node: abs(derivative(node)))
        terms = Arithmetic("+", tuple(q.numbers[nodes[node]] for q in parts), derivative(node))
        name = writer.derivative_name(writer.graph.name(node))
        total = writer.write.number(derivative(node))
        text = f"{name} = {total}\n= {writer.lines(writer.write.formula(terms))}"
        return Row([Cell(text, "gradient", "middle", fact=Fact("grad", list(nodes)))])
