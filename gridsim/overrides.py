"""Finds users' code in a model, since the compiled loop would not call it."""

from collections.abc import Iterable
from inspect import getattr_static, isfunction
from pathlib import Path

import mesa

_OUR_FOLDERS = (Path(__file__).parent, Path(mesa.__file__).parent)


def _is_ours(attribute: object) -> bool:
    function = getattr(attribute, "__func__", attribute)
    if not isfunction(function):
        return False
    return any(Path(function.__code__.co_filename).is_relative_to(f) for f in _OUR_FOLDERS)


def _methods(cls: type) -> set[str]:
    """The public methods that gridsim's own classes give this class."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("gridsim.")]
    return {
        name
        for base in ours
        for name, value in vars(base).items()
        if callable(value) and not isinstance(value, type) and not name.startswith("_")
    }


def find_override(objects: Iterable[object]) -> str | None:
    """The first of our methods that a subclass, a patch or an instance has replaced."""
    methods: dict[type, set[str]] = {}
    for item in objects:
        cls = type(item)
        if cls in methods:
            suspects = methods[cls] & vars(item).keys()
        else:
            suspects = methods[cls] = _methods(cls)
        for name in sorted(suspects):
            if not (_is_ours(getattr(item, name)) and _is_ours(getattr_static(cls, name))):
                return f"{cls.__name__}.{name}"
    return None
