"""Cost, emissions, losses, and the slack unit that balances each hour."""

from math import factorial
from typing import Any, NamedTuple

import numpy as np

from gridsim.engine.kernels import Floats, Record, Records, kernel, layout

MOST_ZONES = 6
COLUMNS = (
    *("p_min_mw", "p_max_mw", "ramp_up_mw", "ramp_down_mw", "initial_mw"),
    *("a", "b", "c", "d", "e", "alpha", "beta", "gamma", "eta", "delta"),
)
_ZONES: Any = (float, (MOST_ZONES, 2))  # each prohibited zone's two edges, in rising order
UNIT = layout(**dict.fromkeys(COLUMNS, float), zone_count=int, zones_mw=_ZONES, renewable=bool)
_SINE_SERIES = tuple((-1) ** n / factorial(2 * n + 1) for n in reversed(range(10)))  # Taylor's


class Limits(NamedTuple):
    """What changes by the hour, or binds the units together.

    A branch's rating is a row for each direction: `shift_factors @ outputs <= headroom_mw`. Those
    two arrays repeat, so they may hold one hour or one day.
    """

    available_mw: Floats  # by hour and unit; infinite unless it is renewable
    reserve_mw: Floats  # by hour; -inf where none is asked for
    shift_factors: Floats  # by hour, row and unit
    headroom_mw: Floats  # by hour and row


class System(NamedTuple):
    units: Records  # initial_mw is NaN, and a ramp limit infinite, where the data give none
    slack: int
    b_matrix: Floats
    b0: Floats
    b00: float
    limits: Limits | None = None  # None compiles their rules away

    def during(self, start: int, stop: int) -> "System":
        """The system with the limits of these hours."""
        if self.limits is None:
            return self
        hours = np.arange(start, stop)
        parts = (part if len(part) == 1 else part[hours % len(part)] for part in self.limits)
        return self._replace(limits=Limits(*parts))


@kernel
def abs_sine(angle: float) -> float:
    """|sin|, to within rounding. The C library's branches made it a third of a search's time."""
    turns = angle * (1 / np.pi)
    x, series = np.pi * (turns - np.rint(turns)), 0.0
    for coefficient in _SINE_SERIES:
        series = series * (x * x) + coefficient
    return abs(x * series)


@kernel
def cost(unit: Record, power_mw: float) -> float:
    """Fuel cost for an hour, with the valve-point ripple (eq. 2.23)."""
    ripple = abs(unit.d) * abs_sine(unit.e * (unit.p_min_mw - power_mw))
    return unit.a + unit.b * power_mw + unit.c * power_mw**2 + ripple


@kernel
def emissions(unit: Record, power_mw: float) -> float:
    """Emissions for an hour (eq. 2.14), with no scale factor."""
    quadratic = unit.alpha + unit.beta * power_mw + unit.gamma * power_mw**2
    return quadratic + unit.eta * np.exp(unit.delta * power_mw)


@kernel
def weighted(unit: Record, power_mw: float, cost_weight: float, emission_weight: float) -> float:
    """The weighted sum of an hour's cost and emissions."""
    value = cost_weight * cost(unit, power_mw)
    return value + emission_weight * emissions(unit, power_mw) if emission_weight else value


def objectives(
    units: Records, power_mw: Floats, cost_weight: float, emission_weight: float
) -> Floats:
    """`weighted` of each output in a table with a column for each unit."""
    power_mw = np.ascontiguousarray(power_mw, float)
    values = np.empty_like(power_mw)
    _fill_objectives(units, power_mw, float(cost_weight), float(emission_weight), values)
    return values


@kernel
def _fill_objectives(
    units: Records, power_mw: Floats, cost_weight: float, emission_weight: float, values: Floats
) -> None:
    for row in range(len(power_mw)):
        for index, unit in enumerate(units):
            values[row, index] = weighted(unit, power_mw[row, index], cost_weight, emission_weight)


@kernel
def marginal_loss(system: System, power_mw: Floats, unit: int, coupled: bool) -> float:
    """One unit's d(loss)/d(output)."""
    share = 0.0
    for other in range(len(power_mw) if coupled else 0):
        share += system.b_matrix[unit, other] * power_mw[other]
    return 2 * share + system.b0[unit]


@kernel
def loss_mw(system: System, power_mw: Floats, marginal: Floats, coupled: bool) -> float:
    """Transmission loss (eq. 2.21). Leaves each unit's d(loss)/d(output) in `marginal`.

    `coupled` is false if B is zero, which keeps the time linear in the units.
    """
    units, total = len(power_mw), system.b00
    for unit in range(units):
        marginal[unit] = 0.0
    for other in range(units if coupled else 0):
        row, others_mw = system.b_matrix[other], power_mw[other]
        for unit in range(units):
            marginal[unit] += row[unit] * others_mw
    for unit in range(units):
        total += (marginal[unit] + system.b0[unit]) * power_mw[unit]
        marginal[unit] = 2 * marginal[unit] + system.b0[unit]
    return total


@kernel
def balancing_mw(square: float, deficit_mw: float, marginal: float) -> tuple[float, float]:
    """The rise in one unit's output that covers a deficit, and the MW left unmet if none does.

    The smaller root of eq. 2.22: `square` is the unit's own B, and `marginal` its marginal loss.
    """
    delivered = 1 - marginal
    if square == 0:
        return deficit_mw / delivered, 0.0
    discriminant = delivered**2 - 4 * square * deficit_mw
    if discriminant < 0:
        return delivered / (2 * square), -discriminant / (4 * square)
    return 2 * deficit_mw / (delivered + np.sqrt(discriminant)), 0.0


@kernel
def offsetting_mw(
    system: System, marginal: Floats, mover: int, change_mw: float, other: int, deficit_mw: float
) -> tuple[float, float]:
    """`balancing_mw` for the unit `other`, once the unit `mover` has changed its output."""
    b_matrix = system.b_matrix
    deficit_mw += (marginal[mover] + b_matrix[mover, mover] * change_mw - 1) * change_mw
    others_marginal = marginal[other] + 2 * b_matrix[mover, other] * change_mw
    return balancing_mw(b_matrix[other, other], deficit_mw, others_marginal)
