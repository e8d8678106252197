"""`gridsim run`."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from gridsim.cli.app import Overrides, Plugins, ScenarioPath, Trust, app, load_scenario


@app.command()
def run(
    path: ScenarioPath,
    out: Annotated[
        Path | None, typer.Option(help="A new folder for the results. Default: results/NAME.")
    ] = None,
    overrides: Overrides = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Run this method. Repeatable.")
    ] = None,
    plugins: Plugins = None,
    trust: Trust = False,
) -> None:
    """Run a scenario, print the comparison table and write the results."""
    from rich.console import Console
    from rich.progress import Progress
    from rich.table import Table

    from gridsim.experiments import runner
    from gridsim.experiments.comparison import CAPTION, comparison_table

    scenario = load_scenario(path, overrides, plugins, trust)
    out = out or _unused_folder(scenario.name)
    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Running", total=None)
        results = runner.run(
            scenario,
            out=out,
            only=only or (),
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    cells = comparison_table(results)
    table = Table(*cells.columns, caption=CAPTION)
    for row in cells.to_numpy():
        table.add_row(*row)
    console = Console(markup=False, emoji=False, width=None if errors.is_terminal else 160)
    console.print(table)
    print(f"Results are in {out}; open {out / 'report.html'}")


def _unused_folder(name: str) -> Path:
    folders = (Path("results", name if n == 1 else f"{name}-{n}") for n in count(1))
    return next(folder for folder in folders if not folder.exists())
