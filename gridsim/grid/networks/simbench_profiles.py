"""SimBench's year of profiles: factors of each element's saved power, every 15 minutes of 2016."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from gridsim.grid.elements import Network

STEP = pd.Timedelta(minutes=15)
APPLIANCES = "Air_|Soil_|HLS_|APLS_"  # the profiles of heat pumps and of chargers start so

_FILES = ("Load", "RES", "PowerPlant", "Storage")
_TIME_FORMAT = "%d.%m.%Y %H:%M"


def is_code(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(r"\d-", source))


def saved_profiles(net: Network) -> pd.DataFrame | None:
    """Those of a network that was saved with them, by time and name."""
    saved = net.get("profiles")
    found = saved.values() if isinstance(saved, dict) else ()
    tables = [table for table in found if isinstance(table, pd.DataFrame) and "time" in table]
    return _joined([table for table in tables if len(table)]) if tables else None


@lru_cache(1)
def packaged_profiles(code: str, names: frozenset[str]) -> pd.DataFrame:
    """The named ones of a code, by time and name. Each of SimBench's scenarios has its own."""
    import simbench

    folder, tables = Path(simbench.complete_data_path(int(code.split("-")[4]))), []
    for file in filter(Path.exists, (folder / f"{kind}Profile.csv" for kind in _FILES)):
        if wanted := sorted(names.intersection(pd.read_csv(file, sep=";", nrows=0))):
            tables.append(pd.read_csv(file, sep=";", usecols=["time", *wanted], engine="pyarrow"))
    return _joined(tables)


def _joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The times are on the German clock, so an hour is skipped and another is repeated."""
    times = pd.DatetimeIndex(pd.to_datetime(tables[0]["time"], format=_TIME_FORMAT))
    joined = pd.concat([table.drop(columns="time").set_axis(times) for table in tables], axis=1)
    return joined.loc[:, ~joined.columns.duplicated()].astype(np.float64)
