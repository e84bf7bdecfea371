"""The recorder as the rest of the package sees it: with derivatives, loops and look-ups."""

from functools import partialmethod

from . import mapping, sweeps
from .tracers import Recorder


class Interceptor(Recorder):
    """Has a method for each function that is marked `interceptable`."""

    jacobian_rows = sweeps.jacobian_rows
    pull_back = partialmethod(sweeps.one_sweep, is_backward=True)
    push_forward = partialmethod(sweeps.one_sweep, is_backward=False)
    run_scan, run_take, over_rows = mapping.scan, mapping.take, mapping.over_rows
    with_lazy_data = mapping.with_lazy_data
