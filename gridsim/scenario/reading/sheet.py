"""A file's table of cells, as every reader sees it, whatever the file's format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mode
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import Fault, InputError, suggest
from gridsim.scenario.reading.names import plain
from gridsim.scenario.reading.numerals import (
    is_ambiguous,
    is_blank,
    is_number,
    needed_marks,
    to_numbers,
)

Problem = tuple[str, int | None]  # a message, and the line or row that it is about

MOST_FAULTS = 10  # of one kind in one file
_DECIMAL_FIX = 'Set `decimal` to "." or ",".'
_SAMPLE_CELLS = 60


@dataclass
class Sheet:
    """A file's rows of data. `cells` is indexed by line, and its empty cells are NaN."""

    path: Path
    cells: pd.DataFrame
    unnamed: set[str] = field(default_factory=set)  # columns that had no header
    decimal: str | None = None  # None until a cell shows it
    notices: list[str] = field(default_factory=list)  # what was inferred, or left out
    as_text: Callable[[str], pd.Series] | None = None  # reads a column again, as it is written

    @classmethod
    def under(cls, header: Sequence[str], cells: pd.DataFrame, path: Path, first_line: int) -> Self:
        """The cells under their header, whose blank and repeated names are made distinct."""
        names: dict[str, bool] = {}
        for number, written in enumerate([*header, *[""] * cells.shape[1]][: cells.shape[1]], 1):
            name = " ".join(written.split())
            unique = f"{name} (column {number})" if name in names else name or f"column {number}"
            names[unique] = bool(name)
        cells.columns, cells.index = list(names), pd.RangeIndex(first_line, first_line + len(cells))
        return cls(path, cells, {name for name, given in names.items() if not given})

    def error(self, message: str, line: Any = None) -> InputError:
        return InputError(Fault(message, self.path, line and int(line)))

    def refuse(self, problems: Sequence[Problem]) -> None:
        """Raise all of these problems, if there are any."""
        if problems:
            raise InputError(*(Fault(message, self.path, line) for message, line in problems))

    def refuse_cells(self, column: str, wrong: NDArray[np.bool_], fix: str) -> None:
        if wrong.any():
            self.refuse(bad_cells(column, self.cells[column][wrong], fix))

    def find(self, name: str, key: str) -> str:
        """The column that the scenario's `key` names."""
        matches = [column for column in self.cells if plain(column) == plain(name)]
        if not matches:
            raise self.error(f"`{key}`: no column is called '{name}'. {suggest(name, self.cells)}")
        return name if name in matches else matches[0]

    def is_typed(self, column: str) -> bool:
        """Whether a column was read as numbers, so that it holds nothing else."""
        return self.cells[column].dtype.kind in "iuf"

    def sample(self, column: str) -> list[Any]:
        """Some dozens of a column's values, from its whole length."""
        cells = self.cells[column]
        spread = cells.iloc[:: len(cells) // _SAMPLE_CELLS + 1].dropna()
        spread = spread if len(spread) else cells.dropna().iloc[:_SAMPLE_CELLS]
        return [cell for cell in spread if not is_blank(cell)]

    def holds(self, column: str, test: Callable[[object], bool]) -> bool:
        """Whether at least half of a column's values pass the test."""
        cells = self.sample(column)
        return bool(cells) and 2 * sum(map(test, cells)) >= len(cells)

    def holds_numbers(self, column: str) -> bool:
        if self.is_typed(column):
            return not pd.isna(self.cells[column].array).all()
        return self.holds(column, is_number)

    def settle_decimal(self, columns: Iterable[str], fix: str = _DECIMAL_FIX) -> None:
        """Decide the decimal mark from these columns, unless it is known."""
        texts = [] if self.decimal else [c for c in columns if not self.is_typed(c)]
        for column in texts:
            if marks := needed_marks(self.cells[column].unique()):
                self.decimal = mode(marks)
                return
        for column in texts:
            if cell := next(filter(is_ambiguous, self.cells[column].unique()), None):
                both = " or ".join(f"{to_numbers([cell], mark)[0]:g}" for mark in ".,")
                line = (self.cells[column] == cell).idxmax()
                raise self.error(f"{column} is '{cell}', which could be {both}. {fix}", line)

    def names(self, column: str) -> pd.Series:
        """A column's cells. Any with decimals are as written, since 1.10 is not the name 1.1."""
        cells = self.cells[column]
        if self.as_text and cells.dtype.kind == "f" and (cells % 1 > 0).any():
            return self.as_text(column).loc[cells.index].astype(object)
        return cells

    def numbers(self, column: str) -> NDArray[np.float64]:
        """A column's values, and NaN where a cell holds no finite number."""
        if self.is_typed(column):
            values = self.cells[column].to_numpy(float)
        else:
            codes, distinct = pd.factorize(self.cells[column], use_na_sentinel=False)
            values = to_numbers(distinct.tolist(), self.decimal or ".")[codes]
        return np.where(inf, np.nan, values) if (inf := np.isinf(values)).any() else values


def as_written(column: str) -> str:
    """A column's header, without what `Sheet.under` adds to a repeated one."""
    return column.partition(" (column ")[0]


def bad_cells(name: str, cells: pd.Series, fix: str) -> list[Problem]:
    """A problem for each of the first few of these cells, and one for the rest."""
    problems: list[Problem] = [
        (f"{name} is {_shown(cell)}. {fix}", int(line))
        for line, cell in cells.iloc[:MOST_FAULTS].items()
    ]
    if len(cells) > MOST_FAULTS:
        problems.append((f"{name} has {len(cells) - MOST_FAULTS:,} more such cells.", None))
    return problems


def _shown(cell: object) -> str:
    return "empty or NaN" if str(cell) in ("None", "nan", "NaT") else f"'{str(cell)[:60]}'"
