"""The recorder as the rest of the package sees it: with derivatives, loops and look-ups."""

from . import mapping, sweeps
from .tracers import Recorder


class Interceptor(Recorder):
    """Has a method for each function that is marked `interceptable`."""

    jacobian_rows, pull_back, push_forward = (
        sweeps.jacobian_rows,
        sweeps.pull_back,
        sweeps.push_forward,
    )
    run_scan, run_take, over_rows = mapping.scan, mapping.take, mapping.over_rows
    with_lazy_data = mapping.with_lazy_data
