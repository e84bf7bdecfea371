"""NumPy's and SciPy's functions on values.

value_array   `array`, and the class of the arrays that it makes
"""

from .value_array import ValueArray as ValueArray, array as array
