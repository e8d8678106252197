"""Fits tables of text to the width of a terminal."""

from collections.abc import Collection, Iterator

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

GUTTER = 2
TOGETHER = 4  # the leading figures, such as a cost, its violations and its gap, share a table
LABEL_WIDTH = 24  # a longer label wraps


def print_table(console: Console, cells: pd.DataFrame, labels: Collection[str]) -> None:
    """Columns that do not fit go into further tables, each with the `labels` columns again."""
    names = [name for name in cells.columns if name in labels]
    figures = [name for name in cells.columns if name not in labels]

    def fits(columns: list[str]) -> bool:
        return sum(widths[name] + GUTTER for name in names + columns) - GUTTER <= console.width

    widths = {name: max(width, cell_len(name)) for name, width in _widths(cells, names).items()}
    if not fits(figures):
        widths = _widths(cells, names)
    if not fits(figures[:TOGETHER]):
        cells = cells.assign(**{name: cells[name].str.replace(" ±", "\n±") for name in figures})
        widths = _widths(cells, names)
    while (
        not fits(figures[:TOGETHER]) and widths[widest := max(names, key=widths.__getitem__)] > 10
    ):
        widths[widest] -= 1
    blocks: list[list[str]] = [[]]
    for name in figures:
        if blocks[-1] and not fits([*blocks[-1], name]):
            blocks.append([])
        blocks[-1].append(name)
    for block in blocks:
        columns = [
            Column(
                Text(_heading(name, widths[name])),
                width=widths[name],
                overflow="fold",
                justify="right",
            )
            for name in names + block
        ]
        for column in columns[: len(names)]:
            column.justify = "left"
        table = Table(
            *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False
        )
        for row in cells[names + block].to_numpy():
            table.add_row(*map(Text, row))
        console.print(table)
        console.print()


def _widths(cells: pd.DataFrame, labels: list[str]) -> dict[str, int]:
    """Headings wrap between words, and figures never do."""
    widths = {name: max(map(cell_len, _pieces(cells[name]))) for name in cells.columns}
    return widths | {name: min(widths[name], LABEL_WIDTH) for name in labels}


def _heading(name: str, width: int) -> str:
    """A swept key that is too long breaks at its dots."""
    return name if cell_len(name) <= width else name.replace(".", ".\n")


def _pieces(column: pd.Series) -> Iterator[str]:
    yield from _heading(str(column.name), 0).split()
    for cell in column:
        yield from cell.splitlines()
