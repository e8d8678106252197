"""Turns a feeder into the arrays of the compiled solver, from pandapower's own matrices."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pandapower.pypower.idx_brch import F_BUS, T_BUS
from pandapower.pypower.idx_bus import BASE_KV, GS, PD, QD
from scipy import sparse

from gridsim.grid.circuit import ENTRY, METER, Circuit
from gridsim.grid.elements import Network, elements_beyond
from gridsim.grid.elimination import Entry, eliminate
from gridsim.grid.feeder import Feeder
from gridsim.grid.newton import FIXED_ELEMENTS, options_in_force
from gridsim.grid.supply import Transformer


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


def find_obstacle(net: Network) -> str | None:
    """What a solved network has that the compiled solver cannot represent, if anything."""
    if "pv" not in net._ppc["internal"]:
        return "a network with no bus beyond its sources"
    if len(net._ppc["internal"]["pv"]):
        return "voltage-controlled buses (gen, xward or dcline)"
    if others := elements_beyond(net, {*FIXED_ELEMENTS, "gen"}):
        return f"elements of type {', '.join(others)}"
    if net._options["voltage_depend_loads"]:
        return "voltage-dependent loads"
    if options := options_in_force(net):
        return f"the option {options[0]}"
    return None


def build_circuit(feeder: Feeder) -> Circuit:
    net = feeder.net
    model, lookup = net._ppc["internal"], net._pd2ppc_lookups["bus"]
    slack, home_buses = model["ref"], lookup[feeder.home_buses]
    fixed_power = model["Sbus"].copy()
    fixed_power[slack] = -(model["bus"][slack, PD] + 1j * model["bus"][slack, QD]) / net.sn_mva
    injecting = fixed_power != 0
    injecting[home_buses] = True
    factors = eliminate(sparse.coo_array(model["Ybus"]), set(slack.tolist()), injecting)
    passive = factors.passive
    order = np.concatenate([factors.order[passive:], slack, factors.order[:passive]]).astype(int)
    position = np.argsort(order)

    def entries(found: list[Entry], rows: Any = position) -> Any:
        table = np.array(found, ENTRY)
        table["row"], table["column"] = rows[table["row"]], position[table["column"]]
        return table

    meters = list(_meters(feeder))
    table = np.array([meter[2:] for meter in meters], METER)
    table["bus"] = position[table["bus"]]
    currents = [
        (index, matrix.indices[at], matrix.data[at])
        for index, (matrix, row, *_) in enumerate(meters)
        for at in range(matrix.indptr[row], matrix.indptr[row + 1])
    ]
    real_buses = np.unique(lookup[net.bus.index[net.res_bus.vm_pu.notna()]])
    return Circuit(
        lower=entries(factors.lower),
        inverse_pivots=np.array(factors.inverse_pivots, complex),
        upper=entries(factors.upper),
        recovery=entries(factors.recovery),
        start_voltage=model["V"][order],
        fixed_power=fixed_power[order[: len(order) - passive]],
        home_buses=position[home_buses].astype(np.uint32),
        real_buses=np.sort(position[real_buses]).astype(np.uint32),
        currents=entries(currents, np.arange(len(meters))),
        meters=table,
        base_kva=1000.0 * net.sn_mva,
        pandapower_buses=order,
    )


def _meters(feeder: Feeder) -> Iterator[_Meter]:
    """Losses are what the slack buses and all others inject, less what the shunts consume."""
    net, base_kva = feeder.net, 1000.0 * feeder.net.sn_mva
    model, lookup = net._ppc["internal"], net._pd2ppc_lookups["bus"]
    admittance = sparse.csr_array(model["Ybus"])
    for bus in model["ref"]:
        yield _Meter(admittance, bus, bus, loss_kw_per_pu=base_kva)
    shunts = sparse.diags_array(model["bus"][:, GS] / net.sn_mva).tocsr()
    for bus in np.flatnonzero(model["bus"][:, GS]).tolist():
        yield _Meter(shunts, bus, bus, loss_kw_per_pu=-base_kva)
    ends = {F_BUS: sparse.csr_array(model["Yf"]), T_BUS: sparse.csr_array(model["Yt"])}
    in_service = model["branch_is"]
    internal_branch = np.cumsum(in_service) - 1
    sources = {t: lookup[net[t.table].bus[t.label]] for t in feeder.transformers if not t.side}
    for index, transformer in enumerate(feeder.transformers):
        if transformer in sources:
            bus = sources[transformer]
            share_kva = base_kva / list(sources.values()).count(bus)
            percent = 100 * share_kva / transformer.rating_kva
            yield _Meter(admittance, bus, bus, index, percent, share_kva, behind_load=True)
            continue
        for side, branch, end, rated_kv, rated_kva in _windings(net, transformer):
            if in_service[branch]:
                row = internal_branch[branch]
                bus = int(model["branch"][row, end].real)
                percent = 100 * base_kva / rated_kva * rated_kv / model["bus"][bus, BASE_KV]
                kw_per_pu = -base_kva if side == transformer.side else 0.0
                yield _Meter(ends[end], row, bus, index, percent, kw_per_pu)


def _windings(
    net: Network, transformer: Transformer
) -> Iterator[tuple[str, int, int, float, float]]:
    """Each winding's side, pandapower's branch and its end, and its rated kV and kVA."""
    table, label = net[transformer.table], transformer.label
    branch = net._pd2ppc_lookups["branch"][transformer.table][0] + table.index.get_loc(label)
    two_windings = transformer.table == "trafo"
    for side in ("hv", "lv") if two_windings else ("hv", "mv", "lv"):
        if two_windings:
            rated_kva = transformer.rating_kva * table.at[label, "df"]
        else:
            rated_kva = 1000 * table.at[label, f"sn_{side}_mva"]
        end = F_BUS if side == "hv" else T_BUS
        yield side, branch, end, table.at[label, f"vn_{side}_kv"], rated_kva
        branch += 0 if two_windings else len(table)  # each of three windings is its own branch
