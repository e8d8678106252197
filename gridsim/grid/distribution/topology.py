"""Which buses are live, and which transformer supplies each home.

A busbar is a set of buses joined by closed switches, and a zone one joined by those and lines.
Transformers join zones.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy  # it loads scipy.sparse, which is slow, on first use
from numpy.typing import NDArray

from gridsim.grid.elements import Network

Indices = NDArray[np.int64]

_SWITCH_OHM = 1e-9  # a weight of zero would be no edge at all


class Terminal(NamedTuple):
    """Where power enters a zone: a transformer's winding, or a source."""

    table: str
    label: int
    side: str  # hv, mv or lv; empty for a source
    bus: int  # a position in `net.bus`


class Topology:
    """Buses are counted by their position in `net.bus`."""

    def __init__(self, net: Network) -> None:
        self.net = net
        self._in_service = net.bus.in_service.to_numpy(bool)
        self._switches = self._edges_of_switches()
        self._edges = np.hstack([self._switches, *self._edges_of_branches()])
        zone_count, self.zones = self._components(self._edges)
        self.busbars = self._components(self._switches)[1]
        self._transformers = list(self._windings())
        self._feeds: defaultdict[int, list[Terminal]] = defaultdict(list)
        self._upstream: dict[int, int] = {}
        for source in self._sources():
            self._feeds[self.zones[source.bus]].append(source)
        self.live: NDArray[np.bool_] = np.isfinite(self._follow_supply(zone_count))[self.zones]

    def positions(self, buses: Any) -> Indices:
        return self.net.bus.index.get_indexer(buses)

    def supplies(self, buses: Indices) -> tuple[list[Terminal], list[list[int]], Indices]:
        """What feeds these live buses, those terminals grouped by busbar, and the buses' groups.

        A zone below another that has one of the buses counts towards the upper one, so that no
        power is measured twice. The groups are given for every bus of the network, with -1 where
        none of these terminals feeds it.
        """
        zones = set(self.zones[buses].tolist())
        highest = [zone for zone in zones if zones.isdisjoint(self._zones_above(zone))]
        terminals = sorted(terminal for zone in highest for terminal in self._feeds[zone])
        busbars: defaultdict[int, list[int]] = defaultdict(list)
        for index, terminal in enumerate(terminals):
            busbars[self.busbars[terminal.bus]].append(index)
        groups, measured = list(busbars.values()), set(terminals)
        starts = np.array([terminals[group[0]].bus for group in groups])
        inner = [
            (first.bus, second.bus, 1.0)
            for windings in self._transformers
            for first, second in combinations([w for w in windings if w not in measured], 2)
        ]
        graph = self._graph(np.hstack([self._edges, np.reshape(inner, (-1, 3)).T]))
        *_, nearest = _search(graph, starts, return_predecessors=True)
        group_of = np.full(len(self.zones) + 1, -1)
        group_of[starts] = np.arange(len(starts))
        return terminals, groups, group_of[nearest.clip(min=-1)]

    def _zones_above(self, zone: int) -> Iterator[int]:
        while zone in self._upstream:
            yield (zone := self._upstream[zone])

    def _follow_supply(self, zone_count: int) -> NDArray[np.float64]:
        """Note what feeds each zone, and return how many transformers lie above it."""
        if not self._feeds:
            return np.full(zone_count, np.inf)
        links = [
            (self.zones[first.bus], self.zones[second.bus], 1)
            for windings in self._transformers
            for first, second in combinations(windings, 2)
        ]
        graph = self._graph(np.reshape(links, (-1, 3)).T, zone_count)
        depth = _search(graph, list(self._feeds), unweighted=True)
        for windings in self._transformers:
            top = min((self.zones[winding.bus] for winding in windings), key=depth.__getitem__)
            for winding in windings:
                zone = self.zones[winding.bus]
                if zone != top and 0 < depth[zone] < np.inf:
                    self._feeds[zone].append(winding)
                    if depth[top] < depth[zone]:
                        self._upstream[zone] = top
        return depth

    def _graph(self, edges: NDArray[np.float64], size: int | None = None) -> Any:
        """Weighted by impedance. The admittances of parallel edges add up."""
        size, ends = size or len(self._in_service), np.sort(edges[:2].astype(np.int32), axis=0)
        graph = scipy.sparse.csr_array((1 / edges[2], tuple(ends)), (size, size))
        graph.data = 1 / graph.data
        return graph

    def _components(self, edges: NDArray[np.float64]) -> tuple[int, Indices]:
        return scipy.sparse.csgraph.connected_components(self._graph(edges), directed=False)

    def _between(self, starts: Any, ends: Any, ohm: Any, closed: Any) -> NDArray[np.float64]:
        """Rows of start, end and impedance, for the closed edges between buses in service."""
        starts, ends = self.positions(starts), self.positions(ends)
        edges = np.vstack([starts, ends, np.zeros(len(starts)) + ohm + _SWITCH_OHM])
        return edges[
            :, np.asarray(closed, bool) & self._in_service[starts] & self._in_service[ends]
        ]

    def _edges_of_switches(self) -> NDArray[np.float64]:
        switch = self.net.switch
        closed = switch.closed.to_numpy(bool) & (switch.et.to_numpy() == "b")
        return self._between(switch.bus, switch.element, 0.0, closed)

    def _edges_of_branches(self) -> Iterator[NDArray[np.float64]]:
        line = self.net.line
        ohm = line.length_km * np.hypot(line.r_ohm_per_km, line.x_ohm_per_km) / line.parallel
        opened = line.index.isin([label for label, _ in self._open_ends("l")])
        yield self._between(line.from_bus, line.to_bus, ohm, line.in_service.to_numpy() & ~opened)
        for table in (self.net.impedance, self.net.tcsc):
            if len(table):
                yield self._between(table.from_bus, table.to_bus, 1.0, table.in_service)

    def _open_ends(self, element_type: str) -> set[tuple[int, int]]:
        switch = self.net.switch
        is_open = ~switch.closed.to_numpy(bool) & (switch.et.to_numpy() == element_type)
        return set(zip(*(switch[c].to_numpy()[is_open] for c in ("element", "bus")), strict=True))

    def _windings(self) -> Iterator[list[Terminal]]:
        """The connected windings of each transformer that has two or more."""
        for table, element_type, sides in (("trafo", "t", "hv lv"), ("trafo3w", "t3", "hv mv lv")):
            rows, opened = self.net[table], self._open_ends(element_type)
            windings: defaultdict[int, list[Terminal]] = defaultdict(list)
            for side in sides.split():
                buses = rows[f"{side}_bus"]
                columns = (rows.index, rows.in_service, buses, self.positions(buses))
                for label, in_service, bus, position in zip(*columns, strict=True):
                    if in_service and self._in_service[position] and (label, bus) not in opened:
                        windings[label].append(Terminal(table, label, side, position))
            yield from (ends for ends in windings.values() if len(ends) > 1)

    def _sources(self) -> Iterator[Terminal]:
        gen = self.net.gen
        for table, rows in (("ext_grid", self.net.ext_grid), ("gen", gen[gen.slack.astype(bool)])):
            columns = (rows.index, rows.in_service, self.positions(rows.bus))
            for label, in_service, bus in zip(*columns, strict=True):
                if in_service and self._in_service[bus]:
                    yield Terminal(table, label, "", bus)


def _search(graph: Any, starts: Any, **options: bool) -> Any:
    """Each node's distance from the nearest of `starts`."""
    return scipy.sparse.csgraph.dijkstra(
        graph, directed=False, indices=starts, min_only=True, **options
    )
