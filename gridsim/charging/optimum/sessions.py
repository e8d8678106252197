"""Sessions as the optimum sees them: some full steps, then a last one that may be partial."""

import numpy as np

from gridsim.compiled import Records, layout

# What a caller gives. grid_kwh is the energy to draw between the two steps.
SESSION = layout(car=int, arrive_step=int, depart_step=int, charger_kw=float, grid_kwh=float)
JOB = layout(car=int, start=int, end=int, full_steps=int, full_kw=float, last_kw=float)


def create_jobs(sessions: Records, step_hours: float, steps: int) -> Records:
    """A session that cannot be served in full charges throughout. Idle sessions are dropped."""
    jobs = np.zeros(len(sessions), JOB)
    jobs["car"], jobs["full_kw"] = sessions["car"], sessions["charger_kw"]
    jobs["start"] = np.clip(sessions["arrive_step"], 0, steps)
    jobs["end"] = np.clip(sessions["depart_step"], 0, steps)
    needed = sessions["grid_kwh"] / (sessions["charger_kw"] * step_hours)
    needed = np.minimum(needed, jobs["end"] - jobs["start"])
    jobs["full_steps"] = np.ceil(needed - 1e-10) - 1
    jobs["last_kw"] = np.minimum(needed - jobs["full_steps"], 1) * jobs["full_kw"]
    return jobs[jobs["full_steps"] >= 0]
