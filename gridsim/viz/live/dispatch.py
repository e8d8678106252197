"""The live figures of a dispatch scenario."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from gridsim.dispatch.results.network import hourly_table
from gridsim.engine.simulation import Simulation
from gridsim.experiments.breaches import MARK, marks
from gridsim.experiments.cells import figure
from gridsim.viz.chart import message
from gridsim.viz.figures.dispatch import Schedule, cost_and_emissions, network_loading, schedules
from gridsim.viz.live.network import MOMENTS, SIDES, Reading, Watch
from gridsim.viz.live.view import FULL, LARGE, NOW, PRESS, Choice, Panel, View, waiting
from gridsim.viz.style import HALF

if TYPE_CHECKING:
    from gridsim.grid.transmission.network import HourFlow

TALL = (HALF[0], 1.15 * HALF[1])

# A front takes seconds to find, and the page does not wait. One at a time, as they are remembered.
_front_finder = ThreadPoolExecutor(1)


class DispatchView(View):
    def __init__(self, model: Simulation, label: str, redraw: Callable[[], None]) -> None:
        super().__init__(model, label, redraw)
        self._front: Future[pd.DataFrame] | None = None
        self.tabs = ("Schedule", "Network") if self.case.transmission else ("Schedule",)
        self.watch: Watch | None = None
        if self.case.transmission:  # a solver of the page's own leaves the model's undisturbed
            self._grid = self.case.connect_network()
            self.moments_offered = [NOW, *MOMENTS]
            self.watch = Watch(self.case.scenario, self._grid.network.net, "generator")
        self.hours = 0  # played so far, of the day that is shown
        self.flows: list[HourFlow] = []  # of those hours
        self.last_day: dict[str, float] = {}

    def begin(self) -> None:
        self.hours, self.flows, self.last_day = 0, [], {}
        if self.watch:
            self.watch.clear()
        if self.model.episodes_trained:
            flows = [
                self._solve(hour) for hour in range(self.model.steps_per_episode) if self.watch
            ]
            self._keep_day(self.model.learning_curve().iloc[-1].to_dict(), flows)

    def record(self) -> None:
        self.hours = self.model.step_in_episode or self.model.steps_per_episode
        if self.watch:
            self.flows = [*self.flows[: self.hours - 1], self._solve(self.hours - 1)]
            self._watch(self.watch, self.flows[-1])
        if self.model.step_in_episode == 0:
            totals = self.model.totals
            self._keep_day(dict(zip(totals.dtype.names, totals.item(), strict=True)), self.flows)

    def _solve(self, hour: int) -> "HourFlow":
        state = self.model.environment
        return self._grid.solve_hour(state.power_mw[hour], state.demand_mw[hour])

    def _watch(self, watch: Watch, flow: "HourFlow") -> None:
        network, model = self._grid.network, self.model
        day = model.day if self.case.judges_days else 0
        percent, voltage_pu = flow.loading_percent.copy(), flow.voltage_pu.copy()
        values = dict(zip(SIDES, (percent, voltage_pu, voltage_pu), strict=True))
        units = network.net.gen.bus[network.rows].to_numpy()
        step = day * model.steps_per_episode + self.hours - 1
        watch.note(Reading(step, network.branches, network.buses, values, units))

    def _keep_day(self, totals: dict[str, float], flows: list["HourFlow"]) -> None:
        sound = not flows or hourly_table(self._grid.network, flows).sound.all()
        self.last_day = totals | {"within": sound and not marks(totals, self.case.scenario)}

    def close(self) -> None:
        if self._front:
            self._front.cancel()

    def readings(self) -> dict[str, str]:
        readings = {"Hour": f"{self.hours} of {self.model.steps_per_episode}"}
        if self.case.judges_days and self.model.learning is False:
            readings["Unseen day"] = f"{self.model.day + 1} of {self.model.evaluation_episodes}"
        if self.hours:
            environment, totals = self.model.environment, self.model.totals[0]
            readings["Demand, MW"] = f"{environment.demand_mw[self.hours - 1]:,.0f}"
            readings["Losses, MW"] = f"{environment.loss_mw[self.hours - 1]:,.1f}"
            for name, decimals in (("cost", 0), ("emissions", 0), ("violation_mw", 1)):
                if name != "emissions" or self.case.has_emissions:
                    title = self.titles[name].replace(",", " so far,")
                    broken = name == "violation_mw" and totals[name] > 0
                    readings[title] = figure(totals[name], decimals) + MARK * bool(broken)
        return readings | dict(self.watch.readings() if self.watch else ())

    def panels(self, tab: str, choice: Choice) -> Iterator[Panel]:
        environment = self.model.environment
        hours = pd.DataFrame(
            {"loss_mw": environment.loss_mw, "violation_mw": environment.by_hour["violation_mw"]}
        )
        hours = (
            hours[: self.hours].reindex(hours.index).assign(demand_mw=environment.demand_mw.copy())
        )
        power_mw = pd.DataFrame(
            environment.power_mw[: self.hours], columns=self.case.names, copy=True
        )
        schedule = Schedule(power_mw, hours)
        if tab == "Network" and not self.hours:
            yield waiting("The network", PRESS, wide=True)
        elif tab == "Network" and self.watch:
            yield self.watch.table_panel()
            yield self.watch.map_panel("The network", choice.moment, LARGE, wide=True)
            flows = {self.label: hourly_table(self._grid.network, self.flows).reindex(hours.index)}
            draw = partial(network_loading, flows, self.looks, (FULL[0], 0.8 * FULL[1]))
            yield Panel("Loading by hour", draw, wide=True)
        else:
            emits = self.case.has_emissions
            draw = partial(schedules, {"": schedule}, TALL if emits else FULL)
            yield Panel("Output against demand", draw, wide=not emits)
            if emits:
                yield self._front_panel()
            yield self.learning_panel()

    def _front_panel(self) -> Panel:
        title, day, front = "The last whole day", self.last_day, None
        if self.case.scenario.gap and not self.case.judges_days:  # each day has its own front
            if not self._front:
                self._front = _front_finder.submit(self.case.pareto_front)
                self._front.add_done_callback(lambda _: self.redraw())
            front = self._front.result() if self._front.done() else None
            title += " against the Pareto front" + ": finding it" * (front is None)
        if not day and front is None:
            return Panel(title, partial(message, "No day has ended yet.", TALL), version="none")
        runs = pd.DataFrame([day] if day else [], columns=["cost", "emissions", "within"])
        runs = runs.assign(method=self.label)
        draw = partial(cost_and_emissions, runs, front, self.titles, self.looks, TALL)
        return Panel(title, draw, version=day)
