"""Generators: schedules, the cost-emission front, and the network's loading."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from gridsim.viz.axes import LOG_BEYOND, fit_range, short_labels
from gridsim.viz.chart import Chart, swatch
from gridsim.viz.style import INK, LIMIT_LINE, MUTED, VIOLATION, WIDE, Look, Size, styled

# Tol's light and muted colours. With more units than these the colours repeat, unnamed.
UNIT_COLOURS = (
    *("#4477AA", "#99DDFF", "#44BB99", "#EEDD88", "#EE8866", "#FFAABB", "#AA4499"),
    *("#BBCC33", "#117733", "#BBBBBB", "#882255", "#77AADD", "#999933"),
)
LOADINGS = {
    "line_loading_percent": "Most loaded line, %",
    "transformer_loading_percent": "Most loaded transformer, %",
}


class Schedule(NamedTuple):
    power_mw: pd.DataFrame  # a row for each hour so far, and a column for each unit
    hours: pd.DataFrame  # demand_mw in every hour; loss_mw and violation_mw, NaN if still to come


def _hour_edges(hours: int) -> np.ndarray:
    """The start and the end of each hour, around 1, 2, 3, ..."""
    return (np.arange(hours + 1) + 0.5).repeat(2)[1:-1]


@styled()
def schedules(by_method: Mapping[str, Schedule], size: Size = WIDE) -> Chart:
    """Stacked output against demand and losses, with each hour of violation marked."""
    chart = Chart.of_panels(len(by_method), size, across=3, rise=0.7)
    extremes_mw = [0.0]
    for power_mw, hours in by_method.values():
        stacks = power_mw.clip(lower=0).sum(axis=1), power_mw.clip(upper=0).sum(axis=1)
        extremes_mw += [*stacks[0], *stacks[1], *hours.demand_mw]
    titles = short_labels(by_method, 100 // chart.columns)
    for title, schedule in zip(titles, by_method.values(), strict=True):
        axes = chart.small_multiple(title, "Hour", "Output, MW", len(by_method))
        axes.set_xlim(0.5, len(schedule.hours) + 0.5)
        axes.set_ylim(np.nanmin(extremes_mw), 1.12 * np.nanmax(extremes_mw))
        _stack_units(chart, axes, schedule.power_mw)
        _mark_demand(chart, axes, schedule.hours)
    return chart.finished()


def _stack_units(chart: Chart, axes: Axes, power_mw: pd.DataFrame) -> None:
    """Output rises from zero. What a unit takes in, as an overrun slack does, hangs below it."""
    edges, output_mw = _hour_edges(len(power_mw)), power_mw.to_numpy(float).T.repeat(2, axis=1)
    for part_mw in filter(np.any, (output_mw.clip(min=0), output_mw.clip(max=0))):
        ceilings = part_mw.cumsum(axis=0)
        y = np.hstack([ceilings, (ceilings - part_mw)[:, ::-1]])
        x = np.broadcast_to(np.append(edges, edges[::-1]), y.shape)
        bands = PolyCollection(list(np.dstack([x, y])), facecolors=UNIT_COLOURS, linewidths=0)
        bands.set_rasterized(power_mw.size > 2000)
        axes.add_collection(bands, autolim=False)
    if power_mw.shape[1] <= len(UNIT_COLOURS):
        chart.names |= zip(power_mw, map(swatch, UNIT_COLOURS), strict=False)


def _mark_demand(chart: Chart, axes: Axes, hours: pd.DataFrame) -> None:
    edges = _hour_edges(len(hours))
    (chart.notes["demand"],) = axes.plot(edges, hours.demand_mw.repeat(2), color=INK)
    if (hours.loss_mw > 0).any():
        needed_mw = (hours.demand_mw + hours.loss_mw).repeat(2)
        (chart.notes["with losses"],) = axes.plot(edges, needed_mw, color=INK, lw=1, ls=":")
    if len(broken := np.flatnonzero(hours.violation_mw > 0)):
        level = np.full(len(broken), 0.96 * axes.get_ylim()[1])
        (chart.notes["violation"],) = axes.plot(broken + 1, level, ms=5, **VIOLATION)


@styled()
def cost_and_emissions(
    runs: pd.DataFrame,
    front: pd.DataFrame | None,
    titles: Mapping[str, str],
    looks: Mapping[str, Look],
    size: Size = WIDE,
) -> Chart:
    """Each run's `cost` and `emissions` against the Pareto front. Those not `within` are hollow."""
    chart = Chart(size)
    axes = chart.panel(titles["cost"], titles["emissions"])
    if front is not None:
        front = front.sort_values("cost")
        best = front[front.best_compromise.astype(bool)]
        (chart.notes["Pareto front"],) = axes.plot(
            front.cost, front.emissions, ".-", color=MUTED, ms=4
        )
        (chart.notes["best compromise"],) = axes.plot(
            best.cost, best.emissions, "o", ms=12, mfc="none", mec=MUTED, mew=1.2
        )
    for (label, within), own in runs.groupby(["method", "within"], observed=True):
        size_pt = 10 if looks[label].marker == "*" else 6
        chart.points(axes, label, looks[label], own.cost, own.emissions, not within, ms=size_pt)
    fit_range(axes.xaxis, axes.dataLim.intervalx)
    fit_range(axes.yaxis, axes.dataLim.intervaly, LOG_BEYOND)
    return chart.finished()


@styled()
def network_loading(
    hours: Mapping[str, pd.DataFrame], looks: Mapping[str, Look], size: Size = WIDE
) -> Chart:
    """The most loaded line and transformer in each hour, by method. A network may lack either."""
    known = [name for name in LOADINGS if any(own[name].count() for own in hours.values())]
    chart = Chart(size, 1, len(known) or len(LOADINGS))
    for name in known or LOADINGS:
        axes = chart.panel("Hour", whole="x")
        axes.set_title(LOADINGS[name])
        chart.notes["rating"] = axes.axhline(100, **LIMIT_LINE)
        curves = {k: (_hour_edges(len(own)), own[name].repeat(2)) for k, own in hours.items()}
        chart.curves(axes, curves, looks)
        for own in hours.values():
            chart.crosses(axes, np.arange(len(own)) + 1, own[name], own[name] > 100)
        axes.set_xlim(0.5, max(map(len, hours.values())) + 0.5)
        axes.set_ylim(0, max(110, axes.get_ylim()[1]))
    return chart.finished()


@styled()
def daily_gaps(days: Mapping[str, pd.DataFrame], looks: Mapping[str, Look]) -> Chart:
    """Each day's `gap_percent`, by method. Infeasible days are hollow."""
    chart = Chart(WIDE)
    axes = chart.panel("Day", "Gap to the day's optimum, %", whole="x")
    for label, own in days.items():
        for feasible, rows in own.groupby("feasible"):
            chart.points(
                axes, label, looks[label], rows.day + 1, rows.gap_percent, not feasible, ms=5
            )
    return chart.finished()


@styled()
def marginal_prices(hours: Mapping[str, pd.DataFrame], looks: Mapping[str, Look]) -> Chart:
    chart = Chart(WIDE)
    axes = chart.panel("Hour", "Marginal price, $/MWh", whole="x")
    curves = {k: (_hour_edges(len(own)), own.marginal_price.repeat(2)) for k, own in hours.items()}
    chart.curves(axes, curves, looks)
    return chart.finished()
