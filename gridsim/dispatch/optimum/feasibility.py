"""Finds demand that no schedule can meet."""

from bisect import bisect_left

import numpy as np

from gridsim.compiled import Floats
from gridsim.dispatch.optimum.descent import balance, is_feasible
from gridsim.dispatch.optimum.problem import Problem
from gridsim.dispatch.physics import System


def find_unmet_hour(system: System, demand_mw: Floats) -> tuple[int, str] | None:
    """The first hour, counting from 1, that cannot be met after those before it, and why."""

    def unmet(hours: int) -> bool:
        problem = Problem(system, demand_mw[:hours], 0, 0)
        low, high = problem.limits_mw
        return bool((low > high).any()) or not is_feasible(problem, balance(problem, low))

    if not unmet(len(demand_mw)):
        return None
    hour = bisect_left(range(len(demand_mw) + 1), True, lo=1, key=unmet)
    asked_mw = demand_mw[hour - 1]
    extremes_mw = np.array([system.units["p_min_mw"], system.units["p_max_mw"]])
    least_mw, most_mw = -Problem(system, np.zeros(2), 0, 0).shortfall_mw(extremes_mw)[0]
    if asked_mw > most_mw:
        reason = f"the units can deliver at most {most_mw:,.1f} MW after losses"
    elif asked_mw < least_mw:
        reason = f"the units deliver at least {least_mw:,.1f} MW at their minimum outputs"
    else:
        source = f"hour {hour - 1}" if hour > 1 else "their initial outputs"
        reason = f"the units' ramp limits cannot reach that from {source}"
    return hour, f"the demand is {asked_mw:,.1f} MW, but {reason}"
