"""Reads load traces: one column of mean power for each home, on evenly spaced timestamps."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from gridsim.errors import Fault, InputError
from gridsim.scenario.fields import File, Section
from gridsim.scenario.tables import read_cells


class TraceFile(Section):
    """A time series in a file, and what is needed to read it."""

    file: File
    """The file."""
    unit: Literal["kW"] | None = None
    """The readings' unit, if the file does not give it."""


def _from_path(value: Any) -> Any:
    return {"file": value} if isinstance(value, str | Path) else value


Trace = Annotated[TraceFile, BeforeValidator(_from_path)]


def read_load_kw(trace: TraceFile, step_minutes: int) -> pd.DataFrame:
    """Mean kW in each step, without gaps, indexed by the step's start on the local clock."""

    def refuse(message: str) -> InputError:
        return InputError(Fault(message, trace.file))

    cells = read_cells(trace.file, index_col=0)
    times = pd.to_datetime(cells.index, format="ISO8601", errors="coerce")
    load_kw = cells.apply(pd.to_numeric, errors="coerce").set_axis(times)
    if times.hasnans or load_kw.empty or not np.isfinite(load_kw.to_numpy(float)).all():
        raise refuse("give an ISO 8601 time and then a number for each home, in every row.")
    if not trace.unit and not all(re.search(r"[_ (]kw\)?$", c, re.I) for c in cells.columns):
        raise refuse("the unit is not given. End each header in _kw, or set `unit`.")
    spacings = (times[1:] - times[:-1]).unique()
    if len(spacings) != 1 or spacings[0] <= pd.Timedelta(0):
        raise refuse("the times are not evenly spaced. Fill the gaps, oldest row first.")
    # Interpolating cumulative energy keeps it whole at any step length.
    step, edges = pd.Timedelta(minutes=step_minutes), times.append(times[-1:] + spacings[0])
    starts = pd.date_range(edges[0].ceil(step), edges[-1].floor(step), freq=step)
    energy = np.vstack([np.zeros(load_kw.shape[1]), load_kw.cumsum() * (spacings[0] / step)])
    at_starts = [np.interp(starts.asi8, edges.asi8, column) for column in energy.T]
    return pd.DataFrame(np.diff(at_starts).T, starts[:-1], cells.columns)
