"""The homes' base load on noon-to-noon days, and its forecast from earlier days."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gridsim.charging.inputs.calendar import Calendar
from gridsim.charging.schema import ChargingScenario
from gridsim.engine.kernels import Floats, Ints, Records, kernel
from gridsim.errors import InputError
from gridsim.grid.distribution.demand import Demand
from gridsim.scenario.traces import read_load_kw

FORECAST_DAYS = 14
LAST_DAY, MOST_DAYS = "2016-12-31", 3660  # of SimBench's year, and of its repeats
ROTATION_DAYS = 30  # homes that share a column draw on days this close, and so of one season
HOME_BYTES, VISIT_BYTES, DEVICE_STEP_BYTES = 10_000, 300, 45  # at the most, in one run


class Homes(NamedTuple):
    """Home h follows column `h % columns`. Its shift, `h // columns`, picks the source days."""

    profiles_kw: Floats  # by day, step of the day, and column
    source_days: Ints  # by day and shift
    households: int  # the homes after these are depots, with no load of their own


class Inputs(NamedTuple):
    """The series that drive a street. A controller may read only the forecast ahead of now."""

    homes: Homes
    base_kw: Floats  # by step and transformer
    forecast_kw: Floats  # by step and transformer, good for a day ahead
    conditions: Records  # by step: the tariff and the weather
    expected: Records  # their forecast, good for a day ahead; NaN where there is none
    notice_steps: int  # how many steps ahead of now the true prices are published


def read_demand(scenario: ChargingScenario) -> Demand:
    """SimBench's year is read for just the days that the runs and their forecasts need."""
    step, trace = scenario.step_minutes, scenario.base_load
    days = 1 + FORECAST_DAYS + scenario.training_days + scenario.evaluation_days
    if not trace and days > MOST_DAYS:
        message = f"with training, that is over {MOST_DAYS:,} days. Lower it, or training_days."
        raise InputError(scenario.fault("evaluation_days", message))

    def usual_times() -> pd.DatetimeIndex:
        end = pd.Timestamp(scenario.evaluation_start or LAST_DAY) + pd.Timedelta(hours=12)
        end += pd.Timedelta(days=scenario.evaluation_days if scenario.evaluation_start else 0)
        return pd.date_range(end=end, periods=days * 1440 // step + 1, freq=f"{step}min")[:-1]

    return Demand(scenario, scenario.grid, trace and read_load_kw(trace, step), step, usual_times)


def find_days(scenario: ChargingScenario, times: pd.DatetimeIndex) -> Calendar:
    """Place the training and evaluation days among the trace's whole days."""
    start = (times[0] - pd.Timedelta(hours=12)).ceil("D") + pd.Timedelta(hours=12)
    days = int((times >= start).sum()) // (1440 // scenario.step_minutes)
    history = days - scenario.evaluation_days
    if scenario.evaluation_start:
        history = (scenario.evaluation_start - start.date()).days
    if history < scenario.training_days or history + scenario.evaluation_days > days:
        message = (
            f"the trace has {days} whole days from noon on {start:%Y-%m-%d}, which cannot hold "
            f"{scenario.training_days} training days and then {scenario.evaluation_days} "
            "evaluation days. Lower training_days or evaluation_days, or move evaluation_start."
        )
        raise InputError(
            scenario.fault("base_load" if scenario.base_load else "grid.profiles", message)
        )
    return Calendar(
        start, scenario.step_minutes, range(history, history + scenario.evaluation_days)
    )


def count_homes(scenario: ChargingScenario, columns: int, stations: dict[str, int]) -> int:
    """The same at every point of a sweep over a count. `stations` has the size of each log."""
    if scenario.homes is not None:
        return scenario.homes
    groups = {k: g for k, g in scenario.uptakes.items() if getattr(g, "at", None) is None}
    if any(scenario.swept_values(f"{key}.log") for key in groups):
        message = "a sweep over charging logs needs a fixed number of homes. Set it."
        raise InputError(scenario.fault("homes", message))
    counts = [stations.get(key, group.count) for key, group in groups.items()]
    counts += [count for key in groups for count in scenario.swept_values(f"{key}.count")]
    return max([columns, *(count for count in counts if isinstance(count, int))])


def street_bytes(calendar: Calendar, homes: int, cars: int, recorded: int) -> int:
    """`recorded` counts the devices whose every step is kept."""
    days, steps = calendar.evaluation_days.stop, len(calendar.evaluation_steps)
    return cars * days * VISIT_BYTES + recorded * steps * DEVICE_STEP_BYTES + homes * HOME_BYTES


def create_homes(load_kw: pd.DataFrame, calendar: Calendar, count: int) -> Homes:
    """No earlier day draws on the evaluation, whose own days do not depend on where it lies."""
    days, steps, columns = calendar.evaluation_days, calendar.steps_per_day, load_kw.shape[1]
    whole_kw = load_kw.loc[calendar.first_noon :].to_numpy(float)
    whole_days, shifts = len(whole_kw) // steps, max(-(-count // columns), 1)
    source_days = np.vstack(
        [_rotated(days.start, shifts), _rotated(whole_days, shifts)[days.start : days.stop]]
    )
    used_kw = whole_kw[: (source_days.max() + 1) * steps]
    return Homes(np.array(used_kw, order="C").reshape(-1, steps, columns), source_days, count)


def _rotated(days: int, shifts: int) -> Ints:
    """The source day for each day and shift. Days rotate in blocks, counted back from the last."""
    day, length = np.arange(days)[:, None], min(days, ROTATION_DAYS)
    first = np.maximum(days - length * (1 + (days - 1 - day) // length), 0)
    return first + (day - first - np.arange(shifts)) % length


@kernel
def home_loads(homes: Homes, step: int, load_kw: Floats) -> None:
    """Write each home's base load at this step into `load_kw`."""
    _, steps, columns = homes.profiles_kw.shape
    for shift, day in enumerate(homes.source_days[step // steps]):
        given_kw, first = homes.profiles_kw[day, step % steps], np.uint64(shift * columns)
        for column in range(np.uint64(min(columns, max(homes.households - shift * columns, 0)))):
            load_kw[first + column] = given_kw[column]
    for depot in range(homes.households, len(load_kw)):
        load_kw[depot] = 0.0


@kernel
def _sum_by_transformer(homes: Homes, transformers: Ints, load_kw: Floats, sum_kw: Floats) -> None:
    for step in range(len(sum_kw)):
        home_loads(homes, step, load_kw)
        for home, transformer in enumerate(transformers):
            sum_kw[step, transformer] += load_kw[home]


def transformer_base_kw(homes: Homes, home_transformers: Ints, other_load_kw: Floats) -> Floats:
    """The load without devices, by step and transformer."""
    base_kw = np.tile(other_load_kw, (len(homes.source_days) * homes.profiles_kw.shape[1], 1))
    _sum_by_transformer(homes, home_transformers, np.zeros(len(home_transformers)), base_kw)
    return base_kw


def forecast_kw(base_kw: Floats, steps_per_day: int) -> Floats:
    """Each step's mean over the preceding days, up to a day past the end.

    The first day has none, and is NaN. So is a last one, which stands for the day before the first.
    """
    by_day = base_kw.reshape(-1, steps_per_day * base_kw.shape[1])
    (days, columns), forecast = by_day.shape, np.full((len(by_day) + 2, by_day.shape[1]), np.nan)
    # pandas takes longer to begin a column than to average it. So all go in one series, in which
    # they lie too far apart to share a window.
    places = (np.arange(columns)[:, None] * (days + FORECAST_DAYS) + np.arange(days)).ravel()
    series = pd.Series(by_day.T.ravel(), places.view("timedelta64[ns]"))
    means = series.rolling(pd.Timedelta(FORECAST_DAYS, "ns")).mean()
    forecast[1:-1] = means.to_numpy().reshape(columns, days).T
    return forecast.reshape(-1, base_kw.shape[1])
