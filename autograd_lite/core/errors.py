"""Helping errors along: saying where one happened."""

from types import TracebackType


class located:
    """`with located("Row 3"):` puts the place in front of any error's message."""

    def __init__(self, place: str) -> None:
        self.place = place

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, Exception):
            if len(error.args) == 1 and str(error) == error.args[0]:
                error.args = (f"{self.place}: {error}",)
            else:
                error.add_note(self.place)
