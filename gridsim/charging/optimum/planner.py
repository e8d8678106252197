"""Solves one outlook after another, under the network's limits."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gridsim.charging.optimum.branching import search
from gridsim.charging.optimum.formulation import Formulation
from gridsim.charging.optimum.limits import Network
from gridsim.charging.optimum.lines import Lines
from gridsim.charging.optimum.program import MIP_GAP, Budget, Program, Solution
from gridsim.charging.optimum.rounding import round_cars, round_pairs
from gridsim.charging.optimum.switching import Switching
from gridsim.engine.kernels import Bools, Floats, Ints

MARGIN_PERCENT = 0.03  # that an exact plan keeps from each limit at first: see lines.py
FREE_ROUNDS, ROUNDS = 4, 12  # of moving the lines either way, and in all
ROUGH_PERCENT = 2.0  # an error that a rough plan leaves to be corrected as it is followed
RETRIES, SHUNNED_PERCENT = 3, 3.0  # of a rounding that breaks a limit, and the room then withheld
HOPELESS_BLOCKS = 5  # with this many overloaded at any power, rounding only spreads the excess
ROUNDINGS = 200
INTERIOR_COLUMNS = 10_000  # the simplex is slow to level a larger load, unless from a recent plan

Rounding = Callable[[Program, Formulation, Floats], bool]


class Plan(NamedTuple):
    edges: Ints
    power_kw: Floats  # by block and device
    energy_kwh: Floats  # likewise, at the block's end; NaN for a device that is not there
    curtails: Bools  # likewise: whether it gives less than it could
    load_kw: Floats  # by block and home
    allowed: Floats  # by block and limit: the excess in the AC flow, where it cannot be avoided
    peak_kw: float  # of the first day, or infinity if that is not the objective

    def block_of(self, steps: Ints | int) -> Ints:
        return np.searchsorted(self.edges[1:-1], steps, "right")


class Planner:
    """Each solve starts from the last one's basis, and the limits that have been broken so far."""

    def __init__(self, network: Network, reserve_from: int | None = None) -> None:
        self.lines, self.budget = Lines(network, reserve_from), Budget()
        self.relaxation: Solution | None = None  # of the last problem
        self._plan: Plan | None = None
        self._latest: Solution | None = None

    def rough_plan(self, problem: Formulation) -> Plan | None:
        """As if devices could take any power."""
        if not (relaxed := self._relax(problem, ROUGH_PERCENT)):
            return None
        values = self._round(problem, relaxed, round_pairs)
        return self._keep(problem, values)

    def exact_plan(self, problem: Formulation, prove: bool) -> Plan | None:
        """One that the devices can follow. With `prove`, a small one is also searched in full."""
        is_large = len(problem.peaks) > 0 and len(problem.program.cost) > INTERIOR_COLUMNS
        if not (relaxed := self._relax(problem, tolerance=0.0, interior=is_large)):
            return None
        overloaded, least, margin = self.lines.allowed.max(axis=1) > 0, np.inf, MARGIN_PERCENT
        mendable = ~overloaded & (problem.outlook.steps == 1) & (overloaded.sum() < HOPELESS_BLOCKS)
        switching, retries = Switching(problem, relaxed.values, mendable), 0
        stores, cells = problem.stores, switching.cells
        for _ in range(ROUNDS):
            if len(cells):
                switching.arrange(relaxed.values, self.lines)
            solution = self._solve(problem, stores.drawn[cells], switching.power_kw[cells])
            if not solution:
                return None
            values = self._round(problem, solution, round_pairs, round_cars)
            program = self._constrained(problem)
            gap = program.cost @ values + program.constant - relaxed.objective
            if prove and gap > MIP_GAP * abs(relaxed.objective):
                # A car that tapers keeps its steps, as its least power is no constant.
                kept = stores.drawn[stores.tapers & (stores.drawn >= 0)]
                program.lower[kept] = program.upper[kept] = values[kept]
                values = search(program, problem, values, self.budget)
            surprise, _ = self.lines.check(problem, problem.load_kw(values), margin, tighten=True)
            if len(cells):  # an on/off car that gave way would only come back at a worse time
                self.lines.allowed = self.lines.excess.clip(min=0)
            if (broken := np.square(self.lines.excess.clip(min=0)).sum()) < least:
                least, plan = broken, self._keep(problem, values)
            # The lines are not exact, so a step that they rule out may yet do better than these.
            failed = (self.lines.excess.max(axis=1) > 0) & mendable
            if surprise <= 0 and not (failed.any() and (retries := retries + 1) <= RETRIES):
                break
            self.lines.room[failed] -= SHUNNED_PERCENT * (surprise <= 0)
            margin *= 2
        return plan

    def _relax(
        self, problem: Formulation, tolerance: float, interior: bool = False
    ) -> Solution | None:
        outlook, lines, margin = problem.outlook, self.lines, MARGIN_PERCENT
        if len(lines.limits) and self._plan:
            blocks = self._plan.block_of(outlook.edges[:-1])
            lines.check(problem, self._plan.load_kw[blocks], margin)
        self._latest = self.relaxation
        for done in range(ROUNDS):
            if not (solution := self._solve(problem, interior=interior and not done)):
                return None
            self.relaxation, load_kw = solution, problem.load_kw(solution.values)
            under, over = lines.check(problem, load_kw, margin, done >= FREE_ROUNDS)
            if under <= tolerance and (over <= tolerance + MARGIN_PERCENT or done >= FREE_ROUNDS):
                break
            margin += MARGIN_PERCENT * 2 ** (done - FREE_ROUNDS) * (done >= FREE_ROUNDS)
        return solution

    def _round(self, problem: Formulation, solution: Solution, *ways: Rounding) -> Floats:
        """Narrow the program that was solved last, until nothing is left to round."""
        for _ in range(ROUNDINGS):
            if not any([way(self._program, problem, solution.values) for way in ways]):  # noqa: C419
                break
            if not (rounded := self._program.solve_again(self.budget)):
                break
            solution = rounded
        values, (imports, exports) = solution.values.copy(), problem.trades
        both_kw = np.minimum(values[imports], values[exports])  # which one price leaves open
        values[imports], values[exports] = values[imports] - both_kw, values[exports] - both_kw
        return values

    def _constrained(self, problem: Formulation) -> Program:
        self.lines.constrain(program := problem.program.copy(), problem)
        return program

    def _solve(
        self, problem: Formulation, fixed: Any = slice(0), values: Any = 0, interior: bool = False
    ) -> Solution | None:
        self._program = program = self._constrained(problem)
        program.lower[fixed] = program.upper[fixed] = values
        self._latest = program.solve(self.budget, self._latest, interior)
        return self._latest

    def _keep(self, problem: Formulation, values: Floats) -> Plan:
        stores, outlook = problem.stores, problem.outlook
        shape, places = (len(outlook.steps), len(outlook.devices)), (stores.block, stores.device)
        power_kw, energy_kwh = np.zeros(shape), np.full(shape, np.nan)
        power_kw[places] = stores.power_kw(values)
        energy_kwh[places] = np.append(values, np.nan)[stores.energy]
        peak_kw = values[problem.peaks[0]] if len(problem.peaks) else np.inf
        curtails = np.zeros(shape, bool)
        curtails[places] = stores.most_given_kw + power_kw[places] > 1e-6
        by_device, load_kw = (power_kw, energy_kwh, curtails), problem.load_kw(values)
        self._plan = Plan(outlook.edges, *by_device, load_kw, self.lines.allowed, peak_kw)
        return self._plan
