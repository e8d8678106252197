"""Decides what each column of a trace is for: the time, the readings, the home, or nothing."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import some
from gridsim.scenario.header import words
from gridsim.scenario.numerals import is_number, to_number
from gridsim.scenario.sheet import TOTAL, Sheet
from gridsim.scenario.times import count_epoch, is_clock, is_date
from gridsim.scenario.units import is_energy, load_unit, rate_unit

START = {"start", "begin", "beginning", "from", "von", "beginn", "van", "début"}
END = {"end", "ending", "to", "until", "bis", "ende", "tot", "fin"}
_TIME = {"time", "timestamp", "date", "datetime", "day", "datum", "zeit", "ts", "epoch", "unix"}
_TIME |= {*START, *END, "plug", "arrival", "departure"}
_IDENTIFIER = re.compile(
    r"(^|[\W_]|lcl|data|meter)id$|(?-i:[a-z]I[Dd]$)|serial|mp[ra]n|\b(ean|nmi|account|customer)\b"
    r"|(number|\bno\.?|\bnr\.?)$|^(home|house|household|meter|site|building|index)$",
    re.IGNORECASE,
)
_OTHER_QUANTITY = re.compile(
    r"[$€£%°]|(?<![a-z])(k?varh?|reactive|apparent|kvah?|volt(s|age)?|current|cost|price|rate|temp(erature)?|status"
    r"|quality|flag|estimated|duration|minute|hour|period|year|month|day|weekday|eur|gbp|usd)(?![a-z])",
    re.IGNORECASE,
)
_EXPORT = re.compile(
    r"export|feed.?in|einspeis|inject|teruglever|generat|produc|received|(?<![a-z])(pv|solar)", re.I
)


def holds(sheet: Sheet, column: str, test: Callable[[object], bool]) -> bool:
    """Whether at least half of a column's cells pass the test."""
    if sheet.cells[column].dtype.kind in "iuf" and test in (is_number, is_clock):
        return test is is_number and sheet.cells[column].notna().any()
    cells = sheet.sample(column)
    return bool(cells) and 2 * sum(map(test, cells)) >= len(cells)


def date_columns(sheet: Sheet) -> list[str]:
    """The columns of dates. Numbers count only under a header that speaks of time."""
    texts = [column for column, kind in sheet.cells.dtypes.items() if kind.kind not in "iuf"]
    dated = [
        c for c in texts if holds(sheet, c, lambda cell: is_date(cell) and not is_number(cell))
    ]
    timely = [column for column in sheet.cells if words(column) & _TIME and not load_unit(column)]
    return dated or [column for column in timely if holds(sheet, column, _is_numeric_date)]


def clock_columns(sheet: Sheet) -> list[str]:
    return [column for column in sheet.cells if holds(sheet, column, is_clock)]


def _is_numeric_date(cell: object) -> bool:
    return is_date(cell) or any(count_epoch(to_number(cell, mark) or 0) for mark in ".,")


def time_columns(sheet: Sheet) -> list[str]:
    """The column of each step's time, or its date and its clock. A start is preferred to an end."""
    dates = date_columns(sheet)
    if not dates:
        raise sheet.error(
            f"no column holds dates; the columns are {some(sheet.cells)}. "
            "Add one with times like 2024-01-31 18:00."
        )
    chosen = []
    for found in filter(None, (dates, clock_columns(sheet))):
        starts = [column for column in found if words(column) & START] or found
        if len(starts) > 1:
            raise sheet.error(f"several columns hold times: {some(starts)}. Set `time` to one.")
        chosen += starts
    return chosen


def is_identifier(column: str) -> bool:
    return bool(_IDENTIFIER.search(column)) and not (load_unit(column) or re.search(r"\d", column))


def is_export(name: object) -> bool:
    return bool(_EXPORT.search(str(name)))


def load_columns(sheet: Sheet, numeric: list[str], is_long: bool) -> list[str]:
    """The columns of power or energy among those that hold numbers."""
    with_unit = [column for column in numeric if load_unit(column)]
    bare = [
        column
        for column in numeric
        if not (load_unit(column) or rate_unit(column) or _OTHER_QUANTITY.search(column))
    ]
    if with_unit and bare:
        fix = "Put it in the header, or list the columns to read in `columns`."
        raise sheet.error(f"the unit of {some(bare)} is not given. {fix}")
    if len({is_energy(load_unit(column) or "") for column in with_unit}) > 1:
        message = f"has both power and energy: {some(with_unit)}."
        raise sheet.error(f"{message} List the columns to read in `columns`.")
    chosen = with_unit or bare
    parts = [column for column in chosen if not TOTAL.match(column.replace("_", " "))]
    if len(chosen) > 1 and (len(parts) == 1 or (bare and is_long)):
        raise sheet.error(f"{some(chosen)} all hold numbers. List those to read in `columns`.")
    return parts if len(parts) > 1 else chosen


def signal_columns(sheet: Sheet, numeric: list[str]) -> list[str]:
    """The one column of prices or intensities."""
    chosen = [column for column in numeric if rate_unit(column)] or numeric
    if len(chosen) > 1:
        raise sheet.error(f"{some(chosen)} all hold numbers. Set `columns` to one of them.")
    return chosen


def home_column(homes: dict[str, NDArray[np.intp]], slots: NDArray[np.intp]) -> str | None:
    """The column that best tells apart the rows of one time. `homes` and `slots` number each."""
    repeats, left = _repeats(slots), {}
    for column in sorted(homes, key=lambda name: not is_identifier(name)) if repeats else []:
        if 1 < (count := homes[column].max() + 1) <= len(slots) / 2:
            rest = _repeats(slots * (count + 1) + homes[column] + 1)
            # A column such as `CET` or `CEST` tells a few rows apart, but names no home.
            if rest < repeats if is_identifier(column) else repeats - rest > len(slots) / 10:
                left[column] = rest
    return min(left, key=left.__getitem__, default=None)


def _repeats(codes: NDArray[np.intp]) -> int:
    dense = codes.max() < 8 * len(codes)
    return len(codes) - int(
        np.count_nonzero(np.bincount(codes)) if dense else len(pd.unique(codes))
    )
