"""Features: the one declared table of what an agent can see.

A kind declares it as a NamedTuple of floats, with each field annotated as
`Annotated[float, "kW", "What it means."]`. A first argument of `bool` or `int` is what Python sees.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, get_args

import numpy as np
from numba.extending import overload

from gridsim.engine.kernels import Ints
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


def check_names(features: Any, names: Sequence[str]) -> None:
    positions(features, names)
    if not names or len(set(names)) < len(names):
        raise InputError("Name at least one feature, and none of them twice.")


def _for_each_field(parameters: str, line: str) -> Callable[..., None]:
    """A rule written out for each field of `row`, so that the compiler can drop the rest."""

    def written_out(names: Iterable[str]) -> Any:
        scope: dict[str, Any] = {"float32": np.float32}
        exec(f"def rule({parameters}):" + "".join(f"\n {line.format(n)}" for n in names), scope)
        return scope["rule"]

    def rule(row: Any, *others: Any) -> None:
        written_out(row.dtype.names)(row, *others)

    options = {"_nrt": False, "forceinline": True}
    overload(rule, strict=False, jit_options=options)(lambda row, *others: written_out(row.fields))
    return rule


copy_features = _for_each_field("row, *given", "row.{0} = given[0].{0}")
clip_features = _for_each_field(
    "row, *given", "row.{0} = min(max(float32(given[0].{0}), given[1].{0}), given[2].{0})"
)
