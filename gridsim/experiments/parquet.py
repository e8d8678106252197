"""Result tables as Parquet files, written and read a row group at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gridsim.errors import Fault, InputError
from gridsim.experiments.files import FORMAT, writing
from gridsim.experiments.tables import Where, listed, matching

ROWS_PER_GROUP = 100_000
FLOAT = pa.float64()


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """Arrow takes NumPy's arrays far sooner than pandas' columns."""
    values = {k: c.values if isinstance(c.dtype, np.dtype) else c.array for k, c in frame.items()}
    return pa.table({str(name): pa.array(own, from_pandas=True) for name, own in values.items()})


def shared_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """A schema that holds tables of any of these."""
    fields = [  # together, the runs may have more categories than one run's codes can count
        field.with_type(pa.dictionary(pa.int32(), field.type.value_type))
        if pa.types.is_dictionary(field.type)
        else field
        for field in pa.unify_schemas(schemas, promote_options="permissive")
    ]
    return pa.schema(fields, {"gridsim_format": str(FORMAT)})


def write(path: Path, schema: pa.Schema, groups: Iterable[pa.Table]) -> None:
    """A column that a group lacks is left empty."""
    # Each of these options saves time. Zstandard finds the repeats among numbers anyway, and
    # rows are seldom selected by a measured value.
    measured = schema.names[schema.get_field_index("run") + 1 :]
    options = {
        "compression": "zstd",
        "use_dictionary": [field.name for field in schema if pa.types.is_dictionary(field.type)],
        "write_statistics": [f.name for f in schema if f.name not in measured or f.type != FLOAT],
        "write_batch_size": 20_000,
    }
    with (
        writing(path) as file,
        pq.ParquetWriter(file, schema, write_page_checksum=True, **options) as writer,
    ):
        for group in groups:
            present = dict(zip(group.column_names, group.columns, strict=True))
            columns = [present.get(name) or pa.nulls(len(group)) for name in schema.names]
            whole = pa.table(columns, schema.names).cast(schema).unify_dictionaries()
            writer.write_table(whole, ROWS_PER_GROUP)


def write_frame(path: Path, frame: pd.DataFrame) -> None:
    table = to_arrow(frame)
    write(path, shared_schema([table.schema]), [table] if len(table) else [])


class SavedTables(Mapping[str, pd.DataFrame]):
    """A folder's tables, each read when it is first used."""

    def __init__(
        self, folder: Path, names: Sequence[str], types: Mapping[str, Any], owner: object = None
    ) -> None:
        self.owner = owner  # a temporary folder lasts as long as this does
        self.paths = {name: folder.absolute() / f"{name}.parquet" for name in names}
        self.stamps = {name: _stamp(path) for name, path in self.paths.items()}
        self.types, self.loaded = types, dict[str, pd.DataFrame]()

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self.loaded:
            with self._open(name) as file:
                self.loaded[name] = self._to_pandas(file.read())
        return self.loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the rows, since the files may be temporary."""
        return dict, (dict(self),)

    def file(self, name: str) -> Path:
        """A table's file, unless another study has taken the folder's place since it was opened."""
        if _stamp(self.paths[name]) != self.stamps[name]:
            message = "has changed since these results were opened. Read the folder again."
            raise InputError(Fault(message, self.paths[name]))
        return self.paths[name]

    def columns(self, name: str) -> list[str]:
        with self._open(name) as file:
            return file.schema_arrow.names

    def pieces(self, name: str, where: Where, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        """The matching rows, a row group at a time. The first piece is empty."""
        with self._open(name) as file:
            yield self._to_pandas(file.schema_arrow.empty_table().select(columns))
            for group in range(file.num_row_groups):
                if not _may_hold(file.metadata.row_group(group), where):
                    continue
                keys = file.read_row_group(group, list(where), use_threads=False).to_pandas()
                if (rows := matching(keys, where)).any():
                    piece = file.read_row_group(group, list(columns), use_threads=False)
                    yield self._to_pandas(piece.filter(rows))

    def by_run(self, name: str, runs: pd.MultiIndex) -> Iterator[pa.Table]:
        """The rows of each of these runs in turn, without their labels. A run may have none."""
        with self._open(name) as file:
            empty = file.schema_arrow.empty_table().drop_columns(runs.names)
            held, run = list[pa.Table](), 0
            for group in map(file.read_row_group, range(file.num_row_groups)):
                labels = pd.MultiIndex.from_frame(group.select(runs.names).to_pandas())
                rows, owners = group.drop_columns(runs.names), runs.get_indexer(labels)
                start = 0
                while (stop := owners.searchsorted(run, "right")) < len(rows):
                    yield pa.concat_tables([*held, rows[start:stop]])
                    held, run, start = [], run + 1, stop
                held.append(rows[start:])
        yield pa.concat_tables(held or [empty])
        yield from repeat(empty)

    @contextmanager
    def _open(self, name: str) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(self.file(name), page_checksum_verification=True) as file:
                yield file
        except (pa.ArrowInvalid, OSError, UnicodeDecodeError) as error:
            message = f"cannot be read. Restore it, or run the study again. {str(error).strip()}"
            raise InputError(Fault(message, self.paths[name])) from None

    def _to_pandas(self, arrow: pa.Table) -> pd.DataFrame:
        table = arrow.to_pandas(use_threads=False)
        for name in self.types.keys() & set(table.columns):
            if isinstance(dtype := self.types[name], pd.CategoricalDtype):
                table[name] = table[name].astype("category").cat.set_categories(dtype.categories)
        return table


def _stamp(path: Path) -> int:
    if not path.is_file():
        raise InputError(Fault("is missing. Restore it.", path))
    return path.stat().st_mtime_ns


def _may_hold(group: pq.RowGroupMetaData, where: Where) -> bool:
    """Whether a row group's recorded ranges allow the wanted values."""
    for column in map(group.column, range(group.num_columns)):
        name, span = column.path_in_schema, column.statistics
        if name in where and span is not None and span.has_min_max:
            low, high = span.min, span.max
            with suppress(TypeError):  # such as a time given as text
                if not any(low <= value <= high for value in listed(where[name])):
                    return False
    return True
