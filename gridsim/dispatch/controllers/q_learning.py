"""Q-learning generators (chapter 4), and their lexicographic form (chapter 5)."""

from typing import NamedTuple

import numpy as np

from gridsim.dispatch.constraints import allowed_mw, permitted_mw, ramped_mw
from gridsim.dispatch.controllers import rewards
from gridsim.dispatch.controllers.favourites import best_within, note_update
from gridsim.dispatch.controllers.levels import LEVELS, allowed_levels, level_mw, nearest_level
from gridsim.dispatch.environment import Environment
from gridsim.engine.kernels import Floats, Ints, Record, Records, kernel, kernel_methods, layout
from gridsim.engine.random import Streams, uniform
from gridsim.learning.lexicographic import rank_by
from gridsim.learning.q import nearby, one_worth, updated_q

OBJECTIVES = ("cost", "emissions", "penalty")
COST, EMISSIONS, PENALTY = range(3)

LEARNER = layout(
    reward=int,
    baseline_share=float,
    episodes_left=int,  # until epsilon, reach and penalty stop changing by their factors
    **dict.fromkeys(["cost", "emissions", "penalty", "alpha", "gamma", "epsilon", "reach"], float),
    **dict.fromkeys(["epsilon_factor", "reach_factor", "penalty_factor", "vector_gamma"], float),
    **dict.fromkeys(["hypervolume", "prices_slack", "sees_output", "starts_mid_range"], bool),
    scored=bool,  # `learn` has left the scores that the next decision needs
    leading=float,  # the highest of them
)
GOAL = layout(objective=int, threshold=float)


@kernel_methods
class Learners(NamedTuple):
    environment: Environment
    agents: Records
    contexts: Ints  # by hour: the part of the state that all agents share
    q: Floats  # by state, unit and action, so that an hour reads memory in order
    favourites: Records  # by state and unit
    streams: Streams
    chosen: Ints  # by unit: the level picked, if a zone may have moved its output; otherwise -1
    # Empty unless the agents are lexicographic, when `q` only breaks their ties.
    goals: Records  # the objectives, most important first
    vector_q: Floats  # by state, unit, goal and action
    scores: Floats  # by unit and action, of the state last scored

    def plan(self, index: int) -> None:
        """These agents make no plans."""

    def decide(self, index: int) -> float:
        environment, agent, streams = self.environment, self.agents[index], self.streams
        unit, previous_mw = environment.system.units[index], environment.previous_mw[index]
        if agent.starts_mid_range:
            previous_mw = _start_mw(unit, previous_mw)
        low, high = allowed_levels(unit, previous_mw)
        state = _state(self, index, environment.now[0].hour, previous_mw)
        level = _best_level(self, index, state, low, high)
        if uniform(streams, index) < agent.epsilon * environment.now[0].learning:
            level = nearby(level, int(agent.reach), low, high, streams, index)
        power_mw = level_mw(unit, level)
        if unit.zone_count:  # a level in a zone stands for its nearer edge
            power_mw = permitted_mw(unit, power_mw, *allowed_mw(unit, previous_mw))
        self.chosen[index] = level if unit.zone_count else -1
        return ramped_mw(unit, previous_mw, power_mw) if high - low == 1 else power_mw

    def reward(self, index: int) -> float:
        environment = self.environment
        held_mw = _start_mw(environment.system.units[index], environment.previous_mw[index])
        return rewards.reward(environment, self.agents[index], index, held_mw)

    def learn(self, index: int, reward: float) -> None:
        """Update the value of the output that the unit really gave."""
        environment, agent = self.environment, self.agents[index]
        unit, hour = environment.system.units[index], environment.now[0].hour
        power_mw, last = environment.power_mw[hour, index], hour + 1 == len(environment.demand_mw)
        state = _state(self, index, hour, environment.previous_mw[index])
        action = nearest_level(unit, power_mw) if self.chosen[index] < 0 else self.chosen[index]
        next_state = low = high = 0
        if not last and (agent.gamma > 0 or len(self.goals)):
            next_state = _state(self, index, hour + 1, power_mw)
            low, high = allowed_levels(unit, power_mw)

        if len(self.goals):
            _learn_each_objective(self, index, state, action, next_state, low, high)
        if not len(self.goals) or agent.reward == rewards.DIFFERENCE:
            q = self.q[state, index]
            best_next = _best_q(self, index, next_state, low, high) if high and agent.gamma else 0.0
            q[action] = updated_q(q[action], reward, best_next, agent.alpha, agent.gamma)
            note_update(self.favourites[state, index], action, q[action])

        if last and agent.episodes_left:
            agent.episodes_left -= 1
            agent.epsilon *= agent.epsilon_factor
            agent.reach *= agent.reach_factor
            agent.penalty *= agent.penalty_factor


@kernel
def _start_mw(unit: Record, previous_mw: float) -> float:
    return level_mw(unit, LEVELS // 2) if np.isnan(previous_mw) else previous_mw


@kernel
def _state(learners: Learners, index: int, hour: int, previous_mw: float) -> int:
    """Eq. 2.28, or the context alone."""
    if not learners.agents[index].sees_output:
        return learners.contexts[hour]
    unit = learners.environment.system.units[index]
    return learners.contexts[hour] * LEVELS + nearest_level(unit, _start_mw(unit, previous_mw))


@kernel
def _objective(objectives: Record, which: int) -> float:
    if which == COST:
        return objectives.cost
    return objectives.emissions if which == EMISSIONS else objectives.penalty


@kernel
def _score_lexicographically(
    learners: Learners, index: int, state: int, low: int, high: int
) -> float:
    """Score the actions, given what the team has left of each threshold. Returns the highest."""
    scores, leading = learners.scores[index, low:high], -np.inf
    for rank, goal in enumerate(learners.goals):
        left = goal.threshold - _objective(learners.environment.totals[0], goal.objective)
        leading = rank_by(learners.vector_q[state, index, rank, low:high], -left, scores, leading)
    if learners.agents[index].reward == rewards.DIFFERENCE:
        leading = rank_by(learners.q[state, index, low:high], np.inf, scores, leading)
    return leading


@kernel
def _best_q(learners: Learners, index: int, state: int, low: int, high: int) -> float:
    favourite, seal = learners.favourites[state, index], learners.environment.now[0].seal
    return best_within(learners.q[state, index], low, high, favourite, seal)


@kernel
def _best_level(learners: Learners, index: int, state: int, low: int, high: int) -> int:
    agent, streams = learners.agents[index], learners.streams
    if len(learners.goals):
        if not agent.scored:
            agent.leading = _score_lexicographically(learners, index, state, low, high)
        agent.scored = False
        return low + one_worth(agent.leading, learners.scores[index, low:high], streams, index)
    best, favourite = _best_q(learners, index, state, low, high), learners.favourites[state, index]
    if best > favourite.rival:
        return int(favourite.action)
    return low + one_worth(best, learners.q[state, index, low:high], streams, index)


@kernel
def _learn_each_objective(
    learners: Learners, index: int, state: int, action: int, next_state: int, low: int, high: int
) -> None:
    """Eqs. 5.4 and 5.6. All follow the best next action, of those from `low` up to `high`."""
    environment, agent = learners.environment, learners.agents[index]
    next_action = _best_level(learners, index, next_state, low, high) if high else 0
    same_levels = not environment.system.units[index].renewable  # its range changes with the hour
    agent.scored = environment.now[0].seal > 0 and high > 0 and next_state != state and same_levels
    for rank, goal in enumerate(learners.goals):
        q = learners.vector_q[state, index, rank]
        reward = -_objective(environment.by_hour[environment.now[0].hour], goal.objective)
        best_next = learners.vector_q[next_state, index, rank, next_action] if high else 0.0
        q[action] = updated_q(q[action], reward, best_next, agent.alpha, agent.vector_gamma)
