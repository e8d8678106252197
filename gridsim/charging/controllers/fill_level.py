"""The fill level: the lowest load at which a transformer can serve its cars, by the forecast.

It uses the past alone: the base load's mean over earlier days, the cars that are plugged in, and
for each car that is away a repeat of its last visit.
"""

from typing import NamedTuple

import numpy as np

from gridsim.charging.street import Street
from gridsim.devices.device import need_kwh
from gridsim.engine.columns import Columns
from gridsim.engine.kernels import Floats, Ints, Record, Records, kernel, layout
from gridsim.engine.rows import copy_of

ERROR_HALF_LIFE_HOURS = 1.0  # of the forecast's present error
BISECTIONS = 11

# By transformer and steps ahead. While cars are being booked, the last two hold differences.
OUTLOOK = layout(
    base_kw=float,
    plugged_kw=float,  # if every car that is there charged
    due_kw=float,  # if every car charged at the last moment
)


BOOKING = layout(first=float, end=float, start=float)  # steps ahead: there, gone, and due to charge


class Outlook(NamedTuple):
    """Scratch."""

    steps: Records
    bookings: Columns  # by car


def create_outlook(transformers: int, steps_per_day: int, cars: int) -> Outlook:
    steps = np.zeros((transformers, steps_per_day + 2), OUTLOOK)
    return Outlook(steps, Columns.of(np.zeros(cars, BOOKING)))


@kernel
def broadcast(street: Street, queue: Ints, forecast_kw: Floats, outlook: Outlook) -> None:
    """Set `fill_kw` on each transformer that has a car waiting."""
    now = street.now[0]
    kept = 0.5 ** (now.step_hours / ERROR_HALF_LIFE_HOURS)
    _count_queue(street, queue)
    for index, transformer in enumerate(street.transformers):
        horizon = transformer.horizon
        error_kw = transformer.load_kw - forecast_kw[now.step, index]
        for ahead, step in enumerate(outlook.steps[index, : horizon + 2]):
            step.base_kw, step.plugged_kw, step.due_kw = transformer.load_kw, 0.0, 0.0
            if ahead < horizon and not np.isnan(error_kw):  # the first day has no forecast
                step.base_kw = forecast_kw[now.step + ahead, index] + error_kw
                error_kw *= kept
    for index in range(len(outlook.bookings)):
        car, booking = copy_of(street.devices[index]), outlook.bookings[index]
        horizon = copy_of(street.transformers[car.transformer]).horizon
        booking.first, booking.end, booking.start = _booking(car, copy_of(now), horizon)
    for index in range(len(outlook.bookings)):
        device, booking = street.devices[index], outlook.bookings[index]
        if booking.first < booking.end:
            _book(outlook.steps[device.transformer], booking, device.rated_kw)
    for index, transformer in enumerate(street.transformers):
        transformer.fill_kw = transformer.load_kw
        if transformer.horizon > 0:
            transformer.fill_kw = _lowest_level(outlook.steps[index, : transformer.horizon])


@kernel
def _count_queue(street: Street, queue: Ints) -> None:
    """Find each transformer's horizon, and tell each car what those before it could draw."""
    now = street.now[0]
    for transformer in street.transformers:
        transformer.horizon, transformer.queued_kw = 0, 0.0
    for index in queue:
        car = street.devices[index]
        transformer, steps_left = street.transformers[car.transformer], int(car.due_step) - now.step
        transformer.horizon = max(transformer.horizon, min(steps_left, now.steps_per_day))
        car.queued_kw = transformer.queued_kw
        transformer.queued_kw += car.rated_kw


@kernel
def _booking(car: Record, now: Record, horizon: int) -> tuple[float, float, float]:
    """The part of a visit that lies within the horizon, with its share of the need.

    Only the whole steps of a stay are counted on.
    """
    arrive, depart = float(now.step), max(car.due_step - (car.idle_steps > 0), now.step + 1)
    lacking_kwh, counts = need_kwh(car), car.takes_turn
    if not car.plugged_in:
        arrive, depart = (
            np.ceil(car.arrive) + now.steps_per_day,
            np.floor(car.depart) + now.steps_per_day,
        )
        lacking_kwh = car.trip_kwh
        counts = car.in_service & (now.step >= car.managed_from) & (car.visit > car.first_visit)
    first = max(arrive - now.step, 0.0 if car.plugged_in else 1.0)
    end = min(depart - now.step, horizon) if counts else 0.0
    busy = lacking_kwh / (car.rated_kw * car.efficiency * now.step_hours * (depart - arrive))
    return first, end, end - min(busy, 1.0) * (end - first)


@kernel
def _book(steps: Records, booking: Record, rated_kw: float) -> None:
    first, end, start = np.uint32(booking.first), np.uint32(booking.end), np.uint32(booking.start)
    idle = booking.start - np.floor(booking.start)
    steps[first].plugged_kw += rated_kw
    steps[end].plugged_kw -= rated_kw
    steps[start].due_kw += rated_kw * (1 - idle)
    steps[start + 1].due_kw += rated_kw * idle
    steps[end].due_kw -= rated_kw


@kernel
def _lowest_level(steps: Records) -> float:
    """Bisect for the level that never lets the energy delivered fall behind the energy due."""
    low_kw, high_kw, plugged_kw, due_kw = np.inf, -np.inf, 0.0, 0.0
    for step in steps:
        step.plugged_kw = plugged_kw = plugged_kw + step.plugged_kw
        step.due_kw = due_kw = due_kw + step.due_kw
        low_kw, high_kw = min(low_kw, step.base_kw), max(high_kw, step.base_kw + plugged_kw)
    for _ in range(BISECTIONS):
        level_kw, ahead_kw, least_kw = (low_kw + high_kw) / 2, 0.0, 0.0
        for step in steps:
            ahead_kw += min(max(level_kw - step.base_kw, 0.0), step.plugged_kw) - step.due_kw
            least_kw = min(least_kw, ahead_kw)
        if least_kw < -1e-6:
            low_kw = level_kw
        else:
            high_kw = level_kw
    return high_kw
