"""Two days of two homes' load, which the tests save in other ways and read again."""

import numpy as np
import pandas as pd

from gridsim.cli.inspection import inspect_file
from gridsim.scenario.sources import TraceFile
from gridsim.scenario.traces import read_load_kw

HALF_HOUR = pd.Timedelta(minutes=30)
TIMES = pd.date_range("2024-01-12", periods=96, freq=HALF_HOUR)
KW = np.random.default_rng(1).uniform(0.1, 3, (96, 2)).round(2)
CLEAN = pd.DataFrame({"time": TIMES, "a_kw": KW[:, 0], "b_kw": KW[:, 1]})
LONG = CLEAN.melt("time", var_name="meter", value_name="kw")
TOTALS = CLEAN[["time"]].assign(meter_kwh=100 + np.arange(96))


def read(path, step_minutes=30, **keys):
    return read_load_kw(TraceFile(file=path, **keys), step_minutes)


def assert_clean(frame):
    assert frame.index.equals(TIMES)
    np.testing.assert_array_equal(frame.to_numpy(), KW)


def dated(pattern, times=TIMES):
    return CLEAN.assign(time=times.strftime(pattern))


def named(*headers):
    return CLEAN.set_axis(["time", *headers], axis=1)


def facts_of(path, *names):
    facts = inspect_file(path)
    return [facts[name] for name in names]
