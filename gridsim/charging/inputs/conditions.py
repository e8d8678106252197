"""The tariff and the weather of each step, and what can be known of them beforehand."""

import re
from functools import cache, partial

import numpy as np
import pandas as pd

from gridsim.charging.inputs.calendar import Calendar
from gridsim.charging.inputs.homes import Inputs, forecast_kw
from gridsim.charging.schema import ChargingScenario, Rate
from gridsim.charging.street import CONDITION_NAMES, CONDITIONS
from gridsim.devices.heat_pump import cop
from gridsim.engine.kernels import Floats, Records, kernel
from gridsim.errors import InputError, gather
from gridsim.scenario.shipped import ROOT
from gridsim.scenario.sources import TraceFile
from gridsim.scenario.traces import read_series, read_signal

SAME_PRICE = 1e-6  # relative; a rolling deviation below this is rounding
AIR_C = (-60, 60)
WEATHER_ERROR_KEPT = 0.5 ** (1 / 12)  # of the forecast's present error, after each hour


def read_conditions(
    scenario: ChargingScenario, calendar: Calendar
) -> tuple[Records, Records, list[str]]:
    """The true conditions by step, their forecast, and any notices."""
    notices: list[str] = []
    day, times = calendar.steps_per_day, calendar.time_of(np.arange(calendar.evaluation_steps.stop))
    read = partial(_from_trace, scenario, calendar, times, notices)

    def price(key: str) -> Floats:
        tariff = getattr(scenario, key) or [Rate(start="00:00", price=0)]
        if isinstance(tariff, TraceFile):
            return read(key, read_signal(tariff, scenario.step_minutes))
        starts, prices = np.array(sorted((rate.start, rate.price) for rate in tariff)).T
        by_minute = prices[np.searchsorted(starts, (np.arange(1440) + 720) % 1440, "right") - 1]
        return np.resize(by_minute.reshape(day, -1).mean(axis=1), len(times))

    def sun() -> Floats:
        if not (scenario.pv and scenario.pv.profile):
            return _typical("sun", times, calendar) if scenario.pv else np.zeros(len(times))
        return read("pv.profile", _read_sun(scenario.pv.profile, scenario.step_minutes))

    def air() -> Floats:
        if isinstance(given := scenario.outdoor_c, TraceFile):
            return read("outdoor_c", _read_air(given, scenario.step_minutes))
        if given is None and (scenario.heat_pumps or scenario.devices):
            return _typical("outdoor_c", times, calendar)
        return np.full(len(times), given or 0.0)

    true = np.zeros(len(times), CONDITIONS)
    true["price"], true["export_price"], true["sun"], true["outdoor_c"] = gather(
        partial(price, "tariff"), partial(price, "export_tariff"), sun, air
    )
    true["cop"] = cop(true["outdoor_c"], scenario.heat_pumps.flow_c if scenario.heat_pumps else 0)
    true["price_score"] = _scores(pd.Series(true["price"]), day)
    expected = np.zeros(len(times) + 2 * day, CONDITIONS)
    for name in CONDITION_NAMES:
        expected[name] = forecast_kw(true[name][:, None], day)[:, 0]
        true[name] = np.nan_to_num(true[name])
    for name, tariff in (("price", scenario.tariff), ("export_price", scenario.export_tariff)):
        if not isinstance(tariff, TraceFile):  # daily rates are known from the start
            expected[name] = np.resize(true[name][:day], len(expected))
    return true, expected, notices


@kernel
def foresee(inputs: Inputs, step: int, prospect: Records) -> None:
    """Fill in the conditions of this step, and those expected in up to a day of the next.

    The forecast is the mean of earlier days. The temperature's also has its present error, fading.
    """
    now, usual = inputs.conditions[step], inputs.expected[step]
    error_k, error_cop = now.outdoor_c - usual.outdoor_c, now.cop - usual.cop
    fading = WEATHER_ERROR_KEPT ** (24 / inputs.homes.profiles_kw.shape[1])
    prospect[0] = now
    for ahead in range(1, len(prospect)):
        then, usual = prospect[ahead], inputs.expected[step + ahead]
        error_k, error_cop = error_k * fading, error_cop * fading
        published = ahead <= inputs.notice_steps and step + ahead < len(inputs.conditions)
        prices = inputs.conditions[step + ahead] if published else usual
        then.price = known_or(prices.price, now.price)
        then.export_price = known_or(prices.export_price, now.export_price)
        then.sun = known_or(usual.sun, 0.0)
        then.outdoor_c = known_or(usual.outdoor_c + error_k, now.outdoor_c)
        then.cop = known_or(usual.cop + error_cop, now.cop)


@kernel
def known_or(value: float, otherwise: float) -> float:
    return otherwise if np.isnan(value) else value


def replace_price(conditions: Records, step: int, price: float, steps_per_day: int) -> None:
    """For a price that a co-simulation gives as it goes."""
    conditions["price"][step] = price
    last_day = pd.Series(conditions["price"][max(step + 1 - steps_per_day, 0) : step + 1])
    conditions["price_score"][step] = np.nan_to_num(
        np.asarray(_scores(last_day, steps_per_day))[-1]
    )


def _scores(price: pd.Series, steps_per_day: int) -> Floats:
    """Each price's standard score within the last 24 hours."""
    last_day = price.rolling(steps_per_day, min_periods=1)
    deviation = last_day.std(ddof=0)
    return (price - last_day.mean()) / deviation.where(deviation > SAME_PRICE * price.abs().max())


@cache
def _typical_year() -> pd.DataFrame:
    return pd.read_csv(ROOT / "data/weather/typical_year.csv")


def _typical(column: str, times: pd.DatetimeIndex, calendar: Calendar) -> Floats:
    """The shipped year's hourly means, in straight lines between the middles of their hours."""
    day = times.dayofyear - 1 - (times.is_leap_year & (times.month > 2))
    hours = 24 * day + times.hour + (times.minute + calendar.step_minutes / 2) / 60
    return np.interp(hours, np.arange(8760) + 0.5, _typical_year()[column], period=8760)


def _read_sun(trace: TraceFile, step_minutes: int) -> pd.Series:
    """Generation may be given with either sign. What an inverter draws at night is left out."""
    sun = read_series(trace, step_minutes, metered=True)
    if not (peak := sun.attrs["peak"]):
        raise trace.error("has no reading but zero. Give the panels' output, in any unit.")
    sun.attrs["notices"].append(
        f"{trace.file.name}: Its highest reading, {peak:.4g} at "
        f"{sun.attrs['peak_time']:%Y-%m-%d %H:%M}, is taken to give all of pv.kw."
    )
    return (sun / peak).clip(lower=0)


def _read_air(trace: TraceFile, step_minutes: int) -> pd.Series:
    air_c = read_series(trace, step_minutes)
    if re.search(r"(°|deg|[ _(\[])f\b|fahrenheit", str(air_c.name), re.IGNORECASE):
        raise trace.error(f"'{air_c.name}' is in degrees Fahrenheit. Convert it to Celsius.")
    if not air_c.between(*AIR_C).all():
        raise trace.error(f"reaches {air_c.attrs['peak']:g}, which is no air temperature in °C.")
    return air_c


def _from_trace(
    scenario: ChargingScenario,
    calendar: Calendar,
    times: pd.DatetimeIndex,
    notices: list[str],
    key: str,
    signal: pd.Series,
) -> Floats:
    """A tariff from other dates moves by whole weeks, and the weather by whole years."""
    first, end = signal.index[0], signal.index[-1] + pd.Timedelta(minutes=scenario.step_minutes)
    needed = calendar.evaluation_steps.start - scenario.training_days * calendar.steps_per_day
    if key.endswith("tariff"):
        shift = calendar.shift_onto(first, end, scenario.training_days)
        moved = calendar.tell_of(shift, f"The {key.replace('_', ' ')}")
    else:
        covers = first <= times[needed] and times[-1] < end
        years = 0 if covers else times[-1].year - (end - pd.Timedelta(days=1)).year
        years += times[-1] - pd.DateOffset(years=years) >= end and not first < times[-1] < end
        shift = times[-1] - (times[-1] - pd.DateOffset(years=years))
        moved = [f"{key} is moved by {years:+} years, onto the base load."] if years else []
    values = signal.reindex(times - shift).to_numpy()
    if np.isnan(values[needed:]).any():
        message = (
            f"it runs from {first:%Y-%m-%d} to {end:%Y-%m-%d}, which does not cover training and "
            f"evaluation, from noon on {times[needed] - shift:%Y-%m-%d} to noon on "
            f"{times[-1] - shift:%Y-%m-%d}. Give a longer one, or lower training_days or "
            "evaluation_days."
        )
        raise InputError(scenario.fault(key, " ".join([message, *moved])))
    notices += [*signal.attrs.get("notices", []), *moved]
    return values
