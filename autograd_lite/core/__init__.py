"""The engine. These four files are the whole idea, in the order in which to read them:

1. `value`: `Value`, a number with Python's arithmetic, and `apply`, the forward pass.
2. `rules`: an operation is a value and its local derivatives.
3. `node`: the graph that the forward pass leaves behind, and its topological order.
4. `backward`: multiply along paths, and add over paths.

`operations/` has more rules of the same pattern, and `support/` has errors, labels and the like.
Neither is needed to follow the four.
"""
