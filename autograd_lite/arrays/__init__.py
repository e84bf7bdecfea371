"""NumPy's and SciPy's functions on values. NumPy does whatever it can do on arrays of objects.

value_array   `ag.array`, and the array types: `ValueArray`, and `Mask` for traced comparisons
ufunc_rules   what each ufunc, such as np.exp, does to one item
ufuncs        running those rules over arrays, also as reductions
functions     the entry for NumPy's other functions, and those that work on single items
composite     the functions that are written with other whole-array functions
linalg        matrix products and np.linalg, as scalar code
lazy          long arrays in compiled code, which stay loops
lowering      NumPy's functions on those
floats        `ag.` functions on arrays of plain floats, at NumPy's speed
"""

from .value_array import ValueArray as ValueArray, array as array
