"""The names that a scenario can use: its kind, and the types of its methods."""

from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from gridsim.engine.simulation import Agent, Case

# Importing a kind's module also registers its built-in agents.
KINDS = {
    "dispatch": "gridsim.dispatch.case:DispatchCase",
    "charging": "gridsim.charging.case:ChargingCase",
    "bar": "gridsim.games.bar:BarCase",
    "deep_sea_treasure": "gridsim.games.deep_sea:DeepSeaCase",
}

Class = TypeVar("Class", bound=type[Any])
Reward = TypeVar("Reward", bound=Callable[[Any], float])

# Everything registered, by group and name. Workers are sent a copy of what users added.
REGISTERED: defaultdict[str, dict[str, Any]] = defaultdict(dict)
DISPATCH_REWARDS = "dispatch.reward"


def case_class(kind: str) -> "type[Case]":
    """The class that reads and simulates scenarios of this kind."""
    import_module("mesa")  # first: it inspects the stack, which is slow deep in other imports
    return resolve_name(KINDS[kind])


def registered(group: str) -> dict[str, Any]:
    """What has been registered in this group so far, by name."""
    return REGISTERED[group]


def agent_classes(kind: str) -> "dict[str, type[Agent]]":
    """This kind's agent classes, by the `type` that a method gives."""
    case_class(kind)
    return registered(kind)


def register(name: str) -> Callable[[Class], Class]:
    """Class decorator: let scenarios choose this class by name, as in `type: name`."""
    _require_name(name, "register")

    def add(chosen: Class) -> Class:
        if not hasattr(chosen, "kind"):
            raise TypeError(f"'{name}' must subclass one of gridsim's, such as Charger.")
        if is_built_in(REGISTERED[chosen.kind].get(name)) and not is_built_in(chosen):
            raise ValueError(f"'{name}' is a built-in name. Choose another.")
        REGISTERED[chosen.kind][name] = chosen
        return chosen

    return add


def register_reward(name: str) -> Callable[[Reward], Reward]:
    """Function decorator: with `reward: name`, a Q-learning generator earns `function(self)`."""
    _require_name(name, "register_reward")

    def add(function: Reward) -> Reward:
        REGISTERED[DISPATCH_REWARDS][name] = function
        return function

    return add


def is_built_in(item: object) -> bool:
    return getattr(item, "__module__", "").startswith("gridsim.")


def _require_name(name: object, decorator: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f'give a name, as in @gridsim.{decorator}("mine").')
