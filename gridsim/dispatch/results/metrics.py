"""The figures and tables of the evaluated days of a dispatch."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from gridsim.dispatch.constraints import spinning_mw
from gridsim.dispatch.environment import Environment
from gridsim.dispatch.optimum.search import percent_above
from gridsim.dispatch.optimum.yardstick import FRONT_POINTS
from gridsim.dispatch.results.network import measure_network
from gridsim.dispatch.schema import Optimum
from gridsim.engine.kernels import Bools, Floats, Records, as_python

if TYPE_CHECKING:
    from gridsim.dispatch.model import DispatchModel

FINAL_EPISODES = 200  # the span of the thesis's moving average

Metrics = dict[str, Any]
Tables = dict[str, pd.DataFrame]


class Day(NamedTuple):
    power_mw: Floats
    demand_mw: Floats
    loss_mw: Floats
    by_hour: Records
    totals: Records

    @classmethod
    def of(cls, state: Environment) -> Self:
        parts = state.power_mw, state.demand_mw, state.loss_mw, state.by_hour, state.totals[:1]
        return cls(*(part.copy() for part in parts))


def measure(model: "DispatchModel") -> tuple[Metrics, Tables]:
    case, objectives, numbers = model.case, model.totals.dtype.names, sorted(model.days)
    cap = getattr(model.method, "emission_cap", None)
    played = [model.days[day] for day in numbers] or [Day.of(model.environment)]
    whole = Day(*map(np.concatenate, zip(*played, strict=True)))
    days = pd.DataFrame(whole.totals).assign(feasible=whole.totals["violation_mw"] == 0)
    days["objective"] = days[["cost", "emissions"]].to_numpy() @ model.weights
    metrics: Metrics = {name: float(days[name].sum()) for name in objectives}
    metrics |= {"feasible": True, "objective": float(days.objective.sum())}
    if case.scenario.gap:
        # In any order, so that workers solve different days and share them.
        order = np.random.default_rng().permutation(numbers).tolist()
        optima = {day: case.yardstick.optimum(model.weights, cap, day) for day in order}
        best = [optima[day].objective for day in numbers]
        days["gap_percent"] = list(map(_gap_percent, days.objective, best))
        metrics["gap_percent"] = _gap_percent(metrics["objective"], sum(best))
    metrics["loss_mwh"] = whole.loss_mw.sum()
    if model.episodes_trained:
        last = model.learning_curve().iloc[-FINAL_EPISODES:]
        metrics |= {f"final_{name}": last[name].mean() for name in objectives}
    if case.conditions[-1].episode >= model.episodes_trained > 0:
        model.notices.append(
            f"Its {model.episodes_trained:,} episodes ended before {case.conditions[-1].key}, "
            "so it is evaluated on conditions that it has never met."
        )

    grid = pd.DataFrame({"step": np.arange(len(whole.demand_mw))})
    grid["demand_mw"], grid["loss_mw"] = whole.demand_mw, whole.loss_mw
    for name in ("violation_mw", "cost", "emissions"):
        grid[name] = whole.by_hour[name]
    _add_limits(model, whole.power_mw, grid, metrics)
    tables = {"agents": _schedule(whole.power_mw, case.names), "grid": grid}
    if case.transmission:
        days["feasible"] &= (
            _add_network(model, whole, metrics, tables).reshape(len(days), -1).all(1)
        )
    metrics["feasible"] = bool(days.feasible.all())
    if isinstance(model.method, Optimum):
        _add_optimum(model, metrics, tables)
    if not case.has_emissions:
        metrics["emissions"] = tables["grid"]["emissions"] = days["emissions"] = np.nan
    if case.judges_days:
        metrics["feasible_days_percent"] = 100 * float(days.feasible.mean())
        days.insert(0, "day", np.arange(len(days)))
        tables["days"] = days.drop(columns=["penalty", "objective"])
    return metrics, tables


def _gap_percent(value: float, best: float) -> float:
    return round(percent_above(value, best, best), 6) + 0.0


def _add_limits(
    model: "DispatchModel", power_mw: Floats, grid: pd.DataFrame, metrics: Metrics
) -> None:
    scenario, system = model.case.scenario, model.case.conditions[-1].system
    if scenario.renewables and system.limits:
        unused_mw = system.limits.available_mw[: len(grid)] - power_mw
        grid["curtailed_mw"] = unused_mw[:, system.units["renewable"]].sum(axis=1)
        metrics["curtailed_mwh"] = grid.curtailed_mw.sum()
    if scenario.reserve_mw is not None:
        units = system.units.view(np.recarray)
        grid["reserve_mw"] = as_python(spinning_mw)(units, power_mw).sum(axis=1)


def _schedule(power_mw: Floats, names: list[str]) -> pd.DataFrame:
    hours = len(power_mw)
    return pd.DataFrame(
        {
            "step": np.repeat(np.arange(hours), len(names)),
            "agent": pd.Categorical(names * hours, names),
            "power_mw": power_mw.ravel(),
        }
    )


def _add_network(model: "DispatchModel", whole: Day, metrics: Metrics, tables: Tables) -> Bools:
    """Returns whether each hour has a solution, with no overload."""
    case = model.case
    assert case.transmission
    figures, solved, faults = measure_network(
        case.transmission, whole.power_mw, whole.demand_mw, model.is_first_run
    )
    sound = solved["grid"].pop("sound").to_numpy()
    if case.scenario.grid.losses == "none":
        solved["grid"] = solved["grid"].drop(columns=["ac_slack_mw", "ac_loss_mw"])
    elif not case.uses_ac:
        metrics["ac_loss_mwh"] = solved["grid"].ac_loss_mw.sum(skipna=False)
    metrics |= figures
    tables |= solved | {"grid": tables["grid"].join(solved["grid"])}
    model.notices += faults
    return sound


def _add_optimum(model: "DispatchModel", metrics: Metrics, tables: Tables) -> None:
    case, method = model.case, model.method
    optima = [
        case.yardstick.optimum(model.weights, method.emission_cap, d) for d in sorted(model.days)
    ]
    tables["grid"]["marginal_price"] = np.concatenate([best.prices for best in optima])
    if not case.uses_ac:  # the bound holds for the fitted losses, and so proves nothing there
        value, bound = np.sum([(best.objective, best.bound) for best in optima], axis=0)
        metrics |= {"bound": bound, "bound_gap_percent": percent_above(value, bound, value)}
    if method.front:
        points = FRONT_POINTS if method.front is True else method.front
        front = case.yardstick.front(points)
        metrics["hypervolume"], tables["pareto"] = front.hypervolume, case.pareto_front(points)
        schedules = [_schedule(power_mw, case.names) for power_mw in front.power_mw]
        stacked = pd.concat(dict(enumerate(schedules)), names=["point"]).reset_index("point")
        tables["pareto_schedules"] = stacked.reset_index(drop=True)
