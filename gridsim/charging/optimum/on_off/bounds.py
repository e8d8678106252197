"""Loads that a day's peak must reach, however the cars charge."""

import numpy as np

from gridsim.charging.optimum.on_off.sessions import create_jobs, needed_steps, opening_steps
from gridsim.engine.kernels import Floats, Ints, Records

MAX_SIZES = 8


def peak_bounds_kw(
    base_kw: Floats, load_kw: Floats, sessions: Records, step_hours: float, steps_per_day: int
) -> Floats:
    """The best of the bounds for each day. `load_kw` is a good plan's load."""
    needed = needed_steps(sessions, step_hours)
    jobs, bounds_kw = create_jobs(sessions, needed - opening_steps(sessions, step_hours)), []
    for steps in np.arange(len(base_kw)).reshape(-1, steps_per_day):
        near = (sessions["arrive"] < steps[-1] + 1) & (sessions["depart"] > steps[0])
        busiest = steps[np.argsort(-load_kw[steps], kind="stable")]
        inside = jobs[(jobs["start"] >= steps[0]) & (jobs["end"] <= steps[-1] + 1)]
        by_count = (
            _by_count(base_kw, steps, inside[inside["full_kw"] >= kw], kw)
            for kw in np.unique(inside["full_kw"])[-MAX_SIZES:]
        )
        by_energy = _by_energy(base_kw, busiest, sessions[near], needed[near])
        bounds_kw.append(max(base_kw[steps].max(), by_energy, *by_count))
    return np.array(bounds_kw)


def _by_energy(base_kw: Floats, busiest: Ints, sessions: Records, needed: Floats) -> float:
    """The k busiest steps, for any k, must take the energy that does not fit outside them."""
    arrive, depart, full_kw = (sessions[key][:, None] for key in ("arrive", "depart", "charger_kw"))
    within = (np.minimum(depart, busiest + 1) - np.maximum(arrive, busiest)).clip(min=0)
    forced = needed[:, None] - (depart - arrive - within.cumsum(axis=1))
    totals_kw = base_kw[busiest].cumsum() + (forced.clip(min=0) * full_kw).sum(axis=0)
    return (totals_kw / np.arange(1, len(busiest) + 1)).max()


def _by_count(base_kw: Floats, steps: Ints, jobs: Records, size_kw: float) -> float:
    """Every step of at least this size must be stacked somewhere, one for each job at a time."""
    count = jobs["full_steps"].sum() + (jobs["last_kw"] >= size_kw).sum()
    present = ((jobs["start"][:, None] <= steps) & (steps < jobs["end"][:, None])).sum(axis=0)
    layers = np.arange(1, len(jobs) + 1)[:, None]
    tops_kw = (base_kw[steps] + size_kw * layers)[layers <= present]
    return np.partition(tops_kw, count - 1)[count - 1] if count else -np.inf
