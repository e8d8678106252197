"""Methods side by side: each run's metrics, and metrics against a swept key.

Both take the runs table, with a column `within` (whether the run kept to every limit), and
`breaks NAME` for each metric that has one. `limits` draws lines across a metric's panel.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gridsim.experiments.statistics import estimates
from gridsim.viz.axes import LOG_BEYOND, fit_range, name_rows, short_labels
from gridsim.viz.chart import Chart, sample
from gridsim.viz.style import BREAKS, INK, LIMIT_LINE, WIDE, Look, styled

LETTERS_ACROSS = 80  # that fit side by side under a row of panels


def _estimates(runs: pd.DataFrame, column: str, by: list[str]) -> pd.DataFrame:
    """Each group's `mean` from `low` to `high`, and whether it is `within` and `breaks`."""
    runs = runs.assign(breaks=runs.get(f"breaks {column}", False))
    groups = runs.astype({column: float}).groupby(by, observed=True)
    return estimates(groups[column]).assign(within=groups.within.all(), breaks=groups.breaks.any())


@styled()
def method_metrics(
    runs: pd.DataFrame,
    metrics: Mapping[str, str],
    looks: Mapping[str, Look],
    limits: Mapping[str, list[float]],
) -> Chart:
    """A panel for each metric (column: title) and a row for each method, with every run shown."""
    run_rows, labels = pd.factorize(runs.method, sort=True)
    rows, colours = np.arange(len(labels)), [looks[label].colour for label in labels]
    repeated, columns = len(runs) > len(labels), len(metrics) if len(metrics) <= 4 else 3
    stacked = -(-len(metrics) // columns)
    chart = Chart((WIDE[0], 0.4 + stacked * (0.8 + 0.3 * len(labels))), stacked, columns)
    if repeated:
        chart.notes["mean and 95% interval"] = sample(color=INK, marker="o")
        chart.notes["one run"] = sample(color=INK, marker=".", ls="", alpha=0.5)
    for column, title in metrics.items():
        axes = chart.panel(title, grid="both")
        means, values = _estimates(runs, column, ["method"]), runs[column].to_numpy(float)
        faces = np.where(means.within, colours, "white")
        axes.scatter(means["mean"], rows, 36, faces, edgecolors=colours, zorder=3)
        if not means.within.all():
            chart.notes[f"hollow, *: {BREAKS}"] = sample(color=INK, marker="o", mfc="white", ls="")
        beneath = run_rows + 0.27
        if repeated:
            axes.hlines(rows, means.low, means.high, colours)
            axes.scatter(values, beneath, 12, [colours[row] for row in run_rows], alpha=0.5, lw=0)
        for bound in limits.get(column, ()):
            chart.notes["limit"] = axes.axvline(bound, **LIMIT_LINE)
        chart.crosses(axes, values, beneath, runs.get(f"breaks {column}", False))
        leftmost = (len(chart.panels) - 1) % columns == 0
        name_rows(axes, labels) if leftmost else axes.set_yticks(rows, [""] * len(rows))
        axes.set_ylim(len(labels) - 0.4, -0.6)
        axes.margins(x=0.08)
        axes.locator_params("x", nbins=12 // columns)
        fit_range(axes.xaxis, [*values, *limits.get(column, ())], LOG_BEYOND**2)
    return chart.finished()


@styled()
def sweep_curves(
    runs: pd.DataFrame,
    swept: str,
    metrics: Mapping[str, str],
    looks: Mapping[str, Look],
    limits: Mapping[str, list[float]],
) -> Chart:
    """Each metric against one swept key."""
    chart = Chart.of_panels(len(metrics), across=3, rise=0.8)
    codes, values = pd.factorize(runs[swept], sort=True)
    numeric = values.dtype.kind in "iuf"
    runs = runs.assign(x=runs[swept] if numeric else codes)
    for column, title in metrics.items():
        axes = chart.panel(swept, title, whole="x" * (values.dtype.kind != "f"))
        for bound in limits.get(column, ()):
            chart.notes["limit"] = axes.axhline(bound, **LIMIT_LINE)
        _sweep_panel(chart, axes, _estimates(runs, column, ["method", "x"]), looks)
        fit_range(axes.yaxis, [*runs[column], *limits.get(column, ())], LOG_BEYOND**2)
        if numeric:
            # Values that grow by factors, such as 0.01, 0.1 and 1, would crowd at the left.
            crowded = np.median(values) - values[0] < 0.15 * (values[-1] - values[0])
            fit_range(axes.xaxis, values, LOG_BEYOND if crowded else np.inf)
        else:
            names = short_labels(values, 20)
            crowded = len(names) * max(map(len, names)) > LETTERS_ACROSS / chart.columns
            axes.set_xticks(range(len(names)), names, rotation=90 * crowded)
            axes.set_xlim(-0.5, len(names) - 0.5)
    return chart.finished()


def _sweep_panel(chart: Chart, axes: Axes, means: pd.DataFrame, looks: Mapping[str, Look]) -> None:
    by_method = dict(list(means.reset_index().groupby("method", observed=True)))
    chart.curves(axes, {k: (own.x, own["mean"]) for k, own in by_method.items()}, looks, np.inf)
    for label, own in by_method.items():
        look, outside = looks[label], own[~own.within]
        axes.vlines(own.x, own.low, own.high, color=look.colour, lw=1)
        if len(outside):
            hollow: dict[str, Any] = {"mfc": "white", "ms": 7, "ls": "", "zorder": 3}
            axes.plot(outside.x, outside["mean"], marker=look.marker, color=look.colour, **hollow)
            chart.notes[f"hollow: {BREAKS}"] = sample(marker="o", color=INK, **hollow)
        chart.crosses(axes, own.x, own["mean"], own.breaks)


@styled()
def hosting_curves(
    capacities: Mapping[str, pd.Series],
    swept: str,
    tried: Sequence[float],
    looks: Mapping[str, Look],
) -> Chart:
    """The share of each method's runs whose capacity is at least each value that was tried."""
    chart = Chart(WIDE)
    axes = chart.panel(
        swept, "Runs within the limits so far, %", whole="x" * isinstance(tried[0], int)
    )
    curves = {
        label: (tried, [100 * (own >= value).mean() for value in tried])
        for label, own in capacities.items()
    }
    chart.curves(axes, curves, looks, np.inf)
    axes.set_ylim(-4, 104)
    return chart.finished()
