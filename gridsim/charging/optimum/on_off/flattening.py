"""Flattens the load and presses its peaks down: each job in turn moves to its best steps."""

import numpy as np

from gridsim.engine.kernels import Floats, Record, Records, kernel, layout

MAX_SWEEPS = 50
PRESSING_MOVES = 4_000  # a large fleet gets few sweeps, as one charger hardly moves its peak
FINE_RISE = 10.0  # for each sweep that leaves a step too high, in the largest charger's kW
FINED_AT_LEAST_KW = 1.0  # or a slight excess would never be worth moving
WITHIN_KW = 1e-9

# `fine` is the price of each kW above the ceiling, beside that of the squared load.
STEP = layout(load_kw=float, ceiling_kw=float, fine=float)


def flatten(power_kw: Floats, base_kw: Floats, ceiling_kw: Floats, jobs: Records) -> None:
    """Lower the sum of squared load in place, under the ceiling. `power_kw` is by car and step."""
    steps, scratch = _steps(power_kw, base_kw, ceiling_kw, np.inf), np.zeros(len(base_kw))
    for _ in range(MAX_SWEEPS):
        before = steps["load_kw"] @ steps["load_kw"]
        _sweep(power_kw, steps, jobs, scratch)
        if abs(before - steps["load_kw"] @ steps["load_kw"]) <= 1e-9 * before:
            break


def press(power_kw: Floats, base_kw: Floats, ceiling_kw: Floats, jobs: Records) -> bool:
    """Try to move the load under the ceiling, in place, and say whether it now fits.

    The fine on a step rises for as long as it is too high, which shakes the jobs out of a local
    optimum: the breakout method (Morris 1993).
    """
    steps, scratch = _steps(power_kw, base_kw, ceiling_kw, 0.0), np.zeros(len(base_kw))
    return _press(power_kw, steps, jobs, scratch, jobs["full_kw"].max(initial=0.0))


def _steps(power_kw: Floats, base_kw: Floats, ceiling_kw: Floats, fine: float) -> Records:
    steps = np.zeros(len(base_kw), STEP)
    steps["load_kw"], steps["ceiling_kw"] = base_kw + power_kw.sum(axis=0), ceiling_kw + WITHIN_KW
    steps["fine"] = fine
    return steps


@kernel
def _press(power_kw: Floats, steps: Records, jobs: Records, scratch: Floats, kw: float) -> bool:
    for _ in range(2 + PRESSING_MOVES // max(len(jobs), 1)):
        fits = True
        for step in steps:
            if step.load_kw > step.ceiling_kw:
                step.fine, fits = step.fine + FINE_RISE * kw, False
        if fits:
            return True
        _sweep(power_kw, steps, jobs, scratch)
    return False


@kernel
def _price(step: Record, added_kw: float) -> float:
    over_kw = min(step.load_kw + added_kw - step.ceiling_kw, added_kw)
    fined = step.fine * (over_kw + FINED_AT_LEAST_KW) if over_kw > 0 else 0.0
    return added_kw * (2 * step.load_kw + added_kw) + fined


@kernel
def _best_last_step(job: Record, steps: Records, cheapest: Floats) -> tuple[int, float, int]:
    """The last step, the dearest price to pay for a full step, and how many to take at it."""
    best, found, count = np.inf, (-1, np.inf, 0), job.full_steps
    cheapest[:count] = np.inf  # the lowest prices of the steps so far, in rising order
    full, dearest = np.inf if count else 0.0, np.inf if count else -np.inf
    for step in range(job.start, job.end):
        total = full + _price(steps[step], job.last_kw)
        if total < best:
            ties = 0
            while ties < count and cheapest[count - 1 - ties] == dearest:
                ties += 1
            best, found = total, (step, dearest, ties)
        price = _price(steps[step], job.full_kw)
        if price < dearest:
            full = 0.0
            for place in range(count):  # an insertion with no branch
                kept, price = min(cheapest[place], price), max(cheapest[place], price)
                cheapest[place], full, dearest = kept, full + kept, kept
    return found


@kernel
def _sweep(power_kw: Floats, steps: Records, jobs: Records, scratch: Floats) -> None:
    for job in jobs:
        own_kw = power_kw[job.car]
        for step in range(job.start, job.end):
            steps[step].load_kw -= own_kw[step]
        last, dearest, ties = _best_last_step(job, steps, scratch)
        for step in range(job.start, job.end):
            if last >= 0:
                price = _price(steps[step], job.full_kw)
                full = step < last and (price < dearest or (price == dearest and ties > 0))
                ties -= full and price == dearest
                own_kw[step] = job.last_kw if step == last else job.full_kw * full
            steps[step].load_kw += own_kw[step]
