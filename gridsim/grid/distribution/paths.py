"""The cables that lie between each home and the supply, and the worst loading among them.

They are all of `feeder.branches` on the way, so a transformer that no agent watches counts too.
On a meshed network the way is the one of least impedance.
"""

from typing import NamedTuple

import numpy as np
import scipy  # it loads scipy.sparse, which is slow, on first use

from gridsim.engine.kernels import Floats, Ints, kernel
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.loading import branch_ends
from gridsim.grid.pandapower_internals import BusBranchModel, bus_rows, has_matrices

SUPPLY = 0


class Paths(NamedTuple):
    """A tree of the cables that feed homes. Its root is `SUPPLY`, and parents come first."""

    branches: Ints  # by node: its position in `feeder.branches`, or -1 for the root
    parents: Ints  # by node: the next one towards the supply
    home_nodes: Ints  # by home: the cable nearest to it, or the root if it has none
    worst_percent: Floats  # by node: scratch


@kernel
def read_cables(paths: Paths, branch_percent: Floats, cable_loading_percent: Floats) -> None:
    """Each home's worst cable, from `flow.branch_loading_percent`. An unknown one counts as 0."""
    worst = paths.worst_percent
    for node in range(1, len(worst)):
        own, above = branch_percent[paths.branches[node]], worst[paths.parents[node]]
        worst[node] = own if own > above else above
    for home in range(len(cable_loading_percent)):
        cable_loading_percent[home] = worst[paths.home_nodes[home]]


def find_paths(feeder: Feeder) -> Paths:
    """The homes of a `grid.script` have no cables here, because its outline has none."""
    nodes, home_nodes = [(-1, SUPPLY)], np.full(len(feeder.home_loads), SUPPLY)
    if has_matrices(feeder.net) and not feeder.grid.script:
        model = BusBranchModel(feeder.net)
        ends, _ = branch_ends(feeder.net, model, feeder.branches)
        branch_of_row = dict(ends[["row", "branch"]].tolist())
        upstream, node_of_bus = _ways_to_supply(model), dict.fromkeys(model.slack.tolist(), SUPPLY)
        for home, bus in enumerate(bus_rows(feeder.net, feeder.home_buses).tolist()):
            way = []
            while bus not in node_of_bus:
                way.append(bus)
                bus = upstream[bus][0]
            node = node_of_bus[bus]
            for bus in reversed(way):
                branch = branch_of_row.get(upstream[bus][1], nodes[node][0])
                if branch != nodes[node][0]:  # three windings make two rows of one branch
                    nodes.append((branch, node))
                    node = len(nodes) - 1
                node_of_bus[bus] = node
            home_nodes[home] = node
    branches, parents = np.array(nodes, np.int64).T.copy()
    return Paths(branches, parents, home_nodes, np.zeros(len(nodes)))


def _ways_to_supply(model: BusBranchModel) -> dict[int, tuple[int, int]]:
    """For each bus, the next one towards the nearest source, and the row that joins them."""
    impedance, pairs = abs(model.series_impedance), np.sort(model.branch_buses).tolist()
    rows = {tuple(pairs[row]): row for row in np.argsort(-impedance).tolist()}  # the least stays
    edges = impedance[list(rows.values())], np.array(list(rows), np.int32).T
    graph = scipy.sparse.csr_array(edges, model.admittance.shape)
    _, previous, _ = scipy.sparse.csgraph.dijkstra(
        graph, directed=False, indices=model.slack, min_only=True, return_predecessors=True
    )
    return {
        bus: (above, rows[min(bus, above), max(bus, above)])
        for bus, above in enumerate(previous.tolist())
        if above >= 0
    }
