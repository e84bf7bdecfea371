"""Whether a job is long enough to compile. Only sizes count, so that a run can be repeated."""

from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

# Rough costs in microseconds: of starting the compiler, and of compiling for each parameter.
START, EACH_PARAMETER = 300_000, 30
EAGER_SHARE = {"fit": 1.0, "predict": 0.5}  # of a microsecond for each parameter and row
LOOP = 100  # a model that comes again is taken to be in a loop of so many calls

_spent: WeakKeyDictionary[Any, dict[str, float]] = WeakKeyDictionary()


def pays_to_compile(model: Any, parameters: int, rows: int, job: str) -> bool:
    """For this many rows. Once it has paid for a model, it always does."""
    cost, spent = rows * (25 + parameters) * EAGER_SHARE[job], {}
    with suppress(TypeError):  # a dataclass, say, has no hash
        spent = _spent.setdefault(model, {})
    expected = spent[job] + LOOP * cost if job in spent else cost
    pays = expected > START + EACH_PARAMETER * parameters
    spent[job] = expected if pays else spent.get(job, 0) + cost
    return pays and rows > 0
