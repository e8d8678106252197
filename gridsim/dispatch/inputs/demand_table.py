"""Checks a table of demand by hour, which has no dates."""

import re

import numpy as np
import pandas as pd

from gridsim.errors import some
from gridsim.scenario.reading.columns import clock_columns
from gridsim.scenario.reading.names import plain
from gridsim.scenario.reading.sheet import Problem, Sheet
from gridsim.scenario.reading.stamps import is_clock
from gridsim.scenario.reading.tables import check_table
from gridsim.scenario.reading.times import read_clocks
from gridsim.scenario.reading.units import factor_problem, kilo, load_unit
from gridsim.scenario.sources import TraceFile

_HOUR_HEADERS = {"hour", "hours", "hr", "h", "t", "time", "timeh", "period", "step"}


def check_demand(sheet: Sheet) -> tuple[pd.Series, list[Problem]]:
    """Demand in the order of its hours, by any `hour` that it has, and what is wrong with it."""
    headers = [column for column in sheet.cells if load_unit(column)]
    hours = clock_columns(sheet)
    if scaled := [(problem, None) for problem in map(factor_problem, headers) if problem]:
        return pd.Series(), list(scaled)
    mw_per_unit = 1.0
    if len(headers) == 1:
        mw_per_unit = kilo(load_unit(headers[0]) or "MW") / 1000
        hours = hours or [c for c in sheet.cells if plain(c) in _HOUR_HEADERS]
        sheet.cells = sheet.cells.rename(columns={headers[0]: "demand_mw"})
    if len(hours) == 1 and "hour" not in map(str.lower, sheet.cells.drop(columns=hours)):
        if sheet.holds(hours[0], is_clock):
            sheet.cells[hours[0]] = read_clocks(sheet.cells[hours[0]].tolist()) / pd.Timedelta(
                hours=1
            )
        sheet.cells = sheet.cells.rename(columns={hours[0]: "hour"})
    table, problems = check_table(sheet, ["demand_mw"], ["hour"])
    problems += [
        (f"{column} seems to hold times. Write them like 2024-01-31 18:00, or as hours.", None)
        for column in ([] if "hour" in table else sheet.cells)
        if sheet.holds(column, lambda cell: bool(re.search(r"\d[:./-]\d", str(cell))))
        and not sheet.holds_numbers(column)
    ]
    if problems:
        return pd.Series(), problems
    if "hour" in table and not (table.hour.diff().iloc[1:] % 24 == 1).all():
        table = table.sort_values("hour", kind="stable")
        problems += [
            (f"hour {hour:g} follows hour {hour - rise:g}. Give one row for each hour.", row)
            for row, hour, rise in zip(table.index, table.hour, table.hour.diff(), strict=True)
            if rise != 1 and not np.isnan(rise)
        ][:5]
    negative = table.demand_mw[table.demand_mw < 0].iloc[:5]
    problems += [(f"demand is {mw:g}. Give zero or more.", row) for row, mw in negative.items()]
    return pd.Series(table.demand_mw.to_numpy(float) * mw_per_unit, table.get("hour")), problems


def keep_demand_column(sheet: Sheet, trace: TraceFile) -> None:
    """Apply `columns` and `unit` to a table of hours."""
    hours = [column for column in sheet.cells if plain(column) in _HOUR_HEADERS]
    numeric = [c for c in sheet.cells if c not in hours and sheet.holds_numbers(c)]
    chosen = [sheet.find(name, "columns") for name in trace.columns or []] or numeric
    if len(chosen) != 1:
        raise sheet.error(f"give one column of demand in `columns`, out of {some(sheet.cells)}.")
    if problem := factor_problem(chosen[0]):
        raise sheet.error(problem)
    units = {load_unit(chosen[0]), load_unit(trace.unit)} - {None}
    if len(units) != 1:
        raise sheet.error(f"{chosen[0]} needs one unit, such as MW. Correct `unit` or the header.")
    sheet.cells = sheet.cells[hours + chosen].rename(columns={chosen[0]: f"demand {units.pop()}"})
    sheet.unnamed.clear()
