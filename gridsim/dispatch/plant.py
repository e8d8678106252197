"""The state of all the units through a day, and how an hour is settled."""

from typing import NamedTuple

import numpy as np

from gridsim.compiled import Floats, Record, Records, kernel, layout
from gridsim.dispatch import physics
from gridsim.dispatch.physics import System

OBJECTIVES = layout(cost=float, emissions=float, violation_mw=float, penalty=float)
NOW = layout(hour=int, learning=bool, coupled=bool, deficit_mw=float, unmet_mw=float)
PRICE = layout(power_mw=float, cost=float, emissions=float)
PLAYED, IMAGINED = range(2)  # the latter is the slack's, had that unit not moved


class Plant(NamedTuple):
    system: System  # a copy, which disturbances change
    demand_mw: Floats
    now: Records
    power_mw: Floats  # by hour and unit, for the current day
    previous_mw: Floats  # by unit; NaN where the hour is free of ramp limits
    marginal: Floats  # by unit: marginal loss with the slack at zero
    loss_mw: Floats  # by hour
    prices: Records  # the last output priced: by PLAYED or IMAGINED, hour and unit
    by_unit: Records  # the objectives of the last settled hour
    by_hour: Records  # the objectives of each hour
    totals: Records  # the day's objectives so far


def create_plant(system: System, demand_mw: Floats) -> Plant:
    hours, units = len(demand_mw), len(system.units)
    plant = Plant(
        system._replace(units=system.units.copy()),
        demand_mw.copy(),
        np.zeros(1, NOW),
        power_mw=np.zeros((hours, units)),
        previous_mw=system.units["initial_mw"].copy(),
        marginal=np.zeros(units),
        loss_mw=np.zeros(hours),
        prices=np.zeros((2, hours, units), PRICE),
        by_unit=np.zeros(units, OBJECTIVES),
        by_hour=np.zeros(hours, OBJECTIVES),
        totals=np.zeros(1, OBJECTIVES),
    )
    plant.now["coupled"] = system.b_matrix.any()
    forget_prices(plant)
    return plant


def forget_prices(plant: Plant) -> None:
    """Call this whenever the units may have changed."""
    plant.prices["power_mw"] = np.nan


@kernel
def _clear(objectives: Record) -> None:
    objectives.cost = objectives.emissions = objectives.violation_mw = objectives.penalty = 0.0


@kernel
def _add(total: Record, part: Record) -> None:
    total.cost += part.cost
    total.emissions += part.emissions
    total.violation_mw += part.violation_mw
    total.penalty += part.penalty


@kernel
def begin_day(plant: Plant) -> None:
    plant.now[0].hour = 0
    _clear(plant.totals[0])
    for index, unit in enumerate(plant.system.units):
        plant.previous_mw[index] = unit.initial_mw


@kernel
def balance(plant: Plant, power_mw: Floats, demand_mw: float) -> float:
    """Set the slack to meet what the others leave (eq. 2.20), and return the loss."""
    system, now, slack = plant.system, plant.now[0], plant.system.slack
    power_mw[slack] = 0.0
    for index in range(len(power_mw)):
        demand_mw -= power_mw[index]
    now.deficit_mw = demand_mw + physics.loss_mw(system, power_mw, plant.marginal, now.coupled)
    square, marginal = system.b_matrix[slack, slack], plant.marginal[slack]
    power_mw[slack], now.unmet_mw = physics.balancing_mw(square, now.deficit_mw, marginal)
    return power_mw[slack] + now.unmet_mw - demand_mw


@kernel
def settle_slack(plant: Plant) -> float:
    """Balance the current hour, and return its loss."""
    hour = plant.now[0].hour
    plant.loss_mw[hour] = balance(plant, plant.power_mw[hour], plant.demand_mw[hour])
    return plant.loss_mw[hour]


@kernel
def update_price(price: Record, unit: Record, power_mw: float) -> None:
    """Most outputs repeat yesterday's, and pricing is the dearest part of an hour."""
    if price.power_mw != power_mw:
        price.power_mw, price.cost = power_mw, physics.cost(unit, power_mw)
        price.emissions = physics.emissions(unit, power_mw)


@kernel
def account(plant: Plant) -> None:
    """Price the hour, and find its violations."""
    now = plant.now[0]
    hour = plant.by_hour[now.hour]
    _clear(hour)
    for index, unit in enumerate(plant.system.units):
        power_mw, price = plant.power_mw[now.hour, index], plant.prices[PLAYED, now.hour, index]
        update_price(price, unit, power_mw)
        limit_mw, ramp_mw = physics.violations_mw(unit, power_mw, plant.previous_mw[index])
        limit_mw += now.unmet_mw * (index == plant.system.slack)
        own = plant.by_unit[index]
        own.cost, own.emissions = price.cost, price.emissions
        own.violation_mw, own.penalty = limit_mw + ramp_mw, physics.penalty(limit_mw, ramp_mw)
        _add(hour, own)
    _add(plant.totals[0], hour)


@kernel
def end_hour(plant: Plant) -> None:
    now = plant.now[0]
    for index in range(len(plant.previous_mw)):
        plant.previous_mw[index] = plant.power_mw[now.hour, index]
    now.hour += 1


@kernel
def follow(plant: Plant, plan_mw: Floats) -> None:
    """Play a day in which every unit but the slack keeps to a plan."""
    begin_day(plant)
    for hour in range(len(plan_mw)):
        for index in range(plan_mw.shape[1]):
            plant.power_mw[hour, index] = plan_mw[hour, index]
        settle_slack(plant)
        account(plant)
        end_hour(plant)
