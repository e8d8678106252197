"""Reads a trace as it was recorded: at its own step, with its gaps, in any layout."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import gather, some, suggest
from gridsim.scenario import columns as roles
from gridsim.scenario.header import plain, words
from gridsim.scenario.numerals import is_number
from gridsim.scenario.sheet import Sheet, read_sheet
from gridsim.scenario.sources import DatedFile, TraceFile
from gridsim.scenario.timeline import Timeline, build_timeline, find_step, minutes
from gridsim.scenario.times import Stamps, is_clock, read_times
from gridsim.scenario.units import is_energy, kw_per_reading, load_unit, rate_unit


@dataclass
class Recording:
    """Readings on evenly spaced steps of elapsed time. Load is in kW, and gaps are NaN."""

    readings: pd.DataFrame  # indexed by each step's start on the local clock
    step: pd.Timedelta
    unit: str | None  # as the file has it
    notices: list[str]


def open_sheet(source: DatedFile) -> Sheet:
    return read_sheet(
        source.file, sheet=source.sheet, encoding=source.encoding, decimal=source.decimal
    )


def read_recording(sheet: Sheet, trace: TraceFile, load: bool) -> Recording:
    """The load of each home, or else the one price or intensity."""
    if sheet.cells.empty:
        raise sheet.error("has no readings. Give a table with a time and a number in each row.")
    roles.spread_day_rows(sheet)
    time = [sheet.find(name, "time") for name in trace.time or []] or roles.time_columns(sheet)
    stamps = _dated_rows(sheet, time, trace)
    step, labels = find_step(sheet, stamps.wall)
    stamps = stamps._replace(wall=labels)
    layout = _Layout(sheet, trace, time, stamps, load)
    sheet.settle_decimal(layout.values, 'Set `decimal` to "." or ",".')
    values = np.array(gather(*(partial(_numbers, sheet, column) for column in layout.values)))
    at_end = not trace.cumulative and _labels_mark_ends(sheet, trace, time, labels, step)
    series = layout.homes * 2 + layout.export_rows
    width = len(layout.values) * len(layout.home_names)
    timeline = build_timeline(sheet, stamps, step, at_end, trace.timezone, series, width)
    unit = _convert(sheet, trace, layout, values, step) if load else _rate(sheet, trace, layout)
    readings = _arrange(sheet, trace, layout, timeline, values)
    if load:
        readings = _differences(sheet, trace, readings, unit or "")
    return Recording(_chosen(sheet, trace, layout, readings), step, unit, sheet.notices)


class _Layout:
    """Which columns hold the readings, and what the other columns say of each row."""

    def __init__(
        self, sheet: Sheet, trace: TraceFile, time: list[str], stamps: Stamps, load: bool
    ) -> None:
        others = [column for column in sheet.cells if column not in time]
        numeric = [column for column in others if roles.holds(sheet, column, is_number)]
        texts = [column for column in others if column not in set(numeric) and sheet.sample(column)]
        dated = roles.date_columns(sheet)
        texts = [c for c in texts if c not in dated and not roles.holds(sheet, c, is_clock)]
        self.unit_column = next((c for c in texts if load and _names(sheet, c, load_unit)), None)
        direction = next((c for c in texts if load and _names(sheet, c, roles.is_export)), None)
        self.export_rows = np.zeros(len(sheet.cells), bool)
        if direction:
            self.export_rows = _by_value(sheet, direction, roles.is_export).astype(bool)
        self.used_rows = np.ones(len(sheet.cells), bool)
        if self.unit_column:
            self.used_rows = _by_value(sheet, self.unit_column, lambda c: bool(load_unit(c)))

        asked = {plain(name) for name in trace.columns or []}
        named = [column for column in others if plain(column) in asked]
        quantities = [c for c in numeric if c not in dated and not roles.is_identifier(c)]
        if len(quantities) > 1:  # a data frame's row numbers
            quantities = [c for c in quantities if not _counts_rows(sheet, c)]
        home = trace.home and sheet.find(trace.home, "home")
        if not home:
            candidates = [c for c in others if c not in {*quantities, *dated, *named}]
            slots = pd.factorize(stamps.wall)[0][stamps.codes] * 2 + self.export_rows
            candidates = [c for c in candidates if c not in (direction, self.unit_column)]
            home = roles.home_column(sheet, candidates, slots)
        self.home_column = home
        self.homes, self.home_names = np.zeros(len(sheet.cells), np.intp), [""]
        if home:
            self.homes, names = pd.factorize(sheet.cells[home])
            sheet.refuse_cells(home, self.homes < 0, "Name the row's home.")
            self.home_names = [str(name).strip().removesuffix(".0") for name in names]
            sheet.notices.append(f"A long table: {home} names {len(names):,} series.")

        # A column that names a unit holds readings, even if all of them are missing or mistyped.
        quantities = [c for c in others if c != home and (c in quantities or _has_unit(c, load))]
        quantities = [c for c in quantities if c != self.unit_column]
        if load:
            by_row = bool(self.unit_column or home)
            self.values = named or roles.load_columns(sheet, quantities, by_row)
        else:
            self.values = roles.signal_columns(sheet, named or quantities)
        if not self.values:
            fix = "Set `columns` to the ones that do, or add their unit to the header."
            raise sheet.error(f"no column seems to hold readings among {some(sheet.cells)}. {fix}")
        if not named and (unused := [c for c in quantities if c not in set(self.values)]):
            sheet.notices.append(f"Left out: {some(unused)}. `columns` chooses others.")


def _has_unit(column: str, load: bool) -> bool:
    return bool(load_unit(column) if load else rate_unit(column))


def _counts_rows(sheet: Sheet, column: str) -> bool:
    return column in sheet.unnamed and bool((np.diff(sheet.numbers(column)[0]) == 1).all())


def _names(sheet: Sheet, column: str, test: Any) -> bool:
    """Whether a column of a few labels, such as kinds of reading, has one that passes the test."""
    if roles.is_identifier(column) or words(column) & {"note", "notes", "remarks", "comment"}:
        return False
    labels = sheet.cells[column].dropna().unique()
    return len(labels) <= 10 and any(map(test, labels))


def _by_value(sheet: Sheet, column: str, function: Any) -> NDArray[Any]:
    codes, labels = pd.factorize(sheet.cells[column], use_na_sentinel=False)
    return np.array([function(label) for label in labels])[codes]


def _dated_rows(sheet: Sheet, time: list[str], trace: TraceFile) -> Stamps:
    """Each row's time, once rows of words alone, such as a repeated header, are dropped."""
    codes, wall, offsets = read_times(sheet, time, trace.dates, continuous=True)
    undated = wall.isna()[codes]
    if not undated.any():
        return Stamps(codes, wall, offsets)
    wrong = undated.copy()
    wrong[undated] = [any(map(is_number, row)) for row in sheet.cells[undated].to_numpy(object)]
    if len(time) > 1:
        both = sheet.cells[time[0]].astype(str) + " " + sheet.cells[time[1]].astype(str)
        sheet.cells = (
            sheet.cells.assign(**{" and ".join(time): both}) if wrong.any() else sheet.cells
        )
    sheet.refuse_cells(" and ".join(time) if wrong.any() else time[0], wrong, _TIME_FIX)
    sheet.notices.append(
        f"Left out, with no time or number: line {some(sheet.cells.index[undated])}."
    )
    sheet.cells, kept = sheet.cells[~undated], wall.notna()
    codes = (np.cumsum(kept) - 1)[codes[~undated]]
    return Stamps(codes, wall[kept], None if offsets is None else offsets[kept])


_TIME_FIX = "Give a time written like the others, or set `dates` if day and month are swapped."


def _numbers(sheet: Sheet, column: str) -> NDArray[np.float64]:
    values, wrong = sheet.numbers(column)
    if wrong.any():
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


def _convert(
    sheet: Sheet, trace: TraceFile, layout: _Layout, values: NDArray[np.float64], step: pd.Timedelta
) -> str:
    """Turn `values` into kW, and return the file's unit."""
    given = trace.unit and load_unit(trace.unit)
    if trace.unit and (not given or len(trace.unit.split()) > 1):
        raise sheet.error(f"`unit` is '{trace.unit}'. Use W, kW, MW, Wh, kWh or MWh.")
    by_row = _by_value(sheet, layout.unit_column, load_unit) if layout.unit_column else None
    if by_row is not None and not layout.used_rows.all():
        other = sheet.cells[layout.unit_column][~layout.used_rows].unique()
        sheet.notices.append(f"Left out: rows whose {layout.unit_column} is {some(other)}.")
    found: dict[str, None] = {}
    for column, readings in zip(layout.values, values, strict=True):
        units: dict[Any, Any] = {load_unit(column) or given: slice(None)}
        if by_row is not None and not load_unit(column):
            units = {unit: by_row == unit for unit in pd.unique(by_row[layout.used_rows])}
        for unit, rows in units.items():
            if not unit:
                fix = "Set `unit` to W, kW or MW, or to Wh, kWh or MWh for energy in each step."
                raise sheet.error(f"the unit of {some(layout.values)} is not given. {fix}")
            if given and unit != given:
                message = f"{column} is in {unit}, but `unit` is {given}."
                raise sheet.error(f"{message} Remove `unit`, or correct the file.")
            if (factor := kw_per_reading(unit, step)) != 1:
                readings[rows] *= factor
            found[str(unit)] = None
    return ", ".join(found)


def _rate(sheet: Sheet, trace: TraceFile, layout: _Layout) -> str | None:
    found, given = rate_unit(layout.values[0]), rate_unit(trace.unit or "")
    if trace.unit and not given:
        raise sheet.error(f"`unit` is '{trace.unit}'. Give one such as EUR/MWh or g/kWh.")
    if found and given and found[-3:] != given[-3:]:
        message = f"{layout.values[0]} is in {found}, but `unit` is {given}."
        raise sheet.error(f"{message} Remove `unit`, or correct the file.")
    return given or found


def _arrange(
    sheet: Sheet, trace: TraceFile, layout: _Layout, timeline: Timeline, values: NDArray[np.float64]
) -> pd.DataFrame:
    """A row for each step and a column for each home, net of exports if the scenario says so."""
    rows = layout.used_rows & ~np.isnan(values).all(axis=0)
    if not rows.any():
        raise sheet.error(f"{some(layout.values)} has no readings. Choose others with `columns`.")
    if (between := rows & (timeline.positions < 0)).any():
        raise sheet.error(
            f"this row's time falls between the steps of {minutes(timeline.step)} (rows like it: "
            f"{between.sum():,}). Give evenly spaced readings.",
            sheet.cells.index[between.argmax()],
        )
    exported = np.array(
        [bool(trace.unit or load_unit(c) or layout.unit_column) for c in layout.values]
    )
    exported &= np.array([roles.is_export(column) for column in layout.values])
    exported &= not exported.all()  # a file of generation alone is read as it is
    export_rows = rows & layout.export_rows
    if not (rows & ~export_rows).any():
        export_rows = ~rows & rows
    place = partial(_place, sheet, layout, timeline)
    grid = place(values[~exported] if exported.any() else values, rows & ~export_rows)
    names = [name for name, out in zip(layout.values, exported, strict=True) if not out]
    exports = [(values[exported], rows)] * exported.any() + [
        (values, export_rows)
    ] * export_rows.any()
    for readings, where in exports if trace.exports != "ignore" else []:
        if not np.nan_to_num(readings[:, where]).any():
            continue
        if trace.exports is None:
            fix = "Set `exports` to subtract, for net load, or to ignore."
            raise sheet.error(f"has readings of export or generation as well as of import. {fix}")
        if len(readings) != len(names):
            message = "its import and export columns cannot be paired."
            raise sheet.error(f"{message} List one of each for every home in `columns`.")
        grid -= np.nan_to_num(np.abs(place(readings, where)))
    if layout.home_column:
        if len(names) > 1:
            raise sheet.error(f"{some(names)} all hold readings. Set `columns` to one of them.")
        names = layout.home_names
    return pd.DataFrame(grid.reshape(len(names), -1).T, timeline.clock, names, copy=False)


def _place(
    sheet: Sheet,
    layout: _Layout,
    timeline: Timeline,
    values: NDArray[np.float64],
    rows: NDArray[np.bool_],
) -> NDArray[np.float64]:
    """These rows' readings by column, and then by home and step. Exact repeats count once."""
    steps = len(timeline.clock)
    slots, lines = layout.homes * steps + timeline.positions, sheet.cells.index
    if not rows.all():
        slots, values, lines = slots[rows], values[:, rows], lines[rows]
    sources = np.full(len(layout.home_names) * steps, -1)
    sources[slots] = np.arange(len(slots))
    grid = values.take(sources, axis=1)
    grid[:, sources < 0] = np.nan
    repeats = np.flatnonzero(sources[slots] != np.arange(len(slots)))
    if len(repeats):
        same = np.isclose(values[:, repeats], grid[:, slots[repeats]], 1e-9, 0, True).all(axis=0)
        if not same.all():
            row = repeats[same.argmin()]
            raise sheet.error(
                f"line {lines[sources[slots[row]]]} has the same time and another reading. "
                "Remove one, or set `home` to the column that tells them apart.",
                lines[row],
            )
        sheet.notices.append(f"Repeated rows count once: line {some(lines[repeats])}.")
    return grid


def _differences(sheet: Sheet, trace: TraceFile, load_kw: pd.DataFrame, unit: str) -> pd.DataFrame:
    """Load from a running total, if the readings are one."""
    if trace.cumulative:
        if not is_energy(unit):
            raise sheet.error(f"a running total cannot be in {unit}. Remove `cumulative`.")
        load_kw = load_kw.diff().shift(-1).iloc[:-1]
        if (falls := (load_kw < 0).any(axis=1)).any() and trace.exports != "subtract":
            message = f"the running total falls after {falls.idxmax():%Y-%m-%d %H:%M}."
            raise sheet.error(f"{message} Keep the readings on one side of it.")
    elif trace.cumulative is None and is_energy(unit):
        for name, column in load_kw.items():
            rises = np.diff(column.dropna().to_numpy())
            if (rises >= 0).all() and (rises > 0).sum() >= 24:
                message = f"{name} only ever rises, like a meter's running total."
                raise sheet.error(f"{message} Set `cumulative` to true, or to false if it is not.")
    return load_kw


def _chosen(
    sheet: Sheet, trace: TraceFile, layout: _Layout, readings: pd.DataFrame
) -> pd.DataFrame:
    """The columns or homes that `columns` lists, in its order."""
    known = {plain(name): name for name in [*layout.values, *readings]}
    for name in trace.columns or []:
        if plain(name) not in known:
            fix = suggest(name, [*sheet.cells, *readings])
            raise sheet.error(f"`columns`: no column or home is called '{name}'. {fix}")
    listed = [known[plain(name)] for name in trace.columns or []]
    listed = [name for name in listed if name in readings]
    return readings[listed] if listed else readings
