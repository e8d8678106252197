"""The live figures of a dispatch scenario."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gridsim.simulation import Simulation
from gridsim.viz.figures.dispatch import (
    VIOLATION_MW,
    Schedule,
    cost_and_emissions,
    schedules,
)
from gridsim.viz.live.view import Panel, View, waiting
from gridsim.viz.style import HALF, Chart


class DispatchView(View):
    def __init__(self, model: Simulation, label: str) -> None:
        super().__init__(model, label)
        self.tabs = ("Schedule", "Network") if self.case.transmission else ("Schedule",)
        self.violation_mw = np.full(model.steps_per_episode, np.nan)
        self.hours = 0  # of the day that is shown
        self.last_day: dict[str, Any] | None = None

    def begin(self) -> None:
        self.hours, self.last_day = 0, None

    def record(self) -> None:
        self.hours = self.model.step_in_episode or self.model.steps_per_episode
        self.violation_mw[self.hours - 1] = self.model.plant.by_unit["violation_mw"].sum()
        if self.model.step_in_episode == 0:
            self.last_day = {name: self.model.totals[name][0] for name in ("cost", "emissions")}
            self.last_day["feasible"] = self.violation_mw.max() <= VIOLATION_MW

    def readings(self) -> dict[str, str]:
        readings = {"Hour": f"{self.hours} of {self.model.steps_per_episode}"}
        if self.hours:
            plant, totals = self.model.plant, self.model.totals[0]
            readings["Demand, MW"] = f"{plant.demand_mw[self.hours - 1]:,.0f}"
            readings["Losses, MW"] = f"{plant.loss_mw[self.hours - 1]:,.1f}"
            for name, decimals in (("cost", 0), ("emissions", 0), ("violation_mw", 1)):
                readings[f"{self.titles[name]} so far"] = f"{totals[name]:,.{decimals}f}"
        return readings

    def panels(self, tab: str, agent: int) -> Iterator[Panel]:
        schedule = self._schedule()
        if tab == "Network":
            yield from self._network(schedule)
            return
        yield Panel("Output against demand", partial(schedules, {"": schedule}, HALF))
        yield Panel(
            "The last whole day against the Pareto front",
            partial(self._front, self.last_day),
            str(self.last_day),
        )
        yield self.learning_panel()

    def _schedule(self) -> Schedule:
        plant = self.model.plant
        hours = pd.DataFrame({"loss_mw": plant.loss_mw, "violation_mw": self.violation_mw})
        hours = hours[: self.hours].reindex(hours.index).assign(demand_mw=plant.demand_mw.copy())
        power_mw = pd.DataFrame(plant.power_mw[: self.hours], columns=self.case.names, copy=True)
        return Schedule(power_mw, hours)

    def _front(self, day: dict[str, Any] | None) -> Chart:
        runs = pd.DataFrame([day] if day else [], columns=["cost", "emissions", "feasible"])
        return cost_and_emissions(
            runs.assign(method=self.label), None, self.titles, self.looks, HALF
        )

    def _network(self, schedule: Schedule) -> Iterator[Panel]:
        yield waiting("x", "y")
