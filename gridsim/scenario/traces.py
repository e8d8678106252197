"""Reads each kind of trace that a scenario names: load, prices, weather and a network's power."""

import numpy as np
import pandas as pd

from gridsim.errors import some
from gridsim.scenario.reading.meters import by_step
from gridsim.scenario.reading.recording import Recording, open_sheet, read_recording
from gridsim.scenario.reading.resampling import on_steps
from gridsim.scenario.reading.timeline import DAY
from gridsim.scenario.sources import TraceFile

EXPORTS_FIX = "Set `exports` to subtract, for net load, or to ignore."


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
    load_kw = on_steps(trace, recording, step_minutes, keep_energy=True)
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
    recording = _read_numbers(trace)
    if not recording.unit:
        raise trace.error("the unit is not given. Set `unit`, such as EUR/MWh or g/kWh.")
    quantity, _, energy = recording.unit.rpartition("/")
    signal = _only_series(trace, recording, step_minutes)
    signal = signal / 1000 if energy == "MWh" else signal
    signal.attrs["unit"] = f"{quantity}/kWh"
    return signal


def read_series(trace: TraceFile, step_minutes: int, metered: bool = False) -> pd.Series:
    """One column of plain numbers, such as the weather. If `metered`, it may be a running total.

    `attrs` holds the largest reading as `peak`, and its `peak_time`.
    """
    if trace.unit:
        raise trace.error("this series takes no `unit`. Remove it.")
    recording = _read_numbers(trace, metered)
    series, readings = _only_series(trace, recording, step_minutes), recording.readings.iloc[:, 0]
    place = readings.abs().argmax()
    series.attrs |= {"peak": readings.iloc[place], "peak_time": readings.index[place]}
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


def _read_numbers(trace: TraceFile, metered: bool = False) -> Recording:
    if trace.cumulative and not metered:
        raise trace.error("this series cannot be a running total. Remove `cumulative`.")
    recording = read_recording(sheet := open_sheet(trace), trace, load=False)
    if metered:
        recording.readings = by_step(sheet, trace, "kWh", recording.readings)
        recording.notices = list(dict.fromkeys(sheet.notices))
    return recording


def _only_series(trace: TraceFile, recording: Recording, step_minutes: int) -> pd.Series:
    if recording.readings.shape[1] > 1:
        raise trace.error(f"has several series: {some(recording.readings)}. Set `columns` to one.")
    return on_steps(trace, recording, step_minutes).iloc[:, 0]
