"""Has pandapower solve a run's worst steps, and a sample of the others, again."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gridsim.charging.results.history import SAMPLED_STEPS, WORST_STEPS, History
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.maps import map_layout, map_table
from gridsim.grid.monitored import Element
from gridsim.grid.solver import Flow
from gridsim.grid.solvers.audit import Auditor

if TYPE_CHECKING:
    from gridsim.charging.case import ChargingCase


def audit(
    case: "ChargingCase", history: History, with_map: bool = False, later: int = 0
) -> dict[str, pd.DataFrame]:
    """The map shows the audit's own solution of the step of highest loading.

    A repeat that is so many runs `later` has only its own sample left to audit.
    """
    grid, auditor, tables = history.grid, Auditor(case.feeder, afresh=with_map), {}
    sample = WORST_STEPS + SAMPLED_STEPS * later
    own = slice(sample if later else 0, sample + SAMPLED_STEPS)
    for row, place in zip(*np.unique(history.audited_rows[own], return_index=True), strict=True):
        auditor.flow.load_kw[:], auditor.flow.load_kvar[:] = history.audited_loads[own][place]
        time = case.time_of(history.first_step + row)
        recorded = ("transformer_kw", "min_voltage_pu", "loading_percent")
        auditor.audit(f"{time:%Y-%m-%d %H:%M}", **{name: grid[name][row] for name in recorded})
        if with_map and place == 0:
            tables["network_map"] = _map(case.feeder, auditor.flow, history).assign(time=time)
    return tables


def _map(feeder: Feeder, flow: Flow, history: History) -> pd.DataFrame:
    supplies = [Element("transformer", t.name, t.table, t.label) for t in feeder.transformers]
    branches = [*supplies, *feeder.branches]
    percent = np.append(history.rated * flow.loading_percent, flow.branch_loading_percent)
    return map_table(map_layout(feeder.net), branches, percent, feeder.buses, flow.bus_voltage_pu)
