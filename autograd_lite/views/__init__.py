"""What people see. Each view runs its own backward pass over `chain.graph.Graph`.

Text:

explanation   `explain`, and the chain rule by edge; `derivation` has it by neuron and by layer
vector_form   a product of Jacobians through the user's groups
trace_table   a row for each node, set as a `table`

Pictures:

drawing       `draw` and its result
picture       the model: cards and wires. levels/ builds one, with the cells that `numbers` writes
measure       each card's size
layout        each card's place and each wire's route, through `arrangement` and `columns`
paint         shapes and SVG, in one of the `themes`
printing      PNG and PDF from those shapes; `dot_source` writes DOT
worksheet     a picture with boxes to write in

Steps:

stepper       `Stepper`; `progress` is its table of the state so far
film          one layout, and a scene for each step
player        `Player`; `player_views` picks the levels, `player_paths` ranks each node's paths, and
              `player_page` writes it all down for the scripts in web/
pages         a web page as one file, in a browser or a notebook
files         writing a file whole or not at all
"""
