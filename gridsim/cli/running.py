"""`gridsim run`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from gridsim.cli.app import (
    Overrides,
    Plugins,
    ScenarioPath,
    Trust,
    app,
    as_argument,
    load_scenario,
    say,
)
from gridsim.errors import InputError, RunError, summarise

INTERRUPTED = 130  # the shell's status for Ctrl-C


@app.command()
def run(
    context: typer.Context,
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
        bool, typer.Option("--resume", help="Finish or extend the study in --out, or the latest.")
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    plugins: Plugins = None,
    trust: Trust = False,
) -> None:
    """Run a scenario, print the comparison table and write the results."""
    scenario = load_scenario(path, overrides, plugins, trust)  # a mistake need not wait for these
    from gridsim.cli.printing import print_results, progress_bar
    from gridsim.experiments import runner
    from gridsim.experiments.locking import FolderTakenError, default_folder
    from gridsim.experiments.provenance import RECORD

    start = partial(
        runner.run,
        scenario,
        only=only or (),
        jobs=jobs,
        scheduler=scheduler,
        own_process=bool(context.obj),
    )
    try:
        while True:
            folder = out.expanduser() if out else default_folder(scenario.name, resume)
            try:
                with progress_bar() as progress:
                    results = start(out=folder, resume=resume, progress=progress)
                break
            except FolderTakenError:  # without --out, another command took the name just now
                if out or resume:
                    raise
    except InputError:
        raise
    except (KeyboardInterrupt, RunError, OSError, MemoryError) as error:
        if isinstance(error, runner.RunsFailedError) and error.results:
            print_results(error.results, folder)
        interrupted = isinstance(error, KeyboardInterrupt)
        reason = summarise(error) if isinstance(error, MemoryError) else error
        say("Stopped." if interrupted else reason, error=True)
        if (folder / RECORD).exists():
            options = "--resume" if out else f"--out {as_argument(folder)} --resume"
            hint = f"The finished runs are kept. To do the rest, repeat the command with {options}"
            say(hint, error=True)
        raise typer.Exit(INTERRUPTED if interrupted else 1) from None
    print_results(results, folder)
