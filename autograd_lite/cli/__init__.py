"""The `autograd-lite` command.

tokens       a formula as people type it, made regular
statements   where one statement ends and the next begins
formulas     from there to a graph, through `ast`; no text is ever evaluated
command      the options, and what is printed
streams      the same where only ASCII can be shown
"""
