"""A results folder: locked while it is written, and resumable at any moment.

Each finished run is a file in `partial/`. At the end they are joined into tables, and only then
does provenance.json list those tables. `partial/` stays for as long as any run is missing.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from gridsim.errors import Fault, InputError
from gridsim.experiments import parts, summary
from gridsim.experiments.files import DRAFTS, write_text, writing
from gridsim.experiments.results import Results, read_record
from gridsim.experiments.study import Study, Task
from gridsim.experiments.tables import ROWS_PER_GROUP, to_arrow, write_csv, write_parquet
from gridsim.scenario.base import Scenario
from gridsim.scenario.loading import dump
from gridsim.scenario.sweep import shown_values, with_absolute_paths

LOCK = ".lock"


class FolderTakenError(InputError):
    """The folder is being written, or holds something else."""


@contextmanager
def locked(path: Path, resume: bool) -> Iterator[None]:
    """Hold a new or empty folder, or with `resume` one of results. A kill frees the lock."""
    is_new = not path.exists()
    if not (path / LOCK).exists():
        _check_usable(path, resume)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / LOCK).acquire(blocking=False)
    except Timeout:
        message = "another command is writing to this folder. Wait for it, or name another."
        raise FolderTakenError(Fault(message, path)) from None
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(Fault(f"{error.strerror}. Name another folder.", path)) from None
    with lock:
        _check_usable(path, resume)
        for draft in [*path.glob(DRAFTS), *path.glob(f"partial/{DRAFTS}")]:
            draft.unlink()
        try:
            yield
        finally:
            if is_new and [item.name for item in path.iterdir()] == [LOCK]:
                shutil.rmtree(path, ignore_errors=True)


def _check_usable(path: Path, resume: bool) -> None:
    if not path.exists() or (resume and (path / "provenance.json").is_file()):
        return
    if path.is_dir() and all(item.name == LOCK or item.match(DRAFTS) for item in path.iterdir()):
        return
    unfinished = ", or finish its study with --resume" if (path / "partial").is_dir() else ""
    message = f"already exists, and is never overwritten. Name a new folder{unfinished}."
    raise FolderTakenError(Fault(message, path))


class Folder:
    """Keeps a study's runs on disk. The caller holds the lock."""

    def __init__(self, path: Path, study: Study) -> None:
        self.path, self.study = path, study
        self.record = summary.provenance(study)
        self.record["notices"] = []
        self.complete = False
        if (path / "provenance.json").exists():
            self._resume(read_record(path))
        if not self.complete:
            _write_record(path, self.record)
            (path / "partial").mkdir(exist_ok=True)
        text, file = _as_yaml(study.scenario), path / "scenario.yaml"
        if not (file.exists() and file.read_bytes() == text.encode()):  # `limits` may be new
            (path / "report.html").unlink(missing_ok=True)
            write_text(file, text)

    def missing(self) -> list[Task]:
        tasks = [] if self.complete else self.study.tasks()
        return [task for task in tasks if not parts.is_whole(self._part(task))]

    def keep(self, task: Task, packed: bytes) -> None:
        with writing(self._part(task)) as file:
            file.write(packed)

    def discard(self) -> None:
        """Empty the folder of a study that has no runs to lose."""
        (self.path / "partial").rmdir()
        for name in ("scenario.yaml", "provenance.json"):
            (self.path / name).unlink()

    def finish(self, done: Sequence[Task], failures: list[str]) -> Results:
        if not self.complete:
            self._join(sorted(done), failures)
        if not failures:
            shutil.rmtree(self.path / "partial", ignore_errors=True)
        results = Results.read(self.path)
        if not (self.path / "report.html").exists():
            _write_summaries(self.path, results)
        return results

    def _resume(self, saved: dict[str, Any]) -> None:
        old, new = saved["sha256"], self.record["sha256"]
        if changed := [key for key in old | new if old.get(key) != new.get(key)]:
            message = (
                f"cannot be resumed, because these have changed: {', '.join(changed)}. "
                "Restore them and give the same options, or name a new folder."
            )
            raise InputError(Fault(message, self.path))
        self.complete = "tables" in saved and not saved["failures"]
        now, self.record["name"] = self.record["versions"], saved["name"]
        self.record["versions"] = saved["versions"]
        self.record["notices"] = [n for n in saved["notices"] if n.startswith("Resumed with")]
        if others := [f"{name} {v}" for name, v in now.items() if v != saved["versions"].get(name)]:
            self.record["notices"].append(f"Resumed with other versions: {', '.join(others)}.")

    def _join(self, done: Sequence[Task], failures: list[str]) -> None:
        (self.path / "report.html").unlink(missing_ok=True)
        metrics, said = {}, {}
        holders, empty = defaultdict[str, list[Path]](list), dict[str, list[Path]]()
        for task in done:
            run = parts.read_summary(part := self._part(task))
            metrics[task], said[task] = run["metrics"], run["notices"]
            for name, rows in run["rows"].items():
                empty.setdefault(name, [part])
                holders[name] += [part] if rows else []
        for name in holders:
            paths = holders[name] or empty[name]
            schemas = dict.fromkeys(parts.read_schema(path, name) for path in paths)
            batches = (batch for path in paths for batch in parts.read_batches(path, name))
            write_parquet(self.path / f"{name}.parquet", schemas, batches)
        runs = summary.runs_table(self.study, metrics)
        _write_table(self.path, "runs", runs)
        notices = [*dict.fromkeys(self.record["notices"]), *summary.notices(self.study, said, runs)]
        ending = _ending(self.study.scenario, ["runs", *holders], notices, failures)
        _write_record(self.path, self.record | ending)

    def _part(self, task: Task) -> Path:
        return self.path / "partial" / f"{task.point}-{task.method}-{task.run}.zip"


def save(results: Results, path: Path) -> None:
    """Write finished results to a new folder."""
    with locked(path, resume=False):
        write_text(path / "scenario.yaml", _as_yaml(results.scenario))
        for name, table in results.tables.items():
            _write_table(path, name, table)
        ending = _ending(results.scenario, list(results.tables), results.notices, results.failures)
        _write_record(path, results.provenance | ending)
        _write_summaries(path, results)


def _ending(
    scenario: Scenario, tables: list[str], notices: list[str], failures: list[str]
) -> dict[str, Any]:
    """What provenance.json gains once the tables are written."""
    sweep = {key: shown_values(values) for key, values in scenario.sweep.items()}
    return {"sweep": sweep, "tables": tables, "notices": notices, "failures": failures}


def _write_record(path: Path, record: dict[str, Any]) -> None:
    write_text(path / "provenance.json", json.dumps(record, indent=2) + "\n")


def _as_yaml(scenario: Scenario) -> str:
    return dump(with_absolute_paths(scenario))


def _write_table(path: Path, name: str, frame: pd.DataFrame) -> None:
    table = to_arrow(frame)
    write_parquet(path / f"{name}.parquet", [table.schema], table.to_batches(ROWS_PER_GROUP))
    if name == "runs":
        write_csv(path / "runs.csv", frame)


def _write_summaries(path: Path, results: Results) -> None:
    """The report comes last: a folder without one gets all of these again."""
    from gridsim.experiments import statistics  # these two take a second to import
    from gridsim.viz.report import render_report

    write_csv(path / "means.csv", statistics.means(results))
    write_csv(path / "differences.csv", statistics.differences(results))
    write_text(path / "report.html", render_report(results))
