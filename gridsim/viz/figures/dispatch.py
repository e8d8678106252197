"""Generators: schedules, the cost-emission front, and the network's loading."""

from collections.abc import Mapping
from itertools import cycle
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from gridsim.viz.figures.comparison import infeasible_mark
from gridsim.viz.style import (
    ALARM,
    INK,
    LOG_BEYOND,
    MUTED,
    WIDE,
    Chart,
    Look,
    Size,
    log_scale,
    plain,
    shortened,
    whole_ticks,
)

# Tol's light and muted colours. With more units than these the colours repeat, unnamed.
UNIT_COLOURS = (
    "#4477AA",
    "#99DDFF",
    "#44BB99",
    "#EEDD88",
    "#EE8866",
    "#FFAABB",
    "#AA4499",
    "#BBCC33",
    "#117733",
    "#BBBBBB",
    "#882255",
    "#77AADD",
    "#999933",
)


class Schedule(NamedTuple):
    power_mw: pd.DataFrame  # a row for each hour so far, and a column for each unit
    hours: pd.DataFrame  # demand_mw in every hour; loss_mw and violation_mw, NaN if still to come


def schedules(by_title: Mapping[str, Schedule], size: Size = WIDE) -> Chart:
    """Stacked output against demand and losses, with each hour of violation marked."""
    columns = min(len(by_title), 2 if len(by_title) <= 4 else 3)
    rows = -(-len(by_title) // columns)
    chart = Chart((size[0], size[1] * (0.3 + 0.7 * rows)))
    key: dict[str, Artist] = {}
    top_mw = max(
        np.nanmax([*own.power_mw.sum(axis=1), *own.hours.demand_mw]) for own in by_title.values()
    )
    for place, (title, schedule) in enumerate(by_title.items()):
        x_label = "Hour" if place + columns >= len(by_title) else ""
        axes = chart.panel(
            x_label, "" if place % columns else "Output, MW", rows, columns, place + 1
        )
        axes.set_title(plain(shortened(title, 110 // columns)), fontsize=10, loc="left")
        key |= _stack(axes, schedule, 1.12 * top_mw)
    chart.key(key)
    return chart


def _stack(axes: Axes, schedule: Schedule, top_mw: float) -> dict[str, Artist]:
    power_mw, hours = schedule
    edges, units = np.arange(len(hours) + 1) + 0.5, power_mw.shape[1]
    floor, key = np.zeros(len(power_mw)), dict[str, Artist]()
    for (name, output_mw), colour in zip(power_mw.items(), cycle(UNIT_COLOURS)):
        if len(floor):
            ceiling = floor + output_mw.to_numpy()
            steps = (
                np.repeat(edges[: len(floor) + 1], 2)[1:-1],
                floor.repeat(2),
                ceiling.repeat(2),
            )
            axes.fill_between(*steps, color=colour, lw=0, rasterized=power_mw.size > 2000)
            floor = ceiling
        if units <= len(UNIT_COLOURS):
            key[f"{name} "] = Rectangle((0, 0), 1, 1, color=colour)
    key["demand"] = axes.stairs(hours.demand_mw, edges, baseline=None, color=INK, lw=1.4)
    if (hours.loss_mw > 0).any():
        needed_mw = hours.demand_mw + hours.loss_mw
        key["with losses"] = axes.stairs(needed_mw, edges, baseline=None, color=INK, lw=1, ls=":")
    if len(broken := np.flatnonzero(hours.violation_mw > 0)):
        axes.plot(broken + 1, np.full(len(broken), 0.96 * top_mw), "x", color=ALARM, mew=1.6)
        key["violation"] = infeasible_mark()
    axes.set(xlim=(edges[0], edges[-1]), ylim=(min(0, power_mw.min(axis=None)), top_mw))
    whole_ticks(axes.xaxis)
    return key


def cost_and_emissions(
    runs: pd.DataFrame,
    front: pd.DataFrame | None,
    titles: Mapping[str, str],
    looks: Mapping[str, Look],
    size: Size = WIDE,
) -> Chart:
    """Each run's `cost` and `emissions` against the Pareto front. Infeasible runs are hollow."""
    chart, key = Chart(size), dict[str, Artist]()
    axes = chart.panel(titles["cost"], titles["emissions"])
    if front is not None:
        front = front.sort_values("cost")
        (key["Pareto front"],) = axes.plot(front.cost, front.emissions, ".-", color=MUTED, ms=4)
        best = front[front.best_compromise.astype(bool)]
        (key["best compromise"],) = axes.plot(
            best.cost, best.emissions, "o", ms=12, mfc="none", mec=MUTED, mew=1.2
        )
    for (label, feasible), own in runs.groupby(["method", "feasible"], observed=True):
        look = looks[str(label)]
        (key[f"{label}{'' if feasible else ', infeasible'}"],) = axes.plot(
            own.cost,
            own.emissions,
            look.marker,
            color=look.colour,
            mfc=look.colour if feasible else "none",
            ms=10 if look.marker == "*" else 6,
        )
    low, high = axes.dataLim.intervaly
    if low > 0 and high > LOG_BEYOND * low:
        log_scale(axes.yaxis, low, high)
    axes.locator_params(axis="x", nbins=round(size[0] * 0.7))
    chart.key(key)
    return chart


def network_loading(
    hours: Mapping[str, pd.DataFrame], looks: Mapping[str, Look], size: Size = WIDE
) -> Chart:
    """The most loaded line and transformer in each hour, by method."""
    chart, key = Chart(size), dict[str, Artist]()
    for place, part in enumerate(("line", "transformer"), 1):
        axes = chart.panel("Hour", f"Most loaded\n{part}, %", 1, 2, place)
        for label, own in hours.items():
            percent, look = own[f"{part}_loading_percent"], looks[label]
            edges = np.arange(len(own) + 1) + 0.5
            key[label] = axes.stairs(
                percent, edges, baseline=None, color=look.colour, ls=look.dashes, lw=1.4
            )
        rating = axes.axhline(100, color=INK, ls=":", lw=1.2)
        axes.set(xlim=(edges[0], edges[-1]), ylim=(0, max(110, axes.get_ylim()[1])))
        whole_ticks(axes.xaxis)
    chart.key(key | {"rating": rating})
    return chart
