"""Whole commands as a user types them: with an empty compile cache, and then again."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import psutil
from harness import ROOT, print_machine, print_table, repeated_households

EV9, BASU10 = ROOT / "scenarios/ev9.yaml", ROOT / "scenarios/basu10.yaml"


def measure(arguments, folder, cache):
    """Seconds, and the peak resident MB of the command and its workers together."""
    command = [sys.executable, "-m", "gridsim", *map(str, arguments)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, cache))}
    started, peak = perf_counter(), 0
    process = psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        sleep(0.05)
    assert process.returncode == 0, command
    return perf_counter() - started, peak // 2**20


def main():
    print_machine()
    with TemporaryDirectory() as folder:
        rows = []
        for path in (EV9, BASU10):
            for arguments in (["check", path], [path]):
                cold_s, _ = measure(arguments, folder, f"{path.stem}-{len(arguments)}")
                title = " ".join([*arguments[:-1], path.name])
                rows.append(
                    (title, cold_s, *measure(arguments, folder, f"{path.stem}-{len(arguments)}"))
                )
        year = ["runs=1", "engine=compiled", "training_days=0", "evaluation_days=365", "grid={}"]
        year.append(f"base_load={repeated_households(Path(folder), 365)}")
        for cars in (9, 1000):
            keys = [*year, f"homes={cars}", f"fleet.count={cars}"]
            arguments = [EV9, "--only", "uncontrolled", *(f"--set={key}" for key in keys)]
            measure(arguments, folder, "ev9-1")  # several transformers have their own machine code
            title = f"a year of {cars:,} uncontrolled cars"
            rows.append((title, "", *measure(arguments, folder, "ev9-1")))
        rows.append(
            ("report results/ev9", "", *measure(["report", "results/ev9"], folder, "ev9-1"))
        )
        rows.append(("--help", "", *measure(["--help"], folder, "ev9-1")))
    print_table("gridsim ...", ["Command", "First time, s", "Again, s", "Memory, MB"], rows)


if __name__ == "__main__":
    main()
