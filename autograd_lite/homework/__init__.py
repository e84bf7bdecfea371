"""Checking a backward pass done by hand.

answers   the answer checker, which knows the usual `slips`
"""
