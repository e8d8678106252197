"""The states and rewards of `signal: fill_level`, which a central controller works out.

Each reward is what the charger's own action did for the objective, so other cars add no noise.
Loads are counted in the car's own chargers, so a state means the same to every car.
"""

from gridsim.charging.features import Features
from gridsim.engine.kernels import kernel

USER, TRANSFORMER, PREDICTED_LOAD, PRICE, RESERVE = range(5)

# What each policy's states span. Anything beyond falls in the first or last state.
SPARE_HOURS, PEAK_CHARGERS, FILL_CHARGERS, PRICE_SD = 8.0, 2.0, 4.0, 2.0

WAIT_COST, SHORTFALL_COST = 0.1, 4.0
HEADROOM_REWARD, NEW_PEAK_COST = 2.0, 0.5
LARGEST_FILL_REWARD = 3.0
COST_PER_PRICE_SD, SAFE_LOADING = 5.0, 0.75
RESERVE_KWH, EMPTY_COST = 15.0, 8.0


@kernel
def _above_peak(seen: Features) -> float:
    """The load if this car charges, above the lesser of the day's peak so far and the rating.

    A load within the fill level counts as no peak, since waiting would only make a higher one.
    """
    limit_kw = max(min(seen.peak_kw, seen.rating_kva), seen.fill_level_kw)
    return (seen.transformer_load_kw - seen.power_kw - limit_kw) / seen.charger_kw + 1


@kernel
def _above_fill(seen: Features) -> float:
    """The load with half of this charger, above the fill level. Below 0, charging gets closer."""
    return (seen.transformer_load_kw - seen.power_kw - seen.fill_level_kw) / seen.charger_kw + 0.5


@kernel
def _price_premium(seen: Features) -> float:
    """The price's score if that is above 0, and if waiting leaves the transformer room for later.

    A low price earns nothing, or every car would rush to it.
    """
    put_off_kw = max(seen.fill_level_kw - seen.transformer_load_kw + seen.power_kw, 0.0)
    laxity = seen.laxity_steps - (seen.setpoint_kw > 0)
    later_kw = seen.fill_level_kw + put_off_kw / max(laxity, 1.0)
    return max(seen.price_score, 0.0) if later_kw < SAFE_LOADING * seen.rating_kva else 0.0


@kernel
def position(seen: Features, objective: int, states: int) -> float:
    """Among the policy's states, from 0 to 1."""
    if objective == USER:
        position = (seen.laxity_steps - 0.5) * seen.step_hours / SPARE_HOURS
    elif objective == TRANSFORMER:
        position = 0.5 + _above_peak(seen) / PEAK_CHARGERS
    elif objective == PREDICTED_LOAD:
        position = 0.5 + _above_fill(seen) / FILL_CHARGERS
    elif objective == PRICE:
        position = _price_premium(seen) / PRICE_SD
    else:
        position = seen.soc
    if objective in (USER, PRICE) and position > 0:
        position += 1 / states  # the first state is for no time to spare, or no reason to wait
    return position


@kernel
def reward(seen: Features, objective: int) -> float:
    """For the turn that the charger has just taken."""
    if seen.setpoint_kw <= 0:
        if objective == USER:
            return -SHORTFALL_COST if seen.must_charge else -WAIT_COST * (1 + 1 / seen.spare_hours)
        if objective == RESERVE:
            return -EMPTY_COST * max(0.0, 1 - seen.soc * seen.battery_kwh / RESERVE_KWH)
    elif objective == TRANSFORMER:
        above = _above_peak(seen)
        return HEADROOM_REWARD if above < 0 else -NEW_PEAK_COST * min(above, 1.0)
    elif objective == PREDICTED_LOAD:  # the fall in the squared distance from the fill level
        return min(max(-2 * _above_fill(seen), -LARGEST_FILL_REWARD), LARGEST_FILL_REWARD)
    elif objective == PRICE:
        return -COST_PER_PRICE_SD * _price_premium(seen)
    return 0.0
