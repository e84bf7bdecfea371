import gc
import os

os.environ["MPLBACKEND"] = "agg"  # no test opens a window


def pytest_collection_finish():
    """Keep the garbage collector from going over pytest's and the libraries' objects again."""
    gc.freeze()
    gc.set_threshold(20_000)
