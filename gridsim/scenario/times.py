"""Reads dates and times. pandas parses them; this settles what it cannot know, day or month."""

import re
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

if TYPE_CHECKING:
    from gridsim.scenario.sheet import Sheet

DateOrder = Literal["day_first", "month_first", "year_first"]

_SHORT_DATE = r"\d\d?[-/.] ?\d\d?[-/.] ?(?:\d{4}|\d\d)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_SHORT_DATE}|(?:19|20)\d\d[01]\d[0-3]\d"
    rf"|\d\d?[-. ]+{_MONTH}[-., ]+(?:\d{{4}}|\d\d)|{_MONTH}\.? \d\d?,? \d{{4}}"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_DOTTED = r"\d\d?\.\d\d(?:\.\d\d)?"
# A zone's name, which only says that the clock is local, and the end of a range.
_REST = r"(?: *\(?[a-z]{3,4}\)?)?(?: *(?:[-\u2013/]|to|bis) *\d.*)?"
_ZONE = r"(?: ?(?:utc|gmt)?(?P<offset>[-+](?:0\d|1[0-4])(?::?[0-5]\d)?)| ?(?P<utc>z|utc|gmt))?"
_STAMP = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?P<date>{_DATE})(?:[T, ]+(?P<clock>{_CLOCK}|{_DOTTED}){_ZONE})?{_REST}",
    re.I,
)
_CLOCK_ALONE = re.compile(rf"(?P<clock>{_CLOCK}){_REST}", re.I)
_FORMATS = {"day_first": "%d/%m/%Y", "month_first": "%m/%d/%Y", "year_first": "%Y/%m/%d"}
_EPOCH = pd.Timestamp("1970-01-01")


class Stamps(NamedTuple):
    """A column of times. Row i has the time `wall[codes[i]]`, which is NaT if it is unreadable."""

    codes: NDArray[np.intp]
    wall: pd.DatetimeIndex  # as written
    offsets: pd.TimedeltaIndex | None  # from UTC, if every time gives one


def is_date(cell: object) -> bool:
    """Whether a cell is a date, with or without a time."""
    return bool(_STAMP.fullmatch(_tidy(cell)))


def is_clock(cell: object) -> bool:
    """Whether a cell is a time of day alone."""
    return bool(_CLOCK_ALONE.fullmatch(_tidy(cell)))


def count_epoch(cell: Any) -> tuple[Literal["D", "s", "ms"], str] | None:
    """The unit and origin under which a number is a time from 1982 to 2064, if there are any."""
    if 30_000 < cell < 60_000:
        return "D", "1899-12-30"  # a spreadsheet's serial number
    return ("s", "unix") if 4e8 < cell < 3e9 else ("ms", "unix") if 4e11 < cell < 3e12 else None


def read_times(
    sheet: "Sheet", columns: list[str], order: DateOrder | None, continuous: bool = False
) -> Stamps:
    """The times in one column, or in a date column and a clock column.

    If the times are `continuous`, the order of day and month that leaves no gap is the right one.
    """
    codes, distinct = pd.factorize(sheet.cells[columns[0]], use_na_sentinel=False)
    if not any(map(is_date, sheet.sample(columns[0]))):
        wall, offsets = _from_counts(sheet, columns[0], codes)
    elif isinstance(distinct, pd.DatetimeIndex):
        wall = distinct.tz_localize(None).as_unit("ns")
        offsets = wall - distinct.tz_convert(None).as_unit("ns") if distinct.tz else None
    else:
        parts = _split(distinct, _STAMP)
        days = _days(sheet, parts["date"], order, continuous)
        wall, offsets = days + _clocks(parts["clock"].fillna("00:00")), _offsets(sheet, parts)
    if len(columns) > 1:
        clock_codes, clocks = pd.factorize(sheet.cells[columns[1]], use_na_sentinel=False)
        codes, pairs = pd.factorize(codes * len(clocks) + clock_codes)
        day, clock = np.divmod(pairs, len(clocks))
        wall, offsets = wall.normalize()[day] + read_clocks(clocks)[clock], None
    if offsets is None and re.search(r"(?<![a-z])utc(?![a-z+-])", columns[0], re.I):
        offsets = wall - wall
    return Stamps(codes, wall, offsets)


def read_clocks(cells: Any) -> pd.TimedeltaIndex:
    """Times of day, as the time since midnight."""
    # A spreadsheet holds 24:00 as a whole day.
    texts = ["24:00" if str(cell).startswith("1 day") else cell for cell in cells]
    return _clocks(_split(texts, _CLOCK_ALONE)["clock"])


def _tidy(cell: object) -> str:
    return " ".join(str(cell).split()).removesuffix(".0")


def _split(cells: Any, pattern: re.Pattern[str]) -> pd.DataFrame:
    matches = (pattern.fullmatch(_tidy(cell)) for cell in cells)
    absent = (None,) * pattern.groups
    rows = [match.groups() if match else absent for match in matches]
    return pd.DataFrame(rows, columns=list(pattern.groupindex), dtype=object)


def _parse(texts: Any, time_format: str = "mixed") -> pd.DatetimeIndex:
    return pd.DatetimeIndex(pd.to_datetime(texts, format=time_format, errors="coerce"))


def _clocks(texts: pd.Series) -> pd.TimedeltaIndex:
    codes, clocks = pd.factorize(texts.fillna("none"))
    clocks = clocks.where(~clocks.str.fullmatch(_DOTTED), clocks.str.replace(".", ":"))
    midnight = clocks.str.fullmatch(r"24:00(:00(\.0+)?)?")
    stamps = ("1970-01-01 " + clocks).where(~midnight, "1970-01-02")
    return (_parse(stamps) - _EPOCH)[codes]


def _offsets(sheet: "Sheet", parts: pd.DataFrame) -> pd.TimedeltaIndex | None:
    zones = parts["offset"].where(parts["utc"].isna(), "Z")
    if zones.isna().all():
        return None
    if (bare := zones.isna() & parts["date"].notna()).any():
        if parts["utc"][zones.notna()].astype(str).str.upper().eq("GMT").all():
            return None  # British winter time, among times in BST
        example = " ".join(parts[bare].iloc[0].dropna())
        raise sheet.error(f"some times have a zone, but {example} has none. Give all or none one.")
    codes, distinct = pd.factorize(zones.fillna("Z"))
    return pd.to_timedelta([pd.Timestamp(f"1970-01-01T00:00{z}").utcoffset() for z in distinct])[
        codes
    ]


def _from_counts(
    sheet: "Sheet", column: str, codes: NDArray[np.intp]
) -> tuple[pd.DatetimeIndex, pd.TimedeltaIndex | None]:
    counts = np.full(codes.max(initial=-1) + 1, np.nan)
    counts[codes] = sheet.numbers(column)[0]
    epochs = [count_epoch(count) for count in counts]
    if not (epoch := next(filter(None, epochs), None)):
        raise sheet.error(f"{column} holds no dates. Write them like 2024-01-31 18:00.")
    counts[[other != epoch for other in epochs]] = np.nan
    wall = pd.to_datetime(counts, unit=epoch[0], origin=epoch[1]).round("s")
    style = "Unix time" if epoch[1] == "unix" else "spreadsheet serial numbers"
    sheet.notices.append(f"{column} is read as {style}.")
    return wall, (wall - wall if epoch[1] == "unix" else None)


def _days(
    sheet: "Sheet", texts: pd.Series, order: DateOrder | None, continuous: bool
) -> pd.DatetimeIndex:
    codes, dates = pd.factorize(texts.fillna(""))
    short = np.array(dates.str.fullmatch(_SHORT_DATE), bool)
    days = _parse(dates.where(~short)).to_numpy(copy=True)
    if short.any():
        days[short] = _short_dates(sheet, dates[short], order, continuous)
    return pd.DatetimeIndex(days[codes])


def _short_dates(
    sheet: "Sheet", dates: pd.Index, order: DateOrder | None, continuous: bool
) -> pd.DatetimeIndex:
    """Dates such as 01/02/2024, all in the one order that fits them."""
    orders = [order] if order else ["day_first"] if "." in dates[0] else list(_FORMATS)
    slashed = dates.str.replace(r"[-.] ?", "/", regex=True)
    if not order and "/" in dates[0]:  # no one writes 24/01/31 for 31 January
        orders.remove("year_first")
    readings = {}
    for name in orders:
        long, brief = (_parse(slashed, _FORMATS[name].replace("Y", year)) for year in "Yy")
        readings[name] = long.where(long.notna(), brief)
    most = max(days.notna().sum() for days in readings.values())
    readings = {name: days for name, days in readings.items() if days.notna().sum() == most}
    first, *others = readings.values()
    if all(first.equals(other) for other in others):
        return first
    unbroken = [name for name, days in readings.items() if (days.max() - days.min()).days < most]
    if continuous and len(unbroken) == 1:
        sheet.notices.append(
            f"Dates are read {unbroken[0].replace('_', ' ')}, the only order in which the days "
            "follow one another. `dates` overrides this."
        )
        return readings[unbroken[0]]
    other = next(other for other in others if not first.equals(other))
    at = np.argmax(first.notna() & (first != other))
    raise sheet.error(
        f"the date '{dates[at]}' could be {first[at]:%d %B %Y} or {other[at]:%d %B %Y}. "
        f"Set `dates` to {' or '.join(readings)}."
    )
