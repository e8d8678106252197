"""A charging log as the fleet: each station is a car, and each charge is a visit."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gridsim.charging.calendar import Calendar
from gridsim.charging.fleet import Trips
from gridsim.charging.schema import ChargingScenario
from gridsim.compiled import Floats, Records
from gridsim.errors import InputError

MINUTE = pd.Timedelta(minutes=1)
RATED_MINUTES = 30  # a shorter charge says little about the charger's power


class LoggedFleet(NamedTuple):
    trips: Trips  # with energy as the stations metered it
    stations: list[str]  # by car
    charger_kw: list[float]  # by car, unless the scenario gives it
    notices: list[str]


def count_stations(scenario: ChargingScenario, charges: pd.DataFrame) -> int:
    stations, count = charges["station"].nunique(), scenario.fleet.count
    if count and count > stations:
        message = f"the log has only {stations} stations. Lower it, or leave it out."
        raise InputError(scenario.fault("fleet.count", message))
    return count or stations


def place_log(scenario: ChargingScenario, charges: pd.DataFrame, calendar: Calendar) -> LoggedFleet:
    """Stations become cars in the order of their first charges."""
    first, last = charges["plug_in"].min(), charges["plug_out"].max()
    shift, moved = calendar.shift_onto(first, last, "The charging log")
    notices, origin = [*charges.attrs["notices"], *moved], calendar.first_noon - shift
    car, stations = pd.factorize(charges["station"])
    rows = pd.DataFrame({"car": car, "kwh": charges["energy_kwh"]})
    rows["arrive"], rows["depart"] = (
        (charges[c] - origin) / MINUTE for c in ("plug_in", "plug_out")
    )
    count = count_stations(scenario, charges)
    rows = rows[rows["car"] < count].sort_values(["car", "arrive"])
    charger_kw = _ratings_kw(rows)
    if scenario.fleet.charger_kw is None:
        notices.append(
            f"Chargers are rated from {charger_kw.min():g} to {charger_kw.max():g} kW, by the "
            "log's highest mean powers. Set fleet.charger_kw if you know better."
        )
    overlaps = rows["arrive"] < rows.groupby("car")["depart"].cummax().groupby(rows["car"]).shift()
    if overlaps.any():
        notices.append(f"{overlaps.sum():,} charges overlap another at their station, and join it.")
    trips = _visits(rows.groupby((~overlaps).cumsum()), calendar.step_minutes)
    days = calendar.evaluation_days
    if not ((trips.arrive < 1440 * days.stop) & (trips.depart > 1440 * days.start)).any():
        message = (
            "no charge falls in the evaluation days. Move evaluation_start, or give more days."
        )
        raise InputError(scenario.fault("fleet.log", message))
    before = (first - origin).days - (days.start - scenario.training_days)
    after = days.stop - 1 - (last - origin).days
    if missing := max(before, 0) + max(after, 0):
        notices.append(f"The log does not reach {missing} of the days, which have no charging.")
    return LoggedFleet(trips, list(stations[:count]), charger_kw.tolist(), notices)


def _ratings_kw(rows: pd.DataFrame) -> Floats:
    mean_kw = 60 * rows["kwh"] / np.maximum(rows["depart"] - rows["arrive"], RATED_MINUTES)
    highest_kw = mean_kw.groupby(rows["car"]).max()
    highest_kw = highest_kw.clip(lower=highest_kw.median())  # a station's cars may all linger
    return np.ceil(10 * highest_kw.to_numpy() - 1e-9).clip(min=1) / 10


def _visits(charges: Any, step_minutes: int) -> Trips:
    """Each keeps the steps that it holds in part, or a short charge's load would be lost."""
    visits = charges.agg({"car": "first", "arrive": "first", "depart": "max", "kwh": "sum"})
    visits["arrive"] = visits["arrive"] // step_minutes * step_minutes
    next_arrive = visits.groupby("car")["arrive"].shift(-1)
    visits["depart"] = (-(-visits["depart"] // step_minutes) * step_minutes).clip(upper=next_arrive)
    return Trips._make(visits[column].to_numpy() for column in Trips._fields)


def fit_cars(log: LoggedFleet, cars: Records) -> Trips:
    """The trips in battery energy. A battery too small for its largest charge is enlarged."""
    trips = log.trips._replace(kwh=log.trips.kwh * cars["efficiency"][log.trips.car])
    target_kwh = cars["target_kwh"].copy()
    np.maximum.at(target_kwh, trips.car, trips.kwh)
    cars["battery_kwh"] = np.maximum(
        cars["battery_kwh"] * target_kwh / cars["target_kwh"], target_kwh
    )
    cars["target_kwh"] = target_kwh
    return trips
