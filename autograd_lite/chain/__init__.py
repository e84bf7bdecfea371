"""The chain rule as plain data, for the views to show.

By edge, in reading order:

graph, folding, changes     a computation as labelled boxes joined by links, with its numbers kept
paths, ranking, zeros       walking it: all paths, the largest, and where the gradient stops
terms, formula              formulas as data, and the table's rules run on symbols
box_formulas, classes       the formula of each box and link; softmax's p and y
names, roles                what nodes are called: by their labels, or by their parts in a network
rounding, notation, lines   numbers and formulas as text
latex, typesetting          the same as LaTeX, fitted to the paper
reasons                     a link's equation, and why a gradient is 0 or undefined

By neuron and by layer:

structure                   its layers and vectors, from `structure_neurons` and `batches`
tensors, tensor_formulas    those as matrices, with one formula for all entries
shares, equations           what passes between two matrices: Wᵀδ, δaᵀ
by_neuron, by_layer         backpropagation written at those levels

At any level:

units, steps                what one step covers, and the one stream of steps
captions                    what each step says, through `edge_captions` and `level_captions`
"""
