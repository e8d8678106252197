"""PettingZoo parallel environments on gridsim's physics, with vector rewards as in MOMAland."""

try:
    from gridsim_adapters.pettingzoo.base import ScalarReward
except ModuleNotFoundError as error:
    error.add_note('In your clone of gridsim, run: pip install ".[pettingzoo]"')
    raise
from gridsim_adapters.pettingzoo.charging import ChargingEnv
from gridsim_adapters.pettingzoo.dispatch import DispatchEnv

__all__ = ["ChargingEnv", "DispatchEnv", "ScalarReward"]
