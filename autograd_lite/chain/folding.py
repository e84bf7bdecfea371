"""Folding: an unlabelled step that one node uses goes into that node's box."""

from collections import Counter
from collections.abc import Collection, Sequence

from ..core import rules
from ..core.operations.conditions import TESTS
from ..core.value import Value

MOST_OPERATIONS = 12  # in one box


def fold(nodes: Sequence[Value], keep: Collection[Value]) -> dict[Value, Value]:
    """For each node that gets no box, the node that uses it. `nodes` come oldest first."""
    if not any(node.label and node.op for node in nodes):  # then only a where takes in its test
        keep = set(nodes) - (_tests(nodes) - set(keep))
        if len(keep) == len(nodes):
            return {}
    uses = Counter(source for node in nodes for source in node.inputs)
    folded = {}
    size: dict[Value, int] = {}  # of each node that could still fold, with all inside it
    for node in nodes:
        if node.op is None:
            continue
        operations = 1
        for source in sorted(filter(size.__contains__, node.inputs), key=size.__getitem__):
            if operations + size[source] <= MOST_OPERATIONS:
                operations += size.pop(source)
                folded[source] = node
        if not node.label and uses[node] == 1 and node not in keep:
            size[node] = operations
    return folded


def _tests(nodes: Sequence[Value]) -> set[Value]:
    """The comparisons behind each where's condition."""
    tests: set[Value] = set()
    for node in reversed(nodes):
        if node.op is rules.where or node in tests:
            inputs = node.inputs[:1] if node.op is rules.where else node.inputs
            tests.update(x for x in inputs if isinstance(x, Value) and x.op in TESTS)
    return tests
