"""Calls pandapower's Newton-Raphson power flow."""

import zlib

import numpy as np

from gridsim.grid.elements import Network, elements_beyond
from gridsim.grid.pandapower_internals import largest_admittance_pu, option, set_recycled_tolerance

TOLERANCE_MVA = 1e-9
MAX_ITERATIONS = 30
_DEFAULT_TOLERANCE_PU = 1e-8

# Elements whose admittance and power do not depend on the solution.
FIXED_ELEMENTS = {
    *("ext_grid", "line", "trafo", "trafo3w", "impedance", "shunt", "ward"),
    *("load", "sgen", "storage", "motor", "asymmetric_load", "asymmetric_sgen"),
}


class NotConvergedError(Exception):
    """A solver found no solution. The model adds the time, and stops the run."""


def run_power_flow(net: Network, **options: object) -> None:
    """pandapower's Numba mode is off: it takes seconds to start and saves little on a few calls."""
    import pandapower as pp  # it takes seconds, and every solver imports this module

    try:
        pp.runpp(net, numba=False, max_iteration=MAX_ITERATIONS, **options)
    except pp.LoadflowNotConverged:
        if options or not _rounding_pu(net) > _DEFAULT_TOLERANCE_PU:
            raise NotConvergedError from None
        run_power_flow(net, tolerance_mva=_rounding_pu(net))
    if "recycle" not in options:
        net["_structure"] = _structure(net)


def try_power_flow(net: Network) -> str | None:
    """Solve a network as its user gave it, or else say why that cannot be done."""
    try:
        run_power_flow(net)
    except NotConvergedError:
        return "it has no power flow solution. Check the units of its loads and impedances."
    except Exception as error:  # pandapower meets bad data with every kind of error
        return f"pandapower cannot solve it: {str(error).rstrip('.')}."
    return None


def _rounding_pu(net: Network) -> float:
    """The least mismatch that can be reached. pandapower applies `tolerance_mva` per unit."""
    return 20 * np.finfo(float).eps * largest_admittance_pu(net)


def tolerance_pu(net: Network) -> float:
    """The mismatch at which an iteration on a solved network's matrices stops."""
    return max(TOLERANCE_MVA / net.sn_mva, _rounding_pu(net))


def options_in_force(net: Network) -> list[str]:
    """The saved options that make a solved network's matrices depend on its loads."""
    return [key for key in ("tdpf", "distributed_slack", "enforce_q_lims") if option(net, key)]


class Rerun:
    """Solves a solved network again, each time that its loads or generation have changed."""

    def __init__(self, net: Network) -> None:
        self.net = net
        self.may_be_rewired = True  # whether others can change more than its powers
        self._tolerance_pu = tolerance_pu(net)
        self._keeps_matrices = has_fixed_matrices(net)

    def __call__(self) -> None:
        """Keep the old matrices while they hold. pandapower alone would miss an outage."""
        net = self.net
        rewired = self.may_be_rewired and net.get("_structure") != _structure(net)
        if self._keeps_matrices and net.converged and not rewired:
            set_recycled_tolerance(net, self._tolerance_pu)
            net.converged = False
            run_power_flow(net, recycle={"bus_pq": True, "trafo": False, "gen": len(net.gen) > 0})
        else:
            run_power_flow(net, tolerance_mva=self._tolerance_pu)
            self._keeps_matrices = has_fixed_matrices(net)


def has_fixed_matrices(net: Network) -> bool:
    """Whether a solved network keeps its matrices when its loads and generation change."""
    varying = elements_beyond(net, {*FIXED_ELEMENTS, "gen", "xward"}) + options_in_force(net)
    return not varying and net.dcline.empty


def _structure(net: Network) -> int:
    """A checksum of every number that the matrices depend on."""
    checksum = 0
    for name in sorted({*FIXED_ELEMENTS, "bus", "switch", "gen", "xward"}):
        table, injects = net[name], name in ("load", "sgen", "storage", "gen")
        for key, column in table.items() if len(table) else ():
            if column.dtype.kind in "biuf" and not (
                injects and key in ("p_mw", "q_mvar", "scaling")
            ):
                checksum = zlib.crc32(np.asarray(column.values, float).tobytes(), checksum)
    return checksum
