"""Reads text whose columns are separated by commas, semicolons, tabs or bars."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import StringIO
from itertools import chain, filterfalse, islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from clevercsv import Detector, Error
from pyarrow import csv as arrow

from gridsim.errors import Fault, InputError
from gridsim.scenario.reading.header import HEAD_COLUMNS, HEAD_ROWS, find_header
from gridsim.scenario.reading.nem12 import nem12_delimiter, read_nem12
from gridsim.scenario.reading.numerals import BLANKS, is_blank, is_number, needed_marks
from gridsim.scenario.reading.sheet import Sheet
from gridsim.scenario.text import read_text

_PLAIN_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*")  # Arrow would drop an offset
_SERIAL = re.compile(r"0\d+|\d{16,}")  # a name, which would lose digits as a number
_BLANKS = [form(blank) for blank in BLANKS for form in (str.lower, str.upper, str.title)] + ["NaN"]
_BLOCK_BYTES = 2**24  # each is parsed on a core of its own
_NO_MARK = "\x7f"  # as the decimal mark, it lets only whole numbers convert


def read_delimited(path: Path, encoding: str | None, decimal: str | None, as_text: bool) -> Sheet:
    """The table under its header. Numbers are converted, unless `as_text`."""
    text, encoding = read_text(path, encoding)
    if delimiter := nem12_delimiter(text):
        return read_nem12(path, text, delimiter)
    file = _File(path, text, encoding, decimal, allow_spaces=as_text)
    del text
    cells = file.written_cells() if as_text or not any(file.first_rows) else file.typed_cells()
    if absent := range(cells.shape[1], len(file.header)):
        cells = cells.reindex(columns=[*cells, *absent])
    sheet = Sheet.under(file.header, cells, path, file.skipped + 1)
    if file.quotes % 2 and any("\n" in str(cell) for cell in cells[-1:].to_numpy().flat):
        raise sheet.error("a quote is opened and never closed. Remove it.", cells.index[-1])
    sheet.decimal, columns = file.decimal, list(sheet.cells)

    def written(column: str) -> pd.Series:
        place = columns.index(column)
        again = Sheet.under(file.header, file.typed_cells(place), path, file.skipped + 1)
        return again.cells.iloc[:, place]

    sheet.as_text = written
    return sheet


class _File:
    """A text file, with the dialect and the header that its first rows show."""

    def __init__(
        self, path: Path, text: str, encoding: str, decimal: str | None, allow_spaces: bool
    ) -> None:
        self.path, self.encoding = path, encoding
        self.head = list(islice(self._lines(), HEAD_ROWS))
        self.delimiter = _delimiter(self.head, ",;\t|" + " " * allow_spaces)
        reader = self._rows(self.head)
        rows = [(row, reader.line_num) for row in reader]
        self.header, start = find_header([row for row, _ in rows])
        self.skipped = max((line for _, line in rows[:start]), default=0)
        self.first_rows = [row for row, _ in rows[start:]]
        self.quotes = text.count('"') - "".join(self.head[: self.skipped]).count('"')  # in the body
        self.decimal = decimal or self._decimal_mark()

    def written_cells(self) -> pd.DataFrame:
        cells = pd.DataFrame(list(self._rows(self._lines(self.skipped))), dtype=object)
        return cells.mask(cells.isna() | (cells == ""), float("nan"))

    def typed_cells(self, text_column: int | None = None) -> pd.DataFrame:
        """Arrow is quick, but takes only rows of one length, with no space before a quote."""
        if not any(f'{self.delimiter} "' in line for line in self.head):
            with suppress(pa.ArrowInvalid):
                width = max(map(len, self.first_rows))
                reading = {"encoding": self.encoding, "skip_rows": self.skipped}
                return self._parse(self.path, width, text_column, **reading)
        return self._parse(pa.BufferReader(self._regular_body()), len(self.header), text_column)

    def _lines(self, skipped: int = 0) -> Iterator[str]:
        with self.path.open(encoding=self.encoding, errors="replace") as file:
            yield from (line.removeprefix("\ufeff") for line in islice(file, skipped, None))

    def _rows(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)

    def _decimal_mark(self) -> str | None:
        """The mark, if the first rows agree on one."""
        if self.delimiter == "," and not any("," in "".join(row) for row in self.first_rows):
            return "."
        marks = set(needed_marks({cell for row in self.first_rows for cell in row[:HEAD_COLUMNS]}))
        return marks.pop() if len(marks) == 1 else None

    def _parse(
        self, source: Any, width: int, text_column: int | None, **reading: Any
    ) -> pd.DataFrame:
        """Numbers and plain ISO times are converted. Other text is held as categories."""
        texts = {
            str(column): pa.dictionary(pa.int32(), pa.string())
            for column, cells in enumerate(zip_longest(*self.first_rows, fillvalue=""))
            if column == text_column or _stays_text(next(filterfalse(is_blank, cells), "0"))
        }
        names = list(map(str, range(width)))
        table = arrow.read_csv(
            source,
            arrow.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, **reading),
            arrow.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=self.quotes > 0,
                ignore_empty_lines=False,
            ),
            arrow.ConvertOptions(
                column_types=texts,
                decimal_point=self.decimal or _NO_MARK,
                null_values=_BLANKS,
                strings_can_be_null=True,
                true_values=[],
                false_values=[],
            ),
        )
        return table.to_pandas(split_blocks=True, self_destruct=True)

    def _regular_body(self) -> bytes:
        """The rows of data, with empty cells added to the short and taken from the long."""
        lines, width, body = self._lines(self.skipped), len(self.header), StringIO()
        writer = csv.writer(body, delimiter=self.delimiter)
        for number, line in enumerate(lines, self.skipped + 1):
            if line.count(self.delimiter) == width - 1 and '"' not in line:
                body.write(line)
                continue
            row = next(self._rows(chain([line], lines)))
            if any(row[width:]):
                message = (
                    f"the row has {len(row)} cells, more than those above it. "
                    f"Remove the stray '{self.delimiter}', or quote the cell that holds it."
                )
                raise InputError(Fault(message, self.path, number))
            writer.writerow((row + [""] * width)[:width])
        return body.getvalue().encode()


def _stays_text(cell: str) -> bool:
    """Whether a column that starts with this cell is best left as it is written."""
    return bool(_SERIAL.fullmatch(cell)) or not (is_number(cell) or _PLAIN_TIME.fullmatch(cell))


def _delimiter(lines: list[str], delimiters: str) -> str:
    # The starts of some lines, with their quotes closed, are enough, and keep wide files quick.
    starts = [line[:200].rstrip("\n") for line in lines[:: len(lines) // 30 + 1]]
    sample = "\n".join(start + '"' * (start.count('"') % 2) for start in starts)
    try:
        dialect = Detector().detect(sample, delimiters=list(delimiters))
    except Error as error:
        raise ValueError(error) from None
    if dialect is None:
        raise ValueError("its columns are not separated by commas, semicolons or tabs")
    return dialect.delimiter or "\t"
