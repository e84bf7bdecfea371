"""Tracing: run the user's function on tracers, and record the IR of a program with guards."""
