"""Decides what each column of a trace is for: the time, the readings, the home, or nothing."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import some
from gridsim.scenario.reading.names import says
from gridsim.scenario.reading.numerals import is_number, to_numbers
from gridsim.scenario.reading.sheet import Sheet
from gridsim.scenario.reading.stamps import count_epoch, is_clock, is_date
from gridsim.scenario.reading.times import has_clocks
from gridsim.scenario.reading.units import is_energy, load_unit, rate_unit

# The words of headers, for `says`.
_AROUND = "(interval|period)?({})(time|date|datetime|zeit|zeitpunkt|datum)?"
START = (
    _AROUND.format("start|starts|started|starting|begin|beginning|beginn")
    + "|from|fra|von|van|début"
)
END = _AROUND.format("end|ends|ended|ending|ende") + "|to|until|til|bis|tot|fin"
TOTAL = "totals?|totaal|sum|summe|gesamt|aggregated?"
OTHER_QUANTITY = (
    "k?varh?|reactive|apparent|kvah?|volt(s|age)?|current|frequency|cost|price|rate|eur|gbp|usd"
    "|temp(erature)?|humidity|status|quality|flag|estimated|duration|minute|hour|period|year|month"
    "|day|weekday|tax"
)
_TIME = f"time|timestamp|date|datetime|day|datum|zeit|ts|epoch|unix|{START}|{END}"
_TIME += "|plug|arrival|departure"

_IDENTIFIER = re.compile(
    r"(^|[\W_]|lcl|data|meter)id$|(?-i:[a-z]I[Dd]$)|serial|mp[ra]n|\b(ean|nmi|account|customer)\b"
    r"|(number|\bno\.?|\bnr\.?)$|^(home|house|household|meter|site|building|index)$",
    re.IGNORECASE,
)
_OTHER_SIGN = re.compile(r"[$€£%°]|\((p|ct?)\)")


def date_columns(sheet: Sheet) -> list[str]:
    """The columns of dates. Numbers count only under a header that speaks of time."""
    dated = [
        column
        for column, kind in sheet.cells.dtypes.items()
        if kind.kind == "M" or (kind.kind == "O" and sheet.holds(column, _is_written_date))
    ]
    return dated or [
        column
        for column in sheet.cells
        if says(column, _TIME) and not load_unit(column) and _holds_counted_dates(sheet, column)
    ]


def clock_columns(sheet: Sheet) -> list[str]:
    kinds = sheet.cells.dtypes.items()
    return [column for column, kind in kinds if kind.kind in "Om" and sheet.holds(column, is_clock)]


def time_columns(sheet: Sheet) -> list[str]:
    """The column of each step's time, or its date and its clock. A start is preferred to an end."""
    dates = date_columns(sheet)
    if not dates:
        raise sheet.error(
            f"no column holds dates; the columns are {some(sheet.cells)}. "
            "Add one with times like 2024-01-31 18:00."
        )
    date, clocks = _start_among(sheet, dates), clock_columns(sheet)
    if not clocks or has_clocks(sheet, date):
        return [date]
    return [date, _start_among(sheet, clocks)]


def is_identifier(column: str) -> bool:
    return bool(_IDENTIFIER.search(column)) and not (load_unit(column) or re.search(r"\d", column))


def is_other_quantity(column: str) -> bool:
    """Whether a header speaks of something that is neither power nor energy."""
    return bool(rate_unit(column) or _OTHER_SIGN.search(column) or says(column, OTHER_QUANTITY))


def load_columns(sheet: Sheet, numeric: list[str], is_long: bool) -> list[str]:
    """The columns of power or energy among those that hold numbers."""
    units = {column: unit for column in numeric if (unit := load_unit(column))}
    bare = [column for column in numeric if not (column in units or is_other_quantity(column))]
    if units and bare:
        fix = (
            "Put it in the header, or list the columns to read in `columns`. "
            "If it holds the homes' names, set `home` to it."
        )
        raise sheet.error(f"the unit of {some(bare)} is not given. {fix}")
    if len(set(map(is_energy, units.values()))) > 1:
        message = f"has both power and energy: {some(units)}."
        raise sheet.error(f"{message} List the columns to read in `columns`.")
    if 0 < len(nameless := [column for column in bare if column in sheet.unnamed]) < len(bare):
        fix = "If a comma in a number made it, save the file with semicolons. Or set `columns`."
        raise sheet.error(f"{some(nameless)} has numbers but no header. {fix}")
    chosen = list(units) or bare
    parts = [column for column in chosen if not says(column, TOTAL)]
    if len(chosen) > 1 and (len(parts) == 1 or (bare and is_long)):
        raise sheet.error(f"{some(chosen)} all hold numbers. List those to read in `columns`.")
    if 1 < len(parts) < len(chosen) - 1:  # each home may have a total of its own
        raise sheet.error(f"{some(chosen)} hold totals and parts. List those to read in `columns`.")
    return parts or chosen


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
        if 1 < homes[column].max() + 1 <= len(slots) / 2:
            rest = _repeats((homes[column] + 1) * (slots.max() + 1) + slots)
            # A column such as `CET` or `CEST` tells a few rows apart, but names no home.
            if rest < repeats if is_identifier(column) else repeats - rest > len(slots) / 10:
                left[column] = rest
    return min(left, key=left.__getitem__, default=None)


def _is_written_date(cell: object) -> bool:
    return is_date(cell) and not is_number(cell)


def _holds_counted_dates(sheet: Sheet, column: str) -> bool:
    """Whether a column holds numbers such as 20240131, serial numbers or Unix time."""
    return sheet.holds(column, is_date) or any(
        np.mean([bool(count_epoch(count)) for count in to_numbers(cells, mark)]) >= 0.5
        for mark in ".,"
        if (cells := sheet.sample(column))
    )


def _start_among(sheet: Sheet, columns: list[str]) -> str:
    starts = [column for column in columns if says(column, START)] or columns
    if len(starts) > 1:
        raise sheet.error(f"several columns hold times: {some(starts)}. Set `time` to one.")
    return starts[0]


def _repeats(codes: NDArray[np.intp]) -> int:
    if codes.max() > 8 * len(codes):
        return len(codes) - len(pd.unique(codes))
    return len(codes) - int(np.count_nonzero(np.bincount(codes)))  # far quicker
