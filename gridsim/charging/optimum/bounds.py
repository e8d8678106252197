"""Loads that a day's peak must reach, however the cars charge."""

import numpy as np

from gridsim.compiled import Floats, Ints, Records

MAX_SIZES = 8


def peak_bound_kw(base_kw: Floats, load_kw: Floats, jobs: Records, steps: Ints) -> float:
    """The best of the bounds for these consecutive steps. `load_kw` is a good plan's load."""
    overlapping = jobs[(jobs["start"] <= steps[-1]) & (jobs["end"] > steps[0])]
    inside = jobs[(jobs["start"] >= steps[0]) & (jobs["end"] <= steps[-1] + 1)]
    sizes_kw = np.unique(inside["full_kw"])[-MAX_SIZES:]
    return max(
        base_kw[steps].max(),
        _by_energy(base_kw, steps[np.argsort(-load_kw[steps], kind="stable")], overlapping),
        *(_by_count(base_kw, steps, inside[inside["full_kw"] >= kw], kw) for kw in sizes_kw),
    )


def _by_energy(base_kw: Floats, busiest: Ints, jobs: Records) -> float:
    """The k busiest steps, for any k, must take the energy that does not fit outside them."""
    start, end, full_kw = (jobs[field][:, None] for field in ("start", "end", "full_kw"))
    outside = end - start - ((start <= busiest) & (busiest < end)).cumsum(axis=1)
    forced_kw = (jobs["full_steps"][:, None] - outside) * full_kw + jobs["last_kw"][:, None]
    totals_kw = base_kw[busiest].cumsum() + np.maximum(forced_kw, 0).sum(axis=0)
    return (totals_kw / np.arange(1, len(busiest) + 1)).max()


def _by_count(base_kw: Floats, steps: Ints, jobs: Records, size_kw: float) -> float:
    """Every step of at least this size must be stacked somewhere, one for each job at a time."""
    count = jobs["full_steps"].sum() + (jobs["last_kw"] >= size_kw).sum()
    present = ((jobs["start"][:, None] <= steps) & (steps < jobs["end"][:, None])).sum(axis=0)
    layers = np.arange(1, len(jobs) + 1)[:, None]
    tops_kw = (base_kw[steps] + size_kw * layers)[layers <= present]
    return np.partition(tops_kw, count - 1)[count - 1] if count else -np.inf
