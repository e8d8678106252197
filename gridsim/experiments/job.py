"""How a process performs one of a study's runs, and what it hands back."""

import gc
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from gridsim.engine.simulation import SHARED_FOLDER, Outcome
from gridsim.errors import Fault, GridsimError, summarise
from gridsim.experiments.parts import pack
from gridsim.experiments.study import Study, Task, resident_bytes
from gridsim.plugins import blame

GROWTH = 1.15  # of the process's memory, after which garbage is collected


@dataclass
class Failure:
    reason: str
    details: str = ""  # the traceback of an error that gridsim did not raise on purpose
    faults: tuple[Fault, ...] = ()  # if the input was to blame


Finished: TypeAlias = Outcome | bytes | Failure  # bytes are an outcome packed for the disk
Keep: TypeAlias = Callable[[Task, Finished], None]


@dataclass
class Job:
    """A study, as the processes that perform it have it."""

    study: Study
    pack_from_bytes: float  # a run with this much in its tables is to go to the disk
    shared_folder: Path | None = None
    _collected_at_bytes: ClassVar[int] = 0  # for the process, as earlier studies leave models too

    def perform(self, task: Task) -> Finished:
        """Raises nothing but an interrupt."""
        sharing = SHARED_FOLDER.set(self.shared_folder)
        try:
            self._free_earlier_runs()
            with one_thread():
                outcome = self._simulate(task)
            if _is_under(outcome, self.pack_from_bytes):
                return outcome
            self._free_earlier_runs()
            return pack(outcome)
        except GridsimError as error:
            return Failure(str(error), faults=tuple(getattr(error, "faults", ())))
        except (Exception, SystemExit) as error:
            if where := blame(error):
                return Failure(where)
            details = "" if isinstance(error, MemoryError) else traceback.format_exc()
            return Failure(summarise(error), details)
        finally:
            SHARED_FOLDER.reset(sharing)

    def _simulate(self, task: Task) -> Outcome:
        case, labels = self.study.case(task.point), self.study.labels_of(task)
        outcome = case.perform(labels["method"], task.run)
        renamed = {name: f"{name}_result" for name in labels}
        tables = {}
        for name, table in outcome.tables.items():
            if renamed.keys() & set(table.columns):
                table = table.rename(columns=renamed)
            tables[name] = table if self._keeps(name, table, task.run) else table[:0].copy()
        metrics = {
            renamed.get(name, name): value.item() if isinstance(value, np.generic) else value
            for name, value in outcome.metrics.items()
        }
        return Outcome(metrics, tables, [*case.notices, *outcome.notices])

    def _keeps(self, name: str, table: pd.DataFrame, run: int) -> bool:
        keeps = {"full": True, "first_run": run == 0, "grid": name != "agents", "none": False}
        return "step" not in table or keeps[self.study.scenario.detail]

    @classmethod
    def _free_earlier_runs(cls) -> None:
        """A model and its agents form a cycle, and Python's collector counts objects, not bytes."""
        cls._collected_at_bytes = cls._collected_at_bytes or resident_bytes()
        if resident_bytes() > GROWTH * cls._collected_at_bytes:
            gc.collect()
            cls._collected_at_bytes = resident_bytes()


def _is_under(outcome: Outcome, limit_bytes: float) -> bool:
    """Whether the tables are surely smaller than this, at eight bytes for a cell."""
    return 8 * sum(table.size for table in outcome.tables.values()) < limit_bytes


def one_thread() -> AbstractContextManager[Any]:
    """Runs share the cores among themselves, and threaded sums would vary in their last bits."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    import_module("scipy.linalg")  # it has a BLAS of its own, which must be loaded to be found
    return ThreadpoolController()
