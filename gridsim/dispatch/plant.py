"""The state of all the units through a day, and how an hour is settled."""

from typing import NamedTuple

import numpy as np

from gridsim.compiled import Floats, Records, kernel, layout
from gridsim.dispatch import physics
from gridsim.dispatch.physics import System

OBJECTIVES = layout(cost=float, emissions=float, violation_mw=float, penalty=float)
NOW = layout(hour=int, learning=bool, deficit_mw=float)


class Plant(NamedTuple):
    system: System
    demand_mw: Floats
    now: Records
    power_mw: Floats  # by hour and unit, for the current day
    previous_mw: Floats  # by unit; NaN where the hour is free of ramp limits
    marginal: Floats  # by unit: marginal loss with the slack at zero
    loss_mw: Floats  # by hour
    by_unit: Records  # this hour's objectives
    totals: Records  # the day's objectives so far


def create_plant(system: System, demand_mw: Floats) -> Plant:
    hours, units = len(demand_mw), len(system.units)
    return Plant(
        system,
        demand_mw.copy(),
        np.zeros(1, NOW),
        power_mw=np.zeros((hours, units)),
        previous_mw=np.zeros(units),
        marginal=np.zeros(units),
        loss_mw=np.zeros(hours),
        by_unit=np.zeros(units, OBJECTIVES),
        totals=np.zeros(1, OBJECTIVES),
    )


@kernel
def begin_day(plant: Plant) -> None:
    plant.now[0].hour = 0
    totals = plant.totals[0]
    totals.cost = totals.emissions = totals.violation_mw = totals.penalty = 0.0
    for index, unit in enumerate(plant.system.units):
        plant.previous_mw[index] = unit.initial_mw


@kernel
def settle(plant: Plant) -> None:
    """The slack meets what the agents left (eq. 2.20), and every unit's hour is priced."""
    system, now, totals = plant.system, plant.now[0], plant.totals[0]
    power_mw = plant.power_mw[now.hour]
    power_mw[system.slack] = 0.0
    others_mw = power_mw.sum()
    net_demand_mw = plant.demand_mw[now.hour] - others_mw
    now.deficit_mw = net_demand_mw + physics.loss_mw(system, power_mw, plant.marginal)
    slack_mw, unmet_mw = physics.slack_output(system, now.deficit_mw, plant.marginal[system.slack])
    power_mw[system.slack] = slack_mw
    plant.loss_mw[now.hour] = slack_mw + unmet_mw - net_demand_mw
    for index, unit in enumerate(system.units):
        own = plant.by_unit[index]
        limit_mw, ramp_mw = physics.violations_mw(unit, power_mw[index], plant.previous_mw[index])
        limit_mw += unmet_mw * (index == system.slack)
        own.cost = physics.cost(unit, power_mw[index])
        own.emissions = physics.emissions(unit, power_mw[index])
        own.violation_mw, own.penalty = limit_mw + ramp_mw, physics.penalty(limit_mw, ramp_mw)
        totals.cost += own.cost
        totals.emissions += own.emissions
        totals.violation_mw += own.violation_mw
        totals.penalty += own.penalty


@kernel
def slack_if_moved(plant: Plant, index: int, change_mw: float) -> tuple[float, float]:
    """`slack_output` for the settled hour, had one unit's output differed (eq. 4.5)."""
    system = plant.system
    own_loss = plant.marginal[index] + system.b_matrix[index, index] * change_mw
    deficit_mw = plant.now[0].deficit_mw + (own_loss - 1) * change_mw
    marginal = plant.marginal[system.slack] + 2 * system.b_matrix[system.slack, index] * change_mw
    return physics.slack_output(system, deficit_mw, marginal)


@kernel
def end_hour(plant: Plant) -> None:
    now = plant.now[0]
    for index in range(len(plant.previous_mw)):
        plant.previous_mw[index] = plant.power_mw[now.hour, index]
    now.hour += 1
