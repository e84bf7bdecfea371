"""Importing this first gives a clear error if NumPy or llvmlite is missing, or too old."""

from ..core.support.extras import require_compiler

require_compiler()
