"""The physical state of a run: batteries, plugs, and the load on each transformer."""

from typing import NamedTuple

import numpy as np

from gridsim.charging.homes import Homes, home_loads
from gridsim.compiled import Floats, Ints, Record, Records, kernel, layout
from gridsim.grid.solver import Flow

FULL_WITHIN_KWH = 1e-9
NEVER = -1
NOBODY, GUARD, RANDOM, FIRST_POLICY = range(-1, 3)  # a car's `winner`: what made its decision

NOW = layout(
    step=int,  # counted from the first noon of the trace
    steps_per_day=int,
    step_hours=float,
    kvar_per_kw=float,
    price=float,
    price_score=float,  # standard deviations above the mean price of the last 24 hours
    learning=bool,
)
CAR = layout(
    charger_kw=float,
    battery_kwh=float,
    target_kwh=float,
    efficiency=float,
    transformer=int,
    first_visit=int,  # its visits are the rows first_visit to end_visit, in time order
    end_visit=int,
    visit=int,  # the current or next one
    event_step=int,  # its departure if it is plugged in, or else its next arrival or NEVER
    energy_kwh=float,
    power_kw=float,
    rank=int,  # in this step's turn order, lowest first; NEVER if it takes no turn
    winner=np.int16,
    plugged_in=bool,
)
VISIT = layout(
    arrive_step=int,
    depart_step=int,  # the first step in which the car is away again
    trip_kwh=float,  # what the trip before the visit took from the battery
    same_car=bool,  # whether a shortfall from the last visit carries over
    arrive_kwh=float,  # in the battery, once the visit has begun
    depart_kwh=float,  # and once it has ended
)
TRANSFORMER = layout(
    rating_kva=float,
    load_kw=float,  # the homes, and the cars that have had their turn in this step
    peak_kw=float,  # of load_kw, in the day's earlier steps
    fill_kw=float,  # see valley.py
    last_depart_step=int,  # of its waiting cars
)
DAY = layout(par=float, peak_kw=float, mean_kw=float, unserved_kwh=float)


class Street(NamedTuple):
    now: Records
    cars: Records
    visits: Records
    transformers: Records
    load_kw: Floats  # by home, its car included: the solver's input
    waiting: Ints  # this step's turn order
    today: Records


class Inputs(NamedTuple):
    """The series that drive a street. A controller may read only the forecast ahead of now."""

    homes: Homes
    base_kw: Floats  # by step and transformer
    forecast_kw: Floats  # by step and transformer, good for a day ahead
    prices: Floats  # by step: the price, and its score


@kernel
def need_kwh(car: Record) -> float:
    return car.target_kwh - car.energy_kwh


@kernel
def steps_to_charge(street: Street, index: int, energy_kwh: float) -> int:
    car = street.cars[index]
    step_kwh = car.charger_kw * car.efficiency * street.now[0].step_hours
    return int(np.ceil((energy_kwh - FULL_WITHIN_KWH) / step_kwh))


@kernel
def needed_steps(street: Street, index: int) -> int:
    return steps_to_charge(street, index, need_kwh(street.cars[index]))


@kernel
def spare_steps(street: Street, index: int) -> int:
    """How many more steps a plugged-in car can wait and still reach its target."""
    return street.cars[index].event_step - street.now[0].step - needed_steps(street, index)


@kernel
def guarded(street: Street, index: int, on: bool) -> bool:
    """The last-moment guard: overrule a decision to wait, if the car has no step to spare."""
    if not on and spare_steps(street, index) <= 0:
        street.cars[index].winner = GUARD
        return True
    return on


@kernel
def _await_arrival(street: Street, car: Record) -> None:
    car.plugged_in = False
    car.event_step = street.visits[car.visit].arrive_step if car.visit < car.end_visit else NEVER


@kernel
def begin_day(street: Street, day: int) -> None:
    """If the day does not follow the last one, every car starts it at its target and away."""
    now, today = street.now[0], street.today[0]
    today.par = today.peak_kw = today.mean_kw = today.unserved_kwh = 0.0
    for transformer in street.transformers:
        transformer.peak_kw = 0.0
    if now.step == day * now.steps_per_day:
        return
    now.step = day * now.steps_per_day
    for car in street.cars:
        car.energy_kwh, car.power_kw, car.visit = car.target_kwh, 0.0, car.first_visit
        while car.visit < car.end_visit and street.visits[car.visit].arrive_step < now.step:
            car.visit += 1
        _await_arrival(street, car)


@kernel
def energy_on_arrival(car: Record, visit: Record, left_with_kwh: float) -> float:
    return max(0.0, (left_with_kwh if visit.same_car else car.target_kwh) - visit.trip_kwh)


@kernel
def arrive(street: Street, index: int) -> None:
    car = street.cars[index]
    if car.plugged_in or car.event_step == NEVER:
        return
    visit = street.visits[car.visit]
    car.energy_kwh = visit.arrive_kwh = energy_on_arrival(car, visit, car.energy_kwh)
    car.plugged_in, car.event_step = True, visit.depart_step


@kernel
def depart(street: Street, index: int) -> None:
    car = street.cars[index]
    if not car.plugged_in:
        return
    if need_kwh(car) > FULL_WITHIN_KWH:
        street.today[0].unserved_kwh += need_kwh(car)
    street.visits[car.visit].depart_kwh = car.energy_kwh
    car.visit += 1
    _await_arrival(street, car)


@kernel
def open_step(street: Street, inputs: Inputs, flow: Flow, scratch: Ints) -> int:
    """Apply the base load, queue the cars that need energy, and return how many they are."""
    now = street.now[0]
    now.price, now.price_score = inputs.prices[now.step, 0], inputs.prices[now.step, 1]
    home_loads(inputs.homes, now.step, flow.load_kw)
    for home in range(len(flow.load_kw)):
        flow.load_kvar[home] = flow.load_kw[home] * now.kvar_per_kw
    for index, transformer in enumerate(street.transformers):
        transformer.load_kw, transformer.last_depart_step = inputs.base_kw[now.step, index], 0
    return _queue(street, scratch)


@kernel
def _queue(street: Street, places: Ints) -> int:
    """Cars take turns, each seeing those before it, because decisions made on one reading herd.

    A counting sort puts the car with least time to spare first. A car that is charging counts
    three quarters of its spare time, so that equals do not swap at every step.
    """
    ranks = 0
    for index, car in enumerate(street.cars):
        car.rank = NEVER
        if car.plugged_in and need_kwh(car) > FULL_WITHIN_KWH:
            spare = max(0, spare_steps(street, index))
            car.rank = min(spare - spare // 4 if car.power_kw > 0 else spare, len(places) - 1)
            while ranks <= car.rank:
                places[ranks], ranks = 0, ranks + 1
            places[car.rank] += 1
            transformer = street.transformers[car.transformer]
            transformer.last_depart_step = max(transformer.last_depart_step, car.event_step)
        car.power_kw, car.winner = 0.0, NOBODY
    count = 0
    for rank in range(ranks):
        places[rank], count = count, count + places[rank]
    for index, car in enumerate(street.cars):
        if car.rank != NEVER:
            street.waiting[places[car.rank]] = index
            places[car.rank] += 1
    return count


@kernel
def charge(street: Street, index: int, on: bool) -> None:
    """A charger is on or off, but the step that reaches the target may be partial."""
    car = street.cars[index]
    if on and car.rank != NEVER and car.power_kw == 0:
        kwh_per_kw = car.efficiency * street.now[0].step_hours
        car.power_kw = min(car.charger_kw, need_kwh(car) / kwh_per_kw)
        car.energy_kwh = min(car.target_kwh, car.energy_kwh + car.power_kw * kwh_per_kw)
        street.load_kw[index] += car.power_kw
        street.transformers[car.transformer].load_kw += car.power_kw


@kernel
def close_step(street: Street, flow: Flow) -> None:
    now, today, total_kw = street.now[0], street.today[0], flow.transformer_kw.sum()
    for transformer in street.transformers:
        transformer.peak_kw = max(transformer.peak_kw, transformer.load_kw)
    today.peak_kw = max(today.peak_kw, total_kw)
    today.mean_kw += total_kw / now.steps_per_day
    today.par = today.peak_kw / today.mean_kw if today.mean_kw > 0 else np.nan
    now.step += 1
