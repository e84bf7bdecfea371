"""Helping errors along: saying where one happened, and which extra is missing."""

from importlib.util import find_spec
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


def has_compiler() -> bool:
    return bool(find_spec("llvmlite") and find_spec("numpy"))


def missing_extra(feature: str, extra: str) -> ImportError:
    return ImportError(
        f"{feature} needs the [{extra}] extra of autograd_lite. In your clone of the project, run: "
        f'pip install ".[{extra}]"'
    )
