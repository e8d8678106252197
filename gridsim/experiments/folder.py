"""Keeps a study's runs in a results folder, which can be resumed at any moment.

Each finished run is a file in `partial/`. At the end they are joined into tables, and only then
does provenance.json list those tables. `partial/` stays for as long as any run is missing. To
add runs to a finished study, its tables are split into those files again.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gridsim.errors import Fault, InputError, RunError, some
from gridsim.experiments import hosting, parquet, statistics, summary
from gridsim.experiments.files import write_csv, write_text, writing
from gridsim.experiments.locking import locked
from gridsim.experiments.parts import Parts
from gridsim.experiments.provenance import (
    RECORD,
    SOURCES,
    Record,
    before_additions,
    changes,
    provenance,
    read_record,
    settings,
    write_record,
)
from gridsim.experiments.results import Results, RunsFailedError
from gridsim.experiments.study import Study, Task
from gridsim.scenario.loading import dump

SCENARIO, REPORT, HOSTING = "scenario.yaml", "report.html", "hosting.csv"
ADDING = "The runs that were being added are missing. Repeat that command with --resume."


class Folder:
    """The caller holds the folder's lock."""

    pack_from_bytes = 0.0

    def __init__(self, path: Path, study: Study) -> None:
        self.path, self.study = path, study
        self.parts = Parts(path / "partial", study.labels)
        self.record = provenance(study) | settings(study.scenario, study.sweep)
        if (path / RECORD).exists():
            self._resume(read_record(path))
        write_record(path, self.record)
        if not (path / SCENARIO).exists():
            write_text(path / SCENARIO, dump(study.scenario))

    def missing(self) -> list[Task]:
        tasks = [] if _is_complete(self.record) else self.study.tasks()
        return [task for task in tasks if task not in self.parts]

    def keep(self, task: Task, packed: Any) -> None:
        self.parts.save(task, packed)

    def discard(self) -> None:
        """Empty the folder of a study that has no runs to lose."""
        if "tables" not in self.record and not self.parts.folder.exists():
            (self.path / SCENARIO).unlink()
            (self.path / RECORD).unlink()

    def finish(self, done: Sequence[Task], failures: list[str]) -> Results:
        if not _is_complete(self.record):
            self._join(done, failures)
        if not failures:
            shutil.rmtree(self.parts.folder, ignore_errors=True)
        results = Results.read(self.path)
        if not (self.path / REPORT).exists():
            try:
                _write_summaries(self.path, results)
            except RunError as error:
                raise RunsFailedError("\n".join([str(error), *failures]), results) from error
        return results

    def _resume(self, saved: Record) -> None:
        now, earlier = self.record, before_additions(self.study, saved)
        if changed := changes(saved, earlier):
            message = (
                f"cannot be resumed, because these have changed: {some(changed, 10)}. "
                "Restore them, or name a new folder. Only runs and methods may be added."
            )
            raise InputError(Fault(message, self.path))
        if earlier is not self.study and _is_complete(saved):
            parts = Parts(self.parts.folder, earlier.labels)
            parts.split(
                Results.read(self.path).tables, sorted(earlier.tasks()), list(earlier.sweep)
            )
            saved["failures"] = [ADDING]
        if saved.get("scenario") != now["scenario"]:  # or new `limits`, or files that have moved
            for name in (REPORT, SCENARIO, HOSTING):
                (self.path / name).unlink(missing_ok=True)
        self.record = saved | {key: now[key] for key in ("scenario", "sha256")}
        if not _is_complete(saved):
            self.record["sweep"] = now["sweep"]
            others = [
                f"{k} {v}" for k, v in now["versions"].items() if v != saved["versions"].get(k)
            ]
            self.record["resumed_with"] = sorted({*saved.get("resumed_with", ()), *others})

    def _join(self, done: Sequence[Task], failures: list[str]) -> None:
        (self.path / REPORT).unlink(missing_ok=True)
        if self.record.pop("tables", None):  # those of an earlier try, now to be replaced
            write_record(self.path, self.record)
        labels = summary.labels_table(self.study, done)
        outcomes, names = self.parts.join(done, labels, self.path)
        _write_table(self.path, "runs", summary.runs_table(labels, outcomes))
        sources = summary.notice_sources(self.study, done, outcomes, self.record.get(SOURCES, {}))
        self.record[SOURCES], notices = sources, summary.notices(self.study, sources)
        if others := self.record.get("resumed_with"):
            notices.insert(0, f"Resumed with other versions: {', '.join(others)}.")
        write_record(self.path, self.record | _ending(["runs", *names], notices, failures))


def save(results: Results, folder: str | Path) -> None:
    """Write finished results to a new folder."""
    tables = results.tables
    with locked(folder, resume=False) as path:
        write_text(path / SCENARIO, dump(results.scenario))
        for name in tables:
            if isinstance(tables, parquet.SavedTables) and name not in {"runs", *tables.loaded}:
                with tables.file(name).open("rb") as old, writing(path / f"{name}.parquet") as new:
                    shutil.copyfileobj(old, new)
            else:
                _write_table(path, name, tables[name])
        record = results.provenance | settings(results.scenario, results.sweep)
        write_record(path, record | _ending(list(tables), results.notices, results.failures))
        _write_summaries(path, results)


def _ending(tables: list[str], notices: list[str], failures: list[str]) -> Record:
    return {"tables": tables, "notices": notices, "failures": failures}


def _is_complete(record: Record) -> bool:
    return "tables" in record and not record["failures"]


def _write_table(path: Path, name: str, frame: pd.DataFrame) -> None:
    parquet.write_frame(path / f"{name}.parquet", frame)
    if name == "runs":
        write_csv(path / "runs.csv", frame)


def _write_summaries(path: Path, results: Results) -> None:
    """The report comes last: a folder without one gets all of these again."""
    from gridsim.viz.report import render_report  # Matplotlib is slow to import

    write_csv(path / "means.csv", statistics.means(results))
    write_csv(path / "differences.csv", statistics.differences(results))
    if len(table := hosting.by_run(results)):
        write_csv(path / HOSTING, table)
    write_text(path / REPORT, render_report(results))
