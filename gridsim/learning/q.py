"""Tabular Q-learning. `values` holds one state's Q-values for the actions that are allowed."""

from gridsim.engine.kernels import Floats, kernel
from gridsim.engine.lanes import LANES, lanes_at, most, split
from gridsim.engine.random import Streams, choice, uniform


@kernel
def updated_q(q: float, reward: float, best_next: float, alpha: float, gamma: float) -> float:
    """Watkins's update (Hayes 2020, eq. 2.5). `best_next` is 0 after a final step."""
    return q + alpha * (reward + gamma * best_next - q)


@kernel
def best_value(values: Floats) -> float:
    """The maximum, in lanes so that the comparisons do not wait for one another."""
    if len(values) < LANES:
        return most(values[len(values) >> 1], most(values[0], values[-1]))
    best = lanes_at(values, len(values) - LANES)
    for block in range((len(values) - 1) // LANES):
        best = most(lanes_at(values, LANES * block), best)
    a, b, c, d = split(best)
    return most(most(a, b), most(c, d))


@kernel
def greedy(values: Floats, streams: Streams, agent: int) -> int:
    """The action of highest value. Ties are broken at random."""
    return one_worth(best_value(values), values, streams, agent)


@kernel
def one_worth(best: float, values: Floats, streams: Streams, agent: int) -> int:
    """A random one of the actions that have this value."""
    action = ties = 0
    for candidate in range(len(values)):
        ties += values[candidate] == best
        action += candidate * (values[candidate] == best)
    if ties > 1:
        action = -1
        for _ in range(1 + choice(streams, agent, ties)):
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


@kernel
def nearby(action: int, reach: int, low: int, high: int, streams: Streams, agent: int) -> int:
    """For ordered actions: a random one within `reach` of `action`, from `low` up to `high`."""
    low, high = max(action - reach, low), min(action + reach + 1, high)
    return low + choice(streams, agent, high - low)
