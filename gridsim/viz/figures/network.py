"""A network as a map, coloured by a power flow."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize

from gridsim.engine.simulation import Metric
from gridsim.experiments.breaches import MARK, marks
from gridsim.experiments.cells import quantity
from gridsim.experiments.weakest import LOADING, LOW_VOLTAGE, place_name, worst_row
from gridsim.scenario.base import Scenario
from gridsim.viz.chart import Chart, sample
from gridsim.viz.style import ALARM, FAINT, INK, MUTED, PALETTE, VIOLATION, WIDE, Size, styled

FULL_SCALE_PERCENT = 150
LOADING_COLOURS = LinearSegmentedColormap.from_list(
    "loading", [(0, "#C3CDD6"), (0.4, "#F0C419"), (100 / FULL_SCALE_PERCENT, ALARM), (1, "#4D0013")]
).with_extremes(bad="#E2E2E2")
CROWDED_BUSES = 150
VOLTAGE_COLOURS = colormaps["PRGn"].with_extremes(bad=FAINT)
VOLTAGE_BAND_PU = 0.06
FEW_TRANSFORMERS = 3


@styled()
def network_state(
    table: pd.DataFrame,
    scenario: Scenario,
    voltage: Metric = LOW_VOLTAGE,
    ringed: tuple[str, np.ndarray] | None = None,
    size: Size = WIDE,
) -> Chart:
    """A `map_table`, with its most loaded branch and its worst voltage pointed out.

    `ringed` says what a ring means, and gives the buses that get one. A crowded map omits those.
    """
    chart = Chart(size)
    axes = chart.panel()
    axes.set_axis_off()
    # A transformer's square is nearer to its low-voltage end.
    table = table.assign(
        at_x=((table.x + 2 * table.to_x) / 3).fillna(table.x),
        at_y=((table.y + 2 * table.to_y) / 3).fillna(table.y),
    )
    buses = table[table.table == "bus"].drop_duplicates("label", keep="last")
    links = table[table.to_x.notna()]
    crowded = len(buses) > CROWDED_BUSES
    area = float(np.clip(400 * size[0] / len(buses), 11, 90))
    lines = LineCollection(
        list(links[["x", "y", "to_x", "to_y"]].to_numpy().reshape(-1, 2, 2)),
        array=links.loading_percent,
        cmap=LOADING_COLOURS,
        norm=Normalize(0, FULL_SCALE_PERCENT),
        linewidths=1.2 if crowded else 2.5,
        rasterized=crowded,
    )
    axes.add_collection(lines)
    band = np.fmax(abs(buses.voltage_pu - 1).max(), VOLTAGE_BAND_PU)
    dots = axes.scatter(
        buses.x,
        buses.y,
        area,
        buses.voltage_pu,
        cmap=VOLTAGE_COLOURS,
        norm=Normalize(1 - band, 1 + band),
        edgecolors=MUTED,
        linewidths=0.15 if crowded else 0.6,
        zorder=3,
        plotnonfinite=True,
        rasterized=crowded,
    )
    if len(own := links[links.table.str.startswith("trafo")]):
        colours = LOADING_COLOURS(own.loading_percent / FULL_SCALE_PERCENT)
        square = 120 if len(own) <= FEW_TRANSFORMERS else 50
        axes.scatter(own.at_x, own.at_y, square, colours, marker="s", zorder=4)
        chart.notes["transformer"] = sample(marker="s", ls="", color=MUTED)
    for metric, column, marker in ((LOADING, "loading_percent", "D"), (voltage, "voltage_pu", "v")):
        if table[column].count():
            worst = table.loc[worst_row(table[column], metric)]
            breaks = bool(marks({metric.name: worst[column]}, scenario))
            style: dict[str, Any] = {"marker": marker, "ls": "", "mfc": "none", "mew": 1.8}
            style["mec"] = VIOLATION["color"] if breaks else PALETTE[0]
            axes.plot(worst.at_x, worst.at_y, ms=17, zorder=5, clip_on=False, **style)
            name = f"{place_name(worst.kind, worst['name'])}: {quantity(worst[column], metric)}"
            chart.names[name + MARK * breaks] = sample(ms=8, **style)
    if ringed and not crowded:
        rings = buses[buses.label.isin(ringed[1])]
        ring: dict[str, Any] = {"marker": "o", "ls": "", "mfc": "none", "mec": INK, "mew": 1.4}
        axes.plot(rings.x, rings.y, ms=1.7 * area**0.5, clip_on=False, **ring)
        chart.notes[ringed[0]] = sample(ms=9, **ring)
    axes.margins(0.05)
    if buses.voltage_pu.count():
        chart.colorbar(dots, label="Voltage, pu", fraction=0.06, pad=0.6 / size[0])
    chart.colorbar(lines, label="Loading, %", extend="max", fraction=0.06, pad=0.02)
    return chart.finished()
