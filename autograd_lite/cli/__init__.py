"""The `autograd-lite` command.

tokens     a formula as people type it, made regular
formulas   from there to a graph, through `ast`; no text is ever evaluated
command    the options, and what is printed
"""
