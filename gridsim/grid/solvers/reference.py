"""A plain unbalanced power flow in SciPy, by which the compiled one is audited.

pandapower's `runpp_3ph` cannot serve: it has no ideal source, leaves out storage and wards, and
knows few transformers. This flow shares the sequence matrices with the compiled solver, as
pandapower shares its own, but none of its factors, terminals or meters.
"""

from typing import Any

import numpy as np
import scipy  # it loads scipy.sparse, which is slow, on first use

from gridsim.engine.kernels import Complexes
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.loading import branch_ends
from gridsim.grid.pandapower_internals import bus_rows
from gridsim.grid.sequences import TO_PHASES, TO_SEQUENCES
from gridsim.grid.solver import NotConvergedError, Solver

TOLERANCE_PU = 1e-9
MAX_PASSES = 2000


class ReferenceSolver(Solver):
    three_phase = True

    def __init__(self, feeder: Feeder) -> None:
        super().__init__(feeder)
        net, self._models = feeder.net, feeder.sequences.models
        free, sparse = self._models[1].pq, scipy.sparse
        self._admittances = [sparse.csr_array(model.admittance) for model in self._models]
        self._factors = [sparse.linalg.splu(y[free][:, free].tocsc()) for y in self._admittances]
        self._homes = bus_rows(net, feeder.home_buses)
        self._buses = bus_rows(net, [bus.label for bus in feeder.buses])
        rated = [*feeder.transformers, *feeder.branches]
        self._ends, _ = branch_ends(net, self._models[1], rated)

    def solve(self, time_s: float) -> None:
        flow, model = self.flow, self._models[1]
        own, free = self.feeder.sequences.demand_pu, model.pq
        homes = np.zeros_like(own)
        load_pu = 3 * (flow.load_kw + 1j * flow.load_kvar) / (1000 * self.feeder.net.sn_mva)
        np.add.at(homes, self._homes, load_pu[:, None] * self.feeder.phase_shares)
        voltage = np.outer(model.voltage, [0, 1, 0])  # by bus and sequence
        for _ in range(MAX_PASSES):
            phases = voltage @ TO_PHASES
            size = abs(phases)
            change = model.constant_current[:, None] * (size - 1)
            change += model.constant_impedance[:, None] * (size**2 - 1)
            drawn = homes + own + own.real * change.real + 1j * own.imag * change.imag
            mismatch = (drawn / phases).conj() @ TO_SEQUENCES + _times(self._admittances, voltage)
            steps = [lu.solve(i) for lu, i in zip(self._factors, mismatch[free].T, strict=True)]
            voltage[free] -= np.transpose(steps)
            if np.abs(steps).max() < TOLERANCE_PU:
                return self._read(voltage, mismatch @ TO_PHASES)
        raise NotConvergedError

    def _read(self, voltage: Complexes, supplied: Complexes) -> None:
        """`supplied` is the current that a source gives, by bus and phase."""
        feeder, flow, model, ends = self.feeder, self.flow, self._models[1], self._ends
        phases, base_kva = voltage @ TO_PHASES, 1000 * feeder.net.sn_mva
        size, connected = abs(phases), feeder.phase_shares > 0
        flow.voltage_pu[:] = size[self._homes].min(axis=1, where=connected, initial=np.inf)
        flow.high_voltage_pu[:] = size[self._homes].max(axis=1, where=connected, initial=0)
        flow.bus_voltage_pu[:] = size[self._buses].min(axis=1)
        flow.bus_high_voltage_pu[:] = size[self._buses].max(axis=1)
        flow.min_voltage_pu[0] = flow.bus_voltage_pu.min()

        by_end = zip(*(sequence.end_admittances for sequence in self._models), strict=True)
        currents = np.array([_times(matrices, voltage) @ TO_PHASES for matrices in by_end])
        into_kw = base_kva * (phases[model.branch_buses.T] * currents.conj()).real.mean(axis=2)
        flow.loss_kw[0] = into_kw.sum()
        amps = abs(currents[ends["end"], ends["row"]]).max(axis=1) * base_kva
        amps /= 3**0.5 * model.base_kv[ends["bus"]]
        percent = np.zeros(len(feeder.transformers) + len(feeder.branches))
        np.maximum.at(percent, ends["branch"], 100 * amps / ends["amps"])
        sources = feeder.source_rows()
        for index, supply in enumerate(feeder.transformers):
            if supply.side:
                facing = ends[(ends["branch"] == index) & (ends["side"] == supply.side)]
                flow.transformer_kw[index] = -into_kw[facing["end"], facing["row"]].sum()
            else:
                bus = sources[supply]
                current = base_kva * supplied[bus] / list(sources.values()).count(bus)
                flow.transformer_kw[index] = (phases[bus] * current.conj()).real.mean()
                percent[index] = 100 * abs(current).max() / supply.rating_kva
        flow.loading_percent[:], flow.branch_loading_percent[:] = np.split(percent, [index + 1])


def _times(matrices: Any, voltage: Complexes) -> Complexes:
    """Each sequence's matrix times its own column."""
    return np.column_stack([y @ v for y, v in zip(matrices, voltage.T, strict=True)])
