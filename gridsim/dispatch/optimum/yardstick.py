"""The optimum and the front of a case, against which its methods are measured."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gridsim.dispatch import scales
from gridsim.dispatch.inputs.conditions import Conditions
from gridsim.dispatch.optimum import Front, Optimum, find_unmet_hour, optimise, pareto_front
from gridsim.dispatch.optimum.descent import balance, descend, is_feasible
from gridsim.dispatch.optimum.memo import remembered
from gridsim.dispatch.optimum.problem import Problem
from gridsim.dispatch.optimum.search import marginal_prices
from gridsim.dispatch.physics import System
from gridsim.dispatch.ratings import without_ratings
from gridsim.engine.kernels import Floats
from gridsim.errors import InputError
from gridsim.grid.transmission.losses import fit_losses

if TYPE_CHECKING:
    from gridsim.dispatch.case import DispatchCase

FRONT_POINTS = 15
MAX_CORRECTIONS = 20
DESCENTS, RATED_DESCENTS = 2, 8  # of those, before the rest only restore the balance
SETTLED_MW = 1e-3  # a smaller correction of the losses is not worth another
REFIT_REACHES = 0.2, 0.05  # shares of each unit's range


class Yardstick:
    """Solves the conditions that methods are evaluated on, only when asked."""

    def __init__(self, case: "DispatchCase") -> None:
        self._case, self._final = case, case.conditions[-1]
        self._optima: dict[tuple[object, ...], Optimum] = {}  # by weights, cap and day
        self._tangents = case.ac_ratings

    def find_unmet_hour(self, stage: Conditions, day: int) -> tuple[int, str] | None:
        names = self._case.ratings.names if self._case.ratings else []
        return remembered(find_unmet_hour, *self._near_feasible(*stage.day(day)), names)

    def optimum(
        self, weights: tuple[float, float], cap: float | None = None, day: int = 0
    ) -> Optimum:
        if (weights, cap, day) not in self._optima:
            self._optima[weights, cap, day] = self._solve(*self._final.day(day), *weights, cap)
        return self._optima[weights, cap, day]

    def front(self, points: int = FRONT_POINTS) -> Front:
        """Of the first day."""
        planned = replace(self._final, system=self._case.planning_system(self._final))
        system, demand_mw = planned.day(0)
        if self._tangents:
            front = remembered(pareto_front, without_ratings(system), demand_mw, points)
            if not any(self._overloads(system, mw, demand_mw) for mw in front.power_mw):
                return front
        return remembered(pareto_front, *self._near_feasible(system, demand_mw), points)

    def _solve(self, system: System, demand_mw: Floats, *aims: Any) -> Optimum:
        """AC ratings are left out until they bind. The bound is always of the problem without."""
        relaxed = without_ratings(system) if self._tangents else system
        best = remembered(optimise, relaxed, demand_mw, *aims)
        if self._overloads(system, best.power_mw, demand_mw):
            system = self._near_feasible(system, demand_mw)[0]
            best = replace(remembered(optimise, system, demand_mw, *aims), bound=best.bound)
        elif not self._case.uses_ac:
            return best
        return self._correct(Problem(system, demand_mw, *aims), best)

    def _rated(self, problem: Problem, power_mw: Floats, demand_mw: Floats) -> Problem:
        """The problem with any AC ratings as their tangents at this schedule."""
        if not self._tangents:
            return problem
        return replace(problem, system=self._tangents.imposed(problem.system, power_mw, demand_mw))

    def _overloads(self, system: System, power_mw: Floats, demand_mw: Floats) -> bool:
        problem = self._rated(Problem(system, demand_mw, 0, 0), power_mw, demand_mw)
        return bool(self._tangents and (problem.shared_excess_mw(power_mw)[:, 1:] > 0).any())

    def _near_feasible(self, system: System, demand_mw: Floats) -> tuple[System, Floats]:
        """The day with any AC ratings taken at a schedule that keeps them, or comes closest."""
        problem = Problem(system, demand_mw, 0, 0)
        power_mw = scales.shared_evenly_mw(system.units, demand_mw)
        for _ in range(RATED_DESCENTS if self._tangents else 0):
            problem = self._rated(problem, power_mw, demand_mw)
            if (problem.shared_excess_mw(power_mw)[:, 1:] < SETTLED_MW).all():
                break
            power_mw = balance(problem.smooth, power_mw)
        return problem.system, demand_mw

    def _refit(self, problem: Problem, power_mw: Floats, reach: float) -> Problem:
        """The problem with its losses fitted again, to schedules near this one."""
        flows: Any = self._case.transmission
        low_mw, high_mw = problem.units["p_min_mw"], problem.units["p_max_mw"]
        reach_mw = reach * (high_mw - low_mw)
        hours = np.random.default_rng(0).permutation(len(power_mw))
        near = np.clip([power_mw - reach_mw, power_mw + reach_mw], low_mw, high_mw)
        stages = [(near[0, hour], near[1, hour], problem.demand_mw[[hour]]) for hour in hours]
        b_matrix, b0, b00, _ = fit_losses(self._case.scenario, flows, stages)
        return replace(problem, system=problem.system._replace(b_matrix=b_matrix, b0=b0, b00=b00))

    def _correct(self, problem: Problem, best: Optimum) -> Optimum:
        """Add what fitted losses miss to the demand, and retake the ratings, until AC agrees."""
        assert self._case.transmission
        solve_hour, uses_ac = self._case.transmission.solve_hour, self._case.uses_ac
        power_mw, demands_mw, prices = best.power_mw, problem.demand_mw, None
        for reach in REFIT_REACHES if uses_ac else ():
            with suppress(InputError):  # too few of those schedules have an AC solution
                problem = self._refit(problem, power_mw, reach)
            power_mw, prices = descend(self._rated(problem, power_mw, demands_mw), power_mw)
        value = np.inf
        for correction in range(MAX_CORRECTIONS):
            for hour, demand_mw in enumerate(demands_mw if uses_ac else ()):
                if (flow := solve_hour(power_mw[hour], demand_mw)).solved:
                    power_mw[hour, problem.system.slack] = flow.ac_slack_mw
            missed_mw = -problem.shortfall_mw(power_mw)[0] * uses_ac
            problem = replace(problem, demand_mw=problem.demand_mw + missed_mw)
            problem = self._rated(problem, power_mw, demands_mw)
            previous, value = value, problem.values(power_mw).sum()
            descending = correction < (RATED_DESCENTS if self._tangents else DESCENTS)
            gaining = descending and self._tangents and abs(previous - value) > 1e-7 * abs(value)
            if not gaining and abs(missed_mw).max() < SETTLED_MW and is_feasible(problem, power_mw):
                break
            if descending:
                power_mw, prices = descend(problem, power_mw)
            else:
                power_mw = balance(problem, power_mw)
        prices = prices or descend(problem, power_mw)[1]
        cost, emissions = scales.objectives_at(problem.units, power_mw).sum(axis=(1, 2))
        objective = problem.cost_weight * cost + problem.emission_weight * emissions
        bound = np.nan if uses_ac else best.bound
        marginal = marginal_prices(problem, power_mw, prices)
        return Optimum(power_mw, cost, emissions, objective, bound, marginal)
