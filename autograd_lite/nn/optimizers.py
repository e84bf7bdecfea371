"""SGD and Adam. Each is one rule for one parameter, which the compiler traces as it stands."""

import math
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any, NamedTuple

from ..core.rules import sqrt
from ..core.support.numbers import as_float
from ..core.value import Value
from .module import assign, leaves


class Plan(NamedTuple):
    """`rule(p, grad, *state, step, *settings)` gives the new `(p, *state)`."""

    rule: Callable[..., tuple[Any, ...]]
    states: int
    settings: tuple[float, ...]


def _sgd(p: Any, g: Any, step: Any, lr: Any, decay: Any) -> tuple[Any, ...]:
    return (p - lr * (g + decay * p),)


def _momentum(
    p: Any, g: Any, velocity: Any, step: Any, lr: Any, decay: Any, momentum: Any
) -> tuple[Any, ...]:
    velocity = momentum * velocity + (g + decay * p)
    return p - lr * velocity, velocity


def _adam(
    p: Any, g: Any, mean: Any, square: Any, step: Any, lr: Any, decay: Any, *settings: Any
) -> tuple[Any, ...]:
    b1, b2, eps = settings
    g = g + decay * p
    mean = b1 * mean + (1 - b1) * g
    square = b2 * square + (1 - b2) * g * g
    # Both averages start from 0, and dividing by 1 − βᵗ undoes that.
    spread = sqrt(square) * (1 / sqrt(1 - b2**step)) + eps
    return p - lr / (1 - b1**step) * mean / spread, mean, square


class Optimizer:
    def __init__(self, params: Iterable[Value], lr: float, weight_decay: float) -> None:
        self.params = leaves(params, type(self).__name__)
        self.lr, self.weight_decay = lr, weight_decay
        self.steps = 0
        self._state: list[list[float]] = []

    def _plan(self) -> Plan:
        """The rule, with the settings as they are now."""
        raise NotImplementedError

    def _common(self) -> tuple[float, float]:
        return setting(self.lr, "lr"), setting(self.weight_decay, "weight_decay")

    def _state_for(self, plan: Plan) -> list[list[float]]:
        missing = plan.states - len(self._state)
        return self._state[: plan.states] + [[0.0] * len(self.params) for _ in range(missing)]

    def _commit(self, numbers: list[float], state: list[list[float]], steps: int) -> None:
        try:
            assign(self.params, numbers)
        finally:
            self._state, self.steps = state, steps

    def step(self) -> None:
        """Move each parameter by its `.grad`. If a result is not finite, nothing changes."""
        plan = self._plan()
        rule, shared = plan.rule, (self.steps + 1, *plan.settings)
        current = [p.number for p in self.params], [p.grad for p in self.params]
        results = map(rule, *current, *self._state_for(plan), *map(repeat, shared))
        numbers, *state = (list(map(float, column)) for column in zip(*results, strict=True))
        if not all(all(map(math.isfinite, column)) for column in (numbers, *state)):
            raise FloatingPointError(
                "This step would make a parameter infinite or NaN, so it was not taken. "
                "Try a smaller lr."
            )
        self._commit(numbers, state, self.steps + 1)

    def zero_grad(self) -> None:
        for parameter in self.params:
            parameter.grad = 0.0

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.params)} parameters, lr={self.lr}>"


class SGD(Optimizer):
    """Gradient descent, with PyTorch's momentum and weight decay."""

    def __init__(
        self, params: Iterable[Value], lr: float, momentum: float = 0, weight_decay: float = 0
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self.momentum = momentum
        self._plan()

    def _plan(self) -> Plan:
        if momentum := setting(self.momentum, "momentum"):
            return Plan(_momentum, 1, (*self._common(), momentum))
        return Plan(_sgd, 0, self._common())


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
        self._plan()

    def _plan(self) -> Plan:
        b1, b2 = (setting(beta, "each of betas", below=1) for beta in self.betas)
        return Plan(_adam, 2, (*self._common(), b1, b2, setting(self.eps, "eps")))


def setting(number: float, name: str, below: float = math.inf) -> float:
    number = as_float(number, name)
    if not 0 <= number < below:
        raise ValueError(f"{name} must be at least 0 and below {below:g}, not {number:g}.")
    return number
