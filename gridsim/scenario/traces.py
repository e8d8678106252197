"""Turns a recorded trace into what a run needs: no gaps, the run's step, and the local clock."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import Fault, some
from gridsim.scenario.limits import require_memory
from gridsim.scenario.reading.recording import Recording, open_sheet, read_recording
from gridsim.scenario.reading.timeline import DAY, HOUR, clock_changes
from gridsim.scenario.sources import Trace, TraceFile

__all__ = ["Trace", "TraceFile", "as_load_kw", "find_gaps", "read_load_kw", "read_signal"]

EXPORTS_FIX = "Set `exports` to subtract, for net load, or to ignore."
_NIGHT = 2 * HOUR  # either side of a clock change; load in it is stretched to fit the clock


def read_load_kw(trace: TraceFile, step_minutes: int) -> pd.DataFrame:
    """Mean kW in each step, without gaps, indexed by the step's start on the local clock.

    Every day has 24 hours, and energy is kept. `attrs["notices"]` says what was inferred.
    """
    return as_load_kw(trace, read_recording(open_sheet(trace), trace, load=True), step_minutes)


def as_load_kw(trace: TraceFile, recording: Recording, step_minutes: int) -> pd.DataFrame:
    """The same, of a trace that is read already."""
    if recording.step >= DAY:
        raise trace.error(
            "has at most one reading a day, which does not show the load within it. "
            "Give times like 2024-01-31 18:00, or name the columns that hold them in `time`."
        )
    if not (recording.has_load or trace.columns or trace.add_up is not None):
        message = "seems to hold only generation or export. If it is load, set `add_up` to false."
        raise trace.error(message)
    if recording.has_exports and not trace.exports:
        raise trace.error(f"has export or generation as well as load. {EXPORTS_FIX}")
    load_kw = _resample(trace, recording, step_minutes, keep_energy=True)
    if load_kw.to_numpy().max() <= 0 and load_kw.to_numpy().any():
        message = "has no reading above zero. Give consumption as positive, and export as negative."
        raise trace.error(message)
    if trace.add_up:
        load_kw = load_kw.assign(sum=load_kw.sum(axis=1))[["sum"]]
    return load_kw


def read_signal(trace: TraceFile, step_minutes: int) -> pd.Series:
    """A price or an intensity for each kWh, as its mean in each step of the local clock.

    `attrs` holds `notices` and the `unit`, such as EUR/kWh for a file in EUR/MWh.
    """
    recording = read_recording(open_sheet(trace), trace, load=False)
    if not recording.unit:
        raise trace.error("the unit is not given. Set `unit`, such as EUR/MWh or g/kWh.")
    quantity, _, energy = recording.unit.rpartition("/")
    signal = _only_series(trace, recording, step_minutes)
    signal = signal / 1000 if energy == "MWh" else signal
    signal.attrs["unit"] = f"{quantity}/kWh"
    return signal


def read_series(trace: TraceFile, step_minutes: int) -> pd.Series:
    """One column of plain numbers, such as the weather. `attrs["peak"]` is the largest reading."""
    if trace.unit:
        raise trace.error("this series takes no `unit`. Remove it.")
    recording = read_recording(open_sheet(trace), trace, load=False)
    series, readings = _only_series(trace, recording, step_minutes), recording.readings.iloc[:, 0]
    series.attrs["peak"] = max(readings.max(), readings.min(), key=abs)
    return series


def read_power_kw(trace: TraceFile, step_minutes: int, generated: bool) -> pd.DataFrame:
    """The power of elements of a network, a column for each. Generation may have either sign.

    `attrs["mixed"]` says whether the headers could also be a home's load and its generation.
    """
    trace = trace.model_copy(update={"add_up": bool(trace.add_up)})
    recording = read_recording(sheet := open_sheet(trace), trace, load=True)
    groups = [list(flow) for flow in recording.flows.values()]
    columns = [column for column in sheet.cells if any(column in group for group in groups)]
    mixed = len(groups) > 1 and len(columns) == sum(map(len, groups)) and not trace.exports
    if mixed:  # such as `wind` and `pv`, which are each read as they stand
        parts = (trace.model_copy(update={"columns": group}) for group in groups)
        readings = [read_recording(sheet, part, load=True).readings for part in parts]
        recording.readings, recording.flows = pd.concat(readings, axis=1)[columns], {}
    if generated:
        recording.readings = recording.readings * np.where(recording.readings.sum() < 0, -1, 1)
    power_kw = as_load_kw(trace, recording, step_minutes)
    power_kw.attrs["mixed"] = mixed
    return power_kw


def on_steps(trace: TraceFile, recording: Recording, step_minutes: int) -> pd.DataFrame:
    """Each column's mean in each step of the local clock. Readings keep their clock times."""
    return _resample(trace, recording, step_minutes, keep_energy=False)


def _only_series(trace: TraceFile, recording: Recording, step_minutes: int) -> pd.Series:
    if recording.readings.shape[1] > 1:
        raise trace.error(f"has several series: {some(recording.readings)}. Set `columns` to one.")
    return on_steps(trace, recording, step_minutes).iloc[:, 0]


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
    recording.notices.append(f"Gaps are filled ({trace.gaps}) in {where}.")
    if trace.gaps == "zero":
        return readings.fillna(0.0)
    if trace.gaps == "previous_day":
        readings = readings.groupby(readings.index - readings.index.normalize()).ffill()
    return readings.interpolate(limit_direction="both")


def _resample(
    trace: TraceFile, recording: Recording, step_minutes: int, keep_energy: bool
) -> pd.DataFrame:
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
