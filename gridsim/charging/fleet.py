"""The cars of a run, and their visits to their chargers."""

import numpy as np

from gridsim.charging.schema import ChargingScenario
from gridsim.compiled import Ints, Records, layout
from gridsim.errors import InputError

CAR = layout(
    charger_kw=float,
    battery_kwh=float,
    transformer=int,
    first_visit=int,  # its visits are the rows first_visit to end_visit, in time order
    end_visit=int,
    visit=int,  # the current or next one
    plugged_in=bool,
    energy_kwh=float,
    power_kw=float,
)
# The car is plugged in from arrive_step up to, but not in, depart_step. Steps count from the first
# noon of the trace. trip_kwh is what the trip before the visit took from the battery.
VISIT = layout(arrive_step=int, depart_step=int, trip_kwh=float)


def check_fleet(scenario: ChargingScenario, homes: int) -> None:
    fleet, faults = scenario.fleet, []
    if (fleet.count or 0) > homes:
        faults.append(("fleet.count", f"there are only {homes} homes. Raise `homes`."))
    if fleet.trip_kwh > fleet.battery_kwh:
        faults.append(("fleet.trip_kwh", "the trip takes more than battery_kwh. Lower it."))
    if fleet.arrive == fleet.depart:
        faults.append(("fleet.depart", "the car leaves as it arrives. Give another time."))
    if faults:
        raise InputError(*(scenario.fault(*fault) for fault in faults))


def create_fleet(
    scenario: ChargingScenario, home_transformers: Ints, days: int
) -> tuple[Records, Records]:
    """The cars, and their visits on every day of the trace."""
    fleet = scenario.fleet
    cars = np.zeros(fleet.count or len(home_transformers), CAR)
    cars["charger_kw"], cars["battery_kwh"] = fleet.charger_kw, fleet.battery_kwh
    cars["transformer"] = home_transformers[: len(cars)]
    cars["first_visit"] = days * np.arange(len(cars))
    cars["end_visit"] = cars["first_visit"] + days
    arrive_minutes = 1440 * np.arange(days) + (fleet.arrive - 720) % 1440
    depart_minutes = arrive_minutes + (fleet.depart - fleet.arrive) % 1440
    visits = np.zeros((len(cars), days), VISIT)
    visits["arrive_step"] = -(-arrive_minutes // scenario.step_minutes)
    visits["depart_step"] = np.maximum(
        depart_minutes // scenario.step_minutes, visits["arrive_step"]
    )
    visits["trip_kwh"] = fleet.trip_kwh
    return cars, visits.ravel()
