"""Formulas as trees, and how they are written in text and in LaTeX."""
