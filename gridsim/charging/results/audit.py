"""Has pandapower solve a run's worst steps, and a sample of the others, again."""

from typing import TYPE_CHECKING

import numpy as np

from gridsim.charging.results.history import History
from gridsim.grid.solvers.audit import Auditor

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase


def audit(case: "ChargingCase", history: History) -> None:
    grid, auditor = history.grid, Auditor(case.feeder)
    for row, place in zip(*np.unique(history.audited_rows, return_index=True), strict=True):
        auditor.flow.load_kw[:], auditor.flow.load_kvar[:] = history.audited_loads[place]
        when = f"{case.time_of(history.first_step + row):%Y-%m-%d %H:%M}"
        recorded = ("transformer_kw", "min_voltage_pu", "loading_percent")
        auditor.audit(when, **{name: grid[name][row] for name in recorded})
