"""Decentralised optimisation on known curves: agents improve a day plan by trading in pairs.

On its turn an agent picks a partner, and values every action in every hour by what the pair would
then cost, with everyone else held fixed. It backs those values up over the day within the pair's
ramp limits, and takes the best run of actions under noise that fades as training goes on.
"""

from typing import NamedTuple

import numpy as np

from gridsim.dispatch import constraints, physics, scales
from gridsim.dispatch.constraints import (
    allowed_mw,
    ceiling_mw,
    limit_excess_mw,
    permitted_mw,
    ramp_excess_mw,
    violations_mw,
    zone_depth_mw,
)
from gridsim.dispatch.controllers.tolls import (
    NOISY_SHARE,
    OWN_MW,
    PARTNER_MW,
    TOLL_DOUBLING,
    VALUE,
    Turn,
    add_tolls,
    penalty,
    post_tolls,
)
from gridsim.dispatch.environment import Environment
from gridsim.dispatch.schema import Counterfactual
from gridsim.engine.kernels import Floats, Ints, Record, Records, kernel, kernel_methods, layout
from gridsim.engine.random import Streams, choice, create_streams, uniform

NOISE_FALL, PENALTY_RISE = 10.0, 100.0  # over the noisy share; the penalty rises as much again
COARSE_REACH, FINE_REACH = 0.5, 1e-4  # the least share of a unit's range that a turn spans
REPAIR_SHARE = 0.7  # of turns, spent with the slack and on fine steps, while it violates a limit
SLOP_MW = 1e-9  # rounding in an agent's ramp; well inside the tolerance for a violation

TRADER = layout(
    **dict.fromkeys(["episode", "episodes", "actions"], int),
    **dict.fromkeys(["cost", "emissions", "noise", "value_per_mw", "range_mw"], float),
    slack_only=bool,
)


@kernel_methods
class Traders(NamedTuple):
    environment: Environment
    agents: Records
    plan_mw: Floats  # by hour and unit; always balanced
    streams: Streams
    excess_mw: Floats  # of the plan, by hour and shared limit
    tolls: Floats  # the same, for each MW
    stiffness: Floats  # the same: how many times faster than usual the toll rises
    # Scratch for one turn.
    options: Floats  # by hour, then OWN_MW, PARTNER_MW or VALUE, then action
    counts: Ints  # of actions, by hour
    marginal: Floats  # by unit

    def plan(self, index: int) -> None:
        """The agent's turn, before a day of training."""
        turn, hours = _choose_turn(self, index), len(self.counts)
        if index == (self.environment.system.slack == 0):  # the first agent opens a round
            post_tolls(self.environment.system.limits, self, turn)
        self.agents[index].episode += 1
        if turn.reach_mw > 0:
            for hour in range(hours - 1, -1, -1):
                _value_actions(self, turn, hour)
                if hour + 1 < hours:
                    _back_up(self, turn, hour)
            _commit(self, turn)

    def decide(self, index: int) -> float:
        return self.plan_mw[self.environment.now[0].hour, index]

    def reward(self, index: int) -> float:
        return 0.0

    def learn(self, index: int, reward: float) -> None:
        """It works from the curves, and takes nothing from a played hour."""


def create_traders(
    method: Counterfactual,
    weights: tuple[float, float],
    environment: Environment,
    seeds: np.random.SeedSequence,
) -> Traders:
    hours, count = environment.power_mw.shape
    units, agents = environment.system.units, np.zeros(count, TRADER)
    value_per_mw = scales.value_per_mw(units, weights)
    range_mw = np.mean(units["p_max_mw"] - units["p_min_mw"]) or 1.0
    ripple = weights[0] * np.mean(abs(units["d"]) * (units["e"] != 0))
    agents["cost"], agents["emissions"] = weights
    agents["noise"] = method.noise * max(ripple, 0.01 * value_per_mw * range_mw)
    agents["value_per_mw"], agents["range_mw"] = value_per_mw, range_mw
    agents["actions"], agents["slack_only"] = method.actions, method.partners == "slack"
    traders = Traders(
        environment,
        agents,
        np.zeros((hours, count)),
        create_streams(seeds, count),
        np.zeros((hours, len(environment.excess_mw))),
        np.zeros((hours, len(environment.excess_mw))),
        np.ones((hours, len(environment.excess_mw))),
        np.zeros((hours, 3, method.actions + 3)),
        np.zeros(hours, np.int64),
        np.zeros(count),
    )
    restart(traders, method.episodes)
    return traders


def restart(traders: Traders, episodes: int) -> None:
    """Go back to an even sharing of the forecast, and spread the fading noise over `episodes`."""
    traders.agents["episode"], traders.agents["episodes"] = 0, max(episodes, 1)
    traders.tolls[:] = 0
    _share_evenly(traders.environment, traders.plan_mw)


@kernel
def _share_evenly(environment: Environment, plan_mw: Floats) -> None:
    """Each unit as near as it may go to one fraction of its range, and the slack in balance."""
    units, limits = environment.system.units, environment.system.limits
    for hour, demand_mw in enumerate(environment.forecasts_mw[environment.now[0].day]):
        at, wanted_mw, range_mw = environment.limits_hour(hour), demand_mw, 0.0
        for index, unit in enumerate(units):
            plan_mw[hour, index] = ceiling_mw(limits, unit, at, index) - unit.p_min_mw
            wanted_mw, range_mw = wanted_mw - unit.p_min_mw, range_mw + plan_mw[hour, index]
        fraction = min(max(wanted_mw / range_mw, 0.0), 1.0) if range_mw else 0.0
        for index, unit in enumerate(units):
            power_mw = unit.p_min_mw + fraction * plan_mw[hour, index]
            window_mw = allowed_mw(unit, plan_mw[hour - 1, index] if hour else unit.initial_mw)
            plan_mw[hour, index] = (
                power_mw if unit.renewable else permitted_mw(unit, power_mw, *window_mw)
            )
        environment.balance(plan_mw[hour], demand_mw)


@kernel
def _slack_violates(traders: Traders) -> bool:
    system = traders.environment.system
    slack = system.units[system.slack]
    previous_mw = slack.initial_mw
    for power_mw in traders.plan_mw[:, system.slack]:
        limit_mw, ramp_mw = violations_mw(slack, power_mw, previous_mw)
        if limit_mw + ramp_mw > 0:
            return True
        previous_mw = power_mw
    return False


@kernel
def _choose_turn(traders: Traders, index: int) -> Turn:
    system, agent, streams = traders.environment.system, traders.agents[index], traders.streams
    progress = agent.episode / (NOISY_SHARE * agent.episodes)
    noisy, repair_share = progress < 1, REPAIR_SHARE * _slack_violates(traders)
    partner = choice(streams, index, len(system.units) - 1)
    partner += partner >= index
    if agent.slack_only or uniform(streams, index) < repair_share:
        partner = system.slack
    own, other = system.units[index], system.units[partner]
    reach_mw = _range_mw(own, agent)
    if partner != system.slack:
        reach_mw = min(reach_mw, _range_mw(other, agent))
    coarse = noisy and uniform(streams, index) >= repair_share
    reach_mw *= (COARSE_REACH if coarse else FINE_REACH) ** uniform(streams, index)
    noise = agent.noise * NOISE_FALL**-progress * noisy
    rise = PENALTY_RISE ** (progress if noisy else 2.0)
    toll_slope = agent.value_per_mw * np.sqrt(rise) / (TOLL_DOUBLING * agent.range_mw)
    return Turn(index, partner, reach_mw, noise, agent.value_per_mw * rise, toll_slope)


@kernel
def _range_mw(unit: Record, agent: Record) -> float:
    """A renewable's changes by the hour, so a mean unit's stands in for it."""
    return agent.range_mw if unit.renewable else unit.p_max_mw - unit.p_min_mw


@kernel
def _objective(agent: Record, unit: Record, power_mw: float) -> float:
    return physics.weighted(unit, power_mw, agent.cost, agent.emissions)


@kernel
def _offset_mw(traders: Traders, mover: int, change_mw: float, other: int) -> float:
    """The change in one unit that balances a change in another; NaN if none does."""
    system, marginal = traders.environment.system, traders.marginal
    offset_mw, unmet_mw = physics.offsetting_mw(system, marginal, mover, change_mw, other, 0.0)
    return np.nan if unmet_mw else offset_mw


@kernel
def _value_actions(traders: Traders, turn: Turn, hour: int) -> None:
    """List even steps either side of the plan, up to the pair's limits, and value each one."""
    system, agent = traders.environment.system, traders.agents[turn.own]
    plan_mw, options = traders.plan_mw[hour], traders.options[hour]
    own, partner = system.units[turn.own], system.units[turn.partner]
    own_mw, partner_mw = plan_mw[turn.own], plan_mw[turn.partner]
    coupled = traders.environment.now[0].coupled
    for index in (turn.own, turn.partner):
        traders.marginal[index] = physics.marginal_loss(system, plan_mw, index, coupled)
    low_mw = max(own.p_min_mw - own_mw, -turn.reach_mw)
    at = traders.environment.limits_hour(hour)
    high_mw = min(ceiling_mw(system.limits, own, at, turn.own) - own_mw, turn.reach_mw)
    room_mw = ceiling_mw(system.limits, partner, at, turn.partner) - partner_mw
    # The changes that would take the partner to its limits. Only the slack may go past them.
    fullest_mw = _offset_mw(traders, turn.partner, room_mw, turn.own)
    emptiest_mw = _offset_mw(traders, turn.partner, partner.p_min_mw - partner_mw, turn.own)
    if turn.partner != system.slack:
        low_mw, high_mw = np.fmax(low_mw, fullest_mw), np.fmin(high_mw, emptiest_mw)
    low_mw, high_mw = min(low_mw, 0.0), max(high_mw, 0.0)

    step_mw, count = turn.reach_mw / (agent.actions // 2), 0
    first, last = int(np.floor(low_mw / step_mw + 1e-9)), int(np.ceil(high_mw / step_mw - 1e-9))
    for action in range(first, last + 3):
        change_mw = min(max(action * step_mw, low_mw), high_mw)
        if action > last:
            change_mw = fullest_mw if action == last + 1 else emptiest_mw
            if not low_mw < change_mw < high_mw:
                continue
        if zone_depth_mw(own, own_mw + change_mw) > SLOP_MW:
            change_mw = permitted_mw(own, own_mw + change_mw, own_mw + low_mw, own_mw + high_mw)
            change_mw -= own_mw
        moved_mw = partner_mw + _offset_mw(traders, turn.own, change_mw, turn.partner)
        if change_mw == 0:
            moved_mw = partner_mw
        elif np.isnan(moved_mw) or (
            turn.partner != system.slack and zone_depth_mw(partner, moved_mw) > SLOP_MW
        ):
            continue
        options[OWN_MW, count], options[PARTNER_MW, count] = own_mw + change_mw, moved_mw
        count += 1
    for action in range(count):  # apart, as short loops let the processor overlap their rounds
        moved_mw = options[PARTNER_MW, action]
        value = _objective(agent, own, options[OWN_MW, action]) + _objective(
            agent, partner, moved_mw
        )
        if turn.partner == system.slack:
            value += penalty(agent, turn, limit_excess_mw(partner, moved_mw))
        if turn.noise:
            value += turn.noise * np.log(1 - uniform(traders.streams, turn.own))
        options[VALUE, action] = value
    traders.counts[hour] = count
    add_tolls(system.limits, traders, turn, hour)


@kernel
def _ramping(traders: Traders, turn: Turn, own_change_mw: float, partner_change_mw: float) -> float:
    """The price of a move between hours: a penalty on the slack's ramp, a bar on an agent's."""
    system = traders.environment.system
    own_mw = ramp_excess_mw(system.units[turn.own], own_change_mw)
    partner_mw = ramp_excess_mw(system.units[turn.partner], partner_change_mw)
    barred = (own_mw > SLOP_MW) | ((partner_mw > SLOP_MW) & (turn.partner != system.slack))
    return np.inf if barred else penalty(traders.agents[turn.own], turn, partner_mw)


@kernel
def _back_up(traders: Traders, turn: Turn, hour: int) -> None:
    """Add to each action's value the best that can follow it."""
    options, later, best = traders.options[hour], traders.options[hour + 1], 0
    for following in range(traders.counts[hour + 1]):
        best = following if later[VALUE, following] < later[VALUE, best] else best
    for action in range(traders.counts[hour]):
        least = later[VALUE, best]
        if _ramping(traders, turn, *_changes_mw(options, action, later, best)):  # or none is better
            least = np.inf
            for following in range(traders.counts[hour + 1]):
                changes_mw = _changes_mw(options, action, later, following)
                least = min(least, later[VALUE, following] + _ramping(traders, turn, *changes_mw))
        options[VALUE, action] += least


@kernel
def _changes_mw(options: Floats, action: int, later: Floats, following: int) -> tuple[float, float]:
    own_mw = later[OWN_MW, following] - options[OWN_MW, action]
    return own_mw, later[PARTNER_MW, following] - options[PARTNER_MW, action]


@kernel
def _commit(traders: Traders, turn: Turn) -> None:
    """Write the best run of actions into the plan."""
    units, limits = traders.environment.system.units, traders.environment.system.limits
    own_mw, partner_mw = units[turn.own].initial_mw, units[turn.partner].initial_mw
    for hour in range(len(traders.counts)):
        options, best, chosen = traders.options[hour], np.inf, -1
        for action in range(traders.counts[hour]):
            own_change_mw = 0.0 if np.isnan(own_mw) else options[OWN_MW, action] - own_mw
            change_mw = 0.0 if np.isnan(partner_mw) else options[PARTNER_MW, action] - partner_mw
            value = options[VALUE, action] + _ramping(traders, turn, own_change_mw, change_mw)
            if value < best:
                best, chosen = value, action
        if chosen < 0:  # only in the first hour: a finite value always has a way on
            return
        own_mw, partner_mw = options[OWN_MW, chosen], options[PARTNER_MW, chosen]
        at = traders.environment.limits_hour(hour)
        trade = turn.own, own_mw, turn.partner, partner_mw
        plan_mw, excess_mw = traders.plan_mw[hour], traders.excess_mw[hour]
        constraints.make_trade(limits, units, at, plan_mw, trade, excess_mw)
