"""What people see. Each view runs its own backward pass over `chain.graph.Graph`.

explanation, vector_form   the chain rule written out, through `table`
drawing                    a picture: `picture` writes its DOT, `layout` runs Graphviz
stepper                    the backward pass, one edge at a time; `player` makes it a web page
"""
