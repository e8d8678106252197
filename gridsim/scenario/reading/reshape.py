"""Brings the other shapes of a trace to the usual one: a row for each time, which it names."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gridsim.errors import some
from gridsim.scenario.reading.columns import TOTAL, clock_columns, date_columns, is_identifier
from gridsim.scenario.reading.names import as_name, plain, says
from gridsim.scenario.reading.numerals import is_number
from gridsim.scenario.reading.sheet import Sheet, as_written
from gridsim.scenario.reading.stamps import is_clock, is_date
from gridsim.scenario.reading.timeline import DAY, HOUR, NO_TIME, SUMMER_TIME_RULES
from gridsim.scenario.reading.times import has_clocks, read_clocks, read_times
from gridsim.scenario.reading.units import load_unit
from gridsim.scenario.sources import DatedFile

_PERIOD = "hour(ending|beginning)?|hr|he|hh|sp|(settlement|trading)?period|interval|stunde"
_PERIOD += "|hora|ora|heure|uur"
_CLOCK = f"(start|end)?time|tid|(uhr)?zeit|tijd|aika|{_PERIOD}"
_NUMBERED = re.compile(rf"(?:{_PERIOD}|h|p|k?wh?)?(?P<number>\d+)(?:k?wh?)?")
_PERIODS_IN_A_DAY = (24, 48, 96, 288)


def reshape(sheet: Sheet, source: DatedFile) -> None:
    """Apply whichever of the changes below the table needs."""
    if not sheet.cells.empty:
        _transpose(sheet)
        _join_date_parts(sheet)
        _spread_clock_columns(sheet, getattr(source, "labels", None))
        _spread_period_columns(sheet)
        _write_clocks(sheet)
        _time_periods(sheet, source)


def _transpose(sheet: Sheet) -> None:
    """A row for each home, and a column for each time."""
    times = {c: time for c in sheet.cells if is_date(time := as_written(c)) and not is_number(time)}
    if len(times) > max(2, sheet.cells.shape[1] / 2):
        first = sheet.cells.iloc[:, 0]
        names = (
            map("line {}".format, first.index)
            if first.name in times
            else map(as_name, sheet.names(first.name))
        )
        sheet.cells = sheet.cells.assign(**{"home id": list(names)})
        _melt(sheet, ["home id"], times, "time")


def _join_date_parts(sheet: Sheet) -> None:
    """The year, the month and the day, and perhaps the hour and the minute, in columns apart."""
    columns = {plain(column): column for column in sheet.cells}
    if {"year", "month", "day"} <= columns.keys() and not date_columns(sheet):
        names = ["year", "month", "day", *["hour", "minute"] * ({"hour", "minute"} <= {*columns})]
        parts = {part: sheet.numbers(columns[part]).clip(-1, 9999) for part in names}
        dates = pd.to_datetime(pd.DataFrame(parts, sheet.cells.index), errors="coerce")
        sheet.cells = sheet.cells.drop(columns=[columns[part] for part in parts]).assign(date=dates)


def _spread_clock_columns(sheet: Sheet, labels: str | None) -> None:
    """A row for each day, and a column for each time of day. 00:00 may start or end the day."""
    clocks = {column: clock for column in sheet.cells if is_clock(clock := as_written(column))}
    if len(clocks) < 12:
        return
    times = pd.Series(read_clocks(clocks.values()), list(clocks))
    order = pd.Index(times.unique())  # an hour may be repeated as the clocks go back
    if NO_TIME not in order or (order[-1] == NO_TIME and order[:-1].is_monotonic_increasing):
        labels = "end"
    elif order.is_monotonic_increasing:
        labels = "start"
    elif not labels:
        raise sheet.error(
            f"its columns of times are not in order ({some(clocks)}), so 00:00 could start or end "
            "each day. Put them in order, or set `labels` to start or end."
        )
    times = times.replace(NO_TIME, DAY) if labels == "end" else times
    clocks = {c: "24:00" if times[c] == DAY else clocks[c] for c in sorted(clocks, key=times.get)}
    _melt(sheet, _of_whole_days(sheet, clocks), clocks, f"{labels} time")


def _spread_period_columns(sheet: Sheet) -> None:
    """A row for each day, and a column for each of its numbered hours or periods."""
    periods = {c: int(n["number"]) for c in sheet.cells if (n := _NUMBERED.fullmatch(plain(c)))}
    periods = dict(sorted(periods.items(), key=lambda item: item[1]))
    sizes = [count + extra for count in _PERIODS_IN_A_DAY for extra in (0, count // 24)]
    if len(periods) in sizes and set(np.diff(list(periods.values()))) == {1} and _days_alone(sheet):
        _melt(sheet, _of_whole_days(sheet, periods), periods, "period")
        sheet.cells = sheet.cells.dropna(subset=sheet.cells.columns[-1])


def _write_clocks(sheet: Sheet) -> None:
    """A date, and its time of day as a number: 18.30, 1830, 18.5, or a share of the day."""
    found = [c for c in sheet.cells if re.fullmatch(_CLOCK, plain(c)) and sheet.holds_numbers(c)]
    if len(found) != 1 or not _days_alone(sheet):
        return
    for mark in ".,":
        values = replace(sheet, decimal=mark).numbers(found[0])
        if not (values % 1 > 0).any() and not (values > max(_PERIODS_IN_A_DAY) + 12).any():
            continue  # numbered periods
        dotted, packed = values // 1 * 60 + values % 1 * 100, values // 100 * 60 + values % 100
        for minutes in np.round([dotted, packed, values * 60, values * 1440]):
            times = np.unique(minutes[~np.isnan(minutes)])
            if len(set(np.diff(times))) == 1 and times[0] <= 60 and 1380 <= times[-1] <= 1440:
                clocks = {time: f"{time // 60:.0f}:{time % 60:02.0f}" for time in times}
                sheet.cells[found[0]] = list(map(clocks.get, minutes))
                return


def _time_periods(sheet: Sheet, source: DatedFile) -> None:
    """A date, and the number of the hour or of the period within that day."""
    found = [c for c in sheet.cells if re.fullmatch(_PERIOD, plain(c)) and sheet.holds_numbers(c)]
    if len(found) != 1 or not (date := _days_alone(sheet)):
        return
    periods = sheet.numbers(found[0])
    count = min(_PERIODS_IN_A_DAY, key=lambda count: abs(count - np.nanmax(periods)))
    first, step = int(np.nanmin(periods) != 0), DAY / count
    fix = f"Number a day's periods from {first} to {first + count - 1}, or give times."
    sheet.refuse_cells(found[0], ~np.isin(periods - first, range(count + count // 24)), fix)
    codes, days, _ = read_times(sheet, [date], source.dates, continuous=True)
    days = days.normalize()[codes]
    starts = _on_the_clock(days, pd.to_timedelta((periods - first) * step), step, source.timezone)
    sheet.refuse_cells(found[0], np.asarray(starts >= days + DAY), fix)
    sheet.refuse_cells(date, days.isna(), "Write it like the other dates.")
    sheet.cells = sheet.cells.drop(columns=[date, *found]).assign(**{"start time": starts})
    sheet.notices.append(f"{found[0]} {first} is read as the first of a day's {count} periods.")


def _on_the_clock(
    days: pd.DatetimeIndex, elapsed: pd.TimedeltaIndex, step: pd.Timedelta, timezone: str | None
) -> pd.DatetimeIndex:
    """The periods' starts. On a day of 23 or 25 hours, markets number them straight through."""
    lengths = pd.Series(elapsed + step).groupby(days).transform("max").to_numpy()
    odd = abs(lengths - DAY) == HOUR
    for zone in [timezone] if timezone else SUMMER_TIME_RULES if odd.any() else []:
        start, end = (day.tz_localize(zone, "NaT", "NaT") for day in (days, days + DAY))
        if (changes := odd & (end - start == lengths)).any():
            return (days + elapsed).where(~changes, (start + elapsed).tz_localize(None))
    return days + elapsed


def _days_alone(sheet: Sheet) -> str | None:
    """The one column of dates, if nothing gives a time of day."""
    dates = date_columns(sheet)
    if len(dates) != 1 or clock_columns(sheet) or has_clocks(sheet, dates[0]):
        return None
    return dates[0]


def _of_whole_days(sheet: Sheet, times: dict[str, Any]) -> list[str]:
    """The columns that hold for each reading in a day's row: its date, and names."""
    dates = date_columns(sheet)
    return [
        column
        for column in sheet.cells
        if not (column in times or says(column, TOTAL))
        and (column in dates or is_identifier(column) or not sheet.holds_numbers(column))
    ]


def _melt(sheet: Sheet, kept: list[str], times: dict[str, Any], name: str) -> None:
    """Give each of the columns in `times` rows of its own, and its time in the column `name`."""
    rows, columns = np.divmod(np.arange(len(sheet.cells) * len(times)), len(times))
    labels = pd.Series(times.values())
    readings = f"each reading {load_unit(next(iter(times))) or ''}".strip()
    added = {
        name: (labels.astype("category") if labels.dtype == object else labels).array[columns],
        readings: sheet.cells[list(times)].to_numpy().ravel(),
    }
    sheet.cells = sheet.cells[kept].take(rows).assign(**added)
