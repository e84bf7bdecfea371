"""Naming the line in an error, by running the failed call once more while recording."""

from collections.abc import Callable
from types import CodeType
from typing import TypeVar

from ..core.support.lines import lacks_line
from ..core.support.seam import at_work

Result = TypeVar("Result")


def naming_the_line(
    call: Callable[[], Result],
    again: Callable[[], object] | None = None,
    derivatives: CodeType | None = None,
) -> Result:
    """Return `call()`. If it fails at a node, raise an error that says which line made that node.

    Python's traceback cannot: a NaN is found long after its line has run. `again` repeats the call
    from its start, if `call` itself does not. `derivatives` is as for `Recorder`.
    """
    try:
        return call()
    except (ArithmeticError, ValueError) as error:
        if not lacks_line(error) or at_work():
            raise
        first = error
    from .recorder import Recorder  # which calls that succeed need not load

    try:
        with Recorder(names=False, derivatives=derivatives):
            (again or call)()
    except Exception as second:
        if isinstance(second, type(first)):
            first = second
    vars(first).pop("lacks_line", None)  # so that an outer transform does not try a third time
    raise first
