"""A weighted dispatch problem, seen as curves of output that the solvers can sample."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from gridsim.dispatch import constraints, physics
from gridsim.dispatch.constraints import allowed_mw
from gridsim.dispatch.physics import System
from gridsim.engine.kernels import Bools, Floats, Records, as_python, kernel


@kernel
def _narrow(units: Records, power_mw: Floats, low_mw: Floats, high_mw: Floats) -> None:
    for hour in range(len(power_mw)):
        for index, unit in enumerate(units):
            at = hour, index
            window_mw = constraints.stretch_mw(unit, power_mw[at], low_mw[at], high_mw[at])
            low_mw[at], high_mw[at] = window_mw


@dataclass(frozen=True)
class Problem:
    """A schedule is an array by hour and unit. The slack is a unit like any other here."""

    system: System
    demand_mw: Floats
    cost_weight: float
    emission_weight: float
    emission_cap: float | None = None

    @property
    def units(self) -> Records:
        return self.system.units

    def values(self, power_mw: Floats) -> Floats:
        """The objective of each output in an array with a column for each unit."""
        return physics.objectives(self.units, power_mw, self.cost_weight, self.emission_weight)

    def weighing(self, cost_weight: float, emission_weight: float) -> Self:
        return replace(self, cost_weight=cost_weight, emission_weight=emission_weight)

    def only(self, index: int) -> Self:
        """The problem whose `values` are those of one unit."""
        return replace(self, system=self.system._replace(units=self.units[[index]]))

    def without_ramps(self) -> Self:
        units = self.units.copy()
        units["ramp_up_mw"] = units["ramp_down_mw"] = np.inf
        return replace(self, system=self.system._replace(units=units))

    @property
    def has_zones(self) -> bool:
        return bool(self.units["zone_count"].any())

    @property
    def is_quadratic(self) -> bool:
        """Whether one convex quadratic program holds all of it, zones aside."""
        curved = self.system.b_matrix.any() or (self.emission_weight * self.units["eta"]).any()
        return not (curved or len(self.humps) or self.emission_cap is not None)

    def zones_mw(self, index: int) -> Floats:
        return self.units["zones_mw"][index, : self.units["zone_count"][index]]

    def limits_near_mw(self, power_mw: Floats) -> tuple[Floats, Floats]:
        """`limits_mw`, drawn in to the prohibited zones on either side of each output."""
        low, high = (limit.copy() for limit in self.limits_mw)
        if self.has_zones:
            _narrow(self.units, np.ascontiguousarray(power_mw), low, high)
        return low, high

    def shared_excess_mw(self, power_mw: Floats) -> Floats:
        """By hour and shared limit; negative where there is room."""
        limits = self.system.limits
        excess_mw = np.zeros((len(power_mw), constraints.count_rows(limits)))
        for hour, outputs_mw in enumerate(np.ascontiguousarray(power_mw) if limits else ()):
            constraints.find_shared_excess(limits, self.units, hour, outputs_mw, excess_mw[hour])
        return excess_mw

    def branch_rows(self, chosen: Bools) -> sparse.csr_array:
        """The shift factors of the rows chosen by hour, over `schedule.ravel()`."""
        (hours, rows), units = np.nonzero(chosen), len(self.units)
        if (limits := self.system.limits) is None:
            return sparse.csr_array((0, len(chosen) * units))
        factors = limits.shift_factors[hours % len(limits.shift_factors), rows].ravel()
        columns = np.add.outer(hours * units, np.arange(units)).ravel()
        shape = len(rows), len(chosen) * units
        return sparse.csr_array((factors, columns, units * np.arange(len(rows) + 1)), shape)

    def reserve_rows(self, power_mw: Floats) -> tuple[Any, Any, Floats]:
        """The reserve as `moves @ step + own @ lost <= limit_mw`, with the hours' rows first.

        `lost` has a column for each output: how much less than its most reserve it holds.
        """
        assert self.system.limits
        hours = np.flatnonzero(self.system.limits.reserve_mw > 0)
        chosen = np.add.outer(hours * len(self.units), np.arange(len(self.units))).ravel()
        outputs, lost = (
            sparse.eye_array(power_mw.size).tocsr()[chosen],
            sparse.eye_array(len(chosen)),
        )
        totals = sparse.kron(sparse.eye_array(len(hours)), np.ones((1, len(self.units))))
        most_mw = (self.units["p_max_mw"] - self.full_reserve_mw).sum()
        return (
            sparse.vstack([sparse.csr_array((len(hours), power_mw.size)), outputs, 0 * outputs]),
            sparse.vstack([totals, -lost, -lost]),
            np.concatenate(
                [
                    most_mw - self.system.limits.reserve_mw[hours],
                    (self.full_reserve_mw - power_mw[hours]).ravel(),
                    np.zeros(len(chosen)),
                ]
            ),
        )

    @cached_property
    def full_reserve_mw(self) -> Floats:
        """The output up to which each unit holds its most reserve. It loses a MW for each above."""
        units = self.units
        knee_mw = np.maximum(units["p_max_mw"] - units["ramp_up_mw"], units["p_min_mw"])
        return np.where(units["renewable"], units["p_max_mw"], knee_mw)

    def emissions(self, power_mw: Floats) -> float:
        return float(self.weighing(0, 1).values(power_mw).sum())

    def curvature(self, power_mw: Floats) -> Floats:
        """The objective's second derivative without the ripple, which only lowers it."""
        below, here, above = (self.smooth.values(power_mw + mw) for mw in (-0.1, 0, 0.1))
        return np.maximum(below - 2 * here + above, 0) / 0.1**2

    def shortfall_mw(self, power_mw: Floats) -> tuple[Floats, Floats]:
        """Each hour's demand and loss less its generation, and each output's marginal loss."""
        marginal = np.empty_like(power_mw)
        hours = zip(power_mw, marginal, strict=True)
        loss_mw = np.array([physics.loss_mw(self.system, *hour, True) for hour in hours])
        return self.demand_mw + loss_mw - power_mw.sum(axis=1), marginal

    @cached_property
    def smooth(self) -> Self:
        """The same problem without valve points or prohibited zones."""
        units = self.units.copy()
        units["d"] = units["zone_count"] = 0
        return replace(self, system=self.system._replace(units=units))

    @cached_property
    def valve_spacing_mw(self) -> Floats:
        """The ripple is zero at p_min and at each multiple of this above it; NaN if it has none."""
        rippled = self.cost_weight * self.units["d"] * self.units["e"] != 0
        return np.pi / np.where(rippled, abs(self.units["e"]), np.nan)

    @cached_property
    def humps(self) -> Floats:
        """How far the curves that are not convex rise above their chords: by ripple, or by sag."""
        units, range_mw = self.units, self.units["p_max_mw"] - self.units["p_min_mw"]
        ripple = self.cost_weight * abs(units["d"]) * np.isfinite(self.valve_spacing_mw)
        quadratic = self.cost_weight * units["c"] + self.emission_weight * units["gamma"]
        heights = np.maximum(ripple, -quadratic * range_mw**2 / 4)
        return heights[heights > 0]

    def valve_points_mw(self, index: int) -> Floats:
        """One unit's limits, and the valve points and zones' edges between them."""
        low, high = self.units[["p_min_mw", "p_max_mw"]][index]
        spacing = self.valve_spacing_mw[index]
        valves_mw = np.zeros(0) if np.isnan(spacing) else np.arange(low, high, spacing)
        return np.union1d([low, high, *self.zones_mw(index).clip(low, high).ravel()], valves_mw)

    @cached_property
    def limits_mw(self) -> tuple[Floats, Floats]:
        """The least and greatest output by hour and unit; hour 1 may ramp from a given output."""
        units, hours = self.units, (len(self.demand_mw), 1)
        low, high = np.tile(units["p_min_mw"], hours), np.tile(units["p_max_mw"], hours)
        low[0], high[0] = as_python(allowed_mw)(units.view(np.recarray), units["initial_mw"])
        if self.system.limits:
            high = np.minimum(high, self.system.limits.available_mw)
        return low, high

    @cached_property
    def ramps(self) -> tuple[sparse.csr_array, Floats]:
        """The ramp limits that can bind, as `matrix @ schedule.ravel() <= limit_mw`."""
        units, hours = self.units, len(self.demand_mw)
        shape = (hours - 1) * len(units), hours * len(units)
        rise = sparse.eye_array(*shape, k=len(units)) - sparse.eye_array(*shape)
        limit_mw = np.tile([units["ramp_up_mw"], units["ramp_down_mw"]], hours - 1).ravel()
        binding = limit_mw < np.tile(units["p_max_mw"] - units["p_min_mw"], 2 * (hours - 1))
        return sparse.csr_array(sparse.vstack([rise, -rise]))[binding], limit_mw[binding]
