"""Flattens the whole horizon, presses down the peaks in doubt, and has HiGHS settle them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gridsim.charging.optimum.on_off.bounds import peak_bounds_kw
from gridsim.charging.optimum.on_off.flattening import flatten, press
from gridsim.charging.optimum.on_off.peaks import GAP, Days, lower_peaks
from gridsim.charging.optimum.on_off.sessions import (
    WITHIN_STEPS,
    create_jobs,
    needed_steps,
    opening_steps,
)
from gridsim.charging.optimum.program import Budget
from gridsim.engine.kernels import Floats, Ints, Records

BISECTIONS = 6
# Pressing the peaks of a transformer with fewer of the sessions only takes room from the sum.
LEADING_SHARE = 0.3
# The effort that HiGHS is spared: beyond this it takes seconds a day, and gains next to nothing.
MAX_EFFORT_A_DAY, MAX_EFFORT = 600, 3_000


class Plan(NamedTuple):
    power_kw: Floats  # by car and step
    bound_kw: Floats  # by day: no plan that serves every car has a lower peak, without losses
    proofs: list[tuple[slice, float]]  # runs of days, each with a bound on the sum of its peaks


def plan_charging(
    base_kw: Floats,
    sessions: Records,
    step_hours: float,
    steps_per_day: int,
    budget: Budget,
    safe_kw: Any = -np.inf,
) -> Plan:
    """Serve every session. Steps count from the start of `base_kw`, which covers whole days.

    `base_kw` is by step and transformer. Each transformer is given its own lowest peaks, so that
    none is overloaded for the sake of the sum, which is then flattened under those peaks. For one
    of many, a flat load that stays under its `safe_kw` will do.
    """
    steps = len(base_kw)
    power_kw = np.zeros((sessions["car"].max(initial=-1) + 1, steps))
    needed, opening = needed_steps(sessions, step_hours), opening_steps(sessions, step_hours)
    later = sessions["depart"] - np.ceil(sessions["arrive"])
    opening *= needed > later + WITHIN_STEPS  # a part of a step is used only where it must be
    opening_at = (sessions["car"], sessions["arrive"].astype(int))
    fixed_kw, parts = base_kw.copy(), []
    np.add.at(fixed_kw, (opening_at[1], sessions["transformer"]), opening * sessions["charger_kw"])
    for transformer, own_kw in enumerate(fixed_kw.T.copy()):
        own = sessions["transformer"] == transformer
        jobs = create_jobs(sessions[own], (needed - opening)[own])
        cars, jobs["car"] = np.unique(jobs["car"], return_inverse=True)
        rows_kw = np.zeros((len(cars), steps))
        flatten(rows_kw, own_kw, np.full(steps, np.inf), jobs)
        load_kw = own_kw + rows_kw.sum(axis=0)
        bound_kw = peak_bounds_kw(
            base_kw[:, transformer], load_kw, sessions[own], step_hours, steps_per_day
        )
        if own.sum() < LEADING_SHARE * len(own):
            enough_kw = np.broadcast_to(safe_kw, base_kw.shape[1])[transformer]
            bound_kw = np.maximum(bound_kw, _peaks_kw(load_kw, steps_per_day).clip(max=enough_kw))
        proofs = _lower_peaks(rows_kw, own_kw, jobs, bound_kw, budget)
        parts.append((cars, rows_kw, own_kw, jobs))
    total_kw = fixed_kw.sum(axis=1) + sum(rows_kw.sum(axis=0) for _, rows_kw, *_ in parts)
    for cars, rows_kw, own_kw, jobs in parts:
        charging_kw = rows_kw.sum(axis=0)
        room_kw = np.minimum(
            *(
                _peaks_kw(load_kw, steps_per_day).repeat(steps_per_day) - load_kw
                for load_kw in (own_kw + charging_kw, total_kw)
            )
        )
        flatten(rows_kw, total_kw - charging_kw, total_kw + room_kw, jobs)
        power_kw[cars], total_kw = rows_kw, total_kw - charging_kw + rows_kw.sum(axis=0)
    np.add.at(power_kw, opening_at, opening * sessions["charger_kw"])
    if len(parts) > 1 or (sessions["arrive"] % 1).any():  # HiGHS had fewer choices than the cars
        summed_kw, proofs = base_kw.sum(axis=1), []
        bound_kw = peak_bounds_kw(summed_kw, total_kw, sessions, step_hours, steps_per_day)
    for days, proven_kw in proofs:
        if days.stop - days.start == 1:
            bound_kw[days] = proven_kw
    return Plan(power_kw, bound_kw, proofs)


def _peaks_kw(load_kw: Floats, steps_per_day: int) -> Floats:
    return load_kw.reshape(-1, steps_per_day).max(axis=1)


def _lower_peaks(
    power_kw: Floats, base_kw: Floats, jobs: Records, bound_kw: Floats, budget: Budget
) -> list[tuple[slice, float]]:
    """Improve a flat plan in place. Returns what is proven."""
    by_day = np.arange(len(base_kw)).reshape(len(bound_kw), -1)
    steps_per_day, proofs = by_day.shape[1], []
    peak_kw = _peaks_kw(base_kw + power_kw.sum(axis=0), steps_per_day)
    for day in np.flatnonzero(peak_kw - bound_kw > GAP * np.abs(peak_kw)):
        _press_day(power_kw, base_kw, jobs, by_day[day], bound_kw[day])
    peak_kw = _peaks_kw(base_kw + power_kw.sum(axis=0), steps_per_day)
    for days in _independent_days(jobs, len(by_day), steps_per_day):
        first, end = days.start * steps_per_day, days.stop * steps_per_day
        own = jobs[(first <= jobs["start"]) & (jobs["start"] < end)]
        own["start"], own["end"] = own["start"] - first, own["end"] - first
        proven_kw, target_kw = bound_kw[days].sum(), peak_kw[days].sum()
        target_kw -= GAP * abs(target_kw)
        effort = (own["end"] - own["start"]).sum() * len(np.unique(own["full_kw"]))
        max_effort = min(MAX_EFFORT, MAX_EFFORT_A_DAY * (days.stop - days.start))
        if proven_kw < target_kw and 0 < effort <= max_effort and budget.left_s > 0:
            search = lower_peaks(Days(base_kw[first:end], bound_kw[days], target_kw), own, budget)
            proofs.append((days, max(proven_kw, search.bound_kw)))
            if search.power_kw is not None:
                power_kw[:, first:end] = 0
                np.add.at(power_kw[:, first:end], own["car"], search.power_kw)
    return proofs


def _press_day(
    power_kw: Floats, base_kw: Floats, jobs: Records, steps: Ints, bound_kw: float
) -> None:
    """Bisect for the lowest peak that `press` can reach, without raising another day's."""
    own = jobs[(jobs["start"] <= steps[-1]) & (jobs["end"] > steps[0])]
    length, low_kw = len(steps), bound_kw
    first = own["start"].min(initial=steps[0]) // length * length
    end = -(-own["end"].max(initial=steps[-1] + 1) // length) * length
    own["start"], own["end"], day = own["start"] - first, own["end"] - first, steps - first
    power_kw, base_kw = power_kw[:, first:end], base_kw[first:end]
    for _ in range(BISECTIONS):
        load_kw = base_kw + power_kw.sum(axis=0)
        if load_kw[day].max() - low_kw < GAP / 2 * abs(low_kw):
            return
        ceiling_kw = load_kw.reshape(-1, length).max(axis=1).repeat(length)
        ceiling_kw[day] = aim_kw = (low_kw + load_kw[day].max()) / 2
        if press(tried_kw := power_kw.copy(), base_kw, ceiling_kw, own):
            power_kw[:] = tried_kw
        else:
            low_kw = aim_kw


def _independent_days(jobs: Records, days: int, steps_per_day: int) -> Iterator[slice]:
    """Runs of days that no job leaves."""
    first = 0
    for day in range(1, days + 1):
        if not ((jobs["start"] < day * steps_per_day) & (jobs["end"] > day * steps_per_day)).any():
            yield slice(first, day)
            first = day
