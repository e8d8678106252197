"""How thresholded lexicographic generators rank their actions, and learn (chapter 5)."""

from typing import NamedTuple

import numpy as np

from gridsim.dispatch.controllers.favourites import (
    TIED,
    best_within,
    break_tie,
    note_update,
    remember,
    still_leads,
)
from gridsim.dispatch.controllers.q_learning import Learners
from gridsim.dispatch.controllers.rewards import COST, DIFFERENCE, EMISSIONS
from gridsim.engine.kernels import Floats, Record, Records, kernel, kernel_methods, layout
from gridsim.learning.lexicographic import rank_by
from gridsim.learning.q import best_value, updated_q

GOAL = layout(objective=int, threshold=float)


@kernel_methods
class ByThresholds(NamedTuple):
    goals: Records  # the objectives, most important first
    vector_q: Floats  # by state, unit, goal and action
    winners: Records  # favourites by state and unit: on all the objectives, and on the first alone
    firsts: Records
    scores: Floats  # by unit and action, of the state last ranked

    def find_best(self, learners: Learners, index: int, state: int) -> int:
        """Most often the last winner still wins, or the first objective decides alone."""
        agent, seal = learners.agents[index], learners.environment.now[0].seal
        winner, first = self.winners[state, index], self.firsts[state, index]
        vector_q, bar = self.vector_q[state, index], _threshold(learners, 0)
        wins = still_leads(winner, learners.q[state, index], agent.low, agent.high, seal)
        for rank in range(len(self.goals)):
            wins &= vector_q[rank, winner.action] >= _threshold(learners, rank)
        if wins and bar >= winner.bar:
            return int(winner.action)
        enough = min(best_within(vector_q[0], agent.low, agent.high, first, seal), bar)
        if enough > first.rival:
            return int(first.action)
        while vector_q[0, agent.start] < enough:
            agent.start += 1
        while vector_q[0, agent.stop - 1] < enough:
            agent.stop -= 1
        _rank_span(learners, index, state)
        return TIED

    def pick_best(self, learners: Learners, index: int, state: int) -> int:
        return break_tie(learners.agents[index], self.scores[index], learners.streams, index)

    def update_values(
        self, learners: Learners, index: int, state: int, action: int, reward: float, then: int
    ) -> None:
        """Eqs. 5.4 and 5.6. All the objectives follow the best action of the next state."""
        environment, agent = learners.environment, learners.agents[index]
        following = self.pick_best(learners, index, then) if then >= 0 else 0
        for rank, goal in enumerate(self.goals):
            q = self.vector_q[state, index, rank]
            spent = _objective(environment.by_hour[environment.now[0].hour], goal.objective)
            best_next = self.vector_q[then, index, rank, following] if then >= 0 else 0.0
            q[action] = updated_q(q[action], -spent, best_next, agent.alpha, agent.vector_gamma)
        note_update(self.firsts[state, index], action, self.vector_q[state, index, 0, action])
        if agent.reward == DIFFERENCE:
            q, best_next = learners.q[state, index], 0.0
            if then >= 0 and agent.gamma:
                best_next = best_value(learners.q[then, index, agent.low : agent.high])
            q[action] = updated_q(q[action], reward, best_next, agent.alpha, agent.gamma)
            note_update(self.winners[state, index], action, q[action])


@kernel
def _rank_span(learners: Learners, index: int, state: int) -> None:
    """Algorithm 1, over the span of the actions that lead on the first objective."""
    ranking, agent, q = learners.ranking, learners.agents[index], learners.q[state, index]
    vector_q, start, stop = ranking.vector_q[state, index], agent.start, agent.stop
    scores, agent.leading = ranking.scores[index, start:stop], -np.inf
    for rank in range(len(ranking.goals)):
        values = vector_q[rank, start:stop]
        agent.leading = rank_by(values, _threshold(learners, rank), scores, agent.leading)
    if agent.reward == DIFFERENCE:
        agent.leading = rank_by(q[start:stop], np.inf, scores, agent.leading)
        winner, level, rival = ranking.winners[state, index], start, -np.inf
        while scores[level - start] < agent.leading:
            level += 1
        winner.bar = bar = _threshold(learners, 0)
        for other in range(start, stop):
            rival = max(
                rival, q[other] if (vector_q[0, other] >= bar) & (other != level) else rival
            )
        remember(winner, level, rival, agent.low, agent.high, learners.environment.now[0].seal)


@kernel
def _threshold(learners: Learners, rank: int) -> float:
    """The Q-value that is good enough, given what the team has spent today."""
    goal = learners.ranking.goals[rank]
    return _objective(learners.environment.totals[0], goal.objective) - goal.threshold


@kernel
def _objective(objectives: Record, which: int) -> float:
    if which == COST:
        return objectives.cost
    return objectives.emissions if which == EMISSIONS else objectives.penalty
