"""Places a trace's time labels on evenly spaced steps of elapsed time, across clock changes."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import Fault
from gridsim.scenario.limits import require_memory
from gridsim.scenario.reading.sheet import Sheet
from gridsim.scenario.reading.times import UTC_NOTICE, Stamps

MINUTE, HOUR, DAY = pd.Timedelta(minutes=1), pd.Timedelta(hours=1), pd.Timedelta(days=1)
WEEK, YEAR = pd.Timedelta(weeks=1), pd.Timedelta(days=365.2425)
NO_TIME = pd.Timedelta(0)
# One zone for each rule of summer time in wide use.
SUMMER_TIME_RULES = [
    "Europe/London",
    "Europe/Berlin",
    "Europe/Helsinki",
    "America/New_York",
    "Australia/Sydney",
    "Pacific/Auckland",
]
_BYTES_PER_READING = 48  # the readings, and the copies that resampling makes


class Timeline(NamedTuple):
    clock: pd.DatetimeIndex  # each step's start on the local clock, which may skip or repeat
    positions: NDArray[np.intp]  # the step of each row that has a reading


def minutes(duration: pd.Timedelta) -> str:
    return f"{duration / MINUTE:g} minutes"


def whole_weeks(years: int) -> pd.Timedelta:
    """A move by this keeps both the season and the day of the week."""
    return round(years * (YEAR / WEEK)) * WEEK


def build_timeline(
    sheet: Sheet,
    stamps: Stamps,
    step: pd.Timedelta,
    at_end: bool,
    timezone: str | None,
    series: NDArray[np.intp],
    width: int,
) -> Timeline:
    """`width` is the number of readings in a step.

    `series` tells apart the rows of different homes, and is -1 for a row without a reading.
    """
    codes, wall, offsets = stamps
    steps = (wall.max() - wall.min()) // step + 1
    require_memory(
        steps * (width + 4) * _BYTES_PER_READING,
        lambda message: Fault(message, sheet.path),
        f"{steps:,} steps from {wall.min()} to {wall.max()}",
        "Check the first and last dates.",
    )
    shift, zone = NO_TIME, timezone
    # Some files give the skipped hour an empty row.
    rows = pd.Series(np.bincount(codes[series >= 0], minlength=len(wall)), wall)
    if offsets is not None:
        instants = wall - offsets
        if not timezone and not offsets.asi8.any():
            sheet.notices.append(UTC_NOTICE)
    elif step <= HOUR and (found := _find_zone(sheet, rows, step, at_end, timezone)):
        zone, shift = found
        codes, instants = _localise(codes, wall - shift, zone, series)
    else:
        instants, zone = wall, None
    starts = instants + shift - step * int(at_end)
    phases = (starts - starts[0]) % step
    on_grid = np.asarray(phases == phases.to_series().mode()[0])
    if (between := ~on_grid[codes] & (series >= 0)).any():
        raise sheet.error(
            f"this row's time falls between the steps of {minutes(step)} (rows like it: "
            f"{between.sum():,}). Give evenly spaced readings.",
            sheet.cells.index[between.argmax()],
        )
    grid = pd.date_range(starts[on_grid].min(), starts[on_grid].max(), freq=step)
    positions = np.asarray((starts - grid[0]) // step)
    if zone:
        grid = grid.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    elif offsets is not None:
        known = pd.Series(offsets, instants).groupby(level=0).first()
        grid += pd.TimedeltaIndex(known.reindex(grid, method="ffill").bfill())
    for at, jump in clock_changes(grid, step).items():
        way = "forward" if jump > NO_TIME else "back"
        change = f"{way} from {grid[at] - jump:%H:%M} to {grid[at]:%H:%M on %Y-%m-%d}"
        sheet.notices.append(f"A clock change: the clocks go {change}.")
    return Timeline(grid, positions[codes])


def clock_changes(clock: pd.DatetimeIndex, step: pd.Timedelta) -> dict[int, pd.Timedelta]:
    """How far the clock jumps, by the first step after each change."""
    jumps = clock[1:] - clock[:-1] - step
    return {int(at) + 1: jumps[at] for at in np.flatnonzero(jumps != NO_TIME)}


def _find_zone(
    sheet: Sheet, rows: pd.Series, step: pd.Timedelta, at_end: bool, timezone: str | None
) -> tuple[str, pd.Timedelta] | None:
    """The zone whose changes show in the `rows` of each label, and the labels' lead on its clock.

    The step that ends as the clocks change may be labelled on the old clock or on the new.
    """
    grid = pd.date_range(rows.index.min(), rows.index.max(), freq=step)
    counts = rows.groupby(level=0).sum().reindex(grid, fill_value=0).to_numpy()
    if not timezone and counts.min() == counts.max():
        return None
    options = [
        (_changes_shown(counts, grid - shift, zone), zone, shift)
        for zone in ([timezone] if timezone else SUMMER_TIME_RULES)
        for shift in ([NO_TIME, step] if at_end else [NO_TIME])
    ]
    shown, zone, shift = max(options, key=lambda option: option[0])
    if timezone and shown < 0:
        raise sheet.error(
            f"has readings in an hour that the clocks skip in {timezone}, so its times are on "
            "another clock. Correct `timezone`, or leave it out to take the times as written."
        )
    return (zone, shift) if timezone or shown > 0 else None


def _changes_shown(counts: NDArray[np.intp], grid: pd.DatetimeIndex, zone: str) -> int:
    """How many of the zone's changes the rows per label show exactly; -1 if they belie one."""
    odd = grid.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").isna()
    skipped = grid.tz_localize(zone, ambiguous=np.ones(len(grid), bool), nonexistent="NaT").isna()
    if counts[skipped].any():
        return -1
    shown = 0
    for start, end in np.flatnonzero(np.diff(odd, prepend=False, append=False)).reshape(-1, 2):
        beside = counts[[max(start - 1, 0), min(end, len(counts) - 1)]]
        repeated = counts[start:end].min() > beside.min() > 0
        shown += bool(beside.all() if skipped[start] else repeated)
    return shown


def _localise(
    codes: NDArray[np.intp], wall: pd.DatetimeIndex, zone: str, series: NDArray[np.intp]
) -> tuple[NDArray[np.intp], pd.DatetimeIndex]:
    """Each row's code among times in UTC. A repeated hour is told apart by the order of rows."""
    rows = np.flatnonzero(wall.tz_localize(zone, "NaT", "shift_forward").isna()[codes])
    labels = pd.DataFrame({"label": wall[codes[rows]], "series": series[rows]})
    newest_first = np.sign(np.diff(wall.asi8)).sum() < 0
    second = rows[labels.duplicated(keep="last" if newest_first else "first").to_numpy()]
    codes = codes.copy()
    repeated, places = np.unique(codes[second], return_inverse=True)
    codes[second] = len(wall) + places
    is_first = np.arange(len(wall) + len(repeated)) < len(wall)
    times = wall.append(wall[repeated]).tz_localize(zone, is_first, "shift_forward")
    return codes, times.tz_convert(None)
