"""The figures of a charging run."""

from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import pandas as pd

from gridsim.experiments.tables import rows_where
from gridsim.viz.figures.charging import load_duration, transformer_load
from gridsim.viz.figures.comparison import hosting_curves
from gridsim.viz.figures.devices import POWERS, device_power, home_bills, store_levels, stores
from gridsim.viz.figures.policies import policy_shares
from gridsim.viz.figures.voltage import phase_voltages, voltage_profile
from gridsim.viz.gallery.common import Exhibit, Gallery, at_text
from gridsim.viz.style import WIDE

MOST_TOGETHER = 3  # methods in one panel, over four days
MOST_APART = 12

ByMethod = dict[str, pd.DataFrame]


class ChargingGallery(Gallery):
    main_metrics = (
        "unserved_kwh",
        "discomfort_kelvin_hours",
        "max_loading_percent",
        "min_voltage_pu",
    )

    def exhibits(self) -> Iterator[Exhibit]:
        if len(hosting := self.results.hosting):
            swept, *others = self.results.swept
            setting = {key: self.setting[key] for key in others if key in self.setting}
            capacities = dict(
                list(rows_where(hosting, setting).groupby("method", observed=True).capacity)
            )
            yield Exhibit(
                "hosting",
                f"Hosting capacity and its spread{at_text(setting)}",
                "Each run is one placement, and drops out where it first breaks a limit. Further "
                "to the right is better.",
                partial(
                    hosting_curves, capacities, swept, sorted(self.results.sweep[swept]), self.looks
                ),
            )
        yield from super().exhibits()

    def details(self) -> Iterator[Exhibit]:
        yield from self._bills()
        columns = ["time", "transformer_kw", "loading_percent", "violation", *POWERS]
        grids = {k: rows.set_index("time") for k, rows in self.first_runs("grid", columns).items()}
        if not grids:
            return
        times = next(iter(grids.values())).index
        per_day = round(pd.Timedelta(days=1) / (times[1] - times[0]))
        yield from self._loads(grids, per_day)
        loading = {label: rows.loading_percent for label, rows in grids.items()}
        yield Exhibit(
            "load-duration",
            f"How long the network is loaded{self.at_setting}",
            "Every evaluated step of the first run, sorted by the current of the most loaded "
            "line or transformer. Above the rating it is overloaded.",
            partial(load_duration, loading, self.looks),
        )
        yield from self._voltages(times, per_day)
        yield from self._devices(grids, per_day)
        if agents := self.first_runs(
            "agents", ["step", "device", "soc", "policy"], step=range(per_day)
        ):
            yield from self._stores(agents, ends=times[:per_day] + (times[1] - times[0]))
            yield from self._policies(agents)

    def _bills(self) -> Iterator[Exhibit]:
        if homes := self.first_runs("homes", ["bill"]):
            yield Exhibit(
                "bills",
                f"The homes' bills{self.at_setting}",
                "Over the evaluation of the first run. Below zero, a home earns more than it pays.",
                partial(home_bills, {label: own.bill for label, own in homes.items()}, self.looks),
            )

    def _devices(self, grids: ByMethod, per_day: int) -> Iterator[Exhibit]:
        """Where cars only charge, the transformer's load already shows this."""
        days = {label: rows[:per_day] for label, rows in list(grids.items())[:MOST_APART]}
        whole = pd.concat(days).filter(list(POWERS))
        if whole.shape[1] > 2 or whole.charging_kw.min() < 0:
            yield Exhibit(
                "devices",
                f"The devices' power{self.at_setting}",
                "The sum for each kind, on the first day of the first run. What they draw is "
                "above zero, and what they give out is below.",
                partial(device_power, days),
            )

    def _loads(self, grids: ByMethod, per_day: int) -> Iterator[Exhibit]:
        load_kw = pd.DataFrame({label: rows.transformer_kw for label, rows in grids.items()})
        broken = pd.DataFrame(
            {k: rows.get("violation", rows.loading_percent > 100) for k, rows in grids.items()}
        )
        base_kw = next(iter(grids.values())).base_load_kw
        rating_kva = rows_where(self.runs, self.setting).rating_kva.iloc[0]
        caption = f"The first run, from noon on {base_kw.index[0]:%d %B %Y}."
        first_step = self.first_runs("transformers", ["transformer"], step=0)
        if (count := max(map(len, first_step.values()), default=1)) > 1:
            caption += (
                f" Load and rating are sums over {count} transformers, "
                "so one of them may be overloaded below the line."
            )

        def exhibit(name: str, span: str, shown: pd.DataFrame, apart: bool) -> Exhibit:
            base, methods = base_kw[: len(shown)], shown.shape[1]
            omitted = f" The first {methods} of {len(grids)} methods are drawn."
            draw = partial(transformer_load, shown, base, rating_kva, self.looks, WIDE, apart)
            return Exhibit(
                name,
                f"Transformer load over {span}{self.at_setting}",
                caption + omitted * (methods < len(grids)),
                partial(draw, broken[: len(shown)]),
            )

        yield exhibit("load-day", "one day", load_kw[:per_day], apart=False)
        if len(load_kw) >= 4 * per_day:
            shown = load_kw.iloc[: 4 * per_day, :MOST_APART]
            yield exhibit("load-four-days", "four days", shown, apart=len(grids) > MOST_TOGETHER)

    def _voltages(self, times: pd.Index, per_day: int) -> Iterator[Exhibit]:
        band = cast(Any, self.results.scenario).grid.voltage_pu
        rises = self.runs.filter(["peak_export_kw"]).any(axis=None)
        band_pu = tuple(
            self.setting.get(f"grid.voltage_pu.{end}", getattr(band, end)) for end in ("min", "max")
        )
        sides = ["min_voltage_pu", "max_voltage_pu"][: 1 + rises]
        buses, profiles = self.first_runs("buses", ["name", *sides]), {}
        for label, homes in self.first_runs("homes", ["bus_name", "distance_km"]).items():
            if label in buses:
                joined = homes.merge(buses[label], left_on="bus_name", right_on="name")
                profiles[label] = joined[["distance_km", *sides]].dropna()
        if any(map(len, profiles.values())):
            yield Exhibit(
                "voltage",
                f"Voltage along the feeder{self.at_setting}",
                f"The lowest{' and the highest' * bool(rises)} that each home's bus reaches on any "
                "phase, in the first run.",
                partial(voltage_profile, profiles, self.looks, band_pu),
            )
        if phases := self.first_runs("phases", ["step", "phase", "min_voltage_pu"]):
            whole = pd.concat(phases, ignore_index=True)
            day = whole.step[whole.min_voltage_pu.idxmin()] // per_day
            by_method = {
                label: own.pivot(index="step", columns="phase", values="min_voltage_pu")
                .set_axis(times)
                .iloc[day * per_day : (day + 1) * per_day]
                for label, own in list(phases.items())[:MOST_APART]
            }
            yield Exhibit(
                "phases",
                f"Voltage by phase{self.at_setting}",
                "The lowest on each phase, on the day of the first run's lowest voltage.",
                partial(phase_voltages, by_method, band_pu),
            )

    def _stores(self, agents: ByMethod, ends: pd.Index) -> Iterator[Exhibit]:
        # Results from gridsim 0.1 have only cars.
        agents = {k: rows.assign(device=rows.get("device", "car")) for k, rows in agents.items()}
        if all((rows.device != "pv").any() for rows in agents.values()):
            soc = {label: store_levels(rows).set_axis(ends) for label, rows in agents.items()}
            yield Exhibit(
                "charge",
                f"How full the stores are{self.at_setting}",
                "The mean for each kind of device, on the first day of the first run. "
                "A trip's energy is taken off when the car returns.",
                partial(stores, soc, self.looks),
            )

    def _policies(self, agents: ByMethod) -> Iterator[Exhibit]:
        counts = pd.DataFrame(
            {label: rows.policy.value_counts(sort=False) for label, rows in agents.items()}
        )
        learners = counts.loc[:, counts.drop(index=["guard", "inertia"], errors="ignore").any()]
        if not learners.empty:
            yield Exhibit(
                "policies",
                f"Which policy decides{self.at_setting}",
                "The winners of W-arbitration on the first day of the first run. The guard "
                "charges a car that can wait no longer.",
                partial(policy_shares, (learners / learners.sum()).T),
            )
