"""A trace's layout, wide or long, and its readings rearranged into one column for each home."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import some
from gridsim.scenario.reading import columns as roles
from gridsim.scenario.reading.channels import Channel, find_channels
from gridsim.scenario.reading.names import as_name, natural_order, plain, says
from gridsim.scenario.reading.sheet import Sheet
from gridsim.scenario.reading.timeline import Timeline
from gridsim.scenario.reading.times import Stamps
from gridsim.scenario.reading.units import load_unit, rate_unit
from gridsim.scenario.sources import TraceFile

_MOST_LABELS = 10  # in a column of units or of kinds of reading
_IMPORT = Channel("imported")  # what a name that says nothing else stands for


class Layout:
    """Which columns hold the readings, and what the others say of each row."""

    def __init__(
        self, sheet: Sheet, trace: TraceFile, time: list[str], stamps: Stamps, load: bool
    ) -> None:
        self.sheet, self.trace = sheet, trace
        times = {*time, *roles.date_columns(sheet), *roles.clock_columns(sheet)}
        others = [column for column in sheet.cells if column not in times]
        numeric = {column for column in others if sheet.holds_numbers(column)}
        labels = [c for c in others if load and c not in numeric and c != trace.home]
        few = {c: list(map(str, sheet.cells[c].unique())) for c in labels if self._has_kinds(c)}
        self.unit_column = next((c for c in few if any(map(_unit_of_label, few[c]))), None)
        self.unit_rows = self._rows_by(self.unit_column, lambda kinds: map(_unit_of_label, kinds))
        direction = next((c for c in few if {*find_channels(few[c], c)} != {_IMPORT}), None)
        self.channel_rows = self._rows_by(
            direction, lambda kinds: find_channels(kinds, direction or "")
        )
        self.channels = np.zeros(len(sheet.cells), np.intp)  # numbers each row's
        for number, rows in enumerate(self.channel_rows.values()):
            self.channels[rows] = number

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
    ) -> dict[str, pd.DataFrame]:
        """Each flow, such as imports, by step and home, from these `rows` of `values`."""
        if not rows.any():
            fix = "Choose others with `columns`."
            raise self.sheet.error(f"{some(self.columns)} has no readings. {fix}")
        names, flows = np.array(self.columns), dict[str, pd.DataFrame]()
        by_column = find_channels(self.columns)
        if len(channels := dict.fromkeys(by_column)) > 1:
            owns = {c: np.array([other == c for other in by_column]) for c in channels}
            parts = {c: (names[own], values[own], rows) for c, own in owns.items()}
        else:
            by_row = self.channel_rows or {by_column[0]: rows}
            parts = {c: (names, values, rows & own) for c, own in by_row.items()}
        for (flow, _), (columns, readings, own) in parts.items():
            if own.any():
                part = self._place(timeline, columns, readings, own)
                flows[flow] = _added(flows[flow], part) if flow in flows else part
        return flows

    def _has_kinds(self, column: str) -> bool:
        """Whether a column may hold a few labels, such as units or kinds of reading."""
        if says(column, "notes?|remarks?|comments?|address") or roles.is_identifier(column):
            return False
        return not load_unit(column) and len(self.sheet.cells[column].unique()) <= _MOST_LABELS

    def _rows_by(
        self, column: str | None, meanings_of: Callable[[list[str]], Iterable[Any]]
    ) -> dict[Any, NDArray[np.bool_]]:
        """For each meaning that a column's labels have, the rows that have it."""
        if column is None:
            return {}
        codes, labels = pd.factorize(self.sheet.cells[column], use_na_sentinel=False)
        meanings = list(meanings_of(list(map(str, labels))))
        return {m: np.array([m == other for other in meanings])[codes] for m in meanings}

    def _is_quantity(self, column: str) -> bool:
        """Whether a column of numbers with no unit is neither names nor the rows' numbers."""
        values = self.sheet.numbers(column)
        if roles.is_identifier(column):
            return bool((values % 1 > 0).any())
        counts_rows = values[0] in (0, 1) and len(values) > 2 and (np.diff(values) == 1).all()
        return not (counts_rows and self.sheet.cells.shape[1] > 2)

    def _find_homes(self, candidates: list[str], stamps: Stamps) -> None:
        sheet, given = self.sheet, self.trace.home
        self.home_column: str | None = None
        self.homes, self.home_names = np.zeros(len(sheet.cells), np.intp), [""]
        candidates = [sheet.find(given, "home")] if given else candidates
        if not candidates:
            return
        found = {column: pd.factorize(sheet.names(column)) for column in candidates}
        codes = {column: homes for column, (homes, _) in found.items()}
        if column := candidates[0] if given else roles.home_column(codes, self._slots(stamps)):
            sheet.refuse_cells(column, codes[column] < 0, "Name the row's home.")
            # Homes are in the order of their names, so that the order of the rows does not matter.
            names = [str(as_name(name)) for name in found[column][1]]
            self.home_column, self.home_names = column, sorted(set(names), key=natural_order)
            self.homes = pd.Index(self.home_names).get_indexer(names)[codes[column]]
            sheet.notices.append(f"A long table: {column} names {len(self.home_names):,} series.")

    def _slots(self, stamps: Stamps) -> NDArray[np.intp]:
        """Numbers the rows' times. One home's rows share a time if channels or units differ."""
        instants = stamps.wall if stamps.offsets is None else stamps.wall - stamps.offsets
        slots = pd.factorize(instants)[0][stamps.codes] * (self.channels.max() + 1) + self.channels
        return 2 * slots + self.unit_rows[None] if None in self.unit_rows else slots

    def _place(
        self,
        timeline: Timeline,
        columns: NDArray[np.str_],
        values: NDArray[np.float64],
        rows: NDArray[np.bool_],
    ) -> pd.DataFrame:
        """These rows' readings by step and home."""
        if self.home_column and len(columns) > 1:
            raise self.sheet.error(f"{some(columns)} all hold readings. Set `columns` to one.")
        steps = len(timeline.clock)
        slots, lines = self.homes * steps + timeline.positions, self.sheet.cells.index
        if not rows.all():
            slots, values, lines = slots[rows], values[:, rows], lines[rows]
        size = len(self.home_names) * steps
        if len(slots) != size or not (slots[1:] > slots[:-1]).all():
            values = self._in_order(values, slots, size, lines)
        names = self.home_names if self.home_column else columns.tolist()
        return pd.DataFrame(values.reshape(-1, steps).T, timeline.clock, names, copy=False)

    def _in_order(
        self, values: NDArray[np.float64], slots: NDArray[np.intp], size: int, lines: pd.Index
    ) -> NDArray[np.float64]:
        """Each row's readings in its slot, and NaN in the others. Exact repeats count once."""
        sources = np.full(size, -1)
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


def _added(flow: pd.DataFrame, part: pd.DataFrame) -> pd.DataFrame:
    """A home need not have every channel, but a gap in one that it has is a gap in the sum."""
    part = part.set_axis(flow.columns, axis=1)
    neither = flow.isna() & part.isna()
    flow, part = (kw.fillna(dict.fromkeys(kw.columns[kw.isna().all()], 0)) for kw in (flow, part))
    return (flow + part).mask(neither)


def _unit_of_label(label: object) -> str | None:
    """The unit in a label such as `Import (kW)`, but not in `7 kW plan` or `12 W Main St`."""
    return None if re.search(r"\d ?[kM]?W\b", str(label)) else load_unit(label)
