"""A state's best action seldom changes, so Q-learners remember it and seldom search."""

import numpy as np

from gridsim.engine.kernels import Floats, Record, kernel, layout
from gridsim.engine.random import Streams
from gridsim.learning.q import best_value, one_worth

TIED = -1  # in place of the best action, where several may be

# The last search: its seal, its window, the best action, and a value that no other there exceeds.
# A lexicographic search leaves out the actions that are below `bar` on the first objective.
FAVOURITE = layout(seal=np.int32, low=np.int8, high=np.int8, action=np.int8, rival=float, bar=float)


@kernel
def still_leads(favourite: Record, q: Floats, low: int, high: int, seal: int) -> bool:
    same = (seal > 0) & (favourite.seal == seal) & (favourite.low == low) & (favourite.high == high)
    return same & (q[favourite.action] > favourite.rival)


@kernel
def remember(favourite: Record, action: int, rival: float, low: int, high: int, seal: int) -> None:
    favourite.action, favourite.rival = action, rival
    favourite.low, favourite.high, favourite.seal = low, high, seal


@kernel
def best_within(q: Floats, low: int, high: int, favourite: Record, seal: int) -> float:
    """The highest value from `low` up to `high`. If it beats the rival, no other action ties."""
    if not still_leads(favourite, q, low, high, seal):
        best, action = best_value(q[low:high]), low
        while q[action] < best:
            action += 1
        q[action] = -np.inf
        remember(favourite, action, best_value(q[low:high]), low, high, seal)
        q[action] = best
    return q[favourite.action]


@kernel
def note_update(favourite: Record, action: int, value: float) -> None:
    if action != favourite.action:
        favourite.rival = max(favourite.rival, value)


@kernel
def break_tie(agent: Record, scores: Floats, streams: Streams, index: int) -> int:
    """The best level of the agent's last search, or a random one of those that lead."""
    if agent.level != TIED:
        return agent.level
    return agent.start + one_worth(agent.leading, scores[agent.start : agent.stop], streams, index)
