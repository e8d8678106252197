"""The results that an unbalanced power flow adds."""

import numpy as np
import pandas as pd

from gridsim.engine.kernels import Records, layout

COLUMNS = ("transformer_kw", "loading_percent", "min_voltage_pu", "max_voltage_pu")
# One phase in one step. The unbalance is the step's: negative- over positive-sequence voltage.
PHASE = layout(**dict.fromkeys([*COLUMNS, "unbalance_percent"], float))


def phase_results(by_step: Records) -> tuple[dict[str, float], dict[str, pd.DataFrame]]:
    """Metrics and a table, from a `PHASE` for each step and phase."""
    table = pd.DataFrame({column: by_step[column].ravel() for column in COLUMNS})
    table.insert(0, "step", np.repeat(np.arange(len(by_step)), 3))
    table.insert(1, "phase", np.tile(list("abc"), len(by_step)))
    lowest_pu = zip("abc", by_step["min_voltage_pu"].min(axis=0), strict=True)
    metrics = {f"min_voltage_{phase}_pu": value for phase, value in lowest_pu}
    metrics["max_unbalance_percent"] = by_step["unbalance_percent"].max()
    return metrics, {"phases": table}
