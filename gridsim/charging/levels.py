"""A charger's level: the steady load that it expects over its stay, as it works that out itself.

It is the public forecast of the homes, with the valley filled by as much as the meter has shown
above that forecast on its past stays.
"""

import numpy as np

from gridsim.charging.inputs.conditions import known_or
from gridsim.charging.street import Street
from gridsim.devices.device import CAR, FULL_WITHIN_KWH, need_kwh
from gridsim.engine.kernels import Floats, kernel
from gridsim.engine.lanes import LANES, lanes, lanes_at, most, split
from gridsim.engine.rows import copy_of, put_back

BISECTIONS = 12


@kernel
def follow_plans(street: Street, forecast_kw: Floats, scratch: Floats) -> None:
    """A car plans on arrival, and again each day of a longer stay."""
    cars, due = street.starts[CAR + 1], 0
    for index in range(cars):
        due += _is_due(street, index)
    for index in range(cars * (due > 0)):
        if _is_due(street, index):
            _plan(street, index, forecast_kw, scratch)
    for index in range(cars):
        device, meter = copy_of(street.devices[index]), copy_of(street.meters[index])
        present_kw = copy_of(street.transformers[device.transformer]).forecast_kw
        passed = meter.room_kw / (meter.valley_kw * meter.planned_steps)
        meter.valley_share += -passed if device.takes_turn else 0.0
        if device.takes_turn:
            meter.room_kw = max(meter.level_kw - present_kw, 0.0)
            meter.need_share = min(need_kwh(device) / meter.planned_kwh, 1.0)
        put_back(street.meters[index], meter)


@kernel
def _is_due(street: Street, index: int) -> bool:
    device, meter, step = street.devices[index], street.meters[index], street.now[0].step
    return device.takes_turn & ((meter.visit != device.visit) | (step >= meter.planned_until))


@kernel
def _plan(street: Street, index: int, forecast_kw: Floats, scratch: Floats) -> None:
    now, device, meter = street.now[0], street.devices[index], street.meters[index]
    present_kw = street.transformers[device.transformer].forecast_kw
    steps_left = device.due_step - now.step
    horizon = min(int(steps_left), now.steps_per_day)
    if not meter.count:  # until it has read the meter, it supposes that cars match the homes
        meter.cars_kw = abs(present_kw)
    own_kw = need_kwh(device) / (device.efficiency * steps_left * now.step_hours)
    cars_kw = max(meter.cars_kw, own_kw, FULL_WITHIN_KWH)
    low_kw, high_kw, valley_kw, homes_kw = (
        np.inf,
        -np.inf,
        cars_kw,
        scratch[: horizon + -horizon % LANES],
    )
    for ahead in range(horizon):
        homes_kw[ahead] = known_or(forecast_kw[now.step + ahead, device.transformer], present_kw)
        low_kw, high_kw = min(low_kw, homes_kw[ahead]), max(high_kw, homes_kw[ahead] + cars_kw)
    for spare in range(horizon, len(homes_kw)):
        homes_kw[spare] = np.inf
    for _ in range(BISECTIONS):
        level_kw = (low_kw + high_kw) / 2
        filled_kw = _room_below(level_kw, homes_kw)
        if filled_kw < cars_kw * horizon:
            low_kw = level_kw
        else:
            high_kw, valley_kw = level_kw, filled_kw / horizon
    meter.visit, meter.planned_until, meter.level_kw = device.visit, now.step + horizon, high_kw
    meter.planned_kwh, meter.planned_steps = max(need_kwh(device), FULL_WITHIN_KWH), steps_left
    meter.valley_kw, meter.valley_share, meter.room_kw = valley_kw, 1.0, 0.0


@kernel
def _room_below(level_kw: float, load_kw: Floats) -> float:
    """In lanes, so that the additions do not wait for one another."""
    room_kw = lanes(0.0, 0.0, 0.0, 0.0)
    for start in range(0, len(load_kw), LANES):
        room_kw += most(level_kw - lanes_at(load_kw, start), 0.0)
    a, b, c, d = split(room_kw)
    return (a + b) + (c + d)
