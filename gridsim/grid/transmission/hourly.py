"""Solves a transmission network hour after hour, by Newton's method on pandapower's matrices.

pandapower spends nearly all of a call on its tables. Here it builds the matrices once, solves the
hours that this iteration cannot, and audits a few of the rest.
"""

from functools import cached_property, lru_cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

from gridsim.errors import RunError
from gridsim.grid.pandapower_internals import BusBranchModel, bus_rows, has_matrices, option
from gridsim.grid.solvers.audit import find_difference
from gridsim.grid.solvers.newton import has_fixed_matrices, tolerance_pu
from gridsim.grid.transmission.network import Array, HourFlow, Transmission

Phasors = NDArray[np.complex128]

MAX_STEPS = 20
LOWEST_VOLTAGE_PU = 0.7  # a solution below this may be the wrong one of two: pandapower decides
AUDIT_EVERY_HOURS = 200
AUDIT_MARGINS = 1e-6, 1e-4  # relative and absolute


class HourlyFlows:
    """Every hour starts from the solution of one typical hour, so their order does not matter."""

    def __init__(self, network: Transmission, power_mw: Array, demand_mw: float) -> None:
        solved = demand_mw > 0 and network.solve_hour(power_mw, demand_mw).solved
        self.network, net = network, network.net
        self._matrices = _Newton(network, demand_mw) if solved and has_matrices(net) else None
        fixed = solved and has_fixed_matrices(net) and not option(net, "voltage_depend_loads")
        self._newton = self._matrices if fixed else None  # if they are all of pandapower's model

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_remembered"}

    def solve_hour(self, power_mw: Array, demand_mw: float) -> HourFlow:
        flow = self._newton and self._newton.solve(power_mw, demand_mw)
        return flow or self._by_pandapower(power_mw, demand_mw)

    def linearise(self, power_mw: Array, demand_mw: float) -> tuple[Array, Array] | None:
        """`Transmission.tangents` at these outputs; None if the hour has no solution."""
        newton = self._matrices
        if newton is None or (voltage := newton.find_voltage(power_mw, demand_mw)) is None:
            return None
        percent, slopes = self.network.tangents(newton.ends, *newton.currents(voltage))
        if not self._newton and (flow := self._by_pandapower(power_mw, demand_mw)).solved:
            missed = flow.loading_percent - newton.loading_percent(voltage)  # by fixed matrices
            percent += np.tile(missed, 2)
        return percent, slopes

    def audit(self, power_mw: Array, demand_mw: Array, worst_hour: int) -> None:
        """Stop the run unless pandapower confirms every element in this hour, and in a sample."""
        sample = range(AUDIT_EVERY_HOURS - 1, len(demand_mw), AUDIT_EVERY_HOURS)
        for hour in sorted({worst_hour, *sample}):
            ours = self.solve_hour(power_mw[hour], demand_mw[hour])
            theirs = self._by_pandapower(power_mw[hour], demand_mw[hour])
            quantities = zip(HourFlow._fields, theirs, ours, repeat(AUDIT_MARGINS))
            if theirs.solved and (problem := find_difference(quantities)):
                raise RunError(
                    f"pandapower disagrees with gridsim's power flow in hour {hour + 1}: "
                    f"{problem}. Please report this, with the network."
                )

    def _by_pandapower(self, power_mw: Array, demand_mw: float) -> HourFlow:
        return self._remembered(demand_mw, *self.network.without_slack(power_mw))

    @cached_property
    def _remembered(self) -> Any:
        solve_hour = self.network.solve_hour
        return lru_cache(256)(lambda demand_mw, *mw: solve_hour(np.array(mw), demand_mw))


class _Newton:
    """Unknowns: the angle of every bus but the slack's, then the magnitude of every PQ bus."""

    def __init__(self, network: Transmission, demand_mw: float) -> None:
        """`network` has just been solved for this demand."""
        net, model = network.net, BusBranchModel(network.net)
        self.network, self.base_mva, self.tolerance_pu = network, net.sn_mva, tolerance_pu(net)
        self.admittance, self.start = sparse.csr_array(model.admittance), model.voltage.copy()
        self.angles, self.magnitudes = np.append(model.pv, model.pq), model.pq
        self.buses = network.unit_buses()
        self.load_per_mw = network.drawn_mva() / demand_mw
        self.monitored = bus_rows(net, [bus.label for bus in network.buses])
        self.ends, self.loadings = network.rated_ends(model)
        self.injections = network.injections(self.load_per_mw)

        # Each term of the Jacobian comes from an entry of the admittance matrix, or from a bus.
        self.entries, buses = self.admittance.tocoo(), np.arange(len(self.start))
        unknowns = np.full((2, len(buses)), -1)
        unknowns[0, self.angles] = np.arange(len(self.angles))
        unknowns[1, self.magnitudes] = len(self.angles) + np.arange(len(self.magnitudes))
        rows, columns = (unknowns[:, np.append(at, buses)] for at in self.entries.coords)
        rows, columns = np.broadcast_arrays(rows[:, None], columns[None])
        self.kept = (rows >= 0) & (columns >= 0)
        self.places = rows[self.kept], columns[self.kept]
        self.first_factors: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"first_factors": None}  # SuperLU's cannot be pickled

    def solve(self, power_mw: Array, demand_mw: float) -> HourFlow | None:
        if (voltage := self.find_voltage(power_mw, demand_mw)) is None:
            return None
        bus = self.buses[self.network.slack]
        given = voltage[bus] * (self.admittance @ voltage)[bus].conj()
        slack_mw = (given - self._wanted(power_mw, demand_mw)[bus]).real * self.base_mva
        loss_mw = slack_mw + self.network.without_slack(power_mw).sum() - demand_mw
        return HourFlow(
            slack_mw, loss_mw, self.loading_percent(voltage), abs(voltage[self.monitored])
        )

    def loading_percent(self, voltage: Phasors) -> Array:
        return self.network.by_branch(self.ends, self.loadings @ voltage)

    def currents(self, voltage: Phasors) -> tuple[Phasors, Phasors]:
        """Each end's in %, against its own bus's angle, and its change with each unit's output."""
        powers = self.injections.real[self.angles], self.injections.imag[self.magnitudes]
        steps = self._factorise(voltage).solve(np.vstack(powers))
        angles, magnitudes = np.zeros((2, *self.injections.shape))
        angles[self.angles], magnitudes[self.magnitudes] = np.split(steps, [len(self.angles)])
        changes = voltage[:, None] * (1j * angles + magnitudes / abs(voltage)[:, None])
        buses, percent = self.ends["bus"], self.loadings @ voltage
        per_mw = self.loadings @ changes - 1j * percent[:, None] * angles[buses]
        turn = abs(voltage[buses]) / voltage[buses]
        return percent * turn, per_mw * turn[:, None]

    def _wanted(self, power_mw: Array, demand_mw: float) -> Phasors:
        others_mw = self.network.without_slack(power_mw)
        generation_mw = np.bincount(self.buses, others_mw, len(self.start))
        return (generation_mw - demand_mw * self.load_per_mw) / self.base_mva

    def find_voltage(self, power_mw: Array, demand_mw: float) -> Phasors | None:
        """None if the iteration does not go straight to a solution."""
        wanted = self._wanted(power_mw, demand_mw)
        self.first_factors = factors = self.first_factors or self._factorise(self.start)
        voltage, error = self.start, np.inf
        angle, magnitude = np.angle(voltage), abs(voltage)
        for _ in range(MAX_STEPS):
            surplus = voltage * (self.admittance @ voltage).conj() - wanted
            mismatch = np.append(surplus.real[self.angles], surplus.imag[self.magnitudes])
            last_error, error = error, abs(mismatch).max()
            if not error < last_error or magnitude.min() < LOWEST_VOLTAGE_PU:
                break
            if error < self.tolerance_pu:
                return voltage
            if error > last_error / 8:  # old factors serve for as long as they gain this much
                factors = self._factorise(voltage)
            step = factors.solve(mismatch)
            angle[self.angles] -= step[: len(self.angles)]
            magnitude[self.magnitudes] -= step[len(self.angles) :]
            voltage = magnitude * np.exp(1j * angle)
        return None

    def _factorise(self, voltage: Phasors) -> Any:
        """The Jacobian of S = V conj(Y V)."""
        rows, columns = self.entries.coords
        terms = voltage[rows] * (self.entries.data * voltage[columns]).conj()
        power, magnitude = voltage * (self.admittance @ voltage).conj(), abs(voltage)
        by_angle = 1j * np.append(-terms, power)
        by_magnitude = np.append(terms / magnitude[columns], power / magnitude)
        slopes = np.array([by_angle, by_magnitude])
        values = np.array([slopes.real, slopes.imag])[self.kept]
        return splu(sparse.csc_array((values, self.places)))
