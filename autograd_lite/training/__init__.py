"""Training a model, and what goes with it: predictions, model files, plots and diagrams."""
