"""The figures of a charging run."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from gridsim.viz.figures.charging import (
    charge_by_time,
    duration_curves,
    transformer_load,
)
from gridsim.viz.figures.policies import policy_shares
from gridsim.viz.gallery.common import Exhibit, Gallery
from gridsim.viz.style import Chart


class ChargingGallery(Gallery):
    sweep_metrics = ("par", "unserved_kwh", "max_loading_percent", "min_voltage_pu")

    def details(self) -> Iterator[Exhibit]:
        columns = ["time", "transformer_kw", "base_load_kw", "loading_percent"]
        grids = {k: rows.set_index("time") for k, rows in self.first_runs("grid", columns).items()}
        if not grids:
            return
        times = next(iter(grids.values())).index
        per_day = round(pd.Timedelta(days=1) / (times[1] - times[0]))
        for days, name, span in ((1, "day", "one day"), (4, "four-days", "four days")):
            if len(times) >= days * per_day:
                yield Exhibit(
                    f"load-{name}",
                    f"Transformer load over {span}{self.at_setting}",
                    f"The first run, from noon on {times[0]:%d %B %Y}. With several transformers, "
                    "load and rating are their sums.",
                    partial(
                        self._load,
                        grids,
                        times[: days * per_day],
                        apart=days > 1 and len(grids) > 3,
                    ),
                )
        loading = {label: rows.loading_percent for label, rows in grids.items()}
        yield Exhibit(
            "load-duration",
            f"How long the transformer is loaded{self.at_setting}",
            "Every evaluated step of the first run, sorted by the most loaded transformer's "
            "current. Above the rating it is overloaded.",
            partial(duration_curves, loading, "Loading, %", self.looks, 100),
        )
        if agents := self.first_runs("agents", ["step", "soc", "policy"], step=range(per_day)):
            yield Exhibit(
                "charge",
                f"The cars' charge{self.at_setting}",
                "The first day of the first run: the mean over the cars, and their range. "
                "A trip's energy is taken off when the car returns.",
                partial(self._charge, agents, times[:per_day]),
            )
            yield from self._policies(agents)

    def _load(self, grids: dict[str, pd.DataFrame], times: pd.Index, apart: bool) -> Chart:
        load_kw = pd.DataFrame({label: rows.transformer_kw[times] for label, rows in grids.items()})
        base_kw = next(iter(grids.values())).base_load_kw[times]
        rating_kva = next(iter(self.first_runs("runs", ["rating_kva"]).values())).rating_kva.item()
        return transformer_load(load_kw, base_kw, rating_kva, self.looks, apart=apart)

    def _charge(self, agents: dict[str, pd.DataFrame], times: pd.Index) -> Chart:
        ends = times + (times[1] - times[0])
        soc = {
            label: rows.groupby("step").soc.agg(["min", "mean", "max"]).set_axis(ends)
            for label, rows in agents.items()
        }
        return charge_by_time(soc, self.looks)

    def _policies(self, agents: dict[str, pd.DataFrame]) -> Iterator[Exhibit]:
        counts = pd.DataFrame(
            {k: rows.policy.value_counts(sort=False) for k, rows in agents.items()}
        )
        learners = counts.loc[:, counts.drop(index="guard", errors="ignore").any()]
        if not learners.empty:
            yield Exhibit(
                "policies",
                f"Which policy decides{self.at_setting}",
                "The winners of W-arbitration on the first day of the first run. The guard "
                "charges a car that can wait no longer.",
                partial(policy_shares, (learners / learners.sum()).T),
            )
