"""The one reader of tabular files: delimited text, spreadsheets and Parquet."""

import csv
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import Fault, InputError, some, suggest
from gridsim.scenario.header import find_header, plain
from gridsim.scenario.limits import DATA_FILE_BYTES, require_file, require_memory
from gridsim.scenario.numerals import (
    BLANKS,
    decimal_mark,
    is_ambiguous,
    is_blank,
    is_number,
    to_number,
)
from gridsim.scenario.text import open_text

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
MOST_FAULTS = 10  # of one kind in one file
TOTAL = re.compile(r"(grand )?(totals?|totaal|sum|summe|gesamt|average|mean)\b( \(.*\))?:?", re.I)

_HEAD_ROWS = 100  # the header is looked for in these
_HEAD_COLUMNS = 12  # enough to show the decimal mark
_BYTES_PER_CHARACTER, _BYTES_PER_CELL = 6, 32  # while a file is read
_SIZE_FIX = "Keep only the homes and dates that you need."


@dataclass
class Sheet:
    """A file's rows of data. `cells` is indexed by line, and its empty cells are NaN."""

    path: Path
    cells: pd.DataFrame
    unnamed: set[str] = field(default_factory=set)  # columns that had no header
    decimal: str | None = None  # None until a cell shows it
    notices: list[str] = field(default_factory=list)  # what was inferred, or left out

    def error(self, message: str, line: Any = None) -> InputError:
        return InputError(Fault(message, self.path, line and int(line)))

    def refuse_cells(self, column: str, wrong: NDArray[np.bool_], fix: str) -> None:
        """Raise a fault for each of the first few wrong cells of a column, if it has any."""
        if not wrong.any():
            return
        cells = self.cells[column][wrong]
        faults = [
            Fault(f"{column} is {describe(cell)}. {fix}", self.path, int(line))
            for line, cell in cells.iloc[:MOST_FAULTS].items()
        ]
        if (rest := len(cells) - MOST_FAULTS) > 0:
            faults.append(Fault(f"{column} has {rest:,} more such cells.", self.path))
        raise InputError(*faults)

    def find(self, name: str, key: str) -> str:
        """The column that the scenario's `key` names."""
        matches = [column for column in self.cells if plain(column) == plain(name)]
        if not matches:
            raise self.error(f"`{key}`: no column is called '{name}'. {suggest(name, self.cells)}")
        return name if name in matches else matches[0]

    def sample(self, column: str) -> list[Any]:
        """Up to a few hundred of a column's values, from its whole length."""
        cells = self.cells[column]
        spread = cells.iloc[:: len(cells) // 200 + 1].dropna()
        return [
            c for c in (spread if len(spread) else cells.dropna().iloc[:200]) if not is_blank(c)
        ]

    def settle_decimal(self, columns: Iterable[str], fix: str) -> None:
        """Decide the decimal mark from these columns, unless it is known."""
        if self.decimal:
            return
        texts = {c: self.cells[c].unique() for c in columns if self.cells[c].dtype == object}
        self.decimal = decimal_mark(set(chain(*texts.values())))
        for column, cells in {} if self.decimal else texts.items():
            if cell := next(filter(is_ambiguous, cells), None):
                line = (self.cells[column] == cell).idxmax()
                both = f"{to_number(cell, '.'):g} or {to_number(cell, ','):g}"
                raise self.error(f"{column} is '{cell}', which could be {both}. {fix}", line)

    def numbers(self, column: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """A column's values, NaN where it has none, and which cells hold something else."""
        cells = self.cells[column]
        if cells.dtype.kind in "iuf":
            values = cells.to_numpy(float, na_value=np.nan)
            wrong = np.isinf(values)
            return (np.where(wrong, np.nan, values) if wrong.any() else values), wrong
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        values = np.array([to_number(cell, self.decimal or ".") for cell in distinct], float)
        blank = np.array([pd.isna(cell) or is_blank(cell) for cell in distinct], bool)
        return values[codes], (np.isnan(values) & ~blank)[codes]


def describe(cell: object) -> str:
    """A cell, as a message shows it."""
    return "empty or NaN" if cell is None or str(cell) == "nan" else f"'{str(cell)[:60]}'"


def read_sheet(
    path: Path,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    as_text: bool = False,
    role: str | None = None,
) -> Sheet:
    """Read a table. `as_text` keeps text as written. A workbook's `role` may name its sheet."""
    try:
        _require_room(path, _BYTES_PER_CHARACTER * require_file(path, DATA_FILE_BYTES, _SIZE_FIX))
        if path.suffix.lower() == ".parquet":
            result = _read_parquet(path)
        elif path.suffix.lower() in WORKBOOKS:
            result = _read_workbook(path, sheet, role)
        else:
            result = _read_delimited(path, encoding, decimal, as_text)
    except (OSError, ValueError, csv.Error) as error:
        message = f"cannot be read as a table: {str(error).strip()}. Save it again as CSV."
        raise InputError(Fault(message, path)) from None
    result.decimal = decimal or result.decimal
    _drop_margins(result)
    return result


def _read_delimited(path: Path, encoding: str | None, decimal: str | None, as_text: bool) -> Sheet:
    with open_text(path, encoding) as text:
        head = list(islice(text, _HEAD_ROWS))
        delimiter = _delimiter(head, ",;\t| " if as_text else ",;\t|")
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        rows, ends = [], [0]
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
        names, start = find_header(rows)
        body = [cell for row in rows[start:] for cell in row[: None if as_text else _HEAD_COLUMNS]]
        decimal = decimal or decimal_mark(body)
        if not decimal and delimiter == "," and not any("," in cell for cell in body):
            decimal = "."
        skipped = ends[min(start, len(rows))]
        text.seek(0)
        for _ in range(skipped):
            text.readline()
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            try:
                cells = pd.read_csv(
                    text,
                    sep=delimiter,
                    names=range(max(len(names), 1)),
                    index_col=False,
                    dtype=object if as_text else None,
                    decimal=decimal or "\x7f",  # with no mark known, only whole numbers convert
                    na_values=[""] if as_text else [*BLANKS, "Null", "NULL", "NaN", "N/A", "NA"],
                    keep_default_na=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                )
            except pd.errors.ParserError as error:
                if not (found := re.search(r"in line (\d+), saw (\d+)", str(error))):
                    raise
                message = (
                    f"the row has {found[2]} cells, more than those above it. "
                    f"Remove the stray '{delimiter}', or quote the cell that holds it."
                )
                raise InputError(Fault(message, path, skipped + int(found[1]))) from None
    return _named(path, cells, names, skipped + 1, decimal)


def _delimiter(lines: list[str], delimiters: str) -> str:
    from clevercsv import Detector, Error

    # The start of each line, with its quotes closed, is enough, and keeps wide files quick.
    starts = [line[:400].rstrip("\n") for line in lines]
    sample = "\n".join(start + '"' * (start.count('"') % 2) for start in starts)
    try:
        dialect = Detector().detect(sample, delimiters=list(delimiters))
    except Error as error:
        raise ValueError(error) from None
    if dialect is None:
        raise ValueError("its columns are not separated by commas, semicolons or tabs")
    return dialect.delimiter or "\t"


def _read_workbook(path: Path, sheet: str | None, role: str | None) -> Sheet:
    from python_calamine import CalamineError

    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            options: dict[str, Any] = {"dtype": object, "keep_default_na": False, "na_values": [""]}
            book = pd.read_excel(path, None, header=None, engine="calamine", **options)
    except CalamineError as error:
        raise ValueError(error) from None
    heads = {title: cells[:_HEAD_ROWS].map(_as_written) for title, cells in book.items()}
    chosen = [title for title in book if plain(title) == plain(sheet or role or "")]
    if sheet and not chosen:
        message = f"`sheet`: no sheet is called '{sheet}'. {suggest(sheet, book)}"
        raise InputError(Fault(message, path))
    tables = [title for title in book if heads[title].map(is_number).to_numpy().sum() > 2]
    chosen = chosen or tables or [max(book, key=lambda title: book[title].size)]
    if len(chosen) > 1:
        fix = f"Name the one to read '{role}'." if role else "Set `sheet` to one of them."
        raise InputError(Fault(f"has several sheets of numbers: {some(chosen)}. {fix}", path))
    names, start = find_header(heads[chosen[0]].to_numpy().tolist())
    result = _named(path, book[chosen[0]][start:].infer_objects(), names, start + 1, None)
    if sheet is None and len(book) > 1:
        result.notices.append(f"The sheet '{chosen[0]}' is read.")
    return result


def _as_written(cell: Any) -> str:
    return "" if pd.isna(cell) else str(cell)


def _read_parquet(path: Path) -> Sheet:
    from pyarrow import ArrowException, parquet

    try:
        size = parquet.read_metadata(path)
        _require_room(path, _BYTES_PER_CELL * size.num_rows * size.num_columns)
        cells = pd.read_parquet(path)
    except ArrowException as error:
        raise ValueError(error) from None
    if cells.index.dtype.kind not in "iu" or any(cells.index.names):
        cells = cells.reset_index(allow_duplicates=True)
    for column in cells.select_dtypes(["category", "string"]):
        cells[column] = cells[column].astype(object).where(cells[column].notna(), np.nan)
    return _named(path, cells, [str(name).strip() for name in cells], 1, None)


def _require_room(path: Path, size_bytes: int) -> None:
    require_memory(size_bytes, partial(Fault, file=path), "reading it", _SIZE_FIX)


def _named(
    path: Path, cells: pd.DataFrame, names: Sequence[str], first_line: int, decimal: str | None
) -> Sheet:
    names = [" ".join(name.split()) for name in names] or [""] * cells.shape[1]
    seen: dict[str, None] = {}
    unnamed = set()
    for number, name in enumerate(names, 1):
        unique = f"{name} (column {number})" if name in seen else name or f"column {number}"
        seen[unique] = None
        if not name:
            unnamed.add(unique)
    cells.columns, cells.index = list(seen), pd.RangeIndex(first_line, first_line + len(cells))
    return Sheet(path, cells, unnamed, decimal)


def _drop_margins(sheet: Sheet) -> None:
    """Drop what is no part of the table: empty rows, nameless empty columns, and the footer."""
    cells = sheet.cells
    for column in [name for name in sheet.unnamed if cells[name].isna().all()]:
        del cells[column]
    empty = np.arange(len(cells))
    for column in cells.columns[np.argsort(cells.dtypes == "object")]:  # numbers are quicker
        if not len(empty):
            break
        empty = empty[cells[column].iloc[empty].isna().to_numpy()]
    if len(empty):
        cells = cells.drop(cells.index[empty])
    while len(cells):
        texts = [cell.strip() for cell in cells.iloc[-1] if isinstance(cell, str)]
        if not any(TOTAL.fullmatch(text) or text.startswith(("# ", "```")) for text in texts[:1]):
            break
        sheet.notices.append(f"Line {cells.index[-1]}, '{texts[0]}', is left out as a footer.")
        cells = cells.iloc[:-1]
    sheet.cells = cells
