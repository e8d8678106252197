"""The trade-off between cost and emissions."""

from dataclasses import dataclass
from itertools import pairwise

import moocore
import numpy as np

from gridsim.dispatch.optimum.descent import descend
from gridsim.dispatch.optimum.memo import remembered
from gridsim.dispatch.optimum.problem import Problem
from gridsim.dispatch.optimum.search import Effort, optimise, settle
from gridsim.dispatch.physics import System
from gridsim.engine.kernels import Floats

EFFORT = Effort(40, 1, 2e-5)  # between the ends, which get the full search
REFERENCE = 1.1  # the hypervolume's corner, with each objective scaled to run from 0 to 1


@dataclass(frozen=True)
class Front:
    """Schedules of which none beats another, cheapest first."""

    cost: Floats
    emissions: Floats
    power_mw: Floats  # by point, hour and unit
    hypervolume: float  # of the scaled objectives, as a share of the box up to REFERENCE
    best_compromise: int  # the point of highest fuzzy membership: least scaled sum


def pareto_front(system: System, demand_mw: Floats, points: int = 15) -> Front:
    """Solve both ends, then keep splitting the widest gap with the weights normal to it."""
    ends = [
        remembered(optimise, system, demand_mw, *aims, None) for aims in ((1.0, 0.0), (0.0, 1.0))
    ]
    schedules = [end.power_mw for end in ends]
    found = [np.array([end.cost, end.emissions]) for end in ends]
    spans, tried = abs(found[0] - found[1]), set[tuple[int, int]]()
    for _ in range(points - 2):
        kept = _non_dominated(found)
        gaps = {pair: abs(found[pair[0]] - found[pair[1]]) for pair in pairwise(kept)}
        if not (untried := sorted(gaps.keys() - tried)):
            break
        tried.add(pair := max(untried, key=lambda p: float(np.hypot(*(gaps[p] / spans)))))
        problem = Problem(system, demand_mw, 1.0, gaps[pair][0] / gaps[pair][1])
        smooth_mw, prices = descend(problem.smooth, schedules[pair[1]], 1e-4)
        if (mw := settle(problem, smooth_mw, prices, EFFORT)) is not None:
            schedules.append(mw)
            found.append(np.array([problem.weighing(1, 0).values(mw).sum(), problem.emissions(mw)]))
    kept = _non_dominated(found)
    front = np.array(found)[kept]
    scaled = (front - front.min(axis=0)) / np.maximum(np.ptp(front, axis=0), 1e-300)
    hypervolume = moocore.hypervolume(scaled, ref=[REFERENCE, REFERENCE]) / REFERENCE**2
    compromise = int(scaled.sum(axis=1).argmin())
    return Front(front[:, 0], front[:, 1], np.array(schedules)[kept], hypervolume, compromise)


def _non_dominated(points: list[Floats]) -> list[int]:
    kept = np.flatnonzero(moocore.is_nondominated(np.array(points)))
    return sorted(kept.tolist(), key=lambda point: points[point][0])
