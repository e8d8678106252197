"""A scenario as a list of independent runs, with the data and the code that they depend on."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from gridsim.engine.simulation import Case
from gridsim.errors import Fault, InputError, suggest
from gridsim.experiments.user_code import included_scripts, plugin_files
from gridsim.registry import case_class
from gridsim.scenario.base import Scenario
from gridsim.scenario.sweep import describe, points, shown_sweep, with_absolute_paths

COMMON_COLUMNS = ("run", "gap_percent", "train_s", "train_agent_steps")
MAX_RUNS = 1_000_000
SPARE_CASES_BYTES = 50e6  # the cases that `check` builds beyond this are built again when needed


class Task(NamedTuple):
    """One run. Tasks sort in the order of the result tables' rows."""

    point: int
    method: int
    run: int


class Study:
    """Everything that a run depends on. It is pickled, without its cases, for workers."""

    def __init__(self, scenario: Scenario) -> None:
        self.points, self.labels = points(scenario), list(scenario.methods)
        self.sweep = shown_sweep(scenario)
        self.scenario = with_absolute_paths(scenario, self.points)
        self.size = len(self.points) * len(self.labels) * scenario.runs
        if self.size > MAX_RUNS:
            message = f"{self.size:,} runs in all are over the limit of {MAX_RUNS:,}."
            raise InputError(scenario.fault("runs", f"{message} Split the study."))
        files = {file for point in self.points for _, file in point.scenario.files()}
        self.sha256 = {file: _sha256(file) for file in sorted(files)}
        self.code_files = [*plugin_files(scenario), *included_scripts(self.sha256)]
        self.sha256 |= {file: _sha256(file) for file in self.code_files}
        self.run_bytes = 0  # the most memory that a run takes, once checked
        self._cases: dict[int, Case] = {}
        self._current = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cases": {}}

    def tasks(self) -> list[Task]:
        """A point at a time, and each method's first run early."""
        shape = len(self.points), self.scenario.runs, len(self.labels)
        return [Task(point, method, run) for point, run, method in np.ndindex(shape)]

    def check(self) -> None:
        """Read the data at every sweep point, so that bad input stops a study before it starts."""
        faults, full_bytes = dict[Fault, None](), 0.0
        limited, columns = self.scenario.limits.keys(), self._columns()
        for index, point in enumerate(self.points):
            try:
                case = case_class(self.scenario.kind)(point.scenario)
            except InputError as error:
                faults |= dict.fromkeys(error.faults)
                continue
            if limited - columns:
                try:
                    columns.update(case.solver_metrics())
                except Exception:  # a user's solver may need a whole evaluation to measure
                    columns.update(limited)  # so the runner checks them against the results
            self.run_bytes = max(self.run_bytes, case.run_bytes)
            full_bytes = full_bytes or resident_bytes() + SPARE_CASES_BYTES
            if not self._cases or resident_bytes() < full_bytes:
                self._cases[index] = case
        if refused := list(faults) or self.unknown_limits(columns):
            raise InputError(*refused)

    def unknown_limits(self, measured: Iterable[str]) -> list[Fault]:
        """The `limits` that name neither a result of this kind of scenario nor one of these."""
        known = sorted(self._columns().union(measured))
        return [
            self.scenario.fault(
                f"limits.{name}", f"no result has this name. {suggest(name, known)}"
            )
            for name in sorted(self.scenario.limits.keys() - known)
        ]

    def _columns(self) -> set[str]:
        """The numbers that runs.csv may hold, apart from a solver's own."""
        kind = case_class(self.scenario.kind)
        metrics = {*COMMON_COLUMNS, *kind.other_metrics, *(metric.name for metric in kind.metrics)}
        return {*metrics, *self.sweep, *(f"{key}_result" for key in metrics & self.sweep.keys())}

    def case(self, point: int) -> Case:
        """A point's case, which is kept, with any optimum that it holds, until the next point."""
        if point != self._current:
            self._cases.pop(self._current, None)
            self._current = point
        if point not in self._cases:
            scenario = self.points[point].scenario
            self.check_unchanged(*(file for _, file in scenario.files()))
            self._cases[point] = case_class(scenario.kind)(scenario)
        return self._cases[point]

    def check_unchanged(self, *files: Path) -> None:
        for file in files:
            if _sha256(file) != self.sha256[file]:
                raise InputError(Fault("changed while the study was running. Restore it.", file))

    def describe(self, task: Task) -> str:
        """A task's method and sweep point, in words."""
        point = describe(self.points[task.point].values)
        return self.labels[task.method] + (f" at {point}" if point else "")

    def labels_of(self, task: Task) -> dict[str, Any]:
        """The values of the columns that start every table."""
        point = self.points[task.point].values
        return {"method": self.labels[task.method], **point, "run": task.run}


def resident_bytes() -> int:
    """The memory that this process takes."""
    return psutil.Process().memory_info().rss


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(Fault(f"{error.strerror}. Give a file that can be read.", path)) from None
