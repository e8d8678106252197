"""Solves one outlook after another, under the network's limits."""

from typing import NamedTuple

import numpy as np

from gridsim.charging.optimum.formulation import Formulation
from gridsim.charging.optimum.limits import Lines, Network
from gridsim.charging.optimum.program import MIP_GAP, Budget, Program, Solution
from gridsim.charging.optimum.rounding import add_binaries, round_off
from gridsim.charging.optimum.switching import Switching
from gridsim.engine.kernels import Bools, Floats, Ints

MARGIN_PERCENT = 0.03  # that an exact plan keeps from each limit at first: see limits.py
FREE_ROUNDS, ROUNDS = 4, 12  # of moving the lines either way, and in all
ROUGH_PERCENT = 2.0  # an error that a rough plan leaves to be corrected as it is followed
ROUNDINGS = 12
MAX_BINARIES = 1_500  # beyond this, HiGHS takes long and gains little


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

    def __init__(self, network: Network, reserve_percent: float = 0.0) -> None:
        self.lines, self.budget = Lines(network, reserve_percent), Budget()
        self.relaxation: Solution | None = None  # of the last problem
        self._plan: Plan | None = None
        self._latest: Solution | None = None

    def rough_plan(self, problem: Formulation) -> Plan | None:
        """As if devices could take any power. An error within the margin is let pass."""
        solution = self._relax(problem, tolerance=ROUGH_PERCENT)
        program = problem.program.copy()
        if solution and round_off(program, problem, solution.values, pairs_only=True):
            solution = self._solve(program, problem) or solution
        return solution and self._keep(problem, solution)

    def exact_plan(self, problem: Formulation, prove: bool) -> Plan | None:
        """One that the devices can follow. With `prove`, a small one is also searched in full."""
        if not (relaxed := self._relax(problem, tolerance=0.0)):
            return None
        switching, least = Switching(problem, relaxed.values), np.inf
        columns, margin = problem.stores.drawn[switching.cells], MARGIN_PERCENT
        for _ in range(ROUNDS):
            program = problem.program.copy()
            if len(columns):
                switching.arrange(relaxed.values, self.lines)
                program.lower[columns] = program.upper[columns] = switching.power_kw[
                    switching.cells
                ]
            solution = self._round(program, problem, None if len(columns) else relaxed) or relaxed
            gap = solution.objective - relaxed.objective
            if prove and gap > MIP_GAP * abs(relaxed.objective):
                solution = self._search(program, problem, solution)
            error, _ = self.lines.check(problem, problem.load_kw(solution.values), margin, True)
            if (broken := np.square(self.lines.excess.clip(min=0)).sum()) < least:
                least, plan = broken, self._keep(problem, solution)
            if error <= 0:
                break
            margin *= 1.5
        return plan

    def _relax(self, problem: Formulation, tolerance: float) -> Solution | None:
        outlook, lines, margin = problem.outlook, self.lines, MARGIN_PERCENT
        if len(lines.limits) and self._plan:
            blocks = self._plan.block_of(outlook.edges[:-1])
            lines.check(problem, self._plan.load_kw[blocks], margin)
        self._latest = self.relaxation
        for done in range(ROUNDS):
            if not (solution := self._solve(problem.program, problem)):
                return None
            self.relaxation, load_kw = solution, problem.load_kw(solution.values)
            under, over = lines.check(problem, load_kw, margin, done >= FREE_ROUNDS)
            if under <= tolerance and (over <= tolerance + MARGIN_PERCENT or done >= FREE_ROUNDS):
                break
            margin += MARGIN_PERCENT * 2 ** (done - FREE_ROUNDS) * (done >= FREE_ROUNDS)
        return solution

    def _round(
        self, program: Program, problem: Formulation, solution: Solution | None
    ) -> Solution | None:
        program, solution = program.copy(), solution or self._solve(program, problem)
        for _ in range(ROUNDINGS):
            if not (solution and round_off(program, problem, solution.values)):
                break
            if not (rounded := self._solve(program, problem)):
                break
            solution = rounded
        return solution

    def _search(self, switched: Program, problem: Formulation, rounded: Solution) -> Solution:
        """Branch and bound. An on/off car that tapers keeps the steps that it has been given."""
        stores, program = problem.stores, problem.program.copy()
        kept = stores.drawn[
            (stores.of("target_kwh") > stores.of("taper_kwh")) & (stores.drawn >= 0)
        ]
        program.lower[kept], program.upper[kept] = switched.lower[kept], switched.upper[kept]
        add_binaries(program, problem)
        if len(program.binaries) > MAX_BINARIES:
            return rounded
        self.lines.constrain(program, problem)
        found = program.solve(self.budget)
        return found if found and found.objective < rounded.objective else rounded

    def _solve(self, program: Program, problem: Formulation) -> Solution | None:
        self.lines.constrain(program := program.copy(), problem)
        solution = program.solve(self.budget, self._latest)
        self._latest = solution or self._latest
        return solution

    def _keep(self, problem: Formulation, solution: Solution) -> Plan:
        stores, outlook, values = problem.stores, problem.outlook, solution.values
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
