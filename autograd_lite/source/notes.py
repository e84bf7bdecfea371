"""What is wrong with a gradient, and on which line: NaN, explosion, vanishing, or a cut path.

A note is a claim that something needs a look, so each rule leaves out what healthy programs do.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from math import isfinite, isnan
from typing import NamedTuple

from ..core import rules
from ..core.backward import gradients
from ..core.node import Node, topological_order
from ..core.operations.special import STEPS as ROUNDINGS
from ..core.support.errors import call_text, describe
from ..core.support.lines import Line, Scope, Site, site_of
from .log import Log, LoggedSite, Read

ORDERS_OF_MAGNITUDE = 5  # that a gradient must gain or lose over a loop
FEWEST_TURNS = 6
SUDDEN = 1e-4  # a factor below this is Newton's method converging, not a gradient fading
CANCELLED = 1e-9  # contributions that add up to this fraction of their sizes add up to 0
_TAKE_A_STEP = "A solver that starts converged must still take one step."


class Note(NamedTuple):
    scope: Scope
    number: int  # of the line
    text: str

    @property
    def line(self) -> Line:
        return self.scope.line(self.number)


class Diagnosis:
    """The gradients behind a recorded root, and the notes on them."""

    def __init__(self, root: Node, logs: Iterable[Log] = ()) -> None:
        self.root, self.nodes = root, topological_order([root])
        self.grads = gradients(self.nodes)
        self.sites: dict[Site, list[Node]] = {}
        for node in self.nodes:
            if site := site_of(node):
                self.sites.setdefault(site, []).append(node)
        self._logs = dict.fromkeys(
            [*logs, *(site.log for site in self.sites if isinstance(site, LoggedSite))]
        )
        self.reads = [read for log in self._logs for read in log.reads]

    def notes(self) -> list[Note]:
        return [
            *self._non_finite_values(),
            *self._non_finite_gradients(),
            *self._trends(),
            *self.cuts(),
        ]

    @cached_property
    def _leaves(self) -> list[Node]:
        return [node for node in self.nodes if node.op is None and node in self.grads]

    # ---- NaN and infinity

    def _non_finite_values(self) -> Iterator[Note]:
        """Follow a result that is not finite back to where that began."""
        behind, origins = {self.root}, []
        for node in reversed(self.nodes):
            if node in behind and not isfinite(node.number):
                open_inputs = [edge.source for edge in node.edges if not edge.blocked]
                causes = [x for x in open_inputs if not isfinite(x.number)]
                behind.update(causes)
                origins += [node] * (not causes)
        for node, more in _first_at_each_site(reversed(origins)):
            what = "NaN" if isnan(node.number) else "infinite"
            yield from _at(node, f"The value is {what}, from {call_text(node)}", f"{more}.")

    def _non_finite_gradients(self) -> Iterator[Note]:
        """Find the edges at which a finite gradient turns into one that is not."""
        if not isfinite(self.root.number):
            return
        affected = {leaf for leaf in self._leaves if not isfinite(self.grads[leaf])}
        outcome = "NaN" if any(isnan(self.grads[leaf]) for leaf in affected) else "infinite"
        origins: dict[Node, float] = {}  # each with the local derivative
        for node in self.nodes if affected else ():
            for source, local, blocked in node.edges if node in self.grads else ():
                if source in affected and not blocked:
                    if not isfinite(self.grads[node]):
                        affected.add(node)
                    elif not isfinite(self.grads[node] * local):
                        origins[node] = local
        for node, more in _first_at_each_site(origins):
            if isfinite(origins[node]):
                cause = f"The gradient overflows at {call_text(node)}"
            else:
                what = "NaN" if isnan(origins[node]) else "infinite"
                cause = f"The local derivative of {call_text(node)} is {what}"
            yield from _at(node, cause, f"{more}. That makes a gradient {outcome}.")

    # ---- Exploding and vanishing

    def _trends(self) -> Iterator[Note]:
        """One note for each loop through which the gradient grows or fades steadily."""
        loops = [(site, nodes) for site, nodes in self.sites.items() if site.turns >= FEWEST_TURNS]
        # The lines of one loop all show its trend. Its last line with a name speaks for them.
        loops.sort(key=lambda loop: (loop[1][-1].label is None, loop[0].turns, -loop[1][-1].order))
        noted: list[tuple[int, int]] = []
        for site, nodes in loops:
            start, end = nodes[0].order, nodes[-1].order
            is_noted = any(start <= last and first <= end for first, last in noted)
            if not is_noted and (text := self._trend(site, nodes)):
                noted.append((start, end))
                yield Note(site.scope, site.line.number, text)

    def _trend(self, site: Site, nodes: Sequence[Node]) -> str | None:
        largest: dict[int, tuple[float, Node]] = {}  # by turn
        for node in nodes:
            if 0 < (size := abs(self.grads.get(node, 0.0))) < math.inf:
                turn = site.turn_of(node)
                if turn not in largest or size > largest[turn][0]:
                    largest[turn] = size, node
        if len(largest) < FEWEST_TURNS:
            return None
        sizes, chain = zip(*largest.values(), strict=True)
        gain = math.log10(sizes[0]) - math.log10(sizes[-1])
        if abs(gain) < ORDERS_OF_MAGNITUDE or not _depends_on(chain[-1], chain[0]):
            return None
        early_gain = math.log10(sizes[0]) - math.log10(sizes[len(sizes) // 2])
        if early_gain / gain < 0.15:  # a power of the number of turns, as in a running sum
            return None
        if gain < 0 and self._is_meant_to_forget(site, sizes, chain):
            return None
        factor = 10 ** (gain / (max(largest) - min(largest)))
        return (
            f"The gradient {'explodes' if gain > 0 else 'vanishes'} on its way back through these "
            f"{site.turns} turns, by a factor of about {factor:.3g} each turn: from "
            f"{sizes[-1]:.3g} to {sizes[0]:.3g}."
        )

    def _is_meant_to_forget(
        self, site: Site, sizes: Sequence[float], chain: Sequence[Node]
    ) -> bool:
        """Whether this loop is a solver or a series, whose start should not matter."""
        if any(earlier < SUDDEN * later for earlier, later in pairwise(sizes[-3:])):
            return True
        if sum(read.scope is site.scope for read in self.reads) >= site.turns:
            return True  # it tests its numbers in each turn
        faint = sizes[-1] * 10.0**-ORDERS_OF_MAGNITUDE
        if any(abs(self.grads[leaf]) < faint for leaf in self._leaves):
            return False
        # No leaf goes short, as in Horner's rule. A recurrent network still forgets its inputs.
        has_settled = math.isclose(chain[-1].number, chain[-2].number, rel_tol=1e-4)
        return has_settled or chain[-1].op not in (rules.tanh, rules.sigmoid)

    # ---- Cut paths

    def cuts(self) -> list[Note]:
        """The lines at which a gradient stops that should have gone on."""
        found = [
            *self._starved_variables(),
            *self._roundings(),
            *self._reentries(),
            *self._idle_solvers(),
        ]
        first: dict[tuple[Scope, int], Note] = {}
        for note in found:
            first.setdefault((note.scope, note.number), note)
        return list(first.values())

    def _starved_variables(self) -> Iterator[Note]:
        """For the variables that get no gradient at all, say where their paths end."""
        starved = {
            leaf: name
            for log in self._logs
            for name, leaves in log.variables.items()
            if not any(leaf in self.grads for leaf in leaves)
            for leaf in leaves
        }
        if not starved:
            return
        ends: dict[tuple[Scope, int, str], list[Node]] = {}
        for site, nodes in self.sites.items():
            for node in nodes:
                if node in self.grads and node.op and node.op.gate:
                    cause = "Rounding" if node.op in ROUNDINGS else f"{node.op} is off, which"
                    if node.op.name == "where":
                        cause = "where chooses another branch, which"
                    key = site.scope, site.line.number, cause
                    ends.setdefault(key, []).extend(e.source for e in node.edges if e.blocked)
        for read in self.reads:
            ends.setdefault((read.scope, read.number, read.how), []).append(read.node)
        unexplained = set(starved.values())
        # A variable is "only compared" if nothing else has cut it off.
        for (scope, number, cause), nodes in sorted(
            ends.items(), key=lambda end: end[0][2] == "a comparison"
        ):
            reached = [starved[node] for node in topological_order(nodes) if node in starved]
            names = [
                name
                for name in dict.fromkeys(reached)
                if cause != "a comparison" or name in unexplained
            ]
            if not names:
                continue
            subject = ", ".join(names[:5]) + ", …" * (len(names) > 5)
            if cause == "a comparison":
                text = (
                    f"{subject} {'is' if len(names) == 1 else 'are'} only compared, and so "
                    f"{'gets' if len(names) == 1 else 'get'} no gradient. {_TAKE_A_STEP}"
                )
            else:
                unexplained.difference_update(names)
                text = f"{cause} cuts the gradient here: none reaches {subject}."
            yield Note(scope, number, text)

    def _idle_solvers(self) -> Iterator[Note]:
        """Find a residual that passes its tolerance at the first test, with no step after it.

        The gradient is then that of the first guess.
        """
        tests = Counter((read.scope, read.number) for read in self.reads)
        for node, _, scope, number, tolerance in self.reads:
            is_residual = node.op and 0 < tolerance <= 1e-3 and abs(node.number) <= tolerance
            if is_residual and tests[scope, number] == 1:
                made = (nodes[-1] for site, nodes in self.sites.items() if site.scope is scope)
                if all(other.order <= node.order for other in made):
                    yield Note(scope, number, f"This test is met at once. {_TAKE_A_STEP}")

    def _roundings(self) -> Iterator[Note]:
        rounded = {n: None for n in self.nodes if n.op in ROUNDINGS and self.grads.get(n, 0.0)}
        for node in self.nodes if rounded else ():
            # x − floor(x) is the fractional part, whose derivative is right.
            x, whole = node.inputs if node.op is rules.sub else (None, None)
            if whole in rounded and whole.inputs[0] is x:
                del rounded[whole]
        for node, _ in _first_at_each_site(rounded):
            yield from _at(
                node, f"Rounding cuts the gradient here: {node.op} has the derivative 0."
            )

    def _reentries(self) -> Iterator[Note]:
        """A number from `.data` cuts a path, unless the result does not depend on it.

        So it is with the largest logit, which a softmax subtracts from all.
        """
        lost: dict[int, tuple[Read, list[float]]] = {}
        for read, node, position in (entry for log in self._logs for entry in log.reentries):
            if node in self.grads:
                local = 1.0 if position is None else node.slopes[position]
                lost.setdefault(id(read), (read, []))[1].append(self.grads[node] * local)
        largest = (
            max((abs(g) for g in self.grads.values() if isfinite(g)), default=0) if lost else 0
        )
        for read, contributions in lost.values():
            if abs(sum(contributions)) > CANCELLED * max(sum(map(abs, contributions)), largest):
                yield cut_by(read)


def cut_by(read: Read) -> Note:
    """The note for a line that takes a node's number out of the graph."""
    text = f"{read.how} cuts the gradient here: {describe(read.node)} goes on as a constant."
    return Note(read.scope, read.number, text)


def _depends_on(later: Node, earlier: Node) -> bool:
    return any(node is earlier for node in topological_order([later], earlier.order))


def _first_at_each_site(nodes: Iterable[Node]) -> Iterator[tuple[Node, str]]:
    """Yield one node for each site, with words for how many more there are."""
    by_site: dict[Site | None, list[Node]] = {}
    for node in nodes:
        by_site.setdefault(site_of(node), []).append(node)
    for first, *others in by_site.values():
        yield first, f", and {len(others)} more like it" * bool(others)


def _at(node: Node, text: str, after: str | None = None) -> Iterator[Note]:
    """A note on the node's line, if it has one, with its turn and item before `after`."""
    if site := site_of(node):
        when = "" if after is None else site.when(node) + after
        yield Note(site.scope, site.line.number, text + when)
