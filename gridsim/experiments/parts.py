"""Each finished run as a file: a zip of its metrics and notices, and of its tables as Arrow."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from gridsim.engine.simulation import Outcome
from gridsim.experiments import parquet
from gridsim.experiments.files import writing
from gridsim.experiments.study import Task


def pack(outcome: Outcome) -> bytes:
    tables = {name: parquet.to_arrow(frame) for name, frame in outcome.tables.items()}
    return _zipped(outcome.metrics, outcome.notices, tables)


def _zipped(metrics: dict[str, Any], notices: list[str], tables: dict[str, pa.Table]) -> bytes:
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with ZipFile(packed := BytesIO(), "w") as archive:
        rows = {name: len(table) for name, table in tables.items()}
        summary = {"metrics": metrics, "notices": notices, "rows": rows}
        archive.writestr("summary.json", json.dumps(summary))
        for name, table in tables.items():
            with (
                archive.open(f"{name}.arrows", "w", force_zip64=True) as member,
                pa.ipc.new_stream(member, table.schema, options=options) as stream,
            ):
                stream.write_table(table, max_chunksize=parquet.ROWS_PER_GROUP)
    return packed.getvalue()


class Parts:
    """A folder of packed runs."""

    def __init__(self, folder: Path, labels: Sequence[str]) -> None:
        """A method's files are named after its label, as further methods may come before it."""
        self.folder = folder
        self._methods = [sha256(label.encode()).hexdigest()[:12] for label in labels]

    def save(self, task: Task, packed: bytes) -> None:
        self.folder.mkdir(exist_ok=True)
        with writing(self._path(task)) as file:
            file.write(packed)

    def __contains__(self, task: Task) -> bool:
        """A damaged file does not count."""
        try:
            with ZipFile(self._path(task)) as archive:
                return archive.testzip() is None
        except (FileNotFoundError, BadZipFile):
            return False

    def join(
        self, tasks: Sequence[Task], labels: pd.DataFrame, into: Path
    ) -> tuple[list[Outcome], list[str]]:
        """Write each table as one Parquet file, with each task's row of `labels` in front.

        Returns the runs without their tables, and the tables' names.
        """
        outcomes, front = [], parquet.to_arrow(labels)
        # By table and by whether it has rows: one without may have columns of no type.
        schemas = defaultdict[tuple[str, bool], dict[pa.Schema, None]](dict)
        holders = defaultdict[str, dict[int, Task]](dict)
        for row, task in enumerate(tasks):
            with ZipFile(self._path(task)) as archive:
                summary = json.loads(archive.read("summary.json"))
                outcomes.append(Outcome(summary["metrics"], {}, summary["notices"]))
                for name, rows in summary["rows"].items():
                    with archive.open(f"{name}.arrows") as member:
                        schema = pa.ipc.open_stream(member).schema.remove_metadata()
                    schemas[name, rows > 0][schema] = None
                    holders[name] |= {row: task} if rows else {}
        for name, having in holders.items():
            own = schemas[name, True] or list(schemas[name, False])[:1]
            schema = parquet.shared_schema([front.schema, *own])
            groups = self._row_groups(name, having, front)
            parquet.write(into / f"{name}.parquet", schema, groups)
        return outcomes, list(holders)

    def split(self, tables: Any, tasks: Sequence[Task], swept: list[str]) -> None:
        """Undo `join`, apart from the notices. `tasks` are the rows of the saved table `runs`."""
        runs = tables["runs"].set_index(["method", *swept, "run"])
        pieces = {name: tables.by_run(name, runs.index) for name in tables}
        for task in tasks:
            own = {name: next(piece) for name, piece in pieces.items()}
            self.save(task, _zipped(own.pop("runs").to_pylist()[0], [], own))

    def _row_groups(self, name: str, tasks: dict[int, Task], front: pa.Table) -> Iterator[pa.Table]:
        options = pa.ipc.IpcReadOptions(use_threads=False)
        held, rows, size = [], [], 0
        for row, task in tasks.items():
            with ZipFile(self._path(task)) as archive, archive.open(f"{name}.arrows") as member:
                for batch in pa.ipc.open_stream(member, options=options):
                    held.append(pa.Table.from_batches([batch]))
                    rows.append(row)
                    if (size := size + len(batch)) >= parquet.ROWS_PER_GROUP:
                        yield _labelled(held, front.take(rows))
                        held, rows, size = [], [], 0
        if held:
            yield _labelled(held, front.take(rows))

    def _path(self, task: Task) -> Path:
        return self.folder / f"{task.point}-{self._methods[task.method]}-{task.run}.zip"


def _labelled(pieces: list[pa.Table], labels: pa.Table) -> pa.Table:
    own = pa.concat_tables(pieces, promote_options="permissive")
    front = labels.take(np.repeat(np.arange(len(pieces)), list(map(len, pieces))))
    return pa.table(front.columns + own.columns, front.column_names + own.column_names)
