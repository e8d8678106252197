"""A pandapower network as a map, coloured by a power flow."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize

from gridsim.experiments.breaches import MARK
from gridsim.viz.chart import Chart, sample
from gridsim.viz.style import ALARM, FAINT, INK, MUTED, PALETTE, VIOLATION, WIDE, Size, styled

FULL_SCALE_PERCENT = 150
LOADING = LinearSegmentedColormap.from_list(
    "loading", [(0, "#C3CDD6"), (0.4, "#F0C419"), (100 / FULL_SCALE_PERCENT, ALARM), (1, "#4D0013")]
).with_extremes(bad="#E2E2E2")
CROWDED_BUSES = 150
VOLTAGE = colormaps["PRGn"].with_extremes(bad=FAINT)
VOLTAGE_BAND_PU = 0.06
FEW_TRANSFORMERS = 3
# Each kind of branch, and the columns of its two ends.
_BRANCHES = (
    ("line", "from_bus", "to_bus"),
    ("impedance", "from_bus", "to_bus"),
    ("trafo", "hv_bus", "lv_bus"),
    ("trafo3w", "hv_bus", "mv_bus"),
    ("trafo3w", "hv_bus", "lv_bus"),
)

Key = tuple[str, int]  # an element's table in the network, and its label there


@dataclass(frozen=True)
class NetworkMap:
    """Where a network's parts are drawn."""

    buses: pd.DataFrame  # x and y
    keys: list[Key]  # of the branches
    branches: np.ndarray  # the x and y of both ends
    switches: np.ndarray  # likewise, for the closed ones that join two buses

    @classmethod
    def of(cls, net: Any) -> Self:
        """At the network's own coordinates if every bus has them, and otherwise as a tree."""
        geo = net.bus.get("geo")
        if geo is not None and geo.notna().all():
            places = {bus: json.loads(point)["coordinates"][:2] for bus, point in geo.items()}
        else:
            places = _tree_layout(net)
        buses = pd.DataFrame.from_dict(places, orient="index", columns=["x", "y"], dtype=float)

        def ends(table: pd.DataFrame, *columns: str) -> np.ndarray:
            return np.stack([buses.reindex(table[column]) for column in columns], axis=1)

        return cls(
            buses,
            [(table, label) for table, *_ in _BRANCHES for label in net[table].index],
            np.concatenate([ends(net[table], *columns) for table, *columns in _BRANCHES]),
            ends(net.switch[(net.switch.et == "b") & net.switch.closed], "bus", "element"),
        )

    def place(self, key: Key) -> np.ndarray:
        """NaN for what is not on the map."""
        if key in self.keys:
            return _middles(self.branches[self.keys.index(key)])
        return self.buses.reindex([key[1] if key[0] == "bus" else None]).to_numpy()[0]


def _middles(ends: np.ndarray) -> np.ndarray:
    return np.average(ends, axis=-2, weights=(1, 2))


def _tree_layout(net: Any) -> dict[int, Any]:
    """Steps from the supply run to the right, and each branch has a row of its own."""
    from pandapower.topology import create_nxgraph  # slow to import

    graph = create_nxgraph(net, multi=False)
    graph.add_edges_from(("supply", bus) for bus in net.ext_grid.bus if bus in graph)
    tree = nx.bfs_tree(graph, "supply")
    depths, rows, leaves = nx.shortest_path_length(tree, "supply"), dict[Any, float](), 0
    for bus in nx.dfs_postorder_nodes(tree, "supply"):
        below = [rows[child] for child in tree[bus]]
        rows[bus] = (min(below) + max(below)) / 2 if below else (leaves := leaves - 1)
    room = 0.08 * max(depths.values())  # for the first transformers and their labels
    return {bus: (depths[bus] + room * min(depths[bus], 2), rows[bus]) for bus in tree}


@styled()
def network_state(
    layout: NetworkMap,
    values: Mapping[Key, float],
    named: Mapping[str, Key],
    ringed: tuple[str, np.ndarray] | None = None,
    size: Size = WIDE,
) -> Chart:
    """Buses by their `values` in pu, and lines and transformers by theirs in percent.

    `named` gives up to two elements to point out. `ringed` gives some buses to mark, and what the
    mark means. A crowded map omits those.
    """
    chart, places = Chart(size), layout.buses
    voltage_pu = np.array([values.get(("bus", label), np.nan) for label in places.index])
    percent = np.array([values.get(key, np.nan) for key in layout.keys])
    axes = chart.panel()
    axes.set_axis_off()
    crowded = len(voltage_pu) > CROWDED_BUSES
    area = float(np.clip(400 * size[0] / len(voltage_pu), 11, 90))
    axes.add_collection(LineCollection(list(layout.switches), colors=FAINT, linewidths=1.2))
    branches = LineCollection(
        list(layout.branches),
        array=percent,
        cmap=LOADING,
        norm=Normalize(0, FULL_SCALE_PERCENT),
        linewidths=1.2 if crowded else 2.5,
        rasterized=crowded,
    )
    axes.add_collection(branches)
    band = np.fmax.reduce(abs(voltage_pu - 1), initial=VOLTAGE_BAND_PU)
    buses = axes.scatter(
        places.x,
        places.y,
        area,
        voltage_pu,
        cmap=VOLTAGE,
        norm=Normalize(1 - band, 1 + band),
        edgecolors=MUTED,
        linewidths=0.15 if crowded else 0.6,
        zorder=3,
        plotnonfinite=True,
        rasterized=crowded,
    )
    if any(windings := [table.startswith("trafo") for table, _ in layout.keys]):
        x, y = _middles(layout.branches[windings]).T
        colours = LOADING(percent[windings] / FULL_SCALE_PERCENT)
        axes.scatter(x, y, 120 if len(x) <= FEW_TRANSFORMERS else 50, colours, marker="s", zorder=4)
        chart.notes["transformer"] = sample(marker="s", ls="", color=MUTED)
    for (name, key), marker in zip(named.items(), "Dv", strict=False):
        style: dict[str, Any] = {"marker": marker, "ls": "", "mfc": "none", "mew": 1.8}
        style["mec"] = VIOLATION["color"] if name.endswith(MARK) else PALETTE[0]
        axes.plot(*layout.place(key), ms=17, zorder=5, clip_on=False, **style)
        chart.names[name] = sample(ms=8, **style)
    if ringed and not crowded:
        rings = layout.buses.reindex(ringed[1])
        ring: dict[str, Any] = {"marker": "o", "ls": "", "mfc": "none", "mec": INK, "mew": 1.4}
        axes.plot(rings.x, rings.y, ms=1.7 * area**0.5, clip_on=False, **ring)
        chart.notes[ringed[0]] = sample(ms=9, **ring)
    axes.margins(0.05)
    chart.colorbar(buses, label="Voltage, pu", fraction=0.06, pad=0.6 / size[0])
    chart.colorbar(branches, label="Loading, %", extend="max", fraction=0.06, pad=0.02)
    return chart.finished()
