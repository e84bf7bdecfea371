"""The usual mistakes. Each is simulated in the pass, to see which answers it leads to."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ..chain.formulas.notation import Notation
from ..chain.graph import equations, neurons
from ..chain.graph.neurons import Activation, Neuron
from ..chain.graph.paths import count, walk
from ..core import rules
from ..core.operations import softmax
from ..core.operations.operation import Operation
from ..core.value import Value
from .calculation import LINEAR, Calculation, Changes, Step
from .questions import Question

RATES = (0.1, 0.01, 0.5, 1, 0.05, 0.2, 0.3, 0.25, 0.02, 0.001)  # the usual learning rates
MOST_SITES = 60  # with more places for a mistake, it is simulated only in whole layers
MOST_PATHS = 8  # with more, only the paths through one edge are tried as missed

# Some of the kinds that a report counts. A cause may add where the mistake was made.
SIGN = "the sign is wrong"
GATE = "a gate is ignored"
MISSED_PATH = "a path is missing"
ADDED = "the factors are added, not multiplied"
FACTOR = "a factor is left out"

_MIRRORED_SIGMOID = Operation("σ", lambda z: rules.sigmoid(-z), lambda z, a: (a * (1 - a),))

T = TypeVar("T")
Local = tuple[Value, int, float]  # an operation, the place of an input, and the derivative by it


class Mistake(NamedTuple):
    """One way to go wrong, with the answers that it changes."""

    kind: str
    cause: str
    numbers: Mapping[Question, float]

    @property
    def family(self) -> str:
        """Mistakes of one family count as one cause."""
        return self.cause if self.kind == FACTOR else self.kind


class _Term(NamedTuple):
    """weight × input in a neuron's sum, with the places of the two among `node`'s inputs."""

    z: Value
    weight: Value
    input: Value | float
    node: Value
    weight_at: int
    input_at: int


def same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-14)


class Simulator:
    """Makes each of the usual mistakes in one calculation, whose own answers are `right`."""

    def __init__(self, calculation: Calculation[float], activations: Sequence[Activation]) -> None:
        self._calculation, self._graph = calculation, calculation.exercise.graph
        self._numbers, self._live = calculation.numbers, calculation.live
        self.right, self._write = calculation.answers(), Notation()
        nodes = self._graph.everything
        self._neurons = neurons.find_neurons(nodes, neurons.unnamed_nodes(nodes), loosely=True)
        self._layers = neurons.find_layers(self._neurons)
        self._terms = [term for neuron in self._neurons for term in _terms_of(neuron)]
        self._layer_of = {x.z: i for i, layer in enumerate(self._layers) for x in layer}
        others = filter(None, (neuron.activation for neuron in self._neurons))
        self._activations = list({f.a: f for f in (*activations, *others)}.values())

    def mistakes(self, answers: Mapping[Question, float]) -> list[Mistake]:
        """Return each mistake that changes an answer. Of one kind, the widest comes first.

        A student's wrong `answers` may suggest a learning rate to try.
        """
        made = [*self._in_the_loss(), *self._in_one_answer(), *self._going_forwards()]
        made += [*self._in_activations(), *self._in_products(), *self._missed_paths()]
        made += [*self._added_factors(), *self._left_out_factors()]
        made += self._in_updates(dict.fromkeys([*RATES, *self._rates_in(answers)]))
        found: dict[object, Mistake] = {}
        for kind, cause, numbers in made:
            changed = {
                question: number
                for question, number in numbers.items()
                if math.isfinite(number) and not same(number, self.right.get(question, number))
            }
            if changed:
                mistake = Mistake(kind, cause or kind, changed)
                found.setdefault((mistake.family, *changed.items()), mistake)
        return list(found.values())

    def _made(self, kind: str, changes: Changes, cause: str = "") -> Mistake:
        return Mistake(kind, cause, self._calculation.answers(changes))

    def _with(self, locals_: Iterable[Local]) -> Changes:
        """Return the changes that put these local derivatives in place of the right ones."""
        edges: dict[Value, list[tuple[Value | float, float]]] = {}
        for node, place, local in locals_:
            own = edges.setdefault(node, list(self._calculation.edges[node]))
            own[place] = own[place][0], local
        return Changes(edges)

    def _scopes(self, sites: Sequence[tuple[Value, T]], singly: bool = True) -> list[list[T]]:
        """Return where a mistake can be made: everywhere, in one layer, or just once.

        Each site comes with the z of its neuron.
        """
        layers: dict[int | None, list[T]] = {}
        for z, site in sites:
            layers.setdefault(self._layer_of.get(z), []).append(site)
        scopes = [[site for _, site in sites]] * bool(sites)
        scopes += layers.values() if 1 < len(layers) <= MOST_SITES else ()
        if singly and 1 < len(sites) <= MOST_SITES:
            scopes += ([site] for layer in layers.values() if len(layer) > 1 for site in layer)
        return scopes

    # ---- Mistakes that spread through the pass

    def _in_the_loss(self) -> Iterator[Mistake]:
        root = self._graph.root
        value = Question("value", root)
        extra = "there is a ½ that this loss does not have"
        for kind, factor in (
            (SIGN, -1),
            (extra, 0.5),
            ("a ½ is missing, or a 2 is counted twice", 2),
        ):
            edges = [(x, local * factor) for x, local in self._calculation.edges.get(root, ())]
            mistake = self._made(kind, Changes({root: edges}))
            yield mistake
            if value in self.right and factor > 0:
                halved = {**mistake.numbers, value: self.right[value] * factor}
                yield mistake._replace(numbers=halved)

    def _going_forwards(self) -> Iterator[Mistake]:
        kind = "the bias is forgotten"
        for biases in self._scopes([(x.z, x.bias) for x in self._neurons if x.bias is not None]):
            zeros = {Question("value", bias): 0.0 for bias in biases}
            cause = f"{kind}: the term with {self._graph.name(biases[0])} is left out"
            cause = "the biases are forgotten" if len(biases) > 1 else cause
            yield Mistake(kind, cause, self._calculation.redone({}, zeros).answers())
        kind = "the sign in σ's exponent is wrong"
        for scope in self._scopes([(f.z, f) for f in self._activations if f.name == "σ"]):
            mirrored = {f.a: Step(_MIRRORED_SIGMOID, [f.z]) for f in scope}
            yield Mistake(kind, kind, self._calculation.redone(mirrored, {}).answers())
        kind, logarithms = "log₁₀ is used in place of ln", (rules.log, softmax.cross_entropy)
        nodes = self._graph.everything
        if steps := {x: Step(_in_base_10(x.op), x.inputs) for x in nodes if x.op in logarithms}:
            yield Mistake(kind, kind, self._calculation.redone(steps, {}).answers())

    def _in_activations(self) -> Iterator[Mistake]:
        habits: dict[str, list[tuple[Value, tuple[Activation, str, str, float]]]] = {}
        for f in (f for f in self._activations if f.z in self._live):
            z, a = self._numbers[f.z], self._numbers[f.a]
            for habit, kind, cause, local in _wrong_derivatives(f, z, a):
                habits.setdefault(habit, []).append((f.z, (f, kind, cause, local)))
        for scope in itertools.chain.from_iterable(map(self._scopes, habits.values())):
            fs, kinds, causes, locals_ = zip(*scope, strict=True)
            edges = {f.a: [(f.z, local)] for f, local in zip(fs, locals_, strict=True)}
            yield self._made(kinds[-1], Changes(edges), "; ".join(dict.fromkeys(causes)))

    def _in_products(self) -> Iterator[Mistake]:
        """∂z/∂w is the input, and ∂z/∂input is w. These put something else there."""
        z_of: dict[Value | float, Value] = {f.a: f.z for f in self._activations}
        terms = [term for term in self._terms if term.weight in self._live]
        for what, pairs in [
            ("the weight", [(t, t.weight) for t in terms]),
            ("z", [(t, z_of[t.input]) for t in terms if t.input in z_of]),
            ("z", [(t, t.z) for t in terms]),
        ]:
            sites = [(t.z, (t.node, t.weight_at, self._numbers[other])) for t, other in pairs]
            kind = f"{what} is used in place of the input activation"
            yield from (self._made(kind, self._with(scope)) for scope in self._scopes(sites))
        kind, sites = "W is not transposed", []
        for matrix in (list(map(_terms_of, layer)) for layer in self._layers):
            if all(len(row) == len(matrix) for row in matrix):
                cells = itertools.product(range(len(matrix)), repeat=2)
                mirrored = [(matrix[i][j], matrix[j][i].weight) for i, j in cells]
                sites += [(t.z, (t.node, t.input_at, self._numbers[w])) for t, w in mirrored]
                swapped = {
                    Question("grad", t.weight): self._graph.grads.get(w, 0.0) for t, w in mirrored
                }
                yield Mistake(kind, f"{kind}: rows and columns are swapped", swapped)
        cause = f"{kind}: the gradient goes back through W, not Wᵀ"
        yield from (self._made(kind, self._with(x), cause) for x in self._scopes(sites, False))

    def _rates_in(self, answers: Mapping[Question, float]) -> list[float]:
        """Return the learning rates with which a step would explain two or more of the answers."""
        rates = Counter[float]()
        for still, moved in zip(self._in_updates([0]), self._in_updates([0.1]), strict=True):
            shifts = {q: x - still.numbers[q] for q, x in moved.numbers.items() if q in answers}
            errors = {(answers[q] - still.numbers[q]) / x for q, x in shifts.items() if x}
            rates |= Counter(float(f"{0.1 * error:.2g}") for error in errors)
        return [rate for rate, n in rates.most_common(4) if n > 1 and 0 < rate <= 2]

    def _in_updates(self, rates: Iterable[float]) -> Iterator[Mistake]:
        """Yield the mistakes that involve a step of gradient descent."""
        leaves = {q: x for q, x in self.right.items() if q.kind == "grad" and not q.node.op}
        scopes = self._scopes([(t.z, t) for t in self._terms if t.input in self._live], False)
        for rate in rates:
            kind = "that is the new weight after a step, not the gradient"
            stepped = {q: self._numbers[q.node] - rate * x for q, x in leaves.items()}
            yield Mistake(kind, f"{kind} (at rate {rate:g})", stepped)
            kind = "the weights were already updated when the gradient went back through them"
            for terms in scopes:
                changes = Changes()
                # After the first layer, each step uses a gradient that is already off.
                for _ in range(min(len({self._layer_of[t.z] for t in terms}), MOST_PATHS)):
                    grads = self._calculation.gradients(changes)
                    changes = self._with(self._updated(t, rate * grads.get(t.z, 0)) for t in terms)
                    yield self._made(kind, changes, f"{kind} (at rate {rate:g})")

    def _updated(self, term: _Term, step: float) -> Local:
        """Return ∂z/∂input after a step of `step` times the input on the term's weight."""
        _, x = self._calculation.edges[term.node][term.weight_at]
        return term.node, term.input_at, self._numbers[term.weight] - step * x

    def _missed_paths(self) -> Iterator[Mistake]:
        graph = self._graph
        users = {x: [*dict.fromkeys(k.node for k in graph.uses[x])] for x in graph.nodes}
        forks = {x: boxes for x, boxes in users.items() if x in self._live and len(boxes) > 1}
        links = [(box, source) for source, boxes in forks.items() for box in boxes]
        for box, source in links if len(links) <= MOST_SITES else ():
            edge = self._write.derivative(graph.name(box), graph.name(source))
            others = {(other, source) for other in forks[source] if other is not box}
            cause = f"{MISSED_PATH}: the one through {edge}"
            yield self._made(MISSED_PATH, Changes(missed={(box, source)}), cause)
            cause = f"{MISSED_PATH}: only the one through {edge} is counted"
            yield self._made(MISSED_PATH, Changes(missed=others), cause)
        for kept, rest in ("first", slice(1, None)), ("last", slice(-1)):
            missed = {(box, source) for source, boxes in forks.items() for box in boxes[rest]}
            cause = f"{MISSED_PATH}: where paths split, only the {kept} is counted"
            yield self._made(MISSED_PATH, Changes(missed=missed), cause)

    def _added_factors(self) -> Iterator[Mistake]:
        """A textbook's factors are the derivatives of the activations and of the products."""
        edges = {f.a: [(f.z, f.at(self._numbers[f.z])[1])] for f in self._activations}
        sites = [(f.z, f.a) for f in self._activations] + [(t.z, t.node) for t in self._terms]
        for scope in self._scopes([site for site in dict.fromkeys(sites) if site[1] in self._live]):
            own = {a: edges[a] for a in scope if a in edges}
            yield self._made(ADDED, Changes(own, added=set(scope)))

    def _left_out_factors(self) -> Iterator[Mistake]:
        """Yield each local derivative taken as 1, or as 0 where a box uses its source twice."""
        graph = self._graph
        covered = {x for f in self._activations for x in f.steps}  # by `_in_activations`
        edges = [
            (node, place, source, local)
            for node, own in self._calculation.edges.items()
            for place, (source, local) in enumerate(own)
            if isinstance(source, Value) and source in self._live and node not in covered
        ]
        uses = Counter((graph.box_of(node), source) for node, _, source, _ in edges)
        for node, place, source, local in edges if len(edges) <= 2 * MOST_SITES else ():
            box = graph.box_of(node)
            if uses[box, source] > 1:
                cause = f"{MISSED_PATH}: {graph.name(source)} enters {graph.name(box)} again"
                yield self._made(MISSED_PATH, self._with([(node, place, 0.0)]), cause)
            if abs(local) != 1 and not (box is graph.root and _only_halves(node)):
                yield self._left_out(node, source, local, self._with([(node, place, 1.0)]))
        sites = [(t.z, (t.node, t.input_at, 1.0)) for t in self._terms if t.input in self._live]
        for scope in self._scopes(sites, singly=False):
            if len(scope) > 1:
                yield self._made(FACTOR, self._with(scope), "the weights are left out of the chain")

    def _left_out(self, node: Value, source: Value, local: float, changes: Changes) -> Mistake:
        graph, box = self._graph, self._graph.box_of(node)
        if local == 0 and node.op is not None and node.op.gate:
            cause = f"{GATE}: the {node.op} in {graph.name(box)} passes nothing that way"
            return self._made(GATE, changes, cause)
        factor = f"a factor {self._write.number(local)} in {graph.name(box)}"
        links = [link for link in graph.links[box] if link.source is source]
        if len(links) == 1 and same(links[0].local, local):
            factor = "the factor " + self._write.phrase(equations.local_derivative(graph, links[0]))
        return self._made(FACTOR, changes, f"{factor} is left out")

    # ---- Mistakes in one answer

    def _in_one_answer(self) -> Iterator[Mistake]:
        grads = self._calculation.gradients()
        for question, right in self.right.items():
            if question.kind == "value":
                found = list(self._in_value(question.node, right))
            elif question.source is not None:
                whole = grads.get(question.source, 0.0)
                found = [("that is the whole gradient, not this one edge", "", whole)]
            else:
                found = list(self._in_paths(question.node))
            for kind, cause, number in (SIGN, "", -right), *found:
                yield Mistake(kind, cause, {question: number})

    def _in_value(self, node: Value, right: float) -> Iterator[tuple[str, str, float]]:
        graph, biases = self._graph, {neuron.bias for neuron in self._neurons}
        if len(node.edges) == 1:
            cause = f"the last step, {node.op}, is left out"
            if node.op is rules.relu:
                cause = "the ReLU is off, and its input was passed on"
            yield "the last step is left out", cause, self._numbers[node.edges[0].source]
        if node.op is not rules.mul and all(member.op in LINEAR for member in graph.members(node)):
            terms = {k.local * self._numbers[k.source]: k.source for k in graph.links[node][::-1]}
            for term, source in terms.items():
                cause = f"the term with {graph.name(source)} is left out"
                if source not in biases:
                    yield "a term is left out", cause, right - term

    def _in_paths(self, wrt: Value) -> Iterator[tuple[str, str, float]]:
        total = count(self._graph, wrt)
        paths = list(walk(self._graph, wrt)) if total <= MOST_PATHS else []
        for path in paths:
            yield ADDED, "", sum(sum(path.locals) for path in paths)
            if total > 1:
                yield (
                    MISSED_PATH,
                    f"{MISSED_PATH}: that is 1 of {total} paths, {path}",
                    path.product,
                )
                yield (
                    MISSED_PATH,
                    f"{MISSED_PATH}: {path}",
                    self._graph.grads.get(wrt, 0) - path.product,
                )


def _in_base_10(op: Operation) -> Operation:
    """Return a logarithm as a calculator's log key gives it, with the derivatives of ln."""
    return Operation(
        "log₁₀",
        lambda *inputs: op.value(*inputs) / math.log(10),
        lambda *numbers: op.partials(*numbers[:-1], op.value(*numbers[:-1])),
    )


def _terms_of(neuron: Neuron) -> list[_Term]:
    parts = zip(neuron.weights, neuron.inputs, neuron.products, strict=True)
    return [_Term(neuron.z, weight, x, *product) for weight, x, product in parts]


def _wrong_derivatives(f: Activation, z: float, a: float) -> Iterator[tuple[str, str, str, float]]:
    """Yield what students take for f′(z): the habit, its kind and cause for this f, the number."""
    name = f.name or "f"
    if name != "ReLU":
        kind = "the activation's derivative is left out"
        yield "1", kind, f"the activation's derivative {name}′ is left out", 1.0
    elif z <= 0:
        yield "1", GATE, f"{GATE}: ReLU′ is left out, though the ReLU is off", 1.0
    kind = "the derivative's formula is given z in place of the activation a"
    cause = f"{name}′ is taken as z(1 − z)" + ", not as a(1 − a) with a = σ(z)" * (name == "σ")
    yield "z(1 − z)", kind, cause, z * (1 - z)
    if name == "tanh":
        yield "1 − z²", kind, "tanh′ is taken as 1 − z², not as 1 − a² with a = tanh z", 1 - z * z
    if name == "σ":
        kind = "tanh′ is used in place of σ′"
        yield "1 − a²", kind, f"{kind}: 1 − a², not a(1 − a)", 1 - a * a
        yield "tanh′", kind, f"{kind}: 1 − tanh² z, not σ(z)(1 − σ(z))", 1 - math.tanh(z) ** 2
    else:
        kind = "the sigmoid's formula is used for another activation"
        yield "a(1 − a)", kind, f"{name}′ is taken as the sigmoid's a(1 − a)", a * (1 - a)
    kind = "the local derivative is taken at the activation a, not at z"
    yield "f′(a)", kind, f"{name}′(a) is used in place of {name}′(z)", f.at(a)[1]
    kind = "the activation itself is used in place of its derivative"
    yield "a", kind, f"the activation {name} itself is used in place of {name}′", a


def _only_halves(node: Value) -> bool:
    plain = [x for x in node.inputs if not isinstance(x, Value)]
    return (node.op, plain) in ((rules.mul, [0.5]), (rules.div, [2.0]))
