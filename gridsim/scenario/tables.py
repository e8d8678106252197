"""Reads tables of numbers, from a file or from a list in the scenario."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gridsim.errors import Fault, InputError, suggest
from gridsim.scenario.base import Scenario


def read_cells(path: Path, **options: Any) -> pd.DataFrame:
    """A file's cells, unchecked."""
    try:
        return pd.read_csv(path, **options)
    except (OSError, ValueError) as error:
        raise InputError(Fault(f"cannot be read as a table: {error}", path)) from None


def read_table(
    scenario: Scenario,
    key: str,
    source: Path | list[dict[str, Any]],
    required: Sequence[str],
    optional: Sequence[str] = (),
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """The table at a scenario's `key`. Every column holds finite numbers, but those in `text`."""
    table = read_cells(source) if isinstance(source, Path) else pd.DataFrame(source)
    known = [*required, *optional]
    faults = [
        table_fault(scenario, key, source, f"unknown column '{name}'. {suggest(name, known)}")
        for name in table.columns
        if name not in known
    ] + [
        table_fault(scenario, key, source, f"the column '{name}' is missing. Add it.")
        for name in required
        if name not in table.columns
    ]
    if table.empty:
        faults.append(table_fault(scenario, key, source, "the table has no rows. Add some."))
    for name in table.columns.intersection(known).difference(text):
        numbers = pd.to_numeric(table[name], errors="coerce").astype(float)
        faults += [
            table_fault(scenario, key, source, f"{name} is '{cell}'. Give a number.", row)
            for row, cell in table[name][~np.isfinite(numbers)].items()
        ]
        table[name] = numbers
    if faults:
        raise InputError(*faults)
    return table.astype({name: str for name in text if name in table})


def read_matrix(scenario: Scenario, key: str, source: Path | list[Any]) -> NDArray[np.float64]:
    """A grid of finite numbers with no header."""
    cells = read_cells(source, header=None) if isinstance(source, Path) else pd.DataFrame(source)
    matrix = cells.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if not np.isfinite(matrix).all():
        raise InputError(table_fault(scenario, key, source, "give a number in every cell."))
    return np.ascontiguousarray(matrix)


def table_fault(
    scenario: Scenario, key: str, source: object, message: str, row: int | None = None
) -> Fault:
    """A mistake in a table. `row` is a label from the index of what `read_table` returned."""
    if isinstance(source, Path):
        return Fault(message, source, None if row is None else row + 2, key)
    return scenario.fault(key if row is None else f"{key}.{row}", message)
