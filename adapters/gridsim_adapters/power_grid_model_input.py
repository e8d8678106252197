"""Converts a feeder for power-grid-model, mending what its own converter leaves out."""

import logging
from typing import Any, NamedTuple

import numpy as np
import pandapower as pp
import pandas as pd
from power_grid_model import ComponentType, DatasetType, LoadGenType, initialize_array
from power_grid_model_io.converters import PandaPowerConverter
from structlog.testing import capture_logs

from gridsim.grid.elements import Network, copy_network, elements_beyond
from gridsim.grid.feeder import Feeder

SOURCE_VA = 1e14  # short-circuit power so high that the source is ideal, as in pandapower
ZERO_SEQUENCE_RATIO = 4.0  # of a four-core cable whose neutral is as thick as its phases

_CONVERTED = {
    *("ext_grid", "line", "trafo", "trafo3w", "shunt", "ward"),
    *("load", "sgen", "storage", "motor", "asymmetric_load", "asymmetric_sgen"),
}
_STATUS_OF_NODE = {"node": "status", "from_node": "from_status", "to_node": "to_status"}
_STATUS_OF_NODE |= {f"node_{side}": f"status_{side}" for side in (1, 2, 3)}


class Input(NamedTuple):
    components: dict[Any, Any]  # nodes and transformers are in the order of the network's tables
    home_ids: Any  # of the homes' asymmetric loads
    balanced: bool
    notices: list[str]


def convert(feeder: Feeder) -> Input:
    """Raises `NotImplementedError` for an element that power-grid-model does not have."""
    if others := elements_beyond(feeder.net, _CONVERTED):
        raise NotImplementedError(f"it has elements of type {', '.join(others)}")
    net = _simplified(feeder)
    converter = PandaPowerConverter(system_frequency=net.f_hz, log_level=logging.ERROR)
    with capture_logs() as logs:
        components, _ = converter.load_input_data(net, make_extra_info=False)
    components[ComponentType.source]["sk"] = SOURCE_VA
    nodes = components[ComponentType.node]["id"]
    for rows in components.values():
        for node in set(_STATUS_OF_NODE).intersection(rows.dtype.names):
            rows[_STATUS_OF_NODE[node]][np.isin(rows[node], nodes[~net.bus.in_service])] = 0

    homes = initialize_array(DatasetType.input, ComponentType.asym_load, len(feeder.home_loads))
    homes["id"] = converter.next_idx + np.arange(len(homes))
    homes["node"] = nodes[net.bus.index.get_indexer(feeder.home_buses)]
    homes["status"], homes["type"] = 1, LoadGenType.const_power
    homes["p_specified"] = homes["q_specified"] = 0.0
    existing = components.get(ComponentType.asym_load, homes[:0])
    components[ComponentType.asym_load] = np.concatenate([existing, homes], dtype=homes.dtype)

    asymmetric = net.asymmetric_load.in_service.any() or net.asymmetric_sgen.in_service.any()
    balanced = not asymmetric and (feeder.home_phases < 0).all()
    ignored = [f"power-grid-model: {log['event']}." for log in logs if "ignored" in log["event"]]
    notices = [] if balanced else _assume_zero_sequence(components) + ignored
    return Input(components, homes["id"].copy(), bool(balanced), notices)


def _simplified(feeder: Feeder) -> Network:
    """The same network without its homes, in the terms that the converter reads rightly."""
    net = copy_network(feeder.net)
    net.load = net.load.drop(feeder.home_loads)
    if len(storage := net.storage):
        drawn = {
            key: storage[key].to_numpy() for key in ("p_mw", "q_mvar", "scaling", "in_service")
        }
        pp.create_loads(net, storage.bus.to_numpy(), **drawn)
    shares = net.load.filter(like="const_").fillna(0.0)
    power = net.load[["p_mw", "q_mvar"]].mul(net.load.scaling, axis=0)
    net.load = net.load.assign(**shares, **power, scaling=1.0, type="wye")
    for table in ("storage", "gen", "impedance", "xward", "dcline"):
        net[table] = net[table][:0]  # what is left of them is out of service
    # This only splits a transformer's leakage about its magnetising branch.
    net.trafo = trafo = net.trafo.drop(columns="si0_hv_partial", errors="ignore")
    trafo.loc[trafo.tap_changer_type.isna(), "tap_pos"] = np.nan  # pandapower ignores these taps
    # Windings must suit the phase shift: a delta or zigzag on one side makes the clock odd.
    odd = (trafo.shift_degree / 30).round() % 2 == 1
    given = trafo.get("vector_group", pd.Series(None, trafo.index, object)).fillna("").astype(str)
    suits = given.str.match(r"(?i)(yn?(d|z)|dy)") == odd
    trafo["vector_group"] = given.where(suits & (given != ""), np.where(odd, "Dyn", "YNyn"))
    return net


def _assume_zero_sequence(components: dict[Any, Any]) -> list[str]:
    lines = components.get(ComponentType.line)
    if lines is None:
        return []
    unknown = ~(np.hypot(lines["r0"], lines["x0"]) > 0)
    for zero, positive in (("r0", "r1"), ("x0", "x1")):
        lines[zero][unknown] = ZERO_SEQUENCE_RATIO * lines[positive][unknown]
    for column in ("c0", "tan0"):
        lines[column] = np.nan_to_num(lines[column])
    notice = (
        f"{unknown.sum()} lines have no r0_ohm_per_km and x0_ohm_per_km, so their zero-sequence "
        f"impedance is taken as {ZERO_SEQUENCE_RATIO:g} times the positive."
    )
    return [notice] if unknown.any() else []
