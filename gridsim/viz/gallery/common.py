"""The figures that results of any kind have."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import pandas as pd

from gridsim.experiments.results import Results
from gridsim.viz.figures.comparison import method_metrics, sweep_curves
from gridsim.viz.figures.learning import averaging_window, learning_curves
from gridsim.viz.style import Chart, method_looks
from gridsim.viz.wording import column_titles, episode_name, objective_titles

MOST_SWEEP_FIGURES = 4
MOST_PANELS = 4


class Exhibit(NamedTuple):
    name: str  # for files, and for `draw`
    title: str
    caption: str
    draw: Callable[[], Chart]


class Gallery:
    """A subclass adds its kind's figures in `details`."""

    sweep_metrics: tuple[str, ...] = ()  # by default, the first of the headline metrics
    limits: dict[str, float] = {}

    def __init__(self, results: Results) -> None:
        self.results, self.runs = results, results.runs
        self.kind = results.scenario.kind
        self.looks, self.titles = method_looks(results.scenario), column_titles(self.kind)
        self.swept = list(getattr(results, "swept", ()))
        # Figures of single runs show a study's last setting.
        self.setting = self.runs[self.swept].iloc[-1].to_dict()
        self.at_setting = _describe(self.setting)

    def exhibits(self) -> Iterator[Exhibit]:
        yield from self._sweeps() if self.swept else self._comparison()
        yield from self.details()
        yield from self._learning()

    def details(self) -> Iterator[Exhibit]:
        yield from ()

    def table(self, name: str) -> pd.DataFrame:
        """A table's rows at the setting that is shown; none if the table was not kept."""
        rows = self.results.tables.get(name, pd.DataFrame(columns=["method", "run"]))
        for key, value in self.setting.items():
            if key in rows:
                rows = rows[rows[key].isna() if pd.isna(value) else rows[key] == value]
        return rows

    def first_runs(self, name: str) -> dict[str, pd.DataFrame]:
        """Each method's rows of a table in its first run."""
        rows = self.table(name)
        rows = rows[rows.run == rows.run.min()]
        return {str(label): own for label, own in rows.groupby("method", observed=True)}

    def _metrics(self, *chosen: str) -> dict[str, str]:
        present = (
            m for m in chosen or self.titles if m in self.runs and self.runs[m].notna().any()
        )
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
            parts = list(self.runs.groupby(rest, observed=True, sort=False, dropna=False))
        caption = "Means over the runs, with 95% confidence intervals."
        if len(parts) > MOST_SWEEP_FIGURES:
            caption += f" The first {MOST_SWEEP_FIGURES} of {len(parts)} settings are drawn."
        metrics = self._metrics(*self.sweep_metrics)
        for number, (values, runs) in enumerate(parts[:MOST_SWEEP_FIGURES], 1):
            yield Exhibit(
                "sweep" if number == 1 else f"sweep-{number}",
                f"The effect of {along}{_describe(dict(zip(rest, values, strict=True)))}",
                caption,
                partial(sweep_curves, runs, along, metrics, self.looks, self.limits),
            )

    def _learning(self) -> Iterator[Exhibit]:
        rows = self.table("learning")
        if rows.empty:
            return
        objectives = objective_titles(self.kind, rows.drop(columns=self.swept, errors="ignore"))
        runs, episode = dict[str, list[pd.DataFrame]](), episode_name(self.kind)
        rows = rows[["method", "run", "episode", *objectives]]
        for (label, _), run in rows.groupby(["method", "run"], observed=True):
            runs.setdefault(str(label), []).append(run)
        windows = sorted({averaging_window(len(own[0])) for own in runs.values()})
        caption = f"Each {episode} of training, exploration included"
        if windows != [1]:
            caption += f", as a moving average over {' or '.join(map(str, windows))} {episode}s"
        caption += ". Bands are 95% confidence intervals over the runs." if rows.run.any() else "."
        draw = partial(learning_curves, runs, objectives, self.looks, episode)
        yield Exhibit("learning", f"Learning curves{self.at_setting}", caption, draw)


def _describe(setting: dict) -> str:
    return "".join(f", {key} = {value}" for key, value in setting.items())
