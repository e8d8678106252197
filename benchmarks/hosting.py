"""A hosting study of 100 homes, 10 uptakes, 50 placements, three methods and a week.

Each row is the whole `gridsim` command with two workers, from its start to its report. Its CPU time
shows what the wall time would be on two idle cores, where other programs share them.
"""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import psutil
from harness import ROOT, print_machine, print_table

STUDY = ROOT / "scenarios/studies/village_hosting.yaml"
VARIANTS = {
    "As shipped": [],
    "Default engine and training": ["engine=auto", "training_days=29"],
}


def measure(*settings):
    """Seconds on the wall, of CPU in all, and of CPU in the parent and its busiest worker."""
    with TemporaryDirectory() as scratch:
        options = [*(f"--set={s}" for s in settings), "--jobs=2", f"--out={Path(scratch, 'out')}"]
        command = [sys.executable, "-m", "gridsim", STUDY, *options]
        started, cpu_s = perf_counter(), {}
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for member in [process, *process.children(recursive=True)]:
                    cpu_s[member.pid] = sum(member.cpu_times()[:2])
            sleep(0.2)
        assert process.returncode == 0, command
        total_s, parent_s = sum(cpu_s.values()), cpu_s.pop(process.pid)
        return perf_counter() - started, total_s, parent_s + max(cpu_s.values(), default=0)


def main():
    print_machine()
    rows = []
    for name, settings in VARIANTS.items():
        measure(*settings, "runs=1", "sweep.fleet.share=[0.1, 1.0]")  # to compile
        rows.append([name, *measure(*settings)])
    columns = ["Study", "Wall time, s", "CPU time, s", "Of the parent and its busiest worker, s"]
    print_table("1,500 runs", columns, rows)


if __name__ == "__main__":
    main()
