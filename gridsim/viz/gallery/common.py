"""The figures that results of any kind have."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd

from gridsim.experiments.results import Results
from gridsim.experiments.statistics import within_limits
from gridsim.viz.figures.comparison import method_metrics, sweep_curves
from gridsim.viz.figures.learning import averaging_window, learning_curves, moving_average
from gridsim.viz.style import Chart, method_looks
from gridsim.viz.wording import column_titles, disturbed_at, episode_name, objective_titles

MOST_SWEEP_FIGURES = 4
MOST_PANELS = 4
ROWS_AT_ONCE = 400_000


class Exhibit(NamedTuple):
    name: str  # for files, and for `draw`
    title: str
    caption: str
    draw: Callable[[], Chart]


class Gallery:
    """A subclass adds its kind's figures in `details`."""

    sweep_metrics: tuple[str, ...] = ()  # by default, the first of the headline metrics

    def __init__(self, results: Results) -> None:
        self.results, self.kind, self.swept = results, results.scenario.kind, results.swept
        self.runs = results.runs.assign(within=within_limits(results))
        self.looks, self.titles = method_looks(results.scenario), column_titles(self.kind)
        # Figures of single runs show a study's last setting.
        last = self.runs.sort_values(self.swept, kind="stable").tail(1)
        self.setting = {key: last[key].item() for key in self.swept}
        self.at_setting = _describe(self.setting)

    def exhibits(self) -> Iterator[Exhibit]:
        yield from self._sweeps() if self.swept else self._comparison()
        yield from self.details()
        yield from self._learning()

    def details(self) -> Iterator[Exhibit]:
        yield from ()

    def first_runs(
        self, name: str, columns: Sequence[str], **where: Any
    ) -> dict[str, pd.DataFrame]:
        """Each method's first run in a table, with those of the columns that it has.

        A study may keep no such table, or none for a method whose run failed.
        """
        present = self.results.columns(name) if name in self.results.tables else []
        if not (columns := [column for column in columns if column in present]):
            return {}
        rows = self.results.select(name, self.setting | {"run": 0} | where, ["method", *columns])
        return {str(label): own for label, own in rows.groupby("method", observed=True)}

    def _metrics(self, *chosen: str) -> dict[str, str]:
        names = dict.fromkeys(chosen or self.titles)
        present = (name for name in names if name in self.runs and self.runs[name].count())
        return {name: self.titles.get(name, name) for name in islice(present, MOST_PANELS)}

    def _comparison(self) -> Iterator[Exhibit]:
        if len(self.runs) > 1 and (metrics := self._metrics()):
            caption = "The table's first columns, with the runs behind each mean."
            draw = partial(method_metrics, self.runs, metrics, self.looks)
            yield Exhibit("comparison", "Methods compared", caption, draw)

    def _sweeps(self) -> Iterator[Exhibit]:
        """The key with most values runs along the axis; each setting of the rest has a figure."""
        along, *rest = sorted(self.swept, key=lambda key: -self.runs[key].nunique())
        parts: list = [((), self.runs)]
        if rest:
            parts = list(self.runs.groupby(rest, observed=True))
        caption = "Means over the runs, with 95% confidence intervals."
        if len(parts) > MOST_SWEEP_FIGURES:
            caption += f" The first {MOST_SWEEP_FIGURES} of {len(parts)} settings are drawn."
        limits = {
            name: [bound for bound in (limit.min, limit.max) if bound is not None]
            for name, limit in self.results.scenario.limits.items()
        }
        usual = self.sweep_metrics or tuple(self.titles)
        metrics = self._metrics(*usual[:2], *limits, *usual[2:])
        for number, (values, runs) in enumerate(parts[:MOST_SWEEP_FIGURES], 1):
            yield Exhibit(
                "sweep" if number == 1 else f"sweep-{number}",
                f"The effect of {along}{_describe(dict(zip(rest, values, strict=True)))}",
                caption,
                partial(sweep_curves, runs, along, metrics, self.looks, limits),
            )

    def _learning(self) -> Iterator[Exhibit]:
        if not (learners := self.first_runs("learning", ["episode"])):
            return
        columns = [name for name in self.results.columns("learning") if name not in self.swept]
        objectives, episode = objective_titles(self.kind, columns), episode_name(self.kind)
        windows = sorted({averaging_window(len(run)) for run in learners.values()})
        caption = f"Each {episode} of training, exploration included"
        if windows != [1]:
            caption += f", as a moving average over {' or '.join(map(str, windows))} {episode}s"
        if self.runs.run.any():
            caption += ". Bands are 95% confidence intervals over the runs"

        def draw() -> Chart:
            runs = {
                label: list(self._smoothed(label, list(objectives), len(first)))
                for label, first in learners.items()
            }
            marks = disturbed_at(self.results.scenario)
            return learning_curves(runs, objectives, self.looks, episode, disturbances=marks)

        yield Exhibit("learning", f"Learning curves{self.at_setting}", f"{caption}.", draw)

    def _smoothed(self, label: str, columns: list[str], episodes: int) -> Iterator[pd.DataFrame]:
        """Reads a few runs at a time, so that memory does not grow with the study."""
        batch = max(1, ROWS_AT_ONCE // episodes)
        for first in range(0, self.results.scenario.runs, batch):
            numbers = range(first, min(first + batch, self.results.scenario.runs))
            where = self.setting | {"method": label, "run": numbers}
            rows = self.results.select("learning", where, ["run", "episode", *columns])
            yield from (moving_average(run, columns) for _, run in rows.groupby("run"))


def _describe(setting: dict) -> str:
    return "".join(f", {key} = {value}" for key, value in setting.items())
