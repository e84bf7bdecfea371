import importlib.util
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build():
    """The module docs/playground/build.py."""
    path = Path(__file__).parents[2] / "docs/playground/build.py"
    spec = importlib.util.spec_from_file_location("playground_build", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module
