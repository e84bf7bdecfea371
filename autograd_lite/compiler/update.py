"""An optimiser's rule for one parameter, traced once and run over all of them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .lowering import Emitter
from .tracing import Recorder
from .writer import Register


class Update:
    """`rule(p, grad, *state, *settings)` gives the new `(p, *state)`."""

    def __init__(self, rule: Callable[..., Sequence[Any]], states: int, settings: int) -> None:
        self.states, recorder = states, Recorder()
        with recorder.recording():
            own = [recorder.argument("row") for _ in range(2 + states)]
            common = [recorder.argument("shared") for _ in range(settings)]
            self._results = list(map(recorder.ref, rule(*own, *common)))
        self._own, self._settings = [x.ref for x in own], [x.ref for x in common]
        self._program = program = recorder.program
        # What is the same for all parameters is computed once, before the loop.
        self._once, self._each = list[int](), list[int]()
        for ref in program.needed(self._results):
            if inputs := program.code[ref][1]:
                varies = any(x in self._own or x in self._each for x in inputs)
                (self._each if varies else self._once).append(ref)

    def write(
        self,
        places: Sequence[Register],
        grads: Register,
        settings: Register,
        blocks: Iterable[tuple[Any, int]],
    ) -> None:
        """`places` hold the parameters and then each state. A block is an offset and its lanes."""
        f, program = grads.f, self._program
        given = {ref: settings.load(i) for i, ref in enumerate(self._settings)}
        once = Emitter(f, program, 1, given.__getitem__)
        for ref in self._once:
            once.write(ref)
        for at, lanes in blocks:
            each = Emitter(f, program, lanes, lambda ref, n=lanes: once.number(ref).spread(n))  # type: ignore[misc]
            sources = zip(self._own, [places[0], grads, *places[1:]], strict=True)
            each.values = {ref: place.load(at, lanes) for ref, place in sources}
            for ref in self._each:
                each.write(ref)
            for place, ref in zip(places, self._results, strict=True):
                place.store(at, each.number(ref))
