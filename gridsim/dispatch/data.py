"""Reads and checks a dispatch scenario's units, losses and demand."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gridsim.compiled import Floats
from gridsim.dispatch.physics import UNIT, System
from gridsim.dispatch.schema import DispatchScenario
from gridsim.errors import InputError, suggest
from gridsim.scenario.tables import read_matrix, read_table, table_fault

REQUIRED = ["name", "p_min_mw", "p_max_mw", "a", "b", "c"]
# Each group is given whole or not at all. The value stands in for an absent one.
GROUPS = {
    ("d", "e"): 0.0,
    ("alpha", "beta", "gamma"): 0.0,
    ("eta", "delta"): 0.0,
    ("ramp_up_mw", "ramp_down_mw"): np.inf,
    ("initial_mw",): np.nan,
}


def read_system(scenario: DispatchScenario) -> tuple[list[str], System]:
    """The units' names, and the system that they make."""
    optional = {name: absent for group, absent in GROUPS.items() for name in group}
    source = scenario.generators
    table = read_table(scenario, "generators", source, REQUIRED, list(optional), text=["name"])
    if faults := [table_fault(scenario, "generators", source, *f) for f in _unit_faults(table)]:
        raise InputError(*faults)
    units, names = np.zeros(len(table), UNIT), list(table["name"])
    for column in UNIT.names or ():
        units[column] = table[column] if column in table else optional[column]
    slack = int(np.argmax(units["p_max_mw"] - units["p_min_mw"]))
    if scenario.slack is not None:
        if scenario.slack not in names:
            message = f"no unit is called '{scenario.slack}'. {suggest(scenario.slack, names)}"
            raise InputError(scenario.fault("slack", message))
        slack = names.index(scenario.slack)
    return names, System(units, slack, *_read_losses(scenario, len(units)), scenario.grid.b00)


def read_demand_mw(scenario: DispatchScenario) -> Floats:
    source = scenario.demand
    rows = source if isinstance(source, Path) else [{"demand_mw": mw} for mw in source]
    return read_table(scenario, "demand", rows, ["demand_mw"], ["hour"]).demand_mw.to_numpy(float)


def _unit_faults(table: pd.DataFrame) -> Iterator[tuple[str, int | None]]:
    for group in GROUPS:
        if 0 < len(missing := [name for name in group if name not in table]) < len(group):
            yield f"the columns {', '.join(group)} go together. Add {', '.join(missing)}.", None
    for row in table.index[table["name"].duplicated()]:
        yield f"the name '{table['name'][row]}' is used twice. Rename one unit.", row
    for row in table.index[table.p_min_mw > table.p_max_mw]:
        yield "p_min_mw is above p_max_mw. Correct one of them.", row
    for column in table.columns.intersection(["ramp_up_mw", "ramp_down_mw"]):
        for row in table.index[table[column] < 0]:
            yield f"{column} is negative. Give the size of the limit.", row


def _read_losses(scenario: DispatchScenario, units: int) -> tuple[Floats, Floats]:
    grid, b_matrix = scenario.grid, np.zeros((units, units))
    if grid.b_matrix is not None:
        b_matrix = read_matrix(scenario, "grid.b_matrix", grid.b_matrix)
    if b_matrix.shape != (units, units) or not np.allclose(b_matrix, b_matrix.T, atol=0):
        message = f"give a symmetric matrix of {units} by {units}, one row for each unit."
        raise InputError(table_fault(scenario, "grid.b_matrix", grid.b_matrix, message))
    if grid.b0 is not None and len(grid.b0) != units:
        raise InputError(scenario.fault("grid.b0", f"give {units} values, one for each unit."))
    return b_matrix, np.array(grid.b0 or np.zeros(units), float)
