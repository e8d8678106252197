"""What the benchmarks share: timing, the machine's description, and printing."""

import os
import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from time import perf_counter
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
import pyarrow
from llvmlite.binding import get_host_cpu_name
from rich import box
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[1]


def best_time_s(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = perf_counter
) -> float:
    """The shortest time of a few calls, which leaves out compilation and other noise."""
    times_s = []
    for _ in range(repeats):
        started = clock()
        work()
        times_s.append(clock() - started)
    return min(times_s)


def one_core() -> None:
    """Keep Arrow's reader and BLAS to one thread each."""
    pyarrow.set_cpu_count(1)
    threadpool_limits(1)


def print_machine(*packages: str) -> None:
    """The hardware, and the versions of gridsim's core and of these packages."""
    names = ("gridsim-agents", "numba", "mesa", "pandapower", *packages)
    cores, memory_gb = os.cpu_count(), psutil.virtual_memory().total / 1e9
    processor = f"{platform.machine()} ({get_host_cpu_name()})"
    print(f"{platform.system()} on {processor}, {cores} cores, {memory_gb:.0f} GB", end="; ")
    print(f"Python {platform.python_version()};", ", ".join(f"{n} {version(n)}" for n in names))


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table. Floats get three significant figures."""
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*map(_text, row))
    print(f"\n{title}", end="")
    Console(width=200, markup=False).print(table)


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{float(f'{cell:.3g}'):,.10g}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


def repeated_households(folder: Path, days: int) -> Path:
    """A trace of at least this many whole days, made by repeating the shipped one."""
    trace = pd.read_csv(ROOT / "data/households/households9.csv", index_col=0)
    times = pd.date_range(trace.index[0], periods=96 * (days + 1), freq="15min", name="timestamp")
    values = np.resize(trace.to_numpy(), (len(times), trace.shape[1]))
    pd.DataFrame(values, times, trace.columns).to_csv(path := folder / f"homes{days}.csv")
    return path


@contextmanager
def time_in(owner: object, name: str) -> Iterator[list[float]]:
    """Collects the seconds that each call of `owner.name` takes."""
    original, times_s = getattr(owner, name), []

    def timed(*arguments: object, **keys: object) -> object:
        started = perf_counter()
        result = original(*arguments, **keys)
        times_s.append(perf_counter() - started)
        return result

    with patch.object(owner, name, timed):
        yield times_s
