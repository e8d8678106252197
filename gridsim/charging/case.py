"""A charging scenario with its data."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gridsim.charging.fleet import check_fleet, draw_cars, draw_trips, schedule_visits
from gridsim.charging.homes import forecast_kw, read_homes, transformer_base_kw
from gridsim.charging.knowledge import read_saved
from gridsim.charging.methods import Dwl
from gridsim.charging.model import ChargingModel
from gridsim.charging.schema import ChargingScenario
from gridsim.charging.street import DAY, NOW, TRANSFORMER, Inputs, Street
from gridsim.charging.team import policy_weights, team_faults, winner_names
from gridsim.compiled import Floats
from gridsim.errors import InputError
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
        Metric("overload_hours", "Overloaded", "h", 1),
        Metric("min_voltage_pu", "Lowest voltage", "pu", 3),
    )

    def __init__(self, scenario: ChargingScenario) -> None:
        super().__init__(scenario)
        self.first_noon, home_count, self.homes = read_homes(scenario)
        check_fleet(scenario, home_count)
        self.car_count = scenario.fleet.count or home_count
        self.days, self.steps_per_day, _ = self.homes.profiles_kw.shape
        self.first_evaluation_day = self.days - scenario.evaluation_days
        self.step_hours = scenario.step_minutes / 60
        self.evaluation_steps = range(
            self.first_evaluation_day * self.steps_per_day, self.days * self.steps_per_day
        )
        teams = {label: m for label, m in scenario.methods.items() if isinstance(m, Dwl)}
        if faults := [f for t in teams.items() for f in team_faults(scenario, *t, self.car_count)]:
            raise InputError(*faults)
        self.winner_names = winner_names(scenario)
        self.saved_policies = {
            label: read_saved(method.start_from, list(policy_weights(scenario, method)))
            for label, method in teams.items()
            if method.start_from
        }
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
    def inputs(self) -> Inputs:
        transformers = len(self.feeder.ratings_kva)
        base_kw = transformer_base_kw(self.homes, self.feeder.home_transformers, transformers)
        forecast = forecast_kw(base_kw, self.steps_per_day)
        return Inputs(self.homes, base_kw, forecast, np.zeros((len(base_kw), 2)))

    def create_street(self, run: int, load_kw: Floats) -> Street:
        """The physical state of one run, the same for every method."""

        def rng(key: str) -> np.random.Generator:
            return np.random.default_rng(self.seeds(run, f"fleet.{key}"))

        fleet, step_minutes = self.scenario.fleet, self.scenario.step_minutes
        cars = draw_cars(fleet, self.feeder.home_transformers[: self.car_count], rng)
        trips = draw_trips(fleet, cars, self.days, rng)
        visits = schedule_visits(trips, cars, step_minutes, self.evaluation_steps, same_car=True)
        now = np.zeros(1, NOW)
        now["steps_per_day"], now["step_hours"] = self.steps_per_day, self.step_hours
        now["kvar_per_kw"] = self.kvar_per_kw
        transformers = np.zeros(len(self.feeder.ratings_kva), TRANSFORMER)
        transformers["rating_kva"] = self.feeder.ratings_kva
        waiting, today = np.zeros(len(cars), np.int64), np.zeros(1, DAY)
        return Street(now, cars, visits, transformers, load_kw, waiting, today)
