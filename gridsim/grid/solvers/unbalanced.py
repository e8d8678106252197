"""Turns a feeder with single-phase homes into a circuit for the same iteration as a balanced one.

The three sequence networks are factorised apart, which takes a third of the work of the coupled
phases. Loads draw at terminals, each one phase of a bus. Further entries of the lower factor turn
the terminals' currents into sequences, and entries of the upper one turn the voltages back.
"""

from typing import Any

import numpy as np
from scipy import sparse

from gridsim.engine.kernels import Records
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.pandapower_internals import bus_rows
from gridsim.grid.phases import PHASE
from gridsim.grid.sequences import TO_PHASES, TO_SEQUENCES
from gridsim.grid.solvers.circuit import ENTRY, METER, PV_BUS, Circuit
from gridsim.grid.solvers.elimination import eliminate
from gridsim.grid.solvers.factorisation import (
    find_dependents,
    find_meters,
    find_spans,
    meter_currents,
)
from gridsim.grid.solvers.wiring import CONNECTION, END, ThreePhases


def build_unbalanced_circuit(feeder: Feeder) -> Circuit:
    """Its voltages are those of the free terminals, the iterated buses, the slack buses, their
    terminals, and the passive buses."""
    net, (models, _, demand, _) = feeder.net, feeder.sequences
    model, base_kva = models[1], 1000.0 * net.sn_mva / 3
    meters = [list(find_meters(feeder, sequence)) for sequence in models]
    home_buses, shares = bus_rows(net, feeder.home_buses), feeder.phase_shares
    homes, home_phases = np.nonzero(shares)
    used = demand != 0  # by bus and phase
    used[home_buses[homes], home_phases] = used[[meter.bus for meter in meters[1]]] = True

    pattern = sparse.coo_array(sum(abs(sequence.admittance) for sequence in models))
    factors = [
        eliminate(_on_pattern(sequence.admittance, pattern), set(model.slack), used.any(axis=1))
        for sequence in models
    ]
    passive, iterated = np.split(np.array(factors[1].order, int), [factors[1].passive])
    used[model.slack] = False
    buses, phases = np.nonzero(used)
    terminals, first = np.zeros(used.shape, int), np.zeros(len(used), int)  # positions, by bus
    terminals[used], held = np.arange(len(buses)), np.concatenate([iterated, model.slack])
    first[held] = len(buses) + 3 * np.arange(len(held))
    terminals[model.slack] = first[model.slack, None] + 3 * len(model.slack) + np.arange(3)
    powered = terminals.max() + 1
    first[passive] = powered + 3 * np.arange(len(passive))
    used[model.slack] = True

    def interleaved(name: str) -> Records:
        """The sequences' entries in turn, so that the processor can overlap them."""
        table = np.column_stack([np.array(getattr(each, name), ENTRY) for each in factors])
        for key in ("row", "column"):
            table[key] = first[table[key]] + np.arange(3)
        return table[table["value"] != 0]

    voltage, power = np.zeros(powered + 3 * len(passive), complex), np.zeros(powered, complex)
    voltage[first + 1] = model.voltage
    voltage[terminals[used]] = np.outer(model.voltage, TO_PHASES[:, 1])[used]
    power[terminals[used]] = -demand[used]
    pivots = np.column_stack([each.inverse_pivots for each in factors]).ravel()
    own, sequences = np.arange(len(buses)), first[buses] + np.arange(3)[:, None]
    dependents = [find_dependents(model, demand[:, phase]) for phase in range(3)]
    for phase, table in enumerate(dependents):
        table["bus"] = terminals[table["bus"], phase]

    connections = np.zeros(len(homes), CONNECTION)
    connections["home"], connections["pu_per_kw"] = homes, shares[homes, home_phases] / base_kva
    connections["terminal"] = terminals[home_buses[homes], home_phases]
    connections["bus"] = first[home_buses[homes]]
    named_buses = first[bus_rows(net, [bus.label for bus in feeder.buses])].astype(np.uint32)
    ends = _ends([find_spans(feeder, sequence) for sequence in models], first)
    own_to_a_run = np.zeros((0, 3)), np.zeros((0, 3), PHASE), np.zeros(1, np.int64)
    return Circuit(
        lower=np.concatenate(
            [_entries(sequences, own, -TO_SEQUENCES[:, phases]), interleaved("lower")], dtype=ENTRY
        ),
        inverse_pivots=np.concatenate([np.zeros(len(buses), complex), pivots]),
        upper=np.concatenate(
            [interleaved("upper"), _entries(own, sequences, -TO_PHASES[phases].T)], dtype=ENTRY
        ),
        recovery=interleaved("recovery"),
        terminals=len(buses),
        start_voltage=voltage,
        fixed_power=power,
        dependents=np.concatenate(dependents, dtype=dependents[0].dtype),
        pv_buses=np.zeros(0, PV_BUS),
        gains=np.zeros((0, 0)),
        wiring=ThreePhases(connections, named_buses, ends, *own_to_a_run),
        currents=_phase_currents(meters, first),
        meters=_phase_meters(meters[1], terminals),
        base_kva=base_kva,
        pandapower_buses=np.zeros(0, np.int64),
    )


def _on_pattern(admittance: Any, pattern: Any) -> Any:
    """With zeros where only another sequence has an entry, so that all three get one order."""
    return sparse.coo_array((sparse.csr_array(admittance)[pattern.coords], pattern.coords))


def _entries(rows: Any, columns: Any, values: Any) -> Records:
    table = np.zeros(np.shape(values), ENTRY)
    table["row"], table["column"], table["value"] = rows, columns, values
    return table.ravel()


def _phase_meters(meters: list[Any], terminals: Any) -> Records:
    table = np.repeat(np.array([meter[2:] for meter in meters], METER), 3)
    table["bus"] = terminals[table["bus"][::3]].ravel()
    table["kw_per_pu"] /= 3
    table["loss_kw_per_pu"] /= 3
    return table


def _phase_currents(meters: list[list[Any]], first: Any) -> Records:
    parts = []
    for sequence, found in enumerate(meters):
        terms = np.array(meter_currents(found), ENTRY)
        rows, columns = 3 * terms["row"] + np.arange(3)[:, None], first[terms["column"]] + sequence
        parts.append(_entries(rows, columns, np.outer(TO_PHASES[:, sequence], terms["value"])))
    return np.concatenate(parts, dtype=ENTRY)


def _ends(spans: list[Records], first: Any) -> Records:
    ends = np.zeros((2, len(spans[1])), END)
    ends["branch"] = spans[1]["branch"]
    mirrored = np.ones(len(spans[1]), bool)
    for bus in ("from", "to"):
        ends[f"{bus}_bus"] = first[spans[1][f"{bus}_bus"]]
        for sequence, table in enumerate(spans):
            ends[f"{bus}_{sequence}"] = near, far = table[f"from_{bus}"], table[f"to_{bus}"]
            mirrored &= near == -far
    return np.concatenate([ends[0], ends[1, ~mirrored]], dtype=END)
