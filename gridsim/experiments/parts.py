"""One finished run as a file: a zip of its metrics and notices, and of its tables as Arrow."""

import json
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from gridsim.experiments.tables import to_arrow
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
                stream.write_table(table, max_chunksize=2**20)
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


def read_table(path: Path, name: str) -> pa.Table:
    with ZipFile(path) as archive:
        options = pa.ipc.IpcReadOptions(use_threads=False)
        return pa.ipc.open_stream(archive.read(f"{name}.arrows"), options=options).read_all()
