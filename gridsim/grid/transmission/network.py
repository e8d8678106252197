"""A transmission network with the units on it, of which pandapower solves an hour."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.recfunctions import append_fields
from numpy.typing import NDArray

from gridsim.errors import InputError, some
from gridsim.grid.cache import HoldsNetwork
from gridsim.grid.elements import Network, copy_network
from gridsim.grid.loading import branch_ends, by_table, solved_loading_percent
from gridsim.grid.monitored import Element, live_buses, rated_branches, rated_impedances
from gridsim.grid.pandapower_internals import (
    BusBranchModel,
    bus_rows,
    run_dc_power_flow,
    supplied_demand_mw,
)
from gridsim.grid.solvers.newton import NotConvergedError, run_power_flow

Array: TypeAlias = NDArray[np.float64]

# Every element of constant power, and the columns that scale it.
_SCALED = {
    **dict.fromkeys(["load", "storage", "motor"], ("scaling",)),
    **dict.fromkeys(["asymmetric_load", "asymmetric_sgen"], ("scaling",)),
    **dict.fromkeys(["ward", "xward"], ("ps_mw", "qs_mvar")),
    "sgen": ("p_mw", "q_mvar"),
}


class HourFlow(NamedTuple):
    """NaN and empty where there is no solution."""

    ac_slack_mw: float = np.nan
    ac_loss_mw: float = np.nan
    loading_percent: Array = np.zeros(0)  # by `Transmission.branches`
    voltage_pu: Array = np.zeros(0)  # by `Transmission.buses`

    @property
    def solved(self) -> bool:
        return not np.isnan(self.ac_slack_mw)


class Transmission(HoldsNetwork):
    """Each unit is one of the network's generators, and the slack unit is its reference.

    The loads that the slack's island supplies, less its static generators, keep their shares and
    power factors and are scaled to the demand. A generator that no unit claims holds its voltage
    and gives no power.
    """

    def __init__(self, scenario: Any, net: Network, names: list[str], slack: int) -> None:
        from gridsim.grid.transmission.placement import place_units  # it imports pandapower

        self.net, self.slack = copy_network(net), slack
        self.rows, self.notices = place_units(scenario, self.net, names, slack)  # rows of net.gen
        self.unit_bus_names = list(self.net.bus.name[self.net.gen.bus[self.rows]].items())
        gen = self.net.gen
        gen["p_mw"], gen["scaling"], gen["slack"] = 0.0, 1.0, gen.index == self.rows[slack]
        # A generator on a PQ bus holds no voltage, so its static generator gives its output.
        self._static = gen.sgen[~gen.slack].dropna().astype(int)
        gen.loc[self._static.index, "in_service"] = False
        self.branches: list[Element] = []  # these two are known once an hour has been solved
        self.buses: list[Element] = []
        self.ratings_mva = np.zeros(0)  # by branch
        for table in (self.net.line, self.net.trafo):  # pandapower's own limit on a loading
            if "max_loading_percent" in table:
                limit_percent = table.max_loading_percent.astype(float)
                table["df"] *= limit_percent.where(limit_percent > 0, 100.0) / 100
        for option in ("distributed_slack", "enforce_p_lims"):  # these would move the outputs
            self.net.user_pf_options.pop(option, None)
        self._places = gen.index.get_indexer(self.rows)
        self._unscaled = {
            (name, column): self.net[name][column].copy()
            for name, columns in _SCALED.items()
            for column in (columns if len(self.net[name]) else ())
        }
        try:
            self.own_load_mw = self._supplied_load_mw(names)
        except ValueError as error:
            raise InputError(scenario.fault("grid.network", str(error))) from None

    def unit_buses(self) -> NDArray[np.int64]:
        """Each unit's row in pandapower's matrices."""
        return bus_rows(self.net, self.net.gen.bus[self.rows])

    def without_slack(self, power_mw: Array) -> Array:
        """The slack unit's output is a result of the power flow, so it goes in as zero."""
        return np.where(np.arange(len(power_mw)) == self.slack, 0.0, power_mw)

    def set_hour(self, power_mw: Array, demand_mw: float) -> None:
        net, outputs_mw = self.net, np.zeros(len(self.net.gen))
        for (name, column), unscaled in self._unscaled.items():
            net[name][column] = unscaled * (demand_mw / self.own_load_mw)
        outputs_mw[self._places] = self.without_slack(power_mw)
        net.gen["p_mw"] = outputs_mw
        net.sgen.loc[self._static, "p_mw"] = net.gen.p_mw[self._static.index].to_numpy()

    def find_elements(self, with_buses: bool) -> None:
        """Note what the last power flow reached."""
        self.branches = rated_branches(self.net) + rated_impedances(self.net)
        self.buses = live_buses(self.net) if with_buses else []

    def rated_ends(self, model: BusBranchModel) -> tuple[Any, Any]:
        """The rated ends of `branches`, and the matrix from the voltages to their loadings in %."""
        ends, currents = branch_ends(self.net, model, self.branches)
        mva = 3**0.5 * model.base_kv[ends["bus"]] * ends["ka"]
        self.ratings_mva = self.by_branch(ends, mva)
        loadings = (currents * (100 * self.net.sn_mva / mva)[:, None]).tocsr()
        return append_fields(ends, "mva", mva, usemask=False), loadings

    def by_branch(self, ends: Any, values: NDArray[Any]) -> Array:
        """The largest magnitude at any of each branch's ends."""
        largest = np.zeros(len(self.branches))
        np.maximum.at(largest, ends["branch"], abs(values))
        return largest

    def injections(self, load_per_mw: NDArray[Any]) -> NDArray[Any]:
        """Per unit, by row of the matrices and unit: a MW of its output, which the loads draw."""
        injections = -np.outer(load_per_mw, np.ones(len(self.rows)))
        injections[self.unit_buses(), np.arange(len(self.rows))] += 1
        return injections / self.net.sn_mva

    def tangents(self, ends: Any, percent: Any, per_mw: Any) -> tuple[Array, Array]:
        """Each branch's loading in one direction and then the other, and its rise with each output.

        The arguments are by end, with the active current as the real part. A rating is a circle,
        and the directions are the normals where this reactive current meets it.
        """
        order = np.lexsort((-abs(percent).round(9), ends["branch"]))
        worst = order[np.unique(ends["branch"][order], return_index=True)[1]]
        percent, per_mw, forwards = percent[worst], per_mw[worst], 1 - 2 * ends["end"][worst]
        reactive = percent.imag / np.maximum(abs(percent), 100)
        normals = np.outer([1, -1], forwards * np.sqrt(1 - reactive**2)) - 1j * reactive
        slopes = (normals[:, :, None] * per_mw).real
        return (normals * percent).real.ravel(), slopes.reshape(-1, len(self.rows))

    def solve_hour(self, power_mw: Array, demand_mw: float) -> HourFlow:
        """Leaves the AC solution in `net`. For many hours, `HourlyFlows` is far quicker."""
        self.set_hour(power_mw, demand_mw)
        net = self.net
        try:
            run_power_flow(net)
        except NotConvergedError:
            return HourFlow()
        if not self.buses:
            self.find_elements(with_buses=True)
        slack_mw = float(net.res_gen.p_mw[self.rows[self.slack]])
        percent = np.zeros(len(self.branches))
        return HourFlow(
            slack_mw,
            slack_mw + net.gen.p_mw.sum() - demand_mw,
            solved_loading_percent(net, by_table(net, self.branches), percent),
            net.res_bus.vm_pu[[bus.label for bus in self.buses]].to_numpy(),
        )

    def drawn_mva(self) -> NDArray[np.complex128]:
        """What the scaled elements drew in the last hour solved, by row of the matrices."""
        gen, demand_mva = self.net.gen.loc[self._static.index], BusBranchModel(self.net).demand_mva
        given_mw = np.bincount(bus_rows(self.net, gen.bus), gen.p_mw, len(demand_mva))
        return demand_mva + given_mw[: len(demand_mva)]

    def _supplied_load_mw(self, names: list[str]) -> float:
        """A DC power flow always has a solution, and shows what the slack is connected to."""
        try:
            run_dc_power_flow(self.net)
        except Exception as error:  # pandapower meets bad data with every kind of error
            raise ValueError(f"pandapower cannot solve it: {str(error).rstrip('.')}.") from None
        supplied_mw = supplied_demand_mw(self.net)
        if cut_off := np.array(names)[~np.isin(self.unit_buses(), supplied_mw.index)].tolist():
            raise ValueError(
                f"nothing connects {some(cut_off)} to the slack, {names[self.slack]}. "
                "Put the branches in service, or choose other places in grid.generators."
            )
        if not (load_mw := float(supplied_mw.to_numpy().sum())) > 0:
            raise ValueError("it has no load to scale to the demand. Choose a network with loads.")
        return load_mw
