"""The chain rule as a picture. `drawing.draw` takes a graph through these steps, in this order:

picture   the model: cards (boxes made of rows of cells), and wires (the arrows) between them
levels/   builds that model from the graph, by edge, by neuron or by layer
measure   gives each card its size
grid      has Graphviz rank, order and place the cards, through `run_graphviz`
layout    adds the gaps and the curves, and wraps a long picture into bands
paint     turns a picture and its layout into shapes, in one of the `themes`, and those into SVG
export    writes the same as DOT, and has Graphviz print it as PNG or PDF

A layout does not depend on what is hidden or lit. So a `worksheet`, its key and all the frames of a
stepper have the same one, and `steady` keeps one while the numbers change.
"""
