"""The usual mistakes. Each is simulated in the pass, to see which answers it leads to."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from ..chain.formulas.notation import Notation
from ..chain.graph import equations, neurons
from ..chain.graph.neurons import Activation, Neuron
from ..chain.graph.paths import count, walk
from ..core import rules
from ..core.operations.operation import Operation
from ..core.value import Value
from .calculation import LINEAR, Calculation, Changes, Step
from .questions import Question

RATES = (0.1, 0.01, 0.5, 1, 0.05, 0.2, 0.3, 0.25, 0.02, 0.001)  # the usual learning rates
MOST_SITES = 60  # with more places for a mistake, it is simulated only in whole layers
MOST_PATHS = 8  # with more, only the paths through one edge are tried as missed

# The kinds that a report counts. A cause may add where the mistake was made.
SIGN = "the sign is wrong"
EXTRA_HALF = "there is a ½ that this loss does not have"
MISSING_HALF = "a ½ is missing, or a 2 is counted twice"
NO_BIAS = "the bias is forgotten"
EXPONENT = "the sign in σ's exponent is wrong"
DERIVATIVE_LEFT_OUT = "the activation's slope is left out"
GATE = "a gate is ignored"
DERIVATIVE_OF_Z = "the slope's formula is given z in place of the activation a"
SIGMOID_FORMULA = "the sigmoid's formula is used for another activation"
TANH_FORMULA = "tanh′ is used in place of σ′"
DERIVATIVE_AT_A = "the slope is taken at the activation a, not at z"
DERIVATIVE_IS_A = "the activation itself is used in place of its slope"
WEIGHT_FOR_INPUT = "the weight is used in place of the input activation"
Z_FOR_INPUT = "z is used in place of the input activation"
NOT_TRANSPOSED = "W is not transposed"
UPDATED = "the weights were already updated when the gradient went back through them"
MISSED_PATH = "a path is missing"
ADDED = "the factors are added, not multiplied"
NEW_WEIGHT = "that is the new weight after a step, not the gradient"
FACTOR = "a factor is left out"
TERM = "a term is left out"
STEP = "the last step is left out"
WHOLE_GRADIENT = "that is the whole gradient, not this one edge"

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


class _WrongDerivative(NamedTuple):
    habit: str  # which it shares with mistakes on other kinds of activation
    kind: str
    cause: str
    local: float


def same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-14)


class Simulator:
    """Makes each of the usual mistakes in one calculation."""

    def __init__(self, calculation: Calculation[float], activations: Sequence[Activation]) -> None:
        self._calculation, self._graph = calculation, calculation.exercise.graph
        self._numbers, self._live = calculation.numbers, calculation.live
        self._right, self._write = calculation.answers(), Notation()
        nodes = self._graph.everything
        self._neurons = neurons.find_neurons(nodes, neurons.unnamed_nodes(nodes), loosely=True)
        self._layers = neurons.find_layers(self._neurons)
        self._terms = [term for neuron in self._neurons for term in _terms_of(neuron)]
        self._layer_of = {x.z: i for i, layer in enumerate(self._layers) for x in layer}
        others = _activations_of(self._neurons, nodes)
        self._activations = list({f.a: f for f in (*activations, *others)}.values())

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """Every mistake that changes some answer. Of one kind, the most widespread is first."""
        return self._effective(
            itertools.chain(
                self._in_the_loss(),
                self._in_one_answer(),
                self._going_forwards(),
                self._in_activations(),
                self._in_products(),
                self._not_transposed(),
                *map(self._at_rate, RATES),
                self._missed_paths(),
                self._added_factors(),
                self._left_out_factors(),
            )
        )

    def at_other_rates(self, answers: Mapping[Question, float]) -> list[Mistake]:
        """Return the mistakes of a student with an unusual learning rate, read off the answers."""
        rates = Counter[float]()
        pairs = zip(self._at_rate(0), self._at_rate(0.1), strict=True) if len(answers) > 1 else ()
        for still, moved in pairs:
            for q in filter(still.numbers.__contains__, answers):
                if shift := moved.numbers[q] - still.numbers[q]:
                    rates[float(f"{0.1 * (answers[q] - still.numbers[q]) / shift:.2g}")] += 1
        shared = [r for r, n in rates.most_common(4) if n > 1 and 0 < r <= 2 and r not in RATES]
        return self._effective(mistake for rate in shared for mistake in self._at_rate(rate))

    def _effective(self, mistakes: Iterable[Mistake]) -> list[Mistake]:
        """Return each mistake once, with only the answers that it changes."""
        found: dict[object, Mistake] = {}
        for kind, cause, numbers in mistakes:
            changed = {
                question: number
                for question, number in numbers.items()
                if math.isfinite(number) and not same(number, self._right[question])
            }
            if changed:
                mistake = Mistake(kind, cause or kind, changed)
                found.setdefault((mistake.family, *changed.items()), mistake)
        return list(found.values())

    # ---- Simulating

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
        for kind, factor in (SIGN, -1), (EXTRA_HALF, 0.5), (MISSING_HALF, 2):
            edges = [(x, local * factor) for x, local in self._calculation.edges.get(root, ())]
            mistake = self._made(kind, Changes({root: edges}))
            yield mistake
            if value in self._right and factor > 0:
                halved = {**mistake.numbers, value: self._right[value] * factor}
                yield mistake._replace(numbers=halved)

    def _going_forwards(self) -> Iterator[Mistake]:
        for biases in self._scopes([(x.z, x.bias) for x in self._neurons if x.bias is not None]):
            zeros = {Question("value", bias): 0.0 for bias in biases}
            cause = f"{NO_BIAS}: the term with {self._graph.name(biases[0])} is left out"
            cause = "the biases are forgotten" if len(biases) > 1 else cause
            yield Mistake(NO_BIAS, cause, self._calculation.redone({}, zeros).answers())
        for scope in self._scopes([(f.z, f) for f in self._activations if f.name == "σ"]):
            mirrored = {f.a: Step(_MIRRORED_SIGMOID, [f.z]) for f in scope}
            numbers = self._calculation.redone(mirrored, {}).answers()
            yield Mistake(EXPONENT, f"{EXPONENT}: it is 1/(1 + e⁻ᶻ), not 1/(1 + eᶻ)", numbers)

    def _in_activations(self) -> Iterator[Mistake]:
        habits: dict[str, list[tuple[Value, tuple[Activation, _WrongDerivative]]]] = {}
        for f in self._activations:
            z, a = self._numbers[f.z], self._numbers[f.a]
            for wrong in _wrong_derivatives(f, z, a) if f.z in self._live else ():
                for habit in wrong.cause, wrong.habit:
                    habits.setdefault(habit, []).append((f.z, (f, wrong)))
        scopes = (scope for sites in habits.values() for scope in self._scopes(sites))
        for scope in {tuple((f.a, x.cause) for f, x in s): s for s in scopes}.values():
            cause = "; ".join(dict.fromkeys(wrong.cause for _, wrong in scope))
            edges = {f.a: [(f.z, wrong.local)] for f, wrong in scope}
            yield self._made(scope[-1][1].kind, Changes(edges), cause)

    def _in_products(self) -> Iterator[Mistake]:
        """∂z/∂w is the input. These put something else there."""
        z_of: dict[Value | float, Value] = {f.a: f.z for f in self._activations}
        terms = [term for term in self._terms if term.weight in self._live]
        for kind, pairs in [
            (WEIGHT_FOR_INPUT, [(t, t.weight) for t in terms]),
            (Z_FOR_INPUT, [(t, z_of[t.input]) for t in terms if t.input in z_of]),
            (Z_FOR_INPUT, [(t, t.z) for t in terms]),
        ]:
            sites = [(t.z, (t.node, t.weight_at, self._numbers[other])) for t, other in pairs]
            for scope in self._scopes(sites):
                yield self._made(kind, self._with(scope))

    def _not_transposed(self) -> Iterator[Mistake]:
        sites = []
        for matrix in (list(map(_terms_of, layer)) for layer in self._layers):
            if len(matrix) > 1 and all(len(row) == len(matrix) for row in matrix):
                cells = itertools.product(range(len(matrix)), repeat=2)
                mirrored = [(matrix[i][j], matrix[j][i].weight) for i, j in cells]
                sites += [(t.z, (t.node, t.input_at, self._numbers[w])) for t, w in mirrored]
                swapped = {
                    question: self._graph.grads.get(weight, 0.0)
                    for term, weight in mirrored
                    if (question := Question("grad", term.weight)) in self._right
                }
                cause = f"{NOT_TRANSPOSED}: rows and columns are swapped"
                yield Mistake(NOT_TRANSPOSED, cause, swapped)
        for scope in self._scopes(sites, singly=False):
            cause = f"{NOT_TRANSPOSED}: the gradient goes back through W, not Wᵀ"
            yield self._made(NOT_TRANSPOSED, self._with(scope), cause)

    def _at_rate(self, rate: float) -> Iterator[Mistake]:
        """Yield the mistakes that involve a step of gradient descent."""

        def updated(terms: Sequence[_Term], grads: Mapping[Value, float]) -> Changes:
            weights = (self._numbers[t.weight] - rate * grads.get(t.weight, 0.0) for t in terms)
            return self._with((t.node, t.input_at, w) for t, w in zip(terms, weights, strict=True))

        new_weights = {
            question: self._numbers[question.node] - rate * gradient
            for question, gradient in self._right.items()
            if question.kind == "grad" and question.node.op is None
        }
        yield Mistake(NEW_WEIGHT, f"{NEW_WEIGHT} (at rate {rate:g})", new_weights)
        sites = [(term.z, term) for term in self._terms if term.input in self._live]
        depth, cause = len({self._layer_of[z] for z, _ in sites}), f"{UPDATED} (at rate {rate:g})"
        for scope in self._scopes(sites, singly=False):
            changes = updated(scope, self._graph.grads)
            yield self._made(UPDATED, changes, cause)
            if len(scope) == len(sites) and 1 < depth <= MOST_PATHS:
                for _ in range(depth - 1):  # each layer's step uses a gradient that is already off
                    grads = self._calculation.gradients(changes)
                    edges = {t: self._calculation.edges[t.node][t.weight_at] for t in scope}
                    grads = {t.weight: grads.get(t.z, 0.0) * x for t, (_, x) in edges.items()}
                    changes = updated(scope, grads)
                yield self._made(UPDATED, changes, cause)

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
            yield self._made(
                ADDED, Changes({a: edges[a] for a in scope if a in edges}, added={*scope})
            )

    def _left_out_factors(self) -> Iterator[Mistake]:
        """Yield each local derivative taken as 1, or as 0 where a box uses its source twice."""
        graph = self._graph
        # `_in_activations` has a better name for these.
        covered = {
            x for f in self._activations for x in f.steps if graph.box_of(x) is graph.box_of(f.a)
        }
        edges = [
            (node, place, source, local)
            for node, own in self._calculation.edges.items()
            for place, (source, local) in enumerate(own)
            if isinstance(source, Value) and source in self._live
        ]
        uses = Counter((graph.box_of(node), source) for node, _, source, _ in edges)
        for node, place, source, local in edges if len(edges) <= 2 * MOST_SITES else ():
            box = graph.box_of(node)
            if node in covered:
                continue
            if uses[box, source] > 1:
                cause = f"{MISSED_PATH}: {graph.name(source)} enters {graph.name(box)} again"
                yield self._made(MISSED_PATH, self._with([(node, place, 0.0)]), cause)
            if abs(local) != 1 and not (box is graph.root and _only_halves(node)):
                kind, cause = self._left_out(node, source, local)
                yield self._made(kind, self._with([(node, place, 1.0)]), cause)
        sites = [(t.z, (t.node, t.input_at, 1.0)) for t in self._terms if t.input in self._live]
        for scope in self._scopes(sites, singly=False):
            if len(scope) > 1:
                yield self._made(FACTOR, self._with(scope), "the weights are left out of the chain")

    def _left_out(self, node: Value, source: Value, local: float) -> tuple[str, str]:
        """Return the kind and the cause of leaving out one local derivative."""
        graph, box = self._graph, self._graph.box_of(node)
        if local == 0 and node.op is not None and node.op.gate:
            return GATE, f"{GATE}: the {node.op} in {graph.name(box)} passes nothing that way"
        links = [link for link in graph.links[box] if link.source is source]
        if len(links) == 1 and same(links[0].local, local):
            factor = " = ".join(self._write.sides(equations.local_derivative(graph, links[0])))
            return FACTOR, f"the factor {factor} is left out"
        return FACTOR, f"a factor {self._write.number(local)} in {graph.name(box)} is left out"

    # ---- Mistakes in one answer

    def _in_one_answer(self) -> Iterator[Mistake]:
        grads = self._calculation.gradients()
        for question, right in self._right.items():
            if question.kind == "value":
                found = list(self._in_value(question.node, right))
            elif question.source is not None:
                found = [(WHOLE_GRADIENT, "", grads.get(question.source, 0.0))]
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
            yield STEP, cause, self._numbers[node.edges[0].source]
        if node.op is not rules.mul and all(member.op in LINEAR for member in graph.members(node)):
            terms = {k.local * self._numbers[k.source]: k.source for k in graph.links[node][::-1]}
            for term, source in terms.items():
                if source not in biases:
                    yield TERM, f"the term with {graph.name(source)} is left out", right - term

    def _in_paths(self, wrt: Value) -> Iterator[tuple[str, str, float]]:
        if self._calculation.known or (total := count(self._graph, wrt)) > MOST_PATHS:
            return
        paths = list(walk(self._graph, wrt))
        yield ADDED, "", sum(sum(path.locals) for path in paths)
        for path in paths if total > 1 else ():
            yield ADDED, "", sum(path.locals)
            yield MISSED_PATH, f"{MISSED_PATH}: that is 1 of {total} paths, {path}", path.product
            rest = sum(other.product for other in paths if other is not path)
            yield MISSED_PATH, f"{MISSED_PATH}: {path}", rest


def _terms_of(neuron: Neuron) -> list[_Term]:
    parts = zip(neuron.weights, neuron.inputs, neuron.products, strict=True)
    return [_Term(neuron.z, weight, x, *product) for weight, x, product in parts]


def _activations_of(found: Sequence[Neuron], nodes: Sequence[Value]) -> Iterator[Activation]:
    """Yield each neuron's activation, or else the shortest curve that z goes into, like z·σ(z)."""
    users = neurons.users_of(nodes)
    for neuron in found:
        uses = set(users[neuron.z])
        curves = (f for f in neurons.curves(neuron.z, users, users) if uses <= set(f.steps))
        bent = (f for f in curves if any(step.op not in LINEAR for step in f.steps))
        if f := neuron.activation or next(bent, None):
            yield f


def _wrong_derivatives(f: Activation, z: float, a: float) -> Iterator[_WrongDerivative]:
    """Yield what students take for f′(z), where a = f(z)."""
    name, wrong = f.name or "f", _WrongDerivative
    if name != "ReLU":
        yield wrong("1", DERIVATIVE_LEFT_OUT, f"the activation's slope {name}′ is left out", 1.0)
    elif z <= 0:
        yield wrong("1", GATE, f"{GATE}: ReLU′ is left out, though the ReLU is off", 1.0)
    cause = f"{name}′ is taken as z(1 − z)" + ", not as a(1 − a) with a = σ(z)" * (name == "σ")
    yield wrong("z(1 − z)", DERIVATIVE_OF_Z, cause, z * (1 - z))
    if name == "σ":
        yield wrong("z for a", DERIVATIVE_OF_Z, cause, z * (1 - z))
        yield wrong("1 − a²", TANH_FORMULA, f"{TANH_FORMULA}: 1 − a², not a(1 − a)", 1 - a * a)
        cause = f"{TANH_FORMULA}: 1 − tanh² z, not σ(z)(1 − σ(z))"
        yield wrong("tanh′", TANH_FORMULA, cause, 1 - math.tanh(z) ** 2)
    else:
        cause = f"{name}′ is taken as the sigmoid's a(1 − a)"
        yield wrong("a(1 − a)", SIGMOID_FORMULA, cause, a * (1 - a))
    if name == "tanh":
        cause = "tanh′ is taken as 1 − z², not as 1 − a² with a = tanh z"
        yield wrong("z for a", DERIVATIVE_OF_Z, cause, 1 - z * z)
    yield wrong("f′(a)", DERIVATIVE_AT_A, f"{name}′(a) is used in place of {name}′(z)", f.at(a)[1])
    cause = f"the activation {name} itself is used in place of {name}′"
    yield wrong("a", DERIVATIVE_IS_A, cause, a)


def _only_halves(node: Value) -> bool:
    plain = [x for x in node.inputs if not isinstance(x, Value)]
    return (node.op, plain) in ((rules.mul, [0.5]), (rules.div, [2.0]))
