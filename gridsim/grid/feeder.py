"""A distribution network with the homes placed on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandapower as pp
from numpy.typing import NDArray
from pandapower.topology import connected_component, create_nxgraph

from gridsim.errors import InputError
from gridsim.grid.generated import generate_network
from gridsim.grid.networks import Network, load_network
from gridsim.grid.schema import FeederGrid
from gridsim.scenario.base import Scenario

if TYPE_CHECKING:
    from gridsim.grid.circuit import Circuit


@dataclass(frozen=True)
class Feeder:
    """Transformers are numbered by their position in `net.trafo`. Solvers do not change `net`."""

    net: Network
    grid: FeederGrid
    home_loads: NDArray[np.int64]  # each home's row label in `net.load`, at zero power
    home_transformers: NDArray[np.int64]  # the transformer that supplies each home

    @property
    def home_buses(self) -> NDArray[np.int64]:
        return self.net.load.bus.loc[self.home_loads].to_numpy(np.int64)

    @property
    def ratings_kva(self) -> NDArray[np.float64]:
        return 1000 * (self.net.trafo.sn_mva * self.net.trafo.parallel).to_numpy(float)

    @cached_property
    def circuit(self) -> "Circuit":
        """The network factorised for the compiled solver, shared by all runs."""
        from gridsim.grid.circuit import build_circuit

        return build_circuit(self)


def build_feeder(scenario: Scenario, grid: FeederGrid, homes: int) -> Feeder:
    """Homes take the places of the network's loads, in order. Any other loads stay as they are."""
    net = load_network(scenario, grid.network) if grid.network else generate_network(homes)
    graph = create_nxgraph(net, include_trafos=False)
    supplier = {
        bus: transformer
        for transformer, lv_bus in enumerate(net.trafo.lv_bus)
        for bus in connected_component(graph, lv_bus)
    }
    places = net.load[net.load.in_service & net.load.bus.isin(supplier)].iloc[:homes]
    if places.empty:
        message = "no load is supplied by a transformer. Add loads where the homes are."
        raise InputError(scenario.fault("grid.network", message))
    buses = np.resize(places.bus.to_numpy(), homes)
    net.load = net.load.drop(places.index)
    loads = np.asarray(pp.create_loads(net, buses, p_mw=0.0), np.int64)
    return Feeder(net, grid, loads, np.array([supplier[bus] for bus in buses], np.int64))
