"""Checking the sizes and seeds that users set."""

import random
from numbers import Integral
from typing import Any

Seed = int | random.Random | None


def whole_number(n: Any, name: str, least: int = 1) -> int:
    if isinstance(n, bool) or not isinstance(n, Integral) or int(n) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {n!r}.")
    return int(n)


def generator_for(seed: Seed) -> random.Random:
    """Random numbers from this seed. None follows `random.seed`."""
    if isinstance(seed, random.Random):
        return seed
    return random.Random(random.getrandbits(63) if seed is None else whole_number(seed, "seed", 0))
