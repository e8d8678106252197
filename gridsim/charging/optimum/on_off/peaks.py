"""Asks HiGHS for a plan whose daily peaks add up to less than a target."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from gridsim.engine.kernels import Floats, Records

MAX_NODES = 20  # this usually ends a search before the time limit, the same on every machine
INFEASIBLE = 2


class Search(NamedTuple):
    power_kw: sparse.coo_array | None  # by car and step, if a plan was found
    bound_kw: float  # on the sum of the peaks


def lower_peaks(
    base_kw: Floats, jobs: Records, bounds_kw: Floats, target_kw: float, gap: float, limit_s: float
) -> Search:
    """`base_kw` covers `len(bounds_kw)` whole days, which hold all of the jobs."""
    lengths, steps, days = jobs["end"] - jobs["start"], len(base_kw), len(bounds_kw)
    job = np.repeat(np.arange(len(jobs)), lengths)
    slots = np.arange(len(job))
    step = jobs["start"][job] + slots - np.repeat(lengths.cumsum() - lengths, lengths)
    # Columns: for each slot of each job, whether it is a full step; then whether the job has yet
    # to finish at its start; then each day's peak.
    columns = 2 * len(slots) + days
    full, unfinished = (sparse.eye_array(len(slots), columns, k=k) for k in (0, len(slots)))
    follows = sparse.diags_array(1.0 * (np.diff(job) == 0), offsets=1, shape=(len(job),) * 2)
    last = unfinished - follows @ unfinished
    peaks = sparse.eye_array(days, columns, k=2 * len(slots), format="csr")
    in_step = sparse.csr_array((np.ones(len(slots)), (step, slots)), (steps, len(slots)))
    in_job = sparse.csr_array((np.ones(len(slots)), (job, slots)))
    full_kw, last_kw = jobs["full_kw"][job], jobs["last_kw"][job]
    day = np.arange(steps) // (steps // days)
    cars_kw = (in_step * full_kw) @ full + (in_step * last_kw) @ last
    constraints = [
        LinearConstraint(in_job @ full, jobs["full_steps"], jobs["full_steps"]),
        LinearConstraint(last, lb=0),
        LinearConstraint(full - follows @ unfinished, ub=0),
        LinearConstraint(cars_kw - peaks[day], ub=-base_kw),
        LinearConstraint(peaks.sum(axis=0), ub=target_kw),
    ]
    # Mixed-integer rounding cuts: under the target, a step has room for only whole chargers.
    ceilings_kw = target_kw - bounds_kw.sum() + bounds_kw
    for charger_kw in np.unique(full_kw)[:4]:
        whole, spare = np.divmod((ceilings_kw[day] - base_kw) / charger_kw + 1e-9, 1)
        sizes = [_rounded(kw / charger_kw, spare[step]) for kw in (full_kw, last_kw)]
        cut = (in_step * sizes[0]) @ full + (in_step * sizes[1]) @ last
        constraints.append(LinearConstraint(cut, ub=whole))
    is_first = np.diff(job, prepend=-1) != 0
    result = milp(
        peaks.sum(axis=0),
        integrality=np.repeat([1, 0], [2 * len(slots), days]),
        bounds=(
            np.concatenate([np.zeros(len(slots)), is_first, bounds_kw]),
            np.concatenate([np.ones(2 * len(slots)), ceilings_kw]),
        ),
        constraints=constraints,
        options={"mip_rel_gap": gap, "node_limit": MAX_NODES, "time_limit": limit_s},
    )
    if result.x is None:
        return Search(None, target_kw if result.status == INFEASIBLE else -np.inf)
    chosen = result.x.round()
    power_kw = full_kw * (full @ chosen) + last_kw * (last @ chosen)
    return Search(sparse.coo_array((power_kw, (jobs["car"][job], step))), result.mip_dual_bound)


def _rounded(size: Floats, spare: Floats) -> Floats:
    whole, part = np.divmod(size, 1)
    return whole + np.maximum(part - spare, 0) / (1 - spare)
