import drjit
from drjit.llvm.ad import Float64

from .. import work
from ..work import Entry


def greeks():
    columns = [Float64(column) for column in work.options()]

    def run():
        inputs = [drjit.detach(column, preserve_type=True) for column in columns]
        drjit.enable_grad(inputs)
        price = work.call_price(*inputs, drjit)
        drjit.backward(price)
        results = [price, *map(drjit.grad, inputs)]
        drjit.eval(results)
        drjit.sync_thread()
        return results

    return Entry(run, [x.numpy().sum() for x in run()])
