"""Keeps a study's runs when no folder was asked for."""

import math
import shutil
import weakref
from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import pandas as pd

from gridsim.engine.simulation import Outcome
from gridsim.experiments import summary
from gridsim.experiments.parquet import SavedTables, write_frame
from gridsim.experiments.parts import Parts, pack
from gridsim.experiments.provenance import SOURCES, provenance
from gridsim.experiments.results import Results
from gridsim.experiments.study import Study, Task
from gridsim.experiments.tables import labelled

IN_MEMORY_BYTES = 500e6  # of all the runs' tables; a larger study's go to temporary files


class Memory:
    """Does what `Folder` does, but leaves no file behind."""

    def __init__(self, study: Study) -> None:
        self.study, self.provenance = study, provenance(study)
        self.pack_from_bytes = IN_MEMORY_BYTES / study.size if study.size > 1 else math.inf
        self.outcomes = dict[Task, Outcome]()
        self.parts: Parts | None = None

    def missing(self) -> list[Task]:
        return self.study.tasks()

    def keep(self, task: Task, finished: Any) -> None:
        if isinstance(finished, Outcome):
            self.outcomes[task] = finished
            return
        if self.parts is None:
            scratch = Path(mkdtemp(prefix="gridsim-"))
            self.parts = Parts(scratch / "partial", self.study.labels)
            weakref.finalize(self.parts, shutil.rmtree, scratch, ignore_errors=True)
        self.parts.save(task, finished)

    def discard(self) -> None:
        """There is nothing to remove."""

    def finish(self, done: Sequence[Task], failures: list[str]) -> Results:
        study, labels = self.study, summary.labels_table(self.study, done)
        if self.parts:
            outcomes, tables = self._join_on_disk(self.parts, done, labels)
        else:
            outcomes, tables = self._join_in_memory(done, labels)
        sources = summary.notice_sources(study, done, outcomes, {})
        record, notices = self.provenance | {SOURCES: sources}, summary.notices(study, sources)
        return Results(study.scenario, tables, notices, record, failures, study.sweep)

    def _join_in_memory(self, done: Sequence[Task], labels: pd.DataFrame) -> tuple[Any, Any]:
        outcomes = [self.outcomes[task] for task in done]
        tables = {"runs": summary.runs_table(labels, outcomes)}
        for name in dict.fromkeys(name for outcome in outcomes for name in outcome.tables):
            rows = [row for row, outcome in enumerate(outcomes) if name in outcome.tables]
            frames = [outcomes[row].tables.pop(name) for row in rows]
            tables[name] = labelled(frames, labels.take(rows))
        return outcomes, tables

    def _join_on_disk(
        self, parts: Parts, done: Sequence[Task], labels: pd.DataFrame
    ) -> tuple[Any, Any]:
        while self.outcomes:
            task, outcome = self.outcomes.popitem()
            parts.save(task, pack(outcome))
        scratch = parts.folder.parent
        outcomes, names = parts.join(done, labels, scratch)
        write_frame(scratch / "runs.parquet", summary.runs_table(labels, outcomes))
        shutil.rmtree(parts.folder)
        return outcomes, SavedTables(scratch, ["runs", *names], dict(labels.dtypes), owner=parts)
