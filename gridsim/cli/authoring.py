"""Commands for writing scenarios."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from gridsim.cli.app import app


@app.command()
def init(
    name: Annotated[str, typer.Argument(help="A shipped scenario, such as ev9 or basu10.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: ./NAME.")] = None,
) -> None:
    """Copy a shipped scenario and its data, to edit."""
    from gridsim.scenario.shipped import copy_scenario

    path = copy_scenario(name, folder or Path(name))
    print(f"Wrote {path}. Run it with: gridsim {shlex.quote(str(path))}")
