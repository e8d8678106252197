"""Commands for writing scenarios."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from gridsim.cli.app import app, parse_overrides
from gridsim.errors import some


@app.command()
def init(
    name: Annotated[str, typer.Argument(help="A shipped scenario, such as ev9 or basu10.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: ./NAME.")] = None,
) -> None:
    """Copy a shipped scenario and its data, to edit."""
    from gridsim.scenario.shipped import copy_scenario

    path = copy_scenario(name, folder or Path(name))
    print(f"Wrote {path}. Run it with: gridsim {shlex.quote(str(path))}")


@app.command()
def inspect(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="A trace, a log or a table.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    keys: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Such as unit=kWh. Repeatable."),
    ] = None,
) -> None:
    """Show how a data file is read."""
    from gridsim.scenario.inspection import inspect_file

    facts = inspect_file(path, parse_overrides(keys))
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    notices = facts.pop("notices")
    for name, value in facts.items():
        print(f"{name:<15}{some(value) or 'none' if isinstance(value, list) else value}")
    for notice in notices:
        print(f"Note: {notice}")
