"""The homes' base load on noon-to-noon days, and its forecast from earlier days."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gridsim.charging.schema import ChargingScenario
from gridsim.compiled import Floats, Ints, kernel
from gridsim.errors import InputError
from gridsim.scenario.traces import read_load_kw

FORECAST_DAYS = 14


class Homes(NamedTuple):
    """Home h follows column `h % columns`. Its shift, `h // columns`, picks the source days."""

    profiles_kw: Floats  # by day, step of the day, and column; the evaluation days are last
    source_days: Ints  # by day and shift


def read_homes(scenario: ChargingScenario) -> tuple[pd.Timestamp, int, Homes]:
    """The first noon, the number of homes, and their load up to the end of the evaluation."""
    load_kw = read_load_kw(scenario.base_load, scenario.step_minutes)
    steps, columns = 1440 // scenario.step_minutes, load_kw.shape[1]
    start = (load_kw.index[0] - pd.Timedelta(hours=12)).ceil("D") + pd.Timedelta(hours=12)
    load_kw = load_kw.loc[start:]
    days = len(load_kw) // steps
    history = days - scenario.evaluation_days
    if scenario.evaluation_start:
        history = (scenario.evaluation_start - start.date()).days
    if history < scenario.training_days or history + scenario.evaluation_days > days:
        message = (
            f"the trace has {days} whole days from noon on {start:%Y-%m-%d}, which cannot hold "
            f"{scenario.training_days} training days and then {scenario.evaluation_days} "
            "evaluation days. Lower training_days or evaluation_days, or move evaluation_start."
        )
        raise InputError(scenario.fault("base_load", message))
    days = history + scenario.evaluation_days
    count = scenario.homes or max(columns, scenario.fleet.count or 0)
    # Each period rotates within itself, so that no evaluation day moves into training.
    shifts = np.arange(-(-count // columns))
    periods = (np.arange(history), np.arange(history, days))
    source_days = np.vstack([np.column_stack([np.roll(p, s) for s in shifts]) for p in periods])
    profiles_kw = np.array(load_kw.to_numpy(float)[: days * steps], order="C")
    return start, count, Homes(profiles_kw.reshape(days, steps, columns), source_days)


@kernel
def home_loads(homes: Homes, step: int, load_kw: Floats) -> None:
    """Write each home's base load at this step into `load_kw`."""
    _, steps, columns = homes.profiles_kw.shape
    for shift, day in enumerate(homes.source_days[step // steps]):
        first = shift * columns
        for column in range(min(columns, len(load_kw) - first)):
            load_kw[first + column] = homes.profiles_kw[day, step % steps, column]


@kernel
def _sum_by_transformer(homes: Homes, transformers: Ints, load_kw: Floats, sum_kw: Floats) -> None:
    for step in range(len(sum_kw)):
        home_loads(homes, step, load_kw)
        for home, transformer in enumerate(transformers):
            sum_kw[step, transformer] += load_kw[home]


def transformer_base_kw(homes: Homes, home_transformers: Ints, transformers: int) -> Floats:
    """The homes' load by step and transformer."""
    days, steps, _ = homes.profiles_kw.shape
    base_kw = np.zeros((days * steps, transformers))
    _sum_by_transformer(homes, home_transformers, np.zeros(len(home_transformers)), base_kw)
    return base_kw


def forecast_kw(base_kw: Floats, steps_per_day: int) -> Floats:
    """Each step's mean over the preceding days. The first day has none, and is NaN."""
    by_day = pd.DataFrame(base_kw.reshape(-1, steps_per_day * base_kw.shape[1]))
    forecast = by_day.rolling(FORECAST_DAYS, min_periods=1).mean().shift().to_numpy()
    return np.ascontiguousarray(forecast).reshape(base_kw.shape)
