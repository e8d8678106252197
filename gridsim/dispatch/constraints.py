"""What a unit may do, and what an output violates: for the learners, the optimum and the checks.

A NaN `previous_mw` is free of ramp limits. Through `as_python`, `allowed_mw` and `spinning_mw`
also take a record array of all the units. The limits that units share are numbered as rows: the
spinning reserve, and then the branches' ratings.
"""

import numpy as np

from gridsim.dispatch.physics import Limits
from gridsim.engine.kernels import Floats, Record, Records, kernel

PENALTY_PER_MW = 1e6  # C of eq. 2.31
TOLERANCE_MW = 1e-6  # a smaller excess is rounding, and no violation
RESERVE = 0  # its row

Trade = tuple[int, float, int, float]  # a unit and its new output, and then another


@kernel
def allowed_mw(unit: Record, previous_mw: float) -> tuple[float, float]:
    """The least and most output within the limits and ramps (eq. 2.30)."""
    return (
        np.fmax(unit.p_min_mw, previous_mw - unit.ramp_down_mw),
        np.fmin(unit.p_max_mw, previous_mw + unit.ramp_up_mw),
    )


@kernel
def ramped_mw(unit: Record, previous_mw: float, wanted_mw: float) -> float:
    """As near to the wanted output as one hour's ramp reaches."""
    reached_mw = np.fmax(wanted_mw, previous_mw - unit.ramp_down_mw)
    return np.fmin(reached_mw, previous_mw + unit.ramp_up_mw)


@kernel
def ceiling_mw(limits: Limits | None, unit: Record, hour: int, index: int) -> float:
    """The unit's greatest output in any given hour."""
    if limits is None:
        return unit.p_max_mw
    return limits.available_mw[hour, index] if unit.renewable else unit.p_max_mw


@kernel
def stretch_mw(unit: Record, near_mw: float, low_mw: float, high_mw: float) -> tuple[float, float]:
    """The part of a window that has no prohibited zone in it, and is nearest to an output."""
    for zone in range(unit.zone_count):
        start_mw, end_mw = unit.zones_mw[zone, 0], unit.zones_mw[zone, 1]
        if end_mw <= high_mw and (start_mw < low_mw or 2 * near_mw > start_mw + end_mw):
            low_mw = max(low_mw, end_mw)
        elif start_mw >= low_mw:
            high_mw = min(high_mw, start_mw)
    return low_mw, high_mw


@kernel
def permitted_mw(unit: Record, wanted_mw: float, low_mw: float, high_mw: float) -> float:
    """The nearest output in a window that is in no prohibited zone."""
    low_mw, high_mw = stretch_mw(unit, wanted_mw, low_mw, high_mw)
    return min(max(wanted_mw, low_mw), high_mw)


@kernel
def zone_depth_mw(unit: Record, power_mw: float) -> float:
    """How far an output lies inside a prohibited zone."""
    depth_mw = 0.0
    for zone in range(unit.zone_count):
        inside_mw = min(power_mw - unit.zones_mw[zone, 0], unit.zones_mw[zone, 1] - power_mw)
        depth_mw = max(depth_mw, inside_mw)
    return depth_mw


@kernel
def limit_excess_mw(unit: Record, power_mw: float) -> float:
    """Eq. 2.32, with prohibited zones."""
    return max(power_mw - unit.p_max_mw, unit.p_min_mw - power_mw, zone_depth_mw(unit, power_mw))


@kernel
def ramp_excess_mw(unit: Record, change_mw: float) -> float:
    """Eq. 2.33."""
    return max(change_mw - unit.ramp_up_mw, -change_mw - unit.ramp_down_mw, 0.0)


@kernel
def violations_mw(unit: Record, power_mw: float, previous_mw: float) -> tuple[float, float]:
    """The two excesses, where they are more than rounding."""
    limit_mw = limit_excess_mw(unit, power_mw)
    ramp_mw = 0.0 if np.isnan(previous_mw) else ramp_excess_mw(unit, power_mw - previous_mw)
    return counted_mw(limit_mw), counted_mw(ramp_mw)


@kernel
def counted_mw(excess_mw: float) -> float:
    return excess_mw if excess_mw > TOLERANCE_MW else 0.0


@kernel
def spinning_mw(unit: Record, power_mw: float) -> float:
    """The reserve that a unit holds. Wind and sun hold none."""
    return (1 - unit.renewable) * np.fmin(unit.p_max_mw - power_mw, unit.ramp_up_mw)


@kernel
def shared_use_mw(
    limits: Limits, units: Records, hour: int, row: int, index: int, power_mw: float
) -> float:
    """What one unit's output adds to the excess over a shared limit."""
    if row == RESERVE:
        return -spinning_mw(units[index], power_mw)
    return limits.shift_factors[hour % len(limits.shift_factors), row - 1, index] * power_mw


@kernel
def find_shared_excess(
    limits: Limits | None, units: Records, hour: int, power_mw: Floats, excess_mw: Floats
) -> float:
    """Fill in each shared limit's excess, negative if it has room, and return their violation."""
    if limits is None:
        return 0.0
    factors, flows_mw = limits.shift_factors[hour % len(limits.shift_factors)], excess_mw[1:]
    excess_mw[RESERVE], violation_mw = limits.reserve_mw[hour], 0.0
    for row, headroom_mw in enumerate(limits.headroom_mw[hour % len(limits.headroom_mw)]):
        flows_mw[row] = -headroom_mw
    for index, own_mw in enumerate(power_mw):  # outermost, so that no sum waits for the last
        excess_mw[RESERVE] -= spinning_mw(units[index], own_mw)
        for row in range(len(flows_mw)):
            flows_mw[row] += factors[row, index] * own_mw
    for total_mw in excess_mw:
        violation_mw += counted_mw(total_mw)
    return violation_mw


@kernel
def traded_excess_mw(
    limits: Limits, units: Records, hour: int, row: int, power_mw: Floats, trade: Trade
) -> float:
    """The change in a shared limit's excess, if two units leave `power_mw` for a trade's."""
    first, first_mw, second, second_mw = trade
    return (
        shared_use_mw(limits, units, hour, row, first, first_mw)
        - shared_use_mw(limits, units, hour, row, first, power_mw[first])
        + shared_use_mw(limits, units, hour, row, second, second_mw)
        - shared_use_mw(limits, units, hour, row, second, power_mw[second])
    )


@kernel
def make_trade(
    limits: Limits | None, units: Records, hour: int, power_mw: Floats, trade: Trade, excess: Floats
) -> None:
    """Change two outputs, and keep the shared limits' excesses up to date."""
    if limits is not None:
        for row in range(len(excess)):
            excess[row] += traded_excess_mw(limits, units, hour, row, power_mw, trade)
    power_mw[trade[0]], power_mw[trade[2]] = trade[1], trade[3]


@kernel
def violation_after_mw(
    limits: Limits | None, units: Records, hour: int, power_mw: Floats, trade: Trade, excess: Floats
) -> float:
    """The violation of the shared limits that a trade would leave."""
    if limits is None:
        return 0.0
    change_mw = traded_excess_mw(limits, units, hour, RESERVE, power_mw, trade)
    total_mw, (first, first_mw, second, second_mw) = counted_mw(excess[RESERVE] + change_mw), trade
    first_mw, second_mw = first_mw - power_mw[first], second_mw - power_mw[second]
    factors = limits.shift_factors[hour % len(limits.shift_factors)]
    for row, excess_mw in enumerate(excess[1:]):
        change_mw = factors[row, first] * first_mw + factors[row, second] * second_mw
        total_mw += counted_mw(excess_mw + change_mw)
    return total_mw


def count_rows(limits: Limits | None) -> int:
    return 0 if limits is None else 1 + limits.headroom_mw.shape[1]


@kernel
def penalty(limit_mw: float, ramp_mw: float) -> float:
    """Eq. 2.31."""
    return PENALTY_PER_MW * ((limit_mw + 1) * (limit_mw > 0) + (ramp_mw + 1) * (ramp_mw > 0))
