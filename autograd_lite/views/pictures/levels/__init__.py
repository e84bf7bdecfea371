"""From a graph to a `Picture`, at one of three levels of detail.

edge, neuron, layer   the picture at each level
numbers               the numbers of a pass, and the `Writer` that makes cells of them
tensor_rows           vectors and matrices as the rows of a card
choosing              tries the levels in turn, and keeps the finest whose layout is readable
limits                how large a picture may be
"""
