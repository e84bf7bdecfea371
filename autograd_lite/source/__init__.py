"""The link between a graph and the user's code that made it.

record     `ag.record`, for a function or a block
recorder   the trace function that notes each new node's line
naming     labels and groups, from the variables that hold the nodes
log        what it notes besides: the numbers that leave the graph
rerun      recording a failed call, to name the line in its error
notes      what is wrong with a gradient, line by line
"""
