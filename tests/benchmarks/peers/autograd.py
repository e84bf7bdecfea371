"""HIPS autograd, which runs NumPy's own functions and does not compile."""

import autograd
import autograd.numpy
import autograd.scipy.special

from .. import work


def whole_array(program, transform):
    f, point = program(autograd.numpy, autograd.scipy.special)
    f = getattr(autograd, transform)(f)
    return work.derivatives_entry(lambda: f(point))


eager_whole_array = whole_array
