"""The cars of a run, and their visits to their chargers."""

from typing import NamedTuple

import numpy as np

from gridsim.charging.inputs.calendar import Calendar
from gridsim.charging.schema import ChargingScenario, Fleet
from gridsim.devices.car import VISIT, charged_for, energy_on_arrival
from gridsim.devices.device import CAR, create_devices
from gridsim.devices.spread import draw, draw_delay_minutes, normal, usual_minutes
from gridsim.devices.uptake import Randomness
from gridsim.engine.kernels import Floats, Ints, Records, kernel
from gridsim.errors import InputError

PAPER_CHARGER_KW = 1.43
FRIDAY = 4
RANGE_USED = 0.8  # of a battery's target, beyond which every driver plugs in


class Trips(NamedTuple):
    """Visits that do not overlap, by car and then time. They are drawn in minutes, not steps."""

    car: Ints
    arrive: Floats
    depart: Floats
    kwh: Floats


def check_fleet(scenario: ChargingScenario, key: str, cars: int) -> None:
    fleet, faults = scenario.fleets[key], []
    for name in ("trip_kwh", "arrive", "depart", "days", "plug_in_share"):
        if fleet.log and getattr(fleet, name) != Fleet.model_fields[name].default:
            faults.append((name, "the log gives the trips. Remove this key, or the log."))
    sizes = (fleet.trip_kwh, fleet.battery_kwh, fleet.target_soc)
    if not fleet.log and all(isinstance(size, float | list) for size in sizes):
        trip, battery, target = (np.resize(np.array(s), cars) for s in sizes)
        if (trip > battery * target).any():
            message = "the trip takes more than the battery holds at its target. Lower it."
            faults.append(("trip_kwh", message))
    rated_kw = fleet.charger_kw or (np.inf if fleet.log else PAPER_CHARGER_KW)
    if isinstance(rated_kw, float | list) and (fleet.min_kw or 0) > np.min(rated_kw):
        faults.append(("min_kw", f"it is above charger_kw, {np.min(rated_kw):g}. Lower it."))
    if usual_minutes(fleet.arrive) == usual_minutes(fleet.depart):
        faults.append(("depart", "the car leaves as it arrives. Give another time."))
    if faults:
        raise InputError(*(scenario.fault(f"{key}.{name}", message) for name, message in faults))


def draw_cars(
    fleet: Fleet, default_kw: float | list[float], count: int, rng: Randomness
) -> Records:
    """Car i is the same whatever their number."""
    cars = create_devices(CAR, count)
    cars["rated_kw"] = draw(fleet.charger_kw or default_kw, rng("charger_kw"), cars.shape)
    cars["least_kw"] = cars["rated_kw"].clip(max=np.inf if fleet.min_kw is None else fleet.min_kw)
    cars["capacity_kwh"] = draw(fleet.battery_kwh, rng("battery_kwh"), cars.shape)
    efficiency = draw(fleet.efficiency, rng("efficiency"), cars.shape).clip(max=1)
    cars["efficiency"] = cars["discharge_efficiency"] = efficiency
    target_soc = draw(fleet.target_soc, rng("target_soc"), cars.shape).clip(max=1)
    cars["target_kwh"] = target_soc * cars["capacity_kwh"]
    if fleet.discharge_kw:
        cars["discharge_kw"] = draw(fleet.discharge_kw, rng("discharge_kw"), cars.shape)
        cars["wear_cost"] = fleet.wear_cost
    return cars


def mark_batteries(fleet: Fleet, cars: Records) -> None:
    """Set the levels that follow from each battery's size, once that is final."""
    cars["taper_kwh"] = (fleet.taper_soc or np.inf) * cars["capacity_kwh"]
    if fleet.discharge_kw:
        cars["floor_kwh"] = np.minimum(fleet.min_soc * cars["capacity_kwh"], cars["target_kwh"])


def draw_trips(fleet: Fleet, cars: Records, calendar: Calendar, rng: Randomness) -> Trips:
    """One trip a day for each car. None takes more than the battery holds at its target."""
    days = calendar.evaluation_days.stop
    shape, usual = (len(cars), days), usual_minutes(fleet.arrive)
    usual_arrive: Floats = np.arange(days, dtype=float) * 1440 + (usual - 720) % 1440
    stay_minutes = (usual_minutes(fleet.depart) - usual) % 1440
    kwh = np.minimum(draw(fleet.trip_kwh, rng("trip_kwh"), shape), cars["target_kwh"][:, None])
    arrive = usual_arrive + draw_delay_minutes(fleet.arrive, rng("arrive"), shape)
    depart = np.maximum(
        usual_arrive + stay_minutes + draw_delay_minutes(fleet.depart, rng("depart"), shape), arrive
    )
    # The last trips are also those before the first day, whose visits may still be under way.
    lap, day = np.divmod(np.arange(-4 if fleet.days == "weekdays" else -2, days), days)
    arrive, depart = (time[:, day] + lap * days * 1440 for time in (arrive, depart))
    depart[:, :-1], kwh = np.minimum(depart[:, :-1], arrive[:, 1:]), kwh[:, day]
    if fleet.days == "weekdays":
        weekday = (calendar.first_noon.weekday() + lap * days + day + (usual < 720)) % 7
        if usual + stay_minutes > 1440:
            depart[:, weekday == FRIDAY] += 2 * 1440
        arrive, depart, kwh = (values[:, weekday <= FRIDAY] for values in (arrive, depart, kwh))
        depart[:, :-1] = np.minimum(depart[:, :-1], arrive[:, 1:])
    plugs_in = np.ones(kwh.shape, bool)
    if fleet.plug_in_share < 1:
        plugs_in = rng("plug_in_share").random(kwh.shape) < fleet.plug_in_share
        for trip in range(kwh.shape[1] - 1):
            plugs_in[:, trip] |= kwh[:, trip] + kwh[:, trip + 1] > RANGE_USED * cars["target_kwh"]
            kwh[:, trip + 1] += kwh[:, trip] * ~plugs_in[:, trip]
    car = np.arange(len(cars)).repeat(plugs_in.sum(axis=1))
    return Trips(car, arrive[plugs_in], depart[plugs_in], kwh[plugs_in])


def draw_early_minutes(fleet: Fleet, trips: Trips, rng: Randomness) -> Floats:
    """How long before the stated time each driver leaves."""
    sd_minutes = fleet.leaves_early.sd_minutes if fleet.leaves_early else 0.0
    shape = trips.car.shape
    return sd_minutes * abs(normal(rng("leaves_early"), shape)) if sd_minutes else np.zeros(shape)


def schedule_visits(
    trips: Trips, cars: Records, calendar: Calendar, same_car: bool, early_minutes: Floats
) -> Records:
    """The visits that reach into the days, to the minute. Sets each car's rows of the result."""
    arrive, depart = (
        trips.arrive / calendar.step_minutes,
        (trips.depart - early_minutes) / calendar.step_minutes,
    )
    kept = (depart > -calendar.steps_per_day) & (arrive < calendar.evaluation_steps.stop)
    visits, car = np.zeros(kept.sum(), VISIT), trips.car[kept]
    visits["arrive"], visits["depart"] = arrive[kept], np.maximum(depart, arrive)[kept]
    visits["arrive_step"], visits["depart_step"] = np.floor(arrive[kept]), np.ceil(visits["depart"])
    ends, followed = visits["depart_step"][:-1], car[1:] == car[:-1]
    np.minimum(ends, visits["arrive_step"][1:], out=ends, where=followed)
    visits["early"] = trips.depart[kept] / calendar.step_minutes - visits["depart"]
    visits["trip_kwh"], visits["same_car"] = trips.kwh[kept], same_car
    rows = np.searchsorted(car, np.arange(len(cars) + 1))
    cars["first_visit"], cars["end_visit"] = rows[:-1], rows[1:]
    return visits


def played_days(visits: Records, calendar: Calendar) -> range:
    """The evaluation days, after a warm-up day if any car is plugged in as they begin.

    The method itself then decides how far those cars have got, as it does on every other day.
    """
    days, start = calendar.evaluation_days, calendar.evaluation_steps.start
    warms_up = ((visits["arrive"] < start) & (start < visits["depart"])).any()
    return range(days.start - int(warms_up), days.stop)


@kernel
def _serve_at_once(cars: Records, visits: Records, first_step: int, step_hours: float) -> None:
    for car in cars:
        energy_kwh = car.target_kwh
        for visit in visits[car.first_visit : car.end_visit]:
            if visit.depart > first_step:
                energy_kwh = energy_on_arrival(car, visit, energy_kwh)
                start = max(visit.arrive, first_step)
                visit.arrive_kwh = charged_for(car, energy_kwh, start - visit.arrive, step_hours)
                energy_kwh = charged_for(car, visit.arrive_kwh, visit.depart - start, step_hours)
                visit.depart_kwh = energy_kwh


def best_service(cars: Records, visits: Records, first_step: int, step_hours: float) -> Records:
    """The visits as they would go from this step on, if each car charged whenever it could.

    For a visit that is already under way, `arrive_kwh` is the energy at that step.
    """
    visits = visits.copy()
    _serve_at_once(cars, visits, first_step, step_hours)
    return visits


def car_of_visits(cars: Records) -> Ints:
    return np.arange(len(cars)).repeat(cars["end_visit"] - cars["first_visit"])
