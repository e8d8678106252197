"""A distribution network with the homes placed on it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle, islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.grid.cache import HoldsNetwork
from gridsim.grid.distribution.placement import BALANCED
from gridsim.grid.distribution.schema import FeederGrid
from gridsim.grid.distribution.series import Series, Sites, site_kw
from gridsim.grid.distribution.supply import Transformer
from gridsim.grid.distribution.topology import Indices
from gridsim.grid.elements import Network, bus_graph
from gridsim.grid.monitored import Element, live_buses
from gridsim.grid.pandapower_internals import bus_rows
from gridsim.grid.sequences import Sequences, split_sequences

if TYPE_CHECKING:
    from gridsim.grid.solvers.circuit import Circuit


@dataclass(frozen=True)
class Feeder(HoldsNetwork):
    """Solvers do not change `net`. It comes solved, with every home at zero."""

    net: Network = field()
    grid: FeederGrid
    home_loads: Indices  # each home's row label in `net.load`
    home_transformers: Indices  # each home's position in `transformers`
    home_phases: Indices  # 0, 1 or 2 for a, b or c; -1 for a balanced three-phase home
    load_names: tuple[str, ...]  # of the load that each home replaces, if it has one
    meters: tuple[str, ...]  # the base load's columns, which the homes take in turn
    households: int  # the homes after these are depots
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

        ends = ((t.table, t.label, f"{t.side}_bus" if t.side else "bus") for t in self.transformers)
        starts = {self.net[table].at[label, column] for table, label, column in ends}
        km = multi_source_dijkstra_path_length(bus_graph(self.net), starts)
        return np.array(
            [np.nan if self.grid.script else km.get(bus) for bus in self.home_buses], float
        )

    @cached_property
    def home_bus_names(self) -> list[str]:
        return self.home_places(by_phase=False)

    def describe_homes(self) -> pd.DataFrame:
        """Where each home is."""
        names = np.array([transformer.name for transformer in self.transformers], object)
        meters = list(islice(cycle(self.meters), self.households))
        return pd.DataFrame(
            {
                "home": np.arange(len(self.home_loads)),
                "bus": self.home_buses,
                "transformer": names[self.home_transformers],
                "phase": np.array(["a", "b", "c", "abc"], object)[self.home_phases],
                "bus_name": self.home_bus_names,
                "distance_km": self.home_distances_km,
                "load_name": self.load_names,
                "meter": meters + [""] * (len(self.home_loads) - len(meters)),
            }
        )
