"""The optional extras: whether one is there, and how to get it."""

from importlib.util import find_spec


def has_compiler() -> bool:
    return bool(find_spec("llvmlite") and find_spec("numpy"))


def missing_extra(feature: str, extra: str) -> ImportError:
    return ImportError(
        f"{feature} needs the [{extra}] extra of autograd_lite. In your clone of the project, run: "
        f'pip install ".[{extra}]"'
    )
