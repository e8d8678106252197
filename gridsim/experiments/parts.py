"""One finished run as a file: a zip of its metrics and notices, and of its tables as Arrow."""

import json
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from gridsim.experiments.tables import ROWS_PER_GROUP, to_arrow
from gridsim.simulation import Outcome


def pack(outcome: Outcome) -> bytes:
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with ZipFile(packed := BytesIO(), "w") as archive:
        rows = {name: len(table) for name, table in outcome.tables.items()}
        summary = {"metrics": outcome.metrics, "notices": outcome.notices, "rows": rows}
        archive.writestr("summary.json", json.dumps(summary))
        for name, frame in outcome.tables.items():
            table = to_arrow(frame)
            with (
                archive.open(f"{name}.arrows", "w", force_zip64=True) as member,
                pa.ipc.new_stream(member, table.schema, options=options) as stream,
            ):
                stream.write_table(table, max_chunksize=ROWS_PER_GROUP)
    return packed.getvalue()


def is_whole(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return archive.testzip() is None
    except (FileNotFoundError, BadZipFile):
        return False


def read_summary(path: Path) -> dict[str, Any]:
    """The run's `metrics` and `notices`, and the `rows` in each of its tables."""
    with ZipFile(path) as archive:
        return json.loads(archive.read("summary.json"))


def read_schema(path: Path, name: str) -> pa.Schema:
    with ZipFile(path) as archive, archive.open(f"{name}.arrows") as member:
        return pa.ipc.open_stream(member).schema


def read_batches(path: Path, name: str) -> Iterator[pa.RecordBatch]:
    with ZipFile(path) as archive, archive.open(f"{name}.arrows") as member:
        yield from pa.ipc.open_stream(member, options=pa.ipc.IpcReadOptions(use_threads=False))
