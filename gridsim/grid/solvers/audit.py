"""Has pandapower confirm what gridsim's own power flows have solved."""

import threading
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gridsim.errors import RunError
from gridsim.grid.distribution.feeder import Feeder
from gridsim.grid.pandapower_internals import set_recycled_start
from gridsim.grid.solver import NotConvergedError, Solver
from gridsim.grid.solvers.circuit import CompiledSolver
from gridsim.grid.solvers.pandapower_solver import PandapowerSolver
from gridsim.grid.solvers.reference import ReferenceSolver

TOLERANCE_PU = 1e-6
POLISHING_SOLVES = 5
REMEMBERED_STEPS, REMEMBERED_LOADS = 12, 10_000  # whichever allows more

# An audit takes longer than a short run. A feeder's runs therefore share their judge and its latest
# solutions, since some steps, such as those before any car is home, are the same in all of them.
_latest = threading.local()


def find_difference(quantities: Iterable[tuple[str, Any, Any, tuple[float, float]]]) -> str | None:
    """Each has a name, pandapower's values, ours, and a relative and an absolute margin."""
    for name, theirs, ours, margins in quantities:
        same = np.isclose(theirs, ours, *margins, equal_nan=True)
        if not same.all():
            theirs, ours = (np.ravel(values)[same.argmin()] for values in (theirs, ours))
            return f"{name} is {theirs:.6f} against {ours:.6f}"
    return None


def _create_judge(feeder: Feeder) -> Solver:
    if feeder.is_unbalanced:
        return ReferenceSolver(feeder)
    judge = PandapowerSolver(feeder)
    judge.rerun.may_be_rewired = False
    return judge


class Auditor:
    """A second solver, which reads the loads afresh and accepts only voltages that balance them.

    It is pandapower, whose Newton-Raphson iteration starts at the compiled solution. A right one
    leaves it nothing to do, which saves most of its time, and from a wrong one it moves to the
    right one. With single-phase homes it is the plain flow of reference.py.
    """

    def __init__(self, feeder: Feeder, afresh: bool = False) -> None:
        """Unless `afresh`, the last digits of `flow` can depend on which runs came before."""
        feeder = feeder.for_solver
        if getattr(_latest, "feeder", None) is not feeder:
            _latest.judge, _latest.solutions, _latest.feeder = _create_judge(feeder), {}, feeder
        self._judge, self._solutions = _latest.judge, {} if afresh else _latest.solutions
        self.feeder, self._compiled = feeder, CompiledSolver(feeder)
        self.flow = self._judge.flow.of_homes(feeder.series.homes)

    def audit(self, when: str, **recorded: float) -> None:
        """Solve the loads in `flow`, and stop the run if the audit finds anything different.

        `when` is the step's date and time, at which the network's own series are taken. `recorded`
        holds its `transformer_kw`, `min_voltage_pu` and `loading_percent`.
        """
        start = self.feeder.start
        time_s = (pd.Timestamp(when) - start).total_seconds() if start else 0.0
        try:
            self._start_at_the_compiled_solution(time_s)
            self._have_judged(time_s)
            problem = self._difference(recorded)
        except NotConvergedError:
            problem = "it finds no solution"
        if problem:
            other = "power_grid_model" if self.feeder.is_unbalanced else "pandapower"
            raise RunError(
                f"The audit disagrees with the solver at {when}: {problem}. "
                f"Set grid.solver to {other}."
            )

    def _have_judged(self, time_s: float) -> None:
        flow, solutions = self._judge.flow, self._solutions
        key = (time_s, self.flow.load_kw.tobytes(), self.flow.load_kvar.tobytes())
        if (known := solutions.pop(key, None)) is None:
            self._judge.solve_with_series(time_s)
            known = [values.copy() for values in flow]
        for values, solved in zip(flow, known, strict=True):
            values[:] = solved
        solutions[key] = known
        if len(solutions) > max(REMEMBERED_STEPS, REMEMBERED_LOADS // len(flow.load_kw)):
            del solutions[next(iter(solutions))]

    def _difference(self, recorded: dict[str, float]) -> str | None:
        """From the record, or from the compiled solver at any home, bus or branch."""
        flow, margin_kw = self._judge.flow, 1e-3 + 1e-7 * self.feeder.ratings_kva.sum()
        margins = {"kw": (1e-5, margin_kw), "pu": (0, TOLERANCE_PU), "percent": (1e-5, 1e-3)}
        rated = [not transformer.assumed for transformer in self.feeder.transformers]
        totals = {
            "transformer_kw": flow.transformer_kw.sum(),
            "min_voltage_pu": flow.min_voltage_pu[0],
            "loading_percent": max(
                [-np.inf, *flow.loading_percent[rated], *flow.branch_loading_percent]
            ),
        }
        pairs: list[Any] = [(name, totals[name], value) for name, value in recorded.items()]
        pairs += list(zip(flow._fields, flow, self._compiled.flow, strict=True))[2:]
        return find_difference((name, a, b, margins[name.split("_")[-1]]) for name, a, b in pairs)

    def _start_at_the_compiled_solution(self, time_s: float) -> None:
        compiled = self._compiled
        compiled.flow.load_kw[:], compiled.flow.load_kvar[:] = self._judge.flow[:2]
        for _ in range(POLISHING_SOLVES):
            compiled.solve_with_series(time_s)
        if isinstance(self._judge, PandapowerSolver):
            rows = self.feeder.circuit.pandapower_buses
            set_recycled_start(self._judge.net, rows, compiled.state.voltage)
