"""Calls pandapower's Newton-Raphson power flow."""

import numpy as np
import pandapower as pp

from gridsim.grid.elements import Network, elements_beyond

TOLERANCE_MVA = 1e-9
MAX_ITERATIONS = 30

# Elements whose admittance and power do not depend on the solution.
FIXED_ELEMENTS = {
    *("ext_grid", "line", "trafo", "trafo3w", "impedance", "shunt", "ward"),
    *("load", "sgen", "storage", "motor", "asymmetric_load", "asymmetric_sgen"),
}


class NotConvergedError(Exception):
    """A solver found no solution. The model adds the time, and stops the run."""


def run_power_flow(net: Network, **options: object) -> None:
    """pandapower's Numba mode is off: it takes seconds to start and saves little on a few calls."""
    try:
        pp.runpp(net, numba=False, max_iteration=MAX_ITERATIONS, **options)
    except pp.LoadflowNotConverged:
        raise NotConvergedError from None


def options_in_force(net: Network) -> list[str]:
    """The saved options that make a solved network's matrices depend on its loads."""
    return [key for key in ("tdpf", "distributed_slack", "enforce_q_lims") if net._options[key]]


class Rerun:
    """Solves a solved network again, each time that its loads have changed."""

    def __init__(self, net: Network) -> None:
        self.net = net
        # pandapower applies `tolerance_mva` per unit, and rounding puts a floor under the mismatch.
        rounding_pu = 20 * np.finfo(float).eps * abs(net._ppc["internal"]["Ybus"]).max()
        self._tolerance_pu = max(TOLERANCE_MVA / net.sn_mva, rounding_pu)
        varying = elements_beyond(net, {*FIXED_ELEMENTS, "gen", "xward"}) + options_in_force(net)
        self._keeps_matrices = not varying and net.dcline.empty

    def __call__(self) -> None:
        net = self.net
        if self._keeps_matrices and net.converged:
            net._options["tolerance_mva"], net.converged = self._tolerance_pu, False
            run_power_flow(net, recycle={"bus_pq": True, "trafo": False, "gen": False})
        else:
            run_power_flow(net, tolerance_mva=self._tolerance_pu)
