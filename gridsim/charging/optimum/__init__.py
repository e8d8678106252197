"""The perfect-foresight charging plan: lowest daily peaks, then the flattest load under them."""

from gridsim.charging.optimum.planning import Plan, plan_charging
from gridsim.charging.optimum.sessions import SESSION

__all__ = ["SESSION", "Plan", "plan_charging"]
