"""The middle level: a card for each neuron, with a row for each weight.

Each wire lands on the row that has its local derivative. In a batch a neuron is drawn once, with a
column for each example.
"""

from collections.abc import Sequence

from ....chain.formulas.names import Name
from ....chain.formulas.terms import Call, Number, Symbol, Term, mapped, replaced
from ....chain.graph import equations
from ....chain.graph.boxes import Link
from ....chain.graph.neurons import Neuron
from ....chain.graph.paths import counted
from ....chain.network.network import Network
from ....chain.network.tensor import Layer, Tensor
from ....core.value import Value
from ..picture import Card, Cell, Fact, Picture, Row, Wire
from . import tensor_rows
from .edge import first_entry, heading, in_reading_order, node_card
from .numbers import Writer, letters

MOST_EXAMPLE_COLUMNS = 6  # the contributions of a batch's other examples are added up

Port = tuple[Card, Row | None]


def by_neuron(writer: Writer, network: Network, upright: bool) -> Picture:
    """In an `upright` picture the wires run up or down, and so cannot land on rows."""
    return _Neurons(writer, network).picture(upright)


def entry_of(tensor: Tensor, i: int) -> list[Value]:
    """Return the node of a tensor's entry `i` or, in a batch, that node in each example."""
    width = tensor.shape[1] if tensor.is_batch else 1
    return [x for x in tensor.nodes[i * width : (i + 1) * width] if isinstance(x, Value)]


def count_entries(tensor: Tensor) -> int:
    return tensor.shape[0] if tensor.is_batch else len(tensor.nodes)


class _Neurons:
    def __init__(self, writer: Writer, network: Network) -> None:
        self.writer, self.network = writer, network
        self.graph, self.numbers = writer.graph, writer.numbers
        self._cards: list[Card] = []
        self._ports: dict[Value, Port] = {}  # where each node's wires start
        self._landings: list[tuple[Card, Row, list[Link]]] = []
        self._count, self._has_contributions = 0, False

    def picture(self, upright: bool) -> Picture:
        for tensor in filter(lambda tensor: tensor.is_computed, self.network.tensors):
            layer = self.network.layers.get(tensor)
            for i in range(count_entries(tensor)):
                nodes = entry_of(tensor, i)
                if not (nodes and nodes[0].op) or nodes[0] in self._ports:
                    continue  # a leaf gets a card when a wire needs one
                if layer and any(neurons[i].output in self.numbers.nodes for neurons in layer.uses):
                    self._add_neuron(layer, i)
                elif not self.numbers.nodes.isdisjoint(nodes):
                    self._add_other(tensor, i)
        wires = []
        for card, row, links in self._landings:
            for (tail, start), some in self._by_port(links).items():
                wires.append(Wire(tail, card, tail_row=start, head_row=row))
                self.numbers.show_flow(wires[-1], some)
        self._port(self.graph.root)

        rule = ["An arrow's derivative is in the row where it lands: in a neuron, the weight."]
        if upright:
            rule = ["The derivative of an arrow into a neuron is the weight of that input."]
        if self.numbers.is_reverse:
            delta = f"δ = {self.writer.derivative_name(Name('z'))}"
            rule.append(
                f"{delta}. Each use of a weight contributes δ times its input to its gradient."
                if self._has_contributions
                else f"{delta}, and a weight's gradient is δ times its input."
            )
        rule += ["Grey: the neuron is off."] * any(card.state == "dead" for card in self._cards)
        size = f"{counted(self._count, 'neuron')}, {counted(len(wires), 'edge')}"
        return self.writer.picture(self._cards, wires, "neuron", size, rule)

    def _entry_index(self, node: Value) -> int:
        tensor = self.network.of[node]
        return self.network.position[node] // (tensor.shape[1] if tensor.is_batch else 1)

    def _port(self, node: Value) -> Port:
        if node not in self._ports:
            self._add_other(self.network.of[node], self._entry_index(node))
        return self._ports[node]

    def _by_port(self, links: Sequence[Link]) -> dict[Port, list[Link]]:
        found: dict[Port, list[Link]] = {}
        for link in links:
            found.setdefault(self._port(link.source), []).append(link)
        return found

    def _name(self, node: Value) -> Name:
        """Return a node's name or, in a batch, one name for that node in all the examples."""
        tensor = self.network.of[node]
        if not tensor.is_batch:
            return self.graph.name(node)
        if tensor.shape[0] > 1:
            return tensor.entry_name(self._entry_index(node))
        if node.label or node in self.graph.roles:
            return tensor.name
        return Name("…".join(self.writer.name(tensor.boxes[k]) for k in (0, -1)))

    # ---- Neurons

    def _add_neuron(self, layer: Layer, i: int) -> None:
        writer, z = self.writer, layer.z
        uses = [neurons[i] for neurons in layer.uses]
        first, columns = uses[0], self._contribution_columns(uses)
        self._has_contributions |= bool(columns)
        header = [Cell("value", align="end")]
        header += (Cell(text, "gradient", "end") for text in [*columns, writer.derivative_name()])
        index = self.network.index(first) or str(i + 1) * (z.shape[0] > 1)
        rows = [Row([Cell(f"neuron {index}".strip(), bold=True), *header], "step_fill")]
        card = Card(rows, order=(z, i), node=None if z.is_batch else first.output)
        into = [self._links_by_source(neuron.z) for neuron in uses]
        for j, parameter in enumerate(first.parameters):
            rows.append(self._parameter_row(parameter, [x[parameter][0] for x in into], columns))
            if parameter is first.bias:
                continue
            if not z.is_batch and not isinstance(number := first.inputs[j], Value):
                rows[-1].cells[0].text += f" (input {writer.write.number(number)})"
            fed = []
            for neuron, links in zip(uses, into, strict=True):
                if isinstance(x := neuron.inputs[j], Value) and x in self.numbers.nodes:
                    # An input that a neuron takes twice may have a link for each time.
                    repeat = sum(y is x for y in neuron.inputs[:j]) if links[x][1:] else 0
                    fed.append(links[x][min(repeat, len(links[x]) - 1)])
            self._landings.append((card, rows[-1], fed))
        rows += (self._batch_rows if z.is_batch else self._own_rows)(uses, len(columns))
        if first.a is not None:
            links_in = [link for neuron in uses for link in self.graph.links[neuron.output]]
            self.numbers.show_flow(card, links_in)
            card.state = "dead" if all(link.local == 0 for link in links_in) else ""
        start = rows[-2] if z.is_batch else rows[-1]
        self._ports |= {x: (card, start) for neuron in uses for x in (neuron.z, neuron.output)}
        self._cards.append(card)
        self._count += 1

    def _links_by_source(self, node: Value) -> dict[Value, list[Link]]:
        found: dict[Value, list[Link]] = {}
        for link in self.graph.links[node]:
            found.setdefault(link.source, []).append(link)
        return found

    def _contribution_columns(self, uses: Sequence[Neuron]) -> list[str]:
        """Return their headings. There are none if a parameter's gradient has just one source."""
        users = max(len(self.graph.uses[parameter]) for parameter in uses[0].parameters)
        if len(uses) == 1:
            return ["this use"] * (users > 1 and self.numbers.is_reverse)
        shown = min(len(uses), MOST_EXAMPLE_COLUMNS)
        return tensor_rows.examples(shown) + ["the rest"] * (users > shown)

    def _parameter_row(self, parameter: Value, links: list[Link], columns: list[str]) -> Row:
        writer, shown = self.writer, links[:MOST_EXAMPLE_COLUMNS]
        rest = [link for link in self.graph.uses[parameter] if link not in shown]
        parts = [
            writer.contribution(some, parameter) if self.numbers.is_reverse else Cell()
            for some in [*zip(shown), rest][: len(columns)]
        ]
        numbers = [writer.value(parameter), *parts, writer.derivative(parameter, bool(columns))]
        row = Row([Cell(writer.name(parameter)), *numbers], "parameter_fill", parameter)
        self.numbers.show_flow(row, links)
        row.state = "undefined" if row.state == "undefined" else ""
        return row

    def _own_rows(self, uses: Sequence[Neuron], columns: int) -> list[Row]:
        """Return the rows of z with its δ, of the activation's derivative, and of a."""
        (neuron,), writer = uses, self.writer

        def row(node: Value) -> Row:
            numbers = [writer.value(node), *(Cell() for _ in range(columns))]
            numbers.append(writer.derivative(node, bold=node is neuron.z))
            return Row([Cell(writer.name(node)), *numbers], node=node, stays=True)

        rows = [row(neuron.z)]
        rows[0].cells[-1].lead = "δ = " * self.numbers.is_reverse
        if neuron.a is not None:
            (link, *_), (function, formula) = self.graph.links[neuron.a], self._activation(neuron)
            number = (
                writer.text(self.numbers.local(neuron.a))
                + writer.write.remark("off") * link.blocked
            )
            fact = Fact("local", [neuron.a], [neuron.z])
            lead = f"{self._local_name(neuron)} = "
            local = Cell(writer.lines(*formula, number), "muted", "end", fact=fact, lead=lead)
            rows += Row([Cell(f"↓ {function}", "muted"), local], stays=True), row(neuron.a)
            self.numbers.show_flow(rows[1], [link])
            rows[1].state = ""
        return rows

    def _batch_rows(self, uses: Sequence[Neuron], columns: int) -> list[Row]:
        """Return the same rows as `_own_rows`, with a number under each example."""
        writer, shown = self.writer, uses[:MOST_EXAMPLE_COLUMNS]

        def row(name: str, numbers: list[Cell], ink: str = "text") -> Row:
            empty = [Cell() for _ in range(columns - len(numbers) + 1)]
            return Row([Cell(name, ink), Cell(), *numbers, *empty], stays=True)

        def pair(nodes: list[Value], is_delta: bool) -> list[Row]:
            name = self._name(nodes[0])
            grads = [writer.derivative(node, bold=is_delta) for node in nodes]
            return [
                row(writer.name(name), list(map(writer.value, nodes))),
                row("δ" if is_delta else writer.derivative_name(name), grads, "gradient"),
            ]

        rows = []
        for j, weight in enumerate(shown[0].weights):
            inputs = [neuron.inputs[j] for neuron in shown]
            if not any(isinstance(x, Value) for x in inputs):  # no card has these numbers
                rows.append(row(f"input of {writer.name(weight)}", list(map(writer.value, inputs))))
        rows += pair([neuron.z for neuron in shown], self.numbers.is_reverse)
        if shown[0].a is not None:
            local = [
                writer.number(self.numbers.local(n.output), Fact("local", [n.output], [n.z]))
                for n in shown
            ]
            rows.append(row(f"↓ {self._activation(shown[0])[0]}", local, "muted"))
            rows[-1].cells[1] = Cell(self._local_name(shown[0]), "muted", "end")
            rows += pair([neuron.output for neuron in shown], False)
        return rows

    def _letters(self, neuron: Neuron) -> tuple[Name, Name]:
        return letters(self._name(neuron.z), self._name(neuron.output))

    def _local_name(self, neuron: Neuron) -> str:
        """Return ∂a/∂z, in this neuron's own letters."""
        return self.writer.write.derivative(*self._letters(neuron)[::-1])

    def _activation(self, neuron: Neuron) -> tuple[str, list[str]]:
        """Return the activation's name, and the formula of its derivative in z and a, if useful."""
        writer, (z, a) = self.writer, map(Symbol, self._letters(neuron))

        def brief(term: Term) -> Term:
            if isinstance(term, Symbol) and term.node in self.network.neuron_of:
                return z if term.node is neuron.z else a
            return mapped(term, brief)

        match definition := brief(self.graph.definition(neuron.output)):
            case Call(name, (argument,)) if argument == z:
                pass
            case _:
                name = writer.lines(writer.formula(a), writer.formula(definition))
        links = self.graph.links[neuron.output]
        local = replaced(brief(self.graph.formulas.local(links[0])), definition, a)
        is_useful = writer.formulas and len(links) == 1 and not isinstance(local, Number)
        return name, [writer.formula(local)] if is_useful else []

    # ---- Inputs, losses and whatever else is no neuron

    def _add_other(self, tensor: Tensor, i: int) -> None:
        nodes, writer = entry_of(tensor, i), self.writer
        first = nodes[0]
        if tensor.is_batch:
            border, fill = self.numbers.colors(first)
            name, definition = self._name(first), self._definition(tensor)
            card = Card(heading(writer, name, definition, fill), border)
            if first.op and definition is None:
                card.rows.append(first_entry(writer, first, fill))
            quantities = [
                tensor_rows.values(writer, "value", nodes),
                tensor_rows.derivatives(writer, writer.derivative_name(name), nodes),
            ]
            if len(nodes) > tensor_rows.MOST_ROWS:
                card.rows += tensor_rows.as_strips(writer, quantities, tensor_rows.LARGE_MAP)
            else:
                card.rows += tensor_rows.as_columns(quantities, tensor_rows.examples(len(nodes)))
        else:
            is_of_batch = first.op and any(x.is_batch for x in self.network.sources[tensor])
            definition = self._definition(tensor) if is_of_batch else None
            card = node_card(writer, first, not first.op, definition)
        card.order = tensor, i
        self._cards.append(card)
        self._ports |= dict.fromkeys(nodes, (card, None))
        links = [link for node in nodes if node.op for link in in_reading_order(writer, node)]
        links.sort(key=lambda link: not link.source.op)  # data last, and so below the neurons
        for some in self._by_port(links).values():
            for each in [some] if len({k.source for k in some}) > 1 or nodes[1:] else zip(some):
                card.rows.append(self._local_row(list(each)))
                self._landings.append((card, card.rows[-1], list(each)))

    def _definition(self, tensor: Tensor) -> Term | None:
        """Return one formula for all examples of a batch, if each of its symbols has one card."""
        parts = [tensor, *self.network.sources[tensor]]
        is_plain = all(x.shape[0] == 1 and x.name == self._name(x.boxes[0]) for x in parts)
        return self.network.definition(tensor) if is_plain else None

    def _local_row(self, links: list[Link]) -> Row:
        """Return the row on which these links land, with their local derivatives."""
        writer, first = self.writer, links[0]
        if len(links) == 1:
            name = writer.write.formula(equations.link_symbol(self.graph, first))
            text = writer.lines(*writer.local_sides(first), width=max(22, 34 - len(name)))
        else:
            name = writer.write.derivative(self._name(first.node), self._name(first.source))
            is_partial = any(equations.link_remark(self.graph, link) for link in links)
            name += writer.write.remark("direct") * is_partial
            numbers = [writer.text(link.local) for link in links[:MOST_EXAMPLE_COLUMNS]]
            numbers += ["…"] * (len(links) > MOST_EXAMPLE_COLUMNS)
            text = writer.lines(writer.write.listed(numbers), width=20)
            if len({link.local for link in links}) == 1:
                text = f"{numbers[0]} each"
        fact = Fact("local", [k.node for k in links], [k.source for k in links])
        row = Row([Cell(text, "muted", fact=fact, lead=f"{name} = ")])
        self.numbers.show_flow(row, links)
        return row
