"""NumPy's and SciPy's functions on values. NumPy does whatever it can do on arrays of objects.

value_array   `array`, its class, and the way in and out of NumPy's plain arrays
masks         what comparing arrays gives
wholes        ints and bools stay so in compiled code
names         what each ufunc, such as np.exp, does to one item
ufuncs        running those on arrays, also as reductions
functions     the other functions that NumPy cannot run on objects, such as np.interp
products      `@` and np.dot, as dot nodes
linalg        np.linalg, as scalar code
"""

from .value_array import ValueArray as ValueArray, array as array
