"""pandapower's own Newton-Raphson power flow, and its audit of other solvers."""

from copy import deepcopy

import numpy as np
import pandapower as pp

from gridsim.errors import RunError
from gridsim.grid.feeder import Feeder
from gridsim.grid.networks import Network
from gridsim.grid.solver import NotConvergedError, Solver

AUDIT_TOLERANCE_PU = 1e-6


def run_power_flow(net: Network) -> None:
    """pandapower's Numba mode is off: it takes seconds to start and saves little on a few calls."""
    try:
        pp.runpp(net, numba=False, tolerance_mva=1e-9)
    except pp.LoadflowNotConverged:
        raise NotConvergedError from None


class PandapowerSolver(Solver):
    def __init__(self, feeder: Feeder) -> None:
        super().__init__(feeder)
        self.net = deepcopy(feeder.net)

    def solve(self, time_s: float) -> None:
        net, flow = self.net, self.flow
        net.load.loc[self.feeder.home_loads, "p_mw"] = flow.load_kw / 1000
        net.load.loc[self.feeder.home_loads, "q_mvar"] = flow.load_kvar / 1000
        run_power_flow(net)
        flow.voltage_pu[:] = net.res_bus.vm_pu.loc[self.feeder.home_buses]
        flow.transformer_kw[:] = -1000 * net.res_trafo.p_lv_mw
        flow.loading_percent[:] = net.res_trafo.loading_percent
        flow.loss_kw[0] = 1000 * (net.res_line.pl_mw.sum() + net.res_trafo.pl_mw.sum())
        flow.min_voltage_pu[0] = net.res_bus.vm_pu.min()

    def audit(self, when: str, transformer_kw: float, min_voltage_pu: float) -> None:
        """Solve the loads in `flow`, and stop the run if another solver's figures differ."""
        self.solve(0)
        own_kw, own_pu = self.flow.transformer_kw.sum(), self.flow.min_voltage_pu[0]
        if abs(own_pu - min_voltage_pu) > AUDIT_TOLERANCE_PU or not np.isclose(
            own_kw, transformer_kw, rtol=1e-5, atol=1e-3
        ):
            raise RunError(
                f"pandapower disagrees with the solver at {when}: {own_kw:.3f} kW and "
                f"{own_pu:.6f} pu against {transformer_kw:.3f} kW and {min_voltage_pu:.6f} pu. "
                "Set grid.solver to pandapower."
            )
