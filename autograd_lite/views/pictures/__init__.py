"""The chain rule as a picture."""
