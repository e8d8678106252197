"""Thresholded lexicographic ordering (Gábor et al. 1998; Hayes 2020, section 2.8)."""

import numpy as np

from gridsim.compiled import Floats, kernel


@kernel
def keep_best(values: Floats, threshold: float, scores: Floats) -> None:
    """Of the actions still in the running, rule out those that another beats on one objective.

    `values` count only up to `threshold` (eq. 2.34), and an action is out once its score is -inf.
    Applied to each objective in turn, this leaves the actions that algorithm 1 finds superior; the
    scores that remain break the tie among them.
    """
    best = -np.inf
    for action in range(len(values)):
        best = max(best, values[action] if scores[action] > -np.inf else -np.inf)
    enough = min(best, threshold)
    for action in range(len(values)):
        scores[action] = scores[action] if values[action] >= enough else -np.inf
