"""Reads and checks a dispatch scenario's units, losses and demand."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.dispatch.physics import UNIT, System
from gridsim.errors import InputError, gather, some, suggest
from gridsim.scenario.columns import date_columns, holds
from gridsim.scenario.header import plain
from gridsim.scenario.numerals import is_number
from gridsim.scenario.recording import open_sheet
from gridsim.scenario.sheet import Sheet
from gridsim.scenario.sources import TraceFile
from gridsim.scenario.tables import check_matrix, check_table, open_table, table_fault
from gridsim.scenario.times import is_clock, read_clocks
from gridsim.scenario.traces import read_load_kw
from gridsim.scenario.units import kilo, load_unit

if TYPE_CHECKING:
    from gridsim.dispatch.schema import DispatchScenario

Problem = tuple[str, int | None]  # a message, and the row that it is about

REQUIRED = ["name", "p_min_mw", "p_max_mw", "a", "b", "c"]
# Each group is given whole or not at all. The value stands in for an absent one.
GROUPS = {
    ("d", "e"): 0.0,
    ("alpha", "beta", "gamma"): 0.0,
    ("eta", "delta"): 0.0,
    ("ramp_up_mw", "ramp_down_mw"): np.inf,
    ("initial_mw",): np.nan,
}
OPTIONAL = {name: absent for group, absent in GROUPS.items() for name in group}
_HOUR_HEADERS = {"hour", "hours", "hr", "h", "t", "time", "timeh", "period", "step"}
# Real systems lose a few percent. A matrix in per unit on 100 MVA gives 100 times that.
_MOST_LOSS_SHARE = 0.3


def read_system(scenario: "DispatchScenario") -> tuple[list[str], System]:
    """The units' names, and the system that they make."""
    table, losses = gather(lambda: _read_units(scenario), lambda: _read_b_matrix(scenario))
    units, names, grid = np.zeros(len(table), UNIT), list(table["name"]), scenario.grid
    for column in UNIT.names or ():
        units[column] = table[column] if column in table else OPTIONAL[column]
    faults = [
        table_fault(scenario, "grid.b_matrix", grid.b_matrix, message)
        for message in ([] if losses is None else _loss_problems(losses, table))
    ]
    if grid.b0 is not None and len(grid.b0) != len(units):
        message = f"has {len(grid.b0)} values. Give {len(units)}, one for each unit."
        faults.append(scenario.fault("grid.b0", message))
    if scenario.slack is not None and scenario.slack not in names:
        message = f"no unit is called '{scenario.slack}'. {suggest(scenario.slack, names)}"
        faults.append(scenario.fault("slack", message))
    if faults:
        raise InputError(*faults)
    widest = int(np.argmax(units["p_max_mw"] - units["p_min_mw"]))
    slack = widest if scenario.slack is None else names.index(scenario.slack)
    b_matrix = np.zeros((len(units), len(units))) if losses is None else losses.to_numpy().copy()
    return names, System(units, slack, b_matrix, np.array(grid.b0 or [0.0] * len(units)), grid.b00)


def read_demand_mw(
    scenario: "DispatchScenario",
    key: str = "demand",
    source: TraceFile | Path | list[float] | None = None,
) -> NDArray[np.float64]:
    """Demand in each hour, from a list, a table of hours or a dated trace at the scenario's key."""
    source = scenario.demand if source is None else source
    if isinstance(source, list):
        sheet = open_table(key, [{"demand_mw": mw} for mw in source])
    else:
        trace = source if isinstance(source, TraceFile) else TraceFile(file=source)
        source, sheet = trace.file, open_sheet(trace, role=key.rpartition(".")[2])
        if trace.time or date_columns(sheet):
            return _dated_demand_mw(scenario, key, trace)
        if trace.columns or trace.unit:
            _keep_demand_column(sheet, trace)
    demand_mw, problems = check_demand(sheet)
    _refuse(scenario, key, source, problems)
    return demand_mw


def check_units(sheet: Sheet) -> tuple[pd.DataFrame, list[Problem]]:
    """The table of units, and everything that is wrong with it."""
    table, problems = check_table(sheet, REQUIRED, list(OPTIONAL), text=["name"])
    return table, [*problems, *_unit_problems(table)]


def check_demand(sheet: Sheet) -> tuple[NDArray[np.float64], list[Problem]]:
    """Demand in the order of its hours, and everything that is wrong with it."""
    headers = [column for column in sheet.cells if load_unit(column)]
    hours = [column for column in sheet.cells if holds(sheet, column, is_clock)]
    mw_per_unit = 1.0
    if len(headers) == 1:
        mw_per_unit = kilo(load_unit(headers[0]) or "MW") / 1000
        hours = hours or [c for c in sheet.cells if plain(c) in _HOUR_HEADERS]
        sheet.cells = sheet.cells.rename(columns={headers[0]: "demand_mw"})
    if len(hours) == 1 and "hour" not in map(str.lower, sheet.cells.drop(columns=hours)):
        if not holds(sheet, hours[0], is_number):
            sheet.cells[hours[0]] = read_clocks(sheet.cells[hours[0]]) / pd.Timedelta(hours=1)
        sheet.cells = sheet.cells.rename(columns={hours[0]: "hour"})
    table, problems = check_table(sheet, ["demand_mw"], ["hour"])
    problems += [
        (f"{column} seems to hold times. Write them like 2024-01-31 18:00, or as hours.", None)
        for column in ([] if "hour" in table else sheet.cells)
        if holds(sheet, column, lambda cell: bool(re.search(r"\d[:./-]\d", str(cell))))
        and not holds(sheet, column, is_number)
    ]
    if problems:
        return np.empty(0), problems
    if "hour" in table and not (table.hour.diff().iloc[1:] % 24 == 1).all():
        table = table.sort_values("hour", kind="stable")
        problems += [
            (f"hour {hour:g} follows hour {hour - rise:g}. Give one row for each hour.", row)
            for row, hour, rise in zip(table.index, table.hour, table.hour.diff(), strict=True)
            if rise != 1 and not np.isnan(rise)
        ][:5]
    negative = table.demand_mw[table.demand_mw < 0].iloc[:5]
    problems += [(f"demand is {mw:g}. Give zero or more.", row) for row, mw in negative.items()]
    return table.demand_mw.to_numpy(float) * mw_per_unit, problems


def _refuse(scenario: "DispatchScenario", key: str, source: object, found: list[Problem]) -> None:
    if found:
        raise InputError(*(table_fault(scenario, key, source, *problem) for problem in found))


def _read_units(scenario: "DispatchScenario") -> pd.DataFrame:
    table, problems = check_units(open_table("generators", scenario.generators))
    _refuse(scenario, "generators", scenario.generators, problems)
    return table


def _read_b_matrix(scenario: "DispatchScenario") -> pd.DataFrame | None:
    if (source := scenario.grid.b_matrix) is None:
        return None
    matrix, problems = check_matrix(open_table("grid.b_matrix", source))
    _refuse(scenario, "grid.b_matrix", source, problems)
    return matrix


def _keep_demand_column(sheet: Sheet, trace: TraceFile) -> None:
    """Apply `columns` and `unit` to a table of hours."""
    hours = [column for column in sheet.cells if plain(column) in _HOUR_HEADERS]
    numeric = [c for c in sheet.cells if c not in hours and holds(sheet, c, is_number)]
    chosen = [sheet.find(name, "columns") for name in trace.columns or []] or numeric
    if len(chosen) != 1:
        raise sheet.error(f"give one column of demand in `columns`, out of {some(sheet.cells)}.")
    units = {load_unit(chosen[0]), load_unit(trace.unit)} - {None}
    if len(units) != 1:
        raise sheet.error(f"{chosen[0]} needs one unit, such as MW. Correct `unit` or the header.")
    sheet.cells = sheet.cells[hours + chosen].rename(columns={chosen[0]: f"demand {units.pop()}"})
    sheet.unnamed.clear()


def _dated_demand_mw(
    scenario: "DispatchScenario", key: str, trace: TraceFile
) -> NDArray[np.float64]:
    load_kw = read_load_kw(trace, 60)
    if load_kw.shape[1] > 1 and not trace.columns:
        message = f"has several loads: {some(load_kw)}. List those to add up in `columns`."
        _refuse(scenario, key, trace.file, [(message, None)])
    for notice in load_kw.attrs["notices"]:
        logging.getLogger("gridsim").warning(notice)
    return load_kw.sum(axis=1).to_numpy(float) / 1000


def _unit_problems(given: pd.DataFrame) -> Iterator[Problem]:
    for group in GROUPS:
        if 0 < len(missing := [name for name in group if name not in given]) < len(group):
            yield f"the columns {', '.join(group)} go together. Add {', '.join(missing)}.", None
    table = given.reindex(columns=[*REQUIRED, *OPTIONAL])  # comparisons with NaN find nothing
    for row, name in table["name"][table["name"].duplicated()].dropna().items():
        yield f"the name '{name}' is used twice. Rename one unit.", row
    for row, unit in table[table.p_min_mw > table.p_max_mw].iterrows():
        limits = f"p_min_mw, {unit.p_min_mw:g}, is above p_max_mw, {unit.p_max_mw:g}"
        yield f"{limits}. Correct one of them.", row
    for column in ["p_min_mw", "ramp_up_mw", "ramp_down_mw", "initial_mw"]:
        for row, value in table[column][table[column] < 0].items():
            yield f"{column} is {value:g}. Give zero or more.", row
    for row, unit in table[table.initial_mw > table.p_max_mw].iterrows():
        yield f"initial_mw, {unit.initial_mw:g}, is above p_max_mw. Correct one of them.", row
    for row, delta in table.delta[table.delta * table.p_max_mw > 100].items():
        fix = "If it is for output in per unit, divide it by the MVA base."
        yield f"delta is {delta:g}, so exp(delta P) is enormous with P in MW. {fix}", row
    sums = table[["p_min_mw", "p_max_mw", "b"]].astype(float)
    if len(table) > 2 and np.allclose(sums.iloc[:-1].sum(), sums.iloc[-1]):
        yield "this row is the sum of those above it. Remove it.", table.index[-1]
    yield from _reversed_curves(table, "a", "b", "c")
    yield from _reversed_curves(table, "alpha", "beta", "gamma")


def _reversed_curves(table: pd.DataFrame, first: str, linear: str, last: str) -> Iterator[Problem]:
    """Curves that make sense only if their first coefficient is the quadratic one."""
    constant, slope, quadratic = table[first], table[linear].abs(), table[last]
    could_be_quadratic = (constant > 0) & (constant * table.p_max_mw < 20 * slope)
    rows = could_be_quadratic & (quadratic * table.p_max_mw > 100 * slope)
    if (could_be_quadratic & (constant < 0.5) & (quadratic == 0)).all():
        rows = could_be_quadratic
    if rows.any():
        row = rows.idxmax()
        yield (
            f"{first} is {constant[row]:g} and {last} is {quadratic[row]:g}, which looks reversed "
            f"(units: {some(table['name'][rows])}). Here the curve is {first} + {linear} P + "
            f"{last} P^2, so swap the columns {first} and {last}.",
            row,
        )


def _loss_problems(matrix: pd.DataFrame, table: pd.DataFrame) -> Iterator[str]:
    b_matrix, p_max_mw, names = matrix.to_numpy(), table.p_max_mw.to_numpy(), list(table["name"])
    units = len(names)
    if b_matrix.shape != (units, units):
        rows, columns = b_matrix.shape
        yield f"is {rows} by {columns}. Give {units} by {units}: a row and a column for each unit."
        return
    if any(set(labels) == set(names) and list(labels) != names for labels in matrix.axes):
        yield f"is labelled in another order than the units. Put it in theirs: {some(names)}."
    for i, j in np.argwhere(np.triu(~np.isclose(b_matrix, b_matrix.T, atol=0)))[:5]:
        yield (
            f"is not symmetric: row {i + 1}, column {j + 1} is {b_matrix[i, j]:g}, but row "
            f"{j + 1}, column {i + 1} is {b_matrix[j, i]:g}. Make them equal."
        )
    if (loss_mw := p_max_mw @ b_matrix @ p_max_mw) > _MOST_LOSS_SHARE * p_max_mw.sum():
        yield (
            f"would lose {loss_mw:,.0f} MW of the units' {p_max_mw.sum():,.0f} MW, so it is in per "
            "unit or lacks a factor. Give it in 1/MW: divide a per-unit matrix by its MVA base."
        )
