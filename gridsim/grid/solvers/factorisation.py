"""Turns a feeder into the arrays of the compiled solver, from pandapower's own matrices.

It imports scipy.sparse, which is slow, so other modules import it only when they have a feeder.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu

from gridsim.engine.kernels import Floats, Records
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.elements import Network, elements_beyond
from gridsim.grid.loading import branch_ends
from gridsim.grid.pandapower_internals import BusBranchModel, bus_rows, has_matrices
from gridsim.grid.solvers.circuit import DEPENDENT, ENTRY, METER, PV_BUS, Circuit
from gridsim.grid.solvers.elimination import Entry, eliminate
from gridsim.grid.solvers.newton import FIXED_ELEMENTS, options_in_force
from gridsim.grid.solvers.wiring import SPAN, OnePhase


class _Meter(NamedTuple):
    """A `METER`, with the matrix row that gives its current."""

    matrix: Any
    row: int
    bus: int
    transformer: int = 0
    percent_per_pu: float = 0.0
    kw_per_pu: float = 0.0
    loss_kw_per_pu: float = 0.0
    behind_load: bool = False


def find_obstacle(feeder: Feeder) -> str | None:
    """What a feeder has that the compiled solver cannot represent, if anything."""
    net = feeder.net
    if not has_matrices(net):
        return "a network with no bus beyond its sources"
    if others := elements_beyond(net, {*FIXED_ELEMENTS, "gen"}):
        return f"elements of type {', '.join(others)}"
    if options := options_in_force(net):
        return f"the option {options[0]}"
    generator_rows = bus_rows(net, net.gen.bus[net.gen.in_service])
    for source, row in feeder.source_rows().items():
        if (generator_rows == row).sum() > (source.table == "gen"):
            return f"a generator at the same bus as {source.name}"
    return _unbalanced_obstacle(feeder) if feeder.is_unbalanced else None


def _unbalanced_obstacle(feeder: Feeder) -> str | None:
    net = feeder.net
    if len(BusBranchModel(net).pv):
        return "voltage-controlled generators"
    if net.impedance.in_service.any():
        return "elements of type impedance"
    for table in ("asymmetric_load", "asymmetric_sgen"):
        if (net[table].in_service & (net[table].type == "delta")).any():
            return f"an {table} that is connected in delta"
    _, unearthed, demand, _ = feeder.sequences
    uneven = (demand != demand[:, :1]).any(axis=1)
    uneven[bus_rows(net, feeder.home_buses[feeder.home_phases >= 0])] = True
    for bus in feeder.buses if (stranded := uneven & unearthed).any() else ():
        if stranded[bus_rows(net, bus.label)]:
            return (
                f"a load on one phase at {bus.name}, which has no earthed neutral (its transformer "
                "needs a vector_group such as Dyn, or Yyn with mag0_percent)"
            )
    return None


def build_circuit(feeder: Feeder) -> Circuit:
    net, model = feeder.net, BusBranchModel(feeder.net)
    slack, pv, home_buses = model.slack, model.pv, bus_rows(net, feeder.home_buses)
    demand = model.demand_mva / net.sn_mva
    fixed_power = -demand
    fixed_power[pv] = (model.voltage * (model.admittance @ model.voltage).conj())[pv]
    injecting = fixed_power != 0
    injecting[home_buses] = injecting[pv] = True
    factors = eliminate(sparse.coo_array(model.admittance), set(slack.tolist()), injecting)
    passive = factors.passive
    order = np.concatenate([factors.order[passive:], slack, factors.order[:passive]]).astype(int)
    position = np.argsort(order)

    def entries(found: list[Entry], rows: Any = position) -> Any:
        table = np.array(found, ENTRY)
        table["row"], table["column"] = rows[table["row"]], position[table["column"]]
        return table

    def renumbered(table: Records) -> Records:
        table["bus"] = position[table["bus"]]
        return table

    meters = list(find_meters(feeder, model))
    pv_buses = np.array([(bus, abs(model.voltage[bus])) for bus in pv], PV_BUS)
    named_buses, spans = pd.Index([bus.label for bus in feeder.buses]), find_spans(feeder, model)
    spans["from_bus"], spans["to_bus"] = position[spans["from_bus"]], position[spans["to_bus"]]
    return Circuit(
        lower=entries(factors.lower),
        inverse_pivots=np.array(factors.inverse_pivots, complex),
        upper=entries(factors.upper),
        recovery=entries(factors.recovery),
        terminals=len(factors.inverse_pivots),
        start_voltage=model.voltage[order],
        fixed_power=fixed_power[order[: len(order) - passive]],
        dependents=renumbered(find_dependents(model, demand)),
        pv_buses=renumbered(pv_buses),
        gains=_gains(model),
        wiring=OnePhase(
            home_buses=position[home_buses].astype(np.uint32),
            named_buses=position[bus_rows(net, named_buses)].astype(np.uint32),
            home_named_buses=named_buses.get_indexer(feeder.home_buses).astype(np.uint32),
            spans=spans,
        ),
        currents=entries(meter_currents(meters), np.arange(len(meters))),
        meters=renumbered(np.array([meter[2:] for meter in meters], METER)),
        base_kva=1000.0 * net.sn_mva,
        pandapower_buses=order,
    )


def find_dependents(model: BusBranchModel, demand: Any) -> Records:
    """The constant-current and constant-impedance parts of each free bus's injection."""
    table, pq = np.zeros(len(model.pq), DEPENDENT), model.pq
    table["bus"], power = pq, -demand[pq]
    for name, share in (("linear", model.constant_current), ("square", model.constant_impedance)):
        table[name] = power.real * share[pq].real + 1j * power.imag * share[pq].imag
    return table[(table["linear"] != 0) | (table["square"] != 0)]


def _gains(model: BusBranchModel) -> Floats:
    """The inverse of what one pass makes of reactive power at the buses that hold a voltage."""
    if not (count := len(model.pv)):
        return np.zeros((0, 0))
    free, voltage = np.concatenate([model.pv, model.pq]), model.voltage[model.pv]
    admittance = sparse.csc_array(model.admittance)[free][:, free]
    currents = np.eye(len(free), count) * (1j / voltage).conj()
    change = splu(admittance).solve(currents)[:count]
    rise = (change.T * voltage.conj() / abs(voltage)).real
    return np.ascontiguousarray(np.linalg.pinv(rise))


def find_meters(feeder: Feeder, model: BusBranchModel) -> Iterator[_Meter]:
    """Losses are what the slack buses and all others inject, less what the shunts consume."""
    net, base_kva = feeder.net, 1000.0 * feeder.net.sn_mva
    admittance = sparse.csr_array(model.admittance)
    for bus in model.slack:
        yield _Meter(admittance, bus, bus, loss_kw_per_pu=base_kva)
    shunts = sparse.diags_array(model.shunt_mva.real / net.sn_mva).tocsr()
    for bus in np.flatnonzero(model.shunt_mva.real).tolist():
        yield _Meter(shunts, bus, bus, loss_kw_per_pu=-base_kva)
    sources = feeder.source_rows()
    for source, bus in sources.items():
        share_kva = base_kva / list(sources.values()).count(bus)
        index, percent = feeder.transformers.index(source), 100 * share_kva / source.rating_kva
        yield _Meter(admittance, bus, bus, index, percent, share_kva, behind_load=True)
    ends, currents = branch_ends(net, model, feeder.transformers)
    for row, (end, percent) in enumerate(zip(ends, _percent_per_pu(net, model, ends), strict=True)):
        kw_per_pu = -base_kva if end["side"] == feeder.transformers[end["branch"]].side else 0.0
        yield _Meter(currents, row, end["bus"], end["branch"], percent, kw_per_pu)


def meter_currents(meters: list[_Meter]) -> list[Entry]:
    """By meter and bus."""
    return [
        (index, matrix.indices[at], matrix.data[at])
        for index, (matrix, row, *_) in enumerate(meters)
        for at in range(matrix.indptr[row], matrix.indptr[row + 1])
    ]


def find_spans(feeder: Feeder, model: BusBranchModel) -> Records:
    """One for each row of the model that has a rated end. Any other end counts for nothing."""
    ends, currents = branch_ends(feeder.net, model, feeder.branches)
    rows, span = np.unique(ends["row"], return_inverse=True)
    spans, buses = np.zeros(len(rows), SPAN), model.branch_buses[rows]
    spans["branch"][span], (spans["from_bus"], spans["to_bus"]) = ends["branch"], buses.T
    terms = (currents * _percent_per_pu(feeder.net, model, ends)[:, None]).tocoo()
    owner, end = span[terms.row], ends["end"][terms.row]
    values = np.zeros((2, 2, len(rows)), complex)  # by end, by the bus of the voltage, and by span
    values[end, (terms.col != buses[owner, 0]).astype(int), owner] = terms.data
    (spans["from_from"], spans["from_to"]), (spans["to_from"], spans["to_to"]) = values
    return spans


def _percent_per_pu(net: Network, model: BusBranchModel, ends: Records) -> Floats:
    base_amps = 1000 * net.sn_mva / (3**0.5 * model.base_kv[ends["bus"]])
    return 100 * base_amps / ends["amps"]
