"""The chain rule step by step.

stepper   `Stepper`: a place in a pass, which prints in the terminal
frames    a picture for each step, all in one layout
player    `Player`: several steppers under a slider
views     which levels of detail a web page offers
paths     the ranked paths that a click on a node lists
page      writes all that down for the scripts in ../web/
"""
