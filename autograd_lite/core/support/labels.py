"""Labelling nodes, and finding them by label."""

from collections.abc import Iterable, Mapping

from ..value import Value


def label_from(namespace: Mapping[str, object]) -> None:
    """Label each unlabelled value after its variable: `label_from(locals())`."""
    for name, value in namespace.items():
        # The REPL keeps earlier results under names such as _ and _3.
        if isinstance(value, Value) and value.label is None and not name.startswith("_"):
            value.label = name


def find(root: Value, label: str) -> Value:
    """The node with this label, in the graph behind `root`."""
    nodes = checked_root(root).ancestry()
    matches = [node for node in nodes if node.label == label]
    if len(matches) > 1:
        raise LabelError(
            f"{len(matches)} nodes have the label {label!r}. Give them different labels, "
            "or keep the node that you mean in a variable."
        )
    if not matches:
        raise no_such_label(label, (node.label for node in nodes if node.label))
    return matches[0]


class LabelError(KeyError, ValueError):
    """A label that names no node, or several."""

    __str__ = ValueError.__str__  # KeyError would print the message in quotes


def no_such_label(label: str, known: Iterable[str]) -> LabelError:
    labels = list(dict.fromkeys(known))
    listing = ", ".join(labels[:20]) + ", ..." * (len(labels) > 20)
    hint = f"The labels are: {listing}." if labels else 'Label nodes with .named("z").'
    return LabelError(f"No node of this graph has the label {label!r}. {hint}")


def checked_root(root: object) -> Value:
    if not isinstance(root, Value):
        raise TypeError(
            f"Expected the Value at the end of a graph, not {type(root).__name__}. "
            "Only a computation on Values leaves a graph."
        )
    return root
