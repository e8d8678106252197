"""Agent-based co-simulation for power systems."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gridsim.charging.agents import Charger as Charger
    from gridsim.charging.controller import Controller as Controller
    from gridsim.charging.controllers.policies import Policy as Policy
    from gridsim.devices.own import Device as Device
    from gridsim.dispatch.agents import Generator as Generator
    from gridsim.errors import GridsimError as GridsimError
    from gridsim.errors import InputError as InputError
    from gridsim.errors import RunError as RunError
    from gridsim.experiments.results import Results as Results
    from gridsim.experiments.runner import run as run
    from gridsim.learning.api import DwlAgents as DwlAgents
    from gridsim.registry import register as register
    from gridsim.registry import register_reward as register_reward
    from gridsim.scenario.loading import load as load

# Imported on first use: the numerical libraries take seconds, and `--help` needs none of them.
_HOMES = {
    "Charger": "charging.agents",
    "Controller": "charging.controller",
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
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gridsim' has no attribute {name!r}")
    return getattr(import_module(f"gridsim.{_HOMES[name]}"), name)
