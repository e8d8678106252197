"""What a study shows in the terminal: its progress, and its tables fitted to the width."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from rich import box, progress
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gridsim.cli.app import say
from gridsim.errors import printable
from gridsim.experiments.answer import answer
from gridsim.experiments.breaches import MARK
from gridsim.experiments.comparison import summary_tables
from gridsim.experiments.results import Results

GUTTER = 2
TOGETHER = 5  # the leading figures, such as a cost, its violations and its gap, share a table
LABEL_WIDTH = 24  # a longer label wraps


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Silent unless standard error is a terminal."""

    console = Console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        speed_estimate_period=3600,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("Reading the data", total=None)

        def update(done: int, total: int) -> None:
            if bar.tasks[0].total is None:  # resumed runs must not count towards the speed
                bar.reset(task, total=total, completed=done)
            stage = "Running" if done < total else "Writing the results"
            bar.update(task, completed=done, description=stage)

        yield update


def print_results(results: Results, folder: Path) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200  # a log keeps each row on one line
    for title, cells, caption in summary_tables(results, tests=False):
        console.print(printable(title), style="bold")
        print_table(console, cells, ["Source", "Method", "Metric", *results.swept])
        console.print(printable(caption), end="\n\n", style="dim")
    for paragraph in answer(results):
        console.print(printable(paragraph), end="\n\n")
    say(f"Results are in {folder}; open {folder / 'report.html'}")


def print_table(console: Console, cells: pd.DataFrame, labels: Collection[str]) -> None:
    """Columns that do not fit go into further tables, each with the `labels` columns again."""
    cells, labels = cells.map(printable).rename(columns=printable), set(map(printable, labels))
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
                justify="left" if name in names else "right",
            )
            for name in names + block
        ]
        table = Table(
            *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False
        )
        for row in cells[names + block].to_numpy():
            marked = (Text(c, "bold red" * c.endswith(MARK)) for c in row[len(names) :])
            table.add_row(*map(Text, row[: len(names)]), *marked)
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
