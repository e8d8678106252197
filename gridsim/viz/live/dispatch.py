"""The live figures of a dispatch scenario."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any

import pandas as pd

from gridsim.dispatch.results.network import hourly_table
from gridsim.engine.kernels import Floats
from gridsim.engine.simulation import Simulation
from gridsim.viz.chart import Chart, message
from gridsim.viz.figures.dispatch import Schedule, cost_and_emissions, network_loading, schedules
from gridsim.viz.live.view import FULL, LARGE, PRESS, Panel, View, waiting
from gridsim.viz.style import HALF
from gridsim.viz.wording import amount

TALL = (HALF[0], 1.15 * HALF[1])

# A front takes seconds to find, and the page does not wait. One at a time, as they are remembered.
_front_finder = ThreadPoolExecutor(1)


class DispatchView(View):
    def __init__(self, model: Simulation, label: str, redraw: Callable[[], None]) -> None:
        super().__init__(model, label, redraw)
        self._front: Future[pd.DataFrame] | None = None
        self.tabs = ("Schedule", "Network") if self.case.transmission else ("Schedule",)
        self.hours = 0  # played so far, of the day that is shown
        self.last_day: dict[str, float] = {}
        self._last_outputs: tuple[Floats, Floats] | None = None  # with the demand, of that day

    def begin(self) -> None:
        self.hours, self.last_day = 0, {}
        if self.model.episodes_trained:
            self._keep_day(self.model.learning_curve().iloc[-1].to_dict())

    def record(self) -> None:
        self.hours = self.model.step_in_episode or self.model.steps_per_episode
        if self.model.step_in_episode == 0:
            totals = self.model.totals
            self._keep_day(dict(zip(totals.dtype.names, totals.item(), strict=True)))

    def _keep_day(self, totals: dict[str, float]) -> None:
        state, self.last_day = self.model.environment, totals
        self._last_outputs = state.power_mw.copy(), state.demand_mw.copy()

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
                    readings[title] = amount(totals[name], decimals)
        return readings

    def panels(self, tab: str, agent: int) -> Iterator[Panel]:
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
        elif tab == "Network":
            lossless = self.case.scenario.grid.losses == "none"
            yield Panel("Loading by hour", partial(self._loading, schedule), wide=True)
            yield Panel(
                "The network" + ", by AC flow" * lossless,
                partial(self._network, schedule),
                wide=True,
            )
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
        return Panel(title, partial(self._against, front, day, self._last_outputs), version=day)

    def _against(self, front: pd.DataFrame | None, day: dict[str, float], outputs: Any) -> Chart:
        feasible = day.get("violation_mw") == 0
        if feasible and self.case.transmission:
            feasible = bool(self._flows(*outputs).sound.all())
        runs = pd.DataFrame([day] if day else [], columns=["cost", "emissions"])
        runs = runs.assign(method=self.label, within=feasible)
        return cost_and_emissions(runs, front, self.titles, self.looks, TALL)

    def _flows(self, power_mw: Floats, demand_mw: Floats) -> pd.DataFrame:
        hours = list(map(self._grid.solve_hour, power_mw, demand_mw))
        return hourly_table(self._grid.network, hours)

    @cached_property
    def _grid(self) -> Any:
        """A network of the page's own, since the model may be solving the case's."""
        return self.case.connect_network()

    def _loading(self, schedule: Schedule) -> Chart:
        flows = self._flows(schedule.power_mw.to_numpy(), schedule.hours.demand_mw.to_numpy())
        by_method = {self.label: flows.reindex(schedule.hours.index)}
        return network_loading(by_method, self.looks, (FULL[0], 0.8 * FULL[1]))

    def _network(self, schedule: Schedule) -> Chart:
        # pandapower is slow to import, and many dispatch scenarios have no network.
        from gridsim.viz.figures.network import NetworkMap, network_state

        grid, hour = self._grid.network, len(schedule.power_mw) - 1
        flow = grid.solve_hour(schedule.power_mw.to_numpy()[hour], schedule.hours.demand_mw[hour])
        if not flow.solved:
            return message("The network has no AC solution in this hour.", LARGE)
        units = ("generator", grid.net.gen.bus[grid.rows].to_numpy())
        return network_state(NetworkMap.of(grid.net), grid.net, units, LARGE)
