"""The figures of a dispatch run."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from gridsim.viz.figures.dispatch import (
    LOADINGS,
    Schedule,
    cost_and_emissions,
    daily_gaps,
    marginal_prices,
    network_loading,
    schedules,
)
from gridsim.viz.gallery.common import Exhibit, Gallery

MOST_SCHEDULES = 9
SHOWN_HOURS = 48  # of the schedules of unseen days


class DispatchGallery(Gallery):
    main_metrics = ("violation_mw", "gap_percent")

    def details(self) -> Iterator[Exhibit]:
        if self.runs.emissions.any():
            yield self._front()
        hours = self.first_runs(
            "grid", ["demand_mw", "loss_mw", "violation_mw", "marginal_price", *LOADINGS]
        )
        days = self.first_runs("days", ["day", "feasible", "gap_percent"])
        if days and "gap_percent" in self.runs:
            yield Exhibit(
                "unseen-days",
                f"Unseen days{self.at_setting}",
                "Each first run, against the optimum of each day.",
                partial(daily_gaps, days, self.looks),
            )
        if agents := self.first_runs("agents", ["step", "agent", "power_mw"]):
            yield self._schedules(agents, hours, SHOWN_HOURS if days else None)
        if priced := {
            k: own for k, own in hours.items() if own.filter(["marginal_price"]).count().any()
        }:
            yield Exhibit(
                "marginal-price",
                f"Marginal price{self.at_setting}",
                "What one more MWh of demand would add to the optimum's objective.",
                partial(marginal_prices, priced, self.looks),
            )
        if any(own.filter(list(LOADINGS)).count().any() for own in hours.values()):
            yield Exhibit(
                "network-loading",
                f"Loading of the network{self.at_setting}",
                "Each first run's schedule, solved by power flow.",
                partial(network_loading, hours, self.looks),
            )

    def _front(self) -> Exhibit:
        # Runs can share a front only if they share a system: if just the methods' settings vary.
        one_system = all(key.startswith("methods.") or key == "seed" for key in self.varied)
        runs = self.named_runs({} if one_system else self.setting)
        fronts = self.first_runs("pareto", ["cost", "emissions", "best_compromise"])
        front = next(iter(fronts.values()), None)
        caption = "Each mark is one run; down and to the left is better."
        if not runs.within.all():
            caption += " Hollow marks break a limit, so they can seem better than they are."
        return Exhibit(
            "pareto",
            f"Cost against emissions{'' if one_system else self.at_setting}",
            caption,
            partial(cost_and_emissions, runs, front, self.titles, self.looks),
        )

    def _schedules(
        self, agents: dict[str, pd.DataFrame], hours: dict[str, pd.DataFrame], shown: int | None
    ) -> Exhibit:
        caption = "The first run of each method, with a band for each unit."
        if shown:
            caption += f" At most the first {shown} hours are drawn."
        if len(agents) > MOST_SCHEDULES:
            caption += f" The first {MOST_SCHEDULES} of {len(agents)} methods are drawn."
        by_method = {
            label: Schedule(
                rows.pivot(index="step", columns="agent", values="power_mw").iloc[:shown],
                hours[label].iloc[:shown],
            )
            for label, rows in list(agents.items())[:MOST_SCHEDULES]
        }
        title = f"Schedules{self.at_setting}"
        return Exhibit("schedules", title, caption, partial(schedules, by_method))
