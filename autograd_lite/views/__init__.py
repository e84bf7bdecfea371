"""What people see. Each view runs its own backward pass, so none changes a `.grad`.

text/       explanations and tables, as plain text, Markdown and LaTeX
pictures/   `draw`: the graph as SVG, PNG, PDF or DOT
player/     `Stepper` and `Player`: a pass step by step, in the terminal or on a web page
pages       puts a web page together as one file, from the sources in web/
files       writes a file whole or not at all
"""
