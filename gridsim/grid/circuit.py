"""A fixed-point AC power flow on one LU factorisation of pandapower's admittance matrix.

With the slack voltages fixed, Y V = conj(S / V) gives V = V_open + Y^-1 conj(S / V) at the other
buses. On a feeder each pass gains about two digits, and costs two sparse triangular solves.
"""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from gridsim.compiled import BoundKernels, Complexes, Ints, Records, kernel, layout
from gridsim.grid.feeder import Feeder
from gridsim.grid.pandapower_solver import run_power_flow
from gridsim.grid.solver import Flow, NotConvergedError, Solver

TOLERANCE_PU = 1e-7  # on the last pass's change; the remaining error is far smaller
MAX_PASSES = 200

ENTRY = layout(row=np.int32, column=np.int32, value=complex)
TERMINAL = layout(bus=int, percent_per_pu=float)


class Circuit(NamedTuple):
    """Per unit of `base_kva`. Buses are in elimination order, with the slack buses last."""

    sweep: Records  # the entries of L, then of U backwards, both with a unit diagonal
    lower_entries: int
    inverse_pivots: Complexes
    open_voltage: Complexes  # with no load at all
    fixed_power: Complexes  # injected by the network's own loads and generation
    home_buses: Ints
    meters: Records  # entries that turn voltages into the currents at `terminals`
    terminals: Records  # each transformer's high side, then each low side, then the slack buses
    base_kva: float


class AcState(NamedTuple):
    circuit: Circuit
    flow: Flow
    voltage: Complexes
    power: Complexes
    work: Complexes
    current: Complexes


def _entries(matrix: Any) -> Records:
    matrix = sparse.csr_array(matrix).tocoo()
    entries = np.zeros(matrix.nnz, ENTRY)
    entries["row"], entries["column"], entries["value"] = matrix.row, matrix.col, matrix.data
    return entries


def build_circuit(feeder: Feeder) -> Circuit:
    net = deepcopy(feeder.net)
    run_power_flow(net)
    model, lookups = net._ppc["internal"], net._pd2ppc_lookups
    admittance, slack = sparse.csr_array(model["Ybus"]), model["ref"]
    free = np.setdiff1d(np.arange(admittance.shape[0]), slack)
    on_diagonal = {"diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
    factors = splu(admittance[free][:, free].tocsc(), "MMD_AT_PLUS_A", **on_diagonal)
    order = np.concatenate([free[np.argsort(factors.perm_c)], slack])
    position = np.argsort(order)[lookups["bus"]]
    open_voltage = model["V"].copy()
    open_voltage[free] = factors.solve(-(admittance[free][:, slack] @ open_voltage[slack]))
    inverse_pivots = 1 / factors.U.diagonal()
    lower = _entries(sparse.tril(factors.L, -1))
    upper = _entries(sparse.diags_array(inverse_pivots) @ sparse.triu(factors.U, 1))

    trafo, branches = net.trafo, np.arange(*lookups["branch"]["trafo"])
    meters = sparse.vstack([model["Yf"][branches], model["Yt"][branches], admittance[slack]])
    ends = np.concatenate([trafo.hv_bus, trafo.lv_bus])
    ratio = np.concatenate([trafo.vn_hv_kv, trafo.vn_lv_kv]) / net.bus.vn_kv.loc[ends]
    base_kva = 1000.0 * model["baseMVA"]
    terminals = np.zeros(meters.shape[0], TERMINAL)
    terminals["bus"] = np.concatenate([position[ends], np.arange(len(free), len(order))])
    rated_kva = np.tile(feeder.ratings_kva * trafo.df, 2)
    terminals["percent_per_pu"][: len(ends)] = 100 * base_kva * ratio / rated_kva
    fixed_power = model["Sbus"].copy()
    fixed_power[slack] = 0
    return Circuit(
        np.concatenate([lower, upper[::-1]], dtype=ENTRY),
        len(lower),
        inverse_pivots,
        open_voltage[order],
        fixed_power[order],
        position[feeder.home_buses],
        _entries(sparse.csr_array(meters)[:, order]),
        terminals,
        base_kva,
    )


@kernel
def _squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@kernel
def _substitute(entries: Records, x: Complexes) -> None:
    for entry in entries:
        x[entry.row] -= entry.value * x[entry.column]


@kernel
def _iterate(ac: AcState) -> bool:
    circuit, voltage, work = ac.circuit, ac.voltage, ac.work
    for _ in range(MAX_PASSES):
        for bus in range(len(work)):
            work[bus] = ac.power[bus].conjugate() * voltage[bus] * (1 / _squared(voltage[bus]))
        _substitute(circuit.sweep[: circuit.lower_entries], work)
        for bus in range(len(work)):
            work[bus] *= circuit.inverse_pivots[bus]
        _substitute(circuit.sweep[circuit.lower_entries :], work)
        settled = True
        for bus in range(len(work)):
            updated = circuit.open_voltage[bus] + work[bus]
            settled &= _squared(updated - voltage[bus]) < TOLERANCE_PU**2
            voltage[bus] = updated
        if settled:
            return True
    return False


@kernel
def _read_meters(ac: AcState) -> None:
    circuit, flow, terminals = ac.circuit, ac.flow, ac.circuit.terminals
    ac.current[:] = 0
    for entry in circuit.meters:
        ac.current[entry.row] += entry.value * ac.voltage[entry.column]
    count = len(flow.transformer_kw)
    for high in range(count):
        low = high + count
        entering = ac.voltage[terminals[low].bus] * ac.current[low].conjugate()
        flow.transformer_kw[high] = -entering.real * circuit.base_kva
        flow.loading_percent[high] = max(
            np.sqrt(_squared(ac.current[high])) * terminals[high].percent_per_pu,
            np.sqrt(_squared(ac.current[low])) * terminals[low].percent_per_pu,
        )
    loss, lowest = 0.0, np.inf
    for slack in range(2 * count, len(terminals)):
        loss += (ac.voltage[terminals[slack].bus] * ac.current[slack].conjugate()).real
    for bus in range(len(ac.voltage)):
        loss += ac.power[bus].real if bus < len(ac.work) else 0.0
        lowest = min(lowest, _squared(ac.voltage[bus]))
    flow.loss_kw[0], flow.min_voltage_pu[0] = loss * circuit.base_kva, np.sqrt(lowest)
    for home, bus in enumerate(circuit.home_buses):
        flow.voltage_pu[home] = np.sqrt(_squared(ac.voltage[bus]))


@kernel
def solve_ac(ac: AcState) -> bool:
    """Fill in `ac.flow` from its loads, starting at the last solution. False if it diverges."""
    circuit, flow = ac.circuit, ac.flow
    for bus in range(len(ac.power)):
        ac.power[bus] = circuit.fixed_power[bus]
    for home, bus in enumerate(circuit.home_buses):
        ac.power[bus] -= complex(flow.load_kw[home], flow.load_kvar[home]) * (1 / circuit.base_kva)
    if not _iterate(ac):
        return False
    _read_meters(ac)
    return True


class CompiledSolver(Solver):
    """The only solver that the compiled loop can call, as `solve_ac(solver.state)`."""

    def __init__(self, feeder: Feeder) -> None:
        super().__init__(feeder)
        circuit = feeder.circuit
        sizes = (len(circuit.open_voltage), len(circuit.inverse_pivots), len(circuit.terminals))
        scratch = (np.zeros(size, complex) for size in sizes)
        self.state = AcState(circuit, self.flow, circuit.open_voltage.copy(), *scratch)
        self._rules = BoundKernels(self.state)

    def solve(self, time_s: float) -> None:
        if not self._rules[solve_ac]():
            raise NotConvergedError
