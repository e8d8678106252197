"""Time and memory of DWL with transfer at 100, 1,000 and 10,000 cars, with two neighbours each.

Each size trains for 29 days and is evaluated for 30, in a process of its own. The ratios are to the
size above, so 10 is linear. Memory is the peak above that of a warmed-up process.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import process_time

from harness import ROOT, print_machine, print_table

import gridsim

SIZES = (100, 1_000, 10_000)


def peak_mb() -> float:
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes / 1e6


def run(cars: int) -> gridsim.Results:
    keys = {"homes": cars, "fleet.count": cars, "methods": {"dwl_ptl": {"type": "dwl"}}}
    return gridsim.run(gridsim.load(ROOT / "scenarios/ev90.yaml", keys | {"runs": 1}), jobs=1)


def measure(cars: int) -> tuple[float, float, float, float, float]:
    run(2)
    warm_mb, started = peak_mb(), process_time()
    row = run(cars).runs.iloc[0]
    return (
        process_time() - started,
        peak_mb() - warm_mb,
        peak_mb(),
        row.train_s,
        row.train_agent_steps,
    )


def main() -> None:
    print_machine()
    rows, last = [], None
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(measure, 2).result()  # compiles, which would count as memory
        for cars, measured in zip(SIZES, pool.map(measure, SIZES), strict=True):
            cpu_s, added_mb, total_mb, train_s, steps = measured
            ratios = (cpu_s / last[0], added_mb / max(last[1], 1)) if last else ("", "")
            rows.append([cars, cpu_s, ratios[0], added_mb, ratios[1], total_mb, steps / train_s])
            last = measured
    columns = ["cars", "CPU s", "ratio", "added MB", "ratio", "peak MB", "training steps/s"]
    print_table("DWL with transfer, through gridsim.run", columns, rows)


if __name__ == "__main__":
    main()
