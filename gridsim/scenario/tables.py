"""Reads tables of numbers, from a file or from a list in the scenario."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import Fault, suggest
from gridsim.scenario.columns import holds
from gridsim.scenario.header import as_name, plain
from gridsim.scenario.numerals import is_number
from gridsim.scenario.sheet import MOST_FAULTS, Sheet, describe, read_sheet
from gridsim.scenario.units import load_unit

if TYPE_CHECKING:
    from gridsim.scenario.base import Scenario

_DECIMAL_FIX = "Save it without thousands marks or, if that is a decimal mark, add a 0 to it."


def open_table(key: str, source: Path | list[Any]) -> Sheet:
    """The unchecked cells at a scenario's `key`."""
    if isinstance(source, Path):
        return read_sheet(source, as_text=True, role=key.rpartition(".")[2])
    return Sheet(Path(), pd.DataFrame(source, dtype=object).rename(columns=str), decimal=".")


def check_table(
    sheet: Sheet, required: Sequence[str], optional: Sequence[str] = (), text: Sequence[str] = ()
) -> tuple[pd.DataFrame, list[tuple[str, int | None]]]:
    """The known columns that a sheet has, and its problems with their rows. Bad numbers are NaN."""
    known = [*required, *optional]
    columns: dict[str, str] = {}
    problems: list[tuple[str, int | None]] = []
    meant = set()
    for header in sheet.cells:
        name = _known_as(header, known)
        nearest = get_close_matches(plain(header), [plain(k) for k in known], 1, 0.7)
        if name in columns:
            problems.append((f"'{columns[name]}' and '{header}' are both {name}. Keep one.", None))
        elif name:
            columns[name] = header
        elif header in sheet.unnamed and header != "column 1" and holds(sheet, header, is_number):
            problems.append((f"{header} has numbers but no header. Name it, or remove it.", None))
        elif header in sheet.unnamed or header.startswith("#"):
            continue
        elif nearest or holds(sheet, header, is_number):
            fix = f"{suggest(header, known)} To keep it as a note, start its name with #."
            problems.append((f"unknown column '{header}'. {fix}", None))
            meant |= set(nearest)
    if sheet.cells.empty:
        return pd.DataFrame(), [("the table has no rows. Add a header and some rows.", None)]
    if len(sheet.unnamed) == sheet.cells.shape[1]:
        return pd.DataFrame(), [(f"the header is missing. Add one: {', '.join(required)}.", None)]
    missing = [name for name in required if name not in columns and plain(name) not in meant]
    problems += [(f"the column '{name}' is missing. Add it.", None) for name in missing]
    sheet.settle_decimal([columns[name] for name in columns if name not in text], _DECIMAL_FIX)
    table = pd.DataFrame(index=sheet.cells.index)
    for name, header in columns.items():
        table[name] = sheet.cells[header].map(as_name) if name in text else sheet.numbers(header)[0]
        fix = "Give a name." if name in text else "Give a number."
        problems += _bad_cells(name, sheet.cells[header][table[name].isna()], fix)
    return table, problems


def check_matrix(sheet: Sheet) -> tuple[pd.DataFrame, list[tuple[str, int | None]]]:
    """The matrix, under any names that label its rows and columns, and its problems."""
    if sheet.cells.empty:
        return pd.DataFrame(), [("the matrix has no rows. Add them.", None)]
    cells, labels, first = sheet.cells, None, sheet.cells.columns[0]
    if cells.shape[1] > 1 and sheet.sample(first) and not holds(sheet, first, is_number):
        cells, labels = cells.iloc[:, 1:], list(cells[first].map(as_name))
    sheet.settle_decimal(cells, _DECIMAL_FIX)
    values = np.column_stack([sheet.numbers(column)[0] for column in cells])
    top = int(len(values) > 2 and _is_numbering(values[0, 1:]))
    left = int(len(values) > 2 and _is_numbering(values[top:, 0]))
    matrix = pd.DataFrame(values, labels, cells.columns).iloc[top:, left:]
    problems = [
        problem
        for number, column in enumerate(matrix, 1)
        for problem in _bad_cells(
            f"column {number}",
            cells[column].iloc[top:][matrix[column].isna().to_numpy()],
            "Give a number.",
        )
    ]
    return matrix, problems[: 2 * MOST_FAULTS]


def table_fault(
    scenario: "Scenario", key: str, source: object, message: str, row: int | None = None
) -> Fault:
    """A mistake in a table. `row` is a label from the index of what `check_table` returned."""
    if isinstance(source, Path):
        return Fault(message, source, row, key)
    return scenario.fault(key if row is None else f"{key}.{row}", message)


def _known_as(header: str, known: Sequence[str]) -> str | None:
    """`P min (MW)` is p_min_mw and `b ($/MWh)` is b, but `p_min_mw (kW)` is nothing."""
    bare = re.sub(r"\s*[(\[][^()\[\]]*[)\]]$", "", header)
    forms = [header] if re.search(r"(?<![a-z])[kg]w|p\.?u\b", header, re.I) else [header, bare]
    if load_unit(header.replace("/h", "")) == "MW":
        forms.append(f"{bare} mw")
    return next((name for form in forms for name in known if plain(name) == plain(form)), None)


def _is_numbering(values: NDArray[np.float64]) -> bool:
    return len(values) > 1 and values[0] in (0, 1, 2) and bool((np.diff(values) == 1).all())


def _bad_cells(name: str, cells: pd.Series, fix: str) -> Iterator[tuple[str, int | None]]:
    for row, cell in cells.iloc[:MOST_FAULTS].items():
        yield f"{name} is {describe(cell)}. {fix}", row
    if len(cells) > MOST_FAULTS:
        yield f"{name} has {len(cells) - MOST_FAULTS:,} more such cells.", None
