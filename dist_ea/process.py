"""Savings that only a command may make, since it has its process to itself."""

import atexit
import gc
import sys


def take_over() -> None:
    # Imports make some hundred thousand objects that live to the end, and hardly any garbage.
    gc.set_threshold(5000, 100)
    atexit.register(gc.freeze)
    _hide_pandas_from_arrow()


def _hide_pandas_from_arrow() -> None:
    """Arrow imports pandas for its first array, to see if it is given a Series. It tries once."""
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _NoPandas())
    pa.array([])
    sys.meta_path.remove(finder)


class _NoPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
