"""Features: the one declared table of what an agent can see.

A kind declares it as a NamedTuple of floats, with each field annotated as
`Annotated[float, "kW", "What it means."]`. A first argument of `bool` or `int` is what Python sees.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, get_args

import numpy as np
from numba.extending import overload

from gridsim.engine.kernels import Ints, layout
from gridsim.errors import InputError, suggest

Class = TypeVar("Class", bound=type)


def with_properties(features: Any, read_one: Callable[..., float]) -> Callable[[Class], Class]:
    """Give an agent class a property for each feature. `read_one(state, index, position)` is a
    kernel, and the agent's `sight` binds its state."""

    def reader(position: int, python_type: type, meaning: str) -> property:
        def read(agent: Any) -> Any:
            return python_type(agent.sight[read_one](agent.index, position))

        return property(read, doc=meaning)

    def add(agent_class: Class) -> Class:
        for position, (name, annotation) in enumerate(features.__annotations__.items()):
            if name not in vars(agent_class):
                python_type, _, meaning = get_args(annotation)
                setattr(agent_class, name, reader(position, python_type, meaning))
        return agent_class

    return add


def positions(features: Any, names: Iterable[str]) -> Ints:
    """Where these features are in the table."""
    for name in set(names) - set(features._fields):
        raise InputError(f"Unknown feature '{name}'. {suggest(name, features._fields)}")
    return np.array([features._fields.index(name) for name in names], np.int64)


def copy_features(seen: Any, low: Any, high: Any, row: Any) -> None:
    """Fill a record with the features that its fields name, within the bounds of two others."""
    for name in row.dtype.names:
        row[name] = min(max(getattr(seen, name), low[name]), high[name])


@overload(copy_features, strict=False, jit_options={"_nrt": False, "forceinline": True})
def _compile_copy(seen: Any, low: Any, high: Any, row: Any) -> Any:
    """Written out field by field, so that the compiler drops the features that are not chosen."""
    lines = [f"    row.{n} = min(max(float32(seen.{n}), low.{n}), high.{n})" for n in row.fields]
    scope: dict[str, Any] = {"float32": np.float32}
    exec("\n".join(["def copy(seen, low, high, row):", *lines]), scope)
    return scope["copy"]


def row_layout(features: Any, names: Sequence[str]) -> np.dtype[np.void]:
    """A record of these features, which has the memory of a row of float32."""
    positions(features, names)
    if not names or len(set(names)) < len(names):
        raise InputError("Name at least one feature, and none of them twice.")
    return layout(**dict.fromkeys(names, np.float32))
