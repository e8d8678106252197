"""The only module that touches pandapower's private parts, which any release may change.

They hold the bus-branch model of a network's last power flow. Its rows are not the network's
labels: closed switches fuse buses, what is out of service is left out, and buses are added.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

RESULT_PREFIXES = ("res_", "_empty_res_")  # of the tables of results, and of their blanks


class BusBranchModel:
    """Per unit of `net.sn_mva`, unless a name says otherwise. It needs `has_matrices(net)`."""

    def __init__(self, net: Any) -> None:
        from pandapower.pypower import idx_brch, idx_bus

        self._net, case = net, net._ppc["internal"]
        bus, branch = case["bus"].real, case["branch"].real
        self.admittance = case["Ybus"]  # times the voltages, it gives each bus's injected current
        self.end_admittances = case["Yf"], case["Yt"]  # likewise, into each branch at its two ends
        self.slack, self.pv, self.pq = case["ref"], case["pv"], case["pq"]

        self.voltage, self.base_kv = case["V"], bus[:, idx_bus.BASE_KV]
        self.demand_mva = _complex(bus, idx_bus.PD, idx_bus.QD)  # loads, less static generators
        self.shunt_mva = _complex(bus, idx_bus.GS, idx_bus.BS).conj()  # drawn at 1 pu
        # The shares of the demand: real for its active power, and imaginary for its reactive.
        self.constant_current = _complex(bus, idx_bus.CID_P, idx_bus.CID_Q)
        self.constant_impedance = _complex(bus, idx_bus.CZD_P, idx_bus.CZD_Q)

        # A branch is an ideal transformer at its first bus, and then a pi section.
        self.branch_buses = branch[:, [idx_brch.F_BUS, idx_brch.T_BUS]].astype(int)
        self.tap_ratio = np.where(branch[:, idx_brch.TAP], branch[:, idx_brch.TAP], 1.0)
        self.shift_degrees = branch[:, idx_brch.SHIFT]
        self.series_impedance = _complex(branch, idx_brch.BR_R, idx_brch.BR_X)
        self.asymmetric = _complex(branch, idx_brch.BR_R_ASYM, idx_brch.BR_X_ASYM) != 0
        first = _complex(branch, idx_brch.BR_G, idx_brch.BR_B)
        second = first + _complex(branch, idx_brch.BR_G_ASYM, idx_brch.BR_B_ASYM)
        self.end_shunts = np.column_stack([first, second]) / 2

    def branch_rows(self, table: str) -> NDArray[np.int64]:
        """By part and position in the table; -1 if out of service. Three windings make three."""
        in_service = self._net._ppc["internal"]["branch_is"]
        rows = np.where(in_service, np.cumsum(in_service) - 1, -1)
        start, stop = self._net._pd2ppc_lookups["branch"][table]
        return rows[start:stop].reshape(3 if table == "trafo3w" else 1, -1)

    def branch_elements(self) -> list[tuple[str, int, int]]:
        """The table, label and part that each row comes from."""
        net, elements = self._net, {}
        for table in net._pd2ppc_lookups["branch"]:
            labels = net[table].index[net._impedance_bb_switches if table == "switch" else ...]
            for (part, position), row in np.ndenumerate(self.branch_rows(table)):
                elements[int(row)] = table, labels[position], part
        return [elements[row] for row in range(len(self.branch_buses))]


class DcModel(BusBranchModel):
    """Of a DC power flow. Times the angles, `end_admittances` give the power into each end."""

    def __init__(self, net: Any) -> None:
        from pandapower.pypower.idx_brch import PF

        super().__init__(net)
        case = net._ppc["internal"]
        self.susceptance, self.end_admittances = (
            case["Bbus"].real,
            (case["Bf"].real, -case["Bf"].real),
        )
        self.flow_mw = case["branch"][:, PF].real


def _complex(table: Any, real: int, imaginary: int) -> NDArray[np.complex128]:
    return table[:, real] + 1j * table[:, imaginary]


def has_matrices(net: Any) -> bool:
    """pandapower keeps none if every bus is a slack bus, because it then has nothing to solve."""
    return "pv" in net._ppc["internal"]


def bus_rows(net: Any, labels: Any) -> Any:
    """The rows of these buses of `net.bus`."""
    return net._pd2ppc_lookups["bus"][np.asarray(labels, int)]


def supplied_demand_mw(net: Any) -> pd.Series:
    """By row, for the buses that a slack bus reaches. A DC power flow is enough for this."""
    from pandapower.pypower.idx_bus import BUS_TYPE, NONE, PD

    bus = net._ppc["bus"]
    return pd.Series(bus[:, PD])[bus[:, BUS_TYPE] != NONE]


def largest_admittance_pu(net: Any) -> float:
    admittance = net._ppc["internal"]["Ybus"]
    return abs(admittance).max() if admittance.size else 0.0


def option(net: Any, name: str) -> Any:
    """An option of the last power flow, with pandapower's defaults filled in."""
    return net._options[name]


def set_recycled_tolerance(net: Any, tolerance_pu: float) -> None:
    """A power flow that recycles the matrices ignores the tolerance that it is passed."""
    net._options["tolerance_mva"] = tolerance_pu


def set_recycled_start(net: Any, rows: Any, voltage: NDArray[np.complex128]) -> None:
    """The voltages from which a power flow that recycles the matrices starts."""
    from pandapower.pypower.idx_bus import VA, VM

    net._ppc["bus"][rows, VM] = np.abs(voltage)
    net._ppc["bus"][rows, VA] = np.angle(voltage, deg=True)


def converted_generators(net: Any) -> pd.DataFrame:
    """The `element_type` and `element` that `from_ppc` made of each of MATPOWER's generators."""
    return net._from_ppc_lookups["gen"]


def restore_curve(kind: str, attributes: dict[str, Any]) -> Any:
    """A saved characteristic of this class, which fits its spline again when it is first used."""
    from pandapower.control.util import characteristic

    return getattr(characteristic, kind).from_dict(attributes | {"_interpolator": None})


def run_dc_power_flow(net: Any) -> None:
    """`rundcpp`, which ignores `numba=False` and so compiles for a second in every process."""
    from pandapower.run import _init_rundcpp_options, _powerflow

    _init_rundcpp_options(net, "t", "current", None, True, 2, "hv")
    net._options["numba"] = False
    _powerflow(net)
