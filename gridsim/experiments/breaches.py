"""Which values break a limit. Tables, figures and the live page all mark these."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gridsim.experiments.results import Results
from gridsim.experiments.statistics import numbers
from gridsim.grid.extremes import FULL_LOAD_PERCENT
from gridsim.scenario.base import Limit, Scenario

MARK = " *"  # follows a value that breaks a limit, or the name of a method that has one

_NONE, _RATED = Limit(max=0), Limit(max=FULL_LOAD_PERCENT)
_FEASIBLE = {
    "feasible": Limit(min=1),
    "violation_mw": _NONE,
    "feasible_days_percent": Limit(min=100),
}
_LOADING = {
    "max_loading_percent": _RATED,
    "max_line_loading_percent": _RATED,
    "max_transformer_loading_percent": _RATED,
    "overload_hours": _NONE,
}
_ABOUT_LOADING = {*_LOADING, "max_hot_spot_c", "loss_of_life_hours", "violation_hours"}
_ABOUT_VOLTAGE = {"min_voltage_pu", "max_voltage_pu", "violation_hours"}


def standing_limits(scenario: Scenario) -> dict[str, Limit]:
    """The network's own limits, by column. They hold unless `limits` allows something else."""
    usual = _LOADING | {"violation_hours": _NONE}
    replaced = {name for name, limit in scenario.limits.items() if limit != usual.get(name)}
    loading, voltage = not replaced & _ABOUT_LOADING, not replaced & _ABOUT_VOLTAGE
    limits = _FEASIBLE | (_LOADING if loading else {})
    if voltage and (band := getattr(getattr(scenario, "grid", None), "voltage_pu", None)):
        limits |= {"min_voltage_pu": Limit(min=band.min), "max_voltage_pu": Limit(max=band.max)}
    return limits | ({"violation_hours": _NONE} if loading and voltage else {})


def breaches(values: pd.DataFrame, scenario: Scenario) -> pd.DataFrame:
    """For each of these columns that has a limit, whether each row's value breaks it.

    A missing value breaks one of the scenario's `limits`, but not a standing one.
    """
    broken = {}
    for name, limit in (standing_limits(scenario) | scenario.limits).items():
        if name in values:
            value, asked = values[name].astype(float), name in scenario.limits
            low: Any = -float("inf") if limit.min is None else limit.min
            high: Any = float("inf") if limit.max is None else limit.max
            if name.endswith("_voltage_pu") and not asked:  # the range is for homes, not all buses
                value = value.where(values.get("violation_hours", value) > 0)
                low = values.get("grid.voltage_pu.min", low) if limit.min else low
                high = values.get("grid.voltage_pu.max", high) if limit.max else high
            broken[name] = (value < low) | (value > high) | (asked & value.isna())
    return pd.DataFrame(broken, values.index)


def marks(values: Mapping[str, Any], scenario: Scenario) -> set[str]:
    """The names of those of these values that break a limit."""
    broken = breaches(pd.DataFrame([values]), scenario)
    return set(broken.columns[broken.any()])


def run_breaches(results: Results) -> pd.DataFrame:
    """`breaches` of the runs table."""
    values = numbers(results)
    missing = [name for name in results.scenario.limits if name not in values]
    return breaches(values.reindex(columns=[*values, *missing]), results.scenario)
