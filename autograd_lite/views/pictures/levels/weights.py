"""The card above a layer: W, with b as its last column, their gradients and each use's share."""

import math
from collections.abc import Sequence

from ....chain.formulas.terms import worked_sum
from ....chain.graph.boxes import Link
from ....chain.network.network import Network
from ....chain.network.tensor import Tensor
from ....core.support.groups import group_of
from ....core.value import Value
from ..numbers import Writer
from ..picture import Card, Cell, Fact, Row
from . import tables
from .cards import in_lines
from .tables import Quantity, Room

MOST_SHARES = 4  # matrices for the rows of a batch. The last may stand for all the rest.


class Weights:
    def __init__(self, cells: Writer, network: Network, room: Room) -> None:
        self.cells, self.network, self.room = cells, network, room
        self.graph, self.numbers = cells.graph, cells.numbers
        self.has_shares = False
        self._drawn: set[Value] = set()  # the first weight of each matrix
        shapes = [(z.shape[0], len(x.uses[0][0].weights)) for z, x in network.layers.items()]
        # Numbers for all layers or for none.
        is_tiny = all(math.prod(shape) <= 2 for shape in shapes)  # maps would take more room
        are_small = all(
            max(shape) < tables.MOST_COLUMNS or (shape[0] == 1 and room.lists(shape))
            for shape in shapes
        )
        self._in_numbers = is_tiny or (room.matrices and are_small)

    def of(self, z: Tensor) -> list[Value]:
        """The parameters of a layer, neuron by neuron."""
        return [
            parameter
            for neuron in self.network.layers[z].uses[0]
            for parameter in neuron.parameters
        ]

    def card(self, z: Tensor) -> tuple[Card, list[Link]]:
        """The card, and the links from it into z."""
        cells, nodes = self.cells, self.of(z)
        layer = self.network.layers[z]
        neurons, bias = layer.uses[0], layer.bias
        size = len(neurons), len(neurons[0].weights)
        weights = [weight for neuron in neurons for weight in neuron.weights]
        matrix = cells.write.formula(self.network.term_of(weights, size, "w"))
        title = "{} ({}×{})".format(matrix, *size)
        title += f" and {', '.join(str(b.name) for b in bias)}" if bias else ""
        own = set(nodes)
        links = [link for x in z.boxes for link in self.graph.links[x] if link.source in own]
        is_shared = z.is_batch or any(
            self.network.users[x] != [z] for x in set(map(self.network.of.__getitem__, nodes))
        )
        shares = self._shares(z, nodes) if is_shared and self.numbers.seed is None else []
        if self.room.is_core and len(shares) > 1:
            shares = []
        self.has_shares |= bool(shares)
        name = "gradient" if self.numbers.seed is None else cells.derivative_name()
        whole = [tables.values(cells, "value", nodes), tables.derivatives(cells, name, nodes)]
        if shares and nodes[0] in self._drawn:
            whole = []
        self._drawn.add(nodes[0])
        if self.room.is_bare and len(shares) <= 1:
            (q,), shape = shares or whole[1:], (z.shape[0], len(nodes) // z.shape[0])
            q = q._replace(name=f"{matrix} {q.name}")
            row = tables.as_line(cells, q, shape, self.room.side, most=self.room.side * 2 // 3)
            return Card([row], "parameter_border"), links
        header = [str(j + 1) for j in range(size[1])] + ["b"] * bool(bias)
        if z.shape[0] == 1 and all(node.label and not group_of(node) for node in nodes):
            header = [str(self.graph.name(node)) for node in nodes]
        rows = self._rows(nodes, header, whole, shares)
        heading = Row([Cell(title, align="middle", bold=True)], "parameter_fill")
        return Card([heading, *rows], "parameter_border"), links

    def _rows(
        self, nodes: list[Value], header: list[str], whole: list[Quantity], shares: list[Quantity]
    ) -> list[Row]:
        cells, side = self.cells, self.room.side
        shape = len(nodes) // len(header), len(header)
        everything = [*whole[:1], *shares, *whole[1:]]
        if self._in_numbers and (len(nodes) <= 3 or self.room.spells_out(len(everything), shape)):
            return tables.as_matrices(everything, shape, header)
        if self._in_numbers and shape[0] == 1:
            return tables.as_columns(everything, [str(self.graph.name(x)) for x in nodes])
        if len(shares) <= 1:
            return tables.as_maps(cells, everything, shape, side)
        rows = tables.as_maps(cells, whole, shape, side) if whole else []
        rows += tables.as_maps(cells, shares, shape, min(side, 48))
        return [*rows, self._example(nodes, shares)]

    def _shares(self, z: Tensor, nodes: Sequence[Value]) -> list[Quantity]:
        """What comes back from each row of a batch, or else from this use."""
        shown = z.shape[1] if z.shape[1] <= MOST_SHARES else MOST_SHARES - 1
        column = {x: j for j in range(shown) for x in z.column(j)}
        parts = [[0.0] * len(nodes) for _ in range(shown + 1)]
        users: list[dict[Value, None]] = [{} for _ in parts]
        for k, node in enumerate(nodes):
            for link in self.graph.uses[node]:
                j = column.get(link.node, shown)
                parts[j][k] += self.numbers.flow(link)
                users[j][link.node] = None
        names = [*(f"row {j + 1}" for j in range(shown)), "the rest"] if z.is_batch else ["share"]
        return [
            tables.others(self.cells, name, part, Fact("contribution", list(heads), nodes))
            for name, part, heads in zip(names, parts, users, strict=False)
            if heads
        ]

    def _example(self, nodes: Sequence[Value], shares: Sequence[Quantity]) -> Row:
        """The sum of the shares in numbers, for the largest gradient."""
        cells, derivative = self.cells, self.numbers.derivative
        k = max(range(len(nodes)), key=lambda k: abs(derivative(nodes[k])))
        worked = worked_sum([share.numbers[k] for share in shares], derivative(nodes[k]))
        sides = list(dict.fromkeys(map(cells.write.side, worked)))
        name = cells.derivative_name(self.graph.name(nodes[k]))
        lines = [" = ".join([name, sides[-1]]), *(f"= {side}" for side in sides[:-1])]
        text = "\n".join(map(in_lines, lines))
        return Row([Cell(text, "gradient", "middle", fact=Fact("grad", nodes))])
