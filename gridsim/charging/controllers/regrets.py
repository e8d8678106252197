"""The policies that weigh all four actions: the bill, comfort, and the network's limits.

Each has a loss for any power. Its state says which actions lose least, and it is charged for
whatever the device loses beyond that. Those of objectives.py only weigh charging against waiting.
"""

import numpy as np

from gridsim.charging.controllers.actions import CHARGE, DISCHARGE, MATCH, WAIT, setpoint_kw
from gridsim.charging.features import Features
from gridsim.comms.channel import NONE
from gridsim.devices.device import HEAT_PUMP, OWN, nearest_kw
from gridsim.engine.kernels import kernel

BILL, COMFORT, LOADING, VOLTAGE_LIMITS = range(7, 11)

DISCOMFORT_COST, LIMIT_COST = 50.0, 30.0
BILL_COST, MOST_BILL_COST = 120.0, 20.0  # for a difference as large as the usual price
SAME = 1e-9
BILL_CASES = 8  # the best action, with or without a surplus at home; each has bands of its stake

Four = tuple[float, float, float, float]


@kernel
def taken_kw(seen: Features, power_kw: float) -> float:
    """No policy but comfort weighs a power below the owner's need."""
    return nearest_kw(seen, max(power_kw, seen.hold_kw))


@kernel
def home_cost(seen: Features, power_kw: float) -> float:
    """What its home pays for an hour, with the device at this power."""
    net_kw = seen.home_kw + power_kw
    return net_kw * (seen.export_price if net_kw < 0 else seen.price if seen.has_tariff else 1.0)


@kernel
def _loss(seen: Features, objective: int, power_kw: float) -> float:
    """For the bill, in money an hour. For a limit, in kW beyond it."""
    if objective == BILL:
        worth = seen.buy_price if power_kw > 0 else seen.sell_price
        return home_cost(seen, power_kw) - power_kw * worth
    if objective == LOADING:
        least_kw, most_kw = seen.loading_least_kw, seen.loading_most_kw
    else:
        least_kw, most_kw = seen.voltage_least_kw, seen.voltage_most_kw
    return max(power_kw - most_kw, 0.0) + max(least_kw - power_kw, 0.0)


@kernel
def powers_kw(seen: Features) -> Four:
    return (
        taken_kw(seen, setpoint_kw(seen, WAIT)),
        taken_kw(seen, setpoint_kw(seen, CHARGE)),
        taken_kw(seen, setpoint_kw(seen, MATCH)),
        taken_kw(seen, setpoint_kw(seen, DISCHARGE)),
    )


@kernel
def best_of(seen: Features, objective: int, powers: Four) -> tuple[float, float]:
    """The least loss, and the power of the first action that has it."""
    least, best_kw = np.inf, 0.0
    for power_kw in powers:
        loss = _loss(seen, objective, power_kw)
        if loss < least - SAME:
            least, best_kw = loss, power_kw
    return least, best_kw


@kernel
def regret(seen: Features, objective: int, power_kw: float, best: tuple[float, float]) -> float:
    """The bill's goes mostly by the loss on each kWh, so that a small power counts too."""
    lost = _loss(seen, objective, power_kw) - best[0]
    if lost <= SAME:
        return 0.0
    if objective != BILL:
        return LIMIT_COST
    lost = (lost / abs(power_kw - best[1]) + lost / max(seen.charger_kw, seen.discharge_kw)) / 2
    return min(BILL_COST * lost / seen.price_scale, MOST_BILL_COST)


@kernel
def state(seen: Features, objective: int, states: int) -> int:
    """NONE if the policy has no stake in this turn."""
    if objective == COMFORT:
        return 0 if seen.kind_number in (HEAT_PUMP, OWN) and seen.must_charge else NONE
    powers = powers_kw(seen)
    best, first, good, stake = best_of(seen, objective, powers), NONE, 0, 0.0
    for action, power_kw in enumerate(powers):
        lost = regret(seen, objective, power_kw, best)
        first = action if first == NONE and not lost else first
        good, stake = good | (lost == 0) << action, max(stake, lost)
    if not stake:
        return NONE
    if objective != BILL:
        return good
    bands = states // BILL_CASES
    band = min(int(bands * (stake / MOST_BILL_COST) ** 0.5), bands - 1)
    return (2 * first + (seen.home_kw < 0)) * bands + band


@kernel
def reward(seen: Features, objective: int) -> float:
    """For the turn that the device has just taken. The guard's help does not count as comfort."""
    if objective == COMFORT:
        cold = seen.kind_number in (HEAT_PUMP, OWN) and seen.setpoint_kw < seen.hold_kw
        return -DISCOMFORT_COST * (cold or (seen.guarded and seen.kind_number in (HEAT_PUMP, OWN)))
    best = best_of(seen, objective, powers_kw(seen))
    return -regret(seen, objective, taken_kw(seen, seen.setpoint_kw), best)
