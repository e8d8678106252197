"""Turns an evaluation's history into metrics and tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gridsim.charging.environment import Environment
from gridsim.charging.inputs.fleet import car_of_visits
from gridsim.charging.results.bills import home_bills, owner_metrics
from gridsim.charging.results.history import KIND_COLUMNS, History
from gridsim.devices.car import charged_for, shortfall_kwh
from gridsim.devices.device import PV
from gridsim.engine.kernels import Floats, Ints, Records, kernel
from gridsim.grid.distribution.thermal import ageing_rate, hot_spot_c
from gridsim.grid.extremes import FULL_LOAD_PERCENT, HIGH, LOW, Report, loading_metrics
from gridsim.grid.monitored import Element

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase


def measure(
    case: "ChargingCase", environment: Environment
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    devices, history = environment.street.devices.copy(), environment.history
    cars = devices[: case.car_count]
    loading_percent = history.transformers["loading_percent"]
    heat_c = hot_spot_c(loading_percent, case.scenario.step_minutes, case.scenario.ambient_c)
    visits = _visits_table(case, cars, environment.visits)
    load, service = _load_metrics(case, history), _service_metrics(visits)
    metrics = {"par": load.pop("par"), "unserved_kwh": service.pop("unserved_kwh")} | load | service
    network = _network_tables(case, history)
    overloaded = history.grid["loading_percent"] > FULL_LOAD_PERCENT
    metrics |= loading_metrics(network["branches"]) | {
        "overload_hours": overloaded.sum() * case.step_hours,
        "violation_hours": history.grid["violation"].sum() * case.step_hours,
        "rating_kva": case.feeder.ratings_kva.sum(),
        "max_hot_spot_c": np.fmax.reduce(heat_c, axis=None),
        "loss_of_life_hours": np.fmax.reduce(ageing_rate(heat_c).sum(axis=0)) * case.step_hours,
        "switches_per_car_day": history.switches.sum()
        / (len(cars) or np.nan)
        / case.scenario.evaluation_days,
    }
    metrics |= owner_metrics(case, devices, history)
    grid = pd.DataFrame(history.grid, copy=True).replace(-np.inf, np.nan)
    absent = [c for kind, c in enumerate(KIND_COLUMNS) if kind and kind not in devices["kind"]]
    grid, homes = grid.drop(columns=absent), case.feeder.describe_homes()
    grid.insert(0, "step", np.arange(len(grid)))
    grid.insert(1, "time", case.time_of(np.array(case.evaluation_steps)))
    grid["hot_spot_c"] = np.fmax.reduce(heat_c, axis=1)
    if case.scenario.tariff:
        grid["price"] = case.conditions["price"][history.first_step :]
        metrics["cost"] = (grid["price"] * grid["charging_kw"]).sum() * case.step_hours
        homes = homes.join(home_bills(case, devices, history))
        metrics["bill"] = homes["bill"].sum()
    if case.scenario.heat_pumps:
        grid["outdoor_c"] = case.conditions["outdoor_c"][history.first_step :]
    described = _devices_table(case, devices, history)
    agents = _by_step("agent", power_kw=history.power_kw, soc=history.soc, policy=history.winner)
    agents["policy"] = pd.Categorical.from_codes(
        agents["policy"], case.winner_names, validate=False
    )
    steps, names = len(history.power_kw), described["device"].array
    agents["device"] = pd.Categorical.from_codes(np.tile(names.codes, steps), dtype=names.dtype)
    agents["home"] = np.tile(devices["home"], steps)
    transformers = _by_step(
        "transformer",
        transformer_kw=history.transformers["transformer_kw"],
        loading_percent=loading_percent,
        hot_spot_c=heat_c,
    )
    supplies = [transformer.name for transformer in case.feeder.transformers]
    transformers.insert(2, "name", pd.Categorical(supplies).take(transformers["transformer"]))
    tables = {"agents": agents, "grid": grid, "transformers": transformers, "visits": visits}
    return metrics, tables | network | {
        "homes": homes,
        "devices": described,
        "cars": _cars_table(case, cars),
    }


def notices(case: "ChargingCase", metrics: dict[str, Any], tables: dict[str, Any]) -> Iterator[str]:
    """What a reader of these results must know."""
    if metrics["unservable_kwh"] > 0:
        yield (
            "Some visits are too short for their chargers, so no method could serve them: "
            "see unservable_kwh, and the visits table."
        )
    if metrics.get("unservable_kelvin_hours"):
        yield (
            "In this weather no method could keep every house within comfort_c, as a pump is too "
            "small or cannot cool: see unservable_kelvin_hours."
        )
    logged = [row for group in case.groups if group.log for row in group.rows]
    if (tables["visits"]["arrive_soc"][~tables["visits"]["agent"].isin(logged)] == 0).any():
        yield (
            "Some cars arrive empty. A trip that needs more than the battery holds is cut "
            "short: check fleet.trip_kwh and fleet.battery_kwh."
        )
    if np.isnan(metrics["par"]):
        yield "par is undefined, as the homes export. Compare peak_kw instead."
    if len(tables["branches"]) < sum(not t.assumed for t in case.feeder.transformers) + len(
        case.feeder.branches
    ):
        yield "This solver gives no line loadings, so lines are not checked."


def _network_tables(case: "ChargingCase", history: History) -> dict[str, pd.DataFrame]:
    feeder, homes = case.feeder, len(case.feeder.home_loads)
    report = Report(lambda row: case.time_of(history.first_step + row), case.step_hours)
    supplies = [Element("transformer" if t.side else "source", t.name) for t in feeder.transformers]
    branches, (low, high) = [*supplies, *feeder.branches], history.voltages
    violations = [report.violations(branches, history.loadings, HIGH)]
    for kind, extremes, side in (("low_voltage", low, LOW), ("high_voltage", high, HIGH)):
        if extremes["steps_beyond"].any():
            places = [
                Element(kind, name) for name in feeder.home_places(case.solver_class.three_phase)
            ]
            violations.append(report.violations(places, extremes, side).drop_duplicates("element"))
    return {
        "violations": pd.concat(violations, ignore_index=True),
        "branches": report.branches(branches, history.loadings),
        "buses": report.buses(feeder.buses, low[homes:], high[homes:]),
    }


def _cars_table(case: "ChargingCase", cars: Records) -> pd.DataFrame:
    table = pd.DataFrame(cars[["rated_kw", "capacity_kwh", "target_kwh", "efficiency", "home"]])
    table = table.rename(columns={"rated_kw": "charger_kw", "capacity_kwh": "battery_kwh"})
    table.insert(0, "agent", np.arange(len(cars), dtype=np.int32))
    logs = [pd.Series(group.log.stations, group.rows) for group in case.groups if group.log]
    return table.assign(station=pd.concat(logs)) if logs else table


def _devices_table(case: "ChargingCase", devices: Records, history: History) -> pd.DataFrame:
    table = pd.DataFrame(devices[["home", "rated_kw", "capacity_kwh"]])
    table.loc[devices["kind"] == PV, "capacity_kwh"] = 0.0
    names = [group.name for group in case.groups for _ in group.rows]
    table.insert(0, "device", pd.Categorical(names, dict.fromkeys(g.name for g in case.groups)))
    table.insert(0, "agent", np.arange(len(devices), dtype=np.int32))
    books = pd.DataFrame(history.devices[["drawn_kwh", "given_kwh", "opening_kwh"]])
    return table.join(books).assign(closing_kwh=devices["energy_kwh"])


def _by_step(item: str, **columns: Any) -> pd.DataFrame:
    """A long table that shares the memory of these arrays, which are by step and item."""
    steps, items = next(iter(columns.values())).shape
    index = {
        "step": np.repeat(np.arange(steps, dtype=np.int32), items),
        item: np.tile(np.arange(items, dtype=np.int32), steps),
    }
    return pd.DataFrame(index | {name: a.ravel() for name, a in columns.items()}, copy=False)


def _load_metrics(case: "ChargingCase", history: History) -> dict[str, Any]:
    by_day = history.grid.reshape(-1, case.steps_per_day)
    load_kw = by_day["transformer_kw"]
    exports = not (case.has_par and (load_kw.mean(axis=1) > 0).all())
    return {
        "par": np.nan if exports else (load_kw.max(axis=1) / load_kw.mean(axis=1)).mean(),
        "par_window": np.nan if exports else load_kw.max() / load_kw.mean(),
        "mean_delta_w": 1000 * np.abs(np.diff(load_kw.ravel())).mean(),
        "peak_kw": load_kw.max(),
        "peak_export_kw": max(0.0, -load_kw.min()),
        "lossless_peak_kw": np.sum([by_day[c] for c in ("base_load_kw", *KIND_COLUMNS)], axis=0)
        .max(axis=1)
        .mean(),
        "charged_kwh": by_day["charging_kw"].sum() * case.step_hours,
        "loss_kwh": by_day["loss_kw"].sum() * case.step_hours,
        "min_voltage_pu": by_day["min_voltage_pu"].min(),
        "max_voltage_pu": by_day["max_voltage_pu"].max(),
    }


def _visits_table(case: "ChargingCase", cars: Records, visits: Records) -> pd.DataFrame:
    """The visits that end within the evaluation, or with it."""
    steps, ends = case.evaluation_steps, visits["depart"]
    rows = np.flatnonzero((steps.start < ends) & (ends <= steps.stop))
    agent, visits = car_of_visits(cars)[rows], visits.take(rows)
    staying = cars["plugged_in"][agent] & (cars["visit"][agent] == rows)
    visits["depart_kwh"][staying] = cars["energy_kwh"][agent[staying]]
    battery_kwh, short_kwh = cars["capacity_kwh"][agent], np.zeros((2, len(visits)))
    serving = cars.copy()
    serving["in_service"] = True
    _find_shortfalls(serving, agent, visits, case.step_hours, short_kwh)
    return pd.DataFrame(
        {
            "agent": agent.astype(np.int32),
            "arrive": case.time_of(visits["arrive"]),
            "depart": case.time_of(visits["depart"]),
            "arrive_soc": visits["arrive_kwh"] / battery_kwh,
            "depart_soc": visits["depart_kwh"] / battery_kwh,
            "unserved_kwh": short_kwh[0],
            "unservable_kwh": short_kwh[1],
        }
    )


@kernel
def _find_shortfalls(
    cars: Records, car_of: Ints, visits: Records, step_hours: float, short_kwh: Floats
) -> None:
    """What each visit failed to put back of its trip, and what it would have at full power."""
    for row, visit in enumerate(visits):
        car = cars[car_of[row]]
        start_kwh = car.target_kwh - visit.trip_kwh
        best_kwh = charged_for(car, start_kwh, visit.depart - visit.arrive, step_hours)
        short_kwh[0, row] = shortfall_kwh(visit.trip_kwh, visit.depart_kwh - visit.arrive_kwh)
        least_kwh = shortfall_kwh(visit.trip_kwh, best_kwh - start_kwh)
        short_kwh[1, row] = min(least_kwh, short_kwh[0, row])  # an emptier car tapers later


def _service_metrics(visits: pd.DataFrame) -> dict[str, Any]:
    return {
        "unserved_kwh": visits["unserved_kwh"].sum(),
        "unservable_kwh": visits["unservable_kwh"].sum(),
        "worst_driver_unserved_kwh": np.bincount(visits["agent"], visits["unserved_kwh"], 1).max(),
        "lowest_depart_soc": visits["depart_soc"].min(),
        "arrive_soc_percent": 100 * visits["arrive_soc"].mean(),
        "depart_soc_percent": 100 * visits["depart_soc"].mean(),
    }
