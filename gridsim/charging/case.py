"""A charging scenario with its data."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gridsim.charging.fleet import check_fleet, create_fleet
from gridsim.charging.homes import forecast_kw, read_homes, transformer_base_kw
from gridsim.charging.model import ChargingModel
from gridsim.charging.schema import ChargingScenario
from gridsim.charging.street import DAY, NOW, TRANSFORMER, Street
from gridsim.compiled import Floats
from gridsim.grid.feeder import build_feeder
from gridsim.grid.solver import solver_class
from gridsim.simulation import Case, Metric


class ChargingCase(Case):
    scenario: ChargingScenario
    scenario_class = ChargingScenario
    metrics = (
        Metric("par", "Peak to average", decimals=3),
        Metric("unserved_kwh", "Unserved", "kWh", 1),
        Metric("mean_delta_w", "Mean step change", "W"),
        Metric("max_loading_percent", "Peak loading", "%"),
        Metric("min_voltage_pu", "Lowest voltage", "pu", 3),
    )

    def __init__(self, scenario: ChargingScenario) -> None:
        super().__init__(scenario)
        self.first_noon, home_count, self.homes = read_homes(scenario)
        check_fleet(scenario, home_count)
        self.days, self.steps_per_day, _ = self.homes.profiles_kw.shape
        self.first_evaluation_day = self.days - scenario.evaluation_days
        self.kvar_per_kw = np.tan(np.arccos(scenario.grid.power_factor))
        self.solver_class = solver_class(scenario, scenario.grid.solver)
        self.feeder = build_feeder(scenario, scenario.grid, home_count)
        self.solver_class.check(scenario, self.feeder)

    def model(self, label: str, run: int = 0) -> ChargingModel:
        return ChargingModel(self, label, run)

    def time_of(self, step: Any) -> Any:
        """The start of a step, or of each in an array."""
        return self.first_noon + pd.to_timedelta(step * self.scenario.step_minutes, "min")

    @cached_property
    def base_kw(self) -> Floats:
        transformers = len(self.feeder.ratings_kva)
        return transformer_base_kw(self.homes, self.feeder.home_transformers, transformers)

    @cached_property
    def forecast_kw(self) -> Floats:
        return forecast_kw(self.base_kw, self.steps_per_day)

    def create_street(self, run: int) -> Street:
        """The physical state of one run, the same for every method."""
        cars, visits = create_fleet(self.scenario, self.feeder.home_transformers, self.days)
        now = np.zeros(1, NOW)
        now["steps_per_day"], now["step_hours"] = self.steps_per_day, 24 / self.steps_per_day
        now["kvar_per_kw"] = self.kvar_per_kw
        transformers = np.zeros(len(self.feeder.ratings_kva), TRANSFORMER)
        transformers["rating_kva"] = self.feeder.ratings_kva
        waiting, today = np.zeros(len(cars), np.int64), np.zeros(1, DAY)
        loads = (self.homes, self.base_kw, self.forecast_kw)
        return Street(now, *loads, cars, visits, transformers, waiting, today)
