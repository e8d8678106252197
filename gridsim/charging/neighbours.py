"""Who hears whom: each car's neighbours, as rows padded with NONE."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

import networkx as nx
import numpy as np
from pandapower.topology import create_nxgraph

from gridsim.charging.methods import Dwl
from gridsim.compiled import Ints
from gridsim.grid.feeder import Feeder
from gridsim.learning.dwl import NONE


def most_neighbours(method: Dwl, cars: int) -> int:
    if isinstance(method.neighbours, list):
        return max(map(len, _given(method.neighbours).values()), default=0)
    return cars - 1 if method.neighbours == "complete" else min(method.neighbour_count, cars - 1)


def find_neighbours(method: Dwl, feeder: Feeder, cars: int) -> Ints:
    count = most_neighbours(method, cars)
    if isinstance(method.neighbours, list):
        return _padded(_given(method.neighbours), cars, count)
    if method.neighbours == "nearest":
        return _padded(_nearest(feeder, cars, count), cars, count)
    places = np.arange(count)
    offsets = (places // 2 + 1) * (-1) ** places  # +1, -1, +2, -2, ...
    return (np.arange(cars)[:, None] + offsets) % cars


def _given(pairs: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    graph = nx.Graph(list(pairs))
    return {car: sorted(set(graph[car]) - {car}) for car in graph}


def _nearest(feeder: Feeder, cars: int, count: int) -> dict[int, list[int]]:
    """The cars that are fewest branches away. Those that share a bus form a ring."""
    graph, at_bus, found = create_nxgraph(feeder.net), defaultdict(list), {}
    for car, bus in enumerate(feeder.home_buses[:cars].tolist()):
        at_bus[bus].append(car)
    for bus, here in at_bus.items():
        further = (car for _, other in nx.bfs_edges(graph, bus) for car in at_bus.get(other, ()))
        elsewhere = list(islice(further, count))
        for place, car in enumerate(here):
            beside = [here[(place + n) % len(here)] for n in range(1, min(len(here), count + 1))]
            found[car] = (beside + elsewhere)[:count]
    return found


def _padded(neighbours: dict[int, list[int]], cars: int, count: int) -> Ints:
    rows = np.full((cars, count), NONE, np.int64)
    for car, others in neighbours.items():
        rows[car, : len(others)] = others
    return rows
