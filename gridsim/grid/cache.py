"""Keeps what pandapower has made of a network on disk, so that `check` need not import it.

An entry is used only if its inputs, gridsim's source and the libraries' versions are all the same.
"""

import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from importlib.metadata import distributions
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gridsim.engine.kernels import CACHE_ROOT
from gridsim.grid.elements import Network

FILES = 32  # for each caller; an entry takes the place of any other with its number

Built = TypeVar("Built")

_LIBRARIES = ("pandapower", "simbench", "pandas", "numpy", "scipy", "pydantic")
_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
_PROGRAM = (
    sys.version,
    [found.version for name in _LIBRARIES for found in distributions(name=name)],
    sha256(b"".join(map(Path.read_bytes, _SOURCES))).digest(),
)


def cached(build: Callable[[], Built], *inputs: object) -> Built:
    """What `build` returns, as the caller's own copy. The `repr` of `inputs` must determine it."""
    key = sha256(repr((_PROGRAM, build.__qualname__, inputs)).encode()).digest()
    path = CACHE_ROOT / "networks" / f"{build.__module__}.{key[0] % FILES}"
    with suppress(OSError, zlib.error):  # its checksum shows a damaged or half-written file
        if (entry := zlib.decompress(path.read_bytes())).startswith(key):
            return pickle.loads(entry[len(key) :])
    built = build()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(zlib.compress(key + pickle.dumps(built), level=1))
    return built


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """NumPy would give a copy of a dtype, and power-grid-model-io compares them with `is`."""
        is_builtin = isinstance(value, np.dtype) and value.isbuiltin == 1
        return (np.dtype, (value.char,)) if is_builtin else NotImplemented


class HoldsNetwork:
    """Once unpickled, it unpickles its `net` only on first use, since that imports pandapower."""

    @cached_property
    def net(self) -> Network:
        return pickle.loads(vars(self)["_pickled_net"])

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "net" in state:
            _Pickler(pickled := BytesIO()).dump(state.pop("net"))
            state["_pickled_net"] = pickled.getvalue()
        return state
