"""A trace's layout, wide or long, and its readings rearranged into one column for each home."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import some, suggest
from gridsim.scenario import columns as roles
from gridsim.scenario.header import as_name, plain, words
from gridsim.scenario.numerals import is_number
from gridsim.scenario.sheet import Sheet
from gridsim.scenario.sources import TraceFile
from gridsim.scenario.timeline import Timeline, minutes
from gridsim.scenario.times import Stamps, is_clock
from gridsim.scenario.units import load_unit, rate_unit

_NOTES = {"note", "notes", "remark", "remarks", "comment", "comments"}


class Layout:
    """Which columns hold the readings, and what the others say of each row."""

    def __init__(
        self, sheet: Sheet, trace: TraceFile, time: list[str], stamps: Stamps, load: bool
    ) -> None:
        self.sheet, self.trace = sheet, trace
        times = {*time, *roles.date_columns(sheet)}
        others = [c for c in sheet.cells if c not in times and not roles.holds(sheet, c, is_clock)]
        numeric = {column for column in others if roles.holds(sheet, column, is_number)}
        labels = [column for column in others if load and column not in numeric]
        self.unit_column = self._label_column(labels, load_unit)
        direction = self._label_column(labels, roles.is_export)
        self.row_units = self._each_row(self.unit_column, load_unit)
        self.export_rows = self._each_row(direction, roles.is_export).astype(bool)

        others = [column for column in others if column not in (self.unit_column, direction)]
        asked = {plain(name) for name in trace.columns or []}
        named = [column for column in others if plain(column) in asked]
        # A column that names a unit holds readings, even if all of them are missing or mistyped.
        has_unit = load_unit if load else rate_unit
        quantities = [c for c in others if has_unit(c) or (c in numeric and self._is_quantity(c))]
        taken = {*quantities, *named}
        self._find_homes([column for column in others if column not in taken], stamps)
        quantities = [column for column in quantities if column != self.home_column]
        if load:
            by_row = bool(self.unit_column or self.home_column)
            self.columns = named or roles.load_columns(sheet, quantities, by_row)
        else:
            self.columns = roles.signal_columns(sheet, named or quantities)
        if not self.columns:
            fix = "Set `columns` to the ones that do, or add their unit to the header."
            raise sheet.error(f"no column seems to hold readings among {some(sheet.cells)}. {fix}")
        if not named and (unused := sorted({*quantities} - {*self.columns})):
            sheet.notices.append(f"Left out: {some(unused)}. `columns` chooses others.")

    def arrange(
        self, timeline: Timeline, values: NDArray[np.float64], rows: NDArray[np.bool_]
    ) -> pd.DataFrame:
        """A row for each step and a column for each home, from these `rows` of `values`."""
        if not rows.any():
            fix = "Choose others with `columns`."
            raise self.sheet.error(f"{some(self.columns)} has no readings. {fix}")
        if (between := rows & (timeline.positions < 0)).any():
            raise self.sheet.error(
                f"this row's time falls between the steps of {minutes(timeline.step)} (rows like "
                f"it: {between.sum():,}). Give evenly spaced readings.",
                self.sheet.cells.index[between.argmax()],
            )
        # A file of generation alone is read as it is.
        names, exported = self.columns, np.array([roles.is_export(c) for c in self.columns])
        if exported.any() and not exported.all():
            names = [name for name in names if not roles.is_export(name)]
            grid = self._place(timeline, values[~exported], rows)
            self._subtract(grid, self._place(timeline, values[exported], rows))
        elif self.export_rows[rows].any() and not self.export_rows[rows].all():
            grid = self._place(timeline, values, rows & ~self.export_rows)
            self._subtract(grid, self._place(timeline, values, rows & self.export_rows))
        else:
            grid = self._place(timeline, values, rows)
        if self.home_column and len(names) > 1:
            raise self.sheet.error(f"{some(names)} all hold readings. Set `columns` to one.")
        names = self.home_names if self.home_column else names
        grid = grid.reshape(len(names), -1).T
        return self._listed(pd.DataFrame(grid, timeline.clock, names, copy=False))

    def _label_column(self, columns: list[str], test: Callable[[Any], object]) -> str | None:
        """The first column of a few labels, such as kinds of reading, of which one passes."""
        for column in columns:
            if not (roles.is_identifier(column) or load_unit(column) or words(column) & _NOTES):
                labels = self.sheet.cells[column].dropna().unique()
                if len(labels) <= 10 and any(map(test, labels)):
                    return column
        return None

    def _each_row(self, column: str | None, function: Callable[[Any], object]) -> NDArray[Any]:
        if column is None:
            return np.zeros(len(self.sheet.cells), bool)
        codes, labels = pd.factorize(self.sheet.cells[column], use_na_sentinel=False)
        return np.array([function(label) for label in labels], object)[codes]

    def _is_quantity(self, column: str) -> bool:
        if column in self.sheet.unnamed and (np.diff(self.sheet.numbers(column)[0]) == 1).all():
            return False  # a data frame's row numbers
        if not roles.is_identifier(column):
            return True
        return any(cell % 1 for cell in self.sheet.sample(column) if isinstance(cell, float))

    def _find_homes(self, candidates: list[str], stamps: Stamps) -> None:
        sheet, given = self.sheet, self.trace.home
        self.home_column: str | None = None
        self.homes, self.home_names = np.zeros(len(sheet.cells), np.intp), [""]
        # Rows of one home may share a time if one is an export, or is not a load.
        instants = stamps.wall if stamps.offsets is None else stamps.wall - stamps.offsets
        slots = pd.factorize(instants)[0][stamps.codes] * 2 + self.export_rows
        slots = slots * 2 + pd.isna(self.row_units) if self.unit_column else slots
        candidates = [sheet.find(given, "home")] if given else candidates
        found = {column: pd.factorize(sheet.cells[column]) for column in candidates}
        codes = {column: homes for column, (homes, _) in found.items()}
        if column := candidates[0] if given else roles.home_column(codes, slots):
            sheet.refuse_cells(column, codes[column] < 0, "Name the row's home.")
            # Homes are in the order of their names, so that the order of the rows does not matter.
            names = [str(as_name(name)) for name in found[column][1]]
            self.home_column, self.home_names = column, sorted(set(names), key=_natural_order)
            self.homes = pd.Index(self.home_names).get_indexer(names)[codes[column]]
            sheet.notices.append(f"A long table: {column} names {len(self.home_names):,} series.")

    def _place(
        self, timeline: Timeline, values: NDArray[np.float64], rows: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """These rows' readings by column, and then by home and step. Exact repeats count once."""
        steps = len(timeline.clock)
        slots, lines = self.homes * steps + timeline.positions, self.sheet.cells.index
        if not rows.all():
            slots, values, lines = slots[rows], values[:, rows], lines[rows]
        sources = np.full(len(self.home_names) * steps, -1)
        sources[slots] = np.arange(len(slots))
        grid = values.take(sources, axis=1)
        grid[:, sources < 0] = np.nan
        repeats = np.flatnonzero(sources[slots] != np.arange(len(slots)))
        same = np.isclose(values[:, repeats], grid[:, slots[repeats]], atol=0, equal_nan=True)
        if not same.all():
            row = repeats[same.all(axis=0).argmin()]
            raise self.sheet.error(
                f"line {lines[sources[slots[row]]]} has the same time and another reading. "
                "Remove one, or set `home` to the column that tells them apart.",
                lines[row],
            )
        if len(repeats):
            self.sheet.notices.append(f"Repeated rows count once: line {some(lines[repeats])}.")
        return grid

    def _subtract(self, imports: NDArray[np.float64], exports: NDArray[np.float64]) -> None:
        exports = np.abs(np.nan_to_num(exports))
        if self.trace.exports == "ignore" or not exports.any():
            return
        if self.trace.exports is None:
            fix = "Set `exports` to subtract, for net load, or to ignore."
            raise self.sheet.error(f"has export or generation as well as import. {fix}")
        if exports.shape != imports.shape:
            fix = "List one of each for every home in `columns`."
            raise self.sheet.error(f"its import and export columns cannot be paired. {fix}")
        imports -= exports

    def _listed(self, readings: pd.DataFrame) -> pd.DataFrame:
        """The columns or homes that `columns` lists, in its order."""
        known = {plain(name): name for name in [*self.columns, *readings]}
        for name in self.trace.columns or []:
            if plain(name) not in known:
                fix = suggest(name, [*self.sheet.cells, *readings])
                raise self.sheet.error(f"`columns`: no column or home is called '{name}'. {fix}")
        listed = [known[plain(name)] for name in self.trace.columns or []]
        listed = [name for name in listed if name in readings]
        return readings[listed] if listed else readings


def _natural_order(name: str) -> tuple[str, str]:
    """Puts house_2 before house_10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name), name
