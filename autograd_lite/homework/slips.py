"""The usual slips. Each is planted in the pass, which is then run again to see where it leads."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ..chain.formulas.notation import Notation
from ..chain.graph import reasons
from ..chain.graph.paths import count, walk
from ..core import rules
from ..core.value import Value
from .anatomy import LINEAR, Activation, Anatomy, Product, same
from .questions import Question
from .working import Edges, Mistake, Working

RATES = (0.1, 0.01, 0.5, 1, 0.05, 0.2, 0.3, 0.25, 0.02, 0.001)  # the student's is one of these
MOST_SITES = 60  # with more, a slip is planted only in whole layers
MOST_PATHS = 8  # with more, only the paths through one edge are tried as missed

# What a report counts. A cause may add where the slip was made.
SIGN = "the sign is wrong"
EXTRA_HALF = "there is a ½ that this loss does not have"
MISSING_HALF = "a ½ is missing, or a 2 is counted twice"
SLOPE_LEFT_OUT = "the activation's slope is left out"
GATE = "a gate is ignored"
SLOPE_OF_Z = "the slope's formula is given z in place of the activation a"
SIGMOID_FORMULA = "the sigmoid's formula is used for another activation"
SLOPE_AT_A = "the slope is taken at the activation a, not at z"
SLOPE_IS_A = "the activation itself is used in place of its slope"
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

T = TypeVar("T")
Slope = tuple[Value, int, float]  # an operation, the place of one of its inputs, the slope by it


class Slip(NamedTuple):
    kind: str
    cause: str
    numbers: Mapping[Question, float]  # the answers that it changes

    @property
    def family(self) -> str:
        """Slips of one family count as one cause."""
        return self.cause if self.kind == FACTOR else self.kind


class _WrongSlope(NamedTuple):
    kind: str
    cause: str
    edges: Mapping[Value, Edges]
    habits: Sequence[str]  # that it shares with slips on other activations


def _is_half(node: Value) -> bool:
    """Whether this step only halves, which the slips of the loss cover."""
    plain = [x for x in node.inputs if not isinstance(x, Value)]
    return (node.op, plain) in ((rules.mul, [0.5]), (rules.div, [2.0]))


class Planter:
    def __init__(self, working: Working, anatomy: Anatomy) -> None:
        self.working, self.graph, self.anatomy = working, working.graph, anatomy
        self.write, self.right = Notation(), working.answers()
        self.grads = working.backward()[0]
        # The nodes whose slopes reach some answer.
        self.live = {member for box in working.boxes for member in self.graph.members(box)}
        self.live |= {q.start for q in self.right if q.kind != "value"}

    def slips(self) -> list[Slip]:
        """Every slip that changes some answer. Of one kind, the widest comes first."""
        return self._effective(self._all())

    def at_other_rates(self, given: Mapping[Question, float]) -> list[Slip]:
        """The slips of a student whose learning rate is an unusual one, read off their numbers."""
        rates = Counter[float]()
        for still, moved in zip(self._at_rate(0), self._at_rate(0.1), strict=True):
            for q in given.keys() & still.numbers:
                if shift := moved.numbers[q] - still.numbers[q]:
                    rates[float(f"{0.1 * (given[q] - still.numbers[q]) / shift:.2g}")] += 1
        shared = [r for r, n in rates.most_common(4) if n > 1 and 0 < r <= 2 and r not in RATES]
        return self._effective(slip for rate in shared for slip in self._at_rate(rate))

    def _all(self) -> Iterator[Slip]:
        yield from self._loss()
        for question in self.right:
            for kind, cause, number in self._lone(question):
                yield Slip(kind, cause or kind, {question: number})
        yield from self._activations()
        for products in self.anatomy.readings:
            yield from self._inputs(products)
            yield from self._transposed(products)
        for rate in RATES:
            yield from self._at_rate(rate)
        yield from self._missed()
        yield from self._added()
        yield from self._factors()

    def _effective(self, planted: Iterable[Slip]) -> list[Slip]:
        """Each slip once, with only the answers that it changes."""
        found: dict[object, Slip] = {}
        for kind, cause, numbers in planted:
            changed = {
                question: number
                for question, number in numbers.items()
                if math.isfinite(number) and not same(number, self.right[question])
            }
            if changed:
                slip = Slip(kind, cause, changed)
                found.setdefault((slip.family, *changed.items()), slip)
        return list(found.values())

    # ---- Planting

    def _plant(self, kind: str, mistake: Mistake, cause: str = "") -> Slip:
        return Slip(kind, cause or kind, self.working.answers(mistake))

    def _with_slopes(self, slopes: Iterable[Slope]) -> Mistake:
        edges: dict[Value, Edges] = {}
        for node, place, slope in slopes:
            if node not in edges:
                edges[node] = list(self.working.edges[node])
            edges[node][place] = (edges[node][place][0], slope)
        return Mistake(edges)

    def _scopes(self, sites: Sequence[tuple[Value, T]], singly: bool = True) -> list[list[T]]:
        """Where a slip can be made: everywhere, in one layer, or just once."""
        everywhere = [site for _, site in sites]
        layers = self.anatomy.layers(sites)
        scopes = [everywhere] * bool(sites) + layers * (1 < len(layers) <= MOST_SITES)
        return scopes + [[site] for site in everywhere if singly and 1 < len(sites) <= MOST_SITES]

    # ---- Slips that spread through the pass

    def _loss(self) -> Iterator[Slip]:
        root = self.graph.root
        value = Question("value", root)
        for kind, factor in (SIGN, -1), (EXTRA_HALF, 0.5), (MISSING_HALF, 2):
            edges = [(x, slope * factor) for x, slope in self.working.edges.get(root, ())]
            slip = self._plant(kind, Mistake({root: edges}))
            yield slip
            if value in self.right and factor > 0:
                yield slip._replace(numbers={**slip.numbers, value: self.right[value] * factor})

    def _activations(self) -> Iterator[Slip]:
        habits: dict[str, dict[Value, _WrongSlope]] = {}
        for f in self.anatomy.activations:
            for wrong in self._wrong_slopes(f) if f.z in self.live else ():
                for habit in wrong.cause, *wrong.habits:
                    habits.setdefault(habit, {})[f.a] = wrong
        scopes = (scope for sites in habits.values() for scope in self._scopes([*sites.items()]))
        for scope in {tuple(map(id, scope)): scope for scope in scopes}.values():
            cause = "; ".join(dict.fromkeys(wrong.cause for wrong in scope))
            edges = {x: own for wrong in scope for x, own in wrong.edges.items()}
            yield self._plant(scope[-1].kind, Mistake(edges), cause)

    def _wrong_slopes(self, f: Activation) -> Iterator[_WrongSlope]:
        z, a, name = self.working.numbers[f.z], self.working.numbers[f.a], f.name

        def wrong(kind: str, cause: str, slope: float, *habits: str) -> _WrongSlope:
            return _WrongSlope(kind, cause, f.with_slope(slope), habits)

        if name != "ReLU":
            yield wrong(SLOPE_LEFT_OUT, f"the activation's slope {name}′ is left out", 1.0, "1")
        elif z <= 0:
            yield wrong(GATE, f"{GATE}: ReLU′ is left out, though the ReLU is off", 1.0, "1")
        as_z = f"{name}′ is taken as z(1 − z)"
        if name == "σ":
            cause = f"{as_z}, not as a(1 − a) with a = σ(z)"
            yield wrong(SLOPE_OF_Z, cause, z * (1 - z), "z(1 − z)", "z for a")
        else:
            yield wrong(SIGMOID_FORMULA, f"{name}′ is taken as the sigmoid's a(1 − a)", a * (1 - a))
            yield wrong(SLOPE_OF_Z, as_z, z * (1 - z), "z(1 − z)")
        if name == "tanh":
            cause = "tanh′ is taken as 1 − z², not as 1 − a² with a = tanh z"
            yield wrong(SLOPE_OF_Z, cause, 1 - z * z, "z for a")
        yield wrong(SLOPE_AT_A, f"{name}′(a) is used in place of {name}′(z)", f.at(a)[1], "f′(a)")
        yield wrong(SLOPE_IS_A, f"the activation {name} itself is used in place of {name}′", a, "a")

    def _inputs(self, products: list[Product]) -> Iterator[Slip]:
        """∂z/∂w is the input. These put something else there."""
        numbers, anatomy = self.working.numbers, self.anatomy
        z_of = {f.a: f.z for f in anatomy.activations}
        products = [p for p in products if p.weight in self.live]
        for kind, pairs in [
            (WEIGHT_FOR_INPUT, [(p, p.weight) for p in products]),
            (Z_FOR_INPUT, [(p, z_of[p.input]) for p in products if p.input in z_of]),
            (Z_FOR_INPUT, [(p, anatomy.sum_of(p.node)) for p in products]),
        ]:
            sites = [(p.node, (p.node, p.weight_at, numbers[other])) for p, other in pairs]
            for scope in self._scopes(sites):
                yield self._plant(kind, self._with_slopes(scope))

    def _transposed(self, products: list[Product]) -> Iterator[Slip]:
        layers = []
        for matrix in self.anatomy.matrices(products):
            cells = itertools.product(range(len(matrix)), repeat=2)
            mirrored = [(matrix[i][j], matrix[j][i].weight) for i, j in cells]
            layers.append([(p.node, p.input_at, self.working.numbers[w]) for p, w in mirrored])
            swapped = {
                Question("grad", p.weight): self.graph.grads.get(w, 0.0) for p, w in mirrored
            }
            asked = {question: swapped[question] for question in self.right.keys() & swapped}
            yield Slip(NOT_TRANSPOSED, f"{NOT_TRANSPOSED}: rows and columns are swapped", asked)
        for slopes in [itertools.chain(*layers), *layers]:
            cause = f"{NOT_TRANSPOSED}: the gradient goes back through W, not Wᵀ"
            yield self._plant(NOT_TRANSPOSED, self._with_slopes(slopes), cause)

    def _at_rate(self, rate: float) -> Iterator[Slip]:
        """The slips that involve a step of descent."""
        stepped = {
            question: self.graph.numbers[question.node] - rate * gradient
            for question, gradient in self.right.items()
            if question.kind == "grad" and question.node.op is None
        }
        yield Slip(NEW_WEIGHT, f"{NEW_WEIGHT} (at rate {rate:g})", stepped)
        for products in self.anatomy.readings:
            yield from self._updated(products, rate)

    def _updated(self, products: list[Product], rate: float) -> Iterator[Slip]:
        sites = [(p.node, p) for p in products if p.input in self.live]
        depth, cause = len(self.anatomy.layers(sites)), f"{UPDATED} (at rate {rate:g})"
        for scope in self._scopes(sites, singly=False):
            mistake = self._stepped(scope, rate, self.graph.grads)
            yield self._plant(UPDATED, mistake, cause)
            if len(scope) == len(sites) and 1 < depth <= MOST_PATHS:
                for _ in range(depth - 1):  # each layer's step uses a gradient that is already off
                    mistake = self._stepped(scope, rate, self.working.backward(mistake)[0])
                yield self._plant(UPDATED, mistake, cause)

    def _stepped(self, products: list[Product], rate: float, grads: dict[Value, float]) -> Mistake:
        numbers = self.working.numbers
        return self._with_slopes(
            (p.node, p.input_at, numbers[p.weight] - rate * grads.get(p.weight, 0.0))
            for p in products
        )

    def _missed(self) -> Iterator[Slip]:
        graph = self.graph
        forks: dict[Value, list[Value]] = {}
        for box in reversed(self.working.boxes):
            for source in dict.fromkeys(graph.sources(box)):
                if source in self.live:
                    forks.setdefault(source, []).append(box)
        forks = {source: boxes for source, boxes in forks.items() if len(boxes) > 1}
        links = [(box, source) for source, boxes in forks.items() for box in boxes]
        if len(links) > MOST_SITES:
            links = []
        for box, source in links:
            edge = self.write.derivative(graph.name(box), graph.name(source))
            others = {(other, source) for other in forks[source] if other is not box}
            cause = f"{MISSED_PATH}: the one through {edge}"
            yield self._plant(MISSED_PATH, Mistake(missed={(box, source)}), cause)
            cause = f"{MISSED_PATH}: only the one through {edge} is counted"
            yield self._plant(MISSED_PATH, Mistake(missed=others), cause)
        for kept, rest in ("first", slice(1, None)), ("last", slice(-1)):
            missed = {(box, source) for source, boxes in forks.items() for box in boxes[rest]}
            cause = f"{MISSED_PATH}: where paths split, only the {kept} is counted"
            yield self._plant(MISSED_PATH, Mistake(missed=missed), cause)

    def _added(self) -> Iterator[Slip]:
        boxes = self.working.boxes
        tails = [boxes[start:] for start in range(len(boxes) if len(boxes) <= MOST_SITES else 1)]
        for scope in tails + self._scopes([(box, box) for box in boxes]):
            yield self._plant(ADDED, Mistake(added=set(scope)))
        if self.working.theirs:
            return
        # A textbook's factors are the activations' slopes and the products', whatever the boxes.
        fs, edges = self.anatomy.activations, dict[Value, Edges]()
        for f in fs:
            edges |= f.with_slope(f.at(self.working.numbers[f.z])[1])
        added = {f.a for f in fs} - {step for f in fs for step in f.steps[:-1]}
        added |= {p.node for p in self.anatomy.readings[0]}
        by_step = Working(self.graph.with_fold(False), [q for q in self.right if q.kind == "grad"])
        yield Slip(ADDED, ADDED, by_step.answers(Mistake(edges, added=added)))

    def _factors(self) -> Iterator[Slip]:
        """One slope left out: taken as 1 in a product, or as 0 where one box has two of them."""
        graph = self.graph
        named = {x for f in self.anatomy.activations for x in f.steps if graph.box_of(x) is f.a}
        named |= {f.a for f in self.anatomy.activations}
        sites = [
            (node, place, source, slope)
            for node in self.anatomy.operations
            for place, (source, slope) in enumerate(self.working.edges[node])
            if source in self.live and node in self.live and node not in named
        ]
        for node, place, source, slope in sites if len(sites) <= 2 * MOST_SITES else ():
            box = graph.box_of(node)
            if sum(graph.box_of(user) is box for user in self.anatomy.users[source]) > 1:
                cause = f"{MISSED_PATH}: {graph.name(source)} enters {graph.name(box)} again"
                yield self._plant(MISSED_PATH, self._with_slopes([(node, place, 0.0)]), cause)
            if abs(slope) != 1 and not (box is graph.root and _is_half(node)):
                kind, cause = self._left_out(node, source, slope)
                yield self._plant(kind, self._with_slopes([(node, place, 1.0)]), cause)

    def _left_out(self, node: Value, source: Value, slope: float) -> tuple[str, str]:
        graph, box = self.graph, self.graph.box_of(node)
        if slope == 0 and node.op is not None and node.op.gate:
            return GATE, f"{GATE}: the {node.op} in {graph.name(box)} passes nothing that way"
        links = [link for link in graph.links[box] if link.source is source]
        if len(links) == 1 and same(links[0].local, slope):
            factor = " = ".join(reasons.equation(graph, links[0], self.write))
            return FACTOR, f"the factor {factor} is left out"
        return FACTOR, f"a factor {self.write.number(slope)} in {graph.name(box)} is left out"

    # ---- Slips in one answer

    def _lone(self, question: Question) -> Iterator[tuple[str, str, float]]:
        node, right = question.node, self.right[question]
        yield SIGN, "", -right
        if question.kind == "value":
            yield from self._forward(node, right)
        elif question.source is not None:
            yield WHOLE_GRADIENT, "", self.grads.get(question.source, 0.0)
        else:
            yield from self._paths(node)

    def _forward(self, node: Value, right: float) -> Iterator[tuple[str, str, float]]:
        graph, numbers = self.graph, self.working.numbers
        if len(node.edges) == 1:
            cause = f"the last step, {node.op}, is left out"
            if node.op is rules.relu:
                cause = "the ReLU is off, and its input was passed on"
            yield STEP, cause, numbers[node.edges[0].source]
        if node.op is not rules.mul and all(member.op in LINEAR for member in graph.members(node)):
            terms = {k.local * numbers[k.source]: k.source for k in reversed(graph.links[node])}
            for term, source in terms.items():
                yield TERM, f"the term with {graph.name(source)} is left out", right - term

    def _paths(self, wrt: Value) -> Iterator[tuple[str, str, float]]:
        if (total := count(self.graph, wrt)) > MOST_PATHS or self.working.theirs:
            return
        paths = list(walk(self.graph, wrt))
        yield ADDED, "", sum(sum(path.locals) for path in paths)
        for path in paths if total > 1 else ():
            yield ADDED, "", sum(path.locals)
            yield MISSED_PATH, f"{MISSED_PATH}: that is 1 of {total} paths, {path}", path.product
            rest = sum(other.product for other in paths if other is not path)
            yield MISSED_PATH, f"{MISSED_PATH}: {path}", rest
