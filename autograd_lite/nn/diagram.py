"""`nn.draw`: the classic diagram, a circle for each neuron and the weights on the edges."""

import itertools

import graphviz

from ..chain.names import Name
from ..chain.notation import Notation
from ..views.drawing import Drawing
from ..views.markup import FONT, cell, table, text
from ..views.themes import theme_named
from .layers import activation_name, layers_of
from .module import Module

MOST_WEIGHTS = 1000
MOST_LABELLED = 40  # with more weights than this, an edge's width and colour stand for its number
_COLUMN, _ROW = 230, 100  # points between layers, and between neurons


def draw(model: Module, *, digits: int = 2, theme: str = "light") -> Drawing:
    """Draw a Neuron, Layer or MLP. Blue weights are positive, and orange ones negative."""
    layers = layers_of(model)
    if layers is None:
        raise TypeError(
            f"nn.draw shows a Neuron, a Layer or an MLP, not {type(model).__name__}. "
            "For any other model, draw its output: ag.draw(model(x))."
        )
    weights = [abs(w.data) for layer in layers for neuron in layer for w in neuron.w]
    if len(weights) > MOST_WEIGHTS:
        raise ValueError(
            f"This model has {len(weights)} weights, and a diagram is legible up to "
            f"{MOST_WEIGHTS}. Use model.summary()."
        )
    colors, write = theme_named(theme), Notation(digits)
    labelled, largest = len(weights) <= MOST_LABELLED, max(weights) or 1.0
    sizes = [len(layers[0][0].w), *map(len, layers)]
    row, column = (_ROW, _COLUMN) if labelled else (70, max(_COLUMN, 25 * max(sizes)))

    def place(layer: int, i: int) -> complex:
        return complex(layer * column, ((sizes[layer] - 1) / 2 - i) * row)

    # Everything has its place already, so Graphviz only has to draw.
    dot = graphviz.Digraph()
    dot.attr(layout="neato", inputscale="72", outputorder="edgesfirst", pad="0.2")
    dot.attr(bgcolor=colors.background)
    dot.attr("node", fontname=FONT, fontsize="12", fontcolor=colors.text, pin="true")
    dot.attr("edge", arrowsize="0.6")
    ids = itertools.count()

    def note(at: complex, content: str, color: str) -> None:
        label = table([cell(text(content, color))], padding=1, bgcolor=colors.background)
        dot.node(f"t{next(ids)}", label, shape="plain", pos=f"{at.real:g},{at.imag:g}")

    for layer, size in enumerate(sizes):
        heading = f"layer {layer}: {activation_name(layers[layer - 1][0])}" if layer else "input"
        note(complex(layer * column, (max(sizes) - 1) / 2 * row + 50), heading, colors.muted)
        for i in range(size):
            neuron = layers[layer - 1][i] if layer else None
            if layer == len(layers):
                name = Name("ŷ", str(i + 1) * (size > 1))
                border, fill = colors.root_border, colors.root_fill
            elif layer:
                name, border, fill = Name("a", f"{layer},{i + 1}"), colors.edge, colors.step_fill
            else:
                name, border, fill = Name("x", str(i + 1)), colors.input_border, colors.background
            label = text(str(name), bold=True, size=14)
            if neuron and neuron.b is not None:
                label += "<br/>" + text(f"b = {write.number(neuron.b.data)}", size=9)
            at = place(layer, i)
            circle = {"shape": "circle", "fixedsize": "true", "width": "0.85", "style": "filled"}
            position = f"{at.real:g},{at.imag:g}"
            dot.node(
                f"n{layer}_{i}", f"<{label}>", pos=position, color=border, fillcolor=fill, **circle
            )
            for j, w in enumerate(neuron.w if neuron else ()):
                color = colors.parameter_border if w.data >= 0 else colors.gradient
                width = f"{0.4 + 2 * abs(w.data) / largest:.2f}"
                dot.edge(f"n{layer - 1}_{j}", f"n{layer}_{i}", color=color, penwidth=width)
                if labelled:  # near the end where the edges fan out, clear of the crossings
                    along = 0.72 if sizes[layer - 1] >= size else 0.28
                    start = place(layer - 1, j)
                    note(start + along * (at - start), write.number(w.data), color)
    return Drawing(str(dot.source), f"a {'-'.join(map(str, sizes))} network")
