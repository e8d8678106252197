"""Tabular Q-learning. `values` holds one state's Q-values for the actions that are allowed."""

from gridsim.compiled import Floats, kernel
from gridsim.learning.random import Streams, choice, uniform


@kernel
def updated_q(q: float, reward: float, best_next: float, alpha: float, gamma: float) -> float:
    """Watkins's update (Hayes 2020, eq. 2.5). `best_next` is 0 after a final step."""
    return q + alpha * (reward + gamma * best_next - q)


@kernel
def best_value(values: Floats) -> float:
    best = values[0]
    for action in range(1, len(values)):
        best = max(best, values[action])
    return best


@kernel
def greedy(values: Floats, streams: Streams, agent: int) -> int:
    """The action of highest value. Ties are broken at random."""
    best, action, ties = values[0], 0, 1
    for candidate in range(1, len(values)):
        if values[candidate] > best:
            best, action, ties = values[candidate], candidate, 1
        elif values[candidate] == best:
            ties += 1
    if ties > 1:
        for _ in range(choice(streams, agent, ties)):
            action += 1
            while values[action] != best:
                action += 1
    return action


@kernel
def epsilon_greedy(values: Floats, epsilon: float, streams: Streams, agent: int) -> int:
    """A random action with probability `epsilon`, or else the greedy one."""
    if uniform(streams, agent) < epsilon:
        return choice(streams, agent, len(values))
    return greedy(values, streams, agent)
