"""The live figures of a dispatch scenario."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from gridsim.simulation import Simulation
from gridsim.viz.figures.dispatch import Schedule, cost_and_emissions, network_loading, schedules
from gridsim.viz.live.view import FULL, PRESS, Panel, View, waiting
from gridsim.viz.style import HALF, Chart, message

TALL = (HALF[0], 1.15 * HALF[1])


class DispatchView(View):
    def __init__(self, model: Simulation, label: str) -> None:
        super().__init__(model, label)
        self.tabs = ("Schedule", "Network") if self.case.transmission else ("Schedule",)
        self.hours = 0  # played so far, of the day that is shown
        self.last_day: dict[str, float] = {}
        self._flows: dict[bytes, Any] = {}  # of the hours last drawn

    def begin(self) -> None:
        self.hours, self.last_day = 0, {}
        if self.model.episodes_trained:
            self.last_day = self.model.learning_curve().iloc[-1].to_dict()

    def record(self) -> None:
        self.hours = self.model.step_in_episode or self.model.steps_per_episode
        if self.model.step_in_episode == 0:
            totals = self.model.totals
            self.last_day = dict(zip(totals.dtype.names, totals.item(), strict=True))

    def readings(self) -> dict[str, str]:
        readings = {"Hour": f"{self.hours} of {self.model.steps_per_episode}"}
        if self.hours:
            plant, totals = self.model.plant, self.model.totals[0]
            readings["Demand, MW"] = f"{plant.demand_mw[self.hours - 1]:,.0f}"
            readings["Losses, MW"] = f"{plant.loss_mw[self.hours - 1]:,.1f}"
            for name, decimals in (("cost", 0), ("emissions", 0), ("violation_mw", 1)):
                title = self.titles[name].replace(",", " so far,")
                readings[title] = f"{totals[name]:,.{decimals}f}"
        return readings

    def panels(self, tab: str, agent: int) -> Iterator[Panel]:
        plant = self.model.plant
        hours = pd.DataFrame(
            {"loss_mw": plant.loss_mw, "violation_mw": plant.by_hour["violation_mw"]}
        )
        hours = hours[: self.hours].reindex(hours.index).assign(demand_mw=plant.demand_mw.copy())
        power_mw = pd.DataFrame(plant.power_mw[: self.hours], columns=self.case.names, copy=True)
        schedule = Schedule(power_mw, hours)
        if tab == "Network" and not self.hours:
            yield waiting("The network", PRESS, wide=True)
        elif tab == "Network":
            yield Panel("Loading by hour", partial(self._loading, schedule), wide=True)
            yield Panel("The network", partial(self._network, schedule), wide=True)
        else:
            emits = any(plant.system.units[term].any() for term in ("alpha", "beta", "gamma"))
            draw = partial(schedules, {"": schedule}, TALL if emits else FULL)
            yield Panel("Output against demand", draw, wide=not emits)
            if emits:
                draw = partial(self._front, self.last_day)
                yield Panel("The last whole day against the Pareto front", draw, self.last_day)
            yield self.learning_panel()

    def _front(self, day: dict[str, float]) -> Chart:
        runs = pd.DataFrame([day] if day else [], columns=["cost", "emissions", "violation_mw"])
        runs = runs.assign(method=self.label, feasible=runs.violation_mw == 0)
        front = self.case.pareto_front() if self.case.scenario.gap else None
        return cost_and_emissions(runs, front, self.titles, self.looks, TALL)

    @cached_property
    def _grid(self) -> Any:
        """A network of the page's own, since the model may be solving the case's."""
        from gridsim.grid.networks import load_network  # pandapower takes seconds to import
        from gridsim.grid.transmission import Transmission

        case = self.case
        net = load_network(case.scenario, case.scenario.grid.network)
        return Transmission(case.scenario, net, case.names, case.system.slack)

    def _loading(self, schedule: Schedule) -> Chart:
        known, self._flows, rows = self._flows, {}, []
        for power_mw, demand_mw in zip(
            schedule.power_mw.to_numpy(), schedule.hours.demand_mw, strict=False
        ):
            key = np.append(power_mw, demand_mw).tobytes()
            self._flows[key] = known.get(key) or self._grid.solve_hour(power_mw, demand_mw, False)
            rows.append(self._flows[key])
        flows = pd.DataFrame(rows).reindex(schedule.hours.index)
        return network_loading({self.label: flows}, self.looks, (FULL[0], 0.8 * FULL[1]))

    def _network(self, schedule: Schedule) -> Chart:
        from gridsim.viz.figures.network import NetworkMap, network_state

        grid, size, hour = self._grid, (FULL[0], 1.3 * HALF[1]), len(schedule.power_mw) - 1
        flow = grid.solve_hour(
            schedule.power_mw.to_numpy()[hour], schedule.hours.demand_mw[hour], False
        )
        if np.isnan(flow.ac_loss_mw):
            return message("The network has no AC solution in this hour.", size)
        units = ("generator", grid.net.gen.bus[grid.rows].to_numpy())
        return network_state(NetworkMap.of(grid.net), grid.net, units, size)
