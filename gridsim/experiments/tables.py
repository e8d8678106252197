"""Result tables: labelled by method, sweep point and run, and joined in memory or on disk."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gridsim.experiments.files import write_text, writing
from gridsim.scenario.base import Scenario
from gridsim.scenario.sweep import shown_values

FORMAT = 1
ROWS_PER_GROUP = 100_000  # tables are saved and read in pieces of about this size

Where: TypeAlias = Mapping[str, Any]  # a value, or a list of values, by column


def label_types(scenario: Scenario) -> dict[str, Any]:
    """The columns that start every table, and their types."""
    types: dict[str, Any] = {"method": pd.CategoricalDtype(list(scenario.methods))}
    for key, values in scenario.sweep.items():
        column = pd.Index(shown_values(values))
        types[key] = column.dtype if column.dtype.kind in "biuf" else pd.CategoricalDtype(column)
    return types | {"run": np.dtype(np.int32)}


def labelled(table: pd.DataFrame, labels: Where, types: Mapping[str, Any]) -> pd.DataFrame:
    """One run's table with its labels in front. The table's own columns are shared, not copied."""
    columns: dict[str, Any] = {}
    for name, dtype in types.items():
        if isinstance(dtype, pd.CategoricalDtype):
            codes = pd.Categorical([labels[name]], dtype=dtype).codes.repeat(len(table))
            columns[name] = pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
        else:
            columns[name] = np.full(len(table), labels[name], dtype)
    for name, column in table.items():
        values = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
        columns[f"{name}_result" if name in types else str(name)] = values
    return pd.DataFrame(columns, copy=False)


def join(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table from many. Methods may differ in their columns, and in a column's categories."""
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    if len(frames) == 1:
        return frames[0]
    columns = {}
    for name in dict.fromkeys(name for frame in frames for name in frame.columns):
        parts = [frame[name] for frame in frames if name in frame]
        if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
            names = dict.fromkeys(
                c for dtype in dict.fromkeys(p.dtype for p in parts) for c in dtype.categories
            )
            parts = [part.cat.set_categories(list(names)) for part in parts]
        column = pd.concat(parts, ignore_index=True)
        if len(parts) < len(frames):
            present = np.repeat([name in frame for frame in frames], list(map(len, frames)))
            column = column.set_axis(np.flatnonzero(present)).reindex(range(len(present)))
        columns[name] = column
    return pd.DataFrame(columns, copy=False)


def to_arrow(table: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(table, preserve_index=False, nthreads=1).replace_schema_metadata()


def write_parquet(
    path: Path, schemas: Iterable[pa.Schema], batches: Iterable[pa.RecordBatch]
) -> None:
    """Join batches of these schemas into one file, holding only a row group at a time."""
    fields = [  # together, the runs may have more categories than one run's codes can count
        field.with_type(pa.dictionary(pa.int32(), field.type.value_type))
        if pa.types.is_dictionary(field.type)
        else field
        for field in pa.unify_schemas(list(schemas), promote_options="permissive")
    ]
    schema = pa.schema(fields, {"gridsim_format": str(FORMAT)})
    with writing(path) as file, pq.ParquetWriter(file, schema) as writer:
        held, rows = [], 0
        for batch in filter(len, batches):
            columns = [
                batch[f.name] if f.name in batch.schema.names else pa.nulls(len(batch), f.type)
                for f in schema
            ]
            held.append(pa.table(columns, names=schema.names).cast(schema))
            rows += len(batch)
            if rows >= ROWS_PER_GROUP:
                writer.write_table(pa.concat_tables(held).unify_dictionaries())
                held, rows = [], 0
        if held:
            writer.write_table(pa.concat_tables(held).unify_dictionaries())


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(cell: Any) -> Any:
        return (
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|['\t\r]", cell) else cell
        )

    text = table.select_dtypes(["object", "category"]).astype(object).map(inert)
    csv = table.assign(**text).rename(columns=inert).to_csv(index=False, lineterminator="\r\n")
    write_text(path, csv if csv.isascii() else f"\ufeff{csv}")  # Excel needs the mark for UTF-8


def rows_where(table: pd.DataFrame, where: Where) -> pd.DataFrame:
    for name, wanted in where.items():
        table = table[table[name].isin(_listed(wanted))]
    return table


def _listed(wanted: Any) -> list[Any]:
    return list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]


def _may_hold(group: pq.RowGroupMetaData, where: Where) -> bool:
    """Whether a row group's recorded ranges allow the wanted values."""
    for column in map(group.column, range(group.num_columns)):
        span = column.statistics
        if column.path_in_schema in where and span is not None and span.has_min_max:
            with suppress(TypeError):  # such as a time given as text
                if not any(
                    span.min <= v <= span.max for v in _listed(where[column.path_in_schema])
                ):
                    return False
    return True


class SavedTables(Mapping[str, pd.DataFrame]):
    """A folder's tables, each read when it is first used."""

    def __init__(self, folder: Path, names: Sequence[str], types: Mapping[str, Any]) -> None:
        self.paths = {name: folder.absolute() / f"{name}.parquet" for name in names}
        self.types, self.loaded = types, dict[str, pd.DataFrame]()

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self.loaded:
            with pq.ParquetFile(self.paths[name]) as file:
                self.loaded[name] = self._to_pandas(file.read())
        return self.loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)

    def columns(self, name: str) -> list[str]:
        return pq.read_schema(self.paths[name]).names

    def pieces(self, name: str, where: Where, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        """The matching rows, a row group at a time. The first piece is empty."""
        with pq.ParquetFile(self.paths[name]) as file:
            yield self._to_pandas(file.schema_arrow.empty_table().select(columns))
            for group in range(file.num_row_groups):
                if not _may_hold(file.metadata.row_group(group), where):
                    continue
                keys = file.read_row_group(group, list(where), use_threads=False).to_pandas()
                rows = rows_where(keys, where).index.to_numpy()
                if len(rows) or not where:
                    piece = file.read_row_group(group, list(columns), use_threads=False)
                    yield self._to_pandas(piece.take(rows) if where else piece)

    def _to_pandas(self, arrow: pa.Table) -> pd.DataFrame:
        table = arrow.to_pandas(split_blocks=False, use_threads=False)
        for name in self.types.keys() & set(table.columns):
            if isinstance(dtype := self.types[name], pd.CategoricalDtype):
                table[name] = table[name].astype("category").cat.set_categories(dtype.categories)
        return table
