"""A street's bill or its daily peaks, as the objective of a linear program."""

from typing import Any, NamedTuple

import numpy as np

from gridsim.charging.optimum.outlook import Outlook
from gridsim.charging.optimum.program import Program, keys
from gridsim.charging.optimum.stores import Stores
from gridsim.devices.device import CAR, PV
from gridsim.engine.kernels import Floats, Ints

# Weights, where a kWh is 1 at the highest price. Each aim outweighs those after it: cars
# (stores.py), the network (lines.py), the peak or the bill, and these ties.
PEAK_COST = 1e3  # for each kW of a day's peak
DELAY_COST = 2e-6  # for each hour by which a car's kWh is put off
CYCLING_COST = 1e-5  # for each kWh that a store gives out, or that panels do not


class Settlement(NamedTuple):
    """What stores pay for ending with less than they held at `step`, as in results/bills.py."""

    step: int
    opening_kwh: Floats  # by device; for any that has no cell before that step
    price: float


class Pairs(NamedTuple):
    """Columns of which only one can be above zero."""

    first: Ints
    second: Ints


class Formulation:
    """A home's load in a block is its `fixed_kw`, and the sum of its cells' power."""

    def __init__(self, outlook: Outlook, relaxed: bool = False) -> None:
        self.outlook, self.program = outlook, Program()
        self.stores = stores = Stores(self.program, outlook, relaxed)
        drawing, giving = np.flatnonzero(stores.drawn >= 0), np.flatnonzero(stores.given >= 0)
        cells = np.append(drawing, giving)
        # Each column of power, with its sign and its place.
        self.columns = np.append(stores.drawn[drawing], stores.given[giving])
        self.signs = np.repeat([1.0, -1.0], [len(drawing), len(giving)])
        self.blocks, self.homes = stores.block[cells], stores.home[cells]
        both = np.intersect1d(drawing, giving)
        self.directions = Pairs(stores.drawn[both], stores.given[both])
        self.trades = Pairs(*np.zeros((2, 0), np.int64))  # imports and exports, if those earn more
        self.peaks = self.peak_rows = np.zeros(0, np.int64)
        self.waste_pays = False  # whether a store could gain by charging and discharging at once
        self.scale = 1.0  # the price whose weight is 1

    def load_kw(self, values: Floats) -> Floats:
        """By block and home."""
        return self.outlook.fixed_kw + self._by_home(self.signs * values[self.columns])

    def add_bill(self, weights: Any = 1.0, wear: bool = True) -> None:
        """`weights` is how much each block counts."""
        outlook, stores, program = self.outlook, self.stores, self.program
        prices = np.array([outlook.conditions[name] for name in ("price", "export_price")])
        self.scale = np.abs(prices).max() or 1.0
        weights = weights * outlook.hours / self.scale
        buy, sell = prices * weights
        reach_kw = program.upper[self.columns]
        lowest_kw = outlook.fixed_kw - self._by_home(reach_kw * (self.signs < 0))
        highest_kw = outlook.fixed_kw + self._by_home(reach_kw * (self.signs > 0))
        either = (lowest_kw < 0) & (highest_kw > 0) & (buy != sell)[:, None]
        per_kw = np.where(lowest_kw < 0, sell[:, None], buy[:, None]) * ~either
        program.cost[self.columns] += self.signs * per_kw[self.blocks, self.homes]
        program.constant += (per_kw * outlook.fixed_kw).sum()
        home, block = np.nonzero(either.T)
        names, fixed_kw = (home, outlook.edges[block]), outlook.fixed_kw[block, home]
        imports = program.add_columns(keys("in", *names), 0, highest_kw[block, home], buy[block])
        exports = program.add_columns(keys("out", *names), 0, -lowest_kw[block, home], -sell[block])
        rows = np.zeros(either.shape, np.int64)
        rows[block, home] = program.add_rows(
            keys("home", *names), (imports, 1), (exports, -1), lower=fixed_kw, upper=fixed_kw
        )
        used = either[self.blocks, self.homes]
        program.add_terms(
            rows[self.blocks, self.homes][used], self.columns[used], -self.signs[used]
        )
        concave = sell[block] > buy[block]
        self.trades = Pairs(imports[concave], exports[concave])
        self._add_hull(self.trades)
        self.waste_pays = concave.any() or prices.min() < 0
        if self.waste_pays:
            self._add_hull(self.directions)
        giving = stores.given >= 0
        wear_cost = stores.of("wear_cost") * weights[stores.block] * wear
        program.cost[stores.given[giving]] += wear_cost[giving]

    def add_peaks(self, so_far_kw: float = -np.inf, first_counts: bool = True) -> None:
        """The sum of the days' peaks, and then the energy used. The first is at `so_far_kw`."""
        outlook, program = self.outlook, self.program
        program.cost[self.columns] += self.signs * outlook.hours[self.blocks]
        days, day = np.unique(outlook.days, return_inverse=True)
        least_kw = np.where(days == days[0], so_far_kw, -np.inf)
        self.peaks = program.add_columns(keys("peak", 0, days), least_kw, cost=PEAK_COST)
        program.cost[self.peaks[0]] *= 1 if first_counts else 1e-3
        self.peak_rows = program.add_rows(
            keys("load", 0, outlook.edges[:-1]),
            (self.peaks[day], -1),
            upper=-outlook.fixed_kw.sum(axis=1) - outlook.other_kw,
        )
        program.add_terms(self.peak_rows[self.blocks], self.columns, self.signs)

    def add_highest_peak(self) -> None:
        """Count the highest of the peaks again, or a day that is seen in part would seem cheap."""
        days, program = np.arange(len(self.peaks)), self.program
        highest = program.add_columns(keys("highest", [0], 0), -np.inf, cost=PEAK_COST)
        program.add_rows(
            keys("lower", days, 0), (self.peaks, 1), (highest.repeat(len(days)), -1), upper=0
        )

    def break_ties(self) -> None:
        """Cars charge early, stores rest, and panels give all that they can."""
        stores, cost = self.stores, self.program.cost
        cars, giving = (stores.kind == CAR) & (stores.drawn >= 0), stores.given >= 0
        delay_hours = (self.outlook.hours.cumsum() - self.outlook.hours)[stores.block]
        cost[stores.drawn[cars]] += DELAY_COST * (delay_hours * stores.hours)[cars]
        cycling = np.where(stores.kind == PV, -CYCLING_COST, CYCLING_COST) * stores.hours
        cost[stores.given[giving]] += cycling[giving]

    def add_settlement(self, settlement: Settlement) -> None:
        stores, program = self.stores, self.program
        cells = np.flatnonzero(stores.energy >= 0)
        opening, closing = np.full((2, len(self.outlook.devices)), -1)
        before = cells[self.outlook.edges[stores.block[cells] + 1] <= settlement.step]
        np.maximum.at(opening, stores.device[before], before)
        np.maximum.at(closing, stores.device[cells], cells)
        devices = np.flatnonzero(closing > opening)
        opening, closing, chosen = opening[devices], closing[devices], opening[devices] >= 0
        target_kwh = stores.of("target_kwh")[closing]
        price = settlement.price / self.scale / stores.efficiency[closing]
        owed = program.add_columns(keys("owed", devices, 0), cost=price)
        beyond_kwh = (program.upper[stores.energy[opening]] - target_kwh).clip(min=0)
        known_kwh = np.minimum(settlement.opening_kwh[devices], target_kwh)
        rows = program.add_rows(
            keys("settled", devices, 0),
            *((owed, 1), (stores.energy[closing], 1)),
            lower=np.where(chosen, -beyond_kwh, known_kwh),
        )
        program.add_terms(rows[chosen], stores.energy[opening[chosen]], -1)

    def _add_hull(self, pairs: Pairs) -> None:
        """The most that a pair could do by taking turns within the block."""
        program = self.program
        shares = ((columns, 1 / program.upper[columns].clip(min=1e-6)) for columns in pairs)
        program.add_rows(~program.column_keys[pairs.first], *shares, upper=1)

    def _by_home(self, by_column: Floats) -> Floats:
        shape = self.outlook.fixed_kw.shape
        places = self.blocks * shape[1] + self.homes
        return np.bincount(places, by_column, shape[0] * shape[1]).reshape(shape).astype(float)
