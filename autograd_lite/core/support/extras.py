"""The optional extras: whether one is there, and how to get it."""

import re
from importlib import import_module
from importlib.util import find_spec

OLDEST_LLVMLITE = (0, 44)


def has_compiler() -> bool:
    return _compiler_fault() is None


def require_compiler() -> None:
    if fault := _compiler_fault():
        raise fault


def _compiler_fault() -> ImportError | None:
    feature = "Compiling (jit, vmap, fit with compiled=True)"
    if not (find_spec("llvmlite") and find_spec("numpy")):
        return missing_extra(feature, "fast")
    version = import_module("llvmlite").__version__
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_LLVMLITE:
        return None
    # Each release of numba works with just one of llvmlite.
    packages = "llvmlite numba" if find_spec("numba") else "llvmlite"
    return ImportError(
        f"{feature} needs llvmlite {'.'.join(map(str, OLDEST_LLVMLITE))} or newer, and this is "
        f"{version}. Run this, then restart Python: pip install --upgrade {packages}"
    )


def missing_extra(feature: str, extra: str) -> ImportError:
    return ImportError(
        f"{feature} needs the [{extra}] extra of autograd_lite. In your clone of the project, run: "
        f'pip install ".[{extra}]"'
    )
