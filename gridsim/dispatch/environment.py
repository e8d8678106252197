"""One hour of dispatch, in order. Mesa, the compiled loop and PettingZoo all call `step`."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from gridsim.dispatch import constraints, physics
from gridsim.dispatch.physics import Limits, System
from gridsim.engine.kernels import Floats, Record, Records, kernel, kernel_methods, layout

_OBJECTIVES = dict.fromkeys(["cost", "emissions", "violation_mw", "penalty"], float)
OBJECTIVES = layout(**_OBJECTIVES)
NOW = layout(
    **dict.fromkeys(["day", "hour"], int),
    **dict.fromkeys(["learning", "coupled"], bool),
    **dict.fromkeys(["deficit_mw", "unmet_mw"], float),
    overload_mw=float,  # by the AC power flow; NaN where the shift factors decide
    # No user's code runs within a call of the compiled loop, so what is worked out there holds.
    seal=int,  # the number of that call; otherwise 0
    seals=int,
    same_hours=int,  # in a row, up to this one, whose outputs are those of the last episode
)
# An output and its objectives. Late in training most hours are as they were in the last episode.
OUTCOME = layout(seal=int, day=int, power_mw=float, **_OBJECTIVES)


@kernel
def step(environment: "Environment", driver: Any) -> None:
    """The driver is the Mesa model or a `CompiledLoop`. An interrupted hour can be played again."""
    driver.handle_events()  # disturbances
    if environment.open_hour():
        driver.plan_day()
    driver.set_outputs()
    driver.coordinate()  # a shared layer, if the method has one
    environment.balance_hour()
    driver.solve_network()
    environment.account()
    driver.settle()  # agents learn from the hour
    environment.close_hour()


@kernel_methods
class Environment(NamedTuple):
    system: System  # a copy, which disturbances change
    days_mw: Floats  # the demand by day and hour: the days to evaluate, then any to train on
    forecasts_mw: Floats  # the same, as it is forecast
    demand_mw: Floats  # by hour, for the current day
    now: Records
    power_mw: Floats  # by hour and unit, for the current day
    previous_mw: Floats  # by unit; NaN where the hour is free of ramp limits
    marginal: Floats  # by unit: marginal loss with the slack at zero
    loss_mw: Floats  # by hour
    excess_mw: Floats  # over each shared limit, in the last settled hour
    by_unit: Records  # by hour and unit, as the hour was last settled
    by_hour: Records  # the objectives of each hour
    totals: Records  # the day's objectives so far; and then those before this hour

    def open_hour(self) -> bool:
        """Whether the hour begins a day of training."""
        if self.now[0].hour > 0:
            return False
        self.now[0].same_hours = 1  # the initial outputs
        _clear(self.totals[0])
        _clear(self.totals[1])
        for index, unit in enumerate(self.system.units):
            self.previous_mw[index] = unit.initial_mw
        for hour, demand_mw in enumerate(self.days_mw[self.now[0].day]):
            self.demand_mw[hour] = demand_mw
        _follow_the_weather(self.system.limits, self)
        return self.now[0].learning

    def limits_hour(self, hour: int) -> int:
        """Where this hour of the current day is in `system.limits`."""
        return self.now[0].day * len(self.demand_mw) + hour

    def balance(self, power_mw: Floats, demand_mw: float) -> float:
        """Set the slack to meet what the others leave (eq. 2.20), and return the loss."""
        system, now, slack = self.system, self.now[0], self.system.slack
        power_mw[slack] = 0.0
        for index in range(len(power_mw)):
            demand_mw -= power_mw[index]
        now.deficit_mw = demand_mw + physics.loss_mw(system, power_mw, self.marginal, now.coupled)
        square, marginal = system.b_matrix[slack, slack], self.marginal[slack]
        power_mw[slack], now.unmet_mw = physics.balancing_mw(square, now.deficit_mw, marginal)
        return power_mw[slack] + now.unmet_mw - demand_mw

    def repeats(self) -> bool:
        """Whether this hour and the one before are as in the last episode, which settled them."""
        return self.now[0].same_hours > 1

    def balance_hour(self) -> None:
        now, power_mw = self.now[0], self.power_mw[self.now[0].hour]
        last = self.by_unit[now.hour]
        same = now.seal > 0 and last[0].seal == now.seal and last[0].day == now.day
        for index, own in enumerate(last):
            same &= own.power_mw == power_mw[index]
        now.same_hours, now.overload_mw = (now.same_hours + 1) * same, np.nan
        if not self.repeats():
            self.loss_mw[now.hour] = self.balance(power_mw, self.demand_mw[now.hour])

    def account(self) -> None:
        if not self.repeats():
            _price_hour(self)
        self.totals[0] = self.totals[1]
        _add(self.totals[0], self.by_hour[self.now[0].hour])

    def close_hour(self) -> None:
        now, self.totals[1] = self.now[0], self.totals[0]
        for index in range(len(self.previous_mw)):
            self.previous_mw[index] = self.power_mw[now.hour, index]
        now.hour = (now.hour + 1) % len(self.demand_mw)
        _follow_the_weather(self.system.limits, self)


def create_environment(system: System, days_mw: Floats, forecasts_mw: Floats) -> Environment:
    hours, units = days_mw.shape[1], len(system.units)
    environment = Environment(
        deepcopy(system),
        days_mw.copy(),
        forecasts_mw.copy(),
        days_mw[0].copy(),
        np.zeros(1, NOW),
        power_mw=np.zeros((hours, units)),
        previous_mw=system.units["initial_mw"].copy(),
        marginal=np.zeros(units),
        loss_mw=np.zeros(hours),
        excess_mw=np.zeros(constraints.count_rows(system.limits)),
        by_unit=np.zeros((hours, units), OUTCOME),
        by_hour=np.zeros(hours, OBJECTIVES),
        totals=np.zeros(2, OBJECTIVES),
    )
    environment.now["coupled"] = system.b_matrix.any()
    return environment


@kernel
def _price_hour(environment: Environment) -> None:
    """Price the outputs, and find their violations. The slack answers for the shared limits."""
    system, now = environment.system, environment.now[0]
    hour, shared_mw = (
        environment.by_hour[now.hour],
        _shared_violation_mw(system.limits, environment),
    )
    _clear(hour)
    for index, unit in enumerate(system.units):
        power_mw, own = environment.power_mw[now.hour, index], environment.by_unit[now.hour, index]
        if not (now.seal and own.seal == now.seal and own.power_mw == power_mw):
            own.cost, own.emissions = (
                physics.cost(unit, power_mw),
                physics.emissions(unit, power_mw),
            )
        own.seal, own.day, own.power_mw = now.seal, now.day, power_mw
        limit_mw, ramp_mw = constraints.violations_mw(
            unit, power_mw, environment.previous_mw[index]
        )
        limit_mw += (now.unmet_mw + shared_mw) * (index == system.slack)
        own.violation_mw = limit_mw + ramp_mw
        own.penalty = constraints.penalty(limit_mw, ramp_mw)
        _add(hour, own)


@kernel
def _follow_the_weather(limits: Limits | None, environment: Environment) -> None:
    """A renewable's `p_max_mw` is what is available in the current hour."""
    if limits is not None:
        hour = environment.limits_hour(environment.now[0].hour)
        for index, unit in enumerate(environment.system.units):
            unit.p_max_mw = constraints.ceiling_mw(limits, unit, hour, index)


@kernel
def _shared_violation_mw(limits: Limits | None, environment: Environment) -> float:
    if limits is None:
        return 0.0
    now, units, excess_mw = environment.now[0], environment.system.units, environment.excess_mw
    hour, power_mw = environment.limits_hour(now.hour), environment.power_mw[now.hour]
    violation_mw = constraints.find_shared_excess(limits, units, hour, power_mw, excess_mw)
    if np.isnan(now.overload_mw):
        return violation_mw
    return now.overload_mw + constraints.counted_mw(excess_mw[constraints.RESERVE])


@kernel
def _clear(objectives: Record) -> None:
    objectives.cost = objectives.emissions = objectives.violation_mw = objectives.penalty = 0.0


@kernel
def _add(total: Record, part: Record) -> None:
    total.cost += part.cost
    total.emissions += part.emissions
    total.violation_mw += part.violation_mw
    total.penalty += part.penalty
