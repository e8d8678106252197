"""A charging log as the fleet: each station is a car, and each charge is a visit."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gridsim.charging.inputs.calendar import Calendar
from gridsim.charging.inputs.fleet import Trips
from gridsim.charging.schema import ChargingScenario
from gridsim.engine.kernels import Records
from gridsim.errors import InputError, gather, some
from gridsim.scenario.reading.timeline import DAY, HOUR, MINUTE, WEEK


class LoggedFleet(NamedTuple):
    trips: Trips  # with energy as the stations metered it
    stations: list[str]  # by car
    charger_kw: list[float]  # by car; empty if the scenario gives it
    notices: list[str]


def count_stations(scenario: ChargingScenario, key: str, charges: pd.DataFrame) -> int:
    stations, count = charges["station"].nunique(), scenario.fleets[key].count
    if count == 0 or scenario.fleets[key].share is not None:
        message = "a log's cars are its stations. Give a count of 1 or more, or leave it out."
        raise InputError(scenario.fault(f"{key}.{'count' if count == 0 else 'share'}", message))
    if count and count > stations:
        message = f"the log has only {stations} stations. Lower it, or leave it out."
        raise InputError(scenario.fault(f"{key}.count", message))
    return count or stations


def place_log(
    scenario: ChargingScenario, key: str, charges: pd.DataFrame, calendar: Calendar, count: int
) -> LoggedFleet:
    """Stations become cars in the order of their first charges."""
    car, stations = pd.factorize(charges["station"])
    (shift, moved), (charger_kw, rated) = gather(
        lambda: _shift_onto_evaluation(scenario, key, charges, calendar),
        lambda: _rate_chargers(scenario, key, charges[car < count]),
    )
    notices, origin = [*charges.attrs["notices"], *moved, *rated], calendar.first_noon - shift
    rows = pd.DataFrame({"car": car, "kwh": charges["energy_kwh"]})
    rows["arrive"], rows["depart"] = (
        (charges[c] - origin) / MINUTE for c in ("plug_in", "plug_out")
    )
    first_training_day = calendar.evaluation_days.start - scenario.training_days
    if (idle := min(rows["arrive"].min() // 1440 - first_training_day, scenario.training_days)) > 0:
        notices.append(f"The log does not reach {idle:g} of the training days, which have no cars.")
    if count < len(stations):
        notices.append(f"{key}.count keeps only the first of the log's {len(stations):,} stations.")
    rows = rows[rows["car"] < count].sort_values(["car", "arrive"])
    overlaps = rows["arrive"] < rows.groupby("car")["depart"].cummax().groupby(rows["car"]).shift()
    if overlaps.any():
        notices.append(f"{overlaps.sum():,} charges overlap another at their station, and join it.")
    joined = {"car": "first", "arrive": "first", "depart": "max", "kwh": "sum"}
    visits = rows.groupby((~overlaps).cumsum()).agg(joined)
    trips = Trips._make(visits[column].to_numpy() for column in Trips._fields)
    return LoggedFleet(trips, list(stations[:count]), charger_kw, notices)


def _shift_onto_evaluation(
    scenario: ChargingScenario, key: str, charges: pd.DataFrame, calendar: Calendar
) -> tuple[pd.Timedelta, list[str]]:
    """The whole weeks by which the log must move to cover every evaluation day, and a notice."""
    days = ((charges["plug_in"] - calendar.first_noon) // DAY).unique()
    start, stop = calendar.evaluation_days.start, calendar.evaluation_days.stop
    # A log may begin or end in one of its usual pauses, such as a workplace's weekend.
    pause = np.quantile(np.diff(days, prepend=days[0] - 1), 0.9, method="lower") - 1
    fewest, most = -((days[-1] + 1 + pause - stop) // 7), (start + pause - days[0]) // 7
    weeks = 0 if fewest <= 0 <= most else min(-((days[-1] + 1 - stop) // 7), most)
    first, last = charges["plug_in"].iloc[[0, -1]]
    if weeks and (shift := calendar.seasonal_shift(first, last, scenario.training_days)):
        weeks = shift // WEEK
    inside = [day for day in days + 7 * weeks if start <= day < stop]
    empty = np.diff([start - 1, *inside, stop]).max() - 1
    if fewest > most or not inside or empty > max(pause, 7, (stop - start) / 2):
        message = (
            f"its charges, from {first:%Y-%m-%d} to {last:%Y-%m-%d}, leave {empty} of the "
            f"{stop - start} evaluation days in a row without one. Lower evaluation_days, move "
            "evaluation_start, or give a longer log. A log moves only by whole weeks."
        )
        raise InputError(scenario.fault(f"{key}.log", message))
    return weeks * WEEK, calendar.tell_of(weeks * WEEK, "The charging log")


def _rate_chargers(
    scenario: ChargingScenario, key: str, charges: pd.DataFrame
) -> tuple[list[float], list[str]]:
    """Each station's highest power, and notices. The mean over a stay is only a lower bound."""
    if scenario.fleets[key].charger_kw is not None:
        return [], []
    shown_kw = charges.groupby("station", sort=False)["power_kw"].max()
    if shown_kw.isna().all():
        message = (
            "the log gives no power or charging time, and the length of a stay does not show how "
            "fast a car charged. Set this to the chargers' rating, such as 7.4."
        )
        faults = [scenario.fault(f"{key}.charger_kw", message), *charges.attrs["notices"]]
        raise InputError(*faults)
    hours = ((charges["plug_out"] - charges["plug_in"]) / HOUR).clip(lower=0.5)
    mean_kw = (charges["energy_kwh"] / hours).where(charges["power_kw"].isna())
    least_kw = mean_kw.groupby(charges["station"], sort=False).max()
    kw = np.ceil(100 * np.fmax(shown_kw.fillna(shown_kw.median()), least_kw) - 1e-6) / 100
    notices = [f"Chargers are rated from {kw.min():g} to {kw.max():g} kW, as the log shows."]
    if len(unknown := kw[shown_kw.isna()]):
        stations = some(f"{name} ({rating:g} kW)" for name, rating in unknown.items())
        notices.append(
            f"The log shows no power for {stations}. Each is rated like the median station, or "
            "higher if its charges need it. Set fleet.charger_kw if you know better."
        )
    return kw.tolist(), notices


def fit_cars(log: LoggedFleet, cars: Records) -> Trips:
    """The trips in battery energy. A battery too small for its largest charge is enlarged."""
    trips = log.trips._replace(kwh=log.trips.kwh * cars["efficiency"][log.trips.car])
    target_kwh = cars["target_kwh"].copy()
    np.maximum.at(target_kwh, trips.car, trips.kwh)
    cars["capacity_kwh"] = np.maximum(
        cars["capacity_kwh"] * target_kwh / cars["target_kwh"], target_kwh
    )
    cars["target_kwh"] = target_kwh
    return trips
