"""PettingZoo parallel environments on gridsim's physics, with vector rewards as in MOMAland."""

try:
    from gridsim_adapters.pettingzoo.base import ScalarReward
except ModuleNotFoundError as error:
    error.add_note('In your clone of gridsim, run: pip install ".[pettingzoo]"')
    raise
from gridsim_adapters.pettingzoo.charging import ChargingEnv

__all__ = ["ChargingEnv", "ScalarReward"]
