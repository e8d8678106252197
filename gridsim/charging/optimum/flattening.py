"""Flattens the load: each job in turn moves to its best steps, until none wants to."""

import numpy as np

from gridsim.compiled import Floats, Record, Records, kernel

MAX_SWEEPS = 50


def flatten(power_kw: Floats, base_kw: Floats, ceiling_kw: Floats, jobs: Records) -> None:
    """Lower the sum of squared load in place, under the ceiling. `power_kw` is by car and step."""
    load_kw, scratch = base_kw + power_kw.sum(axis=0), np.zeros(len(base_kw))
    for _ in range(MAX_SWEEPS):
        before = load_kw @ load_kw
        _sweep(power_kw, load_kw, ceiling_kw + 1e-9, jobs, scratch)
        if abs(before - load_kw @ load_kw) <= 1e-9 * before:
            break


@kernel
def _price(load_kw: float, added_kw: float, ceiling_kw: float) -> float:
    return added_kw * (2 * load_kw + added_kw) if load_kw + added_kw <= ceiling_kw else np.inf


@kernel
def _best_last_step(
    job: Record, load_kw: Floats, ceiling_kw: Floats, cheapest: Floats
) -> tuple[int, float, int]:
    """The last step, the dearest price to pay for a full step, and how many to take at it."""
    best, found, count = np.inf, (-1, np.inf, 0), job.full_steps
    cheapest[:count] = np.inf  # the lowest prices of the steps so far, in rising order
    for step in range(job.start, job.end):
        total = cheapest[:count].sum() + _price(load_kw[step], job.last_kw, ceiling_kw[step])
        if total < best:
            dearest, ties = (cheapest[count - 1] if count else -np.inf), 0
            while ties < count and cheapest[count - 1 - ties] == dearest:
                ties += 1
            best, found = total, (step, dearest, ties)
        price, place = _price(load_kw[step], job.full_kw, ceiling_kw[step]), count
        while place > 0 and cheapest[place - 1] > price:
            cheapest[place] = cheapest[place - 1]
            place -= 1
        cheapest[place] = price
    return found


@kernel
def _sweep(
    power_kw: Floats, load_kw: Floats, ceiling_kw: Floats, jobs: Records, scratch: Floats
) -> None:
    for job in jobs:
        own_kw = power_kw[job.car]
        for step in range(job.start, job.end):
            load_kw[step] -= own_kw[step]
        last, dearest, ties = _best_last_step(job, load_kw, ceiling_kw, scratch)
        for step in range(job.start, job.end):
            if last >= 0:
                price = _price(load_kw[step], job.full_kw, ceiling_kw[step])
                full = step < last and (price < dearest or (price == dearest and ties > 0))
                ties -= full and price == dearest
                own_kw[step] = job.last_kw if step == last else job.full_kw * full
            load_kw[step] += own_kw[step]
