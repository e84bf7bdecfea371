"""The engine. To learn how it works, read these four, in this order:

1. `value`: `Value`, a number with Python's arithmetic, and `apply`, the forward pass.
2. `rules`, as far as its first part goes: an operation is a value and its partial derivatives.
3. `node`: the record that the forward pass leaves behind.
4. `backward`: multiply along paths, add over paths.

The rest can wait:

operation, operand, primitive   what an entry of the table is, what it runs on, and your own
special, boundary               the rest of the table; errors where NumPy and SciPy cannot go
functions, conditions           `dot`, `where` and the like; what comparing values gives
classes, forward                softmax and cross-entropy as operations; forward mode
labels, groups, lists           naming nodes, and keeping several together
rows, tables                    reading users' data
changes, copies, errors         a leaf gets a new number; a node is copied; something goes wrong
mode, seam, extras              which transform is running; where the compiler enters, if installed
shortcuts                       `apply` and the backward pass once more, written for speed
"""

from . import value as value  # first, since it and `shortcuts` import each other
