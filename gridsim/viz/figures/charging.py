"""Cars and their transformer: load and charge."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gridsim.viz.axes import clock_ticks, short_labels, step_edges
from gridsim.viz.chart import Chart, swatch
from gridsim.viz.style import FAINT, LIMIT_LINE, PALETTE, WIDE, Look, Size, styled

MOST_SEPARATE_CARS = 60
CAR_STATES = {"charging": PALETTE[2], "plugged in": PALETTE[0], "away": FAINT}


@styled()
def transformer_load(
    load_kw: pd.DataFrame,
    base_kw: pd.Series,
    rating_kva: float,
    looks: Mapping[str, Look],
    size: Size = WIDE,
    apart: bool = False,
    broken: pd.DataFrame | None = None,
) -> Chart:
    """Each method's load (a column) over the base load. Both are indexed by the steps' starts.

    `apart` gives each method its own panel. `broken` says in which steps each breaks a limit.
    """
    groups = [[label] for label in load_kw] if apart else [list(load_kw)]
    titles = short_labels(load_kw, 48) if apart else [""]
    chart = Chart.of_panels(len(groups), size)
    # `stairs` would draw the same, but takes several times as long to find its limits.
    times = step_edges(base_kw.index).repeat(2)[1:-1]
    values = np.concatenate([[0, rating_kva], base_kw, load_kw.to_numpy().ravel()])
    y_label = "Load, kW" if apart else "Transformer load, kW"
    for title, labels in zip(titles, groups, strict=True):
        axes = chart.small_multiple(title, "", y_label, len(groups))
        axes.set(xlim=times[[0, -1]], ylim=(1.08 * np.nanmin(values), 1.08 * np.nanmax(values)))
        axes.fill_between(times, base_kw.to_numpy().repeat(2), color=FAINT, lw=0)
        chart.notes["base load"] = swatch(FAINT)
        chart.notes[f"rating, {rating_kva:,.6g} kVA"] = axes.axhline(rating_kva, **LIMIT_LINE)
        curves = {label: (times, load_kw[label].to_numpy().repeat(2)) for label in labels}
        chart.curves(axes, curves, looks, lw=1.1 if apart else 1.4)
        if broken is not None:
            middles = times.reshape(-1, 2).mean(axis=1).repeat(len(labels))
            chart.crosses(axes, middles, np.ravel(load_kw[labels]), np.ravel(broken[labels]))
        clock_ticks(axes)
    if apart:
        chart.names.clear()
    return chart.finished()


@styled()
def load_duration(loading_percent: Mapping[str, pd.Series], looks: Mapping[str, Look]) -> Chart:
    """For what share of the time each method's loading is exceeded."""
    chart = Chart(WIDE)
    axes = chart.panel("Share of the time at or above this level, %", "Loading, %")
    shares = np.linspace(0, 1, 200) ** 2  # finest where the curve is steepest
    curves = {
        label: (100 * shares, np.nanquantile(own, 1 - shares))
        for label, own in loading_percent.items()
    }
    chart.notes["rating"] = axes.axhline(100, **LIMIT_LINE)
    chart.curves(axes, curves, looks)
    axes.set(xlim=(-0.5, 100), ylim=(0, None))
    return chart.finished()


@styled()
def car_charges(soc: np.ndarray, state: np.ndarray, size: Size = WIDE) -> Chart:
    """A bar for each car, coloured by its state: a position in CAR_STATES.

    Many cars are sorted by state and charge, which stays legible at any number.
    """
    chart, few = Chart(size), len(soc) <= MOST_SEPARATE_CARS
    axes = chart.panel("Car" if few else "Cars, sorted", "State of charge, %", whole="x")
    order = np.arange(len(soc)) if few else np.lexsort((soc, state))
    percent, state = 100 * soc[order], state[order]
    for code, (name, colour) in enumerate(CAR_STATES.items()):
        cars = np.flatnonzero(state == code)
        if few:
            axes.bar(cars, percent[cars], color=colour)
        elif len(cars):
            edges = np.add.outer(cars, [-0.5, 0.5]).ravel()
            axes.fill_between(edges, percent[cars].repeat(2), color=colour, lw=0)
        chart.notes[f"{name}: {len(cars):,}"] = swatch(colour)
    axes.set(xlim=(-0.6, len(soc) - 0.4), ylim=(0, 100))
    return chart.finished()
