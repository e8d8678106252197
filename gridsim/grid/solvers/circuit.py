"""A fixed-point AC power flow on one factorisation of pandapower's admittance matrix.

With the slack voltages fixed, each pass solves Y V = conj(S / V) for the V on the left, by two
sparse substitutions. On a feeder a pass gains one or two digits. Between passes, loads that depend
on voltage follow it, and generators that hold a voltage correct their reactive power.
Single-phase homes make a larger circuit for the same iteration: see unbalanced.py.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gridsim.engine.binding import BoundKernels
from gridsim.engine.columns import Columns
from gridsim.engine.kernels import Complexes, Floats, Ints, Records, kernel, layout
from gridsim.engine.lanes import in_any, most, where
from gridsim.errors import InputError
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.distribution.series import TERM, Series, follow_series
from gridsim.grid.phases import PHASE, phase_results
from gridsim.grid.solver import Flow, NotConvergedError, Solver
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver
from gridsim.grid.solvers.wiring import ThreePhases, squared
from gridsim.scenario.base import Scenario

TOLERANCE_PU = 1e-7  # on the last pass's change; the remaining error is far smaller
MAX_PASSES = 500
LEAST_DAMPING = 1 / 16  # of the generators' corrections, which overshoot under a heavy load
TRIAL_PASSES = 50  # generators that take longer with no homes may not settle at all with them

# Indices are unsigned, which spares Numba a test for negative ones on every access.
ENTRY = layout(row=np.uint32, column=np.uint32, value=complex)
METER = layout(
    bus=np.uint32,
    transformer=np.uint32,
    percent_per_pu=float,  # of current
    kw_per_pu=float,  # of active power, towards `transformer_kw`
    loss_kw_per_pu=float,
    behind_load=bool,  # a source, which also supplies the load at its own bus
)
PV_BUS = layout(bus=np.uint32, target_pu=float)
PHASOR = layout(real=float, imag=float)  # in two columns, which vector instructions take faster
DEPENDENT = layout(bus=np.uint32, linear=complex, square=complex)  # power, by voltage magnitude


class Circuit(NamedTuple):
    """Per unit of `base_kva`. The iterated buses come first, then the slack, then the passive."""

    lower: Records
    inverse_pivots: Complexes  # by iterated bus
    upper: Records
    recovery: Records  # gives the passive buses' voltages from the others'
    terminals: int  # how many of the first buses may draw power, which the iteration watches
    start_voltage: Complexes
    fixed_power: Complexes  # injected by the network's own loads and generation, at 1 pu
    dependents: Records
    pv_buses: Records
    gains: Floats  # each PV bus's reactive power, for a rise of voltage at each alone
    wiring: Any  # `OnePhase` or `ThreePhases`
    currents: Records  # gives the currents at `meters` from the voltages
    meters: Records
    base_kva: float
    pandapower_buses: Ints  # each bus's row in pandapower's matrices


class AcState(NamedTuple):
    circuit: Circuit
    flow: Flow
    voltage: Complexes
    power: Complexes
    estimate: Columns  # of `voltage`, between passes; in a pass, the currents
    previous: Columns  # the terminals' estimates before this pass
    current: Complexes  # by meter
    reactive: Floats  # by PV bus: what it gives beyond `fixed_power`
    series: Series  # with terms only for the compiled loop: see `state_on_clock`
    step: Ints  # one value


@kernel
def _get(x: Columns, bus: int) -> complex:
    return complex(x[bus].real, x[bus].imag)


@kernel
def _set(x: Columns, bus: int, value: complex) -> None:
    x[bus].real, x[bus].imag = value.real, value.imag


@kernel
def _substitute(entries: Records, x: Columns) -> None:
    for index in range(len(entries)):
        entry = entries[index]
        _set(x, entry.row, _get(x, entry.row) - entry.value * _get(x, entry.column))


@kernel
def start_afresh(ac: AcState) -> None:
    for bus in range(len(ac.previous)):
        _set(ac.estimate, bus, ac.circuit.start_voltage[bus])
    for index in range(len(ac.reactive)):
        ac.reactive[index] = 0.0


@kernel
def _respond_to_voltages(ac: AcState, damping: float) -> None:
    circuit = ac.circuit
    for load in circuit.dependents:
        square = squared(_get(ac.estimate, load.bus))
        change = load.linear * (np.sqrt(square) - 1) + load.square * (square - 1)
        ac.power[load.bus] = circuit.fixed_power[load.bus] + change
    for index, pv_bus in enumerate(circuit.pv_buses):
        short_pu = pv_bus.target_pu - np.sqrt(squared(_get(ac.estimate, pv_bus.bus)))
        for other in range(len(ac.reactive)):
            ac.reactive[other] += circuit.gains[index, other] * short_pu * damping
    for index, pv_bus in enumerate(circuit.pv_buses):
        reactive = circuit.fixed_power[pv_bus.bus].imag + ac.reactive[index]
        ac.power[pv_bus.bus] = complex(ac.power[pv_bus.bus].real, reactive)


@kernel
def _iterate(ac: AcState, passes: int, damping: float) -> bool:
    circuit, x, previous, power = ac.circuit, ac.estimate, ac.previous, ac.power
    settled = False
    for _ in range(passes):
        _respond_to_voltages(ac, damping)
        for bus in range(len(previous)):
            voltage = _get(x, bus)
            scaled, inverse = power[bus].conjugate() * voltage, 1 / squared(voltage)
            _set(previous, bus, voltage)
            _set(x, bus, complex(scaled.real * inverse, scaled.imag * inverse))
        for bus in range(len(previous), len(circuit.inverse_pivots)):
            _set(x, bus, 0j)
        _substitute(circuit.lower, x)
        for bus in range(len(circuit.inverse_pivots)):
            _set(x, bus, _get(x, bus) * circuit.inverse_pivots[bus])
        _substitute(circuit.upper, x)
        for bus in range(len(previous) * in_any(settled)):  # such a lane stays as it was
            _set(x, bus, where(settled, _get(previous, bus), _get(x, bus)))
        settled = True
        for bus in range(len(previous)):
            change = squared(_get(x, bus) - _get(previous, bus))
            settled = where(change < (damping * TOLERANCE_PU) ** 2, settled, False)
            if not in_any(settled):
                break
        if not in_any(settled < 1):
            return True
    return False


@kernel
def _read_meters(ac: AcState) -> None:
    circuit, flow, voltage = ac.circuit, ac.flow, ac.voltage
    for index in range(len(ac.current)):
        ac.current[index] = 0
    for entry in circuit.currents:
        ac.current[entry.row] += entry.value * voltage[entry.column]
    for index in range(len(flow.transformer_kw)):
        flow.transformer_kw[index] = flow.loading_percent[index] = 0.0
    loss_kw = 0.0
    for bus in range(len(ac.previous)):
        loss_kw += ac.power[bus].real * circuit.base_kva
    for index in range(len(ac.current)):
        meter, current = circuit.meters[index], ac.current[index]
        at = voltage[meter.bus]
        if meter.behind_load:
            current -= ac.power[meter.bus].conjugate() * at * (1 / squared(at))
            ac.current[index] = current
        active = (at * current.conjugate()).real
        loss_kw += active * meter.loss_kw_per_pu
        flow.transformer_kw[meter.transformer] += active * meter.kw_per_pu
        percent = np.sqrt(squared(current)) * meter.percent_per_pu
        flow.loading_percent[meter.transformer] = most(
            percent, flow.loading_percent[meter.transformer]
        )
    flow.loss_kw[0] = loss_kw


@kernel
def solve_ac(ac: AcState) -> bool:
    """Fill in `ac.flow` from its loads, starting at the last solution. False if it diverges."""
    circuit = ac.circuit
    follow_series(ac.series, ac.step[0], ac.flow.load_kw, ac.flow.load_kvar)
    for bus in range(len(ac.power)):
        ac.power[bus] = circuit.fixed_power[bus]
    circuit.wiring.connect_homes(ac)
    damping = 1.0
    while not _iterate(ac, int(MAX_PASSES / damping), damping):
        start_afresh(ac)
        damping /= 4
        if damping < LEAST_DAMPING or not len(ac.reactive):
            return False
    for passive in range(len(ac.power), len(ac.voltage)):
        _set(ac.estimate, passive, 0j)
    _substitute(circuit.recovery, ac.estimate)
    for bus in range(len(ac.voltage)):
        ac.voltage[bus] = _get(ac.estimate, bus)
    _read_meters(ac)
    circuit.wiring.read_network(ac)
    return True


def _create_state(circuit: Circuit, flow: Flow) -> AcState:
    return AcState(
        circuit,
        flow,
        voltage=circuit.start_voltage.copy(),
        power=circuit.fixed_power.copy(),
        estimate=Columns.of(circuit.start_voltage.view(PHASOR)),
        previous=Columns.of(np.zeros(circuit.terminals, PHASOR)),
        current=np.zeros(len(circuit.meters), complex),
        reactive=np.zeros(len(circuit.pv_buses)),
        series=Series(np.zeros((0, 0)), np.inf, np.zeros(0, TERM), len(flow.load_kw)),
        step=np.zeros(1, np.int64),
    )


def _settles(circuit: Circuit) -> bool:
    """Whether the iteration soon returns to pandapower's solution, from 1% below it."""
    ac = _create_state(circuit, Flow(*(np.zeros(0) for _ in Flow._fields)))
    for part in ac.estimate.arrays.values():
        part[: len(ac.previous)] *= 0.99
    settled = BoundKernels(ac)[_iterate](TRIAL_PASSES, 1.0)
    return settled and np.allclose(ac.estimate.copy().view(complex), circuit.start_voltage)


class CompiledSolver(Solver):
    """The only solver that the compiled loop can call: see `solve_ac`.

    For a network that it cannot represent, the call gives a `PandapowerSolver` with a notice.
    """

    three_phase = True

    def __new__(cls, feeder: Feeder) -> Any:
        from gridsim.grid.solvers.factorisation import find_obstacle

        obstacle = find_obstacle(feeder := feeder.for_solver)
        if not obstacle and len(feeder.circuit.pv_buses) and not _settles(feeder.circuit):
            obstacle = "voltage-controlled generators that are this weakly tied to the source"
        if not obstacle:
            return super().__new__(cls)
        solver = PandapowerSolver(feeder)
        solver.notices.append(
            f"The compiled solver cannot represent {obstacle}, so pandapower solves this network. "
            "That is far slower."
        )
        return solver

    def __init__(self, feeder: Feeder) -> None:
        super().__init__(feeder := feeder.for_solver)
        self.state = _create_state(feeder.circuit, self.flow)
        self._rules = BoundKernels(self.state)
        if feeder.is_unbalanced:
            self.notices += feeder.sequences.notices
            self.keep_steps(1)

    @staticmethod
    def refusal(feeder: Feeder) -> str | None:
        """What stands in the way of an unbalanced flow, which pandapower cannot take over."""
        from gridsim.grid.solvers.factorisation import find_obstacle

        return find_obstacle(feeder) if feeder.is_unbalanced else None

    @classmethod
    def check(cls, scenario: Scenario, feeder: Feeder) -> None:
        if obstacle := cls.refusal(feeder):
            message = (
                f"some homes are single-phase, and an unbalanced flow cannot represent {obstacle}. "
                "Change the network, or set grid.phases to balanced."
            )
            raise InputError(scenario.fault("grid.network", message))

    def solve(self, time_s: float) -> None:
        if not self._rules[solve_ac]():
            raise NotConvergedError

    def state_on_clock(self, step: Ints) -> AcState:
        """A state that follows the network's series by itself, at the step in this array."""
        return self.state._replace(series=self.feeder.series, step=step)

    def keep_steps(self, steps: int) -> None:
        if isinstance(wiring := self.state.circuit.wiring, ThreePhases):
            wiring = wiring._replace(
                end_squares=np.zeros((len(wiring.ends), 3)),
                log=np.zeros((steps, 3), PHASE),
                solved=np.zeros(1, np.int64),
            )
            self.state = self.state._replace(circuit=self.state.circuit._replace(wiring=wiring))
            self._rules = BoundKernels(self.state)

    def measure(self, steps: int) -> tuple[dict[str, float], dict[str, pd.DataFrame]]:
        if not isinstance(wiring := self.state.circuit.wiring, ThreePhases):
            return {}, {}
        return phase_results(np.roll(wiring.log, -wiring.solved[0], axis=0)[-steps:])

    def phase_loadings(self) -> Floats:
        if not isinstance(wiring := self.state.circuit.wiring, ThreePhases):
            return super().phase_loadings()
        meters, supplies = self.state.circuit.meters, len(self.feeder.transformers)
        percent = np.zeros((supplies + len(self.feeder.branches), 3))
        measured = (abs(self.state.current) * meters["percent_per_pu"]).reshape(-1, 3)
        np.maximum.at(percent, meters["transformer"][::3], measured)
        np.maximum.at(percent, supplies + wiring.ends["branch"], np.sqrt(wiring.end_squares))
        return percent
