"""The physical state of a run: batteries, plugs, and the load on each transformer."""

from typing import NamedTuple

import numpy as np

from gridsim.charging.homes import Homes, home_loads
from gridsim.compiled import Floats, Ints, Record, Records, kernel, layout
from gridsim.grid.solver import Flow

FULL_WITHIN_KWH = 1e-9

NOW = layout(step=int, steps_per_day=int, step_hours=float, kvar_per_kw=float, learning=bool)
TRANSFORMER = layout(
    rating_kva=float,
    load_kw=float,  # the homes, and the cars that have had their turn in this step
    need_kwh=float,  # of its waiting cars together
    last_depart_step=int,
)
DAY = layout(par=float, peak_kw=float, mean_kw=float, unserved_kwh=float)


class Street(NamedTuple):
    now: Records
    homes: Homes
    base_kw: Floats  # by step and transformer; a controller may read it up to now
    forecast_kw: Floats  # by step and transformer; a controller may read it a day ahead
    cars: Records
    visits: Records
    transformers: Records
    waiting: Ints  # this step's turn order
    today: Records


@kernel
def need_kwh(car: Record) -> float:
    return car.battery_kwh - car.energy_kwh


@kernel
def spare_steps(street: Street, index: int) -> int:
    """How many more steps the car can wait and still leave full."""
    car, now = street.cars[index], street.now[0]
    needed = np.ceil((need_kwh(car) - FULL_WITHIN_KWH) / (car.charger_kw * now.step_hours))
    return street.visits[car.visit].depart_step - now.step - int(needed)


@kernel
def begin_day(street: Street, day: int) -> None:
    """If the day does not follow the last one, every car starts it full and away."""
    now, today = street.now[0], street.today[0]
    today.par = today.peak_kw = today.mean_kw = today.unserved_kwh = 0.0
    if now.step == day * now.steps_per_day:
        return
    now.step = day * now.steps_per_day
    for car in street.cars:
        car.plugged_in, car.energy_kwh, car.visit = False, car.battery_kwh, car.first_visit
        while car.visit < car.end_visit and street.visits[car.visit].arrive_step < now.step:
            car.visit += 1


@kernel
def next_event_step(street: Street, index: int) -> int:
    """When the car next arrives or departs; -1 if it never does."""
    car = street.cars[index]
    if car.visit == car.end_visit:
        return -1
    visit = street.visits[car.visit]
    return visit.depart_step if car.plugged_in else visit.arrive_step


@kernel
def arrive(street: Street, index: int) -> None:
    car = street.cars[index]
    car.plugged_in = True
    car.energy_kwh = max(0.0, car.energy_kwh - street.visits[car.visit].trip_kwh)


@kernel
def depart(street: Street, index: int) -> None:
    car = street.cars[index]
    if need_kwh(car) > FULL_WITHIN_KWH:
        street.today[0].unserved_kwh += need_kwh(car)
    car.plugged_in = False
    car.visit += 1


@kernel
def open_step(street: Street, flow: Flow) -> int:
    """Apply the base load, queue the cars that need energy, and return how many they are.

    Cars take turns, each seeing those before it, because decisions made on one reading herd.
    The first place moves on by one car at every step.
    """
    now, count = street.now[0], 0
    home_loads(street.homes, now.step, flow.load_kw)
    for home in range(len(flow.load_kw)):
        flow.load_kvar[home] = flow.load_kw[home] * now.kvar_per_kw
    for index, transformer in enumerate(street.transformers):
        transformer.load_kw = street.base_kw[now.step, index]
        transformer.need_kwh, transformer.last_depart_step = 0.0, 0
    for place in range(len(street.cars)):
        index = (place + now.step) % len(street.cars)
        car = street.cars[index]
        car.power_kw = 0.0
        if car.plugged_in and need_kwh(car) > FULL_WITHIN_KWH:
            street.waiting[count] = index
            count += 1
            transformer = street.transformers[car.transformer]
            transformer.need_kwh += need_kwh(car)
            depart_step = street.visits[car.visit].depart_step
            transformer.last_depart_step = max(transformer.last_depart_step, depart_step)
    return count


@kernel
def charge(street: Street, flow: Flow, index: int, on: bool) -> None:
    """A charger is on or off, but the step that fills the battery may be partial."""
    car, step_hours = street.cars[index], street.now[0].step_hours
    if on:
        car.power_kw = min(car.charger_kw, need_kwh(car) / step_hours)
        car.energy_kwh = min(car.battery_kwh, car.energy_kwh + car.power_kw * step_hours)
        flow.load_kw[index] += car.power_kw
        street.transformers[car.transformer].load_kw += car.power_kw


@kernel
def close_step(street: Street, flow: Flow) -> None:
    now, today, total_kw = street.now[0], street.today[0], flow.transformer_kw.sum()
    today.peak_kw = max(today.peak_kw, total_kw)
    today.mean_kw += total_kw / now.steps_per_day
    today.par = today.peak_kw / today.mean_kw
    now.step += 1
