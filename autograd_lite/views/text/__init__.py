"""The chain rule as text: explanations, derivations and tables."""
