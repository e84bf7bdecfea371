import drjit
from drjit.llvm.ad import Float64

from .. import work
from ..work import Entry


def _with_derivatives(f, arrays):
    columns = [Float64(column) for column in arrays]

    def run():
        inputs = [drjit.detach(column, preserve_type=True) for column in columns]
        drjit.enable_grad(inputs)
        value = f(*inputs, drjit)
        drjit.backward(value)
        results = [value, *map(drjit.grad, inputs)]
        drjit.eval(results)
        drjit.sync_thread()
        return results

    return Entry(run, [x.numpy().sum() for x in run()])


def greeks():
    return _with_derivatives(work.call_price, work.options())


def formula(f):
    return _with_derivatives(f, work.two_columns())
