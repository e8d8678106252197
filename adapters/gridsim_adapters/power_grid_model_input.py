"""Converts a feeder for power-grid-model, mending what its own converter leaves out."""

import logging
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandapower as pp
from power_grid_model import ComponentType, DatasetType, LoadGenType, initialize_array
from power_grid_model_io.converters import PandaPowerConverter
from structlog.testing import capture_logs

from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.elements import Network, copy_network, elements_beyond
from gridsim.grid.pandapower_internals import option
from gridsim.grid.sequences import LINE_RATIO, line_notices, vector_groups

SOURCE_VA = 1e14  # short-circuit power so high that the source is ideal, as in pandapower

_CONVERTED = {
    *("ext_grid", "line", "trafo", "trafo3w", "shunt", "ward"),
    *("load", "sgen", "storage", "motor", "asymmetric_load", "asymmetric_sgen"),
}
_TAP_CHANGERS = ["Ratio", "Symmetrical", "Ideal", "Tabular"]  # pandapower ignores any other tap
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
    # It warns of its own use of NumPy, for a motor.
    with capture_logs() as logs, warnings.catch_warnings(action="ignore", category=UserWarning):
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
    balanced = not asymmetric and not feeder.is_unbalanced
    ignored = [f"power-grid-model: {log['event']}." for log in logs if "ignored" in log["event"]]
    if ComponentType.line in components:
        _assume_zero_sequence(components[ComponentType.line])
    notices = [] if balanced else line_notices(feeder.net) + ignored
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
    _replace_resistive_switches(net)
    _mend_transformers(net)
    return net


def _replace_resistive_switches(net: Network) -> None:
    """The converter makes every switch between buses ideal, so these become lines."""
    switch = net.switch
    switch = switch[(switch.et == "b") & switch.closed & (switch.z_ohm > 0)]
    if len(switch):
        ratio = option(net, "switch_rx_ratio")
        x_ohm = switch.z_ohm.to_numpy() / np.hypot(ratio, 1)
        ends = switch.bus.to_numpy(), switch.element.to_numpy()
        pp.create_lines_from_parameters(net, *ends, 1.0, ratio * x_ohm, x_ohm, 0.0, 1.0)
        net.switch = net.switch.drop(switch.index)


def _mend_transformers(net: Network) -> None:
    # This only splits a transformer's leakage about its magnetising branch.
    net.trafo = trafo = net.trafo.drop(columns="si0_hv_partial", errors="ignore")
    # pandapower leaves out one at a bus that is out of service, and with it the core's loss.
    trafo["in_service"] &= net.bus.in_service[trafo.hv_bus].to_numpy()
    trafo["in_service"] &= net.bus.in_service[trafo.lv_bus].to_numpy()
    for table in (trafo, net.trafo3w):
        typed = table.reindex(columns=["tap_changer_type"]).isin(_TAP_CHANGERS).any(axis=1)
        table.loc[~typed, "tap_pos"] = np.nan
    for table in ("trafo", "trafo3w"):
        net[table]["vector_group"] = vector_groups(net, table)


def _assume_zero_sequence(lines: Any) -> None:
    unknown = ~(np.hypot(lines["r0"], lines["x0"]) > 0)
    for zero, positive in (("r0", "r1"), ("x0", "x1")):
        lines[zero][unknown] = LINE_RATIO * lines[positive][unknown]
    for column in ("c0", "tan0"):
        lines[column] = np.nan_to_num(lines[column])
