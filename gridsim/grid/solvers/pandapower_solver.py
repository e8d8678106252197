"""pandapower's own Newton-Raphson power flow, as a solver."""

import numpy as np

from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.elements import copy_network
from gridsim.grid.loading import by_table, solved_loading_percent
from gridsim.grid.solver import Solver
from gridsim.grid.solvers.newton import Rerun

_BRANCHES = ("line", "trafo", "trafo3w", "impedance", "tcsc", "dcline", "line_dc")


class PandapowerSolver(Solver):
    def __init__(self, feeder: Feeder) -> None:
        super().__init__(feeder := feeder.for_solver)
        self.net = net = copy_network(feeder.net)
        self.rerun = Rerun(net)
        self._home_rows = net.load.index.get_indexer(feeder.home_loads)
        self._home_buses = net.bus.index.get_indexer(feeder.home_buses)
        self._loss_tables = [f"res_{table}" for table in _BRANCHES if len(net[table])]
        self._buses = net.bus.index.get_indexer([bus.label for bus in feeder.buses])
        self._branches = by_table(net, feeder.branches)
        self._transformers = by_table(net, feeder.transformers)

    def solve(self, time_s: float) -> None:
        net, flow = self.net, self.flow
        for column, homes in (("p_mw", flow.load_kw), ("q_mvar", flow.load_kvar)):
            loads = net.load[column].to_numpy(float, copy=True)
            loads[self._home_rows] = homes / 1000
            net.load[column] = loads
        self.rerun()
        voltage_pu = net.res_bus.vm_pu.to_numpy()
        flow.voltage_pu[:] = voltage_pu[self._home_buses]
        flow.min_voltage_pu[0] = np.nanmin(voltage_pu)
        flow.bus_voltage_pu[:] = voltage_pu[self._buses]
        solved_loading_percent(net, self._branches, flow.branch_loading_percent)
        solved_loading_percent(net, self._transformers, flow.loading_percent)
        for index, transformer in enumerate(self.feeder.transformers):
            flow.transformer_kw[index] = transformer.supplied_kw(net)
            table, label, side, _, rating_kva, _ = transformer
            if not side:  # a source
                results = net[f"res_{table}"]
                kva = 1000 * np.hypot(results.at[label, "p_mw"], results.at[label, "q_mvar"])
                flow.loading_percent[index] = 100 * kva / net[table].at[label, "vm_pu"] / rating_kva
        losses_mw = [net[table].pl_mw for table in self._loss_tables]
        if len(net.switch):
            losses_mw.append(net.res_switch.filter(["p_from_mw", "p_to_mw"]))
        flow.loss_kw[0] = 1000 * sum(np.nansum(loss.to_numpy()) for loss in losses_mw)
