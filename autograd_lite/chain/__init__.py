"""The chain rule as plain data, for the views to show.

`graph` folds a computation into labelled boxes joined by links, and `paths` walks it.
`formula` runs the table's rules on symbols to get each link's formula, as `terms` that
`notation` writes as text or `latex`. `names` decides what each node is called, and
`reasons` puts into words why a gradient is zero or a graph is out of date.
"""
