"""The work of `gridsim check`: every mistake in a scenario, or else what its data amount to."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from gridsim.errors import Fault, InputError
from gridsim.registry import case_class
from gridsim.scenario.base import Scenario
from gridsim.scenario.loading import ScenarioError

if TYPE_CHECKING:
    from gridsim.experiments.study import Study


def checked_study(load: Callable[[], Scenario]) -> "Study":
    """A study whose data are sound. Mistakes in the scenario do not hide those in its data."""
    try:
        scenario = load()
    except ScenarioError as error:
        raise InputError(*error.faults, *_data_faults(error.rest)) from None
    from gridsim.experiments.study import Study  # which takes seconds, so only for a sound file

    study = Study(scenario)
    study.check()
    return study


def _data_faults(rest: Scenario | None) -> list[Fault]:
    if rest is None:
        return []
    try:
        case_class(rest.kind)(rest)
    except InputError as error:
        # A fault in the scenario itself may only follow from a default that stood in for a key.
        files = {file for _, file in rest.files() if file.is_file()}
        return [fault for fault in error.faults if fault.file in files]
    return []


def describe(study: "Study") -> Iterator[str]:
    """What was read, in figures that show at a glance whether it was read as meant."""
    case = study.case(0)
    summary = {"dispatch": _dispatch, "charging": _charging}.get(study.scenario.kind)
    if summary and len(study.points) > 1:
        yield "At the sweep's first point:"
    yield from summary(case) if summary else ()
    for notice in case.notices:
        yield f"Note: {notice}"
    points = f" at each of {len(study.points):,} sweep points" if study.scenario.sweep else ""
    yield f"Methods: {', '.join(study.labels)}. Runs of each: {study.scenario.runs}{points}."


def _dispatch(case: Any) -> Iterator[str]:
    import numpy as np
    import pandas as pd

    from gridsim.dispatch.physics import cost

    units, demand_mw = case.system.units, case.demand_mw
    table = pd.DataFrame({"unit": case.names})
    if case.transmission:
        table[["bus", "bus name"]] = pd.DataFrame(case.transmission.network.unit_bus_names)
    for limit in ("p_min_mw", "p_max_mw"):
        table[limit] = units[limit]
    for limit in ("p_min", "p_max"):
        power_mw = np.where(units[f"{limit}_mw"] > 0, units[f"{limit}_mw"], np.nan)
        table[f"cost/MWh at {limit}"] = [
            cost.function(unit, mw) / mw  # type: ignore[attr-defined]
            for unit, mw in zip(units.view(np.recarray), power_mw, strict=True)
        ]
    yield table.to_string(index=False, float_format="{:,.2f}".format, na_rep="-")
    yield (
        f"The slack is {case.names[case.system.slack]}. Demand is {demand_mw.min():,.0f} to "
        f"{demand_mw.max():,.0f} MW over {len(demand_mw):,} hours, and the units can give "
        f"{units['p_min_mw'].sum():,.0f} to {units['p_max_mw'].sum():,.0f} MW."
    )


def _charging(case: Any) -> Iterator[str]:
    profiles_kw, ratings_kva = case.homes.profiles_kw, case.feeder.ratings_kva
    homes, start = len(case.feeder.home_transformers), case.time_of(case.evaluation_steps.start)
    yield (
        f"Homes: {homes:,}, using {24 * profiles_kw.mean():,.1f} kWh a day on average. "
        f"Load columns: {profiles_kw.shape[2]:,}. Cars: {case.car_count:,}."
    )
    if others := [f"{g.key} {len(g.rows):,}" for g in case.groups if g.name != "car"]:
        yield f"Other devices: {', '.join(others)}."
    yield f"Transformers: {len(ratings_kva):,}, of {sum(ratings_kva):,.0f} kVA in all."
    if not (case.feeder.is_unbalanced or case.scenario.grid.script):
        yield "Every home draws evenly on three phases. Set grid.phases for single-phase homes."
    yield (
        f"Days of training: {case.scenario.training_days}. Days of evaluation: "
        f"{case.scenario.evaluation_days}, from {start:%Y-%m-%d %H:%M}."
    )
    metered_kw, last = case.metered_kw, case.time_of(case.evaluation_steps[-1])
    if metered_kw.max() > metered_kw.loc[start:last].max():
        yield (
            f"The base load peaks outside them, at {metered_kw.idxmax():%Y-%m-%d %H:%M}. "
            "evaluation_start moves them."
        )
    for notice in case.feeder.notices:
        yield f"Note: {notice}"
