"""The states and rewards of the built-in DWL policies. The paper names them but defines none.

Each reward is what the charger's own action did for the objective, so the other cars add no noise.
"""

from gridsim.charging.street import Street, spare_steps
from gridsim.compiled import Floats, kernel

OWN_CODE, USER, TRANSFORMER, PREDICTED_LOAD, PRICE, RESERVE = range(-1, 5)
STATES = 24

SPARE_HOURS_PER_STATE = 0.5
PRICE_STATES_PER_SD = 4.0
RESERVE_KWH = 15.0  # about 80 km


@kernel
def _above_peak(street: Street, index: int) -> float:
    """Before this car's turn: the load above today's peak so far or the rating, in chargers."""
    car = street.cars[index]
    transformer = street.transformers[car.transformer]
    limit_kw = min(transformer.peak_kw, transformer.rating_kva)
    return (transformer.load_kw - car.power_kw - limit_kw) / car.charger_kw


@kernel
def _above_fill(street: Street, index: int) -> float:
    """Before this car's turn: the load above the fill level, in chargers."""
    car = street.cars[index]
    transformer = street.transformers[car.transformer]
    return (transformer.load_kw - car.power_kw - transformer.fill_kw) / car.charger_kw


@kernel
def state(street: Street, index: int, objective: int, tune: Floats) -> int:
    now, car = street.now[0], street.cars[index]
    if objective == USER:
        position = spare_steps(street, index) * now.step_hours / SPARE_HOURS_PER_STATE
    elif objective == TRANSFORMER:
        position = STATES / 2 + tune[4] * (_above_peak(street, index) + 0.5)
    elif objective == PREDICTED_LOAD:
        position = STATES / 2 + tune[5] * (_above_fill(street, index) + 0.5)
    elif objective == PRICE:
        position = STATES / 2 + PRICE_STATES_PER_SD * now.price_score
    else:
        position = STATES * car.energy_kwh / car.battery_kwh
    return int(min(max(position, 0.0), STATES - 1.0))


@kernel
def reward(street: Street, index: int, objective: int, tune: Floats) -> float:
    """For the turn that the charger has just taken."""
    now, car = street.now[0], street.cars[index]
    on = car.power_kw > 0
    if objective == USER:
        spare = spare_steps(street, index)
        return (
            0.0 if on else -tune[6] - (tune[7] if spare <= 0 else tune[8] / spare / now.step_hours)
        )
    if objective == RESERVE:
        return 0.0 if on else -2 * max(0.0, 1 - car.energy_kwh / RESERVE_KWH)
    if not on:
        return 0.0
    if objective == TRANSFORMER:
        return -tune[9] * min(max(_above_peak(street, index) + 1, 0.0), 1.0)
    if objective == PREDICTED_LOAD:
        return -min(max(2 * _above_fill(street, index) + 1, -tune[10]), tune[10])
    return -now.price_score
