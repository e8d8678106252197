"""Hands a run's visits to the optimum, once for all runs that have the same ones."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from gridsim.charging.inputs.fleet import best_service, car_of_visits
from gridsim.charging.optimum.sessions import SESSION, uncontrolled_kw
from gridsim.devices.device import FULL_WITHIN_KWH, NEVER
from gridsim.engine.kernels import Bools, Floats, Records

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase


class Schedule(NamedTuple):
    power_kw: Floats  # by played step and device
    metrics: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    timed_out: bool


def plan_evaluation(
    case: "ChargingCase", cars: Records, visits: Records, days: range, time_limit_s: float
) -> Schedule:
    """The plan gives each car all that it could get, even where that is not all that it needs."""
    first_step = days.start * case.steps_per_day
    visits = best_service(cars, visits, first_step, case.step_hours)
    battery_kwh = visits["depart_kwh"] - visits["arrive_kwh"]
    # A visit that is under way keeps its share, or the warm-up day's peak would be cheap to spare.
    early = (visits["arrive"] < first_step) & (first_step < visits["depart"])
    share = (visits["depart"][early] - first_step) / (visits["depart"] - visits["arrive"])[early]
    battery_kwh[early] = np.maximum(battery_kwh[early], share * visits["trip_kwh"][early])
    rows = (visits["depart"] > first_step) & (battery_kwh > FULL_WITHIN_KWH)
    sessions, car = np.zeros(rows.sum(), SESSION), car_of_visits(cars)[rows]
    sessions["car"], sessions["grid_kwh"] = car, battery_kwh[rows] / cars["efficiency"][car]
    sessions["charger_kw"], sessions["transformer"] = (
        cars["rated_kw"][car],
        cars["transformer"][car],
    )
    for edge in ("arrive", "depart"):
        sessions[edge] = (visits[edge][rows] - first_step).clip(min=0)
    managed = cars["managed_from"][car] < NEVER
    key = (sessions.tobytes(), managed.tobytes(), days, time_limit_s)
    if key not in case.last_plan:
        case.last_plan = {key: _schedule(case, sessions, managed, days, time_limit_s)}
    plan = case.last_plan[key]
    return plan._replace(power_kw=plan.power_kw * cars["rated_kw"])


def _schedule(
    case: "ChargingCase", sessions: Records, managed: Bools, days: range, limit_s: float
) -> Schedule:
    """No method that serves every car has a `lossless_peak_kw` below `peak_bound_kw`."""
    from gridsim.charging.optimum.planning import plan_charging  # SciPy is slow to import

    length, cars = case.steps_per_day, case.car_count
    base_kw = case.inputs.base_kw[np.arange(days.start * length, days.stop * length)]
    steps, sessions, others = len(base_kw), sessions[managed], sessions[~managed]
    base_kw += uncontrolled_kw(others, case.step_hours, *base_kw.shape)
    if (sessions["depart"] > steps).any():
        # Cars that stay on share a further day with others, so that putting load off is not free.
        again = sessions[sessions["arrive"] >= steps - length]
        again["car"] += cars
        again["arrive"] += length
        again["depart"] += length
        base_kw, sessions = np.vstack([base_kw, base_kw[-length:]]), np.hstack([sessions, again])
        stay = sessions["depart"] - sessions["arrive"]
        sessions["depart"] = sessions["depart"].clip(max=len(base_kw))
        sessions["grid_kwh"] *= (sessions["depart"] - sessions["arrive"]) / stay
    plan = plan_charging(base_kw, sessions, case.step_hours, length, limit_s)
    on, power_kw = np.zeros((steps, cars)), plan.power_kw[:cars, :steps]
    on[:, : len(power_kw)] = power_kw.T > 0
    measured = slice(case.first_evaluation_day - days.start, len(days))
    load_kw = base_kw[:steps].sum(axis=1) + power_kw.sum(axis=0)
    table = pd.DataFrame({"peak_kw": load_kw.reshape(-1, length).max(axis=1)[measured]})
    table = table.assign(bound_kw=plan.bound_kw[measured]).reset_index(names="day")
    proven_kw = sum(
        total_kw - plan.bound_kw[linked].sum()
        for linked, total_kw in plan.proofs
        if measured.start <= linked.start and linked.stop <= measured.stop
    )
    metrics = {"peak_bound_kw": (table["bound_kw"].sum() + proven_kw) / len(table)}
    return Schedule(on, metrics, {"bounds": table}, plan.timed_out)
