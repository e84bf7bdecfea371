"""A card for each neuron, with a row for each weight. Each wire lands on its own derivative.

In a batch a neuron is drawn once, with a column for each row of data.
"""

from collections.abc import Sequence

from ....chain.formulas.names import Name
from ....chain.formulas.terms import Call, Number, Symbol, Term, mapped, replaced
from ....chain.graph import equations, reasons
from ....chain.graph.boxes import Link
from ....chain.graph.neurons import Neuron
from ....chain.graph.paths import counted
from ....chain.network.network import Network
from ....chain.network.tensor import Tensor
from ....core.value import Value
from ..numbers import Writer
from ..picture import Card, Cell, Fact, Picture, Row, Wire
from . import tables
from .cards import example, heading, in_lines, in_reading_order, node_card

MOST_COLUMNS = 6  # of a batch. The shares of the other rows are added up.

Port = tuple[Card, Row | None]


def by_neuron(cells: Writer, network: Network, upright: bool) -> Picture:
    """In an `upright` picture the wires run up or down, and so cannot land on rows."""
    return _Neurons(cells, network).picture(upright)


class _Neurons:
    def __init__(self, cells: Writer, network: Network) -> None:
        self.cells, self.network = cells, network
        self.graph, self.numbers = cells.graph, cells.numbers
        self.cards: list[Card] = []
        self.ports: dict[Value, Port] = {}  # where each node's wires start
        self.landings: list[tuple[Card, Row, list[Link]]] = []
        self.count, self.has_shares = 0, False

    def picture(self, upright: bool) -> Picture:
        for tensor in self.network.tensors:
            for i in range(len(tensor.boxes) // _width(tensor)):
                nodes = _entry(tensor, i)
                if not nodes[0].op or nodes[0] in self.ports:
                    continue  # a leaf gets a card when a wire needs one
                if tensor in self.network.layers and not self.numbers.nodes.isdisjoint(
                    self._outputs(tensor, i)
                ):
                    self._add_neuron(tensor, i)
                elif not self.numbers.nodes.isdisjoint(nodes):
                    self._add_other(tensor, i)
        wires = []
        for card, row, links in self.landings:
            for (tail, start), some in self._by_port(links).items():
                wires.append(Wire(tail, card, tail_row=start, head_row=row))
                self.numbers.carry(wires[-1], some)
        self._port(self.graph.root)

        rule = ["An arrow's derivative is in the row where it lands: in a neuron, the weight."]
        if upright:
            rule = ["The derivative of an arrow into a neuron is the weight of that input."]
        if self.numbers.seed is None:
            delta = self.cells.derivative_name(Name("z"))
            share = "share" if self.has_shares else "gradient"
            rule.append(f"δ = {delta}, and a weight's {share} is δ times its input.")
            rule += ["The shares add up to its gradient."] * self.has_shares
        rule += ["Grey: the neuron is off."] * any(card.state == "dead" for card in self.cards)
        size = f"{counted(self.count, 'neuron')}, {counted(len(wires), 'edge')}"
        return self.cells.picture(self.cards, wires, "neuron", size, rule)

    def _outputs(self, z: Tensor, i: int) -> list[Value]:
        return [neurons[i].output for neurons in self.network.layers[z].uses]

    def _port(self, node: Value) -> Port:
        if node not in self.ports:
            tensor = self.network.of[node]
            i = self.network.position[node] // _width(tensor)
            if len(tensor.boxes) < len(tensor.nodes):
                i = list(map(id, tensor.boxes)).index(id(node))
            self._add_other(tensor, i)
        return self.ports[node]

    def _by_port(self, links: Sequence[Link]) -> dict[Port, list[Link]]:
        found: dict[Port, list[Link]] = {}
        for link in links:
            found.setdefault(self._port(link.source), []).append(link)
        return found

    def _name(self, node: Value) -> Name:
        """In a batch, one name for all its rows."""
        tensor = self.network.of[node]
        if not tensor.is_batch:
            return self.graph.name(node)
        if tensor.shape[0] == 1 and not (node.label or node in self.graph.roles):
            return Name("…".join(str(self.graph.name(tensor.boxes[k])) for k in (0, -1)))
        if tensor.shape[0] == 1:
            return tensor.name
        return tensor.entry_name(self.network.position[node] // tensor.shape[1])

    # ---- Neurons

    def _add_neuron(self, z: Tensor, i: int) -> None:
        uses = [neurons[i] for neurons in self.network.layers[z].uses]
        first = uses[0]
        into = [self._links_by_source(neuron.z) for neuron in uses]
        columns = self._share_columns(uses)
        self.has_shares |= bool(columns)
        header = [Cell("value", align="end"), *(Cell(c, "gradient", "end") for c in columns)]
        header.append(Cell(self.cells.derivative_name(), "gradient", "end"))
        index = self.network.index(first) or str(i + 1) * (z.shape[0] > 1)
        rows = [Row([Cell(f"neuron {index}".strip(), bold=True), *header], "step_fill")]
        card = Card(rows, order=(z, i), node=None if z.is_batch else first.output)
        for j, parameter in enumerate(first.parameters):
            links = [found[parameter][0] for found in into]
            rows.append(self._parameter_row(parameter, links, columns))
            if parameter is first.bias:
                continue
            if len(uses) == 1 and isinstance(given := first.inputs[j], float):
                rows[-1].cells[0].text += f" (input {self.cells.write.number(given)})"
            # An input that a neuron takes twice has a link for each time.
            fed = [
                found[x][min(len(found[x]) - 1, sum(y is x for y in neuron.inputs[:j]))]
                if len(found[x]) > 1
                else found[x][0]
                for neuron, found in zip(uses, into, strict=True)
                if isinstance(x := neuron.inputs[j], Value) and x in self.numbers.nodes
            ]
            self.landings.append((card, rows[-1], fed))
        for j, weight in enumerate(first.weights if z.is_batch else ()):
            data = [neuron.inputs[j] for neuron in uses[:MOST_COLUMNS]]
            if all(type(x) is float for x in data):  # no card has these numbers
                numbers = [
                    Cell(self.cells.text(x), align="end") for x in data if isinstance(x, float)
                ]
                rows.append(_per_row(f"input of {self.graph.name(weight)}", numbers, len(columns)))
        rows += (self._batch_rows if z.is_batch else self._own_rows)(uses, len(columns))
        if first.a is not None:
            links = [link for neuron in uses for link in self.graph.links[neuron.output]]
            self.numbers.carry(card, links)
            card.state = "dead" if all(link.local == 0 for link in links) else ""
        start = rows[-2] if z.is_batch else rows[-1]
        self.ports |= {x: (card, start) for neuron in uses for x in (neuron.z, neuron.output)}
        self.cards.append(card)
        self.count += 1

    def _links_by_source(self, node: Value) -> dict[Value, list[Link]]:
        found: dict[Value, list[Link]] = {}
        for link in self.graph.links[node]:
            found.setdefault(link.source, []).append(link)
        return found

    def _share_columns(self, uses: Sequence[Neuron]) -> list[str]:
        """Their headings. There are none where a parameter's gradient comes all from one place."""
        users = max(len(self.graph.uses[p]) for p in uses[0].parameters)
        if self.numbers.seed is not None and len(uses) == 1:
            return []
        if len(uses) == 1:
            return ["share"] * (users > 1)
        shown = min(len(uses), MOST_COLUMNS)
        return [f"row {k + 1}" for k in range(shown)] + ["the rest"] * (users > shown)

    def _parameter_row(self, parameter: Value, links: list[Link], columns: list[str]) -> Row:
        cells, shown = self.cells, links[:MOST_COLUMNS]
        shares = [cells.share([link], parameter) for link in shown]
        if len(columns) > len(shown):
            rest = [link for link in self.graph.uses[parameter] if link not in shown]
            shares.append(cells.share(rest, parameter))
        if self.numbers.seed is not None:
            shares = [Cell() for _ in columns]
        numbers = [cells.value(parameter), *shares[: len(columns)]]
        numbers.append(cells.derivative(parameter, bold=bool(columns)))
        row = Row([Cell(str(self.graph.name(parameter))), *numbers], "parameter_fill", parameter)
        self.numbers.carry(row, links)
        row.state = "undefined" if row.state == "undefined" else ""
        return row

    def _own_rows(self, uses: Sequence[Neuron], columns: int) -> list[Row]:
        """z with its δ, the activation's slope, and a."""
        (neuron,), cells = uses, self.cells

        def row(node: Value, **style: object) -> Row:
            numbers = [cells.value(node), *(Cell() for _ in range(columns))]
            name = Cell(str(self.graph.name(node)))
            return Row([name, *numbers, cells.derivative(node, **style)], node=node, stays=True)

        rows = [row(neuron.z, bold=True, lead="δ = " * (self.numbers.seed is None))]
        if neuron.a is not None:
            (link, *_), (function, formula) = self.graph.links[neuron.a], self._activation(neuron)
            fact = Fact("local", [neuron.a], [neuron.z])
            text = " = ".join([*formula, cells.text(self._slope(neuron))])
            text += cells.write.remark("off") * link.blocked
            slope = Cell(in_lines(text), "muted", "end", fact=fact, lead="∂a/∂z = ")
            rows += Row([Cell(f"↓ {function}", "muted"), slope], stays=True), row(neuron.a)
            self.numbers.carry(rows[1], [link])
            rows[1].state = ""
        return rows

    def _slope(self, neuron: Neuron) -> float:
        return sum((link.local for link in self.graph.links[neuron.output]), 0.0)

    def _batch_rows(self, uses: Sequence[Neuron], columns: int) -> list[Row]:
        """The same, with a number under each row of the batch."""
        cells, shown = self.cells, uses[:MOST_COLUMNS]

        def row(name: str, numbers: list[Cell], ink: str = "text") -> Row:
            return _per_row(name, numbers, columns, ink)

        def pair(nodes: list[Value], delta: bool) -> list[Row]:
            name = self._name(nodes[0])
            derivative = "δ" if delta else cells.derivative_name(name)
            grads = [cells.derivative(node, bold=delta) for node in nodes]
            return [
                row(str(name), list(map(cells.value, nodes))),
                row(derivative, grads, "gradient"),
            ]

        rows = pair([neuron.z for neuron in shown], self.numbers.seed is None)
        if shown[0].a is not None:
            slopes = [cells.number(self._slope(n), Fact("local", [n.output], [n.z])) for n in shown]
            rows.append(row(f"↓ {self._activation(shown[0])[0]}", slopes, "muted"))
            rows[-1].cells[1] = Cell("∂a/∂z", "muted", "end")
            rows += pair([neuron.output for neuron in shown], False)
        return rows

    def _activation(self, neuron: Neuron) -> tuple[str, list[str]]:
        """Its name, and the formula of its slope in z and a."""
        write, z = self.cells.write, Symbol(Name("z"))

        def brief(term: Term) -> Term:
            if isinstance(term, Symbol) and term.node in self.network.neuron_of:
                return z if term.node is neuron.z else Symbol(Name("a"))
            return mapped(term, brief)

        definition = brief(self.graph.definition(neuron.output))
        simple = isinstance(definition, Call) and definition.arguments == (z,)
        name = definition.function if simple else f"a = {write.formula(definition)}"  # type: ignore[union-attr]
        links = self.graph.links[neuron.output]
        slope = replaced(brief(self.graph.formulas.slope(links[0])), definition, Symbol(Name("a")))
        useful = self.cells.formulas and len(links) == 1 and not isinstance(slope, Number)
        return in_lines(name), [write.formula(slope)] * useful

    # ---- Inputs, losses and whatever else is no neuron

    def _add_other(self, tensor: Tensor, i: int) -> None:
        nodes, cells = _entry(tensor, i), self.cells
        first = nodes[0]
        if tensor.is_batch:
            border, fill = self.numbers.colors(first)
            definition = self._definition(tensor)
            name = self._name(first)
            card = Card(heading(cells, name, definition, fill, 12), border)
            if first.op and definition is None:
                card.rows.append(example(cells, first, fill))
            quantities = [
                tables.values(cells, "value", nodes),
                tables.derivatives(cells, cells.derivative_name(name), nodes),
            ]
            if len(nodes) > tables.MOST_ROWS:
                card.rows += tables.as_strips(cells, quantities, 112)
            else:
                card.rows += tables.as_columns(
                    quantities, [f"row {k + 1}" for k in range(len(nodes))]
                )
        else:
            over_rows = first.op and any(x.is_batch for x in self.network.sources[tensor])
            formula = self._definition(tensor) if over_rows else None
            card = node_card(cells, first, small=not first.op, formula=formula)
        card.order = tensor, i
        self.cards.append(card)
        self.ports |= dict.fromkeys(nodes, (card, None))
        links = [link for node in nodes if node.op for link in in_reading_order(cells, node)]
        links.sort(key=lambda link: not link.source.op)  # data last, and so below the neurons
        for some in self._by_port(links).values():
            for each in [some] if len({k.source for k in some}) > 1 or nodes[1:] else zip(some):
                card.rows.append(self._slope_row(list(each)))
                self.landings.append((card, card.rows[-1], list(each)))

    def _definition(self, tensor: Tensor) -> Term | None:
        """One for all rows of a batch, if each of its symbols has one card here."""
        parts = [tensor, *self.network.sources[tensor]]
        is_plain = all(x.shape[0] == 1 and x.name == self._name(x.boxes[0]) for x in parts)
        return self.network.definition(tensor) if is_plain else None

    def _slope_row(self, links: list[Link]) -> Row:
        cells, first = self.cells, links[0]
        fact = Fact("local", [k.node for k in links], [k.source for k in links])
        if len(links) == 1:
            name = reasons.link_name(self.graph, first, cells.write)
            text = " = ".join(cells.slope_sides(first))
        else:
            name = cells.write.derivative(self._name(first.node), self._name(first.source))
            remarks = {equations.link_remark(self.graph, link) for link in links} - {""}
            name += cells.write.remark("direct") * bool(remarks)
            text = ", ".join(cells.text(link.local) for link in links[:MOST_COLUMNS])
            text += ", …" * (len(links) > MOST_COLUMNS)
            if len({link.local for link in links}) == 1:
                text = f"{cells.text(first.local)} each"
        text = in_lines(text, 20 if links[1:] else max(22, 34 - len(name)))
        row = Row([Cell(text, "muted", fact=fact, lead=f"{name} = ")])
        self.numbers.carry(row, links)
        return row


def _per_row(name: str, numbers: list[Cell], columns: int, ink: str = "text") -> Row:
    """These numbers under the headings of a batch's rows."""
    empty = [Cell() for _ in range(columns - len(numbers) + 1)]
    return Row([Cell(name, ink), Cell(), *numbers, *empty], stays=True)


def _width(tensor: Tensor) -> int:
    return tensor.shape[1] if tensor.is_batch else 1


def _entry(tensor: Tensor, i: int) -> list[Value]:
    """One node, or its like in each row of the batch."""
    return tensor.boxes[i * _width(tensor) : (i + 1) * _width(tensor)]
