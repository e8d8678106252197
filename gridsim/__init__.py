"""Agent-based co-simulation for power systems."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gridsim.charging.agents import Charger
    from gridsim.charging.batch import Controller
    from gridsim.charging.controllers.policies import Policy
    from gridsim.devices.own import Device
    from gridsim.dispatch.agents import Generator
    from gridsim.errors import GridsimError, InputError, RunError
    from gridsim.experiments.results import Results
    from gridsim.experiments.runner import run
    from gridsim.learning.api import DwlAgents
    from gridsim.registry import register, register_reward
    from gridsim.scenario.loading import load

__all__ = [
    "Charger",
    "Controller",
    "Device",
    "DwlAgents",
    "Generator",
    "GridsimError",
    "InputError",
    "Policy",
    "Results",
    "RunError",
    "load",
    "register",
    "register_reward",
    "run",
]

# Imported on first use: the numerical libraries take seconds, and `--help` needs none of them.
_HOMES = {
    "Charger": "charging.agents",
    "Controller": "charging.batch",
    "Device": "devices.own",
    "DwlAgents": "learning.api",
    "Generator": "dispatch.agents",
    "GridsimError": "errors",
    "InputError": "errors",
    "Policy": "charging.controllers.policies",
    "Results": "experiments.results",
    "RunError": "errors",
    "load": "scenario.loading",
    "register": "registry",
    "register_reward": "registry",
    "run": "experiments.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gridsim' has no attribute {name!r}")
    return getattr(import_module(f"gridsim.{_HOMES[name]}"), name)
