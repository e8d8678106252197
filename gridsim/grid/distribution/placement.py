"""Chooses where on a network the homes are."""

import re
from typing import Any

import numpy as np
import pandas as pd

from gridsim.errors import InputError, suggest
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.distribution.topology import Indices, Topology
from gridsim.grid.elements import Network
from gridsim.scenario.base import Scenario

BALANCED = -1  # the phases a, b and c are 0, 1 and 2
LOW_VOLTAGE_KV = 1.0
LOAD_TABLES = ("load", "asymmetric_load")

Depots = tuple[tuple[str, int | str], ...]  # the key that names each, and its bus

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_NAMES_SHOWN = 10


def spread_order(count: int) -> Indices:
    """The numbers below `count`, in an order whose every beginning is spread evenly over them."""
    return np.argsort(np.argsort((0.5 + _GOLDEN_RATIO * np.arange(count)) % 1))


def place_homes(
    scenario: Scenario, grid: FeederGrid, topology: Topology, homes: int, traces: int | None
) -> pd.DataFrame:
    """Each home's `bus` and `phase`, and the `table` and `label` of any load that it replaces."""
    net = topology.net
    if grid.buses:
        places = _named(scenario, "grid.buses", grid.buses, _buses(topology), homes)
    elif not (homes or grid.loads):
        places = _buses(topology)
    elif grid.loads:
        places = _named(scenario, "grid.loads", grid.loads, _loads(net, topology), homes)
    else:
        places = _lowest_voltage(scenario, net, _loads(net, topology))
        if not (grid.script or traces == len(places) == homes):
            places = places.iloc[spread_order(len(places))]
    places = places.iloc[np.arange(homes) % len(places)]
    if grid.phases:
        turns = [BALANCED] if grid.phases == "balanced" else list(map("abc".index, grid.phases))
        places = places.assign(phase=np.resize(turns, homes))
    return places


def place_depots(scenario: Scenario, topology: Topology, depots: Depots) -> list[pd.DataFrame]:
    """The same for each depot, which is on all three phases."""
    return [_named(scenario, key, [bus], _buses(topology), 1) for key, bus in depots]


def _buses(topology: Topology) -> pd.DataFrame:
    buses = topology.net.bus
    places = pd.DataFrame({"table": "bus", "label": buses.index, "name": buses.name.values})
    return places.assign(bus=places.label, phase=BALANCED, live=topology.live)


def _loads(net: Network, topology: Topology) -> pd.DataFrame:
    columns: list[dict[str, Any]] = []
    for table in LOAD_TABLES:
        rows = net[table]
        live = rows.in_service.to_numpy(bool) & topology.live[topology.positions(rows.bus)]
        phases = _phases(rows) if table == "asymmetric_load" and len(rows) else BALANCED
        where = {"bus": rows.bus.to_numpy(np.int64), "phase": phases, "live": live}
        columns.append({"table": table, "label": rows.index, "name": rows.name.values, **where})
    frames = [pd.DataFrame(table) for table in columns if len(table["label"])]
    return pd.concat(frames or [pd.DataFrame(columns[0])], ignore_index=True)


def _phases(asymmetric_loads: pd.DataFrame) -> Indices:
    """The phase of each load that draws active power on one alone."""
    drawing = asymmetric_loads[["p_a_mw", "p_b_mw", "p_c_mw"]].to_numpy(float) != 0
    return np.where(drawing.sum(axis=1) == 1, drawing.argmax(axis=1), BALANCED)


def _lowest_voltage(scenario: Scenario, net: Network, loads: pd.DataFrame) -> pd.DataFrame:
    loads = loads[loads.live]
    if loads.empty:
        message = (
            "it has no load in service and supplied, whose place a home could take. "
            "List the homes' buses in grid.buses."
        )
        raise InputError(scenario.fault("grid.network", message))
    level_kv = net.bus.vn_kv.loc[loads.bus].to_numpy()
    return loads[level_kv <= max(LOW_VOLTAGE_KV, level_kv.min())]


def _named(
    scenario: Scenario, key: str, wanted: list[int | str], places: pd.DataFrame, homes: int
) -> pd.DataFrame:
    """The places that the scenario lists at `key`. A pattern skips those that are not live."""
    kind = "load" if key == "grid.loads" else "bus"
    names = places.name.map(str, na_action="ignore").fillna("").astype(str)
    by_name = names.groupby(names).indices
    labels = places.label[places.table == places.table.iloc[0]] if len(places) else places.label
    by_label = {label: [row] for row, label in labels.items()}
    live, rows, faults = places.live.to_numpy(), [], []
    for item in wanted:
        found = list(by_label.get(item, []) if isinstance(item, int) else by_name.get(item, []))
        if not found and isinstance(item, str) and "*" in item:
            pattern = ".*".join(map(re.escape, item.split("*")))
            found = np.flatnonzero(names.str.fullmatch(pattern) & live).tolist()
        elif len(found) > 1:
            indices = ", ".join(map(str, places.label.iloc[found[:_NAMES_SHOWN]]))
            faults.append(f"more than one {kind} is called '{item}'. Give an index: {indices}.")
        elif found and not live[found[0]]:
            faults.append(f"{kind} {item!r} is out of service or cut off. Choose another.")
        if not found:
            faults.append(f"the network has no {kind} {item!r}. {_hint(item, labels, by_name)}")
        rows += found
    if len(rows) > homes and not faults:
        faults.append(
            f"it lists {len(rows)} places for {homes} homes. Set homes: {len(rows)}, or list fewer."
        )
    if faults:
        raise InputError(*(scenario.fault(key, message) for message in faults))
    return places.iloc[rows]


def _hint(item: int | str, labels: pd.Series, by_name: dict[Any, Any]) -> str:
    names = [name for name in by_name if name]
    if labels.empty:
        return "It has none at all."
    if str(item) in names:
        return f"To give it as a name, put it in quotes: '{item}'."
    if isinstance(item, int) or not names:
        return f"Its indices run from {labels.min()} to {labels.max()}."
    hint = suggest(item, names)
    if hint.startswith("Did") or len(names) <= _NAMES_SHOWN:
        return hint
    return f"Its names include {', '.join(names[:_NAMES_SHOWN])}."
