"""Backpropagation written out by edge, by neuron or by layer, and its steps."""
