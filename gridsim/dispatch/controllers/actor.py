"""Agents that learn a policy over the demand and its forecast, from sampled difference rewards.

A policy is a tile-coded share of the unit's range. An agent tries an output near it, and is paid
what the hour was worth less what it would have been worth had the agent kept to its policy.
A replay takes all the units, so in a large system a few in each hour stand in for the rest.
"""

from typing import NamedTuple

import numpy as np

from gridsim.dispatch import constraints, features, physics, scales
from gridsim.dispatch.controllers.layer import (
    Layer,
    as_asked_mw,
    secure,
    shortfalls_mw,
    violation_mw,
)
from gridsim.dispatch.environment import Environment
from gridsim.dispatch.schema import Actor
from gridsim.engine.kernels import Floats, Ints, Records, kernel, kernel_methods, layout
from gridsim.engine.random import Streams, create_streams, uniform

TILINGS, DEMAND_TILES, CHANGE_TILES = 8, 16, 3  # each tiling is offset from the last
SPREAD_FALL = 30.0  # of the exploration, over the whole of training
REPLAYS, PREMIUM_RATE = 10, 0.1  # units in each hour; and how fast their premiums follow
PENALTY = 5.0  # for a MW of violation, in the values of a typical MW
# With no layer, agents are also fined for coming near a limit.
SLACK_MARGIN, RAMP_MARGIN = 0.25, 0.04  # shares of the slack's window, and of the forecast

ACTOR = layout(
    **dict.fromkeys(["cost", "emissions", "value_per_mw", "alpha"], float),
    **dict.fromkeys(["spread", "spread_factor", "last_spread"], float),
    **dict.fromkeys(["least_demand_mw", "demand_span_mw", "least_change_mw"], float),
    **dict.fromkeys(["change_span_mw", "share", "greedy_mw", "reward"], float),
    episode=int,
)


@kernel_methods
class Actors(NamedTuple):
    environment: Environment
    agents: Records
    policy: Floats  # by tile and unit; a state's tiles add up to a share of the unit's range
    streams: Streams
    layer: Layer | None
    premiums: Floats  # by hour and unit: what its MW saves the others, beyond the hour's price
    # Of the current hour.
    tiles: Ints  # by unit and tiling
    replayed_mw: Floats  # by unit

    def plan(self, index: int) -> None:
        """Explore a little less each day."""
        agent = self.agents[index]
        agent.episode += 1
        agent.spread = max(agent.spread * agent.spread_factor, agent.last_spread)

    def decide(self, index: int) -> float:
        seen, agent = features.read(self.environment, index), self.agents[index]
        unit, range_mw = self.environment.system.units[index], seen.p_max_mw - seen.p_min_mw
        demand = (seen.demand_mw - seen.renewable_mw - agent.least_demand_mw) / agent.demand_span_mw
        change = (seen.forecast_mw - seen.demand_mw - agent.least_change_mw) / agent.change_span_mw
        agent.share, agent.reward = 0.0, np.nan
        for tiling in range(TILINGS):
            column = _tile(demand, DEMAND_TILES, tiling)
            row = _tile(change, CHANGE_TILES, 3 * tiling % TILINGS)
            tile = (column * (CHANGE_TILES + 1) + row) * TILINGS + tiling
            self.tiles[index, tiling], agent.share = tile, agent.share + self.policy[tile, index]
        window_mw = seen.least_mw, seen.most_mw
        power_mw = seen.p_min_mw + agent.share * range_mw
        agent.greedy_mw = power_mw = constraints.permitted_mw(unit, power_mw, *window_mw)
        if self.environment.now[0].learning:
            noise = uniform(self.streams, index) - uniform(self.streams, index)
            power_mw += noise * agent.spread * range_mw
        return constraints.permitted_mw(unit, power_mw, *window_mw)

    def reward(self, index: int) -> float:
        """Eq. 4.2, where the counterfactual is the agent's own greedy action."""
        if np.isnan(self.agents[index].reward):
            _find_rewards(self, index)
        return self.agents[index].reward

    def learn(self, index: int, reward: float) -> None:
        """Move the policy towards a try that paid, and away from one that did not."""
        agent, unit = self.agents[index], self.environment.system.units[index]
        tried_mw = as_asked_mw(self.layer, self.environment, index) - agent.greedy_mw
        range_mw = unit.p_max_mw - unit.p_min_mw
        if tried_mw == 0 or range_mw == 0:
            return
        advantage = reward / (agent.value_per_mw * agent.spread * range_mw)
        step = agent.alpha * min(max(advantage, -1.0), 1.0) * tried_mw / range_mw
        step = min(max(step, min(-agent.share, 0.0)), max(1 - agent.share, 0.0))
        for tile in self.tiles[index]:
            self.policy[tile, index] += step / TILINGS


@kernel
def _find_rewards(actors: Actors, index: int) -> None:
    """A try changes the unit's own objectives, and saves the others a price for each MW.

    The units take turns at being replayed, which gives their rewards exactly, and the hour's price.
    """
    environment, agents, hour = actors.environment, actors.agents, actors.environment.now[0].hour
    power_mw, premiums, first = environment.power_mw[hour], actors.premiums[hour], agents[index]
    worth, price, replays = _worth(actors, index, power_mw), 0.0, 0
    start, most = REPLAYS * (first.episode + hour), PENALTY * first.value_per_mw
    for turn in range(len(agents)):
        own = (start + turn) % len(agents)
        agent, unit = agents[own], environment.system.units[own]
        tried_mw, agent.reward = as_asked_mw(actors.layer, environment, own) - agent.greedy_mw, 0.0
        if own == environment.system.slack or tried_mw == 0:
            continue
        saved = physics.weighted(unit, power_mw[own] - tried_mw, agent.cost, agent.emissions)
        saved -= physics.weighted(unit, power_mw[own], agent.cost, agent.emissions)
        if replays >= REPLAYS and actors.layer is not None:  # with none, no one price fits
            agent.reward = saved + (price + premiums[own]) * tried_mw
            continue
        for other in range(len(agents)):
            actors.replayed_mw[other] = as_asked_mw(actors.layer, environment, other)
        actors.replayed_mw[own] = agent.greedy_mw
        secure(actors.layer, environment, actors.replayed_mw)
        agent.reward, replays = worth - _worth(actors, own, actors.replayed_mw), replays + 1
        error = min(max((agent.reward - saved) / tried_mw, -most), most) - price - premiums[own]
        premiums[own] += PREMIUM_RATE * error * (replays > 1)
        price += error / replays


@kernel
def _tile(share: float, tiles: int, offset: int) -> int:
    """A state beyond those of training takes the outermost tile."""
    return int(min(max(share, 0.0), 1.0) * tiles + offset / TILINGS)


@kernel
def _worth(actors: Actors, index: int, power_mw: Floats) -> float:
    """Minus the current hour's weighted objectives and violations, at these balanced outputs."""
    environment, agent, value = actors.environment, actors.agents[index], 0.0
    for other, unit in enumerate(environment.system.units):
        value += physics.weighted(unit, power_mw[other], agent.cost, agent.emissions)
    fined_mw = violation_mw(environment, power_mw) + _risk_mw(actors.layer, environment, power_mw)
    return -value - PENALTY * agent.value_per_mw * fined_mw


@kernel
def _risk_mw(layer: Layer | None, environment: Environment, power_mw: Floats) -> float:
    """How far the slack and the joint ramp are inside the margins of agents who have no layer."""
    if layer is not None:
        return 0.0
    slack = environment.system.slack
    unit, previous_mw = environment.system.units[slack], environment.previous_mw[slack]
    low_mw, high_mw = constraints.allowed_mw(unit, previous_mw)
    room_mw = min(power_mw[slack] - low_mw, high_mw - power_mw[slack])
    risk_mw = max(SLACK_MARGIN * (high_mw - low_mw) - room_mw, 0.0)
    return risk_mw + shortfalls_mw(environment, power_mw, RAMP_MARGIN)


def create_actors(
    method: Actor,
    weights: tuple[float, float],
    environment: Environment,
    training_mw: Floats,
    layer: Layer | None,
    seeds: np.random.SeedSequence,
) -> Actors:
    """The tiles span the days of `training_mw`. Policies start as an even sharing of the demand."""
    units = environment.system.units
    agents, count = np.zeros(len(units), ACTOR), len(units)
    agents["cost"], agents["emissions"] = weights
    agents["value_per_mw"], agents["alpha"] = scales.value_per_mw(units, weights), method.alpha
    agents["spread"], agents["last_spread"] = method.spread, method.spread / SPREAD_FALL
    agents["spread_factor"] = SPREAD_FALL ** (-1 / method.episodes)
    least_mw = training_mw.min() - units["p_max_mw"][units["renewable"]].sum()
    span_mw = training_mw.max() - least_mw or 1.0
    changes_mw = np.diff(training_mw, append=training_mw[:, -1:])
    agents["least_demand_mw"], agents["demand_span_mw"] = least_mw, span_mw
    agents["least_change_mw"], agents["change_span_mw"] = changes_mw.min(), np.ptp(changes_mw) or 1

    columns, _, tilings = np.indices((DEMAND_TILES + 1, CHANGE_TILES + 1, TILINGS)).reshape(3, -1)
    middles_mw = least_mw + span_mw * (columns + 0.5 - tilings / TILINGS) / DEMAND_TILES
    shares = scales.even_share(units[~units["renewable"]], middles_mw)
    policy = np.where(units["renewable"], 1.0, shares[:, None]) / TILINGS
    streams, premiums = create_streams(seeds, count), np.zeros_like(environment.power_mw)
    tiles = np.zeros((count, TILINGS), np.int64)
    return Actors(environment, agents, policy, streams, layer, premiums, tiles, np.zeros(count))
