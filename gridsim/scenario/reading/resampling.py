"""Brings a recording to what a run needs: no gaps, the run's step, and days of 24 hours."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import Fault, some
from gridsim.scenario.limits import require_memory
from gridsim.scenario.reading.recording import Recording
from gridsim.scenario.reading.timeline import HOUR, clock_changes
from gridsim.scenario.sources import TraceFile

_LONG_GAP = 3 * HOUR
_NIGHT = 2 * HOUR  # either side of a clock change; load in it is stretched to fit the clock


def on_steps(
    trace: TraceFile, recording: Recording, step_minutes: int, keep_energy: bool = False
) -> pd.DataFrame:
    """Each column's mean in each step of the local clock. `attrs` holds `notices`."""
    readings, step = _without_gaps(trace, recording), pd.Timedelta(minutes=step_minutes)
    clock, values = readings.index, readings.to_numpy().T
    edges = pd.date_range(clock[0].ceil(step), (clock[-1] + recording.step).floor(step), freq=step)
    if len(edges) < 2:
        raise trace.error(f"is shorter than one step of {step_minutes} minutes.")
    require_memory(
        24 * len(edges) * len(values),
        lambda message: Fault(message, trace.file),
        f"{len(edges):,} steps of {len(values):,} columns",
        "Raise step_minutes, or keep fewer columns.",
    )
    if not clock.equals(edges[:-1]) or step != recording.step:
        starts, ends = _in_recorded_steps(recording, edges, keep_energy)
        values = _means(values, starts, ends, step / recording.step)
    # Rounding takes out the noise of unit conversion, so that W and kW give the same run.
    frame = pd.DataFrame(values.round(9, out=values).T, edges[:-1], readings.columns, copy=False)
    frame.attrs["notices"] = [f"{trace.file.name}: {notice}" for notice in recording.notices]
    return frame


def find_gaps(recording: Recording) -> list[str]:
    """Each run of steps in which some home lacks a reading."""
    missing = recording.readings.isna()
    edges = np.flatnonzero(np.diff(missing.any(axis=1), prepend=False, append=False))
    return [
        f"{end - start:,} from {missing.index[start]:%Y-%m-%d %H:%M}"
        for start, end in edges.reshape(-1, 2)
    ]


def _without_gaps(trace: TraceFile, recording: Recording) -> pd.DataFrame:
    readings = recording.readings
    if not np.isnan(readings.to_numpy().sum()):
        return readings
    missing = readings.isna()
    if len(empty := readings.columns[missing.all()]):
        raise trace.error(f"{some(empty)} has no readings. List the others in `columns`.")
    where = f"{some(readings.columns[missing.any()])} (steps: {some(find_gaps(recording))})"
    if trace.gaps == "refuse":
        fix = "Set `gaps` to interpolate, previous_day or zero."
        raise trace.error(f"readings are missing in {where}. {fix}")
    recording.notices.append(f"Gaps are filled ({trace.gaps}) in {where}.{_longest(recording)}")
    if trace.gaps == "zero":
        return readings.fillna(0.0)
    if trace.gaps == "previous_day":
        readings = readings.groupby(readings.index - readings.index.normalize()).ffill()
    return readings.interpolate(limit_direction="both")


def _longest(recording: Recording) -> str:
    """A sentence on the longest gap, if it is so long that the filling shapes the load."""
    missing = recording.readings.isna().to_numpy().T
    column, edges = np.nonzero(np.diff(missing, prepend=False, append=False))
    steps = edges[1::2] - edges[::2]
    if (length := steps.max() * recording.step) <= _LONG_GAP:
        return ""
    name = recording.readings.columns[column[2 * steps.argmax()]]
    return f" The longest lasts {length / HOUR:,g} hours, in {name}."


def _in_recorded_steps(
    recording: Recording, edges: pd.DatetimeIndex, stretch: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Where each step of the local clock starts and ends, counted in the recording's steps.

    Around a clock change, load is stretched or squeezed so that none is lost or made up. A signal
    keeps its clock times instead: the first of a repeated hour, and the next for a skipped one.
    """
    clock, step = recording.readings.index, recording.step
    on_clock = np.asarray((edges - clock[0]) / step, float)
    elapsed, jumped = on_clock.copy(), 0.0
    for at, jump in clock_changes(clock, step).items():
        change, size = at + jumped, jump / step
        if stretch:
            first = change + min(size, 0) - _NIGHT / step
            last = change + max(size, 0) + _NIGHT / step
            span = [max(first, on_clock[0]), min(last, on_clock[-1])]
            elapsed -= np.interp(on_clock, span, [0, size])
        else:
            elapsed -= size * (on_clock >= change + max(size, 0))
        jumped += size
    return elapsed[:-1], elapsed[1:] if stretch else elapsed[:-1] + np.diff(on_clock)


def _means(
    values: NDArray[np.float64], starts: NDArray[np.float64], ends: NDArray[np.float64], span: float
) -> NDArray[np.float64]:
    """Each row's sum between fractional positions, over `span`, from its running total."""
    means, positions = np.empty((len(values), len(starts))), np.arange(values.shape[1] + 1.0)
    total = np.zeros(len(positions))
    for row, mean in zip(values, means, strict=True):
        np.cumsum(row, out=total[1:])
        mean[:] = (np.interp(ends, positions, total) - np.interp(starts, positions, total)) / span
    return means
