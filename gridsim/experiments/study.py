"""A scenario as a list of independent runs, and how one process performs each."""

import hashlib
import traceback
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from gridsim.errors import Fault, GridsimError, InputError
from gridsim.experiments.parts import pack
from gridsim.experiments.tables import label_types, labelled
from gridsim.experiments.user_code import included_scripts, plugin_files
from gridsim.plugins import blame
from gridsim.registry import case_class
from gridsim.scenario.base import Scenario
from gridsim.scenario.sweep import describe, points
from gridsim.simulation import Case, Outcome

MAX_RUNS = 1_000_000
CASES_KEPT = 16  # of those that `check` builds; the others are built again when their turn comes


class Task(NamedTuple):
    """One run. Tasks sort in the order of the result tables' rows."""

    point: int
    method: int
    run: int


@dataclass
class Failure:
    reason: str
    details: str = ""  # the traceback of an error that gridsim did not raise on purpose
    faults: tuple[Fault, ...] = ()  # if the input was to blame


Finished: TypeAlias = Outcome | bytes | Failure  # bytes are an outcome packed for saving


class Study:
    """Everything that a run depends on. It is pickled, without its cases, for workers."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.points = scenario, points(scenario)
        self.labels, self.types = list(scenario.methods), label_types(scenario)
        if (size := len(self.points) * len(self.labels) * scenario.runs) > MAX_RUNS:
            message = f"{size:,} runs in all are over the limit of {MAX_RUNS:,}. Split the study."
            raise InputError(scenario.fault("runs", message))
        files = {file for point in self.points for _, file in point.scenario.files()}
        self.sha256 = {file: _sha256(file) for file in sorted(files)}
        self.code_files = [*plugin_files(scenario), *included_scripts(self.sha256)]
        self.sha256 |= {file: _sha256(file) for file in self.code_files}
        self.packs = False  # whether outcomes are packed for saving, by whoever performs them
        self._cases: dict[int, Case] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cases": {}}

    def tasks(self) -> list[Task]:
        """In the order to perform them: a point at a time, and each method's first run early."""
        shape = len(self.points), self.scenario.runs, len(self.labels)
        return [Task(point, method, run) for point, run, method in np.ndindex(shape)]

    def check(self) -> None:
        """Read the data at every sweep point, so that bad input stops a study before it starts."""
        faults = dict[Fault, None]()
        for index, point in enumerate(self.points):
            try:
                case = case_class(self.scenario.kind)(point.scenario)
            except InputError as error:
                faults |= dict.fromkeys(error.faults)
            else:
                if index < CASES_KEPT:
                    self._cases[index] = case
        if faults:
            raise InputError(*faults)

    def case(self, point: int) -> Case:
        """A point's case, which is kept, with any optimum that it holds, until the next point."""
        self._cases = {index: case for index, case in self._cases.items() if index >= point}
        if point not in self._cases:
            scenario = self.points[point].scenario
            self.check_unchanged(*(file for _, file in scenario.files()))
            self._cases[point] = case_class(scenario.kind)(scenario)
        return self._cases[point]

    def check_unchanged(self, *files: Path) -> None:
        for file in files:
            if _sha256(file) != self.sha256[file]:
                raise InputError(Fault("changed while the study was running. Restore it.", file))

    def perform(self, task: Task) -> Finished:
        try:
            with one_thread():
                outcome = self._simulate(task)
            return pack(outcome) if self.packs else outcome
        except GridsimError as error:
            return Failure(str(error), faults=tuple(getattr(error, "faults", ())))
        except (Exception, SystemExit) as error:
            if where := blame(error):
                return Failure(where)
            return Failure(f"{type(error).__name__}: {error}", traceback.format_exc())

    def describe(self, task: Task) -> str:
        """A task's method and sweep point, in words."""
        point = describe(self.points[task.point].values)
        return self.labels[task.method] + (f" at {point}" if point else "")

    def labels_of(self, task: Task) -> dict[str, Any]:
        point = self.points[task.point].values
        return {"method": self.labels[task.method], **point, "run": task.run}

    def _simulate(self, task: Task) -> Outcome:
        case = self.case(task.point)
        with case.model(self.labels[task.method], task.run) as model:
            model.train()
            outcome = model.evaluate()
        tables = {}
        for name, table in outcome.tables.items():
            kept = table if self._keeps(name, table, task.run) else table[:0].copy()
            tables[name] = labelled(kept, self.labels_of(task), self.types)
        metrics = {
            f"{name}_result" if name in self.types else name: (
                value.item() if isinstance(value, np.generic) else value
            )
            for name, value in outcome.metrics.items()
        }
        return Outcome(metrics, tables, [*getattr(case, "notices", ()), *outcome.notices])

    def _keeps(self, name: str, table: pd.DataFrame, run: int) -> bool:
        keeps = {"full": True, "first_run": run == 0, "grid": name != "agents", "none": False}
        return "step" not in table or keeps[self.scenario.detail]


def one_thread() -> AbstractContextManager[Any]:
    """Runs share the cores among themselves, and threaded sums would vary in their last bits."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    import_module("scipy.linalg")  # it has a BLAS of its own, which must be loaded to be found
    return ThreadpoolController()


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(Fault(f"{error.strerror}. Give a file that can be read.", path)) from None
