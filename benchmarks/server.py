"""How long the report takes to make, and the live page to answer in Chromium.

python benchmarks/server.py [report | page]
"""

import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from unittest.mock import patch

from harness import ROOT, best_time_s, print_machine, print_table, repeated_households
from systems import random_scenario

import gridsim
from gridsim.scenario.loading import dump
from gridsim.viz.report import render_report

sys.path.insert(0, str(ROOT / "tests"))
from viz.browsing import Tab, browsers, serving

REPEATS = 3
EVENING_STEP = 28  # 19:00, when every car is plugged in and deciding
STEP_SHOWN = "document.body.innerText.match(/(?:Step|Time): (\\d+)/)[1]"


def street(cars, method, **keys):
    keys |= {"homes": cars, "fleet.count": cars, "grid": {}, "runs": 1, "engine": "compiled"}
    return gridsim.load(ROOT / "scenarios/ev9.yaml", keys | {"methods": {method: {"type": method}}})


def plant(units, **keys):
    return random_scenario(
        units, 24, methods={"q": {"type": "q_learning", "episodes": 200}}, **keys
    )


def studies(folder):
    year = {"base_load": str(repeated_households(folder, 400)), "evaluation_days": 365}
    sweep = {
        "methods.*.alpha": [0.05, 0.1, 0.2, 0.4, 0.8],
        "methods.*.epsilon": [0.05, 0.1, 0.2, 0.4],
    }
    yield "ev9", gridsim.load(ROOT / "scenarios/ev9.yaml", {"engine": "compiled", "runs": 3})
    yield "1,000 cars for a year", street(1_000, "uncontrolled", **year)
    yield "10,000 cars for a month", street(10_000, "uncontrolled")
    yield "100 units", plant(100, runs=3, gap=False)
    yield "a sweep of 400 runs", plant(10, runs=20, sweep=sweep, gap=False)


def time_report(name, scenario, out):
    with patch("gridsim.viz.report.render_report", return_value=""):  # it is timed below
        gridsim.run(scenario, out=out, jobs=1)

    def report():
        return render_report(gridsim.Results.read(out))

    megabytes = len(report()) / 1e6
    return name, best_time_s(report, 2), megabytes


def time_page(browser, name, path):
    """Each time runs from a click until the browser has the new figures; Pause's first does not."""
    started = perf_counter()
    with serving(path) as address:
        tab = Tab(browser, address)
        start_s, times_s = perf_counter() - started, []
        tab.page.wait_for_function("!document.body.innerText.includes('finding it')")

        def click(button, *conditions):
            started = perf_counter()
            tab.button(button).dispatch_event("click")
            for condition in conditions:
                tab.page.wait_for_function(condition)
                yield perf_counter() - started

        drawn = "document.querySelector('.gridsim')?.dataset.step"
        for _ in range(REPEATS):
            tab.play_until(max(EVENING_STEP, tab.steps() + 3))
            paused = "document.body.innerText.includes('▶')"
            pause_s = [*click("❚❚", paused, f"{drawn} == {STEP_SHOWN}")]
            times_s.append([*click("Step", f"{drawn} == {tab.steps() + 1}"), *pause_s])
        (reset_s,) = click("Reset", f"{drawn} == 0")
        tab.page.close()
    return name, start_s, reset_s, *map(median, zip(*times_s, strict=True))


def report_table(folder):
    rows = [time_report(*study, folder / str(n)) for n, study in enumerate(studies(folder))]
    command = [sys.executable, "-m", "gridsim", "report", folder / "0"]
    command_s = best_time_s(lambda: subprocess.run(command, check=True, capture_output=True), 1)
    rows.append(("ev9, by the whole command `gridsim report`", command_s, ""))
    print_table("Reading results and making their report", ["Results", "s", "MB"], rows)


def page_table(folder):
    scenarios = {f"{cars:,} cars": street(cars, "dwl") for cars in (9, 1_000)}
    scenarios |= {f"{units} units": plant(units) for units in (10, 100)}
    path, rows = folder / "served.yaml", []
    with browsers() as start:
        for name, scenario in scenarios.items():
            path.write_text(dump(scenario), "utf-8")
            rows.append(time_page(start("chromium"), name, path))
    columns = ["Learners", "Start, s", "Reset, s", "Step, s", "Pause answers, s", "and is drawn, s"]
    print_table(f"The live page (Step and Pause: the median of {REPEATS})", columns, rows)


if __name__ == "__main__":
    print_machine("solara", "matplotlib")
    tables = {"report": report_table, "page": page_table}
    with TemporaryDirectory() as scratch:
        for table in sys.argv[1:] or tables:
            tables[table](Path(scratch))
