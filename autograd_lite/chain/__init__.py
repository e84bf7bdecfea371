"""The chain rule as plain data, for the views to show.

graph, folding, changes    a computation as labelled boxes joined by links, with its numbers kept
paths, ranking, zeros      walking it: all paths, the largest, and where the gradient stops
formula, box_formulas      the table's rules run on symbols; `classes` adds softmax's p and y
terms, notation, latex     formulas as data, as text and as LaTeX, which `typesetting` fits to paper
names, rounding, reasons   what a node is called, how a number is printed, why a gradient is 0
structure, tensors         its neurons and layers, and those as matrices
shares, equations          what passes between two matrices: Wᵀδ, δaᵀ
by_neuron, by_layer        backpropagation written at those levels
units, steps, captions     the one stream of steps at any level, and what each step says
"""
