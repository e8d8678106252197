"""The network's own loads and generation, which stay beside the homes."""

import numpy as np
import pandas as pd

from gridsim.engine.kernels import Records
from gridsim.errors import InputError, some
from gridsim.grid.distribution.placement import LOAD_TABLES, identities, is_among
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.distribution.series import STEADY, TERM, as_terms
from gridsim.grid.distribution.topology import Indices, Topology
from gridsim.grid.elements import Network, depends_on_voltage
from gridsim.scenario.base import Scenario

NEGLIGIBLE_PU = 1e-6  # of a load's own impedance

# What to call them, their tables, and the key of `grid` that scales them.
_KINDS = (
    ("other loads", LOAD_TABLES, "load_scaling"),
    ("static generators", ("sgen", "asymmetric_sgen"), "generation_scaling"),
    ("voltage-controlled generators", ("gen",), None),
    ("storage units", ("storage",), None),
)


def spared_loads(profiled: pd.DataFrame | None, keeps_loads: bool) -> list[tuple[str, int]]:
    """SimBench's appliances are no homes, and a base load does not displace a user's series."""
    if profiled is None:
        return []
    return identities(profiled[profiled.is_appliance | ((profiled.key != "") & (not keeps_loads))])


def attach_series(
    scenario: Scenario,
    grid: FeederGrid,
    net: Network,
    places: pd.DataFrame,
    profiled: pd.DataFrame | None,
    keeps_loads: bool,
) -> tuple[pd.DataFrame, Records, Records]:
    """Take the profiled elements out of the network. Returns their sites, and the sites' terms.

    Last come the homes' terms: with `keeps_loads`, each has that of the load whose place it takes.
    """
    if profiled is None:
        return places[:0], np.zeros(0, TERM), np.zeros(0, TERM)
    is_home = is_among(profiled, identities(places))
    for row in () if keeps_loads else profiled[is_home & (profiled.key != "")].itertuples():
        message = (
            f"{row.name or f'load {row.label}'} has a series, but grid.loads puts a home with "
            "base_load in its place. List it once, or remove base_load."
        )
        raise InputError(scenario.fault(row.key, message))
    others = profiled[~is_home]
    parts = [others.assign(home=-1)]
    if keeps_loads and len(homes := places[places.table != "bus"].reset_index(names="home")):
        own = homes[["home", "table", "label", "phase"]].merge(profiled.drop(columns="phase"))
        steady = homes[~is_among(homes, identities(profiled))]
        steady = steady.assign(kw=steady.kw * steady.scaling, kvar=steady.kvar * steady.scaling)
        parts += [own, steady.assign(kw_column=STEADY, kvar_column=STEADY)]
    terms = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
    for _, tables, key in _KINDS:
        terms.loc[terms.table.isin(tables), ["kw", "kvar"]] *= getattr(grid, key) if key else 1.0
    home_terms = as_terms(terms[terms.home >= 0].assign(load=lambda rows: rows.home))
    sites = terms[["bus", "phase"]].drop_duplicates()
    terms = terms.merge(sites.assign(load=len(places) + np.arange(len(sites))))
    terms.loc[terms.home >= 0, "kw"] = 0.0
    for table, labels in others.groupby("table").label:
        if table == "gen":  # it still holds its voltage
            net.gen.loc[labels, "p_mw"] = 0.0
        else:
            net[table] = net[table].drop(labels)
    return sites, as_terms(terms), home_terms


def scale_background(grid: FeederGrid, topology: Topology) -> list[str]:
    """Scale what the homes do not replace, and return notices of what stays as it is."""
    net, notices = topology.net, []
    for what, tables, key in _KINDS:
        total_kw, cut_off, names = 0.0, 0, list[str]()
        for rows in (net[table] for table in tables if len(net[table])):
            rows["scaling"] *= getattr(grid, key) if key else 1.0
            power_kw = 1000 * rows.filter(regex="^p_(._)?mw$").sum(axis=1) * rows.scaling
            live = topology.live[topology.positions(rows.bus)]
            staying = rows.in_service & live & ~rows.get("slack", np.False_)
            total_kw += power_kw[staying].sum()
            names += filter(None, rows[staying].get("name", pd.Series()).dropna())
            cut_off += (rows.in_service & ~live).sum()
        if total_kw:
            notice = f"The network's {what} stay at {total_kw:,.1f} kW, day and night"
            notice += f": {some(names, 3)}." if names else "."
            notices.append(f"{notice} grid.{key} scales them." if key else notice)
        if cut_off:
            notices.append(f"{cut_off} of the network's {what} are cut off from supply.")
    if len(net.controller) and net.controller.in_service.any():
        notices.append("The network's controllers are not run: taps and set points stay as saved.")
    return notices


def move_dependent_loads(topology: Topology, home_buses: Indices) -> bool:
    """Put each voltage-dependent load that shares a home's busbar behind a negligible impedance.

    pandapower applies one dependence to all that a busbar draws, which would include the home.
    """
    import pandapower as pp

    net = topology.net
    loads = net.load[depends_on_voltage(net)]
    at_loads, at_homes = (topology.busbars[topology.positions(b)] for b in (loads.bus, home_buses))
    if (loads := loads[np.isin(at_loads, at_homes)]).empty:
        return False
    kv, mva = net.bus.vn_kv[loads.bus].to_numpy(), np.hypot(loads.p_mw, loads.q_mvar).to_numpy()
    own_buses, ohm = pp.create_buses(net, len(loads), kv), NEGLIGIBLE_PU * kv**2 / mva.clip(1e-3)
    pp.create_switches(net, loads.bus.to_numpy(), own_buses, "b", z_ohm=ohm)
    net.load.loc[loads.index, "bus"] = own_buses.astype(loads.bus.dtype)
    return True
