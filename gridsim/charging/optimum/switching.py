"""Whole steps for on/off cars: each visit in turn moves to its best steps, given all the rest.

The visits negotiate for the network's room, as in PathFinder (McMurchie and Ebeling 1995). The fine
for crossing a line rises with each sweep, and more so in the steps where it has often been crossed.
"""

from typing import NamedTuple

import numpy as np

from gridsim.charging.optimum.formulation import DELAY_COST, Formulation
from gridsim.charging.optimum.lines import Lines
from gridsim.charging.optimum.outlook import is_on_off
from gridsim.devices.car import charged_for
from gridsim.engine.kernels import Bools, Floats, Ints

MAX_SWEEPS, PATIENCE = 100, 25  # in all, and since the best
WITHIN_KWH = 1e-7
FINE = 0.02  # for each kW across a line at first, where a kWh at the highest price is 1
FINE_GROWTH, MOST_FINE = 2.0, 1e4  # after each sweep, until it outweighs any price or peak


class Way(NamedTuple):
    """A way to serve a visit: it is on for as many steps as there are powers, in this order."""

    opening_kw: float  # in a first step of which the car has only a part
    powers_kw: Floats
    usable: Floats  # by power and cell: 0, or infinity if it cannot be drawn there


class Switching:
    """`cells` are those of the on/off cars that only charge, in blocks of one step."""

    def __init__(self, problem: Formulation, values: Floats, mendable: Bools) -> None:
        """`mendable` marks the blocks in which a crossed line is worth further sweeps."""
        self._problem, stores, outlook = problem, problem.stores, problem.outlook
        on_off = is_on_off(outlook.devices)[stores.device]
        single = np.cumprod(outlook.steps == 1)[stores.block] > 0
        cells = np.flatnonzero(on_off & single & (stores.drawn >= 0) & (stores.given < 0))
        visits = np.split(cells, np.flatnonzero(np.diff(stores.stay[cells])) + 1)
        ways = [(cells, self._ways(cells, values)) for cells in visits if len(cells)]
        self._visits = [(cells, found) for cells, found in ways if found]
        self.cells = np.concatenate([cells[:0], *(cells for cells, _ in self._visits)])
        self.power_kw = stores.power_kw(values)  # by cell
        self._first_fine = FINE if mendable.any() else MOST_FINE
        self._mendable = mendable & np.isin(np.arange(len(mendable)), stores.block[self.cells])
        names = ("price", "export_price")
        per_kw = outlook.hours / problem.scale * (len(problem.peaks) == 0)
        self._prices = [outlook.conditions[name] * per_kw for name in names]

    def arrange(self, values: Floats, lines: Lines) -> None:
        """Set `power_kw`, with every other device as it is in this solution."""
        problem, stores, outlook = self._problem, self._problem.stores, self._problem.outlook
        values = values.copy()
        largest = abs(lines.slopes).max(axis=1)
        slopes = lines.slopes / largest[:, None]
        room_kw = lines.room / largest if len(largest) else np.zeros((len(outlook.steps), 0))
        values[stores.drawn[self.cells]] = self.power_kw[self.cells]
        load_kw = problem.load_kw(values)
        across_kw, history = load_kw @ slopes.T - room_kw, np.ones(room_kw.shape)
        above_kw = np.full(len(load_kw), -np.inf)  # the day's peak in the solution
        if len(problem.peaks):
            peaks_kw = values[problem.peaks][outlook.days - outlook.days[0]]
            above_kw = load_kw.sum(axis=1) + outlook.other_kw - peaks_kw
        least, best_kw, best_sweep = np.inf, self.power_kw, 0
        for sweep in range(MAX_SWEEPS):
            moved, fines = False, history * min(self._first_fine * FINE_GROWTH**sweep, MOST_FINE)
            for cells, ways in self._visits:
                home, old_kw = stores.home[cells[0]], self.power_kw[cells]
                at = slice(stores.block[cells[0]], stores.block[cells[-1]] + 1)
                others = load_kw[at, home] - old_kw, above_kw[at] - old_kw
                over_kw = across_kw[at] - old_kw[:, None] * slopes[:, home]
                felt = slopes[:, home] != 0
                felt_lines = over_kw[:, felt], slopes[felt, home], fines[at][:, felt]
                new_kw = self._best(ways, at, *others, *felt_lines)
                moved |= (new_kw != old_kw).any()
                self.power_kw[cells] = new_kw
                load_kw[at, home], above_kw[at] = others[0] + new_kw, others[1] + new_kw
                across_kw[at] = over_kw + new_kw[:, None] * slopes[:, home]
            crossed = (across_kw > 1e-6) & self._mendable[:, None]
            if (broken := np.square(across_kw.clip(min=0)).sum()) <= least + 1e-9:
                best_sweep = sweep if broken < least - 1e-9 else best_sweep
                least, best_kw = broken, self.power_kw.copy()
            if not (moved or crossed.any()) or sweep > best_sweep + PATIENCE:
                break
            history[crossed] += 1
        self.power_kw = best_kw

    def _best(
        self,
        ways: list[Way],
        at: slice,
        home_kw: Floats,
        above_kw: Floats,
        over_kw: Floats,
        slopes: Floats,
        fines: Floats,
    ) -> Floats:
        """By dynamic programming over the steps, and how many of them the car has had."""
        buy, sell = (prices[at] for prices in self._prices)
        delay = DELAY_COST * np.arange(len(buy)) * self._problem.outlook.step_hours**2
        best, best_kw = np.inf, np.zeros(len(buy))
        for way in ways:
            levels, level = np.unique([0, way.opening_kw, *way.powers_kw], return_inverse=True)
            net_kw = home_kw + (kw := levels[:, None])
            cost = net_kw * np.where(net_kw > 0, buy, sell) + delay * kw
            cost += np.square((above_kw + kw + levels[-1] / 2).clip(min=0))
            over = (over_kw + kw[:, :, None] * slopes).clip(min=0)
            cost += (fines * (over * (1 + over) + (over > 1e-6))).sum(axis=2)
            cost -= cost[0]
            totals = cost[level[2:]] + way.usable
            for done in range(1, len(totals)):
                totals[done, 1:] += np.minimum.accumulate(totals[done - 1, :-1])
                totals[done, 0] = np.inf
            total = cost[level[1], 0] + (totals[-1].min() if len(totals) else 0)
            if total < best:
                best, best_kw, step = total, np.zeros(len(buy)), len(buy)
                best_kw[0] = way.opening_kw
                for done in reversed(range(len(totals))):
                    best_kw[step := totals[done, :step].argmin()] = way.powers_kw[done]
        return best_kw

    def _ways(self, cells: Ints, values: Floats) -> list[Way]:
        """Those that reach the solution's energy, with and without the opening part of a step."""
        stores, hours = self._problem.stores, self._problem.outlook.step_hours
        car, parts = self._problem.outlook.devices[stores.device[cells[0]]], stores.steps[cells]
        start_kwh, goal_kwh = stores.stays["start_kwh"][cells[0]], values[stores.energy[cells[-1]]]
        ways, per_kw = [], car["efficiency"] * hours
        for opening in {0.0, parts[0] % 1}:
            levels = [charged_for(car, start_kwh, opening, hours)]
            while levels[-1] < goal_kwh - WITHIN_KWH and len(levels) <= len(cells):
                levels.append(charged_for(car, levels[-1], 1.0, hours))
            usable = np.tile(np.where(parts < 1, np.inf, 0.0), (len(levels) - 1, 1))
            if len(usable) and len(cells) > 1:
                closing_kwh = charged_for(car, levels[-2], parts[-1], hours)
                usable[-1, -1] = 0.0 if closing_kwh >= levels[-1] - WITHIN_KWH**2 else np.inf
            fits = not len(usable) or np.isfinite(usable[-1]).sum() >= len(usable)
            if fits and levels[-1] >= goal_kwh - WITHIN_KWH:
                ways.append(Way((levels[0] - start_kwh) / per_kw, np.diff(levels) / per_kw, usable))
        return ways
