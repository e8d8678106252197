"""Hands a run's visits to the planner of on/off cars."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from gridsim.charging.inputs.fleet import best_service, car_of_visits
from gridsim.charging.optimum.on_off.planning import plan_charging
from gridsim.charging.optimum.on_off.sessions import SESSION, uncontrolled_kw
from gridsim.charging.optimum.program import Budget
from gridsim.devices.device import FULL_WITHIN_KWH, NEVER
from gridsim.engine.kernels import Bools, Floats, Records

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase

SAFE_SHARE = 0.8  # of a transformer's rating, which leaves room for losses and reactive power


class CarPlan(NamedTuple):
    power_kw: Floats  # by played step and car, the uncontrolled ones too
    bound_kw: float  # no method that serves every car has a lower `lossless_peak_kw`
    days: pd.DataFrame  # each one's peak and bound


def plan_cars(
    case: "ChargingCase", cars: Records, visits: Records, days: range, budget: Budget
) -> CarPlan:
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
    plan = _schedule(case, sessions, managed, days, budget)
    others = sessions[~managed]
    others["transformer"] = others["car"]  # so that each has a column of its own
    plan.power_kw[:] += uncontrolled_kw(others, case.step_hours, *plan.power_kw.shape).round(9)
    return plan


def _schedule(
    case: "ChargingCase", sessions: Records, managed: Bools, days: range, budget: Budget
) -> CarPlan:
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
    safe_kw = SAFE_SHARE * case.feeder.ratings_kva
    plan = plan_charging(base_kw, sessions, case.step_hours, length, budget, safe_kw)
    by_step_kw, power_kw = np.zeros((steps, cars)), plan.power_kw[:cars, :steps]
    by_step_kw[:, : len(power_kw)] = power_kw.T
    measured = slice(case.first_evaluation_day - days.start, len(days))
    load_kw = base_kw[:steps].sum(axis=1) + power_kw.sum(axis=0)
    table = pd.DataFrame({"peak_kw": load_kw.reshape(-1, length).max(axis=1)[measured]})
    table = table.assign(bound_kw=plan.bound_kw[measured]).reset_index(names="day")
    proven_kw = sum(
        total_kw - plan.bound_kw[linked].sum()
        for linked, total_kw in plan.proofs
        if measured.start <= linked.start and linked.stop <= measured.stop
    )
    bound_kw = (table["bound_kw"].sum() + proven_kw) / len(table)
    return CarPlan(by_step_kw, bound_kw, table)
