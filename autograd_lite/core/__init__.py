"""The engine. Read it in this order:

1. `operation`: what an operation is, a value and its partial derivatives.
2. `rules`: the table of all operations. `functions` adds the few that take lists or branches.
3. `node`: the record that running an operation leaves behind.
4. `backward`: multiply along paths, add over paths.
5. `value`: `Value`, a node with Python's arithmetic on it.

`labels` finds and names nodes. `mode` says whether a transform or the compiler is at work.
"""
