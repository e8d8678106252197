"""Cars and their transformer: load and charge."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.patches import Rectangle

from gridsim.viz.style import (
    FAINT,
    INK,
    PALETTE,
    WIDE,
    Chart,
    Look,
    Size,
    clock_ticks,
    step_edges,
    whole_ticks,
)

MOST_SEPARATE_CARS = 60
CAR_STATES = {"charging": PALETTE[2], "plugged in": PALETTE[0], "away": FAINT}


def transformer_load(
    load_kw: pd.DataFrame,
    base_kw: pd.Series,
    rating_kva: float,
    looks: Mapping[str, Look],
    size: Size = WIDE,
    apart: bool = False,
) -> Chart:
    """Each method's load (a column) over the base load. Both are indexed by the steps' starts.

    `apart` gives each method its own panel.
    """
    groups = [[label] for label in load_kw] if apart else [list(load_kw)]
    columns = 1 + (len(groups) > 1)
    rows = -(-len(groups) // columns)
    chart, key = Chart((size[0], size[1] * (0.6 + 0.4 * rows))), dict[str, Artist]()
    edges = step_edges(base_kw.index)
    values = np.array([0, rating_kva, *base_kw, *load_kw.to_numpy().ravel()])
    for place, labels in enumerate(groups):
        y_label = "Load, kW" if apart else "Transformer load, kW"
        axes = chart.panel("", "" if place % columns else y_label, rows, columns, place + 1)
        axes.set(xlim=(edges[0], edges[-1]), ylim=(np.nanmin(values), 1.08 * np.nanmax(values)))
        # `stairs` would draw the same, but takes several times as long to find its limits.
        times = edges.repeat(2)[1:-1]
        base = axes.fill_between(times, base_kw.to_numpy().repeat(2), color=FAINT, lw=0)
        for label in labels:
            look, own_kw = looks[label], load_kw[label].to_numpy().repeat(2)
            (key[label],) = axes.plot(times, own_kw, color=look.colour, ls=look.dashes, lw=1.2)
        rating = axes.axhline(rating_kva, color=INK, ls=":", lw=1.2)
        clock_ticks(axes)
    chart.key(key | {"base load": base, f"rating, {rating_kva:,.0f} kVA": rating})
    return chart


def duration_curves(
    values: Mapping[str, pd.Series],
    title: str,
    looks: Mapping[str, Look],
    limit: float | None = None,
    size: Size = WIDE,
) -> Chart:
    """For what share of the time each method's value is exceeded."""
    chart, key = Chart(size), dict[str, Artist]()
    axes = chart.panel("Share of the time at or above this level, %", title)
    shares = np.linspace(0, 1, 200) ** 2  # finest where the curve is steepest
    for label, own in values.items():
        look = looks[label]
        (key[label],) = axes.plot(
            100 * shares, np.nanquantile(own, 1 - shares), color=look.colour, ls=look.dashes
        )
    if limit:
        key["rating"] = axes.axhline(limit, color=INK, ls=":", lw=1.2)
    axes.set(xlim=(-0.5, 100), ylim=(0, None))
    chart.key(key)
    return chart


def charge_by_time(
    soc: Mapping[str, pd.DataFrame], looks: Mapping[str, Look], size: Size = WIDE
) -> Chart:
    """Each method's state of charge by time: the `mean` over its cars, from `min` to `max`."""
    chart, key = Chart(size), dict[str, Artist]()
    axes = chart.panel("", "State of charge, %")
    for label, own in soc.items():
        percent, look = 100 * own, looks[label]
        (key[label],) = axes.plot(percent["mean"], color=look.colour, ls=look.dashes)
        low, high = percent["min"], percent["max"]
        axes.fill_between(own.index, low, high, color=look.colour, alpha=0.1, lw=0)
    axes.margins(x=0)
    clock_ticks(axes)
    chart.key(key)
    return chart


def car_charges(soc: np.ndarray, state: np.ndarray, size: Size = WIDE) -> Chart:
    """A bar for each car, coloured by its state: a position in CAR_STATES.

    Many cars are sorted by state and charge, which stays legible at any number.
    """
    chart, few = Chart(size), len(soc) <= MOST_SEPARATE_CARS
    axes = chart.panel("Car" if few else "Cars, sorted", "State of charge, %")
    order = np.arange(len(soc)) if few else np.lexsort((soc, state))
    percent, state, key = 100 * soc[order], state[order], dict[str, Artist]()
    for code, (name, colour) in enumerate(CAR_STATES.items()):
        cars = np.flatnonzero(state == code)
        if few:
            axes.bar(cars, percent[cars], color=colour)
        elif len(cars):
            axes.fill_between(cars + 0.5, percent[cars], step="mid", color=colour, lw=0)
        key[f"{name}: {len(cars):,}"] = Rectangle((0, 0), 1, 1, color=colour)
    axes.set(xlim=(-0.6, len(soc) - 0.4), ylim=(0, 100))
    whole_ticks(axes.xaxis)
    chart.key(key)
    return chart
