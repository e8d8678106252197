"""Q-learning generators (chapter 4)."""

from typing import Any, NamedTuple

import numpy as np

from gridsim.dispatch.constraints import allowed_mw, permitted_mw, ramped_mw
from gridsim.dispatch.controllers import rewards
from gridsim.dispatch.controllers.favourites import TIED, best_within, break_tie, note_update
from gridsim.dispatch.controllers.levels import LEVELS, allowed_levels, level_mw, nearest_level
from gridsim.dispatch.environment import Environment
from gridsim.engine.kernels import Floats, Ints, Record, Records, kernel, kernel_methods, layout
from gridsim.engine.random import Streams, uniform
from gridsim.learning.q import nearby, updated_q

LEARNER = layout(
    reward=int,
    baseline_share=float,
    episodes_left=int,  # until epsilon, reach and penalty stop changing by their factors
    **dict.fromkeys(["cost", "emissions", "penalty", "alpha", "gamma", "epsilon", "reach"], float),
    **dict.fromkeys(["epsilon_factor", "reach_factor", "penalty_factor", "vector_gamma"], float),
    **dict.fromkeys(["hypervolume", "prices_slack", "sees_output", "starts_mid_range"], bool),
    looks_ahead=bool,  # whether an update needs the next state
    # What `learn` found in the next state, if the next decision can use it; otherwise `high` is 0.
    **dict.fromkeys(["low", "high", "level"], int),  # `level` is TIED if several are best
    **dict.fromkeys(["start", "stop"], int),  # the span of those that are
    leading=float,  # and their score
)


@kernel_methods
class Learners(NamedTuple):
    environment: Environment
    agents: Records
    contexts: Ints  # by hour: the part of the state that all agents share
    q: Floats  # by state, unit and action, so that an hour reads memory in order
    ranking: Any  # `ByValue`, or `ByThresholds`, for which `q` only breaks ties
    streams: Streams
    chosen: Ints  # by unit: the level picked, if a zone may have moved its output; otherwise -1
    held: Floats  # by hour, unit and objective: the difference reward's counterfactual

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
        low, high, level = agent.low, agent.high, self.ranking.pick_best(self, index, state)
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
        if not last and agent.looks_ahead:
            next_state = _state(self, index, hour + 1, power_mw)
            _search(self, index, next_state, power_mw)
        self.ranking.update_values(self, index, state, action, reward, next_state)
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
def _search(learners: Learners, index: int, state: int, previous_mw: float) -> None:
    """Leave the allowed levels, and the best of them, in the agent's record."""
    agent, unit = learners.agents[index], learners.environment.system.units[index]
    agent.low, agent.high = agent.start, agent.stop = allowed_levels(unit, previous_mw)
    agent.level = learners.ranking.find_best(learners, index, state)


@kernel_methods
class ByValue(NamedTuple):
    """Ranks the actions by one Q-value."""

    favourites: Records  # by state and unit

    def find_best(self, learners: Learners, index: int, state: int) -> int:
        agent, favourite = learners.agents[index], self.favourites[state, index]
        q, seal = learners.q[state, index], learners.environment.now[0].seal
        agent.leading = best_within(q, agent.low, agent.high, favourite, seal)
        return int(favourite.action) if agent.leading > favourite.rival else TIED

    def pick_best(self, learners: Learners, index: int, state: int) -> int:
        return break_tie(learners.agents[index], learners.q[state, index], learners.streams, index)

    def update_values(
        self, learners: Learners, index: int, state: int, action: int, reward: float, then: int
    ) -> None:
        """`then` is the next state, which has just been searched, or -1."""
        agent, q = learners.agents[index], learners.q[state, index]
        best_next = agent.leading if then >= 0 else 0.0
        q[action] = updated_q(q[action], reward, best_next, agent.alpha, agent.gamma)
        note_update(self.favourites[state, index], action, q[action])
