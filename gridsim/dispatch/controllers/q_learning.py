"""Q-learning generators (chapter 4), and their lexicographic form (chapter 5)."""

from typing import NamedTuple

import numpy as np

from gridsim.dispatch.constraints import allowed_mw, permitted_mw, ramped_mw
from gridsim.dispatch.controllers import rewards
from gridsim.dispatch.controllers.favourites import best_within, note_update, remember, still_leads
from gridsim.dispatch.controllers.levels import LEVELS, allowed_levels, level_mw, nearest_level
from gridsim.dispatch.environment import Environment
from gridsim.engine.kernels import Floats, Ints, Record, Records, kernel, kernel_methods, layout
from gridsim.engine.random import Streams, uniform
from gridsim.learning.lexicographic import rank_by
from gridsim.learning.q import best_value, nearby, one_worth, updated_q

OBJECTIVES = ("cost", "emissions", "penalty")
COST, EMISSIONS, PENALTY = range(3)
TIED = -1

LEARNER = layout(
    reward=int,
    baseline_share=float,
    episodes_left=int,  # until epsilon, reach and penalty stop changing by their factors
    **dict.fromkeys(["cost", "emissions", "penalty", "alpha", "gamma", "epsilon", "reach"], float),
    **dict.fromkeys(["epsilon_factor", "reach_factor", "penalty_factor", "vector_gamma"], float),
    **dict.fromkeys(["hypervolume", "prices_slack", "sees_output", "starts_mid_range"], bool),
    # What `learn` found in the next state, if the next decision can use it; otherwise `high` is 0.
    **dict.fromkeys(["low", "high", "level"], int),  # `level` is TIED if several are best
    **dict.fromkeys(["start", "stop"], int),  # the span of those that are
    leading=float,  # and their score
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
    held: Floats  # by hour, unit and objective: the difference reward's counterfactual
    # Empty unless the agents are lexicographic, when `q` only breaks their ties.
    goals: Records  # the objectives, most important first
    vector_q: Floats  # by state, unit, goal and action
    first_favourites: Records  # by state and unit, on the first objective alone
    scores: Floats  # by unit and action, of the state last scored

    def plan(self, index: int) -> None:
        """These agents make no plans."""

    def decide(self, index: int) -> float:
        environment, agent, streams = self.environment, self.agents[index], self.streams
        unit, previous_mw = environment.system.units[index], environment.previous_mw[index]
        if agent.starts_mid_range:
            previous_mw = _start_mw(unit, previous_mw)
        state = _state(self, index, environment.now[0].hour, previous_mw)
        if not agent.high:
            _search(self, index, state, previous_mw)
        low, high, level = agent.low, agent.high, _best_level(self, index, state)
        agent.high = 0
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
        held = self.held[environment.now[0].hour, index]
        return rewards.reward(environment, self.agents[index], index, held_mw, held)

    def learn(self, index: int, reward: float) -> None:
        """Update the value of the output that the unit really gave."""
        environment, agent = self.environment, self.agents[index]
        unit, hour = environment.system.units[index], environment.now[0].hour
        power_mw, last = environment.power_mw[hour, index], hour + 1 == len(environment.demand_mw)
        state = _state(self, index, hour, environment.previous_mw[index])
        action = nearest_level(unit, power_mw) if self.chosen[index] < 0 else self.chosen[index]
        next_state = -1
        if not last and (agent.gamma > 0 or len(self.goals)):
            next_state = _state(self, index, hour + 1, power_mw)
            _search(self, index, next_state, power_mw)

        if len(self.goals):
            _learn_each_objective(self, index, state, action, next_state)
        if not len(self.goals) or agent.reward == rewards.DIFFERENCE:
            q, best_next = self.q[state, index], 0.0
            if next_state >= 0 and agent.gamma:
                allowed = self.q[next_state, index, agent.low : agent.high]
                best_next = best_value(allowed) if len(self.goals) else agent.leading
            q[action] = updated_q(q[action], reward, best_next, agent.alpha, agent.gamma)
            note_update(self.favourites[state, index], action, q[action])
        # Your own code, this update or a renewable's next range could change what was found.
        if not environment.now[0].seal or next_state == state or unit.renewable:
            agent.high = 0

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
def _threshold(learners: Learners, rank: int) -> float:
    """The Q-value that is good enough, given what the team has spent today."""
    goal = learners.goals[rank]
    return _objective(learners.environment.totals[0], goal.objective) - goal.threshold


@kernel
def _search(learners: Learners, index: int, state: int, previous_mw: float) -> None:
    """Leave the allowed levels, and the best of them, in the agent's record."""
    agent, favourite = learners.agents[index], learners.favourites[state, index]
    low, high = allowed_levels(learners.environment.system.units[index], previous_mw)
    agent.low, agent.high, agent.start, agent.stop = low, high, low, high
    if len(learners.goals):
        agent.level = _lexicographic_level(learners, index, state, low, high)
    else:
        seal = learners.environment.now[0].seal
        agent.leading = best_within(learners.q[state, index], low, high, favourite, seal)
        agent.level = favourite.action if agent.leading > favourite.rival else TIED


@kernel
def _lexicographic_level(learners: Learners, index: int, state: int, low: int, high: int) -> int:
    """Algorithm 1. Most often the last winner still wins, or the first objective decides alone."""
    q, vector_q = learners.q[state, index], learners.vector_q[state, index]
    winner, first = learners.favourites[state, index], learners.first_favourites[state, index]
    agent, seal = learners.agents[index], learners.environment.now[0].seal
    bar = _threshold(learners, 0)
    wins = still_leads(winner, q, low, high, seal) & (bar >= winner.bar)
    for rank in range(len(learners.goals)):
        wins &= vector_q[rank, winner.action] >= _threshold(learners, rank)
    if wins:
        return int(winner.action)
    if min(best_within(vector_q[0], low, high, first, seal), bar) > first.rival:
        return int(first.action)

    # Only the span of the actions that lead on the first objective needs ranking on the others.
    first_q, enough = vector_q[0], min(vector_q[0, first.action], bar)
    start, stop = low, high
    while first_q[start] < enough:
        start += 1
    while first_q[stop - 1] < enough:
        stop -= 1
    scores, leading = learners.scores[index, start:stop], -np.inf
    for rank in range(len(learners.goals)):
        leading = rank_by(vector_q[rank, start:stop], _threshold(learners, rank), scores, leading)
    agent.leading, agent.start, agent.stop = leading, start, stop
    if agent.reward == rewards.DIFFERENCE:
        agent.leading = rank_by(q[start:stop], np.inf, scores, leading)
        level, rival = start, -np.inf
        while scores[level - start] < agent.leading:
            level += 1
        for other in range(start, stop):
            rival = max(rival, q[other] if (first_q[other] >= bar) & (other != level) else rival)
        remember(winner, level, rival, low, high, seal)
        winner.bar = bar
    return TIED


@kernel
def _best_level(learners: Learners, index: int, state: int) -> int:
    """Of the last search, with ties broken at random."""
    agent = learners.agents[index]
    if agent.level != TIED:
        return agent.level
    scores = learners.scores[index] if len(learners.goals) else learners.q[state, index]
    span = scores[agent.start : agent.stop]
    return agent.start + one_worth(agent.leading, span, learners.streams, index)


@kernel
def _learn_each_objective(
    learners: Learners, index: int, state: int, action: int, next_state: int
) -> None:
    """Eqs. 5.4 and 5.6. All follow the best next action, if there is a next state."""
    environment, agent = learners.environment, learners.agents[index]
    next_action = _best_level(learners, index, next_state) if next_state >= 0 else 0
    for rank, goal in enumerate(learners.goals):
        q = learners.vector_q[state, index, rank]
        reward = -_objective(environment.by_hour[environment.now[0].hour], goal.objective)
        best_next = (
            learners.vector_q[next_state, index, rank, next_action] if next_state >= 0 else 0.0
        )
        q[action] = updated_q(q[action], reward, best_next, agent.alpha, agent.vector_gamma)
    first_q = learners.vector_q[state, index, 0, action]
    note_update(learners.first_favourites[state, index], action, first_q)
