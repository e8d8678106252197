"""A shared layer that moves the agents' outputs to where the system's limits hold.

It is central. It knows every unit's limits, the losses, the shift factors and the forecast. It
knows no cost or emission curve, so every change is shared out by the room that the units have.
Where that leaves a limit at risk in evaluation, as prohibited zones can, it searches at random.
"""

from typing import NamedTuple

import numpy as np

from gridsim.dispatch import constraints
from gridsim.dispatch.constraints import RESERVE, TOLERANCE_MW, allowed_mw, permitted_mw, stretch_mw
from gridsim.dispatch.environment import Environment
from gridsim.dispatch.physics import Limits
from gridsim.engine.kernels import Floats, kernel
from gridsim.engine.random import Streams, choice, uniform

LOOK_AHEAD_HOURS = 4
ROUNDS, LOOK_AHEAD_ROUNDS = 60, 3  # the present hour's limits have the last word
FORECAST_DEVIATIONS = 3.0  # the error of the forecast that the ramps are kept ready for
LEAST_ERROR = 0.003  # of the demand: a later hour's losses are only estimated
CLEARANCE = 1e-5  # of the units' capacity, by which a move passes its aim, as it alters the losses
TRIES = 2000  # of the search, in an hour
VIOLATION_WEIGHT, SHORTFALL_WEIGHT = 1e6, 1e3  # for a MW, beside one of output that is moved


class Layer(NamedTuple):
    forecast_margin: float  # a share of the forecast
    slack_margin_mw: float
    clearance_mw: float
    asked_mw: Floats  # by unit: the current hour's outputs before the layer
    # Scratch: each unit's window and the move that it could make, and each shared limit's excess.
    low_mw: Floats
    high_mw: Floats
    moves_mw: Floats
    excess_mw: Floats
    best_mw: Floats  # the search's, so far
    streams: Streams


def create_layer(environment: Environment, forecast_error: float, loss_error_mw: float) -> Layer:
    units = environment.system.units
    clearance_mw = CLEARANCE * float(units["p_max_mw"].sum())
    margins = LEAST_ERROR + FORECAST_DEVIATIONS * forecast_error, loss_error_mw, clearance_mw
    asked_mw, low_mw, high_mw, moves_mw, best_mw = np.zeros((5, len(units)))
    excess_mw, streams = environment.excess_mw.copy(), np.zeros(1, np.uint64)
    return Layer(*margins, asked_mw, low_mw, high_mw, moves_mw, excess_mw, best_mw, streams)


@kernel
def secure_hour(layer: Layer | None, environment: Environment) -> None:
    """Follow the rules from the agents' outputs, and then if need be from random changes."""
    if layer is None:
        return
    power_mw, least = environment.power_mw[environment.now[0].hour], np.inf
    _copy(power_mw, layer.asked_mw)
    layer.streams[0] = 0
    for attempt in range(TRIES):
        secure(layer, environment, power_mw)
        if environment.now[0].learning:
            return
        score = VIOLATION_WEIGHT * violation_mw(environment, power_mw)
        score += SHORTFALL_WEIGHT * shortfalls_mw(environment, power_mw, layer.forecast_margin)
        if attempt == 0 and not score > SHORTFALL_WEIGHT * layer.clearance_mw:
            return
        for index in range(len(power_mw)):
            score += abs(power_mw[index] - layer.asked_mw[index])
        if score < least:
            least = score
            _copy(power_mw, layer.best_mw)
        _copy(layer.best_mw, power_mw)
        while attempt + 1 < TRIES and uniform(layer.streams, 0) < 0.7:
            index = choice(layer.streams, 0, len(power_mw))
            unit = environment.system.units[index]
            low_mw, high_mw = allowed_mw(unit, environment.previous_mw[index])
            power_mw[index] = low_mw + uniform(layer.streams, 0) * (high_mw - low_mw)


@kernel
def _copy(source: Floats, target: Floats) -> None:
    for index, value in enumerate(source):
        target[index] = value


@kernel
def violation_mw(environment: Environment, power_mw: Floats) -> float:
    """Of the slack's limits and the shared ones, by these balanced outputs in the current hour."""
    system, hour = environment.system, environment.limits_hour(environment.now[0].hour)
    limit_mw, ramp_mw = constraints.violations_mw(
        system.units[system.slack], power_mw[system.slack], environment.previous_mw[system.slack]
    )
    shared_mw = constraints.find_shared_excess(
        system.limits, system.units, hour, power_mw, environment.excess_mw
    )
    return limit_mw + ramp_mw + shared_mw


@kernel
def shortfalls_mw(environment: Environment, power_mw: Floats, margin: float) -> float:
    """The sum of the joint ramp's shortfalls, up and down, over the next hours."""
    total_mw = 0.0
    for hours in range(1, _hours_ahead(environment) + 1):
        for ahead in (hours, -hours):
            total_mw += max(_shortfall_mw(environment, power_mw, ahead, margin), 0.0)
    return total_mw


@kernel
def as_asked_mw(layer: Layer | None, environment: Environment, index: int) -> float:
    """The output that an agent chose in the current hour."""
    if layer is None:
        return environment.power_mw[environment.now[0].hour, index]
    return layer.asked_mw[index]


@kernel
def secure(layer: Layer | None, environment: Environment, power_mw: Floats) -> None:
    """Balance these outputs for the current hour, and move them if there is a layer."""
    demand_mw = environment.demand_mw[environment.now[0].hour]
    if layer is None:
        environment.balance(power_mw, demand_mw)
        return
    for attempt in range(ROUNDS):
        for index in range(len(power_mw)):
            if index != environment.system.slack:
                _find_window(layer, environment, index, power_mw[index])
                power_mw[index] = min(
                    max(power_mw[index], layer.low_mw[index]), layer.high_mw[index]
                )
        environment.balance(power_mw, demand_mw)
        if attempt == ROUNDS - 1 or not (
            _relieve_slack(layer, environment, power_mw)
            or _relieve_shared(environment.system.limits, layer, environment, power_mw)
            or (attempt <= LOOK_AHEAD_ROUNDS and _look_ahead(layer, environment, power_mw))
        ):
            return


@kernel
def _find_window(layer: Layer, environment: Environment, index: int, power_mw: float) -> None:
    unit = environment.system.units[index]
    allowed = allowed_mw(unit, environment.previous_mw[index])
    layer.low_mw[index], layer.high_mw[index] = stretch_mw(unit, power_mw, *allowed)


@kernel
def _relieve_slack(layer: Layer, environment: Environment, power_mw: Floats) -> bool:
    """Share out what the slack cannot give or shed. Like the other moves, says if it made any."""
    slack, low_mw, high_mw = environment.system.slack, layer.low_mw, layer.high_mw
    _find_window(layer, environment, slack, power_mw[slack])
    margin_mw = min(layer.slack_margin_mw, (high_mw[slack] - low_mw[slack]) / 4)
    least_mw, most_mw = low_mw[slack] + margin_mw, high_mw[slack] - margin_mw
    clearance_mw = min(layer.clearance_mw, (most_mw - least_mw) / 2)
    low_mw[slack], high_mw[slack] = least_mw + clearance_mw, most_mw - clearance_mw
    if least_mw - TOLERANCE_MW / 2 <= power_mw[slack] <= most_mw + TOLERANCE_MW / 2:
        return False
    edges_mw, room_mw = high_mw if power_mw[slack] > most_mw else low_mw, 0.0
    for index in range(len(power_mw)):
        layer.moves_mw[index] = (edges_mw[index] - power_mw[index]) * (index != slack)
        room_mw += layer.moves_mw[index] * (1 - environment.marginal[index])
    if abs(room_mw) <= TOLERANCE_MW:
        return False
    wanted_mw = (power_mw[slack] - edges_mw[slack]) * (1 - environment.marginal[slack])
    for index in range(len(power_mw)):
        power_mw[index] += layer.moves_mw[index] * min(wanted_mw / room_mw, 1.0)
    return True


@kernel
def _aim(layer: Layer, power_mw: Floats, index: int, target_mw: float) -> None:
    reached_mw = min(max(target_mw, layer.low_mw[index]), layer.high_mw[index])
    layer.moves_mw[index] = reached_mw - power_mw[index]


@kernel
def _rises_and_falls_mw(layer: Layer) -> tuple[float, float]:
    rises_mw = falls_mw = 0.0
    for move_mw in layer.moves_mw:
        rises_mw, falls_mw = rises_mw + max(move_mw, 0.0), falls_mw + max(-move_mw, 0.0)
    return rises_mw, falls_mw


@kernel
def _transfer(layer: Layer, power_mw: Floats, wanted_mw: float) -> bool:
    """Move up to this much from the units that aim to fall to those that aim to rise."""
    rises_mw, falls_mw = _rises_and_falls_mw(layer)
    moved_mw = min(wanted_mw + layer.clearance_mw, rises_mw, falls_mw)
    if not moved_mw > layer.clearance_mw / 2:
        return False
    for index, move_mw in enumerate(layer.moves_mw):
        power_mw[index] += move_mw * moved_mw / (rises_mw if move_mw > 0 else falls_mw)
    return True


@kernel
def _hours_ahead(environment: Environment) -> int:
    return min(LOOK_AHEAD_HOURS, len(environment.demand_mw) - environment.now[0].hour - 1)


@kernel
def _limit_and_ramp_mw(environment: Environment, index: int, ahead: int) -> tuple[float, float]:
    """The limit that a unit heads for, and how far it ramps: up for `ahead` hours, or down."""
    system, unit = environment.system, environment.system.units[index]
    if ahead < 0:
        return unit.p_min_mw, ahead * unit.ramp_down_mw
    at = environment.limits_hour(environment.now[0].hour + ahead)
    return constraints.ceiling_mw(system.limits, unit, at, index), ahead * unit.ramp_up_mw


@kernel
def _shortfall_mw(environment: Environment, power_mw: Floats, ahead: int, margin: float) -> float:
    """How far the joint ramp from these balanced outputs falls short of a later hour's forecast.

    A negative `ahead` asks about ramping down. `margin` is a share of the forecast.
    """
    now, side, loss_mw = environment.now[0], np.sign(ahead), 0.0
    demand_mw, short_mw = environment.demand_mw[now.hour], 0.0
    forecast_mw = environment.forecasts_mw[now.day, now.hour + abs(ahead)]
    for index in range(len(power_mw)):
        limit_mw, ramp_mw = _limit_and_ramp_mw(environment, index, ahead)
        unit, reached_mw = environment.system.units[index], power_mw[index] + ramp_mw
        if unit.zone_count:  # a ramp that ends in a zone stops short of it
            reached_mw, step_mw = power_mw[index], ramp_mw / abs(ahead)
            for _ in range(abs(ahead)):
                ends_mw = reached_mw + min(step_mw, 0.0), reached_mw + max(step_mw, 0.0)
                reached_mw = permitted_mw(unit, reached_mw + step_mw, *ends_mw)
        short_mw -= min(side * limit_mw, side * reached_mw)
        loss_mw += power_mw[index]
    loss_mw = (loss_mw - demand_mw) * (min(forecast_mw / demand_mw, 2.0) ** 2 if demand_mw else 1.0)
    return short_mw + side * (forecast_mw + loss_mw) + margin * forecast_mw


@kernel
def _look_ahead(layer: Layer, environment: Environment, power_mw: Floats) -> bool:
    """Trade output so that the joint ramp can reach the forecast of each of the next hours.

    A unit that would meet its limit before then wastes ramp, so it makes way for the others.
    """
    moved = False
    for hours in range(_hours_ahead(environment), 0, -1):
        for ahead in (hours, -hours):
            short_mw = _shortfall_mw(environment, power_mw, ahead, layer.forecast_margin)
            if (short_mw := short_mw + 2 * layer.slack_margin_mw) > 0:
                for index in range(len(power_mw)):
                    limit_mw, ramp_mw = _limit_and_ramp_mw(environment, index, ahead)
                    _aim(layer, power_mw, index, limit_mw - ramp_mw)
                moved |= _transfer(layer, power_mw, short_mw)
    return moved


@kernel
def _relieve_shared(
    limits: Limits | None, layer: Layer, environment: Environment, power_mw: Floats
) -> bool:
    """Trade output to lower the worst excess over the reserve or a branch's rating."""
    if limits is None:
        return False
    units, hour = environment.system.units, environment.limits_hour(environment.now[0].hour)
    if not constraints.find_shared_excess(limits, units, hour, power_mw, layer.excess_mw):
        return False
    worst = RESERVE
    for row, excess_mw in enumerate(layer.excess_mw):
        worst = row if excess_mw > layer.excess_mw[worst] else worst
    if worst == RESERVE:
        for index, unit in enumerate(units):
            holding_mw = np.inf if unit.renewable else unit.p_max_mw - unit.ramp_up_mw
            _aim(layer, power_mw, index, holding_mw)
        return _transfer(layer, power_mw, layer.excess_mw[worst])

    # The best placed units that can still move set the middle. Those on either side of it trade.
    factors = limits.shift_factors[hour % len(limits.shift_factors), worst - 1]
    least, most = np.inf, -np.inf
    for index, factor in enumerate(factors):
        if layer.high_mw[index] - power_mw[index] > layer.clearance_mw:
            least = min(least, factor)
        if power_mw[index] - layer.low_mw[index] > layer.clearance_mw:
            most = max(most, factor)
    if not most > least:
        return False
    for index, factor in enumerate(factors):
        pull = (most + least - 2 * factor) / (most - least)
        _aim(layer, power_mw, index, np.inf if pull > 0 else -np.inf)
        layer.moves_mw[index] *= min(abs(pull), 1.0)
    (rises_mw, falls_mw), relief = _rises_and_falls_mw(layer), 0.0
    for index, move_mw in enumerate(layer.moves_mw):
        relief -= factors[index] * move_mw / (rises_mw if move_mw > 0 else falls_mw)
    return relief > 0 and _transfer(layer, power_mw, layer.excess_mw[worst] / relief)
