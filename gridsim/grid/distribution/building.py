"""Builds a `Feeder`: places the homes on a network, solves it, and finds what supplies them."""

import numpy as np
import pandas as pd

from gridsim.errors import InputError
from gridsim.grid.cache import cached
from gridsim.grid.distribution.background import (
    attach_series,
    move_dependent_loads,
    scale_background,
    spared_loads,
)
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.distribution.placement import (
    LOAD_TABLES,
    Depots,
    Meters,
    place_depots,
    place_homes,
)
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.distribution.series import Series, Sites
from gridsim.grid.distribution.supply import find_supplies
from gridsim.grid.distribution.topology import Topology
from gridsim.grid.elements import Network, copy_network
from gridsim.grid.monitored import live_buses, rated_branches
from gridsim.grid.networks.generated import generate_network
from gridsim.grid.networks.loading import network_key, shared_network
from gridsim.grid.solver import solver_class
from gridsim.grid.solvers.newton import try_power_flow
from gridsim.scenario.base import Scenario


def build_feeder(
    scenario: Scenario,
    grid: FeederGrid,
    homes: int,
    meters: Meters = None,
    depots: Depots = (),
    profiled: pd.DataFrame | None = None,
) -> Feeder:
    """The scenario's network with its homes, and then its depots.

    `profiled` has the elements that follow series, as `Profiles.elements`.
    """
    if grid.script:
        net = solver_class(scenario, grid.solver).read_script(scenario)
        return add_homes(scenario, grid, net, homes, meters, depots)
    source, followers = grid.network, profiled is not None and profiled.to_csv()

    def build() -> Feeder:
        net = (
            copy_network(shared_network(scenario, source))
            if source
            else generate_network(homes or 1, grid.rating_kva)
        )
        return add_homes(scenario, grid, net, homes, meters, depots, profiled)

    inputs = grid.model_dump_json(), source and network_key(source), followers
    return cached(build, *inputs, homes, meters, depots)


def add_homes(
    scenario: Scenario,
    grid: FeederGrid,
    net: Network,
    homes: int,
    meters: Meters = None,
    depots: Depots = (),
    profiled: pd.DataFrame | None = None,
) -> Feeder:
    """Put the homes on this network, which the feeder then owns."""
    import pandapower as pp

    topology, keeps_loads = Topology(net), meters == ()
    if not topology.live.any():
        message = "nothing supplies it. Put an external grid (ext_grid) in service."
        raise InputError(scenario.fault("grid.network", message))
    net.pop("profiles", None)
    spared = spared_loads(profiled, keeps_loads)
    places, ordered, notices = place_homes(scenario, grid, topology, homes, meters, spared)
    places = pd.concat([places, *place_depots(scenario, topology, depots)], ignore_index=True)
    sites, terms, home_terms = attach_series(scenario, grid, net, places, profiled, keeps_loads)
    for table in LOAD_TABLES:
        if len(replaced := places.label[places.table == table].unique()):
            net[table] = net[table].drop(replaced)
    notices += scale_background(grid, topology)
    buses, site_buses = places.bus.to_numpy(np.int64), sites.bus.to_numpy(np.int64)
    if move_dependent_loads(topology, loaded := np.append(buses, site_buses)):
        topology = Topology(net)
    loads, site_loads = np.split(
        np.asarray(pp.create_loads(net, loaded, 0.0), np.int64), [len(buses)]
    )
    if reason := try_power_flow(net):
        raise InputError(scenario.fault("grid.network", reason))

    transformers, home_transformers, site_shares = find_supplies(
        topology, buses, site_buses, grid.rating_kva, notices
    )
    if (
        grid.rating_kva
        and not np.isclose([t.rating_kva for t in transformers], grid.rating_kva).any()
    ):
        message = "the homes' transformers have ratings of their own. Remove this key."
        raise InputError(scenario.fault("grid.rating_kva", message))
    # A script's own elements are not those of its outline.
    branches, live = net.get("monitored") or (
        rated_branches(net, {(t.table, t.label) for t in transformers}),
        live_buses(net),
    )
    return Feeder(
        net,
        grid,
        home_loads=loads,
        home_transformers=home_transformers,
        home_phases=places.phase.to_numpy(np.int64),
        load_names=tuple(places.name.where(places.table != "bus", "")),
        meters=tuple(ordered),
        households=homes,
        transformers=transformers,
        branches=tuple(branches),
        buses=tuple(live),
        notices=tuple(notices),
        series=Series(np.zeros((0, 0)), np.inf, terms, len(loads)),
        sites=Sites(site_loads, sites.phase.to_numpy(np.int64), site_shares, home_terms),
    )
