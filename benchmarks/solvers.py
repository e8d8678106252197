"""Each solver's time for a step, and how closely they agree on ev9.yaml.

python benchmarks/solvers.py [speed] [agreement]
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import closing
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
from harness import ROOT, print_machine, print_table

import gridsim
from gridsim.grid.distribution.building import build_feeder
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.solver import Solver, solver_class

SOLVERS = ("compiled", "power_grid_model", "opendss", "gridlabd", "pandapower", "helics")
HOMES = (9, 100, 1000)
TIMED_S = 1.0


def ev9(**overrides: Any) -> Any:
    return gridsim.load(ROOT / "scenarios/ev9.yaml", {"runs": 1} | overrides)


def time_solver(solver: type[Solver], feeder: Feeder) -> tuple[float, float]:
    """Seconds to start and solve once, and for each later step. Every step has new loads."""
    loads_kw = np.random.default_rng(0).uniform(0, 2, (96, len(feeder.home_loads)))
    started = perf_counter()
    with closing(solver(feeder)) as solving:
        solving.solve(0)
        ready, steps = perf_counter(), 0
        while steps < 5 or perf_counter() - ready < TIMED_S:
            steps += 1
            solving.flow.load_kw[:] = loads_kw[steps % len(loads_kw)]
            solving.solve(900.0 * steps)
        return ready - started, (perf_counter() - ready) / steps


def speed() -> Iterator[tuple[Any, ...]]:
    scenario = ev9(grid={})
    for homes in HOMES:
        feeder = build_feeder(scenario, scenario.grid, homes)
        if homes == HOMES[0]:  # leave out compilation and imports
            for name in SOLVERS[:2]:
                time_solver(solver_class(scenario, name), feeder)
        times = {name: time_solver(solver_class(scenario, name), feeder) for name in SOLVERS}
        for name, (start_s, step_s) in times.items():
            yield homes, name, 1000 * start_s, 1000 * step_s, step_s / times["compiled"][1]


def agreement() -> Iterator[tuple[Any, ...]]:
    """Uncontrolled charging at every step, and DWL+PTL policies trained on `compiled`."""
    with TemporaryDirectory() as folder:
        reference = gridsim.run(ev9(), only=["uncontrolled", "dwl_ptl"], out=f"{folder}/trained")
        saved = {"methods.dwl_ptl.start_from": f"{folder}/trained/policies.parquet"}
        for name in SOLVERS[1:]:
            scenario = ev9(training_days=0, **saved, **{"grid.solver": name})
            results = gridsim.run(scenario, only=["uncontrolled", "dwl_ptl"])
            ours, theirs = (r.grid.query("method == 'uncontrolled'") for r in (reference, results))
            par, own_par = (r.runs.set_index("method").par["dwl_ptl"] for r in (reference, results))
            differences = (
                100 * abs(theirs.transformer_kw / ours.transformer_kw - 1).max(),
                abs(theirs.min_voltage_pu - ours.min_voltage_pu).max(),
                100 * abs(own_par / par - 1),
            )
            yield name, len(theirs), *(f"{value:.0e}" for value in differences), f"{own_par:.4f}"


if __name__ == "__main__":
    logging.getLogger("gridsim").setLevel(logging.ERROR)
    parts = sys.argv[1:] or ["speed", "agreement"]
    print_machine("power-grid-model", "opendssdirect.py", "gridlabd", "helics")
    if "speed" in parts:
        columns = ["Homes", "Solver", "Start, ms", "Step, ms", "Times compiled"]
        print_table("One step on a generated feeder", columns, speed())
    if "agreement" in parts:
        columns = ["Solver", "Steps", "transformer_kw, %", "min_voltage_pu", "par, %", "par"]
        print_table("Largest difference from compiled on ev9.yaml", columns, agreement())
