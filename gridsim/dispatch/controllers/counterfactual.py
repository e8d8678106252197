"""Decentralised optimisation on known curves: agents improve a day plan by trading in pairs.

On its turn an agent picks a partner, and values every action in every hour by what the pair would
then cost, with everyone else held fixed. It backs those values up over the day within the pair's
ramp limits, and takes the best run of actions under noise that fades as training goes on.
The limits that units share reach the pair as tolls, which rise while the plan breaks them.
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
from gridsim.dispatch.environment import Environment
from gridsim.dispatch.physics import Limits
from gridsim.dispatch.schema import Counterfactual
from gridsim.engine.kernels import (
    Floats,
    Ints,
    Record,
    Records,
    kernel,
    kernel_methods,
    layout,
)
from gridsim.engine.random import Streams, choice, create_streams, uniform

NOISY_SHARE = 0.8  # of training; the rest polishes
NOISE_FALL, PENALTY_RISE = 10.0, 100.0  # over the noisy share; the penalty rises as much again
COARSE_REACH, FINE_REACH = 0.5, 1e-4  # the least share of a unit's range that a turn spans
REPAIR_SHARE = 0.7  # of turns, spent with the slack and on fine steps, while it violates a limit
SLOP_MW = 1e-9  # rounding in an agent's ramp; well inside the tolerance for a violation
# Tolls are an augmented Lagrangian's multipliers. Its MW are in shares of a mean unit's range.
TOLL_DOUBLING, TOLL_MARGIN, TOLL_STEP = 0.3, 2e-4, 0.2
LEAST_RELIEF = 0.02  # MW off a branch, for each MW of the best trade

TRADER = layout(
    **dict.fromkeys(["episode", "episodes", "actions"], int),
    **dict.fromkeys(["cost", "emissions", "noise", "value_per_mw", "range_mw"], float),
    slack_only=bool,
)
OWN_MW, PARTNER_MW, VALUE = range(3)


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
            _post_tolls(self.environment.system.limits, self, turn)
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


class _Turn(NamedTuple):
    own: int
    partner: int
    reach_mw: float
    noise: float
    penalty_per_mw: float
    toll_slope: float  # a toll's rise with each MW of excess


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
def _choose_turn(traders: Traders, index: int) -> _Turn:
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
    return _Turn(index, partner, reach_mw, noise, agent.value_per_mw * rise, toll_slope)


@kernel
def _range_mw(unit: Record, agent: Record) -> float:
    """A renewable's changes by the hour, so a mean unit's stands in for it."""
    return agent.range_mw if unit.renewable else unit.p_max_mw - unit.p_min_mw


@kernel
def _post_tolls(limits: Limits | None, traders: Traders, turn: _Turn) -> None:
    """Raise the toll on each shared limit that the plan breaks, and lower the others."""
    if limits is None:
        return
    environment, margin_mw = traders.environment, TOLL_MARGIN * traders.agents[turn.own].range_mw
    for hour, excess_mw in enumerate(traders.excess_mw):
        at, tolls = environment.limits_hour(hour), traders.tolls[hour]
        units, plan_mw = environment.system.units, traders.plan_mw[hour]
        constraints.find_shared_excess(limits, units, at, plan_mw, excess_mw)
        for row, factors in enumerate(limits.shift_factors[at % len(limits.shift_factors)]):
            traders.stiffness[hour, 1 + row] = _stiffness(factors)
        for row, stiffness in enumerate(traders.stiffness[hour]):
            rise = TOLL_STEP * turn.toll_slope * stiffness * (excess_mw[row] + margin_mw)
            tolls[row] = max(tolls[row] + rise, 0.0)


@kernel
def _stiffness(shift_factors: Floats) -> float:
    """A branch that trades hardly relieve, such as one full of reactive power, needs high tolls."""
    least = most = shift_factors[0]
    for factor in shift_factors:
        least, most = min(least, factor), max(most, factor)
    return 1 / min(max(most - least, LEAST_RELIEF), 1.0)


@kernel
def _add_tolls(limits: Limits | None, traders: Traders, turn: _Turn, hour: int) -> None:
    """Charge the listed actions. Once the noise has gone, a violation is fined as well."""
    if limits is None:
        return
    agent, options = traders.agents[turn.own], traders.options[hour]
    fined, margin_mw = agent.episode > NOISY_SHARE * agent.episodes, TOLL_MARGIN * agent.range_mw
    lowest = highest = 0
    for action in range(traders.counts[hour]):
        lowest = action if options[OWN_MW, action] < options[OWN_MW, lowest] else lowest
        highest = action if options[OWN_MW, action] > options[OWN_MW, highest] else highest
    for row, toll in enumerate(traders.tolls[hour]):
        slope = turn.toll_slope * traders.stiffness[hour, row]
        free_mw = -margin_mw - toll / slope  # an excess below this costs nothing
        worst_mw = _excess_mw(limits, traders, turn, hour, row, lowest)
        if max(worst_mw, _excess_mw(limits, traders, turn, hour, row, highest)) <= free_mw:
            continue
        for action in range(traders.counts[hour]):
            excess_mw = _excess_mw(limits, traders, turn, hour, row, action)
            options[VALUE, action] += slope / 2 * max(excess_mw - free_mw, 0.0) ** 2
            options[VALUE, action] += fined * _penalty(agent, turn, max(excess_mw, 0.0))


@kernel
def _excess_mw(
    limits: Limits, traders: Traders, turn: _Turn, hour: int, row: int, action: int
) -> float:
    """Over one shared limit, if the pair took this action."""
    options, at = traders.options[hour], traders.environment.limits_hour(hour)
    trade = turn.own, options[OWN_MW, action], turn.partner, options[PARTNER_MW, action]
    units, plan_mw = traders.environment.system.units, traders.plan_mw[hour]
    change_mw = constraints.traded_excess_mw(limits, units, at, row, plan_mw, trade)
    return traders.excess_mw[hour, row] + change_mw


@kernel
def _objective(agent: Record, unit: Record, power_mw: float) -> float:
    return physics.weighted(unit, power_mw, agent.cost, agent.emissions)


@kernel
def _penalty(agent: Record, turn: _Turn, excess_mw: float) -> float:
    """The price of a MW rises with the excess, which spreads a violation until it can be fixed."""
    return turn.penalty_per_mw * excess_mw * (1 + excess_mw * (100 / agent.range_mw))


@kernel
def _offset_mw(traders: Traders, mover: int, change_mw: float, other: int) -> float:
    """The change in one unit that balances a change in another; NaN if none does."""
    system, marginal = traders.environment.system, traders.marginal
    offset_mw, unmet_mw = physics.offsetting_mw(system, marginal, mover, change_mw, other, 0.0)
    return np.nan if unmet_mw else offset_mw


@kernel
def _value_actions(traders: Traders, turn: _Turn, hour: int) -> None:
    """List even steps either side of the plan, up to the pair's limits, and value each one."""
    system, agent, plan_mw = (
        traders.environment.system,
        traders.agents[turn.own],
        traders.plan_mw[hour],
    )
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

    options, step_mw, count = traders.options[hour], turn.reach_mw / (agent.actions // 2), 0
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
            value += _penalty(agent, turn, limit_excess_mw(partner, moved_mw))
        if turn.noise:
            value += turn.noise * np.log(1 - uniform(traders.streams, turn.own))
        options[VALUE, action] = value
    traders.counts[hour] = count
    _add_tolls(system.limits, traders, turn, hour)


@kernel
def _ramping(
    traders: Traders, turn: _Turn, own_change_mw: float, partner_change_mw: float
) -> float:
    """The price of a move between hours: a penalty on the slack's ramp, a bar on an agent's."""
    system = traders.environment.system
    own_mw = ramp_excess_mw(system.units[turn.own], own_change_mw)
    partner_mw = ramp_excess_mw(system.units[turn.partner], partner_change_mw)
    barred = (own_mw > SLOP_MW) | ((partner_mw > SLOP_MW) & (turn.partner != system.slack))
    return np.inf if barred else _penalty(traders.agents[turn.own], turn, partner_mw)


@kernel
def _back_up(traders: Traders, turn: _Turn, hour: int) -> None:
    """Add to each action's value the best that can follow it."""
    options, later, best = traders.options[hour], traders.options[hour + 1], 0
    for following in range(traders.counts[hour + 1]):
        best = following if later[VALUE, following] < later[VALUE, best] else best
    for action in range(traders.counts[hour]):
        own_mw, partner_mw = options[OWN_MW, action], options[PARTNER_MW, action]
        least = later[VALUE, best]
        if _ramping(
            traders, turn, later[OWN_MW, best] - own_mw, later[PARTNER_MW, best] - partner_mw
        ):
            least = np.inf
            for following in range(traders.counts[hour + 1]):
                changes_mw = (
                    later[OWN_MW, following] - own_mw,
                    later[PARTNER_MW, following] - partner_mw,
                )
                least = min(least, later[VALUE, following] + _ramping(traders, turn, *changes_mw))
        options[VALUE, action] += least


@kernel
def _commit(traders: Traders, turn: _Turn) -> None:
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
