"""Backpropagation written out, as equation trees.

derivation   the equations of any level of detail, which is a partition of the boxes
captions     what one step says
steps        the stream of steps behind the terminal, the frames and the player
"""
