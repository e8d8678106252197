"""The devices' physics as a linear program. A cell is one block of one stay."""

from functools import cached_property
from typing import Any

import numpy as np

from gridsim.charging.optimum.outlook import Outlook
from gridsim.charging.optimum.program import Program, keys
from gridsim.devices import car, heat_pump
from gridsim.devices.device import CAR, HEAT_PUMP, OWN, PV
from gridsim.engine.kernels import Bools, Floats, Ints, as_python

SHORTFALL_COST = 1e7  # for each kWh that a car lacks: see formulation.py for the other weights


class Stores:
    """Adds each cell's columns to a program, with the energy balance of devices/device.py.

    With `relaxed`, whatever the physics allows is allowed here. Without it, the reverse holds.
    `drawn`, `given` and `energy` are columns by cell, or -1 where a cell has none.
    """

    def __init__(self, program: Program, outlook: Outlook, relaxed: bool) -> None:
        self.program, self.outlook, edges = program, outlook, outlook.edges
        stays = outlook.stays
        first = (np.searchsorted(edges, stays["arrive"], "right") - 1).clip(min=0)
        counts = np.searchsorted(edges[:-1], stays["depart"]) - first
        self.stay = np.arange(len(stays)).repeat(counts := counts.clip(min=0))
        place = np.arange(len(self.stay)) - (counts.cumsum() - counts)[self.stay]
        self.block, self.device = first[self.stay] + place, stays["device"][self.stay]
        self.is_first, self.is_last = place == 0, place == counts[self.stay] - 1
        self.stays, self.kind, self.home = stays[self.stay], self.of("kind"), self.of("home")
        self.steps = np.minimum(self.stays["depart"], edges[self.block + 1])
        self.steps -= np.maximum(self.stays["arrive"], edges[self.block])  # that it is there for
        self.tapers = self.of("target_kwh") > self.of("taper_kwh")
        self.hours = outlook.hours[self.block]
        there = self.steps / outlook.steps[self.block]
        self.most_kw = self.of("rated_kw") * there * (self.kind != PV)
        sun = np.where(self.kind == PV, outlook.conditions["sun"][self.block], 1)
        self.most_given_kw = self.of("discharge_kw") * there * sun
        self.drawn = self._add_columns("drawn", self.most_kw > 0, 0, self.most_kw)
        self.given = self._add_columns("given", self.most_given_kw > 0, 0, self.most_given_kw)
        self._find_balance()
        self.energy = self._add_columns("energy", self.kind != PV, *self._energy_range(relaxed))
        self._add_balance()
        self._curve = [(np.ones(len(self.stay)), self.gain * self.most_kw)]  # see `_add_taper`
        self._add_taper(relaxed)
        self._add_departures(relaxed)

    def of(self, field: str) -> Any:
        """By cell, its device's."""
        return self.outlook.devices[field][self.device]

    def keys(self, name: str, cells: Bools | Ints) -> Ints:
        return keys(name, self.device[cells], self.outlook.edges[self.block[cells]])

    def power_kw(self, values: Floats) -> Floats:
        padded = np.append(values, 0.0)
        return padded[self.drawn] - padded[self.given]

    def most_kwh(self, before_kwh: Floats) -> Floats:
        """By cell: what a car would hold at its end, at full power."""
        reached_kwh = np.min([slope * before_kwh + kwh for slope, kwh in self._curve], axis=0)
        return np.minimum(reached_kwh, self.of("target_kwh"))

    @cached_property
    def least_kwh(self) -> Floats:
        """By cell: the least that a car can hold at its end, and still be filled in time."""
        least_kwh, cells = self._end_kwh.copy(), np.flatnonzero(self.is_last & (self.kind == CAR))
        while len(cells := cells[~self.is_first[cells]]):
            before = [(least_kwh[cells] - kwh[cells]) / slope[cells] for slope, kwh in self._curve]
            least_kwh[cells := cells - 1] = np.max(before, axis=0)
        return least_kwh

    def _add_columns(self, name: str, cells: Bools, lower: Floats | int, upper: Floats) -> Ints:
        columns, lower = np.full(len(cells), -1), np.broadcast_to(lower, len(cells))
        columns[cells] = self.program.add_columns(
            self.keys(name, cells), lower[cells], upper[cells]
        )
        return columns

    def _find_balance(self) -> None:
        """Over a block, E' = kept E - use_kwh + gain drawn - loss given."""
        outlook, pumps = self.outlook, self.kind == HEAT_PUMP
        weather = {name: outlook.conditions[name][self.block] for name in ("cop", "outdoor_c")}
        houses = outlook.devices[self.device[pumps]].view(np.recarray)
        use_kwh = np.zeros(len(pumps))
        if outlook.use_kwh is not None:
            use_kwh = outlook.use_kwh[self.block, self.device]
        use_kwh[pumps] = as_python(heat_pump.heat_loss_kwh)(houses, weather["outdoor_c"][pumps])
        heating = weather["cop"] * self.of("heating_share")
        self.efficiency = np.where(pumps, heating, self.of("efficiency"))
        kept, steps = self.of("kept"), outlook.steps[self.block].astype(float)
        self.kept = kept**steps
        counted = np.divide(1 - self.kept, 1 - kept, out=steps, where=kept < 1)  # a geometric sum
        self.use_kwh, self.gain = use_kwh * counted, self.efficiency * outlook.step_hours * counted
        self.loss = self.hours / self.of("discharge_efficiency")

    def _energy_range(self, relaxed: bool) -> tuple[Floats, Floats]:
        """A house that cannot be kept in its band is kept as near to it as can be."""
        start_kwh, floor_kwh = self.stays["start_kwh"], self.of("floor_kwh")
        target_kwh = self.of("target_kwh")
        lower, upper = np.minimum(floor_kwh, start_kwh), np.maximum(target_kwh, start_kwh)
        heated = np.flatnonzero(np.isin(self.kind, (HEAT_PUMP, OWN)))
        by_block = heated.reshape(-1, len(self.outlook.steps)).T
        coldest = fullest = warmest = start_kwh[by_block[0]]
        for cells in by_block if len(heated) else ():
            most_kwh, kept = self.gain[cells] * self.most_kw[cells], self.kept[cells]
            coldest, fullest, warmest = (
                kept * kwh - self.use_kwh[cells] for kwh in (coldest, fullest, warmest)
            )
            coldest = np.clip(floor_kwh[cells], coldest, coldest + most_kwh)
            warmest = np.clip(target_kwh[cells], warmest, warmest + most_kwh)
            fullest = np.minimum(fullest + most_kwh, np.maximum(target_kwh[cells], coldest))
            lower[cells] = np.minimum(floor_kwh[cells], fullest)
            upper[cells] = np.maximum(target_kwh[cells], warmest if relaxed else coldest)
        return lower, upper

    def _add_energy_rows(
        self, name: str, cells: Bools, kept: Floats, limit_kwh: Floats, equal: bool
    ) -> Ints:
        """Rows E' - kept E <= limit_kwh, or equal to it. Returns them by cell."""
        limit_kwh = (limit_kwh + kept * self.stays["start_kwh"] * self.is_first)[cells]
        rows, later = np.full(len(cells), -1), np.flatnonzero(cells & ~self.is_first)
        rows[cells] = self.program.add_rows(
            self.keys(name, cells),
            (self.energy[cells], 1),
            lower=limit_kwh if equal else -np.inf,
            upper=limit_kwh,
        )
        self.program.add_terms(rows[later], self.energy[later - 1], -kept[later])
        return rows

    def _add_balance(self) -> None:
        stores = self.kind != PV
        rows = self._add_energy_rows("balance", stores, self.kept, -self.use_kwh, equal=True)
        for columns, factor in ((self.drawn, -self.gain), (self.given, self.loss)):
            cells = stores & (columns >= 0)
            self.program.add_terms(rows[cells], columns[cells], factor[cells])

    def _add_taper(self, relaxed: bool) -> None:
        """At full power E' is concave in E: E + gain, then a bend, and then a shallower line.

        The two lines lie above the truth. With the chord of the bend they lie below it.
        """
        if not (cells := self.tapers).any():
            return
        taper_kwh = np.where(cells, self.of("taper_kwh"), 0)
        span_kwh = (self.of("capacity_kwh") - taper_kwh) / (1 - car.TAPERED)
        gain_kwh = np.maximum(self.gain * self.most_kw, 1e-9)
        slope = np.exp(-gain_kwh / span_kwh)
        reached_kwh = taper_kwh + span_kwh * (1 - slope)  # from `taper_kwh`
        lines = [("taper", cells, slope)]
        if not relaxed:  # an on/off car is later held to its true curve
            modulates = cells & (self.of("least_kw") < self.of("rated_kw"))
            lines.append(("bend", modulates, (reached_kwh - taper_kwh) / gain_kwh))
        for name, chosen, slope in lines:
            self._add_energy_rows(name, chosen, slope, reached_kwh - slope * taper_kwh, equal=False)
            self._curve.append((slope, np.where(chosen, reached_kwh - slope * taper_kwh, np.inf)))

    def _add_departures(self, relaxed: bool) -> None:
        """A stay that outlasts the outlook has had its share, in proportion to the time."""
        stays, edges = self.stays, self.outlook.edges
        outlasts = stays["depart"] > edges[-1]
        cells = self.is_last & (stays["end_kwh"] > -np.inf) & ~(outlasts & relaxed)
        stays, start = stays[cells], np.maximum(stays["arrive"][cells], edges[0])
        left = np.where(self.kind[cells] == CAR, stays["depart"] - edges[-1], 0).clip(min=0)
        share = 1 - left / np.maximum(stays["depart"] - start, 1e-9)
        end_kwh = stays["start_kwh"] + share * (stays["end_kwh"] - stays["start_kwh"])
        self._end_kwh = np.full(len(cells), -np.inf)
        self._end_kwh[cells] = end_kwh
        names = keys("short", stays["device"], np.minimum(stays["depart"], 1e6).astype(int))
        short = self.program.add_columns(names, cost=SHORTFALL_COST)
        self.program.add_rows(~names, (self.energy[cells], 1), (short, 1), lower=end_kwh)
