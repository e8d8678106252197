"""Finds demand that no schedule can meet."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from gridsim.dispatch.optimum.descent import balance, is_feasible
from gridsim.dispatch.optimum.problem import Problem
from gridsim.dispatch.optimum.zones import leave_zones
from gridsim.dispatch.physics import System, balancing_mw
from gridsim.dispatch.ratings import without_ratings
from gridsim.engine.kernels import Floats

BLOCK_HOURS = 6  # solved at once; with zones the solver's time grows fast with them


def find_unmet_hour(
    system: System, demand_mw: Floats, branches: Sequence[str] = ()
) -> tuple[int, str] | None:
    """The first hour, counting from 1, that cannot be met after those before it, and why.

    It builds a schedule hour by hour, and calls the solver only around hours where that fails.
    `branches` names the rows of the shift factors.
    """
    # Row 0 holds the initial outputs, so the rows count hours from 1.
    power_mw, met = np.tile(system.units["initial_mw"], (len(demand_mw) + 1, 1)), 0

    def unmet(hours: int) -> bool:
        return not _replan(system, demand_mw[:hours], power_mw, met)

    while met < len(demand_mw):
        if _share(system.during(met, met + 1), demand_mw[met], power_mw[met], power_mw[met + 1]):
            met += 1
        elif unmet(end := min(met + BLOCK_HOURS, len(demand_mw))):
            hour = bisect_left(range(end), True, lo=met + 1, key=unmet)
            return hour, _reason(system.during(0, hour), demand_mw[:hour], branches)
        else:
            met = end
    return None


def _share(system: System, demand_mw: float, previous_mw: Floats, power_mw: Floats) -> bool:
    """Meet the demand with every unit at one fraction of what its ramps allow, if that can be.

    With zones it is done again, with each unit on the side of them to which it came nearest.
    """
    problem = _starting_from(system, np.array([demand_mw]), previous_mw)
    met = _fill(problem, problem.limits_mw, power_mw)
    if met and problem.has_zones:
        met = _fill(problem, problem.limits_near_mw(power_mw[None]), power_mw)
    return met and (
        not (system.limits or problem.has_zones) or is_feasible(problem, power_mw[None])
    )


def _fill(problem: Problem, limits_mw: tuple[Floats, Floats], power_mw: Floats) -> bool:
    (low_mw,), (high_mw,) = limits_mw
    room_mw = high_mw - low_mw
    if room_mw.min() < 0 or not room_mw.any():
        return False
    shares = room_mw / room_mw.sum()
    (deficit_mw,), (marginal,) = problem.shortfall_mw(low_mw[None])
    square = shares @ problem.system.b_matrix @ shares
    rise_mw, unmet_mw = balancing_mw(square, deficit_mw, marginal @ shares)
    power_mw[:] = low_mw + rise_mw * shares
    return not unmet_mw and 0 <= rise_mw <= room_mw.sum()


def _replan(system: System, demand_mw: Floats, power_mw: Floats, met: int) -> bool:
    """Extend a schedule of `met` hours to the whole demand, changing its last hours as needed."""
    back = BLOCK_HOURS
    while True:
        kept = max(met - back, 0)
        rest = system.during(kept, len(demand_mw))
        if (found_mw := _solve(rest, demand_mw[kept:], power_mw[kept])) is not None:
            power_mw[kept + 1 : len(demand_mw) + 1] = found_mw
            return True
        if kept == 0 or _solve(rest, demand_mw[kept:], np.nan) is None:  # from any start
            return False
        back *= 4


def _starting_from(system: System, demand_mw: Floats, initial_mw: Floats | float) -> Problem:
    units = system.units.copy()
    units["initial_mw"] = initial_mw
    return Problem(system._replace(units=units), demand_mw, 0, 0)


def _solve(system: System, demand_mw: Floats, initial_mw: Floats | float) -> Floats | None:
    problem = _starting_from(system, demand_mw, initial_mw)
    low_mw, high_mw = problem.limits_mw
    if (low_mw > high_mw).any():
        return None
    power_mw = balance(problem.smooth, low_mw)
    return leave_zones(problem, power_mw) if is_feasible(problem.smooth, power_mw) else None


def _reason(system: System, demand_mw: Floats, branches: Sequence[str]) -> str:
    """Why the last hour cannot be met: the first kind of limit that it fails with, in turn."""
    hour, asked_mw, limits = len(demand_mw), demand_mw[-1], system.limits
    problem = Problem(system, demand_mw, 0, 0).smooth
    last = _starting_from(system.during(hour - 1, hour), np.zeros(1), np.nan)
    least_mw, most_mw = (-last.shortfall_mw(mw)[0][0] for mw in last.limits_mw)

    def met(eased: System) -> bool:
        return _solve(eased, demand_mw, system.units["initial_mw"]) is not None

    unrated = without_ratings(problem.system)
    no_reserve = unrated.limits and unrated.limits._replace(reserve_mw=np.full(hour, -np.inf))
    if asked_mw > most_mw:
        reason = f"the units can deliver at most {most_mw:,.1f} MW after losses"
    elif asked_mw < least_mw:
        reason = f"the units deliver at least {least_mw:,.1f} MW at their minimum outputs"
    elif not met(unrated._replace(limits=no_reserve)):
        source = f"hour {hour - 1}" if hour > 1 else "their initial outputs"
        reason = f"the units' ramp limits cannot reach that from {source}"
    elif limits and not met(unrated):
        reserve_mw = limits.reserve_mw[limits.reserve_mw > 0][-1]
        reason = f"the units cannot give that and hold {reserve_mw:,.1f} MW of spinning reserve"
    elif limits and not met(problem.system):
        excess_mw = problem.shared_excess_mw(balance(problem, problem.limits_mw[0]))[:, 1:]
        worst = branches[excess_mw.max(axis=0).argmax()] if branches else "a branch"
        reason = f"the network cannot carry that without overloading {worst}"
    else:
        reason = "every schedule that gives it has a unit in a prohibited zone"
    return f"the demand is {asked_mw:,.1f} MW, but {reason}"
