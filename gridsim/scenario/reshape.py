"""Brings the other shapes of a trace to the usual one: a row for each time, which it names."""

import re

import numpy as np
import pandas as pd

from gridsim.scenario.columns import clock_columns, date_columns, holds, is_identifier
from gridsim.scenario.header import as_name, plain
from gridsim.scenario.numerals import is_number
from gridsim.scenario.sheet import TOTAL, Sheet
from gridsim.scenario.times import is_clock, is_date

_MIDNIGHT = re.compile("0?0:00|12:00 ?am", re.IGNORECASE)
_PERIOD = re.compile("hour(ending|beginning)?|hr|he|(settlement|trading)?period|interval|stunde")
_PERIODS_IN_A_DAY = np.array([24, 48, 96, 288])


def reshape(sheet: Sheet) -> None:
    """Apply whichever of the changes below the table needs."""
    for change in (_transpose, _join_date_parts, _spread_day_rows, _time_periods):
        if not sheet.cells.empty:
            change(sheet)


def _transpose(sheet: Sheet) -> None:
    """A row for each home, and a column for each time."""
    times = [column for column in sheet.cells if is_date(column) and not is_number(column)]
    if len(times) > max(2, sheet.cells.shape[1] / 2):
        first = sheet.cells.iloc[:, 0]
        names = map("line {}".format, first.index) if first.name in times else first.map(as_name)
        sheet.cells = sheet.cells.assign(**{"home id": list(names)})
        sheet.cells = _melt(sheet, ["home id"], times, "time")


def _join_date_parts(sheet: Sheet) -> None:
    """The year, the month and the day in columns of their own."""
    columns = {plain(column): column for column in sheet.cells}
    if {"year", "month", "day"} <= columns.keys() and not date_columns(sheet):
        parts = {part: sheet.numbers(columns[part])[0] for part in ("year", "month", "day")}
        dates = pd.to_datetime(pd.DataFrame(parts, sheet.cells.index), errors="coerce")
        sheet.cells = sheet.cells.drop(columns=[columns[part] for part in parts]).assign(date=dates)


def _spread_day_rows(sheet: Sheet) -> None:
    """A row for each day, and a column for each time of day."""
    clocks = [column for column in sheet.cells if is_clock(column)]
    if len(clocks) < 12:
        return
    dates = date_columns(sheet)
    others = [
        column
        for column in sheet.cells
        if not (column in clocks or TOTAL.match(column))
        and (column in dates or is_identifier(column) or not holds(sheet, column, is_number))
    ]
    ends = not _MIDNIGHT.match(clocks[0])
    if ends and _MIDNIGHT.match(clocks[-1]):
        sheet.cells, clocks[-1] = sheet.cells.rename(columns={clocks[-1]: "24:00"}), "24:00"
    sheet.cells = _melt(sheet, others, clocks, "end time" if ends else "start time")


def _time_periods(sheet: Sheet) -> None:
    """A date, and the number of the hour or of the period within that day."""
    found = [c for c in sheet.cells if _PERIOD.fullmatch(plain(c)) and holds(sheet, c, is_number)]
    dates = date_columns(sheet)
    if len(found) != 1 or len(dates) != 1 or clock_columns(sheet):
        return
    if any(re.search("[1-9].*:|:.*[1-9]", str(cell)[10:]) for cell in sheet.sample(dates[0])):
        return  # the dates have times already
    periods = pd.Series(sheet.numbers(found[0])[0], sheet.cells.index)
    count = _PERIODS_IN_A_DAY[np.abs(_PERIODS_IN_A_DAY - periods.max()).argmin()]
    first = 0 if periods.min() == 0 else 1
    fix = f"Number a day's periods from {first} to {first + count - 1}, or give times."
    sheet.refuse_cells(found[0], ~periods.isin(range(first, first + count)).to_numpy(), fix)
    starts = pd.to_datetime((periods - first) * (86400 // count), unit="s").dt.strftime("%H:%M")
    sheet.cells = sheet.cells.drop(columns=found).assign(**{"start time": starts})
    sheet.notices.append(f"{found[0]} {first} is read as the first of a day's {count} periods.")


def _melt(sheet: Sheet, kept: list[str], times: list[str], name: str) -> pd.DataFrame:
    cells = sheet.cells.melt(kept, times, name, "each reading", ignore_index=False)
    return cells.sort_index(kind="stable")
