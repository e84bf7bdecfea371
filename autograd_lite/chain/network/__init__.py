"""The one model of a network: a graph as vectors, matrices and layers, with their closed forms.

tensor      a vector or a matrix of boxes
reader      reading a grid of scalar nodes as a formula in tensors
forms       the table of closed forms: matrix products, convolutions, softmax and the rest
partition   any division of the boxes into tensors, with each definition and each contribution
grouping    finding the tensors: the user's groups first, and inference for what is left
network     the `Network`, which puts those together and names what the user did not
"""
