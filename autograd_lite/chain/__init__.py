"""The chain rule as plain data, for the views to show. Each folder builds on those before it.

formulas      formulas as trees, and how they are written in text and in LaTeX
graph         a computation as named boxes joined by links, with its gradients and its paths
network       the one model of a network: vectors, matrices and layers, with their closed forms
derivations   backpropagation written out by edge, by neuron or by layer, and its steps
"""
