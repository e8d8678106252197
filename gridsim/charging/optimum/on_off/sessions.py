"""Sessions as the optimum sees them: some full steps, then a last one that may be partial."""

import numpy as np

from gridsim.engine.kernels import Floats, Records, layout

# What a caller gives. grid_kwh is the energy to draw between the two times, which are in steps.
SESSION = layout(
    car=int, transformer=int, arrive=float, depart=float, charger_kw=float, grid_kwh=float
)
JOB = layout(car=int, start=int, end=int, full_steps=int, full_kw=float, last_kw=float)
WITHIN_STEPS = 1e-10


def needed_steps(sessions: Records, step_hours: float) -> Floats:
    """At full power. A session that cannot be served in full charges throughout."""
    needed = sessions["grid_kwh"] / (sessions["charger_kw"] * step_hours)
    return np.minimum(needed, sessions["depart"] - sessions["arrive"])


def opening_steps(sessions: Records, step_hours: float) -> Floats:
    """What each session would charge in the part of a step in which it arrives, if switched on."""
    part = np.ceil(sessions["arrive"]) - sessions["arrive"]
    return np.minimum(part, needed_steps(sessions, step_hours))


def create_jobs(sessions: Records, needed: Floats) -> Records:
    """The charging after the opening part. A closing part is of use if it holds the last step."""
    jobs = np.zeros(len(sessions), JOB)
    jobs["car"], jobs["full_kw"] = sessions["car"], sessions["charger_kw"]
    jobs["full_steps"] = np.ceil(needed - WITHIN_STEPS) - 1
    last = np.minimum(needed - jobs["full_steps"], 1)
    jobs["start"], jobs["last_kw"] = np.ceil(sessions["arrive"]), last * jobs["full_kw"]
    jobs["end"] = np.floor(sessions["depart"] - last + 1 + WITHIN_STEPS)
    jobs["end"] = np.minimum(jobs["end"], np.ceil(sessions["depart"]))
    return jobs[jobs["full_steps"] >= 0]


def uncontrolled_kw(sessions: Records, step_hours: float, steps: int, transformers: int) -> Floats:
    """The load by step and transformer, if each session charges from its arrival."""
    changes_kw, start = np.zeros((steps + 2, transformers)), sessions["arrive"]
    for time, sign in ((start, 1), (start + needed_steps(sessions, step_hours), -1)):
        step, part = np.divmod(time.clip(max=steps), 1)
        for later, share in enumerate((1 - part, part)):
            where = (step.astype(int) + later, sessions["transformer"])
            np.add.at(changes_kw, where, sign * share * sessions["charger_kw"])
    return changes_kw.cumsum(axis=0)[:steps]
