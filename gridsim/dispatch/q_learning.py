"""Q-learning generators: their actions, states and rewards (chapter 4)."""

from typing import NamedTuple

import numpy as np

from gridsim.compiled import Floats, Record, Records, kernel, layout
from gridsim.dispatch import physics
from gridsim.dispatch.plant import Plant, slack_if_moved
from gridsim.dispatch.schema import Method, QLearning
from gridsim.learning.q import best_value, epsilon_greedy, updated_q
from gridsim.learning.random import Streams, create_streams

LEVELS = 101
LOCAL, GLOBAL, DIFFERENCE = range(3)
REWARDS = {"local": LOCAL, "global": GLOBAL, "difference": DIFFERENCE}

SETTINGS = layout(
    reward=int,
    **dict.fromkeys(["cost", "emissions", "penalty", "alpha", "gamma"], float),
    **dict.fromkeys(["epsilon", "epsilon_decay"], float),
)
LEARNER = layout(level=int, action=int, held_mw=float, held_value=float)


class Learners(NamedTuple):
    settings: Records
    agents: Records
    q: Floats  # by unit, hour, previous level and action
    streams: Streams


def create_learners(method: Method, plant: Plant, seeds: np.random.SeedSequence) -> Learners:
    """The tables are empty unless the method is Q-learning."""
    hours, units = plant.power_mw.shape
    settings = np.zeros(1, SETTINGS)
    if isinstance(method, QLearning):
        values = dict(method) | dict(method.weights) | {"reward": REWARDS[method.reward]}
        settings[0] = tuple(values[name] for name in SETTINGS.names or ())
    q = np.zeros((units * isinstance(method, QLearning), hours, LEVELS, LEVELS))
    return Learners(settings, np.zeros(units, LEARNER), q, create_streams(seeds, units))


@kernel
def level_mw(unit: Record, level: int) -> float:
    """Eq. 4.9."""
    return unit.p_min_mw + level * (unit.p_max_mw - unit.p_min_mw) / (LEVELS - 1)


@kernel
def allowed_levels(unit: Record, previous_mw: float) -> tuple[int, int]:
    """The first level within the ramp window, and one past the last (eq. 2.30)."""
    spacing_mw = (unit.p_max_mw - unit.p_min_mw) / (LEVELS - 1)
    if spacing_mw == 0:
        return 0, 1
    if np.isnan(previous_mw):
        return 0, LEVELS
    low = np.ceil((previous_mw - unit.ramp_down_mw - unit.p_min_mw) / spacing_mw - 1e-9)
    high = np.floor((previous_mw + unit.ramp_up_mw - unit.p_min_mw) / spacing_mw + 1e-9)
    low = min(max(low, 0.0), LEVELS - 1.0)
    return int(low), int(min(max(high, low), LEVELS - 1.0)) + 1


@kernel
def _weighted(settings: Record, cost: float, emissions: float, penalty: float) -> float:
    """Eq. 4.7."""
    return -(settings.cost * cost + settings.emissions * emissions + settings.penalty * penalty)


@kernel
def _value(plant: Plant, settings: Record, index: int) -> float:
    own = plant.by_unit[index]
    return _weighted(settings, own.cost, own.emissions, own.penalty)


@kernel
def reward(plant: Plant, learners: Learners, index: int) -> float:
    """L (eq. 4.6), G (eq. 4.1), or D against having held the previous output (eq. 4.2)."""
    settings, agent, system = learners.settings[0], learners.agents[index], plant.system
    if settings.reward == LOCAL:
        return _value(plant, settings, index)
    if settings.reward == GLOBAL:
        total = 0.0
        for unit in range(len(system.units)):
            total += _value(plant, settings, unit)
        return total
    slack = system.units[system.slack]
    change_mw = agent.held_mw - plant.power_mw[plant.now[0].hour, index]
    slack_mw, unmet_mw = slack_if_moved(plant, index, change_mw)
    limit_mw, ramp_mw = physics.violations_mw(slack, slack_mw, plant.previous_mw[system.slack])
    held = agent.held_value + _weighted(
        settings,
        physics.cost(slack, slack_mw),
        physics.emissions(slack, slack_mw),
        physics.penalty(limit_mw + unmet_mw, ramp_mw),
    )
    return _value(plant, settings, index) + _value(plant, settings, system.slack) - held


@kernel
def observe(plant: Plant, learners: Learners, index: int) -> None:
    """The state is the hour and the previous level. A day starts from mid-range if it is free."""
    unit, agent = plant.system.units[index], learners.agents[index]
    if plant.now[0].hour > 0:
        agent.level, agent.held_mw = agent.action, plant.previous_mw[index]
        agent.held_value = _value(plant, learners.settings[0], index)
        return
    agent.level = LEVELS // 2
    agent.held_mw = level_mw(unit, agent.level) if np.isnan(unit.initial_mw) else unit.initial_mw
    cost, emissions = physics.cost(unit, agent.held_mw), physics.emissions(unit, agent.held_mw)
    agent.held_value = _weighted(learners.settings[0], cost, emissions, 0.0)


@kernel
def decide(plant: Plant, learners: Learners, index: int) -> float:
    unit, agent, now = plant.system.units[index], learners.agents[index], plant.now[0]
    low, high = allowed_levels(unit, plant.previous_mw[index])
    epsilon = learners.settings[0].epsilon * now.learning
    values = learners.q[index, now.hour, agent.level, low:high]
    agent.action = low + epsilon_greedy(values, epsilon, learners.streams, index)
    return level_mw(unit, agent.action)


@kernel
def learn(plant: Plant, learners: Learners, index: int, reward: float) -> None:
    settings, agent, hour = learners.settings[0], learners.agents[index], plant.now[0].hour
    best_next = 0.0
    if settings.gamma > 0 and hour + 1 < len(plant.demand_mw):
        low, high = allowed_levels(plant.system.units[index], plant.power_mw[hour, index])
        best_next = best_value(learners.q[index, hour + 1, agent.action, low:high])
    values = learners.q[index, hour, agent.level]
    values[agent.action] = updated_q(
        values[agent.action], reward, best_next, settings.alpha, settings.gamma
    )


@kernel
def decay(learners: Learners) -> None:
    learners.settings[0].epsilon *= learners.settings[0].epsilon_decay
