"""Whole commands as a user types them: with an empty compile cache, and then again.

`commands.py FOLDER` instead sets the main commands beside those of the checkout in that folder.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import numpy as np
import psutil
from harness import ROOT, print_machine, print_table, repeated_households

EV9 = ROOT / "scenarios/ev9.yaml"
MAIN = [[*verb, f"scenarios/{name}.yaml"] for name in ("ev9", "basu10") for verb in (["check"], [])]


def measure(arguments, folder, cache, root=ROOT):
    """Seconds, and the CPU seconds and peak resident MB of the command and its workers together."""
    paths = (root / a if str(a).startswith("scenarios/") else a for a in arguments)
    command = [sys.executable, "-m", "gridsim", *map(str, paths)]
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(Path(folder, cache)),
        "PYTHONPATH": os.pathsep.join(map(str, (root, root / "adapters"))),
        "PYTHONDONTWRITEBYTECODE": "",  # an installed package has its bytecode
    }
    started, before_s, peak = perf_counter(), sum(os.times()[2:4]), 0
    process = psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        sleep(0.05)
    assert process.returncode == 0, command
    return perf_counter() - started, sum(os.times()[2:4]) - before_s, peak // 2**20


def compare(other):
    """Each checkout runs its own scenario files. They take turns, and the best of three counts."""
    rows = []
    with TemporaryDirectory() as folder:
        for arguments in MAIN:
            _compiling, *turns = (
                [measure(arguments, folder, "cache", root)[:2] for root in (ROOT, other)]
                for _ in range(4)
            )
            ours, theirs = np.min(turns, axis=0)
            rows.append((" ".join(arguments), *np.transpose([ours, theirs, ours / theirs]).flat))
    columns = ["Command", "Time, s", "Theirs", "Ratio", "CPU, s", "Theirs", "Ratio"]
    print_table(f"Once compiled, beside {other}", columns, rows)


def main():
    print_machine()
    with TemporaryDirectory() as folder:
        rows = []
        for number, arguments in enumerate(MAIN):
            (first_s, *_), again = (measure(arguments, folder, str(number)) for _ in range(2))
            rows.append((" ".join(arguments), first_s, *again))
        year = ["runs=1", "engine=compiled", "training_days=0", "evaluation_days=365", "grid={}"]
        year.append(f"base_load={repeated_households(Path(folder), 365)}")
        for cars in (9, 1000):
            keys = [*year, f"homes={cars}", f"fleet.count={cars}"]
            arguments = [EV9, "--only", "uncontrolled", *(f"--set={key}" for key in keys)]
            measure(arguments, folder, "1")  # several transformers have their own machine code
            title = f"a year of {cars:,} uncontrolled cars"
            rows.append((title, "", *measure(arguments, folder, "1")))
        rows.append(("report results/ev9", "", *measure(["report", "results/ev9"], folder, "1")))
        rows.append(("--help", "", *measure(["--help"], folder, "1")))
    print_table(
        "gridsim ...", ["Command", "First time, s", "Again, s", "CPU, s", "Memory, MB"], rows
    )


if __name__ == "__main__":
    compare(Path(sys.argv[1]).resolve()) if sys.argv[1:] else main()
