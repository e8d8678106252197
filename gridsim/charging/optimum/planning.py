"""Flattens the whole horizon, then has HiGHS lower the peaks of the days that are in doubt."""

from collections.abc import Iterator
from dataclasses import dataclass
from time import monotonic

import numpy as np

from gridsim.charging.optimum.bounds import peak_bound_kw
from gridsim.charging.optimum.flattening import flatten
from gridsim.charging.optimum.peaks import lower_peaks
from gridsim.charging.optimum.sessions import create_jobs
from gridsim.compiled import Bools, Floats, Records

GAP = 0.005  # a peak this close to its bound is left alone
# Car-steps in one search. With more cars in a day, one charger hardly moves the peak.
MAX_SLOTS_A_DAY, MAX_SLOTS = 2_500, 30_000


@dataclass(frozen=True)
class Plan:
    on: Bools  # by step and car
    peak_kw: Floats  # by day, without losses
    bound_kw: Floats  # by day: no plan that serves every car has a lower peak that day
    mean_bound_kw: float  # on the mean of the peaks; tighter where sessions span two days
    timed_out: bool  # if so, a faster machine might find a better plan


def plan_charging(
    base_kw: Floats, sessions: Records, step_hours: float, steps_per_day: int, time_limit_s: float
) -> Plan:
    """Serve every session. Steps count from the start of `base_kw`, which covers whole days."""
    deadline, steps = monotonic() + time_limit_s, len(base_kw)
    jobs = create_jobs(sessions, step_hours, steps)
    power_kw = np.zeros((sessions["car"].max(initial=-1) + 1, steps))

    def peaks_kw() -> Floats:
        return (base_kw + power_kw.sum(axis=0)).reshape(-1, steps_per_day).max(axis=1)

    flatten(power_kw, base_kw, np.full(steps, np.inf), jobs)
    load_kw, flat_kw = base_kw + power_kw.sum(axis=0), peaks_kw()
    by_day = np.arange(steps).reshape(-1, steps_per_day)
    bound_kw = np.array([peak_bound_kw(base_kw, load_kw, jobs, day) for day in by_day])
    summed_bound_kw, timed_out = 0.0, False
    for days in _independent_days(jobs, len(by_day), steps_per_day):
        first, end = days.start * steps_per_day, days.stop * steps_per_day
        own = jobs[(first <= jobs["start"]) & (jobs["start"] < end)]
        own["start"], own["end"] = own["start"] - first, own["end"] - first
        proven_kw, target_kw = bound_kw[days].sum(), flat_kw[days].sum()
        target_kw -= GAP * abs(target_kw)
        slots = (own["end"] - own["start"]).sum()
        if proven_kw < target_kw and slots <= min(MAX_SLOTS, MAX_SLOTS_A_DAY * len(flat_kw[days])):
            if (left_s := deadline - monotonic()) > 0:
                search = lower_peaks(
                    base_kw[first:end], own, bound_kw[days], target_kw, GAP, left_s
                )
                proven_kw = max(proven_kw, search.bound_kw)
                if (found := search.power_kw) is not None:
                    power_kw[found.row, first + found.col] = found.data
            timed_out = monotonic() >= deadline
        summed_bound_kw += proven_kw
        if days.stop - days.start == 1:
            bound_kw[days] = proven_kw
    flatten(power_kw, base_kw, np.repeat(peaks_kw(), steps_per_day), jobs)
    on = np.ascontiguousarray(power_kw.T > 0)
    return Plan(on, peaks_kw(), bound_kw, summed_bound_kw / len(by_day), timed_out)


def _independent_days(jobs: Records, days: int, steps_per_day: int) -> Iterator[slice]:
    """Runs of days that no job leaves."""
    first = 0
    for day in range(1, days + 1):
        if not ((jobs["start"] < day * steps_per_day) & (jobs["end"] > day * steps_per_day)).any():
            yield slice(first, day)
            first = day
