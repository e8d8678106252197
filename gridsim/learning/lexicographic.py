"""Thresholded lexicographic ordering (Gábor et al. 1998; Hayes 2020, section 2.8)."""

import numpy as np

from gridsim.compiled import Floats, kernel
from gridsim.learning.q import best_value


@kernel
def rank_by(values: Floats, threshold: float, scores: Floats, first: bool) -> None:
    """Score the actions that have led so far by one more objective, and the others -inf.

    `values` count only up to `threshold` (eq. 2.34). After a call for each objective in turn, the
    highest scores mark the actions that algorithm 1 finds superior.
    """
    leading = -np.inf if first else best_value(scores)
    for action in range(len(values)):
        enough = values[action] if values[action] < threshold else threshold
        scores[action] = enough if scores[action] >= leading else -np.inf
