"""Runs, methods and sweep points that pose one problem share its answer."""

import pickle
from collections.abc import Callable
from functools import lru_cache
from io import BytesIO
from typing import Any, TypeVar

Answer = TypeVar("Answer")


def remembered(solver: Callable[..., Answer], *arguments: object) -> Answer:
    """The solver's answer, which the caller must leave as it is."""
    pickler = pickle.Pickler(packed := BytesIO())
    pickler.fast = True  # or else the bytes would depend on which parts are one object
    pickler.dump(arguments)
    return solve_once(solver, packed.getvalue())


@lru_cache(maxsize=128)
def solve_once(solver: Callable[..., Any], arguments: bytes) -> Any:
    return solver(*pickle.loads(arguments))
