"""How homes draw from a circuit, and how its buses and branches are read: on one phase or three.

The iteration calls the methods of whichever it has, so a run compiles only its own.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridsim.engine.kernels import Floats, Ints, Records, kernel, kernel_methods, layout
from gridsim.engine.lanes import least, most

if TYPE_CHECKING:
    from gridsim.grid.solvers.circuit import AcState

SIN_120 = 0.75**0.5

# The currents at a branch's two ends, in percent of its rating, for 1 pu at each of its buses.
SPAN = layout(
    from_bus=np.uint32,
    to_bus=np.uint32,
    branch=np.uint32,  # a three-winding transformer has three spans
    **dict.fromkeys(["from_from", "from_to", "to_from", "to_to"], complex),
)
# The same for one end, in each sequence. A bus is the first of its three sequence voltages.
END = layout(
    from_bus=np.uint32,
    to_bus=np.uint32,
    branch=np.uint32,
    **dict.fromkeys([f"{bus}_{sequence}" for sequence in "012" for bus in ("from", "to")], complex),
)
CONNECTION = layout(home=np.uint32, terminal=np.uint32, bus=np.uint32, pu_per_kw=float)


@kernel
def squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@kernel
def _take_roots(values: Floats) -> None:
    """In a loop of their own, the processor takes four at a time."""
    for index in range(len(values)):
        values[index] = np.sqrt(values[index])


@kernel
def _squared_phases(zero: complex, positive: complex, negative: complex) -> tuple[float, ...]:
    """Fortescue's transform, and the square of each phase's magnitude."""
    both, apart = positive + negative, positive - negative
    middle = complex(zero.real - 0.5 * both.real, zero.imag - 0.5 * both.imag)
    turned = complex(SIN_120 * apart.imag, -SIN_120 * apart.real)
    return squared(zero + both), squared(middle + turned), squared(middle - turned)


@kernel_methods
class OnePhase(NamedTuple):
    """One phase stands for all three."""

    home_buses: NDArray[np.uint32]
    named_buses: NDArray[np.uint32]  # `feeder.buses`: not those that pandapower adds
    home_named_buses: NDArray[np.uint32]  # each home's place among those
    spans: Records  # of `feeder.branches`

    def connect_homes(self, ac: "AcState") -> None:
        flow, per_kw = ac.flow, 1 / ac.circuit.base_kva
        for home in range(len(flow.load_kw)):
            load = complex(flow.load_kw[home] * per_kw, flow.load_kvar[home] * per_kw)
            ac.power[self.home_buses[home]] -= load

    def read_network(self, ac: "AcState") -> None:
        flow, percent, lowest = ac.flow, ac.flow.branch_loading_percent, np.inf
        for index in range(len(percent)):
            percent[index] = 0.0
        for span in self.spans:
            at_from, at_to = ac.voltage[span.from_bus], ac.voltage[span.to_bus]
            from_end = squared(span.from_from * at_from + span.from_to * at_to)
            to_end = squared(span.to_from * at_from + span.to_to * at_to)
            # Without the sum, lanes would be stored under a mask, which is slow.
            percent[span.branch] = most(most(from_end, to_end), percent[span.branch]) + 0.0
        _take_roots(percent)
        for index in range(len(self.named_buses)):
            flow.bus_voltage_pu[index] = square = squared(ac.voltage[self.named_buses[index]])
            lowest = least(square, lowest)
        flow.min_voltage_pu[0] = np.sqrt(lowest)
        _take_roots(flow.bus_voltage_pu)
        for home in range(len(flow.voltage_pu)):
            flow.voltage_pu[home] = flow.bus_voltage_pu[self.home_named_buses[home]]


@kernel_methods
class ThreePhases(NamedTuple):
    """Homes draw at terminals, each of which is one phase of a bus."""

    connections: Records  # one for a single-phase home, and three for any other
    named_buses: NDArray[np.uint32]
    ends: Records  # of `feeder.branches`; only one if both carry the same current
    # Each run has its own of the rest.
    end_squares: Floats  # of the loading, by end and phase
    log: Records  # a `PHASE` for each of the latest solutions, in a ring, and each phase
    solved: Ints  # one value: how many there have been

    def connect_homes(self, ac: "AcState") -> None:
        flow = ac.flow
        for link in self.connections:
            kw, kvar = flow.load_kw[link.home], flow.load_kvar[link.home]
            ac.power[link.terminal] -= complex(kw * link.pu_per_kw, kvar * link.pu_per_kw)

    def read_network(self, ac: "AcState") -> None:
        phases = self.log[self.solved[0] % len(self.log)]
        self.solved[0] += 1
        _read_branches(self, ac)
        _read_buses(self, ac, phases)
        _read_homes(self, ac, phases)
        _read_supplies(ac, phases)


@kernel
def _read_branches(wiring: ThreePhases, ac: "AcState") -> None:
    percent, x, squares = ac.flow.branch_loading_percent, ac.voltage, wiring.end_squares
    for index in range(len(percent)):
        percent[index] = 0.0
    for index in range(len(wiring.ends)):
        end = wiring.ends[index]
        first, second = end.from_bus, end.to_bus
        a, b, c = _squared_phases(
            end.from_0 * x[first] + end.to_0 * x[second],
            end.from_1 * x[first + 1] + end.to_1 * x[second + 1],
            end.from_2 * x[first + 2] + end.to_2 * x[second + 2],
        )
        squares[index, 0], squares[index, 1], squares[index, 2] = a, b, c
        percent[end.branch] = most(most(a, b), most(c, percent[end.branch]))
    _take_roots(percent)


@kernel
def _read_buses(wiring: ThreePhases, ac: "AcState", phases: Records) -> None:
    flow, x = ac.flow, ac.voltage
    low, high = (np.inf, np.inf, np.inf), (0.0, 0.0, 0.0)
    for index in range(len(wiring.named_buses)):
        bus = wiring.named_buses[index]
        a, b, c = _squared_phases(x[bus], x[bus + 1], x[bus + 2])
        flow.bus_voltage_pu[index] = least(least(a, b), c)
        flow.bus_high_voltage_pu[index] = most(most(a, b), c)
        low = least(low[0], a), least(low[1], b), least(low[2], c)
        high = most(high[0], a), most(high[1], b), most(high[2], c)
    _take_roots(flow.bus_voltage_pu)
    _take_roots(flow.bus_high_voltage_pu)
    flow.min_voltage_pu[0] = np.sqrt(min(low))
    for index, phase in enumerate(phases):
        phase.min_voltage_pu, phase.max_voltage_pu = np.sqrt(low[index]), np.sqrt(high[index])


@kernel
def _read_homes(wiring: ThreePhases, ac: "AcState", phases: Records) -> None:
    low, high, x, unbalance = ac.flow.voltage_pu, ac.flow.high_voltage_pu, ac.voltage, 0.0
    for home in range(len(low)):
        low[home], high[home] = np.inf, 0.0
    for link in wiring.connections:
        square = squared(x[link.terminal])
        low[link.home] = least(low[link.home], square)
        high[link.home] = most(high[link.home], square)
        unbalance = most(unbalance, squared(x[link.bus + 2]) / squared(x[link.bus + 1]))
    _take_roots(low)
    _take_roots(high)
    for phase in phases:
        phase.unbalance_percent = 100 * np.sqrt(unbalance)


@kernel
def _read_supplies(ac: "AcState", phases: Records) -> None:
    """Each meter is followed by those of the other two phases."""
    for phase in phases:
        phase.transformer_kw = phase.loading_percent = 0.0
    for index, meter in enumerate(ac.circuit.meters):
        if meter.kw_per_pu:  # it faces the homes
            phase, current = phases[index % 3], ac.current[index]
            active = (ac.voltage[meter.bus] * current.conjugate()).real
            phase.transformer_kw += active * meter.kw_per_pu
            percent = np.sqrt(squared(current)) * meter.percent_per_pu
            phase.loading_percent = most(phase.loading_percent, percent)
