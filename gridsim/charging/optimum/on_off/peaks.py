"""Asks HiGHS for a plan whose daily peaks add up to less than a target."""

from typing import NamedTuple

import numpy as np

from gridsim.charging.optimum.program import Budget, Program
from gridsim.engine.kernels import Floats, Ints, Records

GAP = 0.005  # a peak this close to its bound is left alone
MAX_NODES = 20  # this usually ends a search before the time limit, the same on every machine
MAX_CUTS = 4  # charger sizes


class Days(NamedTuple):
    """Whole days that no job leaves."""

    base_kw: Floats  # by step
    bounds_kw: Floats  # on each day's peak
    target_kw: float  # for the sum of the peaks


class Search(NamedTuple):
    bound_kw: float  # on the sum of the peaks
    power_kw: Floats | None = None  # by job and step, if a plan was found
    endings: Floats | None = None  # likewise: how many cars have their last step then


def lower_peaks(days: Days, jobs: Records, budget: Budget) -> Search:
    """Like jobs are first counted and not told apart, which spares HiGHS their permutations.

    That relaxes the problem, as it lets like cars trade steps. Its bound holds, and the times at
    which it has them finish usually lead straight to a real plan.
    """
    nameless, ones = jobs.copy(), np.ones(len(jobs), np.int64)
    nameless["car"] = 0
    kinds, kind, counts = np.unique(nameless, return_inverse=True, return_counts=True)
    if len(kinds) == len(jobs):
        return _search(days, jobs, ones, budget)
    counted = _search(days, kinds, counts, budget)
    if counted.endings is None:
        return counted
    last_steps = np.tile(np.arange(len(days.base_kw)), len(kinds))
    timed, last_steps = jobs.copy(), last_steps.repeat(counted.endings.astype(int).ravel())
    timed["end"][np.argsort(kind, kind="stable")] = last_steps + 1
    if (found := _search(days, timed, ones, budget)).power_kw is not None:
        return found._replace(bound_kw=counted.bound_kw)
    found = _search(days, jobs, ones, budget)
    return found._replace(bound_kw=max(found.bound_kw, counted.bound_kw))


def _search(days: Days, jobs: Records, counts: Ints, budget: Budget) -> Search:
    """Each job stands for `counts` cars. A slot is one step of one job."""
    (base_kw, bounds_kw, target_kw), lengths = days, jobs["end"] - jobs["start"]
    job, steps = np.arange(len(jobs)).repeat(lengths), np.arange(len(base_kw))
    slots, cars = np.arange(len(job)), counts[job]
    place = slots - (lengths.cumsum() - lengths)[job]
    step, day = jobs["start"][job] + place, steps // (len(steps) // len(bounds_kw))
    ceilings_kw = target_kw - bounds_kw.sum() + bounds_kw
    program = Program(mip_rel_gap=GAP, mip_max_nodes=MAX_NODES)
    # By slot: the cars that take a full step, those that take their last, and those that stay on.
    full = program.add_integers(slots, cars)
    last = program.add_integers(slots, cars * (place >= jobs["full_steps"][job]))
    staying = program.add_columns(slots, 0, cars * (place < lengths[job] - 1))
    peaks = program.add_columns(np.unique(day), bounds_kw, ceilings_kw, cost=1)

    arriving, later = cars * (place == 0), place > 0
    rows = program.add_rows(slots, (last, 1), (staying, 1), lower=arriving, upper=arriving)
    program.add_terms(rows[later], staying[later] - 1, -1)
    program.add_rows(slots, (full, 1), (staying, -1), upper=0)
    needed = counts * jobs["full_steps"]
    program.add_terms(program.add_rows(needed, lower=needed, upper=needed)[job], full, 1)
    program.add_terms(program.add_rows(day[:1], upper=target_kw).repeat(len(peaks)), peaks, 1)
    sizes = (full, jobs["full_kw"][job]), (last, jobs["last_kw"][job])
    rows = program.add_rows(steps, (peaks[day], -1), upper=-base_kw)
    for columns, kw in sizes:
        program.add_terms(rows[step], columns, kw)
    # Mixed-integer rounding cuts: under the target, a step has room for only whole chargers.
    for charger_kw in np.unique(jobs["full_kw"])[:MAX_CUTS]:
        whole, spare = np.divmod((ceilings_kw[day] - base_kw) / charger_kw + 1e-9, 1)
        rows = program.add_rows(steps, upper=whole)
        for columns, kw in sizes:
            program.add_terms(rows[step], columns, _rounded(kw / charger_kw, spare[step]))

    solution = program.solve(budget)
    bound_kw = min(program.dual_bound(), target_kw)
    if not solution:
        return Search(bound_kw)
    chosen, (power_kw, endings) = solution.values.round(), np.zeros((2, len(jobs), len(steps)))
    power_kw[job, step] = sum(kw * chosen[columns] for columns, kw in sizes)
    endings[job, step] = chosen[last]
    return Search(bound_kw, power_kw, endings)


def _rounded(size: Floats, spare: Floats) -> Floats:
    whole, part = np.divmod(size, 1)
    return whole + np.maximum(part - spare, 0) / (1 - spare)
