"""Finds users' code in a model, which the compiled loop would not call."""

import os
from collections.abc import Iterable
from inspect import isfunction
from pathlib import Path

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


def overridden(item: object) -> list[str]:
    """Our public methods and properties that a subclass, a patch or the instance has replaced."""
    ours = [base for base in type(item).__mro__ if base.__module__.startswith("gridsim.")]
    names = {
        name
        for base in ours
        for name, value in vars(base).items()
        if isinstance(value, property) or (callable(value) and not isinstance(value, type))
    }
    members = {k: v for owner in (*type(item).__mro__[::-1], item) for k, v in vars(owner).items()}
    return sorted(name for name in names if name[0] != "_" and not _is_ours(members[name]))


def find_override(items: Iterable[object]) -> str | None:
    """The first replacement in any of these. Only one is searched of each class and set of keys."""
    for item in {(type(item), *vars(item)): item for item in items}.values():
        for name in overridden(item):
            return f"{type(item).__name__}.{name}"
    return None


def _is_ours(member: object) -> bool:
    function = getattr(member, "fget", getattr(member, "__func__", member))
    return isfunction(function) and function.__code__.co_filename.startswith(_PACKAGE)
