"""A charging scenario with its data."""

from collections.abc import Iterable
from contextlib import closing
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from gridsim.charging import repeats
from gridsim.charging.controllers import mpc  # noqa: F401  (it registers the method)
from gridsim.charging.controllers.saved import read_saved
from gridsim.charging.controllers.team import built_in_policies, check_teams, winner_names
from gridsim.charging.features import Features
from gridsim.charging.inputs.conditions import read_conditions
from gridsim.charging.inputs.equipment import draw_devices, find_depots, find_stations, read_groups
from gridsim.charging.inputs.extremes import extreme_loads_kw
from gridsim.charging.inputs.homes import (
    Inputs,
    count_homes,
    create_homes,
    find_days,
    forecast_kw,
    read_demand,
    street_bytes,
    transformer_base_kw,
)
from gridsim.charging.inputs.idle_keys import refuse_idle_keys
from gridsim.charging.inputs.logged import count_stations
from gridsim.charging.inputs.logs import read_log
from gridsim.charging.methods import Dwl
from gridsim.charging.model import ChargingModel
from gridsim.charging.schema import ChargingScenario
from gridsim.engine.kernels import Floats, Records
from gridsim.engine.simulation import Case, Metric, Outcome
from gridsim.errors import InputError, gather
from gridsim.grid.distribution import gauges
from gridsim.grid.distribution.paths import Paths, find_paths
from gridsim.grid.solver import Solver, solver_class
from gridsim.scenario.limits import require_memory

NEGLIGIBLE_EXPORTS = 0.01  # as a share of the imports


class ChargingCase(Case):
    scenario: ChargingScenario
    scenario_class, features = ChargingScenario, Features
    metrics = (
        Metric("par", "Peak to average", decimals=3),
        Metric("peak_kw", "Peak load", "kW", 1),
        Metric("unserved_kwh", "Unserved", "kWh", 1),
        Metric("mean_delta_w", "Mean step change", "W"),
        Metric("max_loading_percent", "Peak loading", "%"),
        Metric("overload_hours", "Overloaded", "h", 1),
        Metric("violation_hours", "Beyond limits", "h", 1),
        Metric("min_voltage_pu", "Lowest voltage", "pu", 3),
        Metric("bill", "Bill", decimals=2),
        Metric("discomfort_kelvin_hours", "Discomfort", "K h", 1),
        Metric("curtailed_kwh", "Curtailed", "kWh", 1),
        Metric("cost", "Cars' cost", decimals=2),
    )
    other_metrics = (
        *("par_window", "peak_export_kw", "lossless_peak_kw", "peak_bound_kw", "bill_bound"),
        *("charged_kwh", "loss_kwh", "unservable_kwh", "worst_driver_unserved_kwh"),
        *("lowest_depart_soc", "arrive_soc_percent", "depart_soc_percent", "messages"),
        *("max_transformer_loading_percent", "max_line_loading_percent", "max_voltage_pu"),
        *("rating_kva", "max_hot_spot_c", "loss_of_life_hours"),
        *("switches_per_car_day", "solar_kwh", "unservable_kelvin_hours", "shortfall_kwh_hours"),
    )

    def __init__(self, scenario: ChargingScenario) -> None:
        super().__init__(scenario)
        logs = {key: fleet.log for key, fleet in scenario.fleets.items() if fleet.log}
        demand, self.solver_class, self.saved_policies, _, *read = gather(
            lambda: read_demand(scenario),
            lambda: solver_class(scenario, scenario.grid.solver),
            self._read_saved_policies,
            lambda: refuse_idle_keys(scenario),
            *(partial(read_log, log) for log in logs.values()),
        )
        charges = dict(zip(logs, read, strict=True))
        self.calendar = calendar = find_days(scenario, demand.times)
        self.first_noon, self.time_of = calendar.first_noon, calendar.time_of
        self.steps_per_day, self.step_hours = calendar.steps_per_day, scenario.step_minutes / 60
        self.first_evaluation_day = calendar.evaluation_days.start
        self.days, self.evaluation_steps = calendar.evaluation_days.stop, calendar.evaluation_steps
        stations = {key: count_stations(scenario, key, log) for key, log in charges.items()}
        households = count_homes(scenario, demand.columns, stations)
        counts = {
            key: group.number(households) for key, group in scenario.uptakes.items()
        } | stations
        self.car_count = sum(counts[key] for key in scenario.fleets)
        self.device_count = sum(counts.values())
        self.run_bytes, depots = self._street_bytes(households), find_depots(scenario)
        if not (households or depots):
            raise InputError(scenario.fault("homes", "there is no home and no depot. Add some."))
        groups, (self.conditions, self.expected, notices), (self.feeder, load_kw) = gather(
            lambda: read_groups(scenario, calendar, households, charges, counts),
            lambda: read_conditions(scenario, calendar),
            lambda: demand.place(
                households, depots, calendar.time_of(np.arange(self.evaluation_steps.stop))
            ),
        )
        self.groups = [find_stations(group, self.feeder) for group in groups]
        self.homes = create_homes(load_kw, calendar, households)
        self.metered_kw = pd.Series(load_kw.to_numpy().sum(axis=1), load_kw.index)  # for `check`
        self.solver_class.check(scenario, self.feeder.for_solver)
        self.kvar_per_kw = demand.kvar_per_kw
        self.run_bytes += check_teams(self)
        self.training_bytes = street_bytes(calendar, households, self.car_count, 0)
        self.winner_names = winner_names(scenario)
        self.last_plan: dict[Any, Any] = {}  # see optimum/schedule.py
        self._played: dict[str, repeats.Played | None] = {}
        log_notices = [notice for g in self.groups if g.log for notice in g.log.notices]
        self.notices = [*demand.notices, *notices, *log_notices]
        types = {method.type for method in scenario.methods.values()}
        if types & {"dwl", "meter_rule", "dimming"} and not self._can_gauge:
            self.notices.append(
                f"There are no gauges in a grid.script, or with over {gauges.MOST_HOMES:,} homes "
                "on one transformer, so dwl, meter_rule and dimming mind only the transformer."
            )

    def model(self, label: str, run: int = 0) -> ChargingModel:
        return ChargingModel(self, label, run)

    def perform(self, label: str, run: int) -> Outcome:
        with self.model(label, run) as model:
            return repeats.perform(model, self._played)

    def network(self) -> Any:
        return self.feeder.net

    def solver_metrics(self) -> Iterable[str]:
        if self.solver_class.measure is Solver.measure:  # so start no program, and no federation
            return ()
        with closing(self.solver_class(self.feeder.for_solver)) as solver:
            solver.solve(0)
            return solver.measure(1)[0]

    @cached_property
    def inputs(self) -> Inputs:
        feeder = self.feeder
        base_kw = transformer_base_kw(self.homes, feeder.home_transformers, feeder.other_load_kw)
        base_kw += feeder.series_kw
        expected_kw = forecast_kw(base_kw, self.steps_per_day) * (1 + self.scenario.forecast_error)
        notice_steps = int(self.scenario.tariff_notice_hours / self.step_hours)
        return Inputs(
            self.homes, base_kw, expected_kw, self.conditions, self.expected, notice_steps
        )

    @cached_property
    def has_par(self) -> bool:
        """A peak over a mean says nothing of the devices once exports cancel part of the mean."""
        base_kw = self.inputs.base_kw[self.evaluation_steps.start :].sum(axis=1)
        solar_kw = self.conditions["sun"][self.evaluation_steps.start :] * self._solar_kw
        net_kw = base_kw - solar_kw
        return -net_kw.clip(max=0).sum() <= NEGLIGIBLE_EXPORTS * net_kw.clip(min=0).sum()

    @property
    def has_worth(self) -> bool:
        """Whether a stored kWh can be worth more at one time than at another."""
        return bool(self.scenario.tariff) or self.device_count > self.car_count

    @cached_property
    def is_weak(self) -> bool:
        """Whether the devices at full power could break a limit that the meter does not show."""
        return self._can_gauge and not gauges.is_strong(
            self.feeder, self.solver_class, self._extremes_kw, self.kvar_per_kw
        )

    def gauges_for(self, signals: set[str]) -> gauges.Gauges:
        wanted = "gauges" in signals or ("network" in signals and self.is_weak)
        if wanted and self._can_gauge:
            return gauges.for_one_run(self._gauges)
        return gauges.no_gauges(self.feeder)

    def draw_devices(self, run: int) -> tuple[Records, Records]:
        """A run's devices and its cars' visits, which are the same for every method."""
        seeds = partial(self.seeds, run)
        return draw_devices(self.groups, self.calendar, self.feeder, self.homes.households, seeds)

    def signal(self, label: str) -> str:
        """What a DWL method's chargers know."""
        if label in self.saved_policies:
            return self.saved_policies[label]["signal"].iloc[0]
        return getattr(self.scenario.methods[label], "signal", None) or "meter"

    @cached_property
    def paths(self) -> Paths:
        return find_paths(self.feeder)

    @property
    def _can_gauge(self) -> bool:
        most_homes = np.bincount(self.feeder.home_transformers).max()
        return not self.scenario.grid.script and most_homes <= gauges.MOST_HOMES

    @cached_property
    def _gauges(self) -> gauges.Gauges:
        return gauges.create_gauges(self.feeder, self.solver_class, self._extremes_kw)

    @cached_property
    def _extremes_kw(self) -> Floats:
        return extreme_loads_kw(
            self.inputs, self.groups, self.draw_devices(0)[0], len(self.feeder.home_loads)
        )

    @property
    def _solar_kw(self) -> float:
        devices = self.draw_devices(0)[0] if self.scenario.pv else None
        return 0.0 if devices is None else devices["rated_kw"][self.groups[-1].rows].sum()

    def keeps_agents(self, run: int) -> bool:
        return self.scenario.detail == "full" or (self.scenario.detail == "first_run" and run == 0)

    def _street_bytes(self, homes: int) -> int:
        """Refuses more than memory can hold."""
        recorded, days = self.device_count * self.keeps_agents(0), self.scenario.evaluation_days
        size_bytes = street_bytes(self.calendar, homes, self.car_count, recorded)
        counted = getattr(self.scenario.fleet, "count", None)
        require_memory(
            size_bytes,
            partial(self.scenario.fault, "fleet.count" if counted else "homes"),
            f"{homes:,} homes and {self.device_count:,} devices over {days} days",
            "Lower homes, fleet.count or evaluation_days, or set detail to grid.",
        )
        return size_bytes

    def _read_saved_policies(self) -> dict[str, pd.DataFrame]:
        return {
            label: read_saved(
                method.start_from, list(method.policies or built_in_policies()), method.signal
            )
            for label, method in self.scenario.methods.items()
            if isinstance(method, Dwl) and method.start_from
        }
