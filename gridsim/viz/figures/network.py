"""A pandapower network as a map, coloured by a power flow."""

import json
from dataclasses import dataclass
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.lines import Line2D
from pandapower.topology import create_nxgraph

from gridsim.viz.style import ALARM, FAINT, INK, MUTED, WIDE, Chart, Size

FULL_SCALE_PERCENT = 150
LOADING = LinearSegmentedColormap.from_list(
    "loading", [(0, "#C3CDD6"), (0.4, "#F0C419"), (100 / FULL_SCALE_PERCENT, ALARM), (1, "#4D0013")]
).with_extremes(bad="#EEEEEE")
VOLTAGE = colormaps["PRGn"].with_extremes(bad=FAINT)
VOLTAGE_BAND_PU = 0.06
MOST_LABELLED_TRANSFORMERS = 3


@dataclass(frozen=True)
class NetworkMap:
    """Where a network's parts are drawn."""

    buses: pd.DataFrame  # x and y
    lines: np.ndarray  # by row of net.line: the x and y of both ends
    transformers: np.ndarray  # likewise, by row of net.trafo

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

        return cls(buses, ends(net.line, "from_bus", "to_bus"), ends(net.trafo, "hv_bus", "lv_bus"))


def _tree_layout(net: Any) -> dict[int, Any]:
    """Steps from the supply run to the right, and each branch has a row of its own."""
    graph = create_nxgraph(net, multi=False)
    graph.add_edges_from(("supply", bus) for bus in net.ext_grid.bus if bus in graph)
    tree = nx.bfs_tree(graph, "supply")
    depths, rows, leaves = nx.shortest_path_length(tree, "supply"), dict[Any, float](), 0
    for bus in nx.dfs_postorder_nodes(tree, "supply"):
        below = [rows[child] for child in tree[bus]]
        rows[bus] = (min(below) + max(below)) / 2 if below else (leaves := leaves - 1)
    room = 0.08 * max(depths.values())  # for the first transformers and their labels
    return {bus: (depths[bus] + room * min(depths[bus], 2), rows[bus]) for bus in tree}


def network_state(
    layout: NetworkMap,
    net: Any,
    ringed: tuple[str, np.ndarray] | None = None,
    size: Size = WIDE,
) -> Chart:
    """A solved network: buses by voltage, lines and transformers by loading.

    `ringed` gives some buses to mark, and what the mark means. A crowded map omits it.
    """
    voltage_pu = net.res_bus.vm_pu
    line_percent = net.res_line.loading_percent.to_numpy()
    transformer_percent = net.res_trafo.loading_percent.to_numpy()
    chart = Chart(size)
    axes = chart.add_subplot()
    axes.set_axis_off()
    crowded = len(voltage_pu) > 150
    area = float(np.clip(400 * size[0] / len(voltage_pu), 11, 90))
    loading: dict[str, Any] = {"cmap": LOADING, "norm": Normalize(0, FULL_SCALE_PERCENT)}
    branches = LineCollection(
        [*layout.lines, *layout.transformers],
        array=np.concatenate([line_percent, transformer_percent]),
        linewidths=1.2 if crowded else 2.5,
        rasterized=crowded,
        **loading,
    )
    axes.add_collection(branches)
    places = layout.buses.reindex(voltage_pu.index)
    band = max(VOLTAGE_BAND_PU, np.nan_to_num((voltage_pu - 1).abs().max()))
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
        rasterized=crowded,
    )
    key: dict[str, Artist] = {
        "bus": Line2D([], [], marker="o", ls="", mfc="white", mec=MUTED),
        "transformer": Line2D([], [], marker="s", ls="", color=MUTED),
    }
    if ringed and not crowded:
        rings = layout.buses.reindex(ringed[1])
        style: dict[str, Any] = {"ms": 1.7 * area**0.5, "mew": 1.4}
        axes.plot(rings.x, rings.y, "o", mfc="none", mec=INK, **style)
        key[ringed[0]] = Line2D([], [], marker="o", ls="", mfc="none", mec=INK, ms=9, mew=1.4)
    middles = np.average(layout.transformers, axis=1, weights=(1, 2))
    side = 170 if len(middles) <= MOST_LABELLED_TRANSFORMERS else 50
    axes.scatter(
        middles[:, 0], middles[:, 1], side, transformer_percent, marker="s", zorder=4, **loading
    )
    if len(middles) <= MOST_LABELLED_TRANSFORMERS:
        for middle, percent in zip(middles, transformer_percent, strict=True):
            colour = ALARM if percent > 100 else INK
            axes.annotate(
                f"{percent:.0f}%",
                middle,
                (0, 11),
                textcoords="offset points",
                ha="center",
                color=colour,
                weight="bold",
            )
    axes.margins(0.04)
    for shown, title, extend in (
        (branches, "Loading, %", "max"),
        (buses, "Voltage, pu", "neither"),
    ):
        bar = chart.colorbar(shown, label=title, extend=extend, aspect=28, pad=0.02)
        bar.ax.tick_params(labelsize=8)
    chart.key(key)
    return chart
