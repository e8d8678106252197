"""How far loads take the network beyond its limits, and how that changes with each home's load.

A limit's excess is in percent of a rating. For a voltage, 0.001 pu counts as one percent.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gridsim.engine.kernels import Floats, Ints
from gridsim.grid.distribution.sensitivities import find_districts, quickest_solver, sensitivities
from gridsim.grid.solver import NotConvergedError

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase

PERCENT_PER_PU = 1000.0
PROBE_KW = 0.01  # added to every home, to see which way a flow runs
NEGLIGIBLE = 2e-3  # of a limit's largest slope
LOSSES = 0.05  # what losses and a low voltage are taken to add to a current, with no flow to go by
SHARES = 0.8 ** np.arange(30)  # of the loads, tried in turn where they are too much


class Network:
    """The limits are each home's lowest voltage, its highest, and each phase of each branch."""

    notices: tuple[str, ...] = ()

    def __init__(self, case: "ChargingCase") -> None:
        self._case, self.homes = case, len(case.feeder.home_loads)
        self._solver = quickest_solver(case.feeder, case.solver_class)
        self._unrated = [row for row, t in enumerate(case.feeder.transformers) if t.assumed]
        self._step_s, self._all_steps = 3600 * case.step_hours, len(case.conditions)

    def close(self) -> None:
        self._solver.close()

    def excess(self, load_kw: Floats, load_kvar: Floats, step: int) -> Floats:
        """By limit. If the flow has no solution, that of smaller loads is drawn out to these."""
        for share in SHARES:
            try:
                found = self._solve(share * load_kw, share * load_kvar, step)
            except NotConvergedError:
                continue
            return found if share == 1 else (found + 100) / share - 100
        return self._solve(0 * load_kw, 0 * load_kvar, step)

    def directions(self, load_kw: Floats, load_kvar: Floats, step: int, excess: Floats) -> Ints:
        """By limit: 1 where `slopes` holds as it is, and -1 where the flow runs the other way."""
        signs = np.where(self.excess(load_kw + PROBE_KW, load_kvar, step) < excess, -1, 1)
        signs[: 2 * self.homes] = 1
        return signs

    def slopes(self, limits: Any = slice(None), homes: Any = slice(None)) -> Floats:
        """For each kW, of one limit by home or of one home by limit."""
        packed, columns, by_limit, by_home = self._slopes
        return packed[limits, columns[homes]] * (by_limit[limits] == by_home[homes])

    @cached_property
    def _slopes(self) -> tuple[Floats, Ints, Ints, Ints]:
        """At equal loads that nearly reach the first limit. A column holds a home of each district.

        Also gives each home's column, each limit's district, and each home's.
        """
        case, idle = self._case, np.zeros(self.homes)
        step = case.evaluation_steps.start - 1  # so that no forecaster learns of later ones
        allowed = self.excess(idle, idle, step).clip(min=0)
        load_kw = idle + 4 * case.feeder.ratings_kva.sum() / self.homes
        for share in SHARES:
            if (self.excess(share * load_kw, idle, step) <= allowed).all():
                break
        time_s = self._step_s * (step % self._all_steps)
        districts = find_districts(case.feeder)
        by_home = districts[case.feeder.home_transformers]
        columns = pd.Series(by_home).groupby(by_home).cumcount().to_numpy()
        probes = [np.flatnonzero(columns == column) for column in range(columns.max() + 1)]
        lines = sensitivities(
            case.feeder, case.solver_class, share * load_kw, idle, time_s, probes=probes
        )
        loadings = np.zeros((*self._solver.phase_loadings().shape, len(probes)))
        per_kw = lines.loading_percent_per_kw
        forward = np.where(per_kw.sum(axis=1, keepdims=True) < 0, -per_kw, per_kw)
        loadings[lines.elements, lines.phases] = forward
        voltages = PERCENT_PER_PU * np.vstack([-lines.low_pu_per_kw, lines.high_pu_per_kw])
        slopes = np.vstack([voltages, loadings.reshape(-1, len(probes))])
        slopes *= abs(slopes) > NEGLIGIBLE * abs(slopes).max(axis=1, keepdims=True)
        return (
            slopes,
            columns,
            np.r_[by_home, by_home, districts.repeat(loadings.shape[1])],
            by_home,
        )

    def _solve(self, load_kw: Floats, load_kvar: Floats, step: int) -> Floats:
        flow, band = self._solver.flow, self._case.feeder.grid.voltage_pu
        flow.load_kw[:], flow.load_kvar[:] = load_kw, load_kvar
        self._solver.solve(self._step_s * (step % self._all_steps))
        percent = self._solver.phase_loadings()
        percent[self._unrated] = 0
        low_pu, high_pu = flow.voltage_pu, np.fmax(flow.voltage_pu, flow.high_voltage_pu)
        parts = (band.min - low_pu) * PERCENT_PER_PU, (high_pu - band.max) * PERCENT_PER_PU
        return np.fmax(np.concatenate([*parts, percent.ravel() - 100]), -100)


class Supplies(Network):
    """A user's script cannot be tried out ahead of time, so only its transformers are kept."""

    notices = ("On a grid.script, the plan keeps to the transformers' ratings and no other limit.",)

    def __init__(self, case: "ChargingCase") -> None:
        feeder, self.homes = case.feeder, len(case.feeder.home_loads)
        rated = np.array([not transformer.assumed for transformer in feeder.transformers])
        fed = feeder.home_transformers == np.arange(len(rated))[:, None]
        percent_per_kw = 100 * rated / feeder.ratings_kva
        self._other_percent = feeder.other_load_kw * percent_per_kw
        slopes = np.vstack([np.zeros((2 * self.homes, self.homes)), fed * percent_per_kw[:, None]])
        homes = np.arange(self.homes)
        self._slopes = slopes, homes, np.zeros(len(slopes), np.int64), 0 * homes

    def close(self) -> None:
        pass

    def _solve(self, load_kw: Floats, load_kvar: Floats, step: int) -> Floats:
        percent = self._slopes[0] @ (load_kw + 1j * load_kvar)
        percent[2 * self.homes :] += self._other_percent
        return abs(percent) * (1 + LOSSES) - 100


def open_network(case: "ChargingCase") -> Network:
    return Supplies(case) if case.scenario.grid.script else Network(case)
