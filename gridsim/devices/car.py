"""A car on its charger: a store that comes and goes. Times are in steps.

Above `taper_kwh` the charger's power falls in a straight line, to TAPERED of it at a full battery.
"""

import numpy as np

from gridsim.devices import device
from gridsim.devices.device import FULL_WITHIN_KWH, NEVER, need_kwh
from gridsim.engine.kernels import Record, Records, kernel, layout

TAPERED = 0.2

VISIT = layout(
    arrive=float,
    depart=float,
    early=float,  # how much sooner that is than the driver said
    arrive_step=int,  # the first step that holds any of it
    depart_step=int,  # the first step that holds none of it, or else some of the next visit
    trip_kwh=float,  # what the trip before the visit took from the battery
    same_car=int,  # whether a shortfall from the last visit carries over
    arrive_kwh=float,  # in the battery, once the visit has begun
    depart_kwh=float,  # and once it has ended
)


@kernel
def wants_energy(car: Record) -> bool:
    return car.plugged_in and car.in_service and need_kwh(car) > FULL_WITHIN_KWH


@kernel
def has_choice(car: Record) -> bool:
    return wants_energy(car) or (car.plugged_in and car.in_service and car.discharge_kw > 0)


@kernel
def taper_span_kwh(car: Record) -> float:
    """How far above `taper_kwh` the power would reach zero."""
    return (car.capacity_kwh - car.taper_kwh) / (1 - TAPERED)


@kernel
def untapered_kwh(car: Record, energy_kwh: float) -> float:
    """What a charger with no taper would have reached, in the time that this one takes."""
    if energy_kwh > car.taper_kwh:  # this way round, the compiler drops it if that is infinite
        span_kwh = taper_span_kwh(car)
        return car.taper_kwh - span_kwh * np.log(1 - (energy_kwh - car.taper_kwh) / span_kwh)
    return energy_kwh


@kernel
def tapered_kwh(car: Record, energy_kwh: float) -> float:
    """The inverse of `untapered_kwh`."""
    if energy_kwh > car.taper_kwh:
        span_kwh = taper_span_kwh(car)
        return car.taper_kwh + span_kwh * (1 - np.exp((car.taper_kwh - energy_kwh) / span_kwh))
    return energy_kwh


@kernel
def needed_steps(car: Record, step_hours: float) -> float:
    """How many of its visit's last steps it takes to reach the target."""
    short_kwh = need_kwh(car) - FULL_WITHIN_KWH
    if car.target_kwh > car.taper_kwh:
        full_kwh = untapered_kwh(car, car.target_kwh - FULL_WITHIN_KWH)
        short_kwh = full_kwh - untapered_kwh(car, car.energy_kwh)
    steps = short_kwh / (car.rated_kw * car.efficiency * step_hours)
    return np.ceil(steps + car.idle_steps)


@kernel
def laxity_steps(car: Record, step: int, step_hours: float) -> float:
    """How many more steps a plugged-in car can wait and still reach its target."""
    return car.due_step - step - needed_steps(car, step_hours)


@kernel
def limit_power(car: Record, step: int, step_hours: float) -> None:
    """Set its range of power, which is less if it is nearly full, or there for only a part."""
    part = min(car.depart, step + 1) - max(car.arrive, step)
    device.limit_power(car, car.rated_kw * part, car.discharge_kw * part, step_hours)
    if car.target_kwh > car.taper_kwh:
        reached_kwh = charged_for(car, car.energy_kwh, part, step_hours)
        car.max_kw = device.power_for(car, max(reached_kwh, car.energy_kwh), step_hours)


@kernel
def hold_kw(car: Record, steps_left: float, step_hours: float) -> float:
    """The lowest power that it can take in this step, and still be full within `steps_left`."""
    later_kwh = device.gained_kwh(car, car.rated_kw, step_hours) * max(steps_left - 1, 0.0)
    least_kwh = tapered_kwh(car, untapered_kwh(car, car.target_kwh) - later_kwh)
    power_kw = max(device.power_for(car, least_kwh, step_hours), car.min_kw)
    if least_kwh - car.energy_kwh > FULL_WITHIN_KWH:
        return min(max(power_kw, car.least_kw), car.rated_kw)
    return power_kw if -power_kw >= min(car.least_kw, -car.min_kw) * (1 - 1e-9) else 0.0


@kernel
def charged_for(car: Record, energy_kwh: float, steps: float, step_hours: float) -> float:
    """The battery's energy after this long at full power."""
    gain_kwh = device.gained_kwh(car, car.rated_kw * car.in_service, max(steps, 0) * step_hours)
    return min(tapered_kwh(car, untapered_kwh(car, energy_kwh) + gain_kwh), car.target_kwh)


@kernel
def energy_on_arrival(car: Record, visit: Record, left_with_kwh: float) -> float:
    return max(0.0, (left_with_kwh if visit.same_car else car.target_kwh) - visit.trip_kwh)


@kernel
def shortfall_kwh(trip_kwh: float, gained_kwh: float) -> float:
    """What a visit fails to put back of its own trip, so that no shortfall is counted twice."""
    return trip_kwh - gained_kwh if trip_kwh - gained_kwh > 2 * FULL_WITHIN_KWH else 0.0


@kernel
def arrive(car: Record, visits: Records, step: int, step_hours: float) -> None:
    if car.plugged_in or car.event_step == NEVER:
        return
    visit = visits[car.visit]
    if step < visit.arrive_step:  # the user's own code has brought it home early
        visit.arrive = visit.arrive_step = step
    car.energy_kwh = visit.arrive_kwh = energy_on_arrival(car, visit, car.energy_kwh)
    car.plugged_in, car.event_step = True, visit.depart_step
    car.arrive, car.depart, stated = visit.arrive, visit.depart, visit.depart + visit.early
    car.due_step = np.ceil(stated) if visit.early else visit.depart_step
    car.idle_steps = car.due_step - stated
    car.arrival_share = needed_steps(car, step_hours) / max(car.due_step - visit.arrive_step, 1)


@kernel
def depart(car: Record, visits: Records, step: int, step_hours: float) -> float:
    """Returns the visit's shortfall.

    A step that two visits share is the later one's to decide. The earlier charges until it leaves,
    which `handover_kw` adds to the step.
    """
    if not car.plugged_in:
        return 0.0
    visit = visits[car.visit]
    if step == visit.depart_step:
        last_steps = visit.depart - max(visit.arrive, step)
        energy_kwh = charged_for(car, car.energy_kwh, last_steps, step_hours)
        car.handover_kw += (energy_kwh - car.energy_kwh) / (car.efficiency * step_hours)
        car.energy_kwh = energy_kwh
    visit.depart_kwh = car.energy_kwh
    car.visit += 1
    _await_arrival(car, visits)
    return shortfall_kwh(visit.trip_kwh, car.energy_kwh - visit.arrive_kwh)


@kernel
def start_afresh(car: Record, visits: Records, step: int, step_hours: float) -> None:
    """The car left its last visit at its target. If it is plugged in, it has charged ever since."""
    car.energy_kwh, car.visit, car.handover_kw = car.target_kwh, car.first_visit, 0.0
    while car.visit < car.end_visit and visits[car.visit].depart <= step:
        car.visit += 1
    _await_arrival(car, visits)
    if car.event_step < step:
        arrive(car, visits, step, step_hours)
        stayed = step - visits[car.visit].arrive
        car.energy_kwh = charged_for(car, car.energy_kwh, stayed, step_hours)


@kernel
def _await_arrival(car: Record, visits: Records) -> None:
    if car.visit > car.first_visit:
        last = visits[car.visit - 1]
        car.arrive, car.depart, car.trip_kwh = last.arrive, last.depart, last.trip_kwh
    car.plugged_in = False
    car.event_step = visits[car.visit].arrive_step if car.visit < car.end_visit else NEVER
