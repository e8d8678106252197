"""Distributed W-Learning (Dusparic and Cahill 2009, as used by Taylor et al. 2014, section II-C).

An agent's first policies are local: its own objectives. The rest are remote: each pairs the states
and rewards of a neighbour's local policy with this agent's actions.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridsim.compiled import Bools, Floats, Ints, Records, kernel, layout
from gridsim.learning.q import best_value, updated_q
from gridsim.learning.random import Streams, choice, create_streams, uniform
from gridsim.learning.w import updated_w

NONE = -1  # no state, suggestion, winner or neighbour
FIRST_NEWS = 1.0  # a value that becomes known is news, even if it is zero

SETTINGS = layout(alpha=float, gamma=float, epsilon=float, cooperation=float, local_policies=int)
LEARNER = layout(action=int, winner=int, awaiting_next_state=bool)
POLICY = layout(state=np.int32, last_state=np.int32, suggestion=np.int32, reward=float)


class Learners(NamedTuple):
    """Policy `(1 + n) * local_policies + p` is the remote copy of policy p of neighbour n."""

    settings: Records
    agents: Records
    neighbours: Ints  # by agent, padded with NONE
    policies: Records  # by agent and policy
    values: Floats  # by agent, policy and state: Q for each action, and then W
    visits: NDArray[np.int32]  # as values: updates from the agent's own experience
    received: Bools  # as values: whether a neighbour has given a value
    news: Floats  # by agent, local policy, Q or W, and state: the change since it was last sent
    streams: Streams


def create_learners(
    settings: Records,
    neighbours: Ints,
    states: int,
    actions: int,
    seeds: np.random.SeedSequence,
) -> Learners:
    agents, local = len(neighbours), int(settings["local_policies"][0])
    remote = local * neighbours.shape[1] if settings["cooperation"][0] > 0 else 0
    shape = (agents, local + remote, states, actions + 1)
    learners = Learners(
        settings,
        np.zeros(agents, LEARNER),
        neighbours,
        np.zeros(shape[:2], POLICY),
        np.zeros(shape),
        np.zeros(shape, np.int32),
        np.zeros(shape, np.bool_),
        np.zeros((agents, local, 2, states)),
        create_streams(seeds, agents),
    )
    learners.policies["state"] = learners.agents["winner"] = NONE
    return learners


@kernel
def hear_neighbours(learners: Learners, agent: int) -> None:
    """Remote policies take the latest state and reward of each neighbour that is still acting."""
    local, policies = learners.settings[0].local_policies, learners.policies[agent]
    for place in range(len(policies) // local - 1):
        neighbour = learners.neighbours[agent, place]
        acting = neighbour != NONE and learners.agents[neighbour].awaiting_next_state
        for number in range(local):
            ours, theirs = policies[(1 + place) * local + number], learners.policies[neighbour]
            ours.state = theirs[number].state if acting else NONE
            ours.reward = theirs[number].reward


@kernel
def arbitrate(learners: Learners, agent: int, exploring: float) -> int:
    """The suggestion of the policy of highest W, with remote W scaled by the cooperation.

    A policy that prefers no action abstains. The action is random, and the winner NONE, if all
    abstain or the agent explores, which it does with the probability `exploring` times epsilon.
    """
    settings, actions = learners.settings[0], learners.values.shape[3] - 1
    action, winner, highest = NONE, NONE, -np.inf
    for number, policy in enumerate(learners.policies[agent]):
        policy.suggestion = NONE
        if policy.state == NONE:
            continue
        values = learners.values[agent, number, policy.state]
        policy.suggestion = _suggestion(values[:actions])
        w = values[actions] * (1.0 if number < settings.local_policies else settings.cooperation)
        if (w > highest) & (policy.suggestion != NONE):
            action, winner, highest = policy.suggestion, number, w
    epsilon = exploring * settings.epsilon
    if winner == NONE or (exploring > 0 and uniform(learners.streams, agent) < epsilon):
        action, winner = choice(learners.streams, agent, actions), NONE
    learners.agents[agent].winner = winner
    return action


@kernel
def _suggestion(q: Floats) -> int:
    """The first action of highest Q, or NONE if all are equal."""
    action, highest, lowest = 0, q[0], q[0]
    for other in range(1, len(q)):
        action = other if q[other] > highest else action
        highest, lowest = max(highest, q[other]), min(lowest, q[other])
    return action if highest > lowest else NONE


@kernel
def remember(learners: Learners, agent: int, action: int) -> None:
    """Keep the action that was executed, until the states that it led to are known."""
    for policy in learners.policies[agent]:
        policy.last_state = policy.state
    learners.agents[agent].action, learners.agents[agent].awaiting_next_state = action, True


@kernel
def learn(learners: Learners, agent: int, final: bool) -> None:
    """Every policy learns Q from the action executed. Those that were not obeyed learn W.

    The rate is 1/n at a value's nth update, until that falls to alpha. After a final action
    only local policies learn, as no neighbour has answered it.
    """
    settings, action = learners.settings[0], learners.agents[agent].action
    if not learners.agents[agent].awaiting_next_state:
        return
    learners.agents[agent].awaiting_next_state = False
    w_column = learners.values.shape[3] - 1
    for number in range(settings.local_policies if final else learners.policies.shape[1]):
        policy = learners.policies[agent, number]
        state, best_next = policy.last_state, 0.0
        if state == NONE or policy.state == NONE:
            continue
        if settings.gamma > 0 and not final:
            best_next = best_value(learners.values[agent, number, policy.state, :w_column])
        values = learners.values[agent, number, state]
        if policy.suggestion != NONE and policy.suggestion != action:
            alpha, q = _rate(learners, agent, number, state, w_column), values[policy.suggestion]
            w = updated_w(values[w_column], q, policy.reward, best_next, alpha, settings.gamma)
            store(learners, agent, number, state, w_column, w)
            learners.visits[agent, number, state, w_column] += 1
        alpha = _rate(learners, agent, number, state, action)
        q = updated_q(values[action], policy.reward, best_next, alpha, settings.gamma)
        store(learners, agent, number, state, action, q)
        learners.visits[agent, number, state, action] += 1


@kernel
def _rate(learners: Learners, agent: int, policy: int, state: int, column: int) -> float:
    cell = (agent, policy, state, column)
    return max(
        learners.settings[0].alpha, 1 / (1 + learners.visits[cell] + learners.received[cell])
    )


@kernel
def is_known(learners: Learners, agent: int, policy: int, state: int, column: int) -> bool:
    cell = (agent, policy, state, column)
    return (learners.visits[cell] > 0) | learners.received[cell]


@kernel
def store(
    learners: Learners, agent: int, policy: int, state: int, column: int, value: float
) -> None:
    """Set a Q or W value, and count its change as news for the neighbours."""
    if policy < learners.settings[0].local_policies:
        news = abs(value - learners.values[agent, policy, state, column])
        news += 0.0 if is_known(learners, agent, policy, state, column) else FIRST_NEWS
        learners.news[agent, policy, int(column == learners.values.shape[3] - 1), state] += news
    learners.values[agent, policy, state, column] = value
