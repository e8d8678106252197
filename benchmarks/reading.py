"""A year of quarter-hours for 1,000 homes: gridsim's reader beside pandas on the clean file."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import best_time_s, print_machine, print_table
from pyarrow import csv

from gridsim.scenario.sources import TraceFile
from gridsim.scenario.traces import read_load_kw

HOMES, LONG_HOMES, STEPS = 1000, 200, 365 * 96


def write(frame: pd.DataFrame, path: Path, delimiter: str = ",") -> Path:
    options = csv.WriteOptions(delimiter=delimiter, quoting_style="none")
    csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path, options)
    return path


def write_awkward(load_kw: pd.DataFrame, times: pd.DatetimeIndex, path: Path) -> Path:
    """As a German utility exports it: local time across both clock changes, newest first."""
    local = times[0].tz_localize("Europe/Berlin")
    ends = pd.date_range(local, periods=STEPS + 1, freq="15min")[1:]
    table = load_kw.rename(columns=lambda name: f"Zähler {name[6:-3]} (kW)")
    table.insert(0, "Zeit bis", ends.strftime("%d/%m/%Y %H:%M"))
    text = write(table[::-1], path, ";").read_bytes().replace(b".", b",").decode()
    path.write_bytes(f"Lastgänge 2023\n\n{text}".encode("cp1252"))
    return path


def main() -> None:
    print_machine("pandas", "pyarrow")
    times = pd.date_range("2023-01-01", periods=STEPS, freq="15min")
    values = np.random.default_rng(1).gamma(2, 0.25, (HOMES, STEPS)).round(3)
    load_kw = pd.DataFrame(values.T, columns=[f"house_{home}_kw" for home in range(HOMES)])
    stamps = pd.Series(times.strftime("%Y-%m-%dT%H:%M:%S"), name="timestamp")
    wide = pd.concat([stamps, load_kw], axis=1)
    long = wide.iloc[:, : LONG_HOMES + 1].melt("timestamp", var_name="home", value_name="load_kw")
    with TemporaryDirectory() as name:
        folder = Path(name)
        clean, tall = write(wide, folder / "clean.csv"), write(long, folder / "long.csv")
        awkward = write_awkward(load_kw, times, folder / "awkward.csv")
        pandas_s = {path: best_time_s(partial(pd.read_csv, path), 2) for path in (clean, tall)}
        rows = []
        for title, path, reference, step_minutes in [
            ("Clean and wide", clean, clean, 15),
            ("The same, resampled to 30 minutes", clean, clean, 30),
            ("Semicolons, decimal commas, newest first, clock changes", awkward, clean, 15),
            (f"Long, {LONG_HOMES} homes (pandas on the long file)", tall, tall, 15),
        ]:
            read = partial(read_load_kw, TraceFile(file=path), step_minutes)
            energy_kwh = (frame := read()).to_numpy().sum() * step_minutes / 60
            np.testing.assert_allclose(energy_kwh, values[: frame.shape[1]].sum() / 4)
            time_s = best_time_s(read, 2)
            rows.append([title, time_s, pandas_s[reference], time_s / pandas_s[reference]])
    title = f"Reading a year of quarter-hours for {HOMES:,} homes"
    print_table(title, ["File", "gridsim, s", "pandas.read_csv, s", "Ratio"], rows)


if __name__ == "__main__":
    main()
