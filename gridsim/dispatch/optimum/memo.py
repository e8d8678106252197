"""Runs, methods, sweep points and workers that pose one problem share its answer."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from io import BytesIO
from typing import Any, TypeVar

from filelock import FileLock

from gridsim.engine.simulation import SHARED_FOLDER

Answer = TypeVar("Answer")


def remembered(solver: Callable[..., Answer], *arguments: object) -> Answer:
    """The solver's answer, which the caller must leave as it is."""
    pickler = pickle.Pickler(packed := BytesIO())
    pickler.fast = True  # or else the bytes would depend on which parts are one object
    pickler.dump(arguments)
    return solve_once(solver, packed.getvalue())


@lru_cache(maxsize=128)
def solve_once(solver: Callable[..., Any], arguments: bytes) -> Any:
    if folder := SHARED_FOLDER.get():
        path = folder / sha256(solver.__name__.encode() + arguments).hexdigest()
        with suppress(OSError), FileLock(path.with_suffix(".lock")):
            if not path.exists():
                answer = solver(*pickle.loads(arguments))
                (draft := path.with_suffix(".draft")).write_bytes(pickle.dumps(answer))
                draft.replace(path)
            return pickle.loads(path.read_bytes())
    return solver(*pickle.loads(arguments))
