"""A feeder as the few balanced elements that every simulator has, in physical units.

It is read from the bus-branch model that pandapower solves, so switches, taps and parallel cables
mean what they mean there. Elements are numbered, not named: no text of the user's is in a model.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from gridsim.errors import some
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.elements import Network, depends_on_voltage, elements_beyond, name_of
from gridsim.grid.loading import branch_ends
from gridsim.grid.pandapower_internals import BusBranchModel, bus_rows
from gridsim.grid.solvers.newton import FIXED_ELEMENTS, options_in_force
from gridsim_adapters.engines.records import EARTH, SQRT3, Meter, Voltmeter, Wiring

METER_PU = 1e-8 + 1e-6j  # of the 1:1 transformer that measures a source
LEAD_SHARE = 1e-3  # of a parallel branch's impedance


class UnwritableError(Exception):
    """The network has elements that a generated model cannot hold. The text names them."""


class Bus(NamedTuple):
    name: str
    kv: float  # line to line
    source_pu: complex | None = None  # the voltage that an external grid holds it at
    fixed_kva: complex = 0j  # drawn at any voltage
    shunt_kva: complex = 0j  # drawn at 1 pu by a constant impedance


class Branch(NamedTuple):
    """A series impedance, after an ideal wye-wye transformer if it has a rating."""

    name: str
    buses: tuple[str, str]
    kv: tuple[float, float]
    ohms: complex  # on the second bus's side
    rating_kva: float | None
    origin: str = ""  # for messages only

    @property
    def impedance_pu(self) -> complex:
        return self.ohms * (self.rating_kva or math.nan) / (1000 * self.kv[1] ** 2)


class _Element(NamedTuple):
    """Where a branch or load is in the pandapower network."""

    table: str
    label: int
    part: int = 0  # a three-winding transformer has three

    def title(self, net: Network) -> str:
        place, name = f"{self.table} {self.label}", name_of(net, self.table, self.label)
        return place if name == place else f"{place} ({name!r})"


@dataclass(frozen=True)
class Description:
    frequency_hz: float
    buses: list[Bus]
    branches: list[Branch]
    wiring: Wiring  # a home's load has the name of its bus


def describe(feeder: Feeder) -> Description:
    net = feeder.net
    refuse(_unwritable_elements(net))
    model, base_kva = BusBranchModel(net), 1000 * net.sn_mva
    elements = [_Element(*element) for element in model.branch_elements()]
    asymmetric = np.flatnonzero(model.asymmetric)
    refuse([f"{elements[row].title(net)}, which is asymmetric" for row in asymmetric])
    ends, kv, tap = model.branch_buses, model.base_kv, model.tap_ratio
    ohms = model.series_impedance * 1000 * kv[ends[:, 1]] ** 2 / base_kva

    # A branch's own shunt admittance goes to the buses at its ends.
    first, second = model.end_shunts.T
    end_kva = np.column_stack([first / tap**2, second]).conj() * base_kva
    core_kva = np.zeros(len(kv), complex)
    np.add.at(core_kva, ends, end_kva)
    shunt_kva, fixed_kva = core_kva + 1000 * model.shunt_mva, 1000 * model.demand_mva
    sources = _source_voltages(net, model, elements)
    buses = [
        Bus(f"bus_{row}", kv[row], sources.get(row), fixed_kva[row], shunt_kva[row])
        for row in range(len(kv))
    ]
    branches = []
    for row, (high, low) in enumerate(ends):
        is_line = kv[high] == kv[low] and tap[row] == 1 and "trafo" not in elements[row].table
        joined, windings_kv = (buses[high].name, buses[low].name), (kv[high] * tap[row], kv[low])
        rating_kva, origin = (None, "") if is_line else (base_kva, elements[row].title(net))
        branches.append(Branch(f"branch_{row}", joined, windings_kv, ohms[row], rating_kva, origin))

    meters = _meter_branches(feeder, model, branches, end_kva.conj() / 1000 / kv[ends] ** 2)
    meters += _meter_sources(feeder, buses, branches)
    branches = list(_without_parallels(buses, branches))
    phase_a = [Voltmeter(bus.name, ((1, EARTH),), 1000 * float(bus.kv) / SQRT3) for bus in buses]
    wiring = Wiring(
        [(buses[row].name, phase_a[row]) for row in bus_rows(net, feeder.home_buses)],
        [phase_a[row] for row in bus_rows(net, [bus.label for bus in feeder.buses])],
        meters,
        len(feeder.transformers),
        len(feeder.branches),
        [(phase_a[row], float(core_kva[row].real)) for row in np.flatnonzero(core_kva.real)],
    )
    return Description(float(net.f_hz), buses, branches, wiring)


def _meter_branches(
    feeder: Feeder, model: BusBranchModel, branches: list[Branch], shunt_siemens: Any
) -> list[Meter]:
    """Meter each winding and each end of a line. A supply's branches take its rating."""
    supplies, meters = feeder.transformers, []
    ends, _ = branch_ends(feeder.net, model, [*supplies, *feeder.branches])
    for number, row, end, side, amps in sorted(
        ends[["branch", "row", "end", "side", "amps"]].tolist()
    ):
        if is_supply := number < len(supplies):
            branches[row] = branches[row]._replace(rating_kva=supplies[number].rating_kva)
        faces_homes = is_supply and side == supplies[number].side
        shunt = complex(shunt_siemens[row, end])
        meters.append(Meter(branches[row].name, end, amps, faces_homes, number, shunt))
    return meters


def _meter_sources(feeder: Feeder, buses: list[Bus], branches: list[Branch]) -> list[Meter]:
    """Move each watched source behind a transformer that changes nothing, and meter that.

    Those at one bus get equal transformers, and so share its load equally, as in pandapower.
    """
    rows, held, meters = feeder.source_rows(), buses.copy(), []
    for supply, row in rows.items():
        bus, number = held[row], feeder.transformers.index(supply)
        kva = max(other.rating_kva for other in rows if rows[other] == row)
        buses[row] = bus._replace(source_pu=None)
        buses.append(Bus(f"source_{number}", bus.kv, bus.source_pu))
        joined, ohms = (buses[-1].name, bus.name), METER_PU * 1000 * bus.kv**2 / kva
        branches.append(Branch(f"meter_{number}", joined, (bus.kv, bus.kv), ohms, kva))
        meters.append(Meter(branches[-1].name, 1, supply.rated_amps(feeder.net)[""], True, number))
    return meters


def _without_parallels(buses: list[Bus], branches: list[Branch]) -> Iterator[Branch]:
    """GridLAB-D takes one branch between two buses, and none from a bus to itself.

    So each further one moves a little of its impedance into a lead, which ends at a new bus.
    """
    kv, joined = {bus.name: bus.kv for bus in buses}, set()
    for branch in branches:
        start, end = branch.buses
        if start == end and branch.rating_kva is None:  # a closed switch bypasses it
            buses.append(Bus(f"joint_{branch.name}", kv[start]))  # so it is left hanging
            branch = branch._replace(buses=(start, buses[-1].name))
        elif frozenset(branch.buses) in joined:
            buses.append(joint := Bus(f"joint_{branch.name}", kv[start]))
            ohms = LEAD_SHARE * branch.ohms * (branch.kv[0] / branch.kv[1]) ** 2
            yield Branch(f"lead_{branch.name}", (start, joint.name), (joint.kv,) * 2, ohms, None)
            branch = branch._replace(buses=(joint.name, end), ohms=(1 - LEAD_SHARE) * branch.ohms)
        joined.add(frozenset(branch.buses))
        yield branch


def _source_voltages(
    net: Network, model: BusBranchModel, elements: list[_Element]
) -> dict[int, complex]:
    """With the transformers' phase shifts taken out, which changes no flow unless they differ
    around a loop."""
    graph, ends, shift_degrees = nx.Graph(), model.branch_buses, model.shift_degrees
    for (high, low), degrees in zip(ends.tolist(), shift_degrees, strict=True):
        graph.add_edge(high, low, shift={high: -degrees, low: degrees})
    lag = np.zeros(len(model.voltage))
    for known, reached in nx.dfs_edges(graph):
        lag[reached] = lag[known] + graph.edges[known, reached]["shift"][reached]
    mismatch = np.exp(1j * np.radians(lag[ends[:, 0]] + shift_degrees - lag[ends[:, 1]]))
    loops = np.flatnonzero(~np.isclose(mismatch, 1))
    refuse([f"{elements[row].title(net)}, in a loop with a phase shift" for row in loops])
    voltages = model.voltage * np.exp(1j * np.radians(lag - lag[model.slack[0]]))
    return {int(row): complex(voltages[row]) for row in model.slack}


def _unwritable_elements(net: Network) -> list[str]:
    found = [
        _Element(table, label).title(net)
        for table in elements_beyond(net, FIXED_ELEMENTS)
        for label in net[table].index[net[table].in_service]
    ]
    for label in net.load.index[depends_on_voltage(net)]:
        found.append(f"{_Element('load', label).title(net)}, which depends on voltage")
    return found + [f"the power flow option {option}" for option in options_in_force(net)]


def refuse(elements: list[str]) -> None:
    """Raise `UnwritableError` if there are any."""
    if elements:
        raise UnwritableError(some(elements, separator="; "))
