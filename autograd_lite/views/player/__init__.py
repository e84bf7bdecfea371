"""A backward pass, step by step: in the terminal, as frames, and as a web page."""
