"""SGD and Adam. Each is one update rule for one parameter, which the compiler traces as it is."""

import math
from collections.abc import Callable, Iterable
from itertools import repeat
from operator import is_
from typing import NamedTuple

from ..core.rules import sqrt
from ..core.support.lists import NodeList
from ..core.support.numbers import as_float
from ..core.value import Value
from .module import Module, assign

State = list[list[float]]  # for each running average, a number for each parameter


class Update(NamedTuple):
    """`rule(p, grad, *state, step, *settings)` returns the new `(p, *state)`."""

    rule: Callable[..., tuple[float, ...]]
    states: int
    settings: tuple[float, ...]


def _sgd(p: float, g: float, step: float, lr: float, decay: float) -> tuple[float]:
    return (p - lr * (g + decay * p),)


def _momentum(
    p: float, g: float, velocity: float, step: float, lr: float, decay: float, momentum: float
) -> tuple[float, float]:
    velocity = momentum * velocity + (g + decay * p)
    return p - lr * velocity, velocity


def _adam(
    p: float, g: float, mean: float, square: float, step: float, *settings: float
) -> tuple[float, float, float]:
    lr, decay, b1, b2, eps = settings
    g = g + decay * p
    mean = b1 * mean + (1 - b1) * g
    square = b2 * square + (1 - b2) * g * g
    # Both averages start from 0, and dividing by 1 − βᵗ undoes that.
    spread = sqrt(square) * (1 / sqrt(1 - b2**step)) + eps
    return p - lr / (1 - b1**step) * mean / spread, mean, square


class Optimizer:
    """What SGD and Adam share. `params` and the settings may change between steps."""

    def __init__(self, params: Iterable[Value], lr: float, weight_decay: float) -> None:
        self.params = checked_parameters(params, type(self).__name__)
        self.lr, self.weight_decay = lr, weight_decay
        self.steps = 0
        self._state: State = []
        self._owners = list(self.params)  # of the numbers in `_state`
        self._paused: dict[Value, list[float]] = {}  # the state of those that have left `params`

    def step(self) -> None:
        """Move each parameter by its `.grad`. If a result is not finite, nothing changes."""
        rule, states, settings = self.update_rule()
        state, shared = self.running_averages(states), map(repeat, (self.steps + 1, *settings))
        current = [p.number for p in self.params], [p.grad for p in self.params]
        results = map(rule, *current, *state, *shared)
        numbers, *state = (list(map(float, column)) for column in zip(*results, strict=True))
        if not all(all(map(math.isfinite, column)) for column in (numbers, *state)):
            raise FloatingPointError(
                "This step would make a parameter infinite or NaN, so it was not taken. "
                "Try a smaller lr."
            )
        self.commit_step(numbers, state, self.steps + 1)

    def zero_grad(self) -> None:
        self.follow_params()
        for parameter in self.params:
            parameter.grad = 0.0

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.params)} parameters, lr={self.lr}>"

    # The parts of a step, which compiled training uses too.

    def update_rule(self) -> Update:
        """Return the update rule, with the settings as they are now."""
        raise NotImplementedError

    def running_averages(self, states: int) -> State:
        """Return so many running averages, which start from 0."""
        self.follow_params()
        missing = states - len(self._state)
        return self._state[:states] + [[0.0] * len(self.params) for _ in range(missing)]

    def commit_step(self, numbers: list[float], state: State, steps: int) -> None:
        try:
            assign(self.params, numbers)
        finally:
            self._state, self.steps = state, steps

    def follow_params(self) -> None:
        """If the user has changed `params`, check them, and keep each one's state with it."""
        params, owners = self.params, self._owners
        if isinstance(params, list) and are_same(params, owners):
            return
        self.params = checked_parameters(params, type(self).__name__)
        self._paused |= {p: [column[i] for column in self._state] for i, p in enumerate(owners)}
        own = [self._paused.pop(p, []) + [0.0] * len(self._state) for p in self.params]
        self._state = [[numbers[k] for numbers in own] for k in range(len(self._state))]
        self._owners = list(self.params)

    def _common_settings(self) -> tuple[float, float]:
        return setting(self.lr, "lr"), setting(self.weight_decay, "weight_decay")


class SGD(Optimizer):
    """Gradient descent, with PyTorch's momentum and weight decay."""

    def __init__(
        self, params: Iterable[Value], lr: float, momentum: float = 0, weight_decay: float = 0
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self.momentum = momentum
        self.update_rule()  # checks the settings

    def update_rule(self) -> Update:
        if momentum := setting(self.momentum, "momentum"):
            return Update(_momentum, 1, (*self._common_settings(), momentum))
        return Update(_sgd, 0, self._common_settings())


class Adam(Optimizer):
    """Adam, with PyTorch's defaults."""

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self.betas, self.eps = betas, eps
        self.update_rule()  # checks the settings

    def update_rule(self) -> Update:
        b1, b2 = (setting(beta, "each of betas", below=1) for beta in self.betas)
        return Update(_adam, 2, (*self._common_settings(), b1, b2, setting(self.eps, "eps")))


def are_same(some: list[Value], others: list[Value]) -> bool:
    """Compare by identity, where `==` would compare the numbers."""
    return len(some) == len(others) and all(map(is_, some, others))


def checked_parameters(params: Iterable[Value], user: str) -> list[Value]:
    """Return `params` as a list of leaves, each once."""
    if isinstance(params, Module | Value):
        raise TypeError(f"{user} takes a list of parameters, such as model.parameters().")
    listed = list(params)
    if not listed:
        raise ValueError(f"{user} got no parameters.")
    for position, p in enumerate(listed):
        if not isinstance(p, Value) or p.op is not None:
            raise TypeError(f"{user} takes leaf Values, but parameter {position} is {p!r}.")
    return NodeList(dict.fromkeys(listed))


def setting(number: float, name: str, below: float = math.inf) -> float:
    number = as_float(number, name)
    if not 0 <= number < below:
        raise ValueError(f"{name} must be at least 0 and below {below:g}, not {number:g}.")
    return number
