"""Chooses where on a network the homes are."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import InputError, some, suggest
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.distribution.topology import Indices, Topology
from gridsim.grid.elements import Network
from gridsim.scenario.base import Scenario
from gridsim.scenario.reading.names import columns_named

BALANCED = -1  # the phases a, b and c are 0, 1 and 2
LOW_VOLTAGE_KV = 1.0
LOAD_TABLES = ("load", "asymmetric_load")

Depots = tuple[tuple[str, int | str], ...]  # the key that names each, and its bus
Meters = tuple[str, ...] | None  # the base load's columns; if empty, homes keep their places' loads

_GOLDEN_RATIO = (5**0.5 - 1) / 2


def spread_order(count: int) -> Indices:
    """The numbers below `count`, in an order whose every beginning is spread evenly over them."""
    return np.argsort(np.argsort((0.5 + _GOLDEN_RATIO * np.arange(count)) % 1))


def place_homes(
    scenario: Scenario,
    grid: FeederGrid,
    topology: Topology,
    homes: int,
    meters: Meters,
    spared: Collection[tuple[str, int]] = (),
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The homes' places, the order in which they take the meters, and any notice of that.

    A place has a `bus` and a `phase`, and the `table`, `label` and `name` of any load replaced.
    """
    listed = grid.loads or grid.buses
    places = find_places(scenario, grid, topology, spared) if homes or listed else _buses(topology)
    if listed and len(places) > homes:
        count, key = len(places), "grid.loads" if grid.loads else "grid.buses"
        message = f"it lists {count} places for {homes} homes. Set homes: {count}, or list fewer."
        raise InputError(scenario.fault(key, message))
    own = pd.Series(columns_named(meters or (), places.name), dtype=object)
    named = (own.notna() & ~own.duplicated(keep=False)).to_numpy() & (homes > 0)
    paired = len(meters or ()) == len(places) == homes
    order = np.arange(len(places)) if listed or grid.script or paired else spread_order(len(places))
    order = order[np.argsort(~named[order], kind="stable")]  # the first homes take the meters
    rounds, place = np.divmod(np.arange(homes), len(places))
    chosen = places.iloc[order[place]]
    if grid.phases:  # homes that stand for known loads take turns as those loads are listed
        known = named.any() or meters == ()
        if known and len(places) > homes == len(grid.phases) > 3 and grid.phases != "balanced":
            message = (
                f"it has a phase for each of {homes} homes, but the network has {len(places)} "
                "loads that could be theirs. List the homes' loads in grid.loads."
            )
            raise InputError(scenario.fault("grid.phases", message))
        turns = rounds * len(places) + (order[place] if known else place)
        phases = [BALANCED] if grid.phases == "balanced" else list(map("abc".index, grid.phases))
        chosen = chosen.assign(phase=np.take(phases, turns, mode="wrap"))
    ordered = list(dict.fromkeys([*own[order[: named.sum()]], *(meters or ())]))
    guessed = paired and homes > 1 and (places.name != "").any() and not listed
    return chosen, ordered, _pairing(ordered, chosen, named.sum()) if named.any() or guessed else []


def _pairing(meters: list[str], places: pd.DataFrame, named: int) -> list[str]:
    """A notice of where the meters are. The first so many of them are `named` for their places."""
    names = places.name.mask(places.name == "", places.table + " " + places.label.astype(str))
    pairs = [f"{meter} at {name}" for meter, name in zip(meters, names, strict=False)][named:]
    if not named:
        return [
            f"No meter of base_load has a load's name, so they pair up in order: {some(pairs, 3)}."
        ]
    rest = f" The others take the next places: {some(pairs, 3)}." if pairs else ""
    if unused := meters[len(places) :]:
        rest += f" There are no homes for {some(unused, 3)}. Raise `homes` to use them."
    placed = min(named, len(places))
    return [f"{placed:,} of base_load's {len(meters):,} meters are placed by name.{rest}"]


def find_places(
    scenario: Scenario, grid: FeederGrid, topology: Topology, spared: Collection[tuple[str, int]]
) -> pd.DataFrame:
    """Where homes can go. They take a `spared` load, by table and label, only if it is listed."""
    if grid.buses:
        return find_named(scenario, "grid.buses", "bus", grid.buses, _buses(topology))
    loads = list_elements(topology, LOAD_TABLES)
    if grid.loads:
        return find_named(scenario, "grid.loads", "load", grid.loads, loads)
    return _lowest_voltage(scenario, topology.net, loads[~is_among(loads, spared)], bool(spared))


def place_depots(scenario: Scenario, topology: Topology, depots: Depots) -> list[pd.DataFrame]:
    """The same for each depot, which is on all three phases."""
    places = [find_named(scenario, key, "bus", [bus], _buses(topology)) for key, bus in depots]
    for (key, bus), found in zip(depots, places, strict=True):
        if len(found) > 1:
            raise InputError(scenario.fault(key, f"{len(found)} buses match {bus!r}. Name one."))
    return places


def list_elements(topology: Topology, tables: Sequence[str]) -> pd.DataFrame:
    """A row for each element of these tables, with its place and its saved `kw` and `kvar`."""
    net, frames = topology.net, []
    for table in [table for table in tables if len(net[table])] or tables[:1]:
        rows, is_asymmetric = net[table], table.startswith("asymmetric")
        live = rows.in_service.to_numpy(bool) & topology.live[topology.positions(rows.bus)]
        columns = {
            "table": table,
            "label": rows.index,
            "name": _text(rows, "name"),
            "bus": rows.bus.to_numpy(np.int64),
            "phase": _phases(rows) if is_asymmetric else BALANCED,
            "live": live & ~rows.get("slack", np.False_),
            "kw": 1000 * rows.filter(regex="^p_(._)?mw$").astype(float).sum(axis=1),
            "kvar": 1000 * rows.filter(regex="^q_(._)?mvar$").astype(float).sum(axis=1),
            "scaling": rows.scaling.astype(float),
            "profile": _text(rows, "profile"),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def identities(elements: pd.DataFrame) -> list[tuple[str, int]]:
    return list(zip(elements.table, elements.label, strict=True))


def is_among(elements: pd.DataFrame, others: Collection[tuple[str, int]]) -> NDArray[np.bool_]:
    known = set(others)
    return np.array([identity in known for identity in identities(elements)], bool)


def _buses(topology: Topology) -> pd.DataFrame:
    buses = topology.net.bus
    places = pd.DataFrame({"table": "bus", "label": buses.index, "name": _text(buses, "name")})
    return places.assign(bus=places.label, phase=BALANCED, live=topology.live)


def _text(rows: pd.DataFrame, column: str) -> Any:
    cells = rows.reindex(columns=[column])[column].astype(object)
    return cells.where(cells.notna(), "").map(str).to_numpy(object)


def _phases(asymmetric_loads: pd.DataFrame) -> Indices:
    """The phase of each load that draws active power on one alone."""
    drawing = asymmetric_loads[["p_a_mw", "p_b_mw", "p_c_mw"]].to_numpy(float) != 0
    return np.where(drawing.sum(axis=1) == 1, drawing.argmax(axis=1), BALANCED)


def _lowest_voltage(
    scenario: Scenario, net: Network, loads: pd.DataFrame, spares: bool
) -> pd.DataFrame:
    loads = loads[loads.live]
    if loads.empty:
        message = (
            "it has no load in service and supplied, whose place a home could take. "
            + "Those with series of yours stay. " * spares
            + "List the homes' buses in grid.buses."
        )
        raise InputError(scenario.fault("grid.network", message))
    level_kv = net.bus.vn_kv.loc[loads.bus].to_numpy()
    return loads[level_kv <= max(LOW_VOLTAGE_KV, level_kv.min())]


def find_named(
    scenario: Scenario, key: str, kind: str, wanted: list[int | str], places: pd.DataFrame
) -> pd.DataFrame:
    """The places that the scenario lists at `key`. A pattern skips those that are not live."""
    names = places.name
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
            indices = some(places.label.iloc[found], 10)
            faults.append(f"more than one {kind} is called '{item}'. Give an index: {indices}.")
        elif found and not live[found[0]]:
            faults.append(f"{kind} {item!r} is out of service or cut off. Choose another.")
        if not found:
            faults.append(f"the network has no {kind} {item!r}. {_hint(item, labels, by_name)}")
        rows += found
    if faults:
        raise InputError(*(scenario.fault(key, message) for message in faults))
    return places.iloc[rows]


def _hint(item: int | str, labels: pd.Series, by_name: dict[Any, Any]) -> str:
    names = [name for name in by_name if name]
    if str(item) in names:
        return f"To give it as a name, put it in quotes: '{item}'."
    if len(labels) and (isinstance(item, int) or not names):
        return f"Its indices run from {labels.min()} to {labels.max()}."
    return suggest(item, names)
