"""Transfer between different policies: the future work of Taylor et al. 2014, section VII.

An agent fits a line between each pair of its policies' rewards. Where one policy meets a state that
it does not know, it translates the values that the best-fitting other has for the same moment.
"""

from gridsim.comms.channel import NONE
from gridsim.engine.kernels import Records, kernel, layout
from gridsim.learning.dwl import Learners, store, updates

FEWEST_PAIRS, LEAST_R_SQUARED = 30, 0.8

# Running means, and sums of squared deviations (Welford), of x: the source's reward; and y.
FIT = layout(count=int, mean_x=float, mean_y=float, xx=float, xy=float, yy=float)


@kernel
def note_rewards(learners: Learners, fits: Records, agent: int) -> None:
    """`fits` is by agent, target policy and source policy."""
    for target in range(fits.shape[1]):
        for source, fit in enumerate(fits[agent, target]):
            dx = learners.policies[agent, source].reward - fit.mean_x
            dy = learners.policies[agent, target].reward - fit.mean_y
            fit.count += 1
            fit.mean_x, fit.mean_y = fit.mean_x + dx / fit.count, fit.mean_y + dy / fit.count
            kept = 1 - 1 / fit.count
            fit.xx, fit.xy = fit.xx + kept * dx * dx, fit.xy + kept * dx * dy
            fit.yy += kept * dy * dy


@kernel
def translate(learners: Learners, fits: Records, agent: int) -> None:
    """Fill in the unknown values of each local policy's present state."""
    w_column = learners.tables.shape[3] - 1
    for target in range(fits.shape[1]):
        source, best = NONE, LEAST_R_SQUARED
        for other, fit in enumerate(fits[agent, target]):
            if other != target and fit.count >= FEWEST_PAIRS and fit.xy**2 > best * fit.xx * fit.yy:
                source, best = other, fit.xy**2 / (fit.xx * fit.yy)
        states = learners.policies[agent]
        if source == NONE or states[source].state == NONE or states[target].state == NONE:
            continue
        fit, state = fits[agent, target, source], learners.policies[agent, target].state
        slope = fit.xy / fit.xx
        offset = (fit.mean_y - slope * fit.mean_x) / (1 - learners.settings[0].gamma)
        known = learners.tables[agent, source, learners.policies[agent, source].state]
        for column, cell in enumerate(learners.tables[agent, target, state]):
            if updates(known[column]) and not updates(cell):
                value = known[column].value
                value = abs(slope) * value if column == w_column else offset + slope * value
                store(learners, agent, target, state, column, value)
                cell.received = True
