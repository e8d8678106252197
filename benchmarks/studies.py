"""How a study scales: with a second worker, and with ten times the runs.

Each figure is of a whole `gridsim` command, from its start to its report. It takes about four
minutes.
"""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import psutil
from harness import ROOT, print_machine, print_table

DISPATCH = [
    ROOT / "scenarios/basu10.yaml",
    "--only",
    "counterfactual",
    "--set",
    "grid.network=null",
]
CHARGING = [ROOT / "scenarios/ev9.yaml", "--only", "dwl_ptl", "--set", "engine=compiled"]
SHORT = ["--set", "training_days=1", "--set", "evaluation_days=2"]
LONG_RUNS = 250  # starting up and writing the report take some ten seconds, however many workers


def measure(arguments: list[object], runs: int, jobs: int) -> tuple[float, float]:
    """Wall time in seconds, and the peak resident megabytes of the command's largest process."""
    with TemporaryDirectory() as scratch:
        options = ["--set", f"runs={runs}", "--jobs", jobs, "--out", Path(scratch, "results")]
        command = [sys.executable, "-m", "gridsim", *map(str, [*arguments, *options])]
        started, peak = perf_counter(), 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, *(member.memory_info().rss for member in family))
            sleep(0.1)
        if process.returncode:
            raise SystemExit(f"failed: {' '.join(command)}")
        return perf_counter() - started, peak / 1e6


def main() -> None:
    print_machine("loky", "pyarrow")
    for arguments in (DISPATCH, CHARGING + SHORT):
        measure(arguments, runs=1, jobs=1)  # compile, outside the measurements
    one_s, two_s = (measure(DISPATCH, LONG_RUNS, jobs)[0] for jobs in (1, 2))
    print_table(
        f"{LONG_RUNS} runs of the counterfactual learner on basu10",
        ["Workers", "Time, s", "Speed-up"],
        [(1, one_s, 1.0), (2, two_s, one_s / two_s)],
    )
    few, many = (measure(CHARGING + SHORT, runs, jobs=2) for runs in (100, 1000))
    print_table(
        "Three-day runs of DWL on ev9, every step kept, two workers",
        ["Runs", "Time, s", "Largest process, MB", "Memory ratio"],
        [(100, *few, 1.0), (1000, *many, many[1] / few[1])],
    )


if __name__ == "__main__":
    main()
