"""Distributed W-Learning (Dusparic and Cahill 2009, as used by Taylor et al. 2014, section II-C).

An agent's first policies are local: its own objectives. The rest are remote: each pairs the states
and rewards of a neighbour's local policy with this agent's actions.
"""

from typing import NamedTuple

import numpy as np

from gridsim.comms.channel import NONE, Channel, gets_through
from gridsim.engine.kernels import Floats, Record, Records, kernel, layout
from gridsim.engine.random import Streams, choice, uniform
from gridsim.engine.rows import prefetch
from gridsim.learning.q import updated_q
from gridsim.learning.w import updated_w

FIRST_NEWS = 1.0  # a value that becomes known is news, even if it is zero

SETTINGS = layout(
    **dict.fromkeys(["alpha", "w_alpha", "gamma", "epsilon", "temperature", "cooperation"], float),
    average_first=bool,
    pass_ties=bool,  # whether a winner that rates several actions best lets the next policy choose
)
LEARNER = layout(
    action=int,
    winner=int,
    turns=int,  # in training
    awaiting_next_state=bool,
    absent=bool,  # it has yet to join, and takes in nothing
    asks_left=np.int8,  # turns in which a newcomer still asks its neighbours for what they know
)
POLICY = layout(state=np.int32, last_state=np.int32, suggestion=np.int32, reward=float)
STATUS = layout(state=np.int32, reward=float)  # of one local policy; the state is NONE at rest
MESSAGE = layout(
    due_step=int, policy=np.int32, state=np.int32, column=np.int32, scale=float, value=float
)
CELL = layout(
    value=float,
    visits=np.int32,  # updates from the agent's own experience
    received=bool,  # whether a neighbour has given a value
)


class Learners(NamedTuple):
    """Policy `(1 + n) * count_local + p` is the remote copy of policy p of neighbour n."""

    settings: Records
    agents: Records
    channel: Channel
    policies: Records  # by agent and policy
    tables: Records  # cells by agent, policy and state: Q for each action, and then W
    news: Floats  # by agent, local policy, Q or W, and state: the change since it was last sent
    streams: Streams


class SizedLearners(Learners):
    """The rules are compiled for its numbers of policies, states and actions, and then unroll."""

    sized = ("policies", "tables", "news")


@kernel
def count_local(learners: Learners) -> int:
    """An agent's local policies."""
    return learners.news.shape[1]


@kernel
def fetch_tables(learners: Learners, agent: int) -> None:
    """Ahead of an agent's turn: a large team's tables do not fit in the processor's cache."""
    for number, policy in enumerate(learners.policies[agent]):
        prefetch(learners.tables[agent, number, max(policy.last_state, 0)])


@kernel
def hear_neighbours(learners: Learners, agent: int) -> None:
    """Remote policies take each neighbour's posted states and rewards, unless those are lost."""
    channel, policies = learners.channel, learners.policies[agent]
    local = count_local(learners)
    for place in range(len(policies) // local - 1):
        neighbour = channel.neighbours[agent, place]
        heard = neighbour != NONE and gets_through(channel.link, agent)
        for number, theirs in enumerate(channel.statuses[-1, neighbour]):
            ours = policies[(1 + place) * local + number]
            ours.state, ours.reward = theirs.state if heard else NONE, theirs.reward


@kernel
def arbitrate(learners: Learners, agent: int, exploring: float) -> int:
    """The suggestion of the policy of highest W, with remote W scaled by the cooperation.

    A policy that prefers no action abstains. The action is random, and the winner NONE, if all
    abstain or the agent explores, which it does with the probability `exploring` times epsilon.
    """
    settings, actions = learners.settings[0], learners.tables.shape[3] - 1
    action, winner, highest = NONE, NONE, -np.inf
    for number, policy in enumerate(learners.policies[agent]):
        policy.suggestion = NONE
        if policy.state <= NONE:  # and so Numba need not test the index
            continue
        cells = learners.tables[agent, number, policy.state]
        policy.suggestion = _suggestion(cells)
        if settings.temperature and exploring:
            policy.suggestion = _boltzmann(
                cells, settings.temperature, uniform(learners.streams, agent)
            )
        weight = 1.0 if number < count_local(learners) else settings.cooperation
        w = weight * cells[actions].value
        if (w > highest) & (policy.suggestion != NONE):
            action, winner, highest = policy.suggestion, number, w
    if settings.pass_ties and winner != NONE and not (settings.temperature and exploring):
        action = _break_ties(learners, agent, winner, exploring > 0)
    epsilon = exploring * settings.epsilon
    if winner == NONE or (exploring > 0 and uniform(learners.streams, agent) < epsilon):
        action, winner = choice(learners.streams, agent, actions), NONE
    learners.agents[agent].winner = winner
    return action


@kernel
def _best_among(cells: Records, allowed: int) -> int:
    """The allowed actions of highest Q. Each set has a bit for each action."""
    best, highest = 0, -np.inf
    for action in range(len(cells) - 1):
        if allowed >> action & 1 and cells[action].value >= highest:
            best = best * (cells[action].value == highest) | 1 << action
            highest = cells[action].value
    return best


@kernel
def _break_ties(learners: Learners, agent: int, winner: int, exploring: bool) -> int:
    """The policy of highest W that can tell the winner's best actions apart does so, and so on.

    Of those that are left, an agent that is not exploring takes one that the winner has tried.
    """
    settings, policies, tables = learners.settings[0], learners.policies[agent], learners.tables
    own = tables[agent, winner, policies[winner].state]
    allowed, before = _best_among(own, -1), 0
    while allowed & allowed - 1 and allowed != before:
        before, highest = allowed, -np.inf
        for number, policy in enumerate(policies):
            if policy.suggestion != NONE:
                cells = tables[agent, number, policy.state]
                weight = 1.0 if number < count_local(learners) else settings.cooperation
                w, best = weight * cells[-1].value, _best_among(cells, before)
                if w > highest and best != before:
                    allowed, highest = best, w
    chosen = NONE
    for action in range(len(own) - 1):
        if allowed >> action & 1 and (chosen == NONE or not (exploring or updates(own[chosen]))):
            chosen = action
    return chosen


@kernel
def _suggestion(cells: Records) -> int:
    """The first action of highest Q, or NONE if all are equal."""
    action, highest, lowest = 0, cells[0].value, cells[0].value
    for other in range(1, len(cells) - 1):
        q = cells[other].value
        action = other if q > highest else action
        highest, lowest = max(highest, q), min(lowest, q)
    return action if highest > lowest else NONE


@kernel
def _boltzmann(cells: Records, temperature: float, draw: float) -> int:
    """An action, with odds of exp(Q / temperature). `draw` is uniform from 0 to 1."""
    highest, total = cells[max(_suggestion(cells), 0)].value, 0.0
    for action in range(len(cells) - 1):
        total += np.exp((cells[action].value - highest) / temperature)
    for action in range(len(cells) - 2):
        draw -= np.exp((cells[action].value - highest) / temperature) / total
        if draw < 0:
            return action
    return len(cells) - 2


@kernel
def remember(learners: Learners, agent: int, action: int) -> None:
    """Keep the action that was executed, until the states that it led to are known."""
    for policy in learners.policies[agent]:
        policy.last_state = policy.state
    learners.agents[agent].action, learners.agents[agent].awaiting_next_state = action, True
    post(learners, agent)


@kernel
def post(learners: Learners, agent: int) -> None:
    """Show the neighbours each local policy's state and reward."""
    for number, status in enumerate(learners.channel.statuses[0, agent]):
        policy = learners.policies[agent, number]
        status.state, status.reward = policy.state, policy.reward


@kernel
def rest(learners: Learners, agent: int) -> None:
    """The agent's episode is over: no state follows its last action."""
    learners.agents[agent].awaiting_next_state = False
    for status in learners.channel.statuses[0, agent]:
        status.state = NONE


@kernel
def learn(learners: Learners, agent: int, final: bool) -> None:
    """Every policy learns Q from the action executed. Those that were not obeyed learn W.

    After a final action only local policies learn, as no neighbour has answered it.
    """
    settings, action = learners.settings[0], learners.agents[agent].action
    if not learners.agents[agent].awaiting_next_state:
        return
    learners.agents[agent].awaiting_next_state = False
    w_column, gamma = learners.tables.shape[3] - 1, settings.gamma
    for number in range(count_local(learners) if final else learners.policies.shape[1]):
        policy, table = learners.policies[agent, number], learners.tables[agent, number]
        state, best_next = policy.last_state, 0.0
        if state <= NONE or (policy.state == NONE and number >= count_local(learners)):
            continue
        if gamma > 0 and not final and policy.state != NONE:
            best_next = table[policy.state, max(_suggestion(table[policy.state]), 0)].value
        obeyed = policy.suggestion == NONE or policy.suggestion == action
        if settings.pass_ties and not obeyed:
            obeyed = table[state, action].value == table[state, policy.suggestion].value
        if not obeyed:
            cell, q = table[state, w_column], table[state, policy.suggestion].value
            rate = _rate(settings, settings.w_alpha, cell)
            w = updated_w(cell.value, q, policy.reward, best_next, rate, gamma)
            store(learners, agent, number, state, w_column, w)
            cell.visits += 1
        cell = table[state, action]
        rate = _rate(settings, settings.alpha, cell)
        q = updated_q(cell.value, policy.reward, best_next, rate, gamma)
        store(learners, agent, number, state, action, q)
        cell.visits += 1


@kernel
def _rate(settings: Record, alpha: float, cell: Record) -> float:
    return max(alpha, settings.average_first / (1 + updates(cell)))


@kernel
def updates(cell: Record) -> int:
    """All that neighbours have given counts as one. A value with no updates is unknown."""
    return cell.visits + cell.received


@kernel
def store(
    learners: Learners, agent: int, policy: int, state: int, column: int, value: float
) -> None:
    """Set a Q or W value, and count its change as news for the neighbours."""
    cell = learners.tables[agent, policy, state, column]
    if policy < count_local(learners):
        news = abs(value - cell.value) + (0.0 if updates(cell) else FIRST_NEWS)
        learners.news[agent, policy, int(column == learners.tables.shape[3] - 1), state] += news
    cell.value = value
