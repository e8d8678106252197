"""What is in the homes: the devices' power, their stores, and the bills."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.dates import date2num

from gridsim.experiments.glossary import CURRENCY
from gridsim.viz.axes import clock_ticks, fit_range, short_labels, step_edges
from gridsim.viz.chart import Chart, swatch
from gridsim.viz.style import FAINT, INK, LIMIT_LINE, WIDE, Look, Size, styled

# The columns of the grid table that are stacked, each with its name and colour.
POWERS = {
    "base_load_kw": ("base load", FAINT),
    "heat_pump_kw": ("heat pumps", "#EE8866"),
    "own_kw": ("your devices", "#AA4499"),
    "charging_kw": ("cars", "#4477AA"),
    "pv_kw": ("solar", "#EEDD88"),
    "battery_kw": ("batteries", "#44BB99"),
}
STORES = {
    "car": "Cars' charge, %",
    "battery": "Batteries' charge, %",
    "heat_pump": "Warmth, % of comfort band",
}
MOST_BANDS = 3  # more would be one blur
MOST_MARKED_HOMES = 60


@styled()
def device_power(by_method: Mapping[str, pd.DataFrame], size: Size = WIDE) -> Chart:
    """Each of POWERS by the steps' starts. What is drawn rises from zero, and the rest hangs."""
    chart = Chart.of_panels(len(by_method), size)
    for title, own in zip(short_labels(by_method, 44), by_method.values(), strict=True):
        axes = chart.small_multiple(title, "", "Power, kW", len(by_method))
        axes.sharey(chart.panels[0])
        columns = [name for name in POWERS if name in own and own[name].any()]
        times, power_kw = (
            step_edges(own.index).repeat(2)[1:-1],
            own[columns].to_numpy().repeat(2, 0),
        )
        for part_kw in (power_kw.clip(min=0), power_kw.clip(max=0)):
            for column, height, top in zip(columns, part_kw.T, part_kw.cumsum(1).T, strict=True):
                name, colour = POWERS[column]
                axes.fill_between(times, top - height, top, color=colour, lw=0)
                chart.notes[name] = swatch(colour)
        (chart.notes["net"],) = axes.plot(times, power_kw.sum(axis=1), color=INK, lw=1)
        axes.set(xlim=times[[0, -1]])
        clock_ticks(axes, most=7)
    return chart.finished()


@styled()
def stores(soc: Mapping[str, pd.DataFrame], looks: Mapping[str, Look], size: Size = WIDE) -> Chart:
    """A panel for each kind of device. Each method's table is its `store_levels`."""
    kinds = list(next(iter(soc.values())).columns.unique(0))
    chart = Chart(size, 1, len(kinds))
    for kind in kinds:
        axes = chart.panel("", STORES.get(kind, f"{kind}, % full"))
        percent = {label: 100 * own[kind] for label, own in soc.items()}
        curves = {label: (date2num(own.index), own["mean"]) for label, own in percent.items()}
        chart.curves(axes, curves, looks)
        for label, own in percent.items() if len(soc) <= MOST_BANDS else ():
            colour = looks[label].colour
            axes.fill_between(curves[label][0], own["min"], own["max"], fc=colour, alpha=0.12)
            chart.notes["range over the devices"] = swatch(FAINT)
        if kind == "heat_pump":
            chart.notes["too cold below this"] = axes.axhline(0, **LIMIT_LINE)
        axes.set_xlim(next(iter(curves.values()))[0][[0, -1]])
        fit_range(axes.yaxis, axes.dataLim.intervaly)
        clock_ticks(axes, most=10 if len(kinds) == 1 else 5)
    return chart.finished()


def store_levels(agents: pd.DataFrame) -> pd.DataFrame:
    """By `step`, for each `device` that has a store: the `min`, `mean` and `max` of its `soc`."""
    kinds = agents[agents.device != "pv"].groupby("device", observed=True, sort=False)
    return pd.concat(
        {kind: own.groupby("step").soc.agg(["min", "mean", "max"]) for kind, own in kinds}, axis=1
    )


@styled()
def home_bills(bills: Mapping[str, pd.Series], looks: Mapping[str, Look]) -> Chart:
    """Each method's bills, from the lowest to the highest."""
    chart = Chart(WIDE)
    axes = chart.panel(
        "Homes, from the lowest bill to the highest", f"Bill, in {CURRENCY}", whole="x"
    )
    curves = {label: (np.arange(len(own)) + 1, np.sort(own)) for label, own in bills.items()}
    chart.curves(axes, curves, looks, MOST_MARKED_HOMES, ms=3.5)
    return chart.finished()
