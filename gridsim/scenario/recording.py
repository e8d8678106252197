"""Reads a trace as it was recorded: at its own step, and with its gaps."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import gather, some
from gridsim.scenario import columns as roles
from gridsim.scenario.header import words
from gridsim.scenario.layout import Layout
from gridsim.scenario.numerals import is_number
from gridsim.scenario.reshape import reshape
from gridsim.scenario.sheet import Sheet, read_sheet
from gridsim.scenario.sources import DatedFile, TraceFile
from gridsim.scenario.timeline import build_timeline, find_step
from gridsim.scenario.times import Stamps, read_times
from gridsim.scenario.units import is_energy, kw_per_reading, load_unit, rate_unit

DECIMAL_FIX = 'Set `decimal` to "." or ",".'
_UNIT_FIX = "Set `unit` to W, kW or MW, or to Wh, kWh or MWh for energy in each step."


@dataclass
class Recording:
    """Readings on evenly spaced steps of elapsed time. Load is in kW, and gaps are NaN."""

    readings: pd.DataFrame  # indexed by each step's start on the local clock
    step: pd.Timedelta
    unit: str | None  # as the file has it
    notices: list[str]


def open_sheet(source: DatedFile, role: str | None = None) -> Sheet:
    options = source.model_dump(include={"sheet", "encoding", "decimal"})
    sheet = read_sheet(source.file, role=role, **options)
    reshape(sheet)
    return sheet


def read_recording(sheet: Sheet, trace: TraceFile, load: bool) -> Recording:
    """The load of each home, or else a price or an intensity."""
    if sheet.cells.empty:
        raise sheet.error("has no readings. Give a table with a time and a number in each row.")
    time = [sheet.find(name, "time") for name in trace.time or []] or roles.time_columns(sheet)
    stamps = _dated_rows(sheet, time, trace)
    step, labels = find_step(sheet, stamps.wall)
    stamps = stamps._replace(wall=labels)
    layout = Layout(sheet, trace, time, stamps, load)
    sheet.settle_decimal(layout.columns, DECIMAL_FIX)
    values = np.array(gather(*(partial(_numbers, sheet, column) for column in layout.columns)))
    unit = _to_kw(layout, values, step) if load else _rate_unit(layout)
    at_end = not trace.cumulative and _labels_mark_ends(sheet, trace, time, labels, step)
    filled, width = np.asarray(~np.isnan(values).all(axis=0)), len(values) * len(layout.home_names)
    series = np.where(filled, layout.homes * 2 + layout.export_rows, -1)
    timeline = build_timeline(sheet, stamps, step, at_end, trace.timezone, series, width)
    readings = layout.arrange(timeline, values, filled)
    if load and unit:
        readings = _from_running_total(sheet, trace, readings, unit)
    return Recording(readings, step, unit, sheet.notices)


def _dated_rows(sheet: Sheet, time: list[str], trace: TraceFile) -> Stamps:
    """Each row's time, once rows of words alone, such as a repeated header, are dropped."""
    codes, wall, offsets = read_times(sheet, time, trace.dates, continuous=True)
    undated = wall.isna()[codes]
    if not undated.any():
        return Stamps(codes, wall, offsets)
    rows = sheet.cells[undated]
    times = rows[time].astype(str).agg(" ".join, axis=1).to_frame(" and ".join(time))
    Sheet(sheet.path, times).refuse_cells(
        times.columns[0],
        np.array([any(map(is_number, row)) for row in rows.to_numpy(object)]),
        "Write it like the other times, or set `dates` if day and month are swapped.",
    )
    sheet.notices.append(f"Left out, with no time or number: line {some(rows.index)}.")
    sheet.cells, kept = sheet.cells[~undated], wall.notna()
    codes = (np.cumsum(kept) - 1)[codes[~undated]]
    return Stamps(codes, wall[kept], None if offsets is None else offsets[kept])


def _numbers(sheet: Sheet, column: str) -> NDArray[np.float64]:
    values, wrong = sheet.numbers(column)
    sheet.refuse_cells(column, wrong, "Give a number, or leave the cell empty for a gap.")
    return values


def _labels_mark_ends(
    sheet: Sheet, trace: TraceFile, time: list[str], labels: pd.DatetimeIndex, step: pd.Timedelta
) -> bool:
    if trace.labels:
        return trace.labels == "end"
    header = words(" ".join(time))
    if header & roles.START:
        return False
    first, last = labels.min(), labels.max()
    if header & roles.END:
        reason = "the header says"
    elif first - first.normalize() == step and last == last.normalize():
        reason = f"they run from {first:%H:%M} to midnight"
    else:
        return False
    sheet.notices.append(f"Times mark the end of each step, as {reason}. `labels` overrides this.")
    return True


def _to_kw(layout: Layout, values: NDArray[np.float64], step: pd.Timedelta) -> str:
    """Turn `values` into kW, and return the file's unit."""
    sheet, asked = layout.sheet, layout.trace.unit
    given = load_unit(asked)
    if asked and not (given and asked.isalpha()):
        raise sheet.error(f"`unit` is '{asked}'. {_UNIT_FIX}")
    if layout.unit_column and (foreign := pd.isna(layout.row_units)).any():
        kinds = sheet.cells[layout.unit_column][foreign].unique()
        sheet.notices.append(f"Left out: rows whose {layout.unit_column} is {some(kinds)}.")
        values[:, foreign] = np.nan
    found: dict[str, None] = {}
    for column, readings in zip(layout.columns, values, strict=True):
        own = load_unit(column)
        by_row = layout.unit_column and not own
        for unit in filter(None, pd.unique(layout.row_units)) if by_row else [own or given]:
            if not unit:
                raise sheet.error(f"the unit of {some(layout.columns)} is not given. {_UNIT_FIX}")
            if given not in (None, unit):
                raise sheet.error(_conflict(column, unit, given))
            readings[layout.row_units == unit if by_row else ...] *= kw_per_reading(unit, step)
            found[unit] = None
    return ", ".join(found)


def _rate_unit(layout: Layout) -> str | None:
    asked, column = layout.trace.unit, layout.columns[0]
    found, given = rate_unit(column), rate_unit(asked)
    if asked and not given:
        raise layout.sheet.error(f"`unit` is '{asked}'. Give one such as EUR/MWh or g/kWh.")
    if found and given and found[-3:] != given[-3:]:
        raise layout.sheet.error(_conflict(column, found, given))
    return given or found


def _conflict(column: str, found: str, given: str | None) -> str:
    return f"{column} is in {found}, but `unit` is {given}. Remove `unit`, or correct the file."


def _from_running_total(
    sheet: Sheet, trace: TraceFile, load_kw: pd.DataFrame, unit: str
) -> pd.DataFrame:
    """Load from a meter's running total, if the readings are one."""
    if trace.cumulative:
        if not is_energy(unit):
            raise sheet.error(f"a running total cannot be in {unit}. Remove `cumulative`.")
        load_kw = load_kw.diff().shift(-1).iloc[:-1]
        if (falls := (load_kw < 0).any(axis=1)).any() and trace.exports != "subtract":
            message = f"the running total falls after {falls.idxmax():%Y-%m-%d %H:%M}."
            raise sheet.error(f"{message} Keep the readings on one side of it.")
    elif trace.cumulative is None and is_energy(unit):
        for name, column in zip(load_kw, load_kw.to_numpy().T, strict=True):
            rises = np.diff(column[~np.isnan(column)])
            if (rises > 0).sum() >= 24 + 100 * (rises < 0).sum():
                message = f"{name} keeps rising, like a meter's running total."
                raise sheet.error(f"{message} Set `cumulative` to true, or to false if it is not.")
    return load_kw
