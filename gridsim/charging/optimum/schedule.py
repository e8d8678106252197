"""A run's optimum, with its bound and notices: once for all runs that have the same devices."""

from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from gridsim.charging.optimum import bounds
from gridsim.charging.optimum.foresight import Foresight
from gridsim.charging.optimum.limits import Network, open_network
from gridsim.charging.optimum.on_off.schedule import CarPlan, plan_cars
from gridsim.charging.optimum.outlook import base_loads_kw, is_on_off
from gridsim.charging.optimum.program import Budget
from gridsim.devices.device import OWN
from gridsim.engine.kernels import Floats, Records

if TYPE_CHECKING:
    from gridsim.charging.model import ChargingModel

HOPELESS_PERCENT = 5.0  # of overload at a transformer's lowest peak


class Schedule(NamedTuple):
    power_kw: Floats  # by played step and device
    guard: bool  # whether it is followed under the guard; if not, it has been rehearsed
    metrics: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    notices: list[str]


def plan_evaluation(model: "ChargingModel") -> Schedule:
    case, method = model.case, model.method
    key = (model.draws(), method.objective, method.time_limit_s)
    if key not in case.last_plan:
        with closing(open_network(case)) as network:
            plan = _plan(model, network)
        case.last_plan = {key: plan._replace(notices=[*plan.notices, *network.notices])}
    return case.last_plan[key]


def _plan(model: "ChargingModel", network: Network) -> Schedule:
    """The planner of on/off cars is far quicker, so it goes first wherever it applies."""
    method, devices = model.method, model.street.devices.copy()
    budget = Budget(method.time_limit_s)
    if method.objective == "cost" or not _are_on_off_cars(devices):
        return _plan_devices(model, network, budget, None)[0]
    cars = plan_cars(model.case, devices, model.environment.visits, model.played_days, budget)
    excess, only_supplies = _check(model, network, cars.power_kw)
    notices = _notices(model, excess, budget.left_s <= 0)
    metrics, tables = {"peak_bound_kw": cars.bound_kw}, {"bounds": cars.days}
    schedule = Schedule((cars.power_kw > 0) * devices["rated_kw"], True, metrics, tables, notices)
    if excess.max() <= 0 or (only_supplies and excess.max() > HOPELESS_PERCENT):
        return schedule
    other, other_excess = _plan_devices(model, network, budget, cars)
    is_better = np.square(other_excess.clip(min=0)).sum() < np.square(excess.clip(min=0)).sum()
    return other if is_better else schedule


def _are_on_off_cars(devices: Records) -> bool:
    plain = (devices["discharge_kw"] == 0) & (devices["target_kwh"] <= devices["taper_kwh"])
    return len(devices) > 0 and bool((is_on_off(devices) & plain).all())


def _check(model: "ChargingModel", network: Network, power_kw: Floats) -> tuple[Floats, bool]:
    """The worst excess in each evaluated step, and whether only whole transformers have any."""
    case, excess, broken = model.case, [], np.zeros(1, bool)
    steps = np.array(case.evaluation_steps)
    loads_kw = base_loads_kw(case.homes, steps, network.homes)
    loads_kvar = loads_kw.clip(min=0) * case.kvar_per_kw
    np.add.at(loads_kw.T, model.street.devices["home"], power_kw[-len(steps) :].T)
    for point in zip(loads_kw, loads_kvar, steps.tolist(), strict=True):
        by_limit = network.excess(*point)
        excess.append(by_limit.max())
        broken = broken | (by_limit > 0)
    supplies = 2 * network.homes + np.arange(len(case.feeder.transformers))
    return np.array(excess), not (case.feeder.is_unbalanced or np.delete(broken, supplies).any())


def _plan_devices(
    model: "ChargingModel", network: Network, budget: Budget, cars: CarPlan | None
) -> tuple[Schedule, Floats]:
    """Also returns the worst excess in each evaluated step."""
    case, first = model.case, model.case.evaluation_steps.start
    foresight = Foresight(model, network, budget)
    setpoints_kw, load_kw = foresight.play()
    evaluated, metrics, tables = foresight.steps >= first, {}, {}
    if cars:
        peaks_kw = load_kw[evaluated].reshape(-1, case.steps_per_day).max(axis=1)
        metrics["peak_bound_kw"], tables["bounds"] = (
            cars.bound_kw,
            cars.days.assign(peak_kw=peaks_kw),
        )
    elif OWN in foresight.devices["kind"]:
        pass
    elif model.method.objective == "cost":
        least = bounds.bill_bound(foresight.whole, foresight.settlement, budget)
        metrics["bill_bound"] = least + foresight.unplanned_cost()
    else:
        weights = foresight.peak_weights
        metrics["peak_bound_kw"] = bounds.peak_bound_kw(foresight.whole, weights, first, budget)
    late = foresight.hurried or any(map(np.isnan, metrics.values()))
    excess = foresight.excess[evaluated]
    return Schedule(setpoints_kw, False, metrics, tables, _notices(model, excess, late)), excess


def _notices(model: "ChargingModel", excess: Floats, timed_out: bool) -> list[str]:
    notices = {
        "The optimum found no plan that serves every car and house within the network's limits, "
        "so it breaks them as little as it can: see the violations table.": excess.max() > 0,
        "The optimum reached time_limit_s, so its plan may be poor and its bound loose or "
        "missing. Raise the limit.": timed_out,
        "The optimum cannot foresee what your own devices use. They are uncontrolled, its plan "
        "does not count on their load, and it gives no bound.": OWN in model.street.devices["kind"],
    }
    return [notice for notice, holds in notices.items() if holds]
