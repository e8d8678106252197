"""Voltage along a feeder, and by phase."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import date2num

from gridsim.viz.axes import clock_ticks, short_labels
from gridsim.viz.chart import Chart
from gridsim.viz.style import LIMIT_LINE, MUTED, WIDE, Look, Size, styled

PHASES = {
    "phase a": Look("#8C510A", marker="o"),
    "phase b": Look("#01665E", marker="s"),
    "phase c": Look("#762A83", marker="^"),
    "three phases": Look(MUTED, marker="D"),
}
NEAR_PU = 0.04  # a limit any further from every voltage would only flatten them
MANY_HOMES = 200

Band = tuple[float, float]


@styled()
def voltage_profile(
    homes: Mapping[str, pd.DataFrame], looks: Mapping[str, Look], band_pu: Band, size: Size = WIDE
) -> Chart:
    """Each group's homes by `distance_km`, with a mark for each other column, in pu."""
    chart, whole = Chart(size), pd.concat(homes)
    axes = chart.panel("Distance from the transformer, m", "Voltage, pu")
    many = max(map(len, homes.values())) > MANY_HOMES
    for label, own in homes.items():
        metres, size_pt = 1000 * own.distance_km, 2 if many else 4.5
        for _, voltage_pu in own.drop(columns="distance_km").items():
            chart.points(axes, label, looks[label], metres, voltage_pu, ms=size_pt, rasterized=many)
            chart.crosses(axes, metres, voltage_pu, _outside(voltage_pu, band_pu))
    _draw_band(chart, axes, whole.drop(columns="distance_km").to_numpy(), band_pu)
    return chart.finished()


@styled()
def phase_voltages(by_method: Mapping[str, pd.DataFrame], band_pu: Band) -> Chart:
    """A panel for each method, whose table has a row for each time and a column for each phase."""
    chart = Chart.of_panels(len(by_method))
    values = pd.concat(by_method).to_numpy()
    for title, own in zip(short_labels(by_method, 44), by_method.values(), strict=True):
        axes = chart.small_multiple(title, "", "Lowest voltage, pu", len(by_method))
        axes.sharey(chart.panels[0])
        times = date2num(own.index)
        chart.curves(axes, {f"phase {p}": (times, own[p]) for p in own}, PHASES, lw=1.1)
        chart.crosses(axes, times.repeat(3), np.ravel(own), _outside(np.ravel(own), band_pu))
        _draw_band(chart, axes, values, band_pu)
        axes.margins(x=0)
        clock_ticks(axes)
    return chart.finished()


def _outside(voltage_pu: np.ndarray, band_pu: Band) -> np.ndarray:
    return (voltage_pu < band_pu[0]) | (voltage_pu > band_pu[1])


def _draw_band(chart: Chart, axes: Axes, voltage_pu: np.ndarray, band_pu: Band) -> None:
    for limit_pu in band_pu:
        if np.nanmin(voltage_pu) - NEAR_PU < limit_pu < np.nanmax(voltage_pu) + NEAR_PU:
            chart.notes["limit"] = axes.axhline(limit_pu, **LIMIT_LINE)
