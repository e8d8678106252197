"""Methods side by side: each run's metrics, and metrics against a swept key.

Both take the runs table, with a column `within`: whether the run kept to every limit.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from scipy.special import stdtrit

from gridsim.viz.style import (
    ALARM,
    FAINT,
    INK,
    LOG_BEYOND,
    WIDE,
    Chart,
    Look,
    Size,
    floor_at_zero,
    log_scale,
    name_ticks,
    whole_ticks,
)


def half_interval(standard_error: Any, runs: Any) -> Any:
    """Half of Student's 95% confidence interval of a mean. NaN for a single run."""
    return stdtrit(runs - 1, 0.975) * standard_error


def infeasible_mark() -> Line2D:
    return Line2D([], [], color=ALARM, marker="x", ls="", mew=1.6)


def method_metrics(
    runs: pd.DataFrame, metrics: Mapping[str, str], looks: Mapping[str, Look]
) -> Chart:
    """A panel for each metric (column: title) and a row for each method, with every run shown."""
    by_method = dict(list(runs.groupby("method", observed=True)))
    chart = Chart((WIDE[0], 1.2 + 0.3 * len(by_method)))
    for place, (column, title) in enumerate(metrics.items(), 1):
        axes = chart.panel(title, "", 1, len(metrics), place)
        for row, (label, own) in enumerate(by_method.items()):
            values, colour = own[column], looks[str(label)].colour
            level = np.full(len(own), row + 0.25)
            feasible = own.within.to_numpy()
            axes.plot(values[feasible], level[feasible], ".", color=colour, alpha=0.5, ms=5)
            axes.plot(values[~feasible], level[~feasible], "x", color=ALARM, ms=4)
            spread = half_interval(values.sem(), values.count())
            axes.errorbar(values.mean(), row, xerr=spread, fmt="o", color=colour, ms=6)
        name_ticks(axes.yaxis, by_method if place == 1 else [""] * len(by_method))
        axes.set_ylim(len(by_method) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=3)
        axes.grid(axis="x", color=FAINT, linewidth=0.6)
        low, high = runs[column].min(), runs[column].max()
        if low > 0 and high > LOG_BEYOND**2 * low:
            log_scale(axes.xaxis, low, high)
            axes.locator_params(axis="x", numticks=3)
        else:
            floor_at_zero(axes.xaxis, runs[column])
    key: dict[str, Artist] = {
        "mean and 95% interval": Line2D([], [], color=INK, marker="o"),
        "one run": Line2D([], [], color=INK, marker=".", ls="", alpha=0.5),
    }
    chart.key(key if runs.within.all() else key | {"infeasible or past a limit": infeasible_mark()})
    return chart


def sweep_curves(
    runs: pd.DataFrame,
    swept: str,
    metrics: Mapping[str, str],
    looks: Mapping[str, Look],
    limits: Mapping[str, list[float]],
    size: Size = WIDE,
) -> Chart:
    """Each metric against one swept key. `limits` draws a line across a metric's panel."""
    columns = 2 if len(metrics) == 4 else min(len(metrics), 3)
    rows = -(-len(metrics) // columns)
    chart, key = Chart((size[0], size[1] * (0.2 + 0.8 * rows))), dict[str, Artist]()
    numeric = pd.api.types.is_numeric_dtype(runs[swept]) and runs[swept].dtype != bool
    codes, names = pd.factorize(runs[swept].astype(str))
    runs = runs.assign(_x=runs[swept] if numeric else codes)
    marks: dict[str, Artist] = {}
    for place, (column, title) in enumerate(metrics.items(), 1):
        axes = chart.panel(swept, title, rows, columns, place)
        for label, own in runs.groupby("method", observed=True):
            groups, look = own.groupby("_x"), looks[str(label)]
            mean = groups[column].mean()
            spread = half_interval(groups[column].sem(), groups[column].count())
            (key[str(label)],) = axes.plot(
                mean, color=look.colour, ls=look.dashes, marker=look.marker, ms=5, lw=1.4
            )
            axes.vlines(mean.index, mean - spread, mean + spread, color=look.colour, lw=1)
            if len(infeasible := mean[~groups["within"].all()]):
                axes.plot(infeasible, look.marker, color=look.colour, mfc="white", ms=6, zorder=3)
                marks["hollow: infeasible or past a limit"] = Line2D(
                    [], [], color=INK, marker="o", mfc="white", ls=""
                )
        for bound in limits.get(column, ()):
            marks["limit"] = axes.axhline(bound, color=INK, ls=":", lw=1.2)
        if not numeric:
            name_ticks(axes.xaxis, names, 30)
            if sum(map(len, names)) > 90 / columns:
                for name in axes.get_xticklabels():
                    name.set(rotation=25, ha="right")
        elif pd.api.types.is_integer_dtype(runs[swept]):
            whole_ticks(axes.xaxis)
        floor_at_zero(axes.yaxis, runs[column])
    chart.key(key | marks)
    return chart
