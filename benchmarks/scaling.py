"""How charging's time and memory grow with ten times the homes, or ten times the days.

Each size is one `gridsim.run` on ev90.yaml's mixed fleet, set-up and audit included, in a process
of its own. A ratio of 10 is linear. Added memory is the peak above that of a warmed-up process.
Name a method or a street, such as `mpc` or "three phases", to run only its rows.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from harness import ROOT, print_machine, print_table, repeated_households

import gridsim

TARIFF = [{"start": "00:00", "price": 0.1}, {"start": "07:00", "price": 0.3}]
HOMES = {"pv": {}, "batteries": {}, "heat_pumps": {}, "tariff": TARIFF, "grid.rating_kva": 1000}
FEATURES = {
    "cars": {},
    "every device": HOMES,
    "three phases": {"grid.phases": "abc"},
    "a weak network": {"grid.voltage_pu": {"min": 0.96}},
    "poor readings": {"communication": {"delay_minutes": 15, "loss": 0.2}},
}
LARGER = [(2_000, 4), (200, 40)]
# The method, the street, and its homes and days at each size. A learner trains for as many days.
SERIES = [
    ("uncontrolled", "cars", [(1_000, 30), (10_000, 30)]),
    ("uncontrolled", "cars", [(1_000, 36), (1_000, 360)]),
    ("dwl", "cars", [(100, 30), (1_000, 30), (10_000, 30)]),
    ("dwl", "cars", [(1_000, 18), (1_000, 180)]),
    *(("dwl", name, [(200, 4), size]) for name in [*FEATURES][1:] for size in LARGER),
    ("optimum", "cars", [(1_000, 10), (10_000, 10)]),
    ("mpc", "cars", [(20, 2), (200, 2), (2_000, 2)]),
    ("mpc", "cars", [(200, 2), (200, 20)]),
]


def peak_mb():
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes / 1e6


def run(trace, kind, street, cars, days):
    keys = {"base_load": str(trace), "homes": cars, "fleet.count": cars, "runs": 1}
    keys |= {"methods": {"timed": {"type": kind}}, "evaluation_days": days}
    keys |= {"training_days": days if kind == "dwl" else 0} | FEATURES[street]
    return gridsim.run(gridsim.load(ROOT / "scenarios/ev90.yaml", keys), jobs=1)


def measure(trace, kind, street, cars, days):
    """CPU seconds in all and in training, and added and peak MB."""
    run(trace, kind, street, 21, 1), run(trace, kind, street, 210, 1)  # which compile
    warm_mb, started = peak_mb(), process_time()
    train_s = float(run(trace, kind, street, cars, days).runs.train_s[0])
    return process_time() - started, train_s, peak_mb() - warm_mb, peak_mb()


def main():
    print_machine()
    rows, pool = [], ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with pool, TemporaryDirectory() as folder:
        for kind, street, sizes in SERIES:
            if sys.argv[1:] and not {kind, street} & {*sys.argv[1:]}:
                continue
            last = None
            for cars, days in sizes:
                trace = repeated_households(Path(folder), days * (2 if kind == "dwl" else 1))
                *figures, total_mb = pool.submit(measure, trace, kind, street, cars, days).result()
                cells = []
                for now, before in zip(figures, last or [0, 0, 0], strict=True):
                    cells += [now or "", now / before if before else ""]
                rows.append([kind, street, cars, days, *cells, total_mb])
                print(rows[-1], file=sys.stderr)
                last = figures
    columns = ["Method", "Street", "Homes", "Days", "CPU, s", "Ratio", "Training, s", "Ratio"]
    print_table("One run of each", [*columns, "Added MB", "Ratio", "Peak MB"], rows)


if __name__ == "__main__":
    main()
