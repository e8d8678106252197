"""The figures of a dispatch run."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from gridsim.viz.figures.dispatch import Schedule, cost_and_emissions, network_loading, schedules
from gridsim.viz.gallery.common import Exhibit, Gallery

MOST_SCHEDULES = 9
HOURLY = (
    "demand_mw",
    "loss_mw",
    "violation_mw",
    "line_loading_percent",
    "transformer_loading_percent",
)


class DispatchGallery(Gallery):
    sweep_metrics = ("cost", "emissions", "violation_mw")

    def details(self) -> Iterator[Exhibit]:
        if self.runs.emissions.any():
            yield self._front()
        hours = self.first_runs("grid", HOURLY)
        agents = self.first_runs("agents", ["step", "agent", "power_mw"])
        if agents:
            caption = "The first run of each method. The units' output meets demand and losses."
            if len(agents) > MOST_SCHEDULES:
                caption += f" The first {MOST_SCHEDULES} of {len(agents)} methods are drawn."
            runs = self.first_runs("runs", ["feasible"])
            by_title = {
                label + ("" if runs[label].feasible.all() else " (infeasible)"): Schedule(
                    rows.pivot(index="step", columns="agent", values="power_mw"), hours[label]
                )
                for label, rows in list(agents.items())[:MOST_SCHEDULES]
            }
            title = f"Schedules{self.at_setting}"
            yield Exhibit("schedules", title, caption, partial(schedules, by_title))
        if any("line_loading_percent" in own for own in hours.values()):
            yield Exhibit(
                "network-loading",
                f"Loading of the network{self.at_setting}",
                "Each first run's schedule, solved by AC power flow.",
                partial(network_loading, hours, self.looks),
            )

    def _front(self) -> Exhibit:
        front: pd.DataFrame | None = None
        caption = "Each mark is one run; down and to the left is better."
        if fronts := self.first_runs("pareto", ["cost", "emissions", "best_compromise"]):
            front = next(iter(fronts.values()))
            caption += f" The front is the optimiser's{self.at_setting}."
        if not self.runs.feasible.all():
            caption += " Hollow marks break a limit, so they can seem better than they are."
        draw = partial(cost_and_emissions, self.runs, front, self.titles, self.looks)
        return Exhibit("pareto", "Cost against emissions", caption, draw)
