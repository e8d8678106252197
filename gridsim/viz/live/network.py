"""The network in one step, and the worst steps so far, for the page of either kind."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gridsim.engine.kernels import Floats, Ints
from gridsim.engine.simulation import Metric
from gridsim.experiments.breaches import MARK, marks
from gridsim.experiments.cells import figure, heading, time_text
from gridsim.experiments.weakest import HIGH_VOLTAGE, LOADING, LOW_VOLTAGE, place_name
from gridsim.grid.elements import Network
from gridsim.grid.maps import map_layout, map_table
from gridsim.grid.monitored import Element
from gridsim.scenario.base import Scenario
from gridsim.viz.chart import Chart
from gridsim.viz.figures.network import network_state
from gridsim.viz.live.view import NOW, PRESS, Panel, waiting
from gridsim.viz.style import Size

SIDES = {LOADING: 1, LOW_VOLTAGE: -1, HIGH_VOLTAGE: 1}  # on which each is worse
MOMENTS = {f"At the {metric.title.lower()}": metric for metric in SIDES}


class Reading(NamedTuple):
    """What a solver gave for one step. The arrays are its own, and empty without a solution."""

    time: Any
    branches: Sequence[Element]
    buses: Sequence[Element]
    values: dict[Metric, Floats]  # by branch for the loading, and by bus for the voltages
    ringed: Ints  # labels of buses
    home_voltage_pu: Floats = np.zeros(0)

    def elements(self, metric: Metric) -> Sequence[Element]:
        return self.branches if metric == LOADING else self.buses


class Watch:
    """Keeps the latest reading, and for each metric the one in which it was worst."""

    def __init__(self, scenario: Scenario, net: Network, rings: str) -> None:
        self.scenario, self.net, self.rings = scenario, net, rings
        self.clear()

    def clear(self) -> None:
        self.latest: Reading | None = None
        self.worst: dict[Metric, tuple[float, Reading]] = {}

    def note(self, reading: Reading, counts: bool = True) -> None:
        self.latest = reading
        for metric, side in SIDES.items() if counts else ():
            severity = np.fmax.reduce(side * reading.values[metric], initial=-np.inf)
            if severity > self.worst.get(metric, (-np.inf,))[0]:
                self.worst[metric] = severity, reading

    def at(self, moment: str) -> Reading | None:
        """A solver may give no voltages, and then has no worst one."""
        worst = moment != NOW and self.worst.get(MOMENTS[moment])
        return worst[1] if worst else self.latest

    def extreme(self, reading: Reading, metric: Metric) -> tuple[Element, str] | None:
        """The worst element in a reading, and its value with any mark."""
        if np.isnan(values := reading.values[metric]).all():
            return None
        position = int(np.nanargmax(SIDES[metric] * values))
        broken = marks({metric.name: values[position]}, self.scenario)
        text = figure(values[position], metric.decimals) + MARK * bool(broken)
        return reading.elements(metric)[position], text

    def readings(self) -> Iterator[tuple[str, str]]:
        for metric, title in ((LOADING, "Highest loading, %"), (LOW_VOLTAGE, "Lowest voltage, pu")):
            if self.latest and (found := self.extreme(self.latest, metric)):
                yield title, found[1]

    def table_panel(self) -> Panel:
        rows = []
        for metric, (_, reading) in self.worst.items():
            if found := self.extreme(reading, metric):
                where, when = place_name(*found[0][:2]), time_text(reading.time, self.scenario)
                rows.append((heading(metric), found[1], where, when))
        draw = partial(pd.DataFrame, rows, columns=["Metric", "Worst", "Where", "When"])
        return Panel("The worst so far", draw, wide=True)

    def map_panel(self, title: str, moment: str, size: Size, wide: bool) -> Panel:
        if not (reading := self.at(moment)):
            return waiting(title, PRESS, wide)
        title += f": {time_text(reading.time, self.scenario)}"
        voltage = HIGH_VOLTAGE if MOMENTS.get(moment) == HIGH_VOLTAGE else LOW_VOLTAGE
        draw = partial(self._map, reading, voltage, size)
        return Panel(title, draw, (moment, [a.tobytes() for a in reading.values.values()]), wide)

    @cached_property
    def _layout(self) -> pd.DataFrame:
        return map_layout(self.net)

    def _map(self, reading: Reading, voltage: Metric, size: Size) -> Chart:
        loading_percent, voltage_pu = reading.values[LOADING], reading.values[voltage]
        table = map_table(
            self._layout, reading.branches, loading_percent, reading.buses, voltage_pu
        )
        return network_state(table, self.scenario, voltage, (self.rings, reading.ringed), size)
