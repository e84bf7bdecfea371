"""Training a model, and what goes with it: predictions, model files, plots and diagrams.

Users reach all of it through `nn`, as `nn.fit` or `nn.save`.
"""
