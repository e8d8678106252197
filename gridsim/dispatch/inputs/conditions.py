"""The units, the days and the hourly limits in force at each stage of training."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gridsim.dispatch.inputs.data import read_demand_mw
from gridsim.dispatch.physics import COLUMNS, UNIT, Limits, System
from gridsim.dispatch.schema import DispatchScenario, Disturbance
from gridsim.engine.kernels import Floats
from gridsim.errors import InputError, log, suggest
from gridsim.scenario.sources import TraceFile

DAY_HOURS = 24


@dataclass(frozen=True)
class Conditions:
    key: str  # the scenario key that brings them about
    episode: int  # the first that they apply to
    system: System
    days_mw: Floats  # demand by day and hour: the days to evaluate, and then any to train on
    evaluated_days: int

    @property
    def training_days(self) -> range:
        return range(self.evaluated_days % len(self.days_mw), len(self.days_mw))

    def day(self, number: int) -> tuple[System, Floats]:
        hours = self.days_mw.shape[1]
        return self.system.during(number * hours, (number + 1) * hours), self.days_mw[number]


def first_conditions(
    scenario: DispatchScenario, system: System, demand_mw: pd.Series
) -> Conditions:
    """The scenario's own. Its renewables join the system as its last units."""
    days_mw, evaluated_days = np.array([demand_mw]), 1
    if scenario.training_demand is not None:
        training_mw = read_demand_mw(scenario, "training_demand", scenario.training_demand)
        for key, mw in (("demand", demand_mw), ("training_demand", training_mw)):
            if len(mw) % DAY_HOURS:
                message = f"has {len(mw):,} hours. With training_demand, give whole days of 24."
                raise InputError(scenario.fault(key, message))
        _require_same_start(scenario, "training_demand", training_mw, demand_mw)
        days_mw = np.append(demand_mw, training_mw).reshape(-1, DAY_HOURS)
        evaluated_days = len(demand_mw) // DAY_HOURS
    first = Conditions("demand", 0, system, days_mw, evaluated_days)
    if not scenario.renewables and scenario.reserve_mw is None:
        return first

    def series(key: str, source: TraceFile | list[float], beside_mw: pd.Series) -> Floats:
        mw, hours = read_demand_mw(scenario, key, source), len(beside_mw)
        if _is_dated(mw) and _is_dated(beside_mw):
            if (held := beside_mw.index.isin(mw.index)).all():
                return mw.loc[beside_mw.index].to_numpy()
            if held.any() and mw.index[0] != beside_mw.index[0]:
                missed = beside_mw.index[~held][0]
                message = f"has no value for {missed:%Y-%m-%d %H:%M}. Cover all the demand's hours."
                raise InputError(scenario.fault(key, message))
            if not held.any():
                log.warning("%s has other dates than the demand, and pairs up row by row.", key)
        if len(mw) > 1:
            _require_same_start(scenario, key, mw, beside_mw)
        if len(mw) not in (1, days_mw.shape[1], hours):
            message = f"has {len(mw):,} hours. Give one value, or {hours:,} as the demand has."
            raise InputError(scenario.fault(key, message))
        return np.resize(mw.to_numpy(), hours)

    count, added = len(system.units), len(scenario.renewables)
    limits = no_limits(days_mw.size, count + added)
    if scenario.reserve_mw is not None:
        reserve_mw = series("reserve_mw", scenario.reserve_mw, demand_mw)
        limits.reserve_mw[:] = np.resize(np.where(reserve_mw, reserve_mw, -np.inf), days_mw.size)
    for index, (name, source) in enumerate(scenario.renewables.items(), count):
        own_mw, hours = limits.available_mw[:, index], len(demand_mw)
        own_mw[:] = np.resize(series(f"renewables.{name}", source, demand_mw), days_mw.size)
        if (past := scenario.training_renewables.get(name)) is not None:
            own_mw[hours:] = series(f"training_renewables.{name}", past, training_mw)
    units = np.zeros(count + added, UNIT)
    units["ramp_up_mw"], units["ramp_down_mw"], units["initial_mw"] = np.inf, np.inf, np.nan
    units["renewable"], units["p_max_mw"] = True, limits.available_mw.max(axis=0)
    units[:count] = system.units
    b_matrix, b0 = np.pad(system.b_matrix, (0, added)), np.pad(system.b0, (0, added))
    return replace(first, system=System(units, system.slack, b_matrix, b0, system.b00, limits))


def _is_dated(mw: pd.Series) -> bool:
    return isinstance(mw.index, pd.DatetimeIndex)


def _require_same_start(
    scenario: DispatchScenario, key: str, mw: pd.Series, demand_mw: pd.Series
) -> None:
    """Series that pair up row by row must begin at one time of day, if both tell it."""
    pair = mw, demand_mw
    if all(_is_dated(each) or each.index.name == "hour" for each in pair):
        own, wanted = (each.index[0].hour if _is_dated(each) else each.index[0] for each in pair)
        leeway = not all(map(_is_dated, pair))  # numbered hours count from 0 or from 1
        if leeway < (own - wanted) % DAY_HOURS < DAY_HOURS - leeway:
            message = f"begins at hour {own:g} of the day, and the demand at hour {wanted:g}."
            raise InputError(scenario.fault(key, f"{message} Begin both at the same hour."))


def no_limits(hours: int, units: int) -> Limits:
    available_mw, reserve_mw = np.full((hours, units), np.inf), np.full(hours, -np.inf)
    return Limits(available_mw, reserve_mw, np.zeros((1, 0, units)), np.zeros((1, 0)))


def schedule_conditions(
    scenario: DispatchScenario, names: list[str], first: Conditions
) -> list[Conditions]:
    """The scenario's own conditions, then those after each disturbance, in order of time."""
    stages, hours = [first], first.days_mw.size
    for number, change in sorted(enumerate(scenario.disturbances), key=lambda d: d[1].episode):
        key, units = f"disturbances.{number}", stages[-1].system.units.copy()
        if faults := [scenario.fault(f"{key}.{at}", why) for at, why in _faults(change, names)]:
            raise InputError(*faults)
        for name, values in change.generators.items():
            unit = units[names.index(name)]
            for column, value in values.items():
                unit[column] = value
            if unit["p_min_mw"] > unit["p_max_mw"]:
                message = "leaves p_min_mw above p_max_mw. Change both."
                raise InputError(scenario.fault(f"{key}.generators.{name}", message))
        new_mw = stages[-1].days_mw
        if change.demand is not None:
            new_mw = np.array([read_demand_mw(scenario, f"{key}.demand", change.demand)])
        if new_mw.size != hours:
            message = f"has {new_mw.size} hours. Give {hours}, as the first demand has."
            raise InputError(scenario.fault(f"{key}.demand", message))
        system, days_mw = first.system._replace(units=units), new_mw * change.demand_scale
        stages.append(Conditions(key, change.episode, system, days_mw, first.evaluated_days))
    return stages


def _faults(change: Disturbance, names: list[str]) -> Iterator[tuple[str, str]]:
    for name, values in change.generators.items():
        if name not in names:
            yield f"generators.{name}", f"no unit is called this. {suggest(name, names)}"
        for column, value in values.items():
            key = f"generators.{name}.{column}"
            if column not in COLUMNS:
                yield key, f"unknown column. {suggest(column, COLUMNS)}"
            elif column.endswith("_mw") and value < 0:
                yield key, f"is {value:g}. Give zero or more."
