"""A computation as named boxes joined by links, with its gradients and its paths."""
