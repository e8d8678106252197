"""Solves a generation schedule on a transmission network."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandapower as pp
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import InputError, suggest
from gridsim.grid.elements import Network, copy_network
from gridsim.grid.newton import NotConvergedError, Rerun, run_power_flow

EXTERNAL = "ext_grid"


class HourFlow(NamedTuple):
    """All NaN where there is no solution."""

    ac_slack_mw: float
    ac_loss_mw: float
    line_loading_percent: float
    transformer_loading_percent: float


class Transmission:
    """Each unit is one of the network's generators, and the slack unit is its reference.

    The network's loads, less its static generators, keep their shares and power factors and are
    scaled to the demand. A generator that no unit claims holds its voltage and gives no power.
    """

    def __init__(self, scenario: Any, net: Network, names: list[str], slack: int) -> None:
        self.net, self.slack = copy_network(net), slack
        self.rows = _place_units(scenario, self.net, names, slack)  # of net.gen, by unit
        gen = self.net.gen
        gen["p_mw"], gen["scaling"], gen["slack"] = 0.0, 1.0, gen.index == self.rows[slack]
        self._places = gen.index.get_indexer(self.rows)
        self._scalings = {name: self.net[name].scaling.copy() for name in ("load", "sgen")}
        self._net_load_mw = float(self.bus_load_mw().sum())
        if not self._net_load_mw > 0:
            message = "it has no load to scale to the demand. Choose a network with loads."
            raise InputError(scenario.fault("grid.network", message))
        self._rerun: Rerun | None = None
        self._solved: dict[bytes, pd.DataFrame] = {}

    def bus_load_mw(self) -> pd.Series:
        """The network's own load less static generation, by bus."""
        parts = []
        for name, sign in (("load", 1), ("sgen", -1)):
            table = self.net[name]
            live = table.in_service & self.net.bus.in_service[table.bus].to_numpy()
            parts.append((sign * table.p_mw * self._scalings[name] * live).set_axis(table.bus))
        return pd.concat([parts[0], *filter(len, parts[1:])]).groupby(level=0).sum()

    def solve_hour(self, power_mw: NDArray[np.float64], demand_mw: float, afresh: bool) -> HourFlow:
        """Unless `afresh`, it starts from the last solution, which is several times quicker."""
        net, outputs_mw = self.net, np.zeros(len(self.net.gen))
        for name, scaling in self._scalings.items():
            net[name]["scaling"] = scaling * (demand_mw / self._net_load_mw)
        outputs_mw[self._places] = power_mw
        outputs_mw[self._places[self.slack]] = 0.0
        net.gen["p_mw"] = outputs_mw
        try:
            if afresh or self._rerun is None:
                self._rerun = None
                run_power_flow(net)
                self._rerun = Rerun(net)
            else:
                self._rerun()
        except NotConvergedError:
            if self._rerun is not None:
                return self.solve_hour(power_mw, demand_mw, afresh=True)
            return HourFlow(np.nan, np.nan, np.nan, np.nan)
        slack_mw = float(net.res_gen.p_mw[self.rows[self.slack]])
        loadings = (table.loading_percent.max() for table in (net.res_line, net.res_trafo))
        return HourFlow(slack_mw, slack_mw + outputs_mw.sum() - demand_mw, *loadings)

    def solve(self, power_mw: NDArray[np.float64], demand_mw: NDArray[np.float64]) -> pd.DataFrame:
        """A `HourFlow` for each hour (row) of a schedule. A day that repeats is solved once, but
        a single hour always leaves its solution in `net`."""
        key = np.delete(power_mw, self.slack, axis=1).tobytes() + demand_mw.tobytes()
        if key not in self._solved or len(demand_mw) == 1:
            hours = enumerate(zip(power_mw, demand_mw, strict=True))
            flows = [self.solve_hour(*hour, afresh=number == 0) for number, hour in hours]
            self._solved = dict([*self._solved.items()][-15:]) | {key: pd.DataFrame(flows)}
        return self._solved[key].copy()


def _place_units(scenario: Any, net: Network, names: list[str], slack: int) -> list[int]:
    """Turn the external grids into generators, and find each unit's row of `net.gen`."""
    own = net.gen[net.gen.in_service]
    references = list(own.index[own.slack])
    for grid in net.ext_grid[net.ext_grid.in_service].itertuples():
        references.append(pp.create_gen(net, grid.bus, 0.0, vm_pu=grid.vm_pu, name=EXTERNAL))
    net.ext_grid["in_service"] = False
    free = list(net.gen.index[net.gen.in_service])
    count, rows = len(free), _claim(scenario, net, names, free, references)
    if names[slack] not in rows and (spare := [row for row in references if row in free]):
        rows[names[slack]] = spare[0]
        free.remove(spare[0])
    waiting = [name for name in names if name not in rows]
    if waiting and len(waiting) != len(free):
        message = (
            f"it has {count} generators and external grids, for {len(names)} units. Say in "
            f"grid.generators which one each unit is, such as {{{waiting[0]}: bus 1}}."
        )
        raise InputError(scenario.fault("grid.network", message))
    rows |= zip(waiting, free, strict=False)
    return [rows[name] for name in names]


def _claim(
    scenario: Any, net: Network, names: list[str], free: list[int], references: list[int]
) -> dict[str, int]:
    """The rows that `grid.generators` asks for, which leave `free`."""
    asked: Mapping[str, object] = scenario.grid.generators
    rows, faults = {}, []
    for name, place in asked.items():
        try:
            if name not in names:
                raise LookupError(f"no unit is called this. {suggest(name, names)}")
            rows[name] = _find(net, str(place), free, references)
            free[:] = [row for row in free if row != rows[name]]
        except LookupError as error:
            faults.append(scenario.fault(f"grid.generators.{name}", str(error)))
    if faults:
        raise InputError(*faults)
    return rows


def _find(net: Network, place: str, free: list[int], references: list[int]) -> int:
    gen = net.gen[net.gen.in_service]
    if match := re.fullmatch(r"bus\s*(\d+)", place):
        if (bus := int(match[1])) not in net.bus.index[net.bus.in_service]:
            raise LookupError(f"the network has no bus {bus} in service. Use an index of net.bus.")
        here = gen[gen.bus == bus]
        if unclaimed := [row for row in here.index if row in free]:
            return unclaimed[0]
        return pp.create_gen(net, bus, 0.0, vm_pu=here.vm_pu.iloc[0] if len(here) else 1.0)
    indexed = gen.index[(gen.index.astype(str) == place) & (gen.name != EXTERNAL)]
    named = references if place == EXTERNAL else gen.index[gen.name.astype(str) == place]
    if not (found := [*indexed] or [*named]):
        known = [EXTERNAL, *map(str, gen.index[gen.name != EXTERNAL]), *map(str, gen.name.dropna())]
        raise LookupError(f"the network has no generator '{place}'. {suggest(place, known)}")
    if unclaimed := [row for row in found if row in free]:
        return unclaimed[0]
    raise LookupError(f"another unit is already '{place}'. Use `bus N` to share a bus.")
