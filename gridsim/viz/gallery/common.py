"""The figures that results of any kind have."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from gridsim.experiments.breaches import MARK, run_breaches, standing_limits
from gridsim.experiments.cells import time_text
from gridsim.experiments.ranking import goals
from gridsim.experiments.results import Results
from gridsim.experiments.tables import rows_where
from gridsim.scenario.sweep import as_text
from gridsim.viz.chart import Chart
from gridsim.viz.figures.comparison import method_metrics, sweep_curves
from gridsim.viz.figures.learning import averaging_window, learning_curves, moving_average
from gridsim.viz.figures.network import network_state
from gridsim.viz.style import method_looks
from gridsim.viz.wording import Titles, disturbed_at, episode_name, objectives

MOST_SETTINGS = 4  # that get a figure each
MOST_PANELS = 6
ROWS_AT_ONCE = 400_000

Setting = dict[str, Any]  # the values of swept keys


class Exhibit(NamedTuple):
    name: str  # for files, and for `draw`
    title: str
    caption: str
    draw: Callable[[], Chart]


class Gallery:
    """A subclass adds its kind's figures in `details`."""

    main_metrics: tuple[str, ...] = ()  # drawn beside the goals; by default, the headline metrics

    def __init__(self, results: Results) -> None:
        self.results, self.kind = results, results.scenario.kind
        broken = run_breaches(results)
        self.runs = results.runs.assign(within=~broken.any(axis=1)).join(
            broken.add_prefix("breaks ")
        )
        self.looks, self.titles = method_looks(results.scenario), Titles(self.kind)
        self.looks = {label + MARK: look for label, look in self.looks.items()} | self.looks
        self.varied = [key for key in results.swept if self.runs[key].nunique() > 1]
        self.setting = self._settings(self.varied)[-1]  # of the figures of single runs
        self.at_setting = at_text(self.setting)

    def exhibits(self) -> Iterator[Exhibit]:
        yield from self._sweeps() if self.varied else self._comparison()
        yield from self._map()
        yield from self.details()
        settings = self._settings(self.varied)
        few = settings if len(settings) <= MOST_SETTINGS else [self.setting]
        yield from _numbered([curves for setting in few if (curves := self._learning(setting))])

    def details(self) -> Iterator[Exhibit]:
        yield from ()

    def first_runs(
        self, name: str, columns: Sequence[str], **where: Any
    ) -> dict[str, pd.DataFrame]:
        """Each method's first run in a table, with those of the columns that it has.

        A study may keep no such table, or none for a method whose run failed.
        """
        present = self._columns(name)
        if not (columns := [column for column in columns if column in present]):
            return {}
        columns = list(dict.fromkeys(["method", *columns]))
        rows = self.results.select(name, self.setting | {"run": 0} | where, columns)
        names = self.names(self.setting)
        return {names[label]: own for label, own in rows.groupby("method", observed=True)}

    def names(self, setting: Setting) -> dict[str, str]:
        """What figures call each method: with a mark, if it breaks a limit at this setting."""
        within = rows_where(self.runs, setting).groupby("method", observed=False).within.all()
        return {label: label + MARK * (not kept) for label, kept in within.items()}

    def named_runs(self, setting: Setting) -> pd.DataFrame:
        runs = rows_where(self.runs, setting)
        return runs.assign(method=runs.method.cat.rename_categories(self.names(setting)))

    def setting_of(self, key: str) -> Any:
        """A top-level key of the scenario, in the runs that are shown."""
        if key in self.results.swept:
            return rows_where(self.runs, self.setting)[key].iloc[0]
        return getattr(self.results.scenario, key)

    def _columns(self, name: str) -> list[str]:
        return self.results.columns(name) if name in self.results.tables else []

    def _settings(self, keys: list[str]) -> list[Setting]:
        """Each combination of these keys' values, in order."""
        return self.runs[keys].drop_duplicates().sort_values(keys).to_dict("records") or [{}]

    def _panels(self) -> tuple[dict[str, str], dict[str, list[float]]]:
        """The metrics that methods are compared on, and the limits to draw across them."""
        scenario, usual = self.results.scenario, self.main_metrics or tuple(self.titles)
        limits = {
            name: [bound for bound in (limit.min, limit.max) if bound is not None]
            for name, limit in (standing_limits(scenario) | scenario.limits).items()
            if name in scenario.limits or self.runs.filter([f"breaks {name}"]).any(axis=None)
        }
        rises = ["max_voltage_pu"] * ("max_voltage_pu" in limits)
        names = [*(goal.name for goal in goals(self.results)), *scenario.limits, *rises, *usual]
        return self.titles.of(self.runs, names, MOST_PANELS), limits

    def _comparison(self) -> Iterator[Exhibit]:
        metrics, limits = self._panels()
        if len(self.runs) > 1 and metrics:
            caption = "The main metrics. Each axis is drawn to the range of its values."
            draw = partial(method_metrics, self.named_runs({}), metrics, self.looks, limits)
            yield Exhibit("comparison", "Methods compared", caption, draw)

    def _sweeps(self) -> Iterator[Exhibit]:
        """The key with most values runs along the axis; each setting of the rest has a figure."""
        along, *rest = sorted(self.varied, key=lambda key: -self.runs[key].nunique())
        settings = self._settings(rest)
        caption = "One run at each value."
        if self.runs.run.any():
            caption = "Means over the runs, with 95% confidence intervals."
        if len(settings) > MOST_SETTINGS:
            caption += f" The first {MOST_SETTINGS} of {len(settings)} settings are drawn."
        metrics, limits = self._panels()

        def exhibit(setting: Setting) -> Exhibit:
            runs = rows_where(self.runs, setting)
            draw = partial(sweep_curves, runs, along, metrics, self.looks, limits)
            return Exhibit("sweep", f"The effect of {along}{at_text(setting)}", caption, draw)

        yield from _numbered([exhibit(own) for own in settings[:MOST_SETTINGS] if metrics])

    def _map(self) -> Iterator[Exhibit]:
        """Of the first runs, the one that loads a branch most."""
        maps = self.first_runs("network_map", self._columns("network_map"))
        peaks = pd.Series({label: own.loading_percent.max() for label, own in maps.items()})
        if peaks.count():
            label, scenario = peaks.idxmax(), self.results.scenario
            yield Exhibit(
                "map",
                f"The network at its highest loading{self.at_setting}",
                f"The worst step of the methods' first runs: under '{label.removesuffix(MARK)}', "
                f"at {time_text(maps[label].time.iloc[0], scenario)}.",
                partial(network_state, maps[label], scenario),
            )

    def _learning(self, setting: Setting) -> Exhibit | None:
        names = [name for name in self._columns("learning") if name not in self.results.swept]
        if not (columns := objectives(self.kind, names)):
            return None
        runs = rows_where(self.runs, setting)
        first_runs = runs.groupby("method", observed=True).run.min().unique()
        rows = self.results.select("learning", setting | {"run": first_runs}, ["method", "episode"])
        if not (episodes := dict(rows.groupby("method", observed=True).episode.max() + 1)):
            return None
        episode, windows = episode_name(self.kind), set(map(averaging_window, episodes.values()))
        caption = f"Each {episode} of training, exploration included"
        if windows != {1}:
            spans = " or ".join(f"{window:,}" for window in sorted(windows))
            caption += f", as a moving average over {spans} {episode}s"
        if runs.run.any():
            caption += ". Bands are 95% confidence intervals over the runs"

        def draw() -> Chart:
            names = self.names(setting)
            smoothed = {
                names[label]: pd.concat(self._smoothed(setting | {"method": label}, columns, count))
                for label, count in episodes.items()
            }
            titles = self.titles.of(pd.concat(smoothed), columns) or {columns[0]: columns[0]}
            # A sweep may move the disturbances, and then the scenario's are not the runs'.
            moved = any(key.startswith("disturbances") for key in self.results.swept)
            marks = [] if moved else disturbed_at(self.results.scenario)
            return learning_curves(smoothed, titles, self.looks, episode, disturbances=marks)

        return Exhibit("learning", f"Learning curves{at_text(setting)}", f"{caption}.", draw)

    def _smoothed(
        self, where: Setting, columns: list[str], episodes: int
    ) -> Iterator[pd.DataFrame]:
        """Reads a few runs at a time, so that memory does not grow with the study."""
        batch, runs = max(1, ROWS_AT_ONCE // episodes), self.results.scenario.runs
        for first in range(0, runs, batch):
            numbers = {"run": range(first, min(first + batch, runs))}
            rows = self.results.select("learning", where | numbers, ["run", "episode", *columns])
            yield from (moving_average(run, columns) for _, run in rows.groupby("run"))


def _numbered(exhibits: Sequence[Exhibit]) -> Iterator[Exhibit]:
    """NAME, NAME-2, NAME-3, ..."""
    for number, exhibit in enumerate(exhibits, 1):
        yield exhibit._replace(name=f"{exhibit.name}-{number}") if number > 1 else exhibit


def at_text(setting: Setting) -> str:
    values = ", ".join(f"{key} = {as_text(value)}" for key, value in setting.items())
    return values and f" at {values}"
