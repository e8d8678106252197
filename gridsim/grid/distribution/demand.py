"""What a feeder carries before any device: the homes' base load, and the network's own series."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from gridsim.errors import InputError
from gridsim.grid.distribution.background import spared_loads
from gridsim.grid.distribution.building import build_feeder
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.distribution.placement import Depots, find_places
from gridsim.grid.distribution.profiles import read_profiles
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.distribution.series import home_kw
from gridsim.scenario.base import Scenario
from gridsim.scenario.limits import require_memory

STEP_BYTES = 32  # for a home's load in one step, with its copies


class Demand:
    """With no `base_kw`, the homes are the network's own loads.

    `times` are those that all the series cover. `columns` is the usual number of homes.
    """

    def __init__(
        self,
        scenario: Scenario,
        grid: FeederGrid,
        base_kw: pd.DataFrame | None,
        step_minutes: int,
        usual_times: Callable[[], pd.DatetimeIndex],
    ) -> None:
        self._scenario, self._grid, self._base_kw = scenario, grid, base_kw
        self._step_s = 60.0 * step_minutes
        base_times = None if base_kw is None else base_kw.index
        self._profiles = profiles = read_profiles(
            scenario, grid, step_minutes, base_times, usual_times
        )
        self.times = profiles.factors.index if profiles else base_times
        self.notices = list(profiles.notices) if profiles else []
        if base_kw is not None:
            self.columns, self.kvar_per_kw = base_kw.shape[1], np.tan(np.arccos(grid.power_factor))
            self.notices[:0] = base_kw.attrs["notices"]
            return
        if not profiles:
            message = "this key is required, unless the network has series: see grid.profiles."
            raise InputError(scenario.fault("base_load", message))
        if grid.power_factor != FeederGrid().power_factor:
            message = "with no base_load, each home has its own load's reactive power. Remove this."
            raise InputError(scenario.fault("grid.power_factor", message))
        places = find_places(
            scenario, grid, profiles.topology, spared_loads(profiles.elements, True)
        )
        self.columns, self.kvar_per_kw = len(places), 0.0
        if grid.loads and places.duplicated(["table", "label"]).any():
            message = "a load is listed twice. With no base_load, each is one home."
            raise InputError(scenario.fault("grid.loads", message))

    def place(
        self, homes: int, depots: Depots, steps: pd.DatetimeIndex
    ) -> tuple[Feeder, pd.DataFrame]:
        """The feeder, whose series start at the first of `steps`, and the base load by time."""
        scenario, profiles, base_kw = self._scenario, self._profiles, self._base_kw
        if base_kw is None and homes > self.columns and not self._grid.buses:
            message = (
                f"the network has loads for {self.columns} homes, and {homes} are needed. Have "
                "fewer homes and cars, or give a base_load."
            )
            raise InputError(scenario.fault("homes", message))
        meters, elements = () if base_kw is None else tuple(base_kw), profiles and profiles.elements
        feeder = build_feeder(scenario, self._grid, homes, meters, depots, elements)
        if base_kw is not None and feeder.meters != meters:
            base_kw = base_kw[list(feeder.meters)]
        if not profiles:
            return feeder, base_kw
        feeder = feeder.following(profiles.factors.loc[steps], self._step_s)
        if base_kw is not None:
            return feeder, base_kw.loc[self.times]
        require_memory(
            STEP_BYTES * len(steps) * homes,
            partial(scenario.fault, "homes"),
            f"{homes:,} homes over {len(steps):,} steps",
            "Lower homes, training_days or evaluation_days.",
        )
        load_kw = home_kw(feeder.series, feeder.sites, max(homes, 1))
        return feeder, pd.DataFrame(load_kw, steps, copy=False)
