"""The recorder as the rest of the package sees it: with derivatives, loops and look-ups."""

from . import mapping, sweeps
from .tracers import Recorder


class Interceptor(Recorder):
    """Has a method for each function that is marked `interceptable`."""

    all_slopes, pull_back, push_forward = sweeps.all_slopes, sweeps.pull_back, sweeps.push_forward
    run_scan, run_take = mapping.scan, mapping.take
    differentiate = staticmethod(lambda derive, f, primals: derive(f, primals))
    with_lazy_data = mapping.with_lazy_data
