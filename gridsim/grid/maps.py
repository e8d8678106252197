"""A network and one of its power flows as a table, from which a map can be drawn."""

import json
from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from gridsim.engine.kernels import Floats
from gridsim.grid.elements import Network, bus_graph
from gridsim.grid.monitored import Element

# Each table of what joins two buses, and the columns of its two ends.
_BRANCHES = (
    ("switch", "bus", "element"),
    ("line", "from_bus", "to_bus"),
    ("impedance", "from_bus", "to_bus"),
    ("trafo", "hv_bus", "lv_bus"),
    ("trafo3w", "hv_bus", "mv_bus"),
    ("trafo3w", "hv_bus", "lv_bus"),
)
_KEY = ["table", "label"]


def map_layout(net: Network) -> pd.DataFrame:
    """Each bus's `x` and `y`, and each branch's as well as its `to_x` and `to_y`.

    They are the network's own coordinates if every bus has them, and otherwise those of a tree.
    """
    geo = net.bus.get("geo")
    if geo is not None and geo.notna().all():
        places = {bus: json.loads(point)["coordinates"][:2] for bus, point in geo.items()}
    else:
        places = _tree_layout(net)
    nowhere = np.nan, np.nan
    rows = [("bus", bus, *places.get(bus, nowhere), *nowhere) for bus in net.bus.index]
    for name, start, end in _BRANCHES:
        table = net[name]
        if name == "switch":
            table = table[(table.et == "b") & table.closed]
        for label, *ends in zip(table.index, table[start], table[end], strict=True):
            rows.append((name, label, *(at for bus in ends for at in places.get(bus, nowhere))))
    return pd.DataFrame(rows, columns=[*_KEY, "x", "y", "to_x", "to_y"])


def map_table(
    layout: pd.DataFrame,
    branches: Sequence[Element],
    loading_percent: Floats,
    buses: Sequence[Element],
    voltage_pu: Floats,
) -> pd.DataFrame:
    """The layout, with the elements' names and values. An empty array gives none."""
    rows = [(*e, value, np.nan) for e, value in zip(branches, loading_percent, strict=False)]
    rows += [(*e, np.nan, value) for e, value in zip(buses, voltage_pu, strict=False)]
    types = {"label": int, "loading_percent": float, "voltage_pu": float}
    values = pd.DataFrame(rows, columns=[*Element._fields, "loading_percent", "voltage_pu"])
    return layout.merge(values.astype(types), "outer", _KEY)


def _tree_layout(net: Network) -> dict[int, Any]:
    """Steps from the supply run to the right, and each branch has a row of its own."""
    graph = bus_graph(net, multi=False)
    supplies = [*net.ext_grid.bus, *net.gen.bus[net.gen.slack]]
    graph.add_edges_from(("supply", bus) for bus in supplies if bus in graph)
    tree = nx.bfs_tree(graph, "supply")
    depths, rows, leaves = nx.shortest_path_length(tree, "supply"), dict[Any, float](), 0
    for bus in nx.dfs_postorder_nodes(tree, "supply"):
        below = [rows[child] for child in tree[bus]]
        rows[bus] = (min(below) + max(below)) / 2 if below else (leaves := leaves - 1)
    room = 0.08 * max(depths.values())  # for the first transformers and their labels
    return {bus: (depths[bus] + room * min(depths[bus], 2), rows[bus]) for bus in tree}
