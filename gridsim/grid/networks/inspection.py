"""Checks and summarises a network file. pandapower reports these mistakes obscurely, if at all."""

import numpy as np
import pandas as pd

from gridsim.grid.elements import Network
from gridsim.grid.solvers.newton import try_power_flow

MAX_BUS_INDEX = 10**8  # pandapower allocates an array as long as the largest index

_BUS_COLUMNS = ("bus", "from_bus", "to_bus", "hv_bus", "mv_bus", "lv_bus")
_NUMBERS = {
    "bus": ("vn_kv",),
    "ext_grid": ("vm_pu", "va_degree"),
    "line": ("length_km", "r_ohm_per_km", "x_ohm_per_km", "c_nf_per_km", "parallel"),
    "trafo": ("sn_mva", "vn_hv_kv", "vn_lv_kv", "vk_percent", "vkr_percent", "parallel"),
    "load": ("p_mw", "q_mvar", "scaling"),
    "sgen": ("p_mw", "q_mvar", "scaling"),
    "storage": ("p_mw", "q_mvar", "scaling"),
    "shunt": ("p_mw", "q_mvar"),
    "gen": ("p_mw", "vm_pu"),
    "switch": (),
    "trafo3w": (),
    "impedance": (),
    "asymmetric_load": (),
}


def check_tables(net: Network) -> None:
    """Raise `ValueError`, naming the first element at fault."""
    for key in ("sn_mva", "f_hz"):
        if not (isinstance(net[key], int | float) and 0 < net[key] < 1e6):
            raise ValueError(f"{key} is {net[key]!r}. Give a positive number below a million")
    if net.bus.empty:
        raise ValueError("it has no buses")
    if not 0 <= net.bus.index.min() <= net.bus.index.max() <= MAX_BUS_INDEX:
        raise ValueError(f"bus indices must lie between 0 and {MAX_BUS_INDEX:,}. Renumber them")
    for name, numbers in _NUMBERS.items():
        if (table := net[name]).empty:
            continue
        _refuse(name, table, table.index.duplicated(), "is listed twice")
        for column in table.columns.intersection(_BUS_COLUMNS):
            unknown = ~table[column].isin(net.bus.index)
            _refuse(name, table, unknown, f"has a {column} that is not in the bus table")
        for column in numbers:
            values = pd.to_numeric(table[column], errors="coerce").to_numpy(float)
            _refuse(name, table, ~np.isfinite(values), f"has no number for {column}")
    line = net.line
    no_impedance = line.length_km * np.hypot(line.r_ohm_per_km, line.x_ohm_per_km) <= 0
    _refuse("line", line, no_impedance & line.in_service, "has no impedance. Make it a switch")


def _refuse(name: str, table: pd.DataFrame, at_fault: object, problem: str) -> None:
    if len(labels := table.index[np.asarray(at_fault, bool)]):
        raise ValueError(f"{name} {labels[0]} {problem}")


def summarise(net: Network) -> dict[str, float | None]:
    """What a network has in service, and its lowest voltage; None if it has no solution."""
    lowest_pu = None if try_power_flow(net) else float(net.res_bus.vm_pu.min())

    def in_service(*names: str) -> list[pd.DataFrame]:
        return [net[name][net[name].in_service.astype(bool)] for name in names]

    loads = in_service("load", "asymmetric_load")
    loads_mw = (t.filter(regex="^p_(._)?mw$").sum(axis=1) @ t.scaling for t in loads)
    return {
        "buses": sum(map(len, in_service("bus"))),
        "lines": sum(map(len, in_service("line"))),
        "transformers": sum(map(len, in_service("trafo", "trafo3w"))),
        "loads": sum(map(len, loads)),
        "load_mw": round(float(sum(loads_mw)), 9),
        "min_voltage_pu": lowest_pu,
    }
