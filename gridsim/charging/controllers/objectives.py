"""The states and rewards of the built-in DWL policies. The paper names them but defines none.

On the meter, a policy has a gain: what charging now is worth to it, against waiting. Its state is
a band of that gain, and it is charged the gain for the action that goes against it. No reward is
above zero, so there is nothing to earn by stretching a visit. See central.py for the fill level.
"""

import numpy as np

from gridsim.charging.controllers import central, regrets
from gridsim.charging.controllers.central import PREDICTED_LOAD, PRICE, RESERVE, TRANSFORMER, USER
from gridsim.charging.features import SAFE_LOADING, Features, read
from gridsim.charging.street import Street
from gridsim.comms.channel import NONE
from gridsim.devices.device import CAR
from gridsim.engine.kernels import kernel

OWN_CODE, VOLTAGE, SCARCITY = -1, 5, 6

USER_GAIN, SHORTFALL_GAIN = 0.4, 50.0  # on schedule, and with no time to spare
LEVEL_GAIN, MOST_LEVEL_GAIN, OVERLOAD_GAIN = 5.0, 10.0, 10.0
LATE_RATIO, CATCH_UP = 1.5, 0.5  # see `catching_up`
PAUSED_GAIN = 0.1  # the most for being under the level, if devices pause
SCHEDULE_GAIN, LAG_ALLOWED = 3.5, 0.04
PRICE_GAIN = 1.4  # for each standard deviation
VOLTAGE_SPAN_PU, VOLTAGE_COST = 0.06, 4.0
SCARCITY_GAIN, MOST_SCARCITY_GAIN = 60.0, 25.0

# The gain at which the last band begins, nearly. The bands are narrowest about zero.
TRANSFORMER_SPAN, SCHEDULE_SPAN = 3.0, 2.0


@kernel
def above_level(seen: Features) -> float:
    """The load with half of this charger above the level, as a share of the cars' usual load."""
    excess_kw = seen.others_kw + seen.charger_kw / 2 - seen.level_kw
    return excess_kw / (max(seen.usual_cars_kw, 0.0) + seen.charger_kw)


@kernel
def catching_up(seen: Features) -> float:
    """How far a car that has fallen behind raises its level, on the scale of `above_level`.

    The night is then heavier than it had planned, and the other cars are likely to be behind too.
    They would all start together at the last moment. On late readings, inertia spreads the starts.
    """
    cars_kw = max(seen.usual_cars_kw, 0.0) * (not seen.meter_age_steps)
    behind = max(seen.need_share / max(seen.valley_share, seen.stay_share) - LATE_RATIO, 0.0)
    return CATCH_UP * behind * cars_kw / (cars_kw + seen.charger_kw)


@kernel
def gain(seen: Features, objective: int) -> float:
    if objective == USER:  # the rate that it needs now, over that which it needed on arrival
        pace = min(seen.need_share / seen.stay_share, 2.0)
        return SHORTFALL_GAIN if seen.must_charge else USER_GAIN * pace
    if objective == TRANSFORMER:
        above = above_level(seen)
        overloads = above > 0 and seen.others_kw + seen.max_kw > SAFE_LOADING * seen.rating_kva
        above -= catching_up(seen)
        if seen.pauses and not seen.meter_age_steps:  # later turns may yet take the room
            return -min(max(LEVEL_GAIN * above, -PAUSED_GAIN), MOST_LEVEL_GAIN)
        return -min(LEVEL_GAIN * above, MOST_LEVEL_GAIN) - OVERLOAD_GAIN * overloads
    if objective == PREDICTED_LOAD:
        return SCHEDULE_GAIN * (seen.need_share - seen.valley_share - LAG_ALLOWED)
    if objective == SCARCITY:  # the share that it needs of the time in which it can expect room
        usable_steps = seen.steps_left * (1 - seen.blocked_share)
        pressure = min((seen.steps_left - seen.laxity_steps) / max(usable_steps, 1.0), 1.0)
        return min(SCARCITY_GAIN * seen.blocked_share * pressure, MOST_SCARCITY_GAIN)
    has_room = seen.level_kw < central.SAFE_LOADING * seen.rating_kva
    return -PRICE_GAIN * max(seen.price_score, 0.0) * has_room


@kernel
def has_stake(seen: Features) -> bool:
    """These policies are for cars, unless they are full and only there to feed back."""
    return seen.kind_number == CAR and (seen.max_kw > 0 or not seen.discharge_kw)


@kernel
def state(seen: Features, objective: int, states: int, on_meter: bool) -> int:
    """NONE if the policy has no stake in this turn."""
    if not has_stake(seen):
        return NONE
    if objective == SCARCITY:
        position = np.sqrt(gain(seen, SCARCITY) / MOST_SCARCITY_GAIN)
    elif objective == VOLTAGE:
        margin = min(max(seen.voltage_margin_pu / VOLTAGE_SPAN_PU, 0.0), 0.999)
        position = (margin + (seen.drawing_kw > 0)) / 2
    elif objective == RESERVE or not on_meter:
        position = central.position(seen, objective, states)
    elif objective == USER:  # the first state is for no time to spare
        position = (
            0.0
            if seen.must_charge
            else 1.001 - gain(seen, USER) / (2 * USER_GAIN) * (1 - 1 / states)
        )
    elif objective == PRICE:  # and here for no reason to wait
        position = np.ceil(-gain(seen, PRICE) / (2 * PRICE_GAIN) * states) / states
    else:
        share = gain(seen, objective) / (
            TRANSFORMER_SPAN if objective == TRANSFORMER else SCHEDULE_SPAN
        )
        position = 0.5 - np.sign(share) * np.sqrt(abs(share)) / 2
    return int(min(max(position * states, 0.0), states - 1.0))


@kernel
def reward(seen: Features, objective: int, on_meter: bool) -> float:
    """For the turn that the charger has just taken. The voltage's holds once the grid is solved."""
    if not has_stake(seen):
        return 0.0
    if objective == VOLTAGE:
        return -VOLTAGE_COST * (seen.setpoint_kw > 0 and seen.voltage_margin_pu < 0)
    if objective == RESERVE or not (on_meter or objective == SCARCITY):
        return central.reward(seen, objective)
    return min(gain(seen, objective) * (1 if seen.setpoint_kw > 0 else -1), 0.0)


@kernel
def state_of(street: Street, index: int, objective: int, states: int, on_meter: bool) -> int:
    if objective >= regrets.BILL:
        return regrets.state(read(street, index), objective, states)
    return state(read(street, index), objective, states, on_meter)


@kernel
def reward_of(street: Street, index: int, objective: int, on_meter: bool) -> float:
    if objective >= regrets.BILL:
        return regrets.reward(read(street, index), objective)
    return reward(read(street, index), objective, on_meter)
