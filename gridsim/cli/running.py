"""`gridsim run`."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridsim.cli.app import Overrides, Plugins, ScenarioPath, Trust, app, load_scenario
from gridsim.errors import InputError, RunError

if TYPE_CHECKING:
    from gridsim.experiments.results import Results

INTERRUPTED = 130  # the shell's status for Ctrl-C


@app.command()
def run(
    path: ScenarioPath,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new folder for the results. Default: results/NAME."),
    ] = None,
    overrides: Overrides = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Run this method. Repeatable.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Worker processes. Default: one a core.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish the study in --out, or the latest of its name.")
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    plugins: Plugins = None,
    trust: Trust = False,
) -> None:
    """Run a scenario, print the comparison table and write the results."""
    from gridsim.experiments import runner
    from gridsim.experiments.folder import FolderTakenError

    scenario = load_scenario(path, overrides, plugins, trust)
    start = partial(runner.run, scenario, only=only or (), jobs=jobs, scheduler=scheduler)
    try:
        while True:
            folder = out or _default_folder(scenario.name, resume)
            try:
                with _progress_bar() as progress:
                    results = start(out=folder, resume=resume, progress=progress)
                break
            except FolderTakenError:  # without --out, another command took the name just now
                if out or resume:
                    raise
    except InputError:
        raise
    except (KeyboardInterrupt, RunError, OSError) as error:
        if isinstance(error, runner.RunsFailedError) and error.results:
            _print_results(error.results, folder)
        interrupted = isinstance(error, KeyboardInterrupt)
        print("Stopped." if interrupted else error, file=sys.stderr)
        if (folder / "provenance.json").exists():
            options = "--resume" if out else f"--out {shlex.quote(str(folder))} --resume"
            hint = f"The finished runs are kept. To do the rest, repeat the command with {options}"
            print(hint, file=sys.stderr)
        raise typer.Exit(INTERRUPTED if interrupted else 1) from None
    _print_results(results, folder)


def _default_folder(name: str, resume: bool) -> Path:
    """The one after the latest of results/NAME, results/NAME-2 and so on, or else the latest."""
    latest = Path("results", name)
    for number in count(2):
        if not latest.exists():
            break
        following = Path("results", f"{name}-{number}")
        if resume and not following.exists():
            break
        latest = following
    return latest


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Silent unless standard error is a terminal."""
    from rich import progress
    from rich.console import Console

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


def _print_results(results: "Results", folder: Path) -> None:
    from rich.console import Console

    from gridsim.cli.printing import print_table
    from gridsim.experiments.comparison import TESTS, summary_tables

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200  # a log keeps each row on one line
    for title, cells, caption in summary_tables(results):
        if title != TESTS:
            console.print(title, style="bold")
            print_table(console, cells, ["Source", "Method", "Metric", *results.swept])
            console.print(caption, end="\n\n", style="dim")
    print(f"Results are in {folder}; open {folder / 'report.html'}")
