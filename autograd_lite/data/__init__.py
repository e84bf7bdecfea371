"""The one reader of users' data and objects, so that every entry point accepts the same inputs.

tables        arrays, series and data frames, and the names of their columns
nests         nested containers of numbers and arrays: taking them apart and rebuilding them
rows          one row of numbers, such as a model's inputs, and data sets of many
columns       matching columns to a model's inputs by name
objects       what an object refers to: items, attributes, slots, closures
contents      the `Value`s that an object holds, their paths, and copies with others in their place
named_array   an array that remembers the names of its columns

NumPy, pandas, polars and Arrow are optional. Their objects are recognised by their public methods,
and NumPy is imported only once one of them has been passed.
"""
