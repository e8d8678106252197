"""A distribution network with the homes placed on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import InputError
from gridsim.grid.distribution.background import (
    attach_series,
    move_dependent_loads,
    scale_background,
    spared_loads,
)
from gridsim.grid.distribution.placement import (
    BALANCED,
    LOAD_TABLES,
    Depots,
    place_depots,
    place_homes,
)
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.distribution.series import Series, Sites, site_kw
from gridsim.grid.distribution.supply import Transformer, find_supplies
from gridsim.grid.distribution.topology import Indices, Topology
from gridsim.grid.elements import Network, copy_network
from gridsim.grid.monitored import Element, live_buses, rated_branches
from gridsim.grid.networks.generated import generate_network
from gridsim.grid.networks.loading import network_key, shared_network
from gridsim.grid.pandapower_internals import bus_rows
from gridsim.grid.sequences import Sequences, split_sequences
from gridsim.grid.solvers.newton import try_power_flow
from gridsim.scenario.base import Scenario

if TYPE_CHECKING:
    from gridsim.grid.solvers.circuit import Circuit


@dataclass(frozen=True)
class Feeder:
    """Solvers do not change `net`. It comes solved, with every home at zero."""

    net: Network
    grid: FeederGrid
    home_loads: Indices  # each home's row label in `net.load`
    home_transformers: Indices  # each home's position in `transformers`
    home_phases: Indices  # 0, 1 or 2 for a, b or c; -1 for a balanced three-phase home
    transformers: tuple[Transformer, ...]  # those that supply homes
    branches: tuple[Element, ...]  # every other line and transformer that has a rating
    buses: tuple[Element, ...]  # those that are live
    notices: tuple[str, ...]
    series: Series  # of the network's own elements, which `net` no longer holds
    sites: Sites
    start: pd.Timestamp | None = None  # of the series

    @property
    def home_buses(self) -> Indices:
        return self.net.load.bus.loc[self.home_loads].to_numpy(np.int64)

    @property
    def ratings_kva(self) -> NDArray[np.float64]:
        return np.array([transformer.rating_kva for transformer in self.transformers])

    @property
    def other_load_kw(self) -> NDArray[np.float64]:
        """What each transformer carries without homes or series: other loads, less generation."""
        return np.array([transformer.supplied_kw(self.net) for transformer in self.transformers])

    @cached_property
    def for_solver(self) -> "Feeder":
        """The same with its sites listed as further homes, whose loads `follow_series` sets."""
        loads, phases, shares, _ = self.sites
        if not len(loads):
            return self
        return replace(
            self,
            home_loads=np.append(self.home_loads, loads),
            home_transformers=np.append(self.home_transformers, shares.argmax(axis=1)),
            home_phases=np.append(self.home_phases, np.where(self.is_unbalanced, phases, BALANCED)),
            sites=self.sites._replace(loads=loads[:0]),
        )

    def following(self, factors: pd.DataFrame, step_s: float) -> "Feeder":
        """The same with its series' values, by time and column."""
        series = self.series._replace(factors=np.array(factors, float, order="C"), step_s=step_s)
        return replace(self, series=series, start=factors.index[0])

    @cached_property
    def series_kw(self) -> NDArray[np.float64]:
        """What its series add to `other_load_kw`, by step. With none, it is one row of zeros."""
        if not len(self.series.terms):
            return np.zeros((1, len(self.transformers)))
        return site_kw(self.series, self.sites)

    @cached_property
    def circuit(self) -> "Circuit":
        """The network factorised for the compiled solver, shared by all runs."""
        from gridsim.grid.solvers.factorisation import build_circuit
        from gridsim.grid.solvers.unbalanced import build_unbalanced_circuit

        return build_unbalanced_circuit(self) if self.is_unbalanced else build_circuit(self)

    @property
    def is_unbalanced(self) -> bool:
        return bool((self.home_phases != BALANCED).any())

    @property
    def phase_shares(self) -> NDArray[np.float64]:
        """The share of its power that each home draws on each phase."""
        return np.vstack([np.eye(3), np.full(3, 1 / 3)])[self.home_phases]

    @cached_property
    def sequences(self) -> Sequences:
        return split_sequences(self.net)

    @cached_property
    def balanced(self) -> "Feeder":
        """The same with every home on three phases, as a balanced solver takes it."""
        phases = np.full_like(self.home_phases, BALANCED)
        return replace(self, home_phases=phases) if self.is_unbalanced else self

    def source_rows(self) -> dict[Transformer, int]:
        """The `transformers` that are sources, and each one's bus in pandapower's matrices."""
        sources = [transformer for transformer in self.transformers if not transformer.side]
        return {s: bus_rows(self.net, self.net[s.table].bus[s.label]) for s in sources}

    def home_places(self, by_phase: bool) -> list[str]:
        """The name of each home's bus, with its phase if that has a voltage of its own."""
        names = {bus.label: bus.name for bus in live_buses(self.net)}
        return [
            names[bus] + (f", phase {'abc'[phase]}" if by_phase and phase >= 0 else "")
            for bus, phase in zip(self.home_buses, self.home_phases, strict=True)
        ]

    @cached_property
    def home_distances_km(self) -> NDArray[np.float64]:
        """Along the lines from the nearest of `transformers`. A script's outline has none."""
        from networkx import multi_source_dijkstra_path_length
        from pandapower.topology import create_nxgraph

        ends = ((t.table, t.label, f"{t.side}_bus" if t.side else "bus") for t in self.transformers)
        starts = {self.net[table].at[label, column] for table, label, column in ends}
        km = multi_source_dijkstra_path_length(create_nxgraph(self.net), starts)
        return np.array(
            [np.nan if self.grid.script else km.get(bus) for bus in self.home_buses], float
        )

    @cached_property
    def home_bus_names(self) -> list[str]:
        return self.home_places(by_phase=False)

    def describe_homes(self) -> pd.DataFrame:
        """Where each home is."""
        names = np.array([transformer.name for transformer in self.transformers], object)
        return pd.DataFrame(
            {
                "home": np.arange(len(self.home_loads)),
                "bus": self.home_buses,
                "transformer": names[self.home_transformers],
                "phase": np.array(["a", "b", "c", "abc"], object)[self.home_phases],
                "bus_name": self.home_bus_names,
                "distance_km": self.home_distances_km,
            }
        )


# The points of a sweep share a feeder, and some networks take seconds to load.
_latest: dict[tuple[object, ...], Feeder] = {}


def build_feeder(
    scenario: Scenario,
    grid: FeederGrid,
    homes: int,
    traces: int | None = None,
    depots: Depots = (),
    profiled: pd.DataFrame | None = None,
) -> Feeder:
    """The scenario's network with its homes, and then its depots.

    `traces` counts the columns of the base load. If it is 0, each home keeps the load whose place
    it takes. `profiled` has the elements that follow series, as `Profiles.elements`.
    """
    if grid.script:
        from gridsim.grid.solver import solver_class

        net = solver_class(scenario, grid.solver).read_script(scenario)
        return add_homes(scenario, grid, net, homes, traces, depots)
    source, followers = grid.network, profiled is not None and profiled.to_csv()
    key = (grid.model_dump_json(), source and network_key(source), homes, traces, depots, followers)
    if (feeder := _latest.get(key)) is None:
        net = (
            copy_network(shared_network(scenario, source))
            if source
            else generate_network(homes or 1, grid.rating_kva)
        )
        feeder = add_homes(scenario, grid, net, homes, traces, depots, profiled)
        _latest.clear()
        _latest[key] = feeder
    return replace(feeder, net=copy_network(feeder.net))


def add_homes(
    scenario: Scenario,
    grid: FeederGrid,
    net: Network,
    homes: int,
    traces: int | None = None,
    depots: Depots = (),
    profiled: pd.DataFrame | None = None,
) -> Feeder:
    """Put the homes on this network, which the feeder then owns."""
    import pandapower as pp

    topology, keeps_loads = Topology(net), traces == 0
    if not topology.live.any():
        message = "nothing supplies it. Put an external grid (ext_grid) in service."
        raise InputError(scenario.fault("grid.network", message))
    net.pop("profiles", None)
    spared = spared_loads(profiled, keeps_loads)
    places = place_homes(scenario, grid, topology, homes, traces, spared)
    places = pd.concat([places, *place_depots(scenario, topology, depots)], ignore_index=True)
    sites, terms, home_terms = attach_series(scenario, grid, net, places, profiled, keeps_loads)
    for table in LOAD_TABLES:
        if len(replaced := places.label[places.table == table].unique()):
            net[table] = net[table].drop(replaced)
    notices = scale_background(grid, topology)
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
    phases = places.phase.to_numpy(np.int64)
    # A script's own elements are not those of its outline.
    branches, live = net.get("monitored") or (
        rated_branches(net, {(t.table, t.label) for t in transformers}),
        live_buses(net),
    )
    homes_on = (loads, home_transformers, phases)
    own = (
        Series(np.zeros((0, 0)), np.inf, terms, len(loads)),
        Sites(site_loads, sites.phase.to_numpy(np.int64), site_shares, home_terms),
    )
    return Feeder(
        net, grid, *homes_on, transformers, tuple(branches), tuple(live), tuple(notices), *own
    )
