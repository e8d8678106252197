"""The names that a scenario can use: its kind, and the types of its methods."""

from collections import defaultdict
from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from gridsim.simulation import Agent, Case

# Importing a kind's module also registers its built-in agents.
KINDS = {
    "dispatch": "gridsim.dispatch.case:DispatchCase",
    "charging": "gridsim.charging.case:ChargingCase",
}

AgentClass = TypeVar("AgentClass", bound="type[Agent]")
_agents: "defaultdict[str, dict[str, type[Agent]]]" = defaultdict(dict)


def case_class(kind: str) -> "type[Case]":
    """The class that reads and simulates scenarios of this kind."""
    return resolve_name(KINDS[kind])


def agent_classes(kind: str) -> "dict[str, type[Agent]]":
    """This kind's agent classes, by the `type` that a method gives."""
    case_class(kind)
    return _agents[kind]


def register(name: str) -> Callable[[AgentClass], AgentClass]:
    """Class decorator: let scenarios choose this agent with `type: name`."""

    def add(agent_class: AgentClass) -> AgentClass:
        _agents[agent_class.kind][name] = agent_class
        return agent_class

    return add
