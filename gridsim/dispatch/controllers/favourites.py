"""A state's best action seldom changes, so Q-learners remember it and seldom search."""

import numpy as np

from gridsim.engine.kernels import Floats, Record, kernel, layout
from gridsim.learning.q import best_value

# The last search: its seal, its window, the best action, and a value that no other there exceeds.
FAVOURITE = layout(seal=np.int32, low=np.int8, high=np.int8, action=np.int8, rival=float)


@kernel
def best_within(q: Floats, low: int, high: int, favourite: Record, seal: int) -> float:
    """The highest value from `low` up to `high`. If it beats the rival, no other action ties."""
    same = seal and favourite.seal == seal and favourite.low == low and favourite.high == high
    if not (same and q[favourite.action] > favourite.rival):
        best, action = best_value(q[low:high]), low
        while q[action] < best:
            action += 1
        found, q[action] = q[action], -np.inf
        favourite.rival, q[action] = best_value(q[low:high]), found
        favourite.seal, favourite.low, favourite.high, favourite.action = seal, low, high, action
    return q[favourite.action]


@kernel
def note_update(favourite: Record, action: int, value: float) -> None:
    if action != favourite.action:
        favourite.rival = max(favourite.rival, value)
