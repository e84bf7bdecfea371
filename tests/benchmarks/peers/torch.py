import torch

from .. import work
from ..work import Entry

torch.set_default_dtype(torch.float64)
MOST_STEPS = 200  # in one run: that is long enough at this speed


def greeks():
    columns = [torch.tensor(column, requires_grad=True) for column in work.options()]

    def run():
        price = work.call_price(*columns, torch)
        return price, *torch.autograd.grad(price.sum(), columns)

    return Entry(run, [x.sum().item() for x in run()])


def fit(task):
    X, y = map(torch.tensor, task.data())
    batches = list(zip(X.split(task.batch), y.split(task.batch), strict=True))
    layers = [
        (k[:, :-1].clone().requires_grad_(), k[:, -1].clone().requires_grad_())
        for k in map(torch.tensor, task.layers())
    ]
    params = [p for layer in layers for p in layer]
    optimizer = (torch.optim.Adam if task.adam else torch.optim.SGD)(params, task.rate)
    functional, activation = torch.nn.functional, getattr(torch, task.activation)

    def step(x, y):
        for layer in layers[:-1]:
            x = activation(functional.linear(x, *layer))
        out = functional.linear(x, *layers[-1])
        single = task.sizes[-1] == 1
        loss = functional.mse_loss(out[:, 0], y) if single else functional.cross_entropy(out, y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    first = [sum(step(*batch) for batch in batches) / len(batches) for _ in range(2)]
    some = batches[:MOST_STEPS]
    return Entry(lambda: [step(*batch) for batch in some], first, len(some))
